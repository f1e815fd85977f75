"""Whether a class turns up as often as the probabilities say."""

import itertools

import numpy as np
from scipy.special import stdtrit

from auditor.arrays import Bools, Floats, Ints
from auditor.stats.influence import BINS, bin_of
from auditor.stats.measured import Measured

_SIGNS = np.array(list(itertools.product((-1.0, 1.0), repeat=BINS)))


def calibration_error(*, truth: Bools, probabilities: Floats, units: Ints) -> Measured:
    """Return the mean distance, over images, between their bin's probability and its outcome.

    That is the largest sum of the bins' errors under any choice of signs, so chance inflates it.
    The upper bound needs only the true choice. The lower one allows for all, which undoes the
    inflation. Both add an imagined unit's variance and two units' weight, which for rare
    mistakes gives about the exact Poisson bound.
    """
    bins, residuals = bin_of(probabilities), (truth - probabilities) / len(truth)
    sums = np.bincount(bins, residuals, BINS)
    shares = np.bincount(units) / len(truth)
    unit_share = float(shares @ shares)
    if np.count_nonzero(shares) == len(truth):
        variance = residuals @ residuals - (_SIGNS @ sums) ** 2 / len(truth)
    else:
        by_unit = np.bincount(units * BINS + bins, residuals, len(shares) * BINS)
        errors = by_unit.reshape(-1, BINS) - np.outer(shares, sums)
        errors /= np.sqrt(np.where(shares < 1, 1 - shares, 1))[:, None]
        variance = np.sum(_SIGNS @ (errors.T @ errors) * _SIGNS, axis=1)
    value, spread = float(np.abs(sums).sum()), float(np.sqrt(variance.max() + unit_share**2))
    freedom, choices = max(1 / unit_share - 1, 1), 2 ** np.count_nonzero(sums)

    def bounds(tail: float) -> tuple[float, float]:
        down, up = -stdtrit(freedom, [tail / choices, tail]) * spread + 2 * unit_share
        return max(value - down, 0.0), min(value + up, 1.0)

    return Measured(value, bounds)
