"""Bias amplification: how much more a model's answers go with a thing than the true labels do."""

import numpy as np
from scipy.stats import t

from auditor.arrays import Bools, Ints
from auditor.record.base import Estimate
from auditor.stats.binomial import TAIL
from auditor.stats.intervals import renumber


def excess(*, said: Bools, true: Bools, present: Bools, strata: Ints, units: Ints) -> Estimate:
    """Return the difference that a thing makes to `said`, less the one that it makes to `true`.

    It is the slope of said - true on the thing, within strata. Its variance is the sandwich
    estimate by unit, plus that of one imagined mistake on each side, so that a model with no
    mistakes still has a margin.
    """
    strata, units = renumber(strata), renumber(units)
    counts = np.bincount(strata)
    side, gap = (
        values - (np.bincount(strata, values) / counts)[strata]
        for values in (present.astype(float), said.astype(float) - true)
    )
    fewest = min(len(np.unique(units[rows & (side != 0)])) for rows in (present, ~present))
    if fewest < 2:
        return Estimate.undefined("Too few images have it, or too few lack it.")
    weights = side / (side @ side)
    value = float(weights @ gap)
    errors = np.bincount(units, weights * (gap - value * side))
    variance = errors @ errors * fewest / (fewest - 1) + weights.max() ** 2 + weights.min() ** 2
    margin = float(t.isf(TAIL, fewest - 1) * np.sqrt(variance))
    return Estimate(value=value, low=max(value - margin, -2.0), high=min(value + margin, 2.0))
