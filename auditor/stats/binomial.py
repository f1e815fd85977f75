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
    """Return the mid-P lower bound, which counts half the chance of the observed hits."""
    hits = np.maximum(np.multiply(rate, size), _TINY)
    misses = np.maximum(np.subtract(size, hits), _TINY)
    twice = np.multiply(2, tail)
    # The bound lies between these two, where the log of the tail is close to a straight line.
    low, high = exact_low(rate, size, tail), exact_low(rate, size, twice)

    def excess(bound: Floats) -> Floats:
        chance = betainc(hits, misses + 1, bound) + betainc(hits + 1, misses, bound)
        return np.asarray(np.log(np.maximum(chance / twice, 1e-300)))

    below = excess(low)
    for _ in range(3):
        high = low - (high - low) * np.minimum(below, 0) / np.maximum(excess(high) - below, _TINY)
    return np.asarray(np.clip(high, low, rate))


def margins_for_difference(
    rate: Floats, size: Floats, tail: ArrayLike
) -> tuple[Floats, Floats, Floats]:
    """Return a rate's margins down and up, and its plain normal margin, to join in a difference.

    Exact bounds add up to needless width there, and Wilson's are too short next to 0 and 1, so
    these are mid-P. Two margins that an end of the scale squeezes are too short together, so a
    difference never gets less than the normal margins give. Each is a quarter of an image wider,
    because counts move in whole steps.
    """
    sides = np.stack([rate, 1 - rate])
    down, up = np.minimum(sides - mid_p_low(sides, size, tail) + 0.25 / size, sides)
    normal = -ndtri(tail) * np.sqrt(rate * (1 - rate) / size)
    return down, up, np.where(normal > 0, normal + 0.25 / size, 0)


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
