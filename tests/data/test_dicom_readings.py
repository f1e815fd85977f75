"""Lookup tables, padding, and the values as they are stored."""

import numpy as np
import pydicom
import pytest
from pydicom import uid

from auditor.data.images.files import Reading, holding_image
from auditor.errors import InputError
from tests.data.test_dicom import RAMP, levels
from tests.dicom_files import save_dicom

pytestmark = pytest.mark.filterwarnings("ignore:::pydicom")

CURVE = np.arange(4096) ** 2 // 4095
WINDOW = {"WindowCenter": 1000, "WindowWidth": 500}


def table(entries, bits, *, first=0, words=None):
    item = pydicom.Dataset()
    item.add_new("LUTDescriptor", "US", [len(entries) % 2**16, first, bits])
    if words:
        item.add_new("LUTData", "OW", entries.astype(words).tobytes())
    else:
        item.add_new("LUTData", "US", entries.tolist())
    return [item]


def shows(path, wanted, **reading):
    return np.abs(levels(path, **reading)[..., 0] - wanted).max() <= 0.501


@pytest.mark.parametrize("sequence", ["VOILUTSequence", "ModalityLUTSequence"])
@pytest.mark.parametrize(
    ("entries", "white", "bits", "words"),
    [
        (CURVE, 4095, 12, None),
        (CURVE, 4095, 16, "<u2"),
        (CURVE * 16, 65535, 16, "<u2"),
        (CURVE // 16, 255, 8, None),
        (CURVE // 16, 255, 8, "<u2"),
        (CURVE // 16, 255, 8, "u1"),
    ],
)
def test_a_lookup_table_spans_black_to_white(tmp_path, sequence, entries, white, bits, words):
    path = save_dicom(tmp_path / "a.dcm", RAMP, **{sequence: table(entries, bits, words=words)})
    assert shows(path, entries[RAMP] / white * 255)


def test_a_table_of_sixteen_bits_gives_what_pydicom_gives(tmp_path):
    tags = {"ModalityLUTSequence": table(CURVE[100:3000], 16, first=100)}
    tags["VOILUTSequence"] = table(np.arange(2**16)[::-1], 16, first=50, words="<u2")
    data = pydicom.dcmread(path := save_dicom(tmp_path / "a.dcm", RAMP, **tags))
    theirs = pydicom.pixels.apply_voi(pydicom.pixels.apply_modality_lut(RAMP, data), data)
    assert shows(path, theirs / 257)


def test_a_table_may_begin_below_zero(tmp_path):
    tags = {"RescaleSlope": 1, "RescaleIntercept": -1024}
    tags["VOILUTSequence"] = table(CURVE, 12, first=2**16 - 1024)
    path = save_dicom(tmp_path / "a.dcm", RAMP, syntax=uid.ImplicitVRLittleEndian, **tags)
    assert shows(path, CURVE[RAMP] / 4095 * 255)


def padded(path, value, limit=None, **tags):
    stored = RAMP.copy()
    stored[0], stored[1] = value, limit or value
    data = pydicom.dcmread(save_dicom(path, stored, bits=16, **tags))
    data.add_new("PixelPaddingValue", "US", value)
    if limit:
        data.add_new("PixelPaddingRangeLimit", "US", limit)
    data.save_as(path)
    return path


@pytest.mark.parametrize("limit", [None, 60000])
@pytest.mark.parametrize("inverted", [False, True])
def test_padding_is_black_and_says_nothing_of_the_depth(tmp_path, load, limit, inverted):
    path = padded(tmp_path / "data/cat/a.dcm", 65535, limit, inverted=inverted)
    with pytest.raises(InputError, match=r"data\.bits: 12"):
        load("audit: data")
    wanted = (4095 - RAMP if inverted else RAMP) / 4095 * 255
    wanted[:2] = 0
    assert shows(path, wanted, bits=12)


@pytest.mark.parametrize(
    ("tags", "window", "differs"),
    [
        ({}, None, False),
        ({"RescaleSlope": 2, "RescaleIntercept": -5}, None, False),
        (WINDOW, (0, 4095), False),
        (WINDOW, None, True),
        ({"inverted": True}, None, True),
        ({"inverted": True}, (0, 4095), True),
        ({"PresentationLUTShape": "INVERSE"}, None, True),
        ({"VOILUTSequence": table(CURVE, 12)}, None, True),
        ({"ModalityLUTSequence": table(CURVE, 12)}, None, True),
    ],
)
def test_stored_values_are_pydicoms_array(tmp_path, tags, window, differs):
    path = save_dicom(tmp_path / "a.dcm", RAMP, **tags)
    array = pydicom.dcmread(path).pixel_array / 4095 * 255
    assert shows(path, array, stored=True, window=window)
    with holding_image(path, Reading(window=window)) as viewed:
        assert viewed.two_readings == differs != shows(path, array, window=window)
