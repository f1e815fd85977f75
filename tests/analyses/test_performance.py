import numpy as np
import pytest
from sklearn import metrics

from auditor.analyses.performance.answered import Answered
from auditor.analyses.performance.measures import measure_performance
from auditor.stats.intervals import rate_interval


def measure(labels, predictions, classes=("ant", "bee", "cat"), units=None):
    return measure_performance(
        Answered(
            labels=np.array(labels),
            predictions=np.array(predictions),
            units=np.arange(len(labels)) if units is None else units,
            classes=list(classes),
        )
    )


def test_figures_equal_scikit_learns():
    rng = np.random.default_rng(0)
    labels = rng.choice(3, 500, p=[0.7, 0.2, 0.1])
    predictions = np.where(rng.random(500) < 0.7, labels, rng.integers(3, size=500))
    found = measure(labels, predictions)
    precision, recall, _, n = metrics.precision_recall_fscore_support(labels, predictions)
    assert found.accuracy.value == pytest.approx(metrics.accuracy_score(labels, predictions))
    assert [row.n for row in found.classes] == list(n)
    assert [row.recall.value for row in found.classes] == pytest.approx(recall)
    assert [row.precision.value for row in found.classes] == pytest.approx(precision)
    assert (found.mean_recall.value, found.worst_recall.value) == pytest.approx(
        (recall.mean(), recall.min())
    )
    assert (found.mean_precision.value, found.worst_precision.value) == pytest.approx(
        (precision.mean(), precision.min())
    )
    table = metrics.confusion_matrix(labels, predictions)
    assert [cell.n for cell in found.confusion] == list(table[table > 0])


def test_each_class_has_the_interval_of_its_own_units():
    rng = np.random.default_rng(1)
    labels, units = rng.integers(3, size=600), rng.integers(60, size=600)
    hits = rng.random(600) < rng.beta(4, 1, 60)[units]
    found = measure(labels, np.where(hits, labels, (labels + 1) % 3), units=units)
    for index, row in enumerate(found.classes):
        alone = rate_interval(hits=hits[labels == index], units=units[labels == index])
        assert (row.recall.low, row.recall.high) == pytest.approx((alone.low, alone.high))
        assert row.units == len(set(units[labels == index]))


def test_a_class_without_images_is_listed_and_left_out_of_averages():
    found = measure([0, 0, 2, 2], [0, 0, 2, 2])
    assert found.accuracy.value == found.mean_recall.value == found.mean_precision.value == 1
    assert (found.classes[1].n, found.classes[1].recall.value) == (0, None)


def test_precision_of_a_class_that_is_never_given_is_not_zero():
    found = measure([0, 1], [0, 0])
    assert found.classes[1].precision.value is None
    assert found.mean_precision.value is None


def test_three_lucky_images_of_a_class_do_not_vouch_for_the_mean():
    labels = [0] * 1000 + [1] * 3
    assert measure(labels, labels).mean_recall.low == pytest.approx((1 + 0.025 ** (1 / 3)) / 2)


def test_the_unluckiest_of_a_thousand_equal_classes_is_not_called_worse():
    rng = np.random.default_rng(0)
    labels = np.repeat(np.arange(1000), 50)
    predictions = np.where(rng.random(len(labels)) < 0.8, labels, (labels + 1) % 1000)
    found = measure(labels, predictions, map(str, range(1000)))
    assert min(row.recall.high for row in found.classes) < 0.8 < found.worst_recall.high
