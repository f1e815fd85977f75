import csv
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from auditor.analyses.shortcuts.metadata import propose_values, value_named

N = 120
LABELS = np.arange(N) // (N // 2)
CLASSES = ["normal", "pneumonia"]


def propose(column, cells, *, classes=CLASSES, labels=LABELS, **options):
    usual = {"units": np.arange(len(cells)), "unit": None, "ignore": [], "fewest": 10} | options
    return propose_values(metadata={column: cells}, labels=labels, classes=classes, **usual)


def names(*args, **options):
    return [value.name for value in propose(*args, **options)[0]]


def cycle(*values):
    return [values[row % len(values)] for row in range(N)]


def by_class(first, second):
    """Each class goes through its own values, which are given with semicolons."""
    return cycle(*first.split(";"))[: N // 2] + cycle(*second.split(";"))[: N // 2]


def each(form):
    return [form.format(row) for row in range(N)]


def test_rows_with_no_value_are_on_neither_side():
    (value,), left_out = propose("view", cycle("PA", "AP", None))
    assert (value.name, value.column, left_out) == ("view = AP", "view", {})
    assert value.shown.tolist() == cycle(False, True, False)
    assert value.absent.tolist() == cycle(True, False, False)


@pytest.mark.parametrize(
    ("values", "chosen"),
    [
        (("no", "yes"), "yes"),
        (("False", "True"), "True"),
        (("-1", "1"), "1"),
        (("M", "F"), "F"),
        (("none", "ruler"), "ruler"),
        (("not stated", "Sony A7"), "Sony A7"),
    ],
)
def test_two_values_give_one_candidate_whichever_is_commoner(values, chosen):
    for cells in (cycle(*values, values[0]), cycle(*values[::-1], values[1])):
        assert names("c", cells) == [f"c = {chosen}"]


@pytest.mark.parametrize(
    ("column", "cells"),
    [
        ("view", by_class("AP", "PA")),
        ("site", by_class("Leeds;York", "Bath")),
        ("site_id", by_class("1", "2")),
        ("scanner_name", by_class("GE", "Siemens")),
        ("scanner_serial", by_class("A771", "B912")),
        ("study", by_class("NIH", "RSNA")),
        ("subset", by_class("NIH", "CheXpert")),
        ("source", by_class("screening", "pneumonia clinic")),
        ("source", by_class("NIH", "Kaggle pneumonia")),
        ("label_source", by_class("report", "biopsy")),
        ("pneumonia_ward", by_class("no", "yes")),
        ("portable", by_class("0", "1")),
        ("operator", by_class("A", "B")),
        ("model", by_class("Logiq", "Voluson")),
        ("operator", by_class("A. Nonymous", "N. Obody")),
        ("postcode", by_class("LS1 3EX", "BA1 3NG")),
        ("stage", by_class("val", "test")),
        ("taken", by_class("2015-03-01", "2020-04-02T10:00")),
        (
            "taken",
            [f"{2015 + 5 * (row >= 60)}-{1 + row % 12:02}-{1 + row % 28:02}" for row in range(N)],
        ),
        ("year", by_class("2015", "2020")),
        ("study_date", by_class("2015-03", "2020-04")),
        ("software", by_class("1.2.10", "2.0.11")),
        ("protocol", by_class("chest, standing, two views", "chest, in bed, one view")),
        ("file format", by_class("PNG", "JPEG")),
        ("image size", by_class("1024 x 1024", "512 x 512")),
        ("image size", [f"{300 + row + 900 * (row >= 60)} x 500" for row in range(N)]),
        ("kvp", [str(60 + row % 19 + 21 * (row >= 60)) for row in range(N)]),
    ],
)
def test_what_is_tied_to_the_class_but_no_recoding_stays(column, cells):
    values, _ = propose(column, cells)
    assert any(len({*zip(value.shown, LABELS, strict=True)}) == 2 for value in values)


def test_a_place_is_no_recoding_of_the_bird_that_is_named_after_it():
    for classes in (["landbird", "waterbird"], ["land bird", "water bird"]):
        assert names("place", by_class("land", "water"), classes=classes) == ["place = land"]
        assert names("water", by_class("0", "1"), classes=classes) == ["water = 1"]
    assert names("ruler", by_class("no", "yes"), classes=["no", "yes"]) == ["ruler = yes"]


@pytest.mark.parametrize(
    ("column", "cells", "reason"),
    [
        ("label_id", by_class("0", "1"), "restates the label"),
        ("Diagnosis", by_class("Z00", "J12;J15"), "restates the label"),
        ("kind", by_class("Normal", "viral pneumonia;bacterial pneumonia"), "restates the label"),
        ("tags", by_class("No Finding", "Pneumonia|Edema;Pneumonia"), "restates the label"),
        ("Pneumonia", by_class("0", "1"), "restates the label"),
        ("is_normal", by_class("True", "False"), "restates the label"),
        ("pneumonia", each("0.{}1"), "outputs"),
        ("p_pneumonia", each("0.{}1"), "outputs"),
        ("prob_resnet", each("0.{}1"), "outputs"),
        ("score", each("0.{}1"), "outputs"),
        ("predicted_class", cycle(*CLASSES), "outputs"),
        ("resnet_pred", cycle("0", "1"), "outputs"),
        ("top1", cycle(*CLASSES), "outputs"),
        ("is_correct", cycle("yes", "no"), "outputs"),
        ("Unnamed: 0", each("{}"), "numbers the rows"),
        ("Zeile", each("{}"), "numbers the rows"),
        ("mask", each("masks/{}.png"), "10 independent images"),
        ("modality", cycle("CR", None), "one value"),
        ("empty", cycle(None), "no values"),
        ("town", each("town{}"), "10 independent images"),
    ],
)
def test_columns_that_are_left_out_say_why(column, cells, reason):
    values, left_out = propose(column, cells)
    assert not values
    assert reason in left_out[column]


@pytest.mark.parametrize("column", ["pred_gender", "birads_score", "text", "margin", "findings"])
def test_a_name_alone_does_not_rule_out_what_varies_within_a_class(column):
    assert names(column, cycle("no", "yes")) == [f"{column} = yes"]


SURE = np.random.default_rng(0).uniform(0.05, 0.95, N)
SAID = (SURE > 0.5).astype(int)
ANSWERED = SimpleNamespace(
    case="image", labels=LABELS, predictions=SAID, log_probabilities=np.log(np.c_[1 - SURE, SURE])
)


@pytest.mark.parametrize(
    ("column", "cells", "is_tried"),
    [
        ("Vorhersage", [CLASSES[n] for n in SAID], False),
        ("確率", [f"{p:.2f}" for p in SURE], False),
        ("Sicherheit", [f"{max(p, 1 - p):.4f}" for p in SURE], False),
        ("score", [f"{np.log(p / (1 - p)):.3f}" for p in SURE], False),
        ("correct", list(map(str, SAID == LABELS)), False),
        ("score", cycle(*"12345"), True),
        ("confidence", each("0.{}1"), True),
        ("top", cycle("shirt", "scrubs"), True),
        ("site", ["AB"[n] for n in SAID], True),
        ("brightness", [f"{255 * p:.1f}" for p in SURE], True),
    ],
)
def test_the_values_tell_the_models_outputs_from_what_it_follows(column, cells, is_tried):
    assert bool(names(column, cells, answered=ANSWERED)) == is_tried


def test_the_order_of_rows_and_columns_changes_no_candidate():
    table = {"ward": cycle("x", "y", "z"), "age": each("{}.5"), "bed": cycle("b", "a")}

    def tried(rows, columns):
        metadata = {name: [table[name][row] for row in rows] for name in columns}
        keys = {"classes": CLASSES, "unit": None, "ignore": [], "fewest": 10}
        values, _ = propose_values(metadata=metadata, labels=LABELS[rows], units=rows, **keys)
        return [(value.name, sorted(rows[value.shown])) for value in values]

    shuffled = np.random.default_rng(0).permutation(N)
    assert tried(np.arange(N), table) == tried(shuffled, reversed(table))


def test_the_unit_and_what_the_spec_ignores_are_left_out():
    tried, left_out = propose("Ward", cycle("a", "b"), unit="ward")
    assert (tried, "which images belong together" in left_out["Ward"]) == ([], True)
    assert "data.ignore" in propose("bed_side", cycle("a", "b"), ignore=["Bed side"])[1]["bed_side"]


def test_a_value_that_few_units_hold_is_never_quoted():
    cells = ["rare illness"] * 30 + cycle("a", "b")[30:]
    units = np.r_[np.arange(30) % 9, 30:N]
    values, left_out = propose("history", cells, units=units)
    assert ([value.name for value in values], left_out) == (["history = a", "history = b"], {})
    assert values[0].absent[:30].all()
    assert "history = rare illness" in names("history", cells)


def test_many_numbers_give_one_candidate_and_few_give_one_each():
    ages = [*(str(20 + row * 7 % 65) for row in range(N - 2)), "unknown", None]
    (value,), _ = propose("age", ages)
    assert value.name == "age = 50 and over"
    assert value.shown[:-2].tolist() == [int(age) >= 50 for age in ages[:-2]]
    assert not (value.shown | value.absent)[-2:].any()
    assert names("exposure", cycle("1", "2", "3")) == [f"exposure = {n}" for n in "123"]
    assert len(names("site_id", cycle(*map(str, range(12))))) == 12


@given(
    st.lists(st.floats(-1e9, 1e9).map("{:.6g}".format), min_size=24, max_size=40)
    | st.lists(st.none() | st.sampled_from(["a", "b = c", "5 and over", "7"]), min_size=24)
)
def test_a_name_rebuilds_its_candidate(cells):
    for value in propose("x = y", cells, labels=np.arange(len(cells)) % 2, fewest=1)[0]:
        again = value_named(value.name, {"x": cells, "x = y": cells})
        assert (again.shown == value.shown).all()
        assert (again.absent == value.absent).all()


def test_a_name_sorts_other_images():
    other = {"View": ["ap", "PA", None], "age": ["49", "50,5", None], "site": [None] * 3}
    for name, shown in (("view = AP", [1, 0, 0]), ("age = 50 and over", [0, 1, 0])):
        value = value_named(name, other)
        assert value.shown.tolist() == shown
        assert value.absent.tolist() == [not shown[0], not shown[1], False]
    assert value_named("site = York", other) is None
    assert value_named("scanner = GE", other) is None


@pytest.mark.parametrize(
    ("table", "tried", "left_out"),
    [
        ("chest-xray/audit.csv", {"view", "sex", "age", "patient"}, {"findings"}),
        ("magnetic-tiles/all.csv", {"exposure"}, {"defect"}),
        ("breast-ultrasound/audit.csv", {"calipers", "text"}, set()),
        ("doctor-nurse/audit.csv", {"gender", "skin_tone"}, set()),
    ],
)
def test_real_tables(shared_data, table, tried, left_out):
    rows = list(csv.DictReader((shared_data / table).read_text().splitlines()))
    classes, labels = np.unique([row["label"] for row in rows], return_inverse=True)
    values, reasons = propose_values(
        metadata={name: [row[name] for row in rows] for name in tried | left_out},
        labels=labels,
        classes=classes.tolist(),
        units=np.arange(len(rows)),
        unit=None,
        ignore=[],
        fewest=10,
    )
    assert ({value.column for value in values}, set(reasons)) == (tried, left_out)
