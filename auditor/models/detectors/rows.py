"""One image's boxes as a table, which is how a detector gives them and the cache keeps them.

A row is left, top, width, height, score, and the number of the model's output.
"""

from typing import Any

import numpy as np

from auditor.arrays import Floats
from auditor.spec.model import BoxFormat

SCORE, OUTPUT = 4, 5
NO_BOXES = np.empty((0, 6))


def box_rows(bounds: Floats, scores: Any, outputs: Any) -> Floats:
    return np.column_stack([bounds.reshape(-1, 4), scores, outputs]).astype(np.float64)


def as_bounds(boxes: Any, form: BoxFormat, size: tuple[float, float] = (1, 1)) -> Floats:
    """Return left, top, width and height. `size` is the picture's, for boxes in fractions."""
    bounds = np.array(boxes, dtype=np.float64).reshape(-1, 4)
    if is_in_fractions(form):
        bounds *= np.tile(size, 2)
    if form.startswith("xyxy"):
        bounds[:, 2:] -= bounds[:, :2]
    elif form.startswith(("cxcywh", "yolo")):
        bounds[:, :2] -= bounds[:, 2:] / 2
    return bounds


def as_written(bounds: Floats, form: BoxFormat, size: tuple[float, float]) -> Floats:
    """The reverse of `as_bounds`, which is linear."""
    return np.asarray(bounds @ np.linalg.inv(as_bounds(np.eye(4), form, size)))


def is_in_fractions(form: BoxFormat) -> bool:
    return form.endswith(("fractions", "yolo"))


def first_fault(rows: Floats) -> tuple[int, str] | None:
    """Return a row that is no box, and what is wrong with it and how to mend that."""
    faults = {
        "a box or its score is not a finite number. Correct it.": ~np.isfinite(rows).all(axis=1),
        "a score is not from 0 to 1. Give scores as probabilities, not as logits or in percent.": (
            (rows[:, SCORE] < 0) | (rows[:, SCORE] > 1 + 1e-6)
        ),
        "a box has a negative width or height. Say how boxes are written, as `model.boxes`.": (
            rows[:, 2:4] < 0
        ).any(axis=1),
    }
    return next(((int(bad.argmax()), why) for why, bad in faults.items() if bad.any()), None)
