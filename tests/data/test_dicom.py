import itertools
import sys
from pathlib import Path

import numpy as np
import pydicom
import pytest
from pydicom import pixels, uid
from pydicom.encaps import encapsulate, get_frame

from auditor.data.images.dicom import files
from auditor.data.images.files import Reading, UnreadableImageError, open_image
from auditor.errors import InputError
from tests.dicom_files import SYNTAXES, save_dicom, save_twelve_bits

pytestmark = pytest.mark.filterwarnings("ignore:::pydicom")

SAMPLES = Path(pydicom.__file__).parent / "data" / "test_files"
GREY = np.random.default_rng(0).integers(0, 256, (40, 36))
RAMP = np.arange(4096, dtype=np.uint16).reshape(64, 64)


def levels(path, **reading):
    return np.asarray(open_image(path, Reading(**reading)), dtype=int)


def shown_by_pydicom(path):
    data = pydicom.dcmread(path, force=True)
    values = data.pixel_array
    if data.PhotometricInterpretation == "PALETTE COLOR":
        colours = pixels.apply_color_lut(values, data)
        return colours / np.iinfo(colours.dtype).max * 255
    if values.ndim == 3:
        return values / (2**data.BitsStored - 1) * 255
    ends = np.array([0, 2**data.BitsStored - 1])
    if data.get("WindowWidth"):
        values = pixels.apply_voi_lut(pixels.apply_modality_lut(values, data), data)
        with np.errstate(over="ignore"):
            ends = pixels.apply_voi_lut(np.array([-1e9, 1e9]), data)
    elif data.PixelRepresentation and data.BitsStored < 16:
        ends -= 2 ** (data.BitsStored - 1)
    elif data.PixelRepresentation:
        ends = values.min(), values.max()  # An audit of these asks for a window.
    grey = np.interp(values, ends, (0, 255))
    return (255 - grey if data.PhotometricInterpretation == "MONOCHROME1" else grey)[..., None]


@pytest.fixture
def scan(tmp_path):
    seeds = itertools.count()

    def scan(name, **tags):
        grey = np.random.default_rng(next(seeds)).integers(0, 256, (8, 8))
        return save_twelve_bits(tmp_path / name, grey, **tags)

    return scan


def test_the_samples_of_pydicom_are_read_as_it_shows_them_or_refused_by_name():
    compared, read_alone, refused = [], [], {}
    for path in sorted(SAMPLES.glob("*.dcm")):
        try:
            ours = levels(path)
        except UnreadableImageError as error:
            refused[path.name] = error.reason
            continue
        try:
            theirs = shown_by_pydicom(path)
        except (RuntimeError, AttributeError):
            read_alone.append(path.name)
            continue
        assert np.abs(ours - theirs).max() <= 0.501, path.name
        compared.append(path.name)
    print(len(compared), read_alone, *refused.items(), sep="\n")
    assert len(compared) >= 40
    assert all("DICOM" in reason for name, reason in refused.items() if name != "no_meta.dcm")
    assert "multi-frame" in refused["rtdose.dcm"]
    assert "no picture" in refused["rtplan.dcm"]
    assert "cut short" in refused["MR_truncated.dcm"]
    # Our own plugin reads the first, and another encoder wrote it.
    lossless, plain = (levels(SAMPLES / f"SC_rgb_{name}.dcm") for name in ("jpeg_gdcm", "rle"))
    assert (lossless == plain).all()


@pytest.mark.parametrize("syntax", [*SYNTAXES, uid.JPEGExtended12Bit], ids=lambda s: s.keyword)
@pytest.mark.parametrize("inverted", [False, True])
def test_twelve_bits_give_the_picture_back(tmp_path, syntax, inverted):
    path = save_twelve_bits(tmp_path / "IM0001", GREY, inverted=inverted, syntax=syntax)
    assert (levels(path) == GREY[..., None]).all()


