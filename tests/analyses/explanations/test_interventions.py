from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from auditor.analyses.groups.analysis import groupings_of
from auditor.analyses.interventions.analysis import put_to_test
from auditor.analyses.interventions.edits import EDITS, matching_strength
from auditor.analyses.interventions.responses import paired_shift
from auditor.analyses.layers import NotAvailableError
from auditor.analyses.network import network_and_layer
from auditor.analyses.regions import SIDE, hide, place, view_of
from auditor.analyses.shortcuts.analysis import search_shortcuts
from auditor.analyses.shortcuts.presence import Split
from auditor.analyses.tcav.analysis import measure_tcav
from auditor.analyses.tcav.concept_sets import find_confound
from auditor.demo import pictures
from auditor.instruments.pixels import MEASURES, PROPERTIES, measure_image
from auditor.models.interface import Box
from auditor.models.loading import load_model
from auditor.stats.sampling import in_turn
from benchmarks import tasks, tong_kagal
from benchmarks.audits import open_audit

BY_NAME = {known.name: known for known in PROPERTIES}


def first_cause(audit):
    searched = search_shortcuts(audit, None)
    finding = searched.findings[0]
    return finding, searched.causes[finding.id], searched.concepts


@given(*[st.integers(0, SIDE - 1)] * 2, *[st.integers(1, SIDE)] * 2, st.integers(0, 9))
def test_a_control_is_the_region_moved_clear_and_in_view(top, left, height, width, inset):
    y, x = np.indices((SIDE, SIDE))
    heat = 1 - np.maximum(abs(y - top) / height, abs(x - left) / width)
    view = view_of(Box(inset, 0, SIDE - inset, SIDE), (SIDE, SIDE))
    if (found := place(heat, 0.5, view, np.random.default_rng(0))) is None:
        assert (heat[view] > 0.5).mean() in (0, pytest.approx(0.75, abs=0.25))
        return
    region, control = found.region[view], found.control[view]
    assert region.sum() == found.region.sum() == found.control.sum() == control.sum()
    assert (region & control).sum() <= 0.1 * region.sum()
    # Only a moved copy has the same spectrum.
    assert np.allclose(abs(np.fft.fft2(region)), abs(np.fft.fft2(control)))


def test_hiding_changes_only_the_region():
    photo, region = pictures.photo("coffee"), np.zeros((SIDE, SIDE), bool)
    region[:28, :14] = True
    before, after = np.asarray(photo), np.asarray(hide(photo, region))
    assert (after[:190, :140] == after[0, 0]).all()
    assert (after[210:] == before[210:]).all()
    assert (after[:, 160:] == before[:, 160:]).all()


