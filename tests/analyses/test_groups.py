import fairlearn.metrics as fairlearn
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from ppi_py import ppi_mean_pointestimate
from sklearn.metrics import accuracy_score, recall_score
from statsmodels.stats.proportion import confint_proportions_2indep

from auditor.analyses.groups.grouping import Grouping
from auditor.analyses.groups.measures import measure_attributes
from auditor.analyses.performance.answered import Answered
from auditor.errors import InputError
from auditor.record.groups import CROSS, NO_VALUE, has_no_value
from auditor.spec.settings import GroupSettings
from benchmarks import coverage


def measure(groupings, labels, predictions, *, classes=2, units=None, **settings):
    return measure_attributes(
        Answered(
            labels=np.array(labels),
            predictions=np.array(predictions),
            units=np.arange(len(labels)) if units is None else np.array(units),
            classes=[f"c{index}" for index in range(classes)],
        ),
        groupings,
        GroupSettings(**settings),
    )


def from_cells(*cells, units=None, four_fifths=False, **grouping):
    """Each cell is a class, a group, its hits and its images."""
    rows = [(c, g, c if i < hits else 1 - c) for c, g, hits, n in cells for i in range(n)]
    labels, values, predictions = zip(*rows, strict=True)
    groupings = [Grouping("a", list(values), **grouping)]
    return measure(groupings, labels, predictions, units=units, four_fifths=four_fifths)[0]


def random_audit(seed, classes, groups, n=1500):
    rng = np.random.default_rng(seed)
    labels, member = rng.integers(classes, size=n), rng.integers(groups, size=n)
    right = rng.random(n) < rng.uniform(0.5, 0.95, (classes, groups))[labels, member]
    return labels, np.where(right, labels, rng.integers(classes, size=n)), member.astype(str)


@pytest.mark.parametrize(("classes", "groups"), [(2, 2), (2, 4), (3, 3)])
def test_figures_equal_fairlearns(classes, groups):
    labels, predictions, member = random_audit(classes + groups, classes, groups)
    (found,) = measure(
        [Grouping("a", member.tolist())], labels, predictions, classes=classes, four_fifths=True
    )
    expected = []
    for index, row in enumerate(found.classes):
        data = {"y_true": labels == index, "y_pred": predictions == index}
        data["sensitive_features"] = member
        recalls = fairlearn.MetricFrame(metrics=recall_score, **data)
        figures = {
            "gap": recalls.difference(),
            "worst_group": recalls.group_min(),
            "equalized_odds": fairlearn.equalized_odds_difference(**data),
            "demographic_parity": fairlearn.demographic_parity_difference(**data),
            "four_fifths": fairlearn.demographic_parity_ratio(**data),
        }
        assert {m: getattr(row, m).value for m in figures} == pytest.approx(figures, abs=1e-9)
        cells = {cell.group: cell.recall for cell in found.cells if cell.class_ == row.class_}
        assert cells == pytest.approx(recalls.by_group.to_dict(), abs=1e-9)
        expected.append(figures)
    for metric in expected[0]:
        values = [figures[metric] for figures in expected]
        worst = min(values) if metric in ("worst_group", "four_fifths") else max(values)
        field, mean = ("worst_gap", found.gap) if metric == "gap" else (metric, found.means[metric])
        assert getattr(found, field).value == pytest.approx(worst, abs=1e-9)
        assert mean.value == pytest.approx(np.mean(values), abs=1e-9)
    accuracy = fairlearn.MetricFrame(
        metrics=accuracy_score, y_true=labels, y_pred=predictions, sensitive_features=member
    )
    assert [g.accuracy.value for g in found.groups] == pytest.approx(
        list(accuracy.by_group), abs=1e-9
    )


