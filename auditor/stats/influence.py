"""Measures with each unit's influence on them, which is what a comparison in pairs needs.

This and `paired.py` use no SciPy, so that `auditor diff` runs in a reviewer's install.
"""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from auditor.arrays import Bools, Floats, Ints

BINS = 10
EDGES = np.linspace(0, 1, BINS + 1)
RECALLS = np.linspace(0, 1, 101)
"""Those that COCO's AP is the mean over."""
_ROUNDING = 1e-7


@dataclass(frozen=True)
class Statistic:
    """The largest of some figures. Most measures have just one."""

    values: Floats
    errors: Floats
    """Figures by units: what each unit adds to each figure's sampling error."""
    step: float
    """How far one unit's answers can move a figure."""

    @property
    def value(self) -> float:
        return float(self.values.max())

    def __neg__(self) -> "Statistic":
        return Statistic(-self.values, -self.errors, self.step)

    def __add__(self, other: "Statistic") -> "Statistic":
        values, errors = self.values + other.values, self.errors + other.errors
        return Statistic(values, errors, max(self.step, other.step))

    def __sub__(self, other: "Statistic") -> "Statistic":
        return self + -other

    def __truediv__(self, count: int) -> "Statistic":
        return Statistic(self.values / count, self.errors / count, self.step / count)

    def largest(self) -> "Statistic":
        at = [self.values.argmax()]
        return Statistic(self.values[at], self.errors[at], self.step)


def largest_of(parts: Sequence[Statistic]) -> Statistic:
    values, errors = (np.concatenate([getattr(p, k) for p in parts]) for k in ("values", "errors"))
    return Statistic(values, errors, max(part.step for part in parts))


def ratio_of(top: Statistic, bottom: Statistic) -> Statistic:
    value = top.values / bottom.value
    errors = (top.errors - value[:, None] * bottom.errors) / bottom.value
    return Statistic(value, errors, max(top.step, bottom.step) / bottom.value)


