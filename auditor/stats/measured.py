"""A figure that can be bounded at any level, and the worst and the mean of several."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from auditor.record.base import Estimate
from auditor.stats.binomial import TAIL, exact_high, exact_low
from auditor.stats.intervals import bounded


@dataclass(frozen=True)
class Measured:
    value: float
    bounds: Callable[[float], tuple[float, float]]
    """From the chance of a miss on each side."""

    @classmethod
    def rate(cls, value: float, size: float) -> Self:
        """`size` is the number of independent images that the rate is worth."""

        def bounds(tail: float) -> tuple[float, float]:
            return float(exact_low(value, size, tail)), float(exact_high(value, size, tail))

        return cls(float(value), bounds)

    def through(self, rising: Callable[[float], float]) -> "Measured":
        def bounds(tail: float) -> tuple[float, float]:
            low, high = self.bounds(tail)
            return rising(low), rising(high)

        return Measured(rising(self.value), bounds)

    def as_f1(self) -> "Measured":
        """F1 rises with the share of hits among hits, misses and false alarms, which is a rate."""
        return self.through(lambda share: 2 * share / (1 + share))

    def estimate(self) -> Estimate:
        return bounded(self.value, *self.bounds(TAIL))


def worst_of(figures: Sequence[Measured], *, highest: bool = False) -> Estimate:
    """The bad end needs no allowance for their number: it is wrong only if that of the truly worst
    figure is. Any figure can drag the good end along, so they share that error."""
    shared = TAIL / len(figures)
    pick, tails = (max, (shared, TAIL)) if highest else (min, (TAIL, shared))
    low, high = (pick(f.bounds(tail)[end] for f in figures) for end, tail in enumerate(tails))
    return bounded(pick(figure.value for figure in figures), low, high)


def mean_of(figures: Sequence[Measured]) -> Estimate:
    """The margins add in full, which holds however the figures' errors go together."""
    return bounded(*np.mean([(f.value, *f.bounds(TAIL)) for f in figures], axis=0))
