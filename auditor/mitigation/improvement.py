"""Whether retrained weights are better than the old ones, from their comparison."""

from collections.abc import Sequence
from typing import NamedTuple

from auditor.mitigation.comparison import Line
from auditor.record.base import Estimate

_MOST_GAP_LEFT = 0.5
_MEASURES = {
    "accuracy": "accuracy",
    "balanced_accuracy": "balanced accuracy",
    "worst_group": "the worst group's recall",
}


class Improvement(NamedTuple):
    is_shown: bool
    reason: str


def judge_improvement(
    lines: Sequence[Line], against: Sequence[tuple[str, str]], loss: Estimate
) -> Improvement:
    """`against` has the name and the source of each grouping that was trained against. `loss` is
    that of balanced accuracy.

    A fair model is less accurate on images that share the bias. So accuracy may fall, but only if
    the gap is halved, the worst group gains more than is lost, and the loss may be chance.
    """
    known = {line.measure: line for line in lines if line.measure in _MEASURES}
    changes = {name: (line.after or 0) - (line.before or 0) for name, line in known.items()}
    fell = " and ".join(
        f"{_MEASURES[name]} fell from {known[name].before:.1%} to {known[name].after:.1%}"
        for name, change in changes.items()
        if change < 0
    )
    if not fell:
        rose = max(changes.values()) > 0
        return Improvement(rose, "no accuracy fell" if rose else "no accuracy changed")
    gaps = [g for g in lines if g.measure == "gap" and (g.attribute, g.source) in against]
    before, after = sum(g.before or 0 for g in gaps), sum(g.after or 0 for g in gaps)
    if not before or after > _MOST_GAP_LEFT * before:
        return Improvement(False, f"{fell}, and the gap was not shown to be halved")
    if changes["worst_group"] <= max(0, -changes["balanced_accuracy"]):
        return Improvement(False, f"{fell}, and the worst group did not make up for it")
    # Weights that forget the class itself also close the gap and lift the worst group.
    if (loss.low or 0) > 0:
        return Improvement(False, f"{fell}, and the loss of balanced accuracy is beyond chance")
    return Improvement(True, f"the gap was halved and the worst group gained, though {fell}")


def overall(labels: Sequence[Improvement]) -> Improvement:
    """Every retrained label must be better. The reason is whole sentences."""
    if failed := [label.reason for label in labels if not label.is_shown]:
        advice = "Keep the old weights; the new ones are here only to be looked into."
        return Improvement(False, f"Not an improvement: {'; '.join(failed)}. {advice}")
    return Improvement(True, f"An improvement: {'; '.join(each.reason for each in labels)}.")
