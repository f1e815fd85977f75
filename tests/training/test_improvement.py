from types import SimpleNamespace

import numpy as np
import pytest

from auditor.mitigation.comparison import Line, loss_of_balanced_accuracy
from auditor.mitigation.improvement import Improvement, judge_improvement, overall
from tests.factories import around

AGAINST = [("view", "model-labelled")]


def judged(accuracy, worst, gap, *, balanced=None, other_gap=(0.9, 0.0), margin=0.2):
    lines = [
        Line("accuracy", 100, *accuracy),
        Line("balanced_accuracy", 100, *(balanced or accuracy)),
        Line("worst_group", 100, *worst),
        Line("gap", 100, *gap, attribute="view", source="model-labelled"),
        Line("gap", 100, *other_gap, attribute="site", source="labelled"),
    ]
    return judge_improvement(lines, AGAINST, around(lines[1].before - lines[1].after, margin))


@pytest.mark.parametrize(
    ("accuracy", "worst", "gap", "is_shown", "reason"),
    [
        ((0.67, 0.76), (0.45, 0.7), (0.4, 0.3), True, "no accuracy fell"),
        ((0.66, 0.63), (0.38, 0.55), (0.5, 0.13), True, "though accuracy fell from 66.0% to 63.0%"),
        ((0.66, 0.66), (0.38, 0.38), (0.5, 0.5), False, "no accuracy changed"),
        ((0.64, 0.61), (0.2, 0.3), (0.5, 0.4), False, "not shown to be halved"),
        ((0.64, 0.61), (0.2, 0.3), (None, None), False, "not shown to be halved"),
        ((0.64, 0.7), (0.4, 0.2), (0.3, 0.6), False, "worst group's recall fell"),
        # A coin has no gap, and a worst group of nearly a half.
        ((0.66, 0.5), (0.38, 0.48), (0.5, 0.02), False, "did not make up for it"),
    ],
)
def test_what_counts_as_better(accuracy, worst, gap, is_shown, reason):
    found = judged(accuracy, worst, gap)
    assert found.is_shown == is_shown
    assert reason in found.reason


def test_a_gain_in_balanced_accuracy_does_not_hide_a_plain_loss():
    assert not judged((0.64, 0.61), (0.2, 0.25), (0.5, 0.45), balanced=(0.6, 0.62)).is_shown


def test_a_significant_loss_is_no_improvement_whatever_the_worst_group_gains():
    figures = (0.75, 0.66), (0.3, 0.6), (0.5, 0.1)
    assert judged(*figures, margin=0.1).is_shown
    found = judged(*figures, margin=0.05)
    assert (found.is_shown, "beyond chance" in found.reason) == (False, True)


def test_the_loss_weighs_classes_alike_and_counts_a_units_images_together():
    rows = np.arange(400)
    labels = 2 * (rows < 100)
    after = np.where(rows < 20, 0, labels)

    def loss(units, before=labels, after=after):
        images = SimpleNamespace(labels=labels, units=units)
        return loss_of_balanced_accuracy(images=images, before=before, after=after)

    assert loss(rows).value == pytest.approx(0.1)
    assert loss(rows).low > 0 > loss(rows // 20).low
    assert loss(rows, before=after, after=labels).high < 0


def test_one_worse_label_is_enough():
    found = overall([Improvement(True, "for a, fine"), Improvement(False, "for b, it fell")])
    assert not found.is_shown
    assert found.reason.startswith("Not an improvement: for b, it fell. Keep the old weights")