@pytest.mark.parametrize("name", EDITS)
def test_each_edit_is_matched_to_pictures_that_have_the_property(name):
    photo, edit = pictures.photo("chelsea").resize((224, 160)), EDITS[name]
    strength = edit.strengths[len(edit.strengths) // 2]
    column = list(MEASURES).index(BY_NAME[name].measure)
    change = (measure_image(edit.apply(photo, strength)) - measure_image(photo))[column]
    assert matching_strength(BY_NAME[name], [photo], change) == strength


def test_grey_pictures_cannot_be_given_colour():
    grey = pictures.photo("chelsea").convert("L").convert("RGB")
    assert matching_strength(BY_NAME["strong colour"], [grey], 4.0) is None
    assert matching_strength(BY_NAME["sharpness"], [grey], 9.0) is None


def test_a_model_that_ignores_the_square_hardly_changes(world):
    cause = first_cause(world.open(world.network()))
    twin, _ = put_to_test(world.open(world.network(blue=0)), *cause)
    assert (twin.result, twin.response.changed.value) == ("little_change", 0)


@pytest.mark.parametrize(("fingerprint", "batches"), [("weights", 0), (None, 8)])
def test_changed_pictures_are_cached_only_under_a_fingerprint(world, fingerprint, batches):
    network, calls = world.network(), []
    audit = world.open(network)
    cause = first_cause(audit)
    audit.model.fingerprint = fingerprint
    first = put_to_test(audit, *cause)
    network.register_forward_hook(lambda *_: calls.append(1))
    assert put_to_test(audit, *cause) == first
    assert len(calls) == batches


def test_a_finding_of_absence_is_tested_where_the_concept_is(world):
    audit = world.open(world.network(), data={"unit": "label"})
    finding, cause, concepts = first_cause(world.open(world.network()))
    with pytest.raises(NotAvailableError, match="Fewer than 5 independent pictures"):
        put_to_test(audit, finding, cause, concepts)
    mirror = replace(
        cause,
        class_index=1 - cause.class_index,
        split=cause.split.reversed(),
        lacking=not cause.lacking,
    )
    tried, _ = put_to_test(world.open(world.network()), finding, mirror, concepts)
    assert (tried.result, abs(tried.response.shift.value)) == ("used", 0.5)


@pytest.mark.parametrize(
    ("name", "applied"), [("cool tint", "cool tint"), ("high resolution", "low resolution")]
)
def test_a_whole_image_property_is_applied_to_pictures_that_lack_it(world, name, applied):
    finding, cause, concepts = first_cause(world.open(world.network()))
    world.rows = [row for row in world.rows if row["mark"] == "plain"]
    edited = np.arange(len(world.rows)) % 2 == 1
    for row in np.array(world.rows)[edited]:
        path = world.folder / row["path"]
        edit = EDITS[applied]
        edit.apply(Image.open(path), edit.strengths[-1 if name == applied else 1]).save(path)
    split = Split(edited, ~edited, 5.0) if name == applied else Split(~edited, edited, 5.0)
    cause = replace(
        cause, concept=concepts.columns[name], class_index=0, split=split, lacking=False
    )
    tried, shown = put_to_test(world.open(world.network(blue=30)), finding, cause, concepts)
    assert (tried.kind, tried.applied, tried.n, tried.control) == ("apply", applied, 30, None)
    assert {p.before.name for p in shown} <= {row["path"] for row in world.rows[::2]}
    assert (tried.result == "used") == (name == "cool tint")
    assert tried.response.shift.value == (0.5 if name == "cool tint" else 0)


def test_a_style_has_no_intervention(world):
    audit = world.open(world.network())
    finding, cause, concepts = first_cause(audit)
    with pytest.raises(NotAvailableError, match="no region to hide"):
        put_to_test(audit, finding, replace(cause, concept=concepts.columns["cartoon"]), concepts)


@pytest.mark.parametrize("copies", [1, 4])
def test_the_interval_of_a_shift_covers_the_truth_by_unit(copies):
    random, units, covered = np.random.default_rng(0), np.repeat(np.arange(60 // copies), copies), 0
    for _ in range(300):
        leaning = random.uniform(size=60 // copies)[units]
        shift = paired_shift(before=leaning < 0.7, after=leaning < 0.5, class_index=1, units=units)
        covered += shift.low <= -0.2 <= shift.high
    assert covered >= 0.93 * 300


@given(st.lists(st.integers(-1, 3), max_size=30))
def test_taking_turns_keeps_every_row_and_each_values_order(values):
    values = np.array(values, dtype=int)
    order = in_turn(rows=np.arange(len(values)), by=values)
    assert set(values[order[: len(set(values))]]) == set(values)
    for value in set(values):
        assert order[values[order] == value].tolist() == np.flatnonzero(values == value).tolist()


def test_sets_drawn_alike_are_seldom_called_confounded():
    draws = np.random.default_rng(0).integers(0, 3, (200, 2, 20))
    assert sum(bool(find_confound(examples=a, others=b)) for a, b in draws) <= 10


@pytest.mark.usefixtures("replayed")
def test_hiding_a_planted_cat_moves_only_the_model_that_learned_it(tmp_path):
    classes = pictures.CLASSES
    training = tasks.texture_rows(tmp_path, "train", 40)
    rows = tasks.texture_rows(tmp_path, "audit", 40)
    rows = tasks.planted(rows, "cat", dict.fromkeys(classes, 0.5), tmp_path, seed=1)
    biased = tasks.train(tasks.planted(training, "cat", {"grass": 1.0}, tmp_path), classes)
    with open_audit(biased, classes, rows) as audit:
        finding, *cause = first_cause(audit)
        audit.model = load_model(audit.spec)
        tried, _ = put_to_test(audit, finding, *cause)
    with open_audit(tasks.train(training, classes), classes, rows) as audit:
        tong_kagal.open_network(audit)
        twin, _ = put_to_test(audit, finding, *cause)
    change = tried.response.changed.value
    assert (finding.concept, tried.result) == ("cat", "used")
    assert change >= 3 * tried.control.changed.value
    assert twin.response.changed.value < change / 3


@pytest.mark.slow
@pytest.mark.usefixtures("replayed")
def test_m4_is_larger_for_biased_models(shared_data):
    staff = shared_data / "doctor-nurse"
    pool, rows = (tasks.read_rows(staff / name) for name in ("pool.csv", "audit.csv"))
    m4 = {}
    for ratio in ("1:0", "1:1", "0:1"):
        head = tasks.train(tasks.at_ratio(pool, tasks.RATIOS[ratio], per_class=160), tasks.STAFF)
        with open_audit(head, tasks.STAFF, rows, attributes=["gender"]) as audit:
            tong_kagal.open_network(audit)
            groupings = groupings_of(audit)
            model, layer = network_and_layer(audit, "tcav_layer")
            m4[ratio] = measure_tcav(audit, model, layer, "gender", groupings).m4
    assert min(m4["1:0"], m4["0:1"]) > m4["1:1"]
