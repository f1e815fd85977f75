"""The worst of many comparisons between groups, with an interval that allows for their number.

A gap is the largest of the differences between pairs of groups. Its upper bound is the largest of
their upper bounds, which is wrong only if the bound of the truly largest one is. Any pair can push
the lower bound up by chance, so the pairs share that error (Bonferroni). An interval therefore
reaches zero when the groups do not differ, and many classes cost width only where they must.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np
from scipy.special import ndtri, ndtri_exp

from auditor.arrays import Bools, Floats, Ints
from auditor.record.base import Estimate
from auditor.stats.binomial import TAIL
from auditor.stats.group_rates import GroupRates
from auditor.stats.intervals import bounded

Judged = tuple[GroupRates, Bools]
"""A table, and the cells that are large enough to judge."""


@dataclass(frozen=True)
class Disparity:
    """A figure for each class, turned so that larger is worse."""

    value: Floats
    comparisons: Ints
    """How many the figure is the worst of. With none, it is undefined."""
    bounds: Callable[[Floats], tuple[Floats, Floats]]
    """The worst of the lower bounds and of the upper bounds, given each class's tail."""
    inverted: bool = False
    """The figure that is reported is one minus this one."""
    mirrored: bool = False
    """There are two classes, and they make the same comparisons."""
    _known: dict[float, tuple[Floats, Floats]] = field(default_factory=dict)

    def by_class(self) -> list[Estimate | None]:
        lows = self.bounds(TAIL / np.maximum(self.comparisons, 1))[0]
        ends = zip(self.comparisons, self.value, lows, self._at(TAIL)[1], strict=True)
        return [self._estimate(*figure) if count else None for count, *figure in ends]

    def worst(self) -> Estimate | None:
        defined = self.comparisons > 0
        if not defined.any():
            return None
        ends = self.value, self._shared_low(), self._at(TAIL)[1]
        return self._estimate(*(end[defined].max() for end in ends))

    def mean(self) -> Estimate:
        """Return the mean of bounds that all hold at once, however the classes are related."""
        high = self._at(TAIL / (1 if self.mirrored else len(self.value)))[1]
        return self._estimate(self.value.mean(), self._shared_low().mean(), high.mean())

    def _shared_low(self) -> Floats:
        return self._at(
            TAIL / (self.comparisons.max() if self.mirrored else self.comparisons.sum())
        )[0]

    def _at(self, tail: float) -> tuple[Floats, Floats]:
        if tail not in self._known:
            self._known[tail] = self.bounds(np.full(len(self.value), tail))
        return self._known[tail]

    def _estimate(self, value: float, low: float, high: float) -> Estimate:
        return bounded(1 - value, 1 - high, 1 - low) if self.inverted else bounded(value, low, high)


def spread(tables: Sequence[Judged], *, mirrored: bool = False) -> Disparity:
    """Return each class's largest difference between two groups, in any of the tables."""
    classes = len(tables[0][1])
    value, comparisons = np.zeros(classes), np.zeros(classes, int)
    for table, judged in tables:
        for row, groups in _comparable(judged):
            value[row] = max(value[row], np.ptp(table.rates.value[row, groups]))
            comparisons[row] += len(groups) * (len(groups) - 1) // 2

    def bounds(tails: Floats) -> tuple[Floats, Floats]:
        low, high = np.zeros(classes), np.zeros(classes)
        for table, judged in tables:
            margins = table.margins(tails)
            for row, groups in _comparable(judged):
                rates = table.rates.value[row, groups]
                lows = _off_diagonal(
                    rates[:, None] - rates - table.pair_margins(row, groups, margins)
                )
                # The upper bound of a - b is minus the lower bound of b - a.
                low[row], high[row] = max(low[row], lows.max()), max(high[row], -lows.min())
        return low, np.minimum(high, 1)

    return Disparity(value, comparisons, bounds, mirrored=mirrored)


