"""The annex's table of every audit image: the model's answer, and its side of each finding."""

import csv
import gzip
import io
from pathlib import Path

import numpy as np

from auditor.analyses.interface import Sides
from auditor.arrays import Floats
from auditor.data.dataset import Dataset
from auditor.data.tables.writing import without_formula
from auditor.models.interface import Outputs
from auditor.tasks.interface import Task

_MARKS = np.array(["", "yes", "no", "some"], dtype=object)
"""`some`: of the image's objects or boxes, some are on each side."""
_CELLS_AT_ONCE = 500_000
_MANY_CLASSES = 20
"""Past this, four decimals leave nearly every score at 0, which keeps the file small."""


def write_image_rows(
    file: Path, images: Dataset, outputs: Outputs, task: Task, sides: Sides
) -> None:
    """A gzipped CSV file in the user's order, so that it can be read without this program."""
    names, rows, classes = images.names, images.rows_as_listed, task.model.classes
    answers = [task.in_words(table) for table in (images.labels, task.answers(outputs))]
    log_probabilities = task.class_scores(outputs.log_probabilities)
    marks = np.zeros((len(names), len(sides)), dtype=np.int8)
    for column, (shown, absent) in enumerate(sides.values()):
        marks[:, column] = np.select([shown & absent, shown, absent], [3, 1, 2], 0)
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
