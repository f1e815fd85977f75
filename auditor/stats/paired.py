"""How far a measure has risen between two models' answers on the same images.

Only the units whose answers differ add to the error, and they are often few. So the units that
raise the measure and those that lower it are each bounded as a weighted Poisson count (Dobson and
others, 1991), and the two margins are joined by squares. No changed answer still leaves a margin.
"""

from statistics import NormalDist

import numpy as np

from auditor.arrays import Floats
from auditor.record.base import Estimate
from auditor.stats.influence import Statistic

_TAIL = 0.025


def rise(before: Statistic, after: Statistic) -> Estimate:
    value = after.value - before.value
    low, high = -_highest_rise(after, before), _highest_rise(before, after)
    return Estimate(value=value, low=min(low, value), high=max(high, value))


def _highest_rise(before: Statistic, after: Statistic) -> float:
    """The largest figure has risen no more than it stands above any one earlier figure.

    Its own earlier figure gives the narrowest margin. The largest earlier one allows for a gap that
    has closed, and since it was picked for its size, all of them share its chance of a miss.
    """
    highs = _high(after - before, _TAIL)
    if (count := len(highs)) > 1:
        highs = np.minimum(highs, _high(after - before.largest(), _TAIL / count))
    return float(highs.max())


def _high(change: Statistic, tail: float) -> Floats:
    z, step = -NormalDist().inv_cdf(tail), change.step
    up, down = (
        np.einsum("ij,ij->i", part, part) / step**2
        for part in (change.errors.clip(min=0), change.errors.clip(max=0))
    )
    margin = np.hypot(_gamma_quantile(up + 1, z) - up, down - _gamma_quantile(down, -z))
    return np.asarray(change.values + step * margin)


def _gamma_quantile(shape: Floats, z: float) -> Floats:
    """Byar's approximation, which gives the exact bounds of a Poisson count to within 0.03."""
    shape = np.maximum(shape, 1e-9)
    return np.asarray(shape * np.maximum(1 - 1 / (9 * shape) + z / (3 * np.sqrt(shape)), 0) ** 3)
