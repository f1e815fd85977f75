"""Answers with their edge taken off, so that two models differ little where both nearly tie.

Two close models give other answers on the few images at the threshold, and which those are is
mostly chance. A real shift moves every image's score, and smoothed answers see all of that.
"""

import numpy as np
from scipy.special import ndtr, ndtri

from auditor.arrays import Bools, Floats, Ints
from auditor.stats.within_classes import class_rows, normal_scores

_LIKENESS = 0.9
"""The correlation between a model's scores and its imagined twin's."""


def smoothed(said: Bools, ranks: Ints, labels: Ints) -> Floats:
    """The chance that a slightly noisy twin of the model says each class, as images by classes.

    Only the order of the scores within a true class counts, so a model's confidence plays no part.
    The twin's effects are smaller by its likeness, and the result is scaled to make up for that.
    """
    scores = normal_scores(1.0 * ranks + said * (ranks.max() + 1.0), labels)
    for rows in class_rows(labels).values():
        lead = _LIKENESS * scores[rows] + ndtri(said[rows].mean(axis=0))
        scores[rows] = ndtr(lead / np.sqrt(1 - _LIKENESS**2))
    return scores / _LIKENESS
