"""Which images show a concept, from its scores alone. The model's outputs play no part."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit
from scipy.stats import rankdata

from auditor.arrays import Bools, Floats, Ints

_STARTING_SHARES = (0.04, 0.2, 0.5, 0.8, 0.96)
_ITERATIONS = 40
_FEWEST_IMAGES = 20
# Two clusters must lie this many standard deviations apart to count as presence and absence.
# A small cluster must lie further out, or the long tail of any graded score would count.
_SEPARATION_BY_SHARE = ((0.0, 0.2), (4.0, 2.5))
_FEWEST_IN_CLUSTER = 5
_SURE = 0.8


@dataclass(frozen=True)
class Split:
    """Images that clearly show a concept and images that clearly do not. Some are neither."""

    shown: Bools
    absent: Bools
    separation: float
    """Between two clusters, in standard deviations. 0 when the split is by thirds."""

    @property
    def by_presence(self) -> bool:
        return self.separation > 0

    def reversed(self) -> "Split":
        return Split(self.absent, self.shown, self.separation)


def split_images(*, scores: Floats, labels: Ints, least_gap: float = 0.0) -> Split:
    """Split by presence where scores form two clusters `least_gap` apart, and else into each
    class's top and bottom third. Thirds alone would understate a rare concept."""
    labels = np.unique(labels, return_inverse=True)[1]
    scores = scores.astype(np.float64)
    centred = scores - (np.bincount(labels, scores) / np.bincount(labels))[labels]
    if len(scores) >= _FEWEST_IMAGES and np.ptp(centred) > max(1.5 * least_gap, 1e-6):
        chance, gap, deviation = _two_clusters(scores, centred, labels)
        fewer = np.minimum(np.bincount(labels, chance), np.bincount(labels, 1 - chance))
        needed = np.interp((fewer.sum() / len(scores)), *_SEPARATION_BY_SHARE) * deviation
        if gap >= max(needed, least_gap) and fewer.sum() >= _FEWEST_IN_CLUSTER - 0.5:
            return Split(chance >= _SURE, chance <= 1 - _SURE, gap / deviation)
    return _thirds(scores, labels)


def _thirds(scores: Floats, labels: Ints) -> Split:
    # Ranks within classes from one sort. Ties share a rank, so equal scores are never split.
    counts = np.bincount(labels)
    ranks = rankdata(labels * (len(scores) + 1.0) + rankdata(scores))
    position = (ranks - 0.5 - (counts.cumsum() - counts)[labels]) / counts[labels]
    return Split(position > 2 / 3, position < 1 / 3, 0.0)


def _two_clusters(scores: Floats, centred: Floats, labels: Ints) -> tuple[Floats, float, float]:
    """Fit score = class offset + gap * present + noise, with each class's own share present.

    Return each image's chance of showing it, the gap (0 if one cluster fits as well) and the noise.
    """
    counts = np.bincount(labels)
    order = np.argsort(labels, kind="stable")

    def class_means(values: Floats) -> Floats:
        sums = np.add.reduceat(values[:, order], counts.cumsum() - counts, axis=1)
        return np.asarray((sums / counts)[:, labels])

    starts = [centred > np.quantile(centred, 1 - share) for share in _STARTING_SHARES]
    chance = np.array([*starts, scores > np.median(scores)], dtype=np.float64)
    floor = 1e-4 * centred.var()
    for _ in range(_ITERATIONS):
        share = class_means(chance)
        spread = (share * (1 - share)).sum(axis=1, keepdims=True)
        gap = (chance @ centred)[:, None] / np.maximum(spread, 1e-9)
        variance = np.maximum(centred.var() - gap**2 * spread / len(scores), floor)
        above_absent = centred + gap * share
        prior = share.clip(1e-3, 1 - 1e-3)
        odds = logit(prior) + gap * (above_absent - gap / 2) / variance
        chance = expit(odds)
    absent = np.log1p(-prior) - above_absent**2 / (2 * variance) - np.log(variance) / 2
    fits = (absent + np.logaddexp(0, odds)).sum(axis=1)
    best = int(fits.argmax())
    gain = fits[best] + len(scores) * (1 + np.log(centred.var())) / 2
    # The Bayesian information criterion, for the gap and each class's share.
    is_better = gain > (np.log(len(scores)) + np.log(counts).sum()) / 2
    return chance[best], float(gap[best, 0]) * is_better, float(np.sqrt(variance[best, 0]))


def class_separation(*, scores: Floats, members: Bools) -> Floats:
    """For each column, the chance that a member scores above a non-member: the area under the
    ROC curve."""
    count = int(members.sum())
    if count in (0, len(members)):
        return np.full(scores.shape[1:], 0.5)
    mean_rank = rankdata(scores, axis=0)[members].mean(axis=0)
    return np.asarray((mean_rank - (count + 1) / 2) / (len(members) - count))
