"""Who a DICOM file's patient is, after each of the things that anonymisers do."""

import hashlib
import itertools

import numpy as np
import pytest

from auditor.data.tables.side_tables import read_image_table
from auditor.errors import InputError
from tests.dicom_files import save_twelve_bits

pytestmark = pytest.mark.filterwarnings("ignore:::pydicom")

BOTH = "audit: audit.csv, train: train.csv"
AUDIT, TRAIN = range(8), range(6, 14)
"""With two images a patient, the last of the audit's four is in the training data."""


@pytest.fixture
def split(tmp_path, write):
    """Each tag, and the table's column, is a format for the patient `p` and the image `n`."""
    seeds = itertools.count()

    def split(name, numbers, column=None, path="{split}/image{n}.dcm", **tags):
        lines = ["path,label" + (f",{column[0]}" if column else "")]
        for n in numbers:
            about = {"p": n // 2, "n": next(seeds), "split": name}
            grey = np.random.default_rng(about["n"]).integers(0, 256, (8, 8))
            own = {tag: value.format(**about) for tag, value in tags.items()}
            save_twelve_bits(tmp_path / path.format(**about), grey, **own)
            lines.append(f"{path},cat{f',{column[1]}' if column else ''}".format(**about))
        write(f"{name}.csv", "\n".join(lines))

    return split


@pytest.mark.parametrize(
    ("tags", "settled"),
    [
        ({"PatientID": "id{p}"}, True),
        ({"PatientID": "id{p}", "PatientName": "Doe^John", "StudyInstanceUID": "1.2"}, True),
        ({"PatientID": "Anonymous", "PatientName": "Roe{p}^Jo"}, True),
        ({"PatientID": "12345", "PatientName": "Roe{p}^Jo"}, True),
        ({"PatientID": "id{n}", "StudyInstanceUID": "1.2.{p}"}, True),
        ({"PatientID": "id{n}", "SeriesInstanceUID": "1.2.{p}"}, True),
        ({"PatientID": "Anonymous", "SeriesInstanceUID": "1.2.{p}"}, False),
        ({"PatientName": "Anonymous^Patient", "StudyInstanceUID": "1.2.{p}"}, False),
        ({"PatientID": "12345", "PatientName": "Doe^John", "StudyInstanceUID": "1.2.{p}"}, False),
    ],
)
def test_any_id_shows_the_overlap_and_the_units(split, load, tags, settled):
    split("audit", AUDIT, **tags)
    split("train", TRAIN, **tags)
    summary = load(BOTH).summary
    assert (summary.overlapping, summary.units) == (2, 3)
    assert (summary.overlap_unsettled is None) == settled
    split("train", range(20, 28), **tags)
    summary = load(BOTH).summary
    assert (summary.overlapping, summary.units) == (0, 4)
    assert (summary.overlap_unsettled is None) == settled


@pytest.mark.parametrize(
    ("audit", "train"),
    [
        ({}, {}),
        ({"PatientID": "id{p}"}, {"PatientID": "Anonymous"}),
        ({"PatientID": "id{p}"}, {"PatientID": "12345"}),
        ({"PatientID": "id{p}"}, {"PatientName": "Roe{p}"}),
        ({"PatientID": "audit"}, {"PatientID": "train"}),
        ({"PatientID": "id{n}", "PatientName": "Roe{p}"},) * 2,
        ({"PatientID": "x{n}", "column": ("PatientID", "id{p}")}, {"PatientID": "x{n}"}),
    ],
)
def test_patients_that_cannot_be_compared_are_in_doubt(split, load, audit, train):
    split("audit", AUDIT, **audit)
    split("train", TRAIN, **train)
    summary = load(BOTH).summary
    assert summary.overlap_unsettled
    assert not summary.overlapping
    assert load("audit: audit.csv").summary.overlap_unsettled is None


def test_a_name_finds_a_patient_whose_id_only_one_side_has(split, load):
    split("audit", AUDIT, PatientID="id{p}", PatientName="ROE{p}^JO^^")
    split("train", TRAIN, PatientName="Jo Roe{p}")
    summary = load(BOTH).summary
    assert (summary.overlapping, summary.overlap_unsettled) == (2, None)


@pytest.mark.parametrize("column", ["PatientID", "patient_id"])
@pytest.mark.parametrize("tag", ["x{n}", "12345", "x{split}"])
def test_the_tables_column_wins_over_the_tag(split, load, column, tag):
    for name, numbers in (("audit", AUDIT), ("train", TRAIN)):
        split(name, numbers, (column, "id{p}"), PatientID=tag)
    data = load(BOTH)
    assert (data.summary.unit, data.summary.units, data.summary.overlapping) == (column, 3, 2)
    assert data.summary.overlap_unsettled is data.summary.overlap_unchecked is None
    assert column not in data.audit.metadata | data.train.metadata


def test_a_stated_unit_settles_it_but_does_not_split_a_series(split, load):
    for name, numbers in (("audit", AUDIT), ("train", TRAIN)):
        split(name, numbers, ("case", "c{n}"), SeriesInstanceUID="1.2.{p}")
    summary = load(f"{BOTH}, unit: case").summary
    assert (summary.overlapping, summary.units, summary.overlap_unsettled) == (2, 3, None)
    split("train", AUDIT, ("case", "c{n}"), SeriesInstanceUID="1.2.{p}")
    with pytest.raises(InputError, match="its SeriesInstanceUID is in the training data"):
        load(f"{BOTH}, unit: case")


@pytest.mark.parametrize(
    ("path", "keys", "hidden"),
    [
        ("MRN-77{p}/{n}.dcm", {"PatientID": "mrn77{p}"}, True),
        ("scan_P{p}_{n}.dcm", {"PatientID": "P{p}"}, True),
        ("1{p}/x{n}.dcm", {"PatientID": "0001{p}"}, True),
        ("jo_li_{n}.dcm", {"PatientName": "Li^Jo"}, True),
        ("x{n}-rosenthal.dcm", {"PatientName": "Rosenthal^Jo"}, True),
        ("case{p}/{n}.dcm", {"column": ("who", "case{p}")}, True),
        ("{n}.dcm", {"PatientID": "{p}"}, False),
        ("patients/anonymous{n}.dcm", {"PatientName": "Anonymous^Patient"}, False),
        ("slices/{n}.dcm", {"PatientID": "P{p}", "PatientName": "Li^Al"}, False),
    ],
)
def test_a_name_that_holds_the_patient_is_replaced(split, load, write, path, keys, hidden):
    split("audit", AUDIT, path=path, **keys)
    spec = "audit: audit.csv" + ", unit: who" * ("column" in keys)
    data, shown = load(spec).audit, load(f"{spec}, show_identifying: true").audit
    assert shown.names == [path.format(p=n // 2, n=n) for n in AUDIT]
    assert (len(data.hidden), len(shown.hidden)) == (8 * hidden, 0)
    aliases = [f"hidden-{hashlib.sha256(f.read_bytes()).hexdigest()[:16]}" for f in data.paths]
    assert data.names == (aliases if hidden else shown.names)
    side = write("elsewhere/side.csv", f"path,seen\n{shown.names[0]},a\n{data.names[1]},b\n")
    assert read_image_table(side, data) == {"seen": {0: "a", 1: "b"}}


def test_a_copy_of_a_hidden_picture_is_hidden(tmp_path, load):
    greys = np.random.default_rng(0).integers(0, 256, (4, 8, 8))
    save_twelve_bits(tmp_path / "train/cat/a.dcm", greys[0], BurnedInAnnotation="YES")
    for n, grey in enumerate(greys):
        save_twelve_bits(tmp_path / f"audit/dog/{n}.dcm", grey, BurnedInAnnotation="NO")
    data = load("audit: audit, train: train").audit
    pairs = zip(data.names, data.digests, strict=True)
    assert [name for name, digest in pairs if digest in data.hidden] == ["dog/0.dcm"]