def test_two_large_groups_get_the_usual_intervals():
    cells = (0, "x", 450, 500), (0, "y", 350, 500), (1, "x", 400, 500), (1, "y", 400, 500)
    first = from_cells(*cells, four_fifths=True).classes[0]
    gap = confint_proportions_2indep(450, 500, 350, 500, method="newcomb")
    ratio = confint_proportions_2indep(450, 1000, 550, 1000, compare="ratio", method="score")
    assert (first.gap.low, first.gap.high) == pytest.approx(gap, abs=0.002)
    assert (first.four_fifths.low, first.four_fifths.high) == pytest.approx(ratio, abs=0.002)


EVEN = [(c, g, 25, 25) for c in (0, 1) for g in ("day", "night")]


def test_enough_images_with_no_value_are_a_group():
    found = from_cells(*EVEN, (0, None, 0, 10))
    assert [group.name for group in found.groups] == ["day", "night", NO_VALUE]
    assert (found.missing, found.worst_group.value) == (10, 0)
    assert found.worst_gap.value == found.cells[0].recall > 0


def test_a_handful_of_images_with_no_value_is_counted_as_missing():
    found = from_cells(*EVEN, (0, None, 0, 9))
    assert (found.missing, found.gap.value) == (9, 0)
    assert [(group.name, group.n) for group in found.groups] == [("day", 50), ("night", 50)]


def test_a_lone_image_is_shown_and_left_out_of_the_gap():
    found = from_cells(*EVEN, (0, "dusk", 0, 1))
    assert [(g.name, g.n) for g in found.groups if g.too_small] == [("dusk", 1)]
    assert found.gap.value == found.worst_gap.value == 0
    assert found.notes == ["The gap leaves out “dusk”, which is too small to judge."]


def test_a_group_that_lacks_a_class_makes_the_gaps_that_need_it_null():
    found = from_cells((0, "day", 20, 25), (1, "day", 25, 25), (0, "night", 25, 50))
    cell = found.cells[-1]
    assert (cell.class_, cell.group, cell.n, cell.recall) == ("c1", "night", 0, None)
    for estimate in (found.gap, found.worst_gap, found.equalized_odds, found.classes[1].gap):
        assert (estimate.value, estimate.low, estimate.high) == (None, None, None)
        assert "night" in estimate.reason
    assert found.classes[0].gap.value == found.partial["gap"].value == pytest.approx(0.3)


def test_a_declared_group_with_no_images_is_shown():
    found = from_cells(*EVEN, groups=["night", "dusk", "day"], model_labelled=True)
    assert [(g.name, g.n) for g in found.groups] == [("night", 50), ("dusk", 0), ("day", 50)]
    assert found.groups[1].accuracy.value is None
    assert "dusk" in found.notes[0]


