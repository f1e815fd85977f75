"""The annex's table of every audit image: the model's answer, and its side of each finding."""

import csv
import gzip
import io
from pathlib import Path

import numpy as np

from auditor.analyses.interface import Sides
from auditor.arrays import Floats
from auditor.data.tables.writing import without_formula
from auditor.tasks.outcomes import Classified

_MARKS = np.array(["", "yes", "no"], dtype=object)
_CELLS_AT_ONCE = 500_000
_MANY_CLASSES = 20
"""Past this, four decimals leave nearly every score at 0, which keeps the file small."""


def write_image_rows(
    file: Path,
    images: Classified,
    classes: list[str],
    *,
    sides: Sides,
    searched: list[int],
    order: list[int] | None = None,
) -> None:
    """A gzipped CSV file, so that it can be read without this program.

    `sides` is about the rows in `searched`. The other images are on no side.
    """
    answers = [[classes[n] for n in each.tolist()] for each in (images.labels, images.predictions)]
    scores = images.log_probabilities
    write_rows(file, images.names, answers, scores, classes, sides, searched, order=order)


def write_rows(
    file: Path,
    names: list[str],
    answers: list[list[str]],
    log_probabilities: Floats,
    classes: list[str],
    sides: Sides,
    searched: list[int],
    *,
    order: list[int] | None = None,
) -> None:
    """`answers` are the true ones, then the model's. `order` has the rows as they are written."""
    rows = list(range(len(names))) if order is None else order
    marks = np.zeros((len(names), len(sides)), dtype=np.int8)
    for column, (shown, absent) in enumerate(sides.values()):
        marks[searched, column] = np.select([shown, absent], [1, 2], 0)
    decimals = 4 if len(classes) > _MANY_CLASSES else 8
    step = max(1, _CELLS_AT_ONCE // len(classes))
    packed = gzip.GzipFile(file, "wb", compresslevel=4, mtime=0)
    with io.TextIOWrapper(packed, "utf-8", "backslashreplace", newline="") as text:
        writer = csv.writer(text)
        scored = [f"score_{name}" for name in classes]
        writer.writerow(map(without_formula, ["path", "label", "prediction", *scored, *sides]))
        for start in range(0, len(names), step):
            part = rows[start : start + step]
            scores = _as_text(np.exp(log_probabilities[part]), decimals)
            for row, own in zip(part, scores, strict=True):
                words = [without_formula(column[row]) for column in (names, *answers)]
                writer.writerow([*words, *own, *_MARKS[marks[row]]])


def _as_text(scores: Floats, decimals: int) -> list[list[str]]:
    distinct, places = np.unique(scores.astype(float).round(decimals), return_inverse=True)
    texts = [f"{score:.{decimals}f}".rstrip("0").rstrip(".") for score in distinct]
    return list(np.array(texts, dtype=object)[places.reshape(scores.shape)].tolist())
