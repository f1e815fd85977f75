"""Which images have something, from its scores alone. The model's outputs play no part."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from auditor.analyses.shortcuts.thresholds import APART, FEWEST_UNITS, HANDFUL, RARE, UNCOMMON
from auditor.arrays import Bools, Floats, Ints
from auditor.stats.intervals import renumber

_STARTING_SHARES = (0.04, 0.2, 0.5, 0.8, 0.96)
_ITERATIONS = 40
_MOST_UNBINNED = 5000
"""With more images, the fit takes a class's nearly equal scores as one. Unlike a sample, that keeps
a cluster of a few images."""
_BINS, _FEWEST_BINS = 1000, 4
"""In one standard deviation: for all classes together, and at least for each."""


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

    def take(self, rows: Ints) -> "Split":
        return Split(self.shown[rows], self.absent[rows], self.separation, self.halves)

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
    # By class and then by score. Small integers sort much faster.
    order = np.argsort(scores)
    order = order[labels[order].astype(np.min_scalar_type(len(counts))).argsort(kind="stable")]
    if len(scores) >= HANDFUL and np.ptp(centred) > 1e-6:
        shown = np.empty(len(scores), dtype=bool)
        shown[order], gap, deviation = _two_clusters(scores[order], centred[order], counts)
        share = np.bincount(labels, shown) / counts
        fewer = np.minimum(share, 1 - share) @ counts
        needed = np.interp(fewer / len(scores), (RARE, UNCOMMON), APART)
        if fewer >= FEWEST_UNITS and gap >= needed * deviation:
            # Within one class, all with and all without look the same. The others' level decides.
            cut = np.average(means + gap * (0.5 - share), weights=share * (1 - share) * counts)
            shown = np.where((share % 1 == 0)[labels], means[labels] > cut, shown)
            return Split(shown, ~shown, gap / deviation)
    # Equal scores are never split. Those at the median join the smaller side.
    median = scores[order[counts.cumsum() - counts // 2 - 1]][labels]
    more_below = np.bincount(labels, np.sign(scores - median)) < 0
    shown = (scores > median) | ((scores == median) & more_below[labels])
    return Split(shown, ~shown, 0.0, halves=True)


def _two_clusters(scores: Floats, centred: Floats, counts: Ints) -> tuple[Bools, float, float]:
    """Fit score = class offset + gap * present + noise, with each class's own share present.

    The images are in order of class and score. Return those that show it, the gap (0 if one
    cluster fits as well) and the noise.
    """
    total = float(centred.var())
    share, gap, variance = _fit_from_each_start(scores, centred, counts, total)
    if (gap < min(APART) * np.sqrt(variance)).all():
        return np.zeros(len(scores), dtype=bool), 0.0, total**0.5
    odds = _odds(centred, counts, share, gap, variance)
    above_absent = centred + gap * np.repeat(share, counts, axis=1)
    absent = np.repeat(np.log1p(-share.clip(1e-3, 1 - 1e-3)), counts, axis=1)
    absent -= above_absent**2 / (2 * variance) + np.log(variance) / 2
    fits = (absent + np.logaddexp(0, odds)).sum(axis=1)
    best = int(fits.argmax())
    gain = fits[best] + len(scores) * (1 + np.log(total)) / 2
    # The Bayesian information criterion, for the gap and each class's share.
    is_better = gain > (np.log(len(scores)) + np.log(counts).sum()) / 2
    return odds[best] > 0, float(gap[best, 0]) * is_better, float(np.sqrt(variance[best, 0]))


def _fit_from_each_start(
    scores: Floats, centred: Floats, counts: Ints, total: float
) -> tuple[Floats, Floats, Floats]:
    """Return each class's share, the gap and the noise's variance, with a row for each start."""
    firsts, opens_bin = counts.cumsum() - counts, np.ones(len(scores), bool)
    kind: Any = np.float64
    if len(scores) > _MOST_UNBINNED:
        steps = np.floor(centred / total**0.5 * max(_BINS / len(counts), _FEWEST_BINS))
        opens_bin[1:], kind = np.diff(steps) != 0, np.float32
        opens_bin[firsts] = True
    starts = np.flatnonzero(opens_bin)
    sums, sizes = np.add.reduceat(centred, starts), np.diff(starts, append=len(scores))
    values, sums, sizes, images = (t.astype(kind) for t in (sums / sizes, sums, sizes, counts))
    firsts = starts.searchsorted(firsts)
    bins = np.diff(firsts, append=len(starts))

    # Zero too, since the other starts put some of many classes on one side, where they would stay.
    edges = np.append(np.quantile(centred, 1 - np.array(_STARTING_SHARES)), 0)
    chance = np.vstack([values > edges[:, None], scores[starts] > np.median(scores)]).astype(kind)
    for _ in range(_ITERATIONS):
        share = np.add.reduceat(chance * sizes, firsts, axis=1) / images
        spread = ((share * (1 - share)) @ images)[:, None]
        gap = (chance @ sums)[:, None] / np.maximum(spread, 1e-9)
        variance = np.maximum(total - gap**2 * spread / len(scores), 1e-4 * total)
        chance = _expit(_odds(values, bins, share, gap, variance))
    return share, gap, variance


def _odds(centred: Floats, counts: Ints, share: Floats, gap: Floats, variance: Floats) -> Floats:
    """The log-odds that an image with each score shows it."""
    prior = share.clip(1e-3, 1 - 1e-3)
    by_class = np.log(prior / (1 - prior)) + gap**2 / variance * (share - 0.5)
    odds = np.repeat(by_class, counts, axis=1)
    odds += gap / variance * centred
    return odds


def _expit(odds: Floats) -> Floats:
    """In place. Several times as fast as SciPy's, and a split spends most of its time here."""
    np.exp(np.negative(odds, out=odds).clip(-50, 50, out=odds), out=odds)
    odds += 1
    return np.asarray(np.reciprocal(odds, out=odds))


def class_separation(*, scores: Floats, members: Bools) -> float:
    """The chance that a member scores above a non-member: the area under the ROC curve."""
    own, others = scores[members], np.sort(scores[~members])
    if not (len(own) and len(others)):
        return 0.5
    below = others.searchsorted(own, "left") + others.searchsorted(own, "right")
    return float(below.sum() / (2 * len(own) * len(others)))
