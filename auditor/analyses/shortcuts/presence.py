"""Which images have something, from its scores alone. The model's outputs play no part."""

from dataclasses import dataclass

import numpy as np
from scipy.special import logit
from scipy.stats import rankdata

from auditor.analyses.shortcuts.thresholds import APART, FEWEST_UNITS, HANDFUL, RARE
from auditor.arrays import Bools, Floats, Ints
from auditor.stats.intervals import renumber

_STARTING_SHARES = (0.04, 0.2, 0.5, 0.8, 0.96)
_ITERATIONS = 40


@dataclass(frozen=True)
class Split:
    """The images with something and those without. An image with no value is in neither."""

    shown: Bools
    absent: Bools
    separation: float
    """Between two clusters, in standard deviations. 0 when the split is by halves, and infinite
    for metadata."""
    halves: bool = False
    """Each class was cut at its own median, so its share on either side says nothing."""

    @property
    def by_presence(self) -> bool:
        return self.separation > 0

    def reversed(self) -> "Split":
        return Split(self.absent, self.shown, self.separation, self.halves)

    def varies(self, labels: Ints) -> Bools:
        """The images of the classes that have some on both sides. Only those can be compared."""
        both = np.bincount(labels, self.shown) * np.bincount(labels, self.absent) > 0
        return np.asarray(both[labels])


def split_images(scores: Floats, labels: Ints) -> Split:
    """Split by presence where the scores form two clusters, and else into each class's halves."""
    labels, scores = renumber(labels), scores.astype(np.float64)
    counts = np.bincount(labels)
    means = np.bincount(labels, scores) / counts
    centred = scores - means[labels]
    if len(scores) >= HANDFUL and np.ptp(centred) > 1e-6:
        chance, gap, deviation = _two_clusters(scores, centred, labels)
        shown = chance > 0.5
        share = np.bincount(labels, shown) / counts
        fewer = np.minimum(share, 1 - share) @ counts
        needed = np.interp(fewer / len(scores), (RARE, 4 * RARE), APART)
        if fewer >= FEWEST_UNITS and gap >= needed * deviation:
            # Within one class, all with and all without look the same. The others' level decides.
            cut = np.average(means + gap * (0.5 - share), weights=share * (1 - share) * counts)
            shown = np.where((share % 1 == 0)[labels], means[labels] > cut, shown)
            return Split(shown, ~shown, gap / deviation)
    # Ranks within classes from one sort. Ties share a rank, so equal scores are never split.
    ranks = rankdata(labels * (len(scores) + 1.0) + rankdata(scores))
    shown = ranks - 0.5 - (counts.cumsum() - counts)[labels] > counts[labels] / 2
    return Split(shown, ~shown, 0.0, halves=True)


def _two_clusters(scores: Floats, centred: Floats, labels: Ints) -> tuple[Floats, float, float]:
    """Fit score = class offset + gap * present + noise, with each class's own share present.

    Return each image's chance of showing it, the gap (0 if one cluster fits as well) and the noise.
    """
    counts = np.bincount(labels)
    order = np.argsort(labels, kind="stable")
    scores, centred, total = scores[order], centred[order], centred.var()
    # Zero too, since the other starts put some of many classes on one side, where they would stay.
    edges = np.append(np.quantile(centred, 1 - np.array(_STARTING_SHARES)), 0)
    chance: Floats = np.vstack([centred > edges[:, None], scores > np.median(scores)]).astype(float)
    firsts = counts.cumsum() - counts
    for _ in range(_ITERATIONS):
        share = np.add.reduceat(chance, firsts, axis=1) / counts
        spread = ((share * (1 - share)) @ counts)[:, None]
        gap = (chance @ centred)[:, None] / np.maximum(spread, 1e-9)
        variance = np.maximum(total - gap**2 * spread / len(scores), 1e-4 * total)
        prior = share.clip(1e-3, 1 - 1e-3)
        odds = np.repeat(logit(prior) + gap**2 * (share - 0.5) / variance, counts, axis=1)
        odds += gap / variance * centred
        chance = _expit(odds)
    above_absent = centred + gap * np.repeat(share, counts, axis=1)
    absent = np.repeat(np.log1p(-prior), counts, axis=1)
    absent -= above_absent**2 / (2 * variance) + np.log(variance) / 2
    fits = (absent + np.logaddexp(0, odds)).sum(axis=1)
    best = int(fits.argmax())
    gain = fits[best] + len(scores) * (1 + np.log(total)) / 2
    # The Bayesian information criterion, for the gap and each class's share.
    is_better = gain > (np.log(len(scores)) + np.log(counts).sum()) / 2
    by_image = np.empty(len(scores))
    by_image[order] = chance[best]
    return by_image, float(gap[best, 0]) * is_better, float(np.sqrt(variance[best, 0]))


def _expit(odds: Floats) -> Floats:
    """Several times as fast as SciPy's, and the search spends most of its time here."""
    chance = np.negative(odds).clip(-50, 50)
    np.exp(chance, out=chance)
    chance += 1
    return np.asarray(np.reciprocal(chance, out=chance))


def class_separation(*, scores: Floats, members: Bools) -> float:
    """The chance that a member scores above a non-member: the area under the ROC curve."""
    own, others = scores[members], np.sort(scores[~members])
    if not (len(own) and len(others)):
        return 0.5
    below = others.searchsorted(own, "left") + others.searchsorted(own, "right")
    return float(below.sum() / (2 * len(own) * len(others)))