@dataclass(frozen=True)
class Sample:
    """Cases that each belong to a unit. A measure is None where it is undefined on its `rows`."""

    units: Ints
    """Numbered from zero."""
    unit_count: int = 0
    """Where some may have no case here, as when two samples are compared."""

    def rate(self, hits: Bools | Floats, rows: Bools) -> Statistic | None:
        if not (count := np.count_nonzero(rows)):
            return None
        own, units = hits[rows], self.units[rows]
        value = float(own.mean())
        return Statistic(np.array([value]), self._sums(units, (own - value) / count), _step(units))

    def f1(self, truth: Bools, said: Bools, rows: Bools) -> Statistic | None:
        """F1 rises with the share of hits among hits, misses and false alarms."""
        if (overlap := self.rate(truth & said, (truth | said) & rows)) is None:
            return None
        slope = 2 / (1 + overlap.value) ** 2
        value = 2 * overlap.values / (1 + overlap.value)
        return Statistic(value, slope * overlap.errors, slope * overlap.step)

    def auc(self, truth: Bools, scores: Floats | Ints, rows: Bools) -> Statistic | None:
        """With DeLong's components, summed by unit (Obuchowski)."""
        sides, placed = (truth & rows, ~truth & rows), np.zeros(len(truth))
        if not all(side.any() for side in sides):
            return None
        placed[sides[0]], placed[sides[1]] = placements(*(1.0 * scores[side] for side in sides))
        own, others = (self.rate(placed, side) for side in sides)
        assert own is not None
        assert others is not None
        return Statistic(own.values, own.errors + others.errors, max(own.step, others.step))

    def average_precision(self, hits: Bools, counted: Bools, objects: Bools) -> Statistic | None:
        """COCO's. The first rows are boxes from the highest score down. Both tables are overlaps
        by boxes. The errors are the derivatives of the curve's area by each row's weight."""
        if not (count := np.count_nonzero(objects)):
            return None
        values, slopes = [], np.zeros(len(objects))
        for is_hit, counts in zip(hits, counted, strict=True):
            own = is_hit[counts]
            places = np.flatnonzero(own)
            precision = np.arange(1, len(places) + 1) / (places + 1)
            best = np.maximum.accumulate(precision[::-1])[::-1]
            recall = np.arange(1, len(places) + 1) / count
            values.append(np.append(best, 0)[np.searchsorted(recall, RECALLS)].mean())
            # Each hit takes its precision from the next peak, which every box up to there moves.
            peaks = places[precision == best]
            ends = peaks[np.searchsorted(peaks, places)]
            raised, lowered = (
                np.bincount(ends, weights / (ends + 1), len(own))[::-1].cumsum()[::-1]
                for weights in (1, best)
            )
            slope = own * raised - lowered + np.bincount(places, best, len(own))
            slopes[np.flatnonzero(counts)] += slope
            slopes[objects] -= best.sum() / count
        errors = self._sums(self.units, slopes / count / len(hits))
        return Statistic(np.array([np.mean(values)]), errors, _step(self.units[objects]))

    def calibration(
        self, truth: Bools, probabilities: Floats, rows: Bools, bins: Ints
    ) -> Statistic | None:
        """The error is the largest sum of the `bins`' errors under any choice of signs."""
        placed = bin_of(probabilities)
        parts = [self.rate((truth - probabilities) * (placed == one), rows) for one in bins]
        if None in parts or not parts:
            return None
        by_bin = largest_of([part for part in parts if part])
        signs = np.array([*itertools.product((-1, 1), repeat=len(parts))], dtype=np.float32)
        errors = signs @ by_bin.errors.astype(np.float32)
        return Statistic(signs @ by_bin.values, errors, by_bin.step)

    def effect(
        self, hits: Bools | Floats, shown: Bools, absent: Bools, strata: Ints
    ) -> Statistic | None:
        """The rate of hits with a thing less that without it, within strata (Mantel-Haenszel)."""
        counts = [np.bincount(strata, side) for side in (shown, absent)]
        weights = counts[0] * counts[1] / (counts[0] + counts[1]).clip(1)
        if not weights.any():
            return None
        sides: list[Statistic] = []
        for side, count in zip((shown, absent), counts, strict=True):
            shares = (weights / weights.sum() / count.clip(1))[strata] * side
            rates = np.bincount(strata, hits * side) / count.clip(1)
            errors = self._sums(self.units, shares * (hits - rates[strata]))
            sides.append(Statistic(np.array([shares @ hits]), errors, _step(self.units, shares)))
        return sides[0] - sides[1]

    def _sums(self, units: Ints, values: Floats) -> Floats:
        return np.bincount(units, values, max(self.units.max() + 1, self.unit_count))[None].astype(
            float
        )


def _step(units: Ints, weights: Floats | None = None) -> float:
    """A unit's share of the weight, on average over the cases."""
    shares = np.bincount(units, weights)
    return float(shares @ shares / shares.sum() ** 2)


def placements(own: Floats, others: Floats) -> tuple[Floats, Floats]:
    """For each image, the share of its pairs with the other side that are in the right order."""
    levels, level_of, counts = np.unique(own, return_inverse=True, return_counts=True)
    below = np.searchsorted(levels, others)
    through = below + (levels[np.minimum(below, len(levels) - 1)] == others)
    under = np.concatenate([[0], counts.cumsum()])
    beaten = np.bincount(np.concatenate([below, through]), minlength=len(under)).cumsum()
    return (
        beaten[level_of] / (2 * len(others)),
        1 - (under[below] + under[through]) / (2 * len(own)),
    )


def bin_of(probabilities: Floats) -> Ints:
    """A bin holds its upper edge, also after the way through a logarithm has nudged it."""
    return np.searchsorted(EDGES[1:-1] + _ROUNDING, probabilities)
