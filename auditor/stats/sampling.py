"""Small, even samples of the audit's images."""

import numpy as np

from auditor.arrays import Ints


def in_turn(*, rows: Ints, by: Ints) -> Ints:
    """Reorder rows so that each value of `by` has one before any has a second."""
    return rows[np.argsort(turns(by[rows]), kind="stable")]


def turns(values: Ints) -> Ints:
    """Return how many equal values come before each."""
    order = np.argsort(values, kind="stable")
    turn = np.empty(len(values), dtype=np.int64)
    turn[order] = np.arange(len(values)) - np.searchsorted(values[order], values[order])
    return turn


def commonest(*, values: Ints, most: int) -> list[int]:
    """Return up to `most` of the values that occur, in their own order. Negatives are unknown."""
    found, counts = np.unique(values[values >= 0], return_counts=True)
    return sorted(found[np.argsort(-counts, kind="stable")[:most]].tolist())
