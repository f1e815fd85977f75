from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from auditor.analyses.interventions.analysis import Experimenter
from auditor.analyses.interventions.edits import EDITS, matching_strength
from auditor.analyses.interventions.responses import paired_shift
from auditor.analyses.shared.layers import NotAvailableError
from auditor.analyses.shared.network import network_and_layer
from auditor.analyses.shared.regions import SIDE, hide, place, view_of
from auditor.analyses.shortcuts import analysis as shortcuts
from auditor.analyses.shortcuts.findings import Found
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


def put_to_test(audit, *cause):
    return audit.call(Experimenter).put_to_test(*cause)


def first_cause(audit):
    searched = audit.call(shortcuts.run)
    return searched.found[0], searched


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


def test_hiding_takes_the_donors_texture_at_the_pictures_own_level():
    ground, region = pictures.photo("gravel").resize((224, 224)), np.zeros((SIDE, SIDE), bool)
    region[10:30, 10:30] = True
    clean = np.asarray(ground) // 2 + 80
    marked = clean.copy()
    marked[50:110, 50:110] = 255
    darker = Image.fromarray(clean - 60)
    after = np.asarray(hide(Image.fromarray(marked), region, darker)).astype(int)
    assert abs(after - clean).max() <= 2
    other = np.asarray(hide(Image.fromarray(marked), region, pictures.photo("coffee")))
    assert (other[130:] == marked[130:]).all()
    assert (other[:, 130:] == marked[:, 130:]).all()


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


@pytest.mark.parametrize("upside_down", [False, True])
def test_an_unnamed_pattern_is_hidden_on_the_side_that_has_the_thing(world, upside_down):
    audit = world.open(world.network())
    cause, searched = first_cause(audit)
    marks = {row["path"]: row["mark"] for row in world.rows}
    marked = np.array([marks[name] == "marked" for name in audit.problem.cases.names])
    shown = marked != upside_down
    finding = cause.finding.model_copy(update={"lacking": upside_down, "named_by": None})
    cause = Found(finding, 0, Split(shown, ~shown, 5.0), shown.astype(float), [])
    tried, changes = put_to_test(audit, cause, searched)
    assert (tried.result, tried.response.shift.value) == ("used", -0.5)
    assert f"images {'without' if upside_down else 'with'} the pattern, and" in tried.sentence
    assert ".." not in tried.sentence
    assert {c.before.name for c in changes} <= {row["path"] for row in world.rows[1::2]}
    assert tried.typical == tried.n / 2
    assert {c.before.predicted != c.after.predicted for c in changes} == {True}


def test_a_finding_of_absence_is_tested_where_the_concept_is(world):
    audit = world.open(world.network(), data={"unit": "label"})
    cause, searched = first_cause(world.open(world.network()))
    with pytest.raises(NotAvailableError, match="Fewer than 5 independent images"):
        put_to_test(audit, cause, searched)
    mirror = replace(
        cause,
        class_index=1 - cause.class_index,
        finding=cause.finding.model_copy(update={"lacking": not cause.finding.lacking}),
    )
    tried, _ = put_to_test(world.open(world.network()), mirror, searched)
    assert (tried.result, abs(tried.response.shift.value)) == ("used", 0.5)


@pytest.mark.parametrize(
    ("name", "applied"), [("cool tint", "cool tint"), ("high resolution", "low resolution")]
)
def test_a_whole_image_property_is_applied_to_pictures_that_lack_it(world, name, applied):
    cause, searched = first_cause(world.open(world.network()))
    world.rows = [row for row in world.rows if row["mark"] == "plain"]
    edited = np.arange(len(world.rows)) % 2 == 1
    for row in np.array(world.rows)[edited]:
        path = world.folder / row["path"]
        edit = EDITS[applied]
        edit.apply(Image.open(path), edit.strengths[-1 if name == applied else 1]).save(path)
    audit = world.open(world.network(blue=30))
    edited = edited[audit.problem.cases.places]
    split = Split(edited, ~edited, 5.0) if name == applied else Split(~edited, edited, 5.0)
    finding = cause.finding.model_copy(update={"whole_image": name, "lacking": False})
    cause = replace(cause, finding=finding, class_index=0, split=split)
    tried, shown = put_to_test(audit, cause, searched)
    assert (tried.kind, tried.applied, tried.n, tried.control) == ("apply", applied, 30, None)
    assert {p.before.name for p in shown} <= {row["path"] for row in world.rows[::2]}
    assert (tried.result == "used") == (name == "cool tint")
    assert tried.response.shift.value == (0.5 if name == "cool tint" else 0)


def test_what_has_no_place_has_no_intervention(world):
    audit = world.open(world.network())
    cause, searched = first_cause(audit)
    style_word = next(item.name for item in searched.candidates.items if item.kind == "style")
    style = replace(cause, names=[searched.candidates.column(style_word)])
    halves = np.arange(len(world.rows)) % 4 < 2
    noise = replace(cause, names=[], split=Split(halves, ~halves, 0.0), strength=1.0 * halves)
    for placeless in (style, noise):
        with pytest.raises(NotAvailableError, match="no single area"):
            put_to_test(audit, placeless, searched)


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
        cause = first_cause(audit)
        audit.model = load_model(audit.spec)
        tried, _ = put_to_test(audit, *cause)
    with open_audit(tasks.train(training, classes), classes, rows) as audit:
        tong_kagal.open_network(audit)
        twin, _ = put_to_test(audit, *cause)
    change = tried.response.changed.value
    assert (cause[0].finding.concept, tried.result) == ("cat", "used")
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
            model, layer = audit.call(network_and_layer, key="tcav_layer")
            m4[ratio] = measure_tcav(model, layer, "gender", audit.groupings, audit.cache).m4
    assert min(m4["1:0"], m4["0:1"]) > m4["1:1"]
