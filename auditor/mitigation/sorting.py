"""Sorts images by their scores for a concept, where the concept may all but follow the class."""

import numpy as np
from scipy.special import expit, logit

from auditor.arrays import Bools, Floats, Ints

FITS, FITS_LEAST, FITS_OTHER = range(3)
_LEAST_FITTING_SHARE = 0.2
_STARTING_QUANTILES = (0.05, 0.25, 0.5, 0.75, 0.95)
_ITERATIONS = 60


def chance_shown(*, scores: Floats, labels: Ints) -> Floats:
    """Fit two clusters of scores that all classes share, each class with its own mix of them.

    The audit's own split compares within classes, which fails when a class has only a few images
    on one side. In a biased training set, those few are the ones that matter.
    """
    scores, labels = scores.astype(np.float64), np.unique(labels, return_inverse=True)[1]
    if np.ptp(scores) < 1e-9:
        return np.zeros(len(scores))
    fits = [
        _two_clusters(scores, labels, cut)
        for cut in np.quantile(scores, _STARTING_QUANTILES).clip(max=scores.max() - 1e-9)
    ]
    return max(fits, key=lambda fit: fit[1])[0]


def _two_clusters(scores: Floats, labels: Ints, cut: float) -> tuple[Floats, float]:
    """Return each image's chance of being in the upper cluster, and the log likelihood."""
    chance = (scores > cut).astype(np.float64)
    for _ in range(_ITERATIONS):
        chance = chance.clip(1e-9, 1 - 1e-9)
        if np.average(scores, weights=chance) < scores.mean():  # The clusters changed places.
            chance = 1 - chance
        share = (np.bincount(labels, chance) / np.bincount(labels))[labels].clip(1e-4, 1 - 1e-4)
        upper, lower = (
            np.square(scores - np.average(scores, weights=side)) for side in (chance, 1 - chance)
        )
        variance = max(float(np.mean(chance * upper + (1 - chance) * lower)), 1e-4 * scores.var())
        odds = logit(share) + (lower - upper) / (2 * variance)
        chance = expit(odds)
    in_lower = np.log1p(-share) - lower / (2 * variance) - np.log(variance) / 2
    return chance, float((in_lower + np.logaddexp(0, odds)).sum())


def clearly_in(side: Bools, *, scores: Floats) -> Bools:
    """A class with no real members of a side still gets the scorer's mistakes, near the line.
    Keep the images that lie three quarters of the way from the other side, or further."""
    if side.all() or not side.any():
        return side
    here, there = np.median(scores[side]), np.median(scores[~side])
    return np.asarray(side & ((scores - there) * (here - there) >= 0.75 * (here - there) ** 2))


def keyword_fit(*, scores: Floats, labels: Ints, fewest: int) -> Ints:
    """`scores` is images by classes: how well each class's keywords fit.

    FITS_OTHER is the paper's conflicting group. It is often tiny, so the rest of each class's
    least fitting fifth is a group too, and takes in fewer than `fewest` conflicting images.
    """
    rows = np.arange(len(labels))
    scores = np.column_stack([_on_one_scale(s, labels == c) for c, s in enumerate(scores.T)])
    rivals = scores.copy()
    rivals[rows, labels] = -np.inf
    lead = scores[rows, labels] - rivals.max(axis=1)
    fit = np.full(len(labels), FITS)
    for label in np.unique(labels):
        own = labels == label
        fit[own & ((lead < np.quantile(lead[own], _LEAST_FITTING_SHARE)) | (lead < 0))] = FITS_LEAST
        if (own & (lead < 0)).sum() >= fewest:
            fit[own & (lead < 0)] = FITS_OTHER
    return fit


def _on_one_scale(scores: Floats, own: Bools) -> Floats:
    """1 for a usual image of the class and 0 for one of the others. Some words score high on
    every picture, and would otherwise take in other classes' usual images."""
    if own.all() or not own.any():
        return np.zeros(len(scores))
    elsewhere = np.median(scores[~own])
    span = max(np.median(scores[own]) - elsewhere, scores.std(), 1e-9)
    return np.asarray((scores - elsewhere) / span)
