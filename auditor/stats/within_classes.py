"""Tables of images, taken one true class at a time so that no whole table is copied."""

import numpy as np
from scipy.special import ndtri
from scipy.stats import rankdata

from auditor.arrays import Floats, Ints


def class_rows(labels: Ints) -> dict[int, Ints]:
    order = np.argsort(labels, kind="stable")
    classes, starts = np.unique(labels[order], return_index=True)
    return dict(zip(classes.tolist(), np.split(order, starts)[1:], strict=True))


def centre(values: Floats, labels: Ints, *, out: Floats | None = None) -> Floats:
    if values.ndim == 1:
        means = np.bincount(labels, values) / np.maximum(np.bincount(labels), 1)
        return less(values, means[labels])
    table = np.empty(values.shape, dtype=np.float32) if out is None else out
    for rows in class_rows(labels).values():
        # The mean is in double precision, so that the order of the rows changes no bit.
        own = values[rows]
        table[rows] = less(own, np.mean(own, axis=0, dtype=np.float64))
    return table


def centred(values: Floats, weights: Floats | None = None) -> Floats:
    """One class's table, less its weighted mean. Quicker than `centre`, but rounds more."""
    weights = np.ones(len(values), np.float32) if weights is None else weights
    # The first row goes first, so that single precision loses nothing to a large mean.
    part = np.subtract(values, values[0], dtype=np.float32)
    part -= weights @ part / weights.sum()
    return _without_dust(part, 1e-5)


def less(values: Floats, means: Floats) -> Floats:
    left = np.array(values, dtype=np.float32)
    left -= means
    left[np.abs(left) < 1e-5] = 0  # See `_without_dust`.
    return left


def normal_scores(outputs: Floats, labels: Ints) -> Floats:
    """Ranks within each true class, spread like a normal sample.

    Only outputs are ranked. Concept scores keep their tails, or a rare concept would be lost.
    """
    scores = np.empty(outputs.shape, dtype=np.result_type(outputs, np.float32))
    for rows in class_rows(labels).values():
        by_half_rank = ndtri(np.arange(2 * len(rows) + 1) / (2 * len(rows) + 2))
        scores[rows] = by_half_rank[(2 * rankdata(outputs[rows], axis=0)).astype(int)]
    return scores


class Removed:
    """What has been regressed out within each true class, starting with the class's mean.

    It is kept as an orthonormal basis, so a table that is rid of the earlier causes needs only the
    new directions taken out.
    """

    def __init__(self, labels: Ints) -> None:
        self.count = 0
        self._rows = class_rows(labels)
        self._bases = {c: np.full((len(r), 1), len(r) ** -0.5) for c, r in self._rows.items()}

    def add(self, causes: Floats, *tables: Floats) -> None:
        """Remove more columns, also from `tables`, which hold what was left until now."""
        self.count += causes.shape[1]
        for label, rows in self._rows.items():
            own, basis = centred(causes[rows]), self._bases[label]
            directions, lengths, _ = np.linalg.svd(_left(own, basis), full_matrices=False)
            new = directions[:, lengths > 1e-4 * np.linalg.norm(own)]
            self._bases[label] = np.hstack([basis, new])
            for table in tables:
                table[rows] = _left(table[rows], new.astype(table.dtype))


def regress_out(values: Floats, causes: Floats, labels: Ints) -> Floats:
    """Return what is left of each column, within each true class, once `causes` are removed."""
    left = centre(values, labels)
    Removed(labels).add(causes, left)
    return left


def squares(values: Floats) -> Floats:
    """The sum of squares of each column."""
    return np.asarray(np.einsum("i...,i...->...", values, values))


def _left(values: Floats, basis: Floats) -> Floats:
    return _without_dust(values - basis @ (basis.T @ values), 1e-4)


def _without_dust(table: Floats, least: float) -> Floats:
    """Rounding leaves dust in a column that should be zero, and dust correlates with anything."""
    table[:, squares(table) < len(table) * least**2] = 0
    return table


FEW_CLASSES = 12
"""Captions take seconds each, and a reader cannot take in more classes than this."""


def are_many(classes: int) -> bool:
    return classes > FEW_CLASSES
