"""Tables of images, taken one true class at a time so that no whole table is copied."""

import numpy as np
from scipy.special import ndtri
from scipy.stats import rankdata

from auditor.arrays import Floats, Ints


def class_rows(labels: Ints) -> dict[int, Ints]:
    order = np.argsort(labels, kind="stable")
    classes, starts = np.unique(labels[order], return_index=True)
    return dict(zip(classes.tolist(), np.split(order, starts[1:]), strict=True))


def centre(values: Floats, labels: Ints) -> Floats:
    if values.ndim == 1:
        means = np.bincount(labels, values) / np.maximum(np.bincount(labels), 1)
        return less(values, means[labels])
    centred = np.empty(values.shape, dtype=np.float32)
    for rows in class_rows(labels).values():
        centred[rows] = _centred(values[rows])
    return centred


def less(values: Floats, means: Floats) -> Floats:
    centred = np.array(values, dtype=np.float32)
    centred -= means
    # Rounding leaves dust in a constant column, and dust correlates with anything.
    centred[np.abs(centred) < 1e-5] = 0
    return centred


def normal_scores(outputs: Floats, labels: Ints) -> Floats:
    """Ranks within each true class, spread like a normal sample.

    Only outputs are ranked. Concept scores keep their tails, or a rare concept would be lost.
    """
    scores = np.empty(outputs.shape, dtype=np.result_type(outputs, np.float32))
    for rows in class_rows(labels).values():
        by_half_rank = ndtri(np.arange(2 * len(rows) + 1) / (2 * len(rows) + 2))
        scores[rows] = by_half_rank[(2 * rankdata(outputs[rows], axis=0)).astype(int)]
    return scores


def regress_out(values: Floats, causes: Floats, labels: Ints, *, in_place: bool = False) -> Floats:
    """Return what is left of each column, within each true class, once `causes` are removed."""
    residuals = values if in_place else np.empty(values.shape, dtype=np.float32)
    for rows in class_rows(labels).values():
        residuals[rows] = _residuals(values[rows], causes[rows])
    return residuals


def lengths_left(values: Floats, causes: Floats, labels: Ints) -> Floats:
    """Return the length of each column of `regress_out`."""
    parts = (_residuals(values[rows], causes[rows]) for rows in class_rows(labels).values())
    return np.asarray(np.sqrt(sum(squares(part) for part in parts)))


def squares(values: Floats) -> Floats:
    """The sum of squares of each column."""
    return np.asarray(np.einsum("i...,i...->...", values, values))


def _centred(values: Floats) -> Floats:
    return less(values, np.mean(values, axis=0, dtype=np.float64))


def _residuals(values: Floats, causes: Floats) -> Floats:
    residuals, causes = _centred(values), _centred(causes)
    if causes.shape[1]:
        residuals -= causes @ (np.linalg.pinv(causes, 1e-4) @ residuals)
    residuals[np.abs(residuals) < 1e-4] = 0
    return residuals


FEW_CLASSES = 12
"""Captions take seconds each, and a reader cannot take in more classes than this."""


def are_many(classes: int) -> bool:
    return classes > FEW_CLASSES
