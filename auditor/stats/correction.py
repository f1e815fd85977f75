"""Rates for model-labelled groups, corrected with a random sample of checked labels.

The count of a group's images, and of its hits, is each a prediction-powered estimate (Angelopoulos
et al. 2023): the probe's count, plus the errors seen in the sample scaled up to all the images.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtri

from auditor.arrays import Bools, Floats, Ints
from auditor.stats.intervals import renumber

DOWN, UP = 0, 1


@dataclass(frozen=True)
class Labels:
    """Each row's group as a number, or -1 for none."""

    given: Ints
    best: Ints
    """The checked label where there is one, else the given one."""
    checked: Bools
    count: int


@dataclass(frozen=True)
class Doubt:
    """How far the unchecked labels could move each group's rate.

    `step` and `reach` have two more axes: down or up, then by a miss or by a hit changing group.
    """

    variance: Floats
    """From the errors seen in the sample."""
    step: Floats
    """What one more such error in the sample would have done to the rate."""
    reach: Floats
    """What it would do if all such unchecked images were wrongly labelled."""

    def margin(self, direction: int, tail: ArrayLike) -> Floats:
        """Return a score bound, which stays wide when the sample happens to hold no error."""
        z = -ndtri(tail)

        def bound(step: Floats) -> Floats:
            unseen = z**2 * step / 2
            return np.asarray(unseen + np.sqrt(z**2 * self.variance + unseen**2))

        by_miss, by_hit = (bound(self.step[..., direction, kind]) for kind in (0, 1))
        misses, hits = (self.reach[..., direction, kind] for kind in (0, 1))
        return np.minimum(np.maximum(by_miss, by_hit), np.minimum(misses + by_hit, hits + by_miss))


def correct(
    *, hits: Bools, labels: Labels, units: Ints, rows: Bools
) -> tuple[Floats, Floats, Doubt]:
    """Return each group's corrected rate among some rows, its corrected count and their doubt."""
    count = labels.count

    def tally(groups: Ints, among: Bools) -> Floats:
        return np.bincount(groups[among] + 1, minlength=count + 1)[1:].astype(float)

    sample, unchecked = rows & labels.checked, rows & ~labels.checked
    scale = rows.sum() / max(sample.sum(), 1)

    def total(among: Bools) -> Floats:
        errors = tally(labels.best, sample & among) - tally(labels.given, sample & among)
        return np.asarray(np.maximum(tally(labels.given, rows & among) + scale * errors, 0))

    found = total(hits)
    images = found + total(~hits)
    known = np.maximum(images, 1)
    rate = found / np.where(images > 0, images, 1)
    if not sample.any():
        unknown = np.ones((count, 2, 2)) * rows.any()
        return rate, images, Doubt(np.ones(count) * rows.any(), unknown, unknown)

    # The images are fixed, and a share of them is checked, hence scale - 1 and not scale.
    unit = renumber(units[sample])
    effects = np.zeros((unit.max() + 1, count + 1))
    for sign, groups in ((1, labels.best[sample]), (-1, labels.given[sample])):
        np.add.at(effects, (unit, groups), sign * (hits[sample] - rate[groups]))
    variance = scale * (scale - 1) * np.sum(effects[:, :count] ** 2, axis=0) / known**2

    leverage = np.stack([rate, 1 - rate], axis=-1)[:, None, :] / known[:, None, None]
    misses_in, hits_in = (tally(labels.given, unchecked & kind) for kind in (~hits, hits))
    misses_out, hits_out = (unchecked & ~hits).sum() - misses_in, (unchecked & hits).sum() - hits_in
    movable = np.array([[misses_out, hits_in], [misses_in, hits_out]]).transpose(2, 0, 1)
    together = np.sum(np.bincount(unit) ** 2) / len(unit)
    step = (scale - 1) * together * leverage * (movable > 0)
    return rate, images, Doubt(variance, step, movable * leverage)
