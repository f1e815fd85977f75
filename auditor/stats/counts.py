"""How many of a thing an image has on average, where one unit can have very many."""

import numpy as np
from scipy.special import gammaincinv

from auditor.arrays import Ints
from auditor.record.base import Estimate
from auditor.stats.binomial import TAIL


def per_image(*, units_of_things: Ints, units_of_images: Ints) -> Estimate:
    """Fay and Feuer's gamma interval. Its top allows for one more unit as bad as the worst seen."""
    images = np.bincount(units_of_images)
    counts = np.bincount(units_of_things, minlength=len(images)) / images.sum()
    value, step = float(counts.sum()), max(counts.max(), 1 / images.sum())
    # Counts that hardly vary by unit are still no surer than those of a Poisson process.
    variance = max(np.sum((counts - value * images / images.sum()) ** 2), value / images.sum())

    def quantile(mean: float, spread: float, chance: float) -> float:
        return float(gammaincinv(mean**2 / spread, chance) * spread / mean) if mean else 0.0

    high = quantile(value + step, variance + step**2, 1 - TAIL)
    return Estimate(value=value, low=quantile(value, variance, TAIL), high=high)
