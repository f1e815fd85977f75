"""Keeps a tiny group's result from following from the totals.

A class's total less its shown groups leaves the tiny ones, so a large cell is withheld too, as
their cover. The gap would give that cell back. So the comparisons count some of its images twice,
in place of as many others. The images' digests choose these, which no answer can steer and no
reader of the record knows. The figures stay unbiased, and a repeated image is the same unit, so
the intervals allow for it.
"""

import itertools
from collections.abc import Sequence

import numpy as np

from auditor.arrays import Bools, Ints

_CORNERS_TRIED = 8


def choose_cover(*, sizes: Ints, tiny: Bools, judged: Bools, given: Bools) -> Bools:
    """Of one class's cells, with an axis for each attribute, those to withhold beside the `given`.

    Each attribute's own totals are published too. So a tiny cell is hidden as one corner of a box
    whose corners are all withheld, as in the hypercube method for official statistics.
    """
    cover = given & judged
    largest = sorted(map(tuple, np.argwhere(judged).tolist()), key=lambda at: -sizes[at])
    for own in np.argwhere(tiny).tolist():
        opposite = (at for at in largest if all(a != b for a, b in zip(at, own, strict=True)))
        boxes = [
            np.ix_(*zip(own, at, strict=True)) for at in itertools.islice(opposite, _CORNERS_TRIED)
        ]
        if not (boxes := [box for box in boxes if sizes[box].all()]):
            return judged
        box = min(boxes, key=lambda box: np.sum(judged[box] & ~cover[box]))
        cover[box] = judged[box]
    return cover


def thirds(rows: Ints, *, order: Ints, most: int) -> Sequence[Ints]:
    """Three random sets of a cell's rows, with none in common. `order` ranks the audit's rows."""
    size = min(most, len(rows) // 3)
    return np.split(rows[np.argsort(order[rows], kind="stable")][: 3 * size], 3)


def digest_ranks(digests: Sequence[str]) -> Ints:
    return np.asarray(np.unique(digests, return_inverse=True)[1])
