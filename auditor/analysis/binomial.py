"""Confidence bounds for a rate, given the number of independent images that it is worth."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import betainc, betaincinv, ndtri, stdtrit

from auditor.arrays import Floats

TAIL = 0.025
"""The chance that a 95% interval misses on one side."""

_TINY = 1e-9


def exact_low(rate: ArrayLike, size: ArrayLike, tail: ArrayLike) -> Floats:
    """Return the Clopper-Pearson lower bound. Sizes need not be whole."""
    hits = np.multiply(rate, size)
    bound = betaincinv(np.maximum(hits, _TINY), np.subtract(size, hits) + 1, tail)
    return np.where(hits > _TINY, bound, 0.0)


def exact_high(rate: ArrayLike, size: ArrayLike, tail: ArrayLike) -> Floats:
    return 1 - exact_low(np.subtract(1, rate), size, tail)


def mid_p_low(rate: ArrayLike, size: ArrayLike, tail: ArrayLike) -> Floats:
    """Return the mid-P lower bound, for use inside differences.

    Exact bounds add up to needless width there, and Wilson's are too short next to 0 and 1.
    """
    hits = np.maximum(np.multiply(rate, size), _TINY)
    misses = np.maximum(np.subtract(size, hits), _TINY)
    twice = np.multiply(2, tail)
    low, high = exact_low(rate, size, tail), exact_low(rate, size, twice)
    for _ in range(12):
        middle = (low + high) / 2
        past = betainc(hits, misses + 1, middle) + betainc(hits + 1, misses, middle) > twice
        low, high = np.where(past, low, middle), np.where(past, middle, high)
    return low


def mid_p_high(rate: ArrayLike, size: ArrayLike, tail: ArrayLike) -> Floats:
    return 1 - mid_p_low(np.subtract(1, rate), size, tail)


def normal_margin(rate: Floats, size: Floats, tail: ArrayLike) -> Floats:
    """Return the plain normal margin.

    A bound towards 0 or 1 is squeezed by that end. Two such bounds, joined, are too short for a
    difference near 1, so a difference's margin is never less than these give.
    """
    return np.asarray(-ndtri(tail) * np.sqrt(rate * (1 - rate) / size))


def imagined_variance(rate: Floats, unit_share: Floats) -> Floats:
    """Return what one more unit all wrong and one all right would add to a rate's variance."""
    return np.asarray((rate**2 + (1 - rate) ** 2) * unit_share**2)


def effective_size(*, rate: Floats, variance: Floats, unit_share: Floats) -> Floats:
    """Return how many independent images would give a rate this variance (Korn and Graubard).

    `unit_share` is the sum of the units' squared shares of the weight. A few errors cannot show
    whether errors come a unit at a time, so imagined units pull the result towards one image a
    unit. At a rate of 0 or 1 they decide it.
    """
    imagined = imagined_variance(rate, unit_share)
    freedom = np.maximum(1 / unit_share - 1, 1)
    allowance = (stdtrit(freedom, TAIL) / ndtri(TAIL)) ** 2
    return np.asarray(
        (rate * (1 - rate) + imagined / unit_share) / (allowance * variance + imagined)
    )
