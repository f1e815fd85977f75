"""How much more often a class is predicted with a concept than without it."""

from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numpy as np

from auditor.analyses.shortcuts.presence import Split
from auditor.analyses.shortcuts.thresholds import FEWEST_UNITS, NEGLIGIBLE
from auditor.arrays import Bools, Ints
from auditor.record.base import Estimate
from auditor.record.findings import Comparison
from auditor.stats.intervals import bounded, difference_intervals, renumber
from auditor.tasks.outcomes import Outcomes

UNVARIED = "It hardly varies within classes, so there is nothing to compare."
_PARTLY_VARIED = "In some classes it hardly varies, so the effect there could be of any size."
_TOO_FEW = "Where the answers differ most, too few images have it or lack it to give a figure."


@dataclass(frozen=True)
class Effect:
    estimate: Estimate
    comparisons: list[Comparison]

    @property
    def complete(self) -> bool:
        return all(c.difference.value is not None for c in self.comparisons)

    @property
    def size(self) -> float:
        """The estimate or, where too few images give none, the largest difference in them."""
        if self.estimate.value is not None:
            return self.estimate.value
        return max(map(_seen, self.comparisons), default=0.0)

    @property
    def low(self) -> float:
        return -1.0 if self.estimate.low is None else self.estimate.low

    @property
    def high(self) -> float:
        return 1.0 if self.estimate.high is None else self.estimate.high

    def up_to(self, high: float, reason: str) -> "Effect":
        """With an upper end that its own comparisons do not give, and the reason for that."""
        if self.estimate.value is None or high <= self.high + 1e-9:
            return self
        update = {"high": high, "reason": reason}
        return replace(self, estimate=self.estimate.model_copy(update=update))


class Raised(NamedTuple):
    """The class that one side of a split raises."""

    class_index: int
    effect: Effect
    lacking: bool
    """Whether that side is the one without the thing."""
    others: list[int]
    """More classes that it is shown to raise."""


UNMEASURABLE = Effect(Estimate.undefined(UNVARIED), [])


def measure_effect(
    *,
    split: Split,
    class_index: int,
    outcomes: Outcomes,
    rivals: int = 1,
    within: Ints | None = None,
) -> Effect:
    """The larger of two comparisons: among the class's own images, and among the others.

    The largest of several lower bounds is too high too often, so that side is widened for the two
    comparisons, and for the `rivals` among which the caller will pick the largest.
    `within` parts each class further, so that only images with the same value are compared.
    """
    own = outcomes.labels == class_index
    sides: dict[Literal["own", "others"], Bools] = {"own": own, "others": ~own}
    comparisons, lows = [], []
    cells = outcomes.labels if within is None else outcomes.labels * (within.max() + 1) + within
    compared = (split.shown | split.absent) & split.varies(cells)
    for among, side in sides.items():
        if not side.any():
            continue
        rows = np.flatnonzero(side & compared)
        hits, shown = outcomes.predictions[rows] == class_index, split.shown[rows]
        units, strata = outcomes.units[rows], cells[rows]
        difference = Estimate.undefined(UNVARIED)
        if (
            min(renumber(units[part]).max(initial=-1) + 1 for part in (shown, ~shown))
            >= FEWEST_UNITS
        ):
            levels = (0.95, 1 - 0.05 / (2 * rivals))
            difference, wider = difference_intervals(
                hits=hits, present=shown, strata=strata, units=units, levels=levels
            )
            lows.append(wider.low or 0.0)
        rate_with, rate_without = _pooled_rates(hits, shown, strata)
        comparisons.append(
            Comparison(
                among=among,
                n_with=int(shown.sum()),
                n_without=int((~shown).sum()),
                rate_with=rate_with,
                rate_without=rate_without,
                difference=difference,
            )
        )
    known = [c.difference for c in comparisons if c.difference.value is not None]
    if not known:
        return Effect(Estimate.undefined(UNVARIED), comparisons)
    value, high = max(d.value or 0.0 for d in known), max(d.high or 0.0 for d in known)
    effect = Effect(bounded(value, max(lows), high, floor=-1.0), comparisons)
    unmeasured = [abs(_seen(c)) for c in comparisons if c.difference.value is None]
    if effect.low <= NEGLIGIBLE and max(unmeasured, default=0) > max(abs(value), NEGLIGIBLE):
        return Effect(Estimate.undefined(_TOO_FEW), comparisons)
    return effect.up_to(1.0, _PARTLY_VARIED) if unmeasured else effect


def effects_on(split: Split, classes: Ints, outcomes: Outcomes) -> dict[int, Effect]:
    return {
        index: measure_effect(split=split, class_index=index, outcomes=outcomes)
        for index in classes.tolist()
    }


def largest_effect(effects: dict[int, Effect], least: float = NEGLIGIBLE) -> tuple[int, Effect]:
    """The class that is most surely raised by more than `least` or, if none is, raised most."""
    return max(effects.items(), key=lambda item: (max(item[1].low, least), item[1].size))


def raised_by(split: Split, classes: Ints, outcomes: Outcomes, least: float) -> Raised:
    """Its interval reaches as high as any class's on either side, so none is cleared unseen."""
    effects = [effects_on(side, classes, outcomes) for side in (split, split.reversed())]
    (_, usual), (_, without) = largest = [largest_effect(side, least) for side in effects]
    # What one class gains the others lose, so an absence must be the clearly larger effect.
    lacking = without.low > usual.size or usual.size <= least < without.size
    index, effect = largest[lacking]
    rivals = [e for side in effects for e in side.values() if e.size > 0]
    reach = max(rival.high for rival in (effect, usual, without, *rivals))
    reason = (
        "The interval is widened to cover the effect on another class, or in the other direction."
    )
    others = [c for c, own in effects[lacking].items() if c != index and own.low > least]
    return Raised(index, effect.up_to(reach, reason), lacking, others)


def _seen(comparison: Comparison) -> float:
    return (comparison.rate_with or 0.0) - (comparison.rate_without or 0.0)


def _pooled_rates(hits: Bools, shown: Bools, strata: Ints) -> tuple[float | None, float | None]:
    """With the weights of the interval, so that the two rates differ by the effect."""
    if not len(hits):
        return None, None
    strata = renumber(strata)
    counts = np.array([np.bincount(strata, side) for side in (shown, ~shown)])
    rates = np.array([np.bincount(strata, hits & side) for side in (shown, ~shown)]) / counts
    first, second = np.average(rates, axis=1, weights=counts.prod(axis=0) / counts.sum(axis=0))
    return float(first), float(second)
