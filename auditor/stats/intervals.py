"""Intervals for rates and their differences, where images of one unit are not independent."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from auditor.arrays import Bools, Floats, Ints
from auditor.record.base import Estimate
from auditor.stats.binomial import (
    effective_size,
    exact_high,
    exact_low,
    imagined_variance,
    margins_for_difference,
)


@dataclass(frozen=True)
class _PooledRate:
    value: float
    size: float
    """The number of independent images that it is worth."""
    errors: Floats
    """Each unit's part in its error, scaled so that a dot product is a correlation."""


def bounded(value: float, low: float, high: float, *, floor: float = 0.0) -> Estimate:
    """Return an estimate whose interval holds its value and stays within what is possible."""
    value = min(max(float(value), floor), 1.0)
    return Estimate(
        value=value, low=max(min(float(low), value), floor), high=min(max(float(high), value), 1.0)
    )


def rate_interval(*, hits: Bools, units: Ints, level: float = 0.95) -> Estimate:
    """Return the share of hits, with a Clopper-Pearson interval at its effective sample size."""
    return mean_rate_interval(hits=hits, strata=np.zeros(len(hits), int), units=units, level=level)


def independent_cases(*, hits: Bools, units: Ints) -> float:
    """Return how many independent cases would give the share of hits as surely."""
    units = renumber(units)
    return _pool(hits, np.zeros_like(units), units, np.ones(1), int(units.max()) + 1).size


def mean_rate_interval(*, hits: Bools, strata: Ints, units: Ints, level: float = 0.95) -> Estimate:
    """Return the mean of the strata's rates, each stratum counting the same."""
    tail = _tail(level, hits, strata, units)
    if not len(hits):
        return Estimate.undefined("There are no images.")
    strata, units = renumber(strata), renumber(units)
    rate = _pool(hits, strata, units, np.ones(strata.max() + 1), int(units.max()) + 1)
    # The mean is never surer than its least sure stratum allows, which a pooled rate can forget.
    counts = np.bincount(strata)
    rates = np.bincount(strata, hits) / counts
    sizes = counts * rate.size * np.sum(1 / counts) / len(counts) ** 2
    down = np.max(rates - exact_low(rates, sizes, tail)) / len(counts)
    up = np.max(exact_high(rates, sizes, tail) - rates) / len(counts)
    return bounded(
        rate.value,
        min(float(exact_low(rate.value, rate.size, tail)), rate.value - down),
        max(float(exact_high(rate.value, rate.size, tail)), rate.value + up),
    )


def difference_interval(
    *, hits: Bools, present: Bools, strata: Ints, units: Ints, level: float = 0.95
) -> Estimate:
    """Return the rate of hits with a concept minus the rate without it, within strata.

    The value is the Mantel-Haenszel risk difference. The interval joins the bounds of the two
    pooled rates by Newcombe's method, with the correlation that shared units give them.
    """
    return difference_intervals(
        hits=hits, present=present, strata=strata, units=units, levels=[level]
    )[0]


def difference_intervals(
    *, hits: Bools, present: Bools, strata: Ints, units: Ints, levels: Sequence[float]
) -> list[Estimate]:
    """Return `difference_interval` at each level."""
    tails = np.array([_tail(level, hits, present, strata, units) for level in levels])
    present, strata = np.asarray(present, bool), renumber(strata)
    total, shown = np.bincount(strata), np.bincount(strata, present)
    weights = shown * (total - shown) / total
    kept = weights[strata] > 0
    if not kept.any():
        reason = "No class has images both with and without this feature."
        return [Estimate.undefined(reason)] * len(levels)
    hits, present = np.asarray(hits)[kept], present[kept]
    strata, units = renumber(strata[kept]), renumber(np.asarray(units)[kept])
    first, second = (
        _pool(hits[side], strata[side], units[side], weights[weights > 0], int(units.max()) + 1)
        for side in (present, ~present)
    )
    below, above = difference_margins(
        rates=np.array([first.value, second.value]),
        sizes=np.array([first.size, second.size]),
        correlation=first.errors @ second.errors,
        tails=tails,
    )
    value = first.value - second.value
    return [
        bounded(value, low, high, floor=-1.0)
        for low, high in zip(value - below, value + above, strict=True)
    ]


def difference_margins(
    *, rates: Floats, sizes: Floats, correlation: Floats, tails: Floats
) -> tuple[Floats, Floats]:
    """Return the margins below and above the first rate less the second, a row for each tail."""
    rates, sizes, tails = np.broadcast_arrays(rates[:, None], sizes[:, None], tails)
    down, up, normal = margins_for_difference(rates, sizes, tails)
    least = joint_margin(normal[0], normal[1], correlation)
    return (
        np.maximum(joint_margin(down[0], up[1], correlation), least),
        np.maximum(joint_margin(up[0], down[1], correlation), least),
    )


def joint_margin(first: Floats, second: Floats, correlation: Floats) -> Floats:
    """Return the margin of a difference from the margins of its two terms."""
    square = first**2 + second**2 - 2 * correlation * first * second
    return np.asarray(np.sqrt(np.maximum(square, 0)))


def renumber(ids: Ints) -> Ints:
    """Return ids from zero up, with no holes."""
    ids = np.asarray(ids)
    if ids.dtype.kind != "i" or not len(ids) or ids.min() < 0 or ids.max() > 8 * len(ids):
        return np.unique(ids, return_inverse=True)[1]
    return np.asarray((np.bincount(ids) > 0).cumsum()[ids] - 1)  # Counting is faster than sorting.


def _tail(level: float, *columns: Bools | Ints) -> float:
    if not 0 < level < 1:
        raise ValueError(f"the level must be between 0 and 1, got {level}")
    if len({len(column) for column in columns}) > 1:
        raise ValueError(f"the arrays differ in length: {[len(column) for column in columns]}")
    return (1 - level) / 2


def _pool(hits: Bools, strata: Ints, units: Ints, weights: Floats, n_units: int) -> _PooledRate:
    counts = np.bincount(strata)
    rates = np.bincount(strata, hits) / counts
    value = np.asarray(np.clip(np.average(rates, weights=weights), 0, 1))
    shares = (weights / weights.sum() / counts)[strata]

    # A unit pulls its stratum's rate towards itself, which hides part of its error. A unit that
    # is alone in its stratum hides all of it, so it is measured from the pooled rate.
    are_single = np.bincount(units).max() == 1
    piece = units if are_single else renumber(strata.astype(np.int64) * n_units + units)
    leverage = np.bincount(piece)[piece] / counts[strata]
    alone = leverage == 1
    residuals = (hits - np.where(alone, value, rates[strata])) / np.sqrt(1 - leverage * ~alone)
    errors = np.bincount(units, shares * residuals, n_units)

    variance = np.asarray(errors @ errors, float)
    unit_share = np.asarray(np.sum(np.bincount(units, shares) ** 2), float)
    size = float(effective_size(rate=value, variance=variance, unit_share=unit_share))
    if len(counts) == 1:
        size = max(size, 1 / float(unit_share))  # at worst, a unit is worth one image
    return _PooledRate(
        value=float(value),
        size=min(max(size, 1.0), 1 / float(shares @ shares)),
        errors=errors / np.sqrt(variance + imagined_variance(value, unit_share)),
    )
