"""How much more often a class is predicted with a concept than without it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from auditor.analysis.intervals import bounded, difference_interval
from auditor.analysis.presence import Split
from auditor.arrays import Bools, Ints
from auditor.record.base import Estimate
from auditor.record.findings import Comparison

FEWEST_UNITS = 5
"""On each side of a comparison."""
UNVARIED = "It hardly varies within classes, so there is nothing to compare."
_PARTLY_VARIED = "In some classes it hardly varies, so the effect there could be of any size."


@dataclass(frozen=True)
class Outcomes:
    labels: Ints
    predictions: Ints
    units: Ints

    @cached_property
    def classes(self) -> Ints:
        """Those that have images or are predicted."""
        return np.union1d(self.labels, self.predictions)


@dataclass(frozen=True)
class Effect:
    estimate: Estimate
    comparisons: list[Comparison]

    @property
    def complete(self) -> bool:
        return all(c.difference.value is not None for c in self.comparisons)

    @property
    def low(self) -> float:
        return -1.0 if self.estimate.low is None else self.estimate.low

    @property
    def high(self) -> float:
        return 1.0 if self.estimate.high is None else self.estimate.high


def measure_effect(*, split: Split, of: int, outcomes: Outcomes, rivals: int = 1) -> Effect:
    """The larger of two comparisons: among the class's own images, and among the others.

    The largest of several lower bounds is too high too often, so that side is widened for the two
    comparisons, and for the `rivals` among which the caller will pick the largest.
    """
    own = outcomes.labels == of
    sides: dict[Literal["own", "others"], Bools] = {"own": own, "others": ~own}
    comparisons, lows = [], []
    for among, rows in sides.items():
        if not rows.any():
            continue
        rows = _comparable(rows & (split.shown | split.absent), split, outcomes.labels)
        hits, shown = outcomes.predictions[rows] == of, split.shown[rows]
        units, strata = outcomes.units[rows], outcomes.labels[rows]
        difference = Estimate.undefined(UNVARIED)
        if min(len(np.unique(units[side])) for side in (shown, ~shown)) >= FEWEST_UNITS:
            difference, wider = (
                difference_interval(
                    hits=hits, present=shown, strata=strata, units=units, level=level
                )
                for level in (0.95, 1 - 0.05 / (2 * rivals))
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
    estimate = bounded(value, max(lows), high, floor=-1.0)
    if len(known) < len(comparisons):
        estimate = estimate.model_copy(update={"high": 1.0, "reason": _PARTLY_VARIED})
    return Effect(estimate, comparisons)


def _comparable(rows: Bools, split: Split, labels: Ints) -> Bools:
    """Only true classes that have images on both sides can be compared."""
    both = np.intersect1d(labels[rows & split.shown], labels[rows & split.absent])
    return rows & np.isin(labels, both)


def _pooled_rates(hits: Bools, shown: Bools, strata: Ints) -> tuple[float | None, float | None]:
    """With the weights of the interval, so that the two rates differ by the effect."""
    if not len(hits):
        return None, None
    strata = np.unique(strata, return_inverse=True)[1]
    counts = np.array([np.bincount(strata, side) for side in (shown, ~shown)])
    rates = np.array([np.bincount(strata, hits & side) for side in (shown, ~shown)]) / counts
    first, second = np.average(rates, axis=1, weights=counts.prod(axis=0) / counts.sum(axis=0))
    return float(first), float(second)