def lowest_rate(table: GroupRates, judged: Bools) -> Disparity:
    """Return each class's lowest rate."""

    def worst(rates: Floats) -> Floats:
        return np.asarray(1 - rates.min(axis=1, where=judged, initial=1))

    def bounds(tails: Floats) -> tuple[Floats, Floats]:
        low, high = table.bounds(tails[:, None])
        return worst(high), worst(low)

    return Disparity(worst(table.rates.value), judged.sum(axis=1), bounds, inverted=True)


def lowest_ratio(table: GroupRates, judged: Bools) -> Disparity:
    """Return each class's lowest rate over its highest. It is undefined where all are zero."""
    judged = judged & (table.rates.value * judged).any(axis=1, keepdims=True)
    value, comparisons = np.zeros(len(judged)), np.zeros(len(judged), int)
    for row, groups in _comparable(judged):
        rates = table.rates.value[row, groups]
        value[row] = 1 - rates.min() / rates.max()
        comparisons[row] = len(groups) * (len(groups) - 1) // 2

    def bounds(tails: Floats) -> tuple[Floats, Floats]:
        low, high = np.zeros(len(judged)), np.zeros(len(judged))
        margins = table.margins(tails)
        for row, groups in _comparable(judged):
            # Fieller's bound: the smallest r at which the lower bound of a - r * b reaches zero.
            rates = table.rates.value[row, groups]
            first, cross, second = table.pair_terms(row, groups, margins)
            a, b = rates**2 - second, 2 * rates[:, None] * rates + cross
            c = np.maximum(rates[:, None] ** 2 - first, 0)
            root = np.sqrt(np.maximum(b**2 - 4 * a * c, 0))
            lows = _off_diagonal(2 * c / np.maximum(b + root, 1e-300))
            low[row], high[row] = 1 - 1 / max(lows.max(), 1), 1 - lows.min()
        return low, high

    return Disparity(value, comparisons, bounds, inverted=True)


def mean_gap(table: GroupRates, judged: Bools, *, overlap: float) -> Estimate:
    """Return the mean of the classes' gaps, which must all be defined.

    Classes have their own images, so their errors partly cancel. `overlap` is the factor by which
    units that span classes can raise the variance. The mean is the largest over all ways to choose
    an ordered pair in each class, and the lower bound allows for that many, which takes out the
    upward bias of gaps near zero.
    """
    gaps = spread([(table, judged)])
    classes = len(judged)
    if classes == 1:
        return gaps.mean()
    tails = np.full(classes, TAIL)
    margins, z = table.margins(tails), -ndtri(TAIL)
    down, up = np.zeros(classes), gaps.bounds(tails)[1] - gaps.value
    for row, groups in _comparable(judged):
        rates, sizes = table.rates.value[row, groups], table.rates.size[row, groups]
        order = np.argsort(rates, kind="stable")
        pair = order[[-1, 0]]
        # Margins shrink to nothing towards 0 and 1, which a sum over many classes cannot afford.
        shrunk = (rates[pair] * sizes[pair] + 1) / (sizes[pair] + 2)
        least = z * np.sqrt(np.sum(shrunk * (1 - shrunk) / (sizes[pair] + 2)))
        if (correlation := table.correlations[row]) is not None:
            least *= np.sqrt(min(1 - correlation[groups[pair[0]], groups[pair[1]]], 1))
        down[row] = max(table.pair_margins(row, groups[pair], margins)[0, 1], least)
        up[row] = max(up[row], least)

    choices = np.sum(np.log(2.0 * gaps.comparisons)) - np.log(2)
    widen = -ndtri_exp(np.log(TAIL) - choices) / z
    value, scale = gaps.value.mean(), np.sqrt(overlap) / classes
    return bounded(
        value,
        value - widen * scale * float(np.linalg.norm(down)),
        value + scale * float(np.linalg.norm(up)),
    )


def _comparable(judged: Bools) -> list[tuple[int, Ints]]:
    rows = np.flatnonzero(judged.sum(axis=1) > 1)
    return [(int(row), np.flatnonzero(judged[row])) for row in rows]


def _off_diagonal(square: Floats) -> Floats:
    return np.asarray(square[~np.eye(len(square), dtype=bool)])
