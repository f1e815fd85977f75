import pytest

from auditor.mitigation.comparison import Line
from auditor.mitigation.improvement import Improvement, judge_improvement, overall

AGAINST = [("view", "model-labelled")]


def judged(accuracy, worst, gap, *, balanced=None, other_gap=(0.9, 0.0)):
    lines = [
        Line("accuracy", 100, *accuracy),
        Line("balanced_accuracy", 100, *(balanced or accuracy)),
        Line("worst_group", 100, *worst),
        Line("gap", 100, *gap, attribute="view", source="model-labelled"),
        Line("gap", 100, *other_gap, attribute="site", source="labelled"),
    ]
    return judge_improvement(lines, AGAINST)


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


def test_one_worse_label_is_enough():
    found = overall([Improvement(True, "for a, fine"), Improvement(False, "for b, it fell")])
    assert not found.is_shown
    assert found.reason.startswith("Not an improvement: for b, it fell. Keep the old weights")
