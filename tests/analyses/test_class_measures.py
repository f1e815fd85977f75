"""Specificity, predictive values, F1, AUC and calibration, against scikit-learn."""

import numpy as np
import pytest
from scipy.special import log_softmax
from sklearn import metrics
from sklearn.calibration import calibration_curve

from auditor.analyses.groups.grouping import Grouping
from auditor.analyses.groups.measures import measure_attributes
from auditor.analyses.performance.answered import HARD_LABELS, Answered
from auditor.analyses.performance.curves import draw_curves
from auditor.analyses.performance.measures import measure_performance
from auditor.record.performance import MEASURES
from auditor.spec.settings import GroupSettings
from auditor.tasks.scores import are_hard


def made_up(count, n=600, *, ties=False, per_unit=1):
    rng = np.random.default_rng(count)
    labels = rng.integers(count, size=n)
    logits = 2 * np.eye(count)[labels] + rng.normal(size=(n, count))
    scores = log_softmax(logits.round() if ties else logits, axis=1)
    return {
        "labels": labels,
        "predictions": scores.argmax(axis=1),
        "units": np.arange(n) // per_unit,
        "classes": [f"class {index}" for index in range(count)],
        "log_probabilities": scores,
    }


def reference(data, index, rows=slice(None)):
    truth, said = (data[key][rows] == index for key in ("labels", "predictions"))
    given = np.exp(data["log_probabilities"][rows, index])
    # Equal logits give probabilities that differ by rounding alone, on either side of an edge.
    binned = given.round(12)
    observed, mean = calibration_curve(truth, binned, n_bins=10)
    counts = np.bincount(np.searchsorted(np.linspace(0, 1, 11)[1:-1], binned))
    return {
        "precision": metrics.precision_score(truth, said),
        "specificity": metrics.recall_score(truth, said, pos_label=False),
        "npv": metrics.precision_score(truth, said, pos_label=False),
        "f1": metrics.f1_score(truth, said),
        "auc": metrics.roc_auc_score(truth, data["log_probabilities"][rows, index]),
        "calibration_error": np.average(abs(observed - mean), weights=counts[counts > 0]),
    }


def values(row):
    return {name: getattr(row, name).value for name in ("precision", *MEASURES)}


def curves_of(data):
    cases = Answered(**data)
    return draw_curves(measure_performance(cases), cases, min_size=10, first=["class 0"])


@pytest.mark.parametrize(("count", "ties", "per_unit"), [(2, False, 1), (2, True, 5), (4, True, 1)])
def test_every_measure_equals_scikit_learns(count, ties, per_unit):
    data = made_up(count, ties=ties, per_unit=per_unit)
    found, wanted = (
        measure_performance(Answered(**data)),
        [reference(data, c) for c in range(count)],
    )
    for row, figures in zip(found.classes, wanted, strict=True):
        assert values(row) == pytest.approx(figures, abs=1e-9)
    for name in MEASURES:
        column, worst = [row[name] for row in wanted], max if name.startswith("cal") else min
        assert getattr(found.means, name).value == pytest.approx(np.mean(column), abs=1e-9)
        assert getattr(found.worst, name).value == pytest.approx(worst(column), abs=1e-9)


def test_groups_get_the_same_measures_unless_either_side_is_tiny():
    data = made_up(2)
    groups = np.where(np.arange(600) < 300, "a", "b")
    groups[np.flatnonzero(data["labels"] == 0)[:40]] = "c"
    groups[np.flatnonzero(data["labels"] == 1)[:3]] = "c"
    (found,) = measure_attributes(
        Answered(**data), [Grouping("site", groups.tolist())], GroupSettings()
    )
    for cell in found.cells:
        if cell.group == "c":  # One class's specificity is the recall of the other's 3 images.
            assert cell.measures is None
        else:
            wanted = reference(data, data["classes"].index(cell.class_), groups == cell.group)
            assert values(cell.measures) == pytest.approx(wanted, abs=1e-9)


def test_copies_within_a_unit_do_not_narrow_an_interval():
    data = made_up(2, 200)
    copies = {k: v if k == "classes" else np.repeat(v, 10, axis=0) for k, v in data.items()}
    once, again = (measure_performance(Answered(**d)).classes[1] for d in (data, copies))
    for name in MEASURES:
        first, second = getattr(once, name), getattr(again, name)
        assert second.high - second.low == pytest.approx(first.high - first.low, rel=0.1)


def test_a_perfect_ranking_of_a_few_images_is_not_certain():
    labels = np.repeat([0, 1], [980, 20])
    scores = log_softmax(np.eye(2)[labels] * np.linspace(1, 2, 1000)[:, None], axis=1)
    found = measure_performance(
        Answered(
            labels=labels,
            predictions=labels,
            units=np.arange(1000),
            classes=["a", "b"],
            log_probabilities=scores,
        )
    )
    assert found.classes[1].auc.value == 1
    assert found.classes[1].auc.low == pytest.approx(0.025 ** (1 / 20))


def test_hard_labels_have_no_auc_and_no_calibration():
    data = made_up(3)
    assert are_hard(np.log(np.eye(3)[data["predictions"]].clip(1e-45)))
    assert not are_hard(np.log(np.exp(data["log_probabilities"]).round(1).clip(1e-45)))
    assert not are_hard(log_softmax(50 * data["log_probabilities"], axis=1))
    row = measure_performance(Answered(**data | {"log_probabilities": None})).classes[0]
    assert row.auc.reason == row.calibration_error.reason == HARD_LABELS
    assert row.f1.value == pytest.approx(reference(data, 0)["f1"])


def test_curves_lie_on_scikit_learns_and_show_no_single_image():
    data = made_up(2, 150)
    truth, scores = data["labels"] == 1, data["log_probabilities"][:, 1]
    curves = curves_of(data)[1]
    across, up, _ = metrics.roc_curve(truth, scores, drop_intermediate=False)
    assert len(curves.roc) > 8
    assert set(curves.roc) <= set(zip(across, up, strict=True))
    assert (np.diff(curves.roc, axis=0) @ [(~truth).sum(), truth.sum()]).round().min() >= 10
    observed, mean = calibration_curve(truth, np.exp(scores), n_bins=10)
    assert {part.n < 10 for part in curves.reliability} == {True, False}
    for part, *wanted in zip(curves.reliability, observed, mean, strict=True):
        if part.n < 10:
            assert part.observed is part.probability is None
        else:
            assert [part.observed.value, part.probability] == pytest.approx(wanted)


def test_many_classes_get_curves_for_the_chosen_and_the_weakest():
    data = made_up(20)
    ranked = sorted(
        measure_performance(Answered(**data)).classes[1:], key=lambda row: row.auc.value
    )
    wanted = {"class 0", *(row.class_ for row in ranked[:11])}
    assert {curves.class_ for curves in curves_of(data)} == wanted
