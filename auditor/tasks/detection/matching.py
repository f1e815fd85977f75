"""Which of a detector's boxes finds which object, as pycocotools decides it."""

import contextlib
import io
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from auditor.arrays import Bools, Floats, Ints
from auditor.data.boxes.types import Detections, Objects
from auditor.errors import InputError

OVERLAPS = np.linspace(0.5, 0.95, 10)
"""Those that COCO's AP is the mean over."""


class Table(NamedTuple):
    """The boxes of many images, image by image."""

    images: Ints
    places: Ints
    """Each one's position among its image's own."""
    bounds: Floats
    classes: Ints

    @classmethod
    def of(cls, each: Sequence[Objects | Detections]) -> "Table":
        counts = [len(own.classes) for own in each]
        return cls(
            np.repeat(np.arange(len(each)), counts),
            np.concatenate([np.arange(count) for count in counts]),
            np.concatenate([own.bounds.reshape(-1, 4) for own in each], dtype=float),
            np.concatenate([own.classes for own in each]).astype(np.int64),
        )

    def take(self, rows: Ints | Bools) -> "Table":
        return Table(self.images[rows], self.places[rows], self.bounds[rows], self.classes[rows])


@dataclass(frozen=True)
class Matches:
    """Of one class. Crowds and difficult objects are not among `objects`."""

    objects: Table
    found_from: Floats
    """The score of the box that finds each object, or minus infinity."""
    boxes: Table
    scores: Floats
    hits: Bools
    """By `OVERLAPS` and then the audit's own overlap, and by box. So is `counted`."""
    counted: Bools
    """False for a box on a crowd or on a difficult object."""
    average_precision: float | None


def match(
    truth: Sequence[Objects], answers: Sequence[Detections], classes: int, iou: float
) -> Iterator[Matches]:
    """One for each class. No box is dropped, and the order of an image's boxes changes nothing."""
    objects, boxes = Table.of(truth), Table.of(answers)
    is_crowd = np.concatenate([own.is_crowd for own in truth]).astype(bool)
    counted = np.concatenate([own.counted for own in truth]).astype(bool)
    scores = np.concatenate([own.scores for own in answers], dtype=float)
    order = np.lexsort((*boxes.bounds.T, -scores, boxes.images, boxes.classes))
    starts = np.searchsorted(boxes.classes[order], np.arange(1, classes))
    for index, rows in enumerate(np.split(order, starts)):
        own = objects.classes == index
        yield _match(
            objects.take(own), is_crowd[own], counted[own], boxes.take(rows), scores[rows], iou
        )


def overlaps(first: Floats, second: Floats, *, of_first: bool = False) -> Floats:
    """First by second: the shared area over the joint area, or over the first's own."""
    found = _library().mask.iou(first, second, [int(of_first)] * len(second))
    return np.reshape(found, (len(first), len(second)))


def _match(
    objects: Table, is_crowd: Bools, counts: Bools, boxes: Table, scores: Floats, iou: float
) -> Matches:
    images = np.union1d(objects.images, boxes.images).tolist()
    with contextlib.redirect_stdout(io.StringIO()):
        # It ignores an object whose area is out of range, and overwrites any other mark.
        truth = _dataset(images, objects, iscrowd=is_crowd, area=np.where(counts, 1, -1))
        answers = _dataset(images, boxes, score=scores, area=np.ones(len(scores)))
        evaluation = _library().cocoeval.COCOeval(truth, answers, "bbox")
        settings = evaluation.params
        settings.iouThrs, settings.areaRng = np.append(OVERLAPS, iou), [[0, 2]]
        settings.maxDets = [max(len(scores), 1)]
        evaluation.evaluate()
        if counts.any():
            evaluation.accumulate()
    finder = np.zeros(len(counts), dtype=np.int64)
    hits, counted = np.zeros((2, len(settings.iouThrs), len(scores)), dtype=bool)
    for image in filter(None, evaluation.evalImgs):
        own = np.array(image["dtIds"], dtype=np.int64) - 1
        hits[:, own], counted[:, own] = image["dtMatches"] > 0, image["dtIgnore"] == 0
        finder[np.array(image["gtIds"], dtype=np.int64) - 1] = image["gtMatches"][-1]
    found_from = np.append(-np.inf, scores)[finder]
    precision = float(evaluation.eval["precision"][:-1].mean()) if counts.any() else None
    return Matches(
        objects.take(counts), found_from[counts], boxes, scores, hits, counted, precision
    )


def _dataset(images: list[int], boxes: Table, **columns: Any) -> Any:
    """Ids start from 1, since it reads 0 as unmatched."""
    columns |= {"image_id": boxes.images, "bbox": boxes.bounds}
    rows = zip(*(column.tolist() for column in columns.values()), strict=True)
    dataset = _library().coco.COCO()
    dataset.dataset = {
        "images": [{"id": image} for image in images],
        "categories": [{"id": 1}],
        "annotations": [
            dict(zip(columns, row, strict=True), id=n, category_id=1)
            for n, row in enumerate(rows, 1)
        ],
    }
    dataset.createIndex()
    return dataset


def _library() -> Any:
    try:
        import pycocotools.coco
        import pycocotools.cocoeval
        import pycocotools.mask
    except ImportError as error:
        raise InputError(
            "A detector needs an extra. In auditor's repository, run: pip install '.[detection]'"
        ) from error
    return pycocotools
