"""Nearest neighbours among unit vectors, in time that grows about linearly with their number.

A small set is searched whole. A large one is cut into leaves by random planes, several times over,
and each query meets only its own leaves. Close vectors are seldom parted every time.
"""

from collections.abc import Iterator

import numpy as np

from auditor.arrays import Floats, Ints

_LEAF = 1024
_TREES = 6


def nearest_neighbours(*, queries: Floats, among: Floats, count: int) -> tuple[Ints, Floats]:
    """Return each query's nearest rows of `among` and their cosines, the nearest first.

    Where there are fewer than `count`, the rest are row -1 with a cosine of 0.
    """
    rows = np.full((len(queries), count), -1)
    cosines = np.full((len(queries), count), -np.inf, dtype=np.float32)
    whole = len(among) <= _LEAF * _TREES
    random = np.random.default_rng(0)
    everything = np.arange(len(queries)), np.arange(len(among))
    for _ in range(1 if whole else _TREES):
        for asking, leaf in [everything] if whole else _leaves(queries, among, *everything, random):
            members = among[leaf].T
            for start in range(0, len(asking), _LEAF):
                part = asking[start : start + _LEAF]
                found = queries[part] @ members
                best = np.argpartition(found, -min(count, len(leaf)))[:, -count:]
                rows[part], cosines[part] = _best_of(
                    np.hstack([rows[part], leaf[best]]),
                    np.hstack([cosines[part], np.take_along_axis(found, best, axis=1)]),
                    count,
                )
    absent = np.isinf(cosines)
    return np.where(absent, -1, rows), np.where(absent, 0, cosines)


def _leaves(
    queries: Floats, among: Floats, asking: Ints, members: Ints, random: np.random.Generator
) -> Iterator[tuple[Ints, Ints]]:
    if len(members) <= _LEAF:
        yield asking, members
    elif len(asking):
        first, second = among[random.choice(members, 2, replace=False)]
        heights = among[members] @ (first - second)
        order, middle = np.argsort(heights, kind="stable"), len(members) // 2
        below = queries[asking] @ (first - second) < heights[order[middle - 1 : middle + 1]].mean()
        yield from _leaves(queries, among, asking[below], members[order[:middle]], random)
        yield from _leaves(queries, among, asking[~below], members[order[middle:]], random)


def _best_of(rows: Ints, cosines: Floats, count: int) -> tuple[Ints, Floats]:
    """Keep the best of each line, and each row once."""
    by_row = np.argsort(rows, axis=1, kind="stable")
    rows, cosines = np.take_along_axis(rows, by_row, 1), np.take_along_axis(cosines, by_row, 1)
    cosines[:, 1:][rows[:, 1:] == rows[:, :-1]] = -np.inf
    best = np.argsort(-cosines, axis=1, kind="stable")[:, :count]
    return np.take_along_axis(rows, best, axis=1), np.take_along_axis(cosines, best, axis=1)
