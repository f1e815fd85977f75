"""Finds pictures that were saved again, and those that are nearly the same.

No fixed cut can do it: parts from one production line are more alike than two shots of one scene.
So a match is judged against the picture's other neighbours, by sketch and then at a larger size.
"""

import functools
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from auditor.arrays import Floats
from auditor.data.images.files import Reading, holding_image
from auditor.data.images.inspection import DECODED_SIDE, Inspection, map_decoding
from auditor.data.overlap.likeness import TURNS, Distances, distances, reduced, turned_sketches
from auditor.data.overlap.neighbours import nearest_neighbours
from auditor.runtime.cache import Cache

_MOST_MATCHES = 9
_YARDSTICKS = 3
"""The neighbours after those. They show how alike two different pictures of this kind can be."""
_NEAR = 0.5
"""A near copy is at most this share of the yardsticks' distance away, in sketch and in texture."""
_COPY = Distances(edges=0.15, texture=0.3, colour=3)
_COPY_SKETCH = 0.02
"""A copy is a near copy that is also within these. Resizing and compressing leave the broad
picture as it was, where another shot, crop or exposure does not."""
_PICTURES_KEPT = 1024


class Match(NamedTuple):
    first: str
    second: str
    """Digests of pixels, as in `Inspection.picture`."""
    is_copy: bool
    distance: float


class _Candidate(NamedTuple):
    row: int
    turn: int
    other: int
    yardsticks: list[int]
    sketch_distance: float


def find_matches(
    asked: dict[Path, Inspection],
    others: dict[Path, Inspection],
    reading: Reading,
    cache: Cache | None,
) -> list[Match]:
    """Match each picture of `asked` with the rest of them and with `others`."""
    # Sorted, so that file names and row order change no result.
    ordered = sorted({**others, **asked}.items(), key=lambda item: item[1].digest)
    by_picture = {file.picture: (path, file) for path, file in ordered}
    paths, files = zip(*by_picture.values(), strict=True)
    wanted = {file.picture for file in asked.values()}
    rows = [row for row, file in enumerate(files) if file.picture in wanted]
    candidates = list(_candidates(np.stack([file.sketch for file in files], dtype="f4"), rows))

    @functools.lru_cache(_PICTURES_KEPT)
    def picture(row: int) -> Image.Image:
        with holding_image(paths[row], reading, at_least=DECODED_SIDE) as opened:
            return reduced(opened.image)

    def measure(pair: tuple[int, int, int]) -> Floats:
        first, turn = picture(pair[0]), TURNS[pair[1]]
        first = first if turn is None else first.transpose(turn)
        return np.array(distances(first, picture(pair[2])))

    def key(found: _Candidate, other: int) -> str:
        return f"{files[found.row].digest} {found.turn} {files[other].digest}"

    pairs = {key(c, n): (c.row, c.turn, n) for c in candidates for n in (c.other, *c.yardsticks)}
    measured = map_decoding(measure, pairs, reading, cache, "Comparing pictures that look alike")
    matches = []
    for found in candidates:
        own, *usual = (
            Distances(*measured[key(found, n)]) for n in (found.other, *found.yardsticks)
        )
        if own.texture <= _NEAR * min((other.texture for other in usual), default=1):
            is_copy = found.sketch_distance <= _COPY_SKETCH and bool(np.all(np.less(own, _COPY)))
            first, second = files[found.row].picture, files[found.other].picture
            matches.append(Match(first, second, is_copy, float(own.texture)))
    return sorted(matches, key=lambda match: (not match.is_copy, match.distance))


def _candidates(sketches: Floats, rows: Sequence[int]) -> Iterator[_Candidate]:
    among, own = sketches.reshape(len(sketches), -1), np.asarray(rows)[:, None]
    for number, turn in enumerate(TURNS):
        queries = turned_sketches(sketches[rows], turn).reshape(len(rows), -1)
        count = _MOST_MATCHES + _YARDSTICKS
        found, cosines = nearest_neighbours(queries=queries, among=among, count=count + 1)
        not_itself = np.argsort(found == own, axis=1, kind="stable")[:, :count]
        found = np.take_along_axis(found, not_itself, axis=1)
        apart = 1 - np.take_along_axis(cosines, not_itself, axis=1)
        usual = np.minimum(apart[:, [_MOST_MATCHES]], 1)
        for query, rank in np.argwhere(apart[:, :_MOST_MATCHES] < _NEAR * usual).tolist():
            yardsticks = [row for row in found[query, _MOST_MATCHES:].tolist() if row >= 0]
            other = int(found[query, rank])
            yield _Candidate(rows[query], number, other, yardsticks, float(apart[query, rank]))