def test_the_minimum_counts_units():
    found = from_cells(*EVEN, units=np.arange(100) // 5)
    assert {(cell.n, cell.units, cell.too_small) for cell in found.cells} == {(25, 5, True)}
    assert found.gap.value is None


def test_a_probe_that_was_not_assessed_shows_no_figure():
    found = from_cells(*EVEN, model_labelled=True, not_assessed="It sees neither group.")
    assert (found.gap.value, found.gap.reason, found.cells) == (None, found.not_assessed, [])


def test_an_intersection_shows_a_gap_that_neither_attribute_has():
    first, second, labels = np.indices((2, 2, 2, 50))[:3].reshape(3, -1)
    groupings = [
        Grouping("a", first.astype(str).tolist()),
        Grouping("b", second.astype(str).tolist(), model_labelled=True),
    ]
    predictions = np.where(first == second, labels, 1 - labels)
    a, b, both = measure(groupings, labels, predictions)
    assert (a.gap.value, b.gap.value, both.gap.value) == (0, 0, 1)
    assert (both.name, both.crosses, both.source) == (f"a{CROSS}b", ["a", "b"], "model-labelled")
    assert len(measure(groupings, labels, predictions, intersections=[])) == 2
    with pytest.raises(InputError, match="'age'"):
        measure(groupings, labels, predictions, intersections=[["a", "age"]])


def probe_of(member, checked, seed=0):
    wrong = np.random.default_rng(seed).random(len(member)) < 0.2
    guess = np.where(wrong, np.roll(member, 1), member)
    return guess, Grouping("a", guess.tolist(), True, {r: str(member[r]) for r in range(checked)})


def test_the_correction_equals_ppi_pythons():
    labels, predictions, member = random_audit(0, 2, 3)
    guess, probe = probe_of(member, 300)
    (found,) = measure([probe], labels, predictions)
    assert (found.source, found.checked) == ("corrected", 300)
    assert found.agreement.value == pytest.approx(np.mean((guess == member)[:300]))
    for cell in found.cells:
        rows = labels == int(cell.class_[1])
        sample = rows & (np.arange(len(rows)) < 300)
        hits, images = (
            ppi_mean_pointestimate(
                ((member == cell.group) * counts)[sample],
                ((guess == cell.group) * counts)[sample],
                ((guess == cell.group) * counts)[rows],
                lam=1,
            )
            for counts in ((labels == predictions) * 1.0, 1.0)
        )
        assert cell.recall == pytest.approx(np.squeeze(hits / images), abs=1e-9)


def test_checking_every_label_gives_the_labelled_result():
    labels, predictions, member = random_audit(1, 2, 2)
    corrected, labelled = (
        measure([grouping], labels, predictions)[0]
        for grouping in (probe_of(member, len(member))[1], Grouping("a", member.tolist()))
    )
    assert corrected.gap.model_dump() == pytest.approx(labelled.gap.model_dump())


def test_a_sample_with_no_error_does_not_prove_the_probe_right():
    cells = [(c, g, 1700, 2000) for c in (0, 1) for g in "xy"]
    highs = [
        from_cells(
            *cells,
            model_labelled=True,
            checked={r: "xyxy"[r // 2000] for r in range(0, 8000, step)},
        ).worst_gap.high
        for step in (80, 8, 1)
    ]
    # Errors on 3% of the images often escape 100 checks, and can hide a gap of 20 points.
    assert highs[0] > 0.20 > 0.05 > highs[1] > highs[2]


def test_a_class_with_no_checked_label_could_have_any_gap():
    found = from_cells(*EVEN, model_labelled=True, checked={0: "day", 30: "night"})
    assert found.classes[1].gap.high == 1


@pytest.mark.parametrize(
    "title",
    ["No gap, 12 against 200", "No gap, 15 units of 10", "Corrected: gap 25, hidden, 100 checked"],
)
def test_intervals_cover_the_truth(title):
    case = next(case for case in coverage.GROUPS if case.title == title)
    for covered, false_passes, _ in coverage.study(case, runs=150).values():
        assert covered >= 0.93
        assert false_passes <= 0.05


GROUP = st.sampled_from(["x", "y", "z", None])


@given(
    st.lists(
        st.tuples(st.integers(0, 2), st.integers(0, 2), st.integers(0, 20), GROUP, GROUP, GROUP),
        min_size=1,
        max_size=80,
    )
)
def test_any_audit_gives_ordered_estimates_or_reasons(rows):
    labels, predictions, units, first, second, truth = map(list, zip(*rows, strict=True))
    checked = {row: group for row, group in enumerate(truth) if group}
    groupings = [Grouping("a", first), Grouping("b", second, True, checked)]
    settings = {"min_size": 2, "four_fifths": True}
    for found in measure(groupings, labels, predictions, classes=3, units=units, **settings):
        named = sum(cell.n for cell in found.cells if not has_no_value(cell.group))
        assert found.not_assessed or found.missing + named == len(rows)
        estimates = [found.worst_gap, *found.means.values(), *found.partial.values()]
        for row in (found, *found.classes):
            estimates += [row.gap, row.worst_group, row.equalized_odds, row.four_fifths]
        for estimate in estimates:
            assert estimate.reason or 0 <= estimate.low <= estimate.value <= estimate.high <= 1