@pytest.mark.parametrize("syntax", SYNTAXES, ids=lambda s: s.keyword)
def test_half_a_frame_is_never_filled_in(tmp_path, syntax):
    data = pydicom.dcmread(path := save_twelve_bits(tmp_path / "a.dcm", GREY, syntax=syntax))
    frame = get_frame(data.PixelData, 0) if syntax.is_compressed else data.PixelData
    half = frame[: len(frame) // 4 * 2]
    data.PixelData = encapsulate([half]) if syntax.is_compressed else half
    data.save_as(path)
    with pytest.raises(UnreadableImageError, match="damaged or cut short"):
        open_image(path)


@pytest.mark.parametrize("shape", ["LINEAR", "LINEAR_EXACT", "SIGMOID"])
@pytest.mark.parametrize("syntax", [SYNTAXES[0], uid.JPEGLosslessSV1], ids=["plain", "jpeg"])
def test_a_window_applies_to_rescaled_values(tmp_path, shape, syntax):
    tags = {"RescaleSlope": 2, "RescaleIntercept": -1024, "VOILUTFunction": shape}
    tags |= {"WindowCenter": [-1100, 300], "WindowWidth": [40, 1500], "inverted": True}
    signed = RAMP.astype(np.int16) - 2048
    path = save_dicom(tmp_path / "a.dcm", signed, syntax=syntax, **tags)
    plain = save_dicom(tmp_path / "b.dcm", signed, **tags)
    assert np.abs(levels(path) - shown_by_pydicom(plain)).max() <= 0.501
    overridden = np.interp(signed * 2 - 1024, (-160, 240), (255, 0))
    assert np.abs(levels(path, window=(-160, 240))[..., 0] - overridden).max() <= 0.501


def test_a_lookup_table_and_a_window_in_a_functional_group(tmp_path):
    table, window, group = (pydicom.Dataset() for _ in range(3))
    table.add_new("LUTDescriptor", "US", [4096, 0, 12])
    table.add_new("LUTData", "US", [n * n // 4095 for n in range(4096)])
    path = save_dicom(tmp_path / "a.dcm", RAMP, VOILUTSequence=[table])
    assert np.abs(levels(path)[..., 0] - (RAMP / 4095) ** 2 * 255).max() < 0.6
    window.WindowCenter, window.WindowWidth, group.FrameVOILUTSequence = 128, 256, [window]
    path = save_dicom(tmp_path / "b.dcm", RAMP, SharedFunctionalGroupsSequence=[group])
    assert (levels(path)[..., 0] == RAMP.clip(0, 255)).all()


def test_sixteen_stored_bits_with_no_window_are_a_guess(tmp_path, load):
    path = save_dicom(tmp_path / "data/cat/a.dcm", RAMP, bits=16)
    with pytest.raises(InputError, match=r"data\.bits: 12"):
        load("audit: data")
    assert levels(path, bits=12).max() == 255


def test_tags_are_attributes_and_candidates_and_the_patient_is_the_unit(scan, load):
    for n, age in enumerate(["018M", "045Y", "070Y", "071Y"]):
        tags = {"PatientID": f"id{n // 2}", "PatientAge": age, "PatientSex": "FM"[n % 2]}
        scan(f"data/cat/1.2.{n}", **tags, **({"ViewPosition": "AP", "KVP": "90.0"} if n else {}))
    scan("data/dog/seen", PatientID="id7")
    scan("train/dog/other", PatientID="id7")
    keys = "audit: data, train: train, attributes: [patient sex, PatientAge], ignore: [Grid], "
    data = load(keys + "ranges: {PatientAge: [2, 65]}, values: {patient sex: {F: female}}")
    assert data.audit.attributes == {
        "patient sex": ["female", "M", "female", "M"],
        "PatientAge": ["under 2", "2 to under 65", "65 and over", "65 and over"],
    }
    assert data.audit.units.tolist() in ([0, 0, 1, 1], [1, 1, 0, 0])
    assert (data.summary.unit, data.summary.dicom) == ("PatientID", True)
    assert [file.reason for file in data.left_out] == ["its PatientID is in the training data too"]
    assert data.audit.metadata["ViewPosition"] == ["not stated", "AP", "AP", "AP"]
    assert data.audit.metadata["KVP"][1] == "90"
    assert "PatientID" not in data.audit.metadata | data.train.metadata
    by_image = load("audit: data, train: train, unit: SOPInstanceUID")
    assert by_image.summary.units == 5
    assert "training files share 1 DICOM patient id" in by_image.summary.overlap_unchecked


def test_a_table_takes_tags_and_its_own_columns_win(scan, write, load):
    rows = ["path,label,View Position"]
    for n in range(3):
        scan(f"patient{n}.dcm", PatientID=f"patient{n}", PatientSex="F", ViewPosition="AP")
        rows.append(f"patient{n},cat,PA")
    write("t.csv", "\n".join(rows + [f"gone{n}.dcm,cat,PA" for n in range(6)]))
    data = load("audit: t.csv, attributes: [PatientSex]")
    assert data.audit.attributes == {"PatientSex": ["F"] * 3}
    assert "ViewPosition" not in data.audit.metadata
    assert {file.reason for file in data.left_out} == {"the file does not exist"}
    assert any("name or folder of 3 files" in warning for warning in data.warnings)
    with pytest.raises(InputError, match=r"no column or DICOM tag.*Did you mean 'PatientSex'"):
        load("audit: t.csv, attributes: [PatientSx]")


@pytest.mark.parametrize("tag", ["PatientName", "PatientID", "patient_birth_date", "StudyDate"])
def test_an_identifying_tag_is_no_attribute(scan, load, tag):
    scan("data/cat/a.dcm")
    with pytest.raises(InputError, match="may identify a person"):
        load(f"audit: data, attributes: [{tag}]")


@pytest.mark.parametrize(
    ("patient", "units", "said"),
    [("", 2, "has a patient id"), ("Anonymous", 2, "has a patient id"), ("7", 1, "same patient")],
)
def test_files_that_tell_no_patients_apart(scan, load, patient, units, said):
    for name in "ab":
        scan(f"data/cat/{name}.dcm", PatientID=patient)
    data = load("audit: data")
    assert data.summary.units == units
    assert any(said in warning for warning in data.warnings)


def test_a_series_is_refused_unless_each_slice_has_its_own_label(scan, write, load):
    for n in range(3):
        scan(f"ct/cat/scan/{n}.dcm", Modality="CT", SeriesInstanceUID="1.2")
        scan(f"views/cat/{n}.dcm", Modality="DX", SeriesInstanceUID="1.2")
    assert len(load("audit: views").audit) == 3
    with pytest.raises(InputError, match="DICOM series: 3 slices"):
        load("audit: ct")
    write("scans.csv", "path,label\nct/cat/scan,cat\n")
    with pytest.raises(InputError, match="folder with a DICOM series"):
        load("audit: scans.csv")
    write("slices.csv", "path,label\nct/cat/scan/0.dcm,cat\nct/cat/scan/1.dcm,dog\n")
    assert any("nothing about whole volumes" in w for w in load("audit: slices.csv").warnings)


def test_without_the_extra_the_message_says_what_to_install(scan, load, monkeypatch):
    path = scan("data/cat/IM1")
    monkeypatch.setitem(sys.modules, "pydicom", None)
    files._pydicom.cache_clear()
    for attempt in (lambda: load("audit: data"), lambda: open_image(path)):
        with pytest.raises(InputError, match=r"pip install '\.\[dicom\]'"):
            attempt()
