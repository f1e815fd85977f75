"""How well each image fits its own class's keywords, against those of the other classes."""

import numpy as np

from auditor.arrays import Bools, Floats, Ints

_LEAST_FITTING_SHARE = 0.2


def keyword_fit(*, scores: Floats, labels: Ints, fewest: int) -> list[str]:
    """`scores` is images by classes: how well each class's keywords fit.

    `conflicting` is the paper's group. It is often tiny, so the rest of each class's least
    fitting fifth is the group `weak`, and takes in fewer than `fewest` conflicting images.
    """
    rows = np.arange(len(labels))
    scores = np.column_stack([_on_one_scale(s, labels == c) for c, s in enumerate(scores.T)])
    rivals = scores.copy()
    rivals[rows, labels] = -np.inf
    lead = scores[rows, labels] - rivals.max(axis=1)
    fit = np.full(len(labels), "aligned", dtype=object)
    for label in np.unique(labels):
        own = labels == label
        fit[own & ((lead < np.quantile(lead[own], _LEAST_FITTING_SHARE)) | (lead < 0))] = "weak"
        if (own & (lead < 0)).sum() >= fewest:
            fit[own & (lead < 0)] = "conflicting"
    return list(fit)


def _on_one_scale(scores: Floats, own: Bools) -> Floats:
    """1 for a usual image of the class and 0 for one of the others. Some words score high on
    every picture, and would otherwise take in other classes' usual images."""
    if own.all() or not own.any():
        return np.zeros(len(scores))
    elsewhere = np.median(scores[~own])
    span = max(np.median(scores[own]) - elsewhere, scores.std(), 1e-9)
    return np.asarray((scores - elsewhere) / span)
