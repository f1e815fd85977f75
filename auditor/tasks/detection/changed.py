"""Whether a detector still finds each object after its whole picture was changed."""

from collections.abc import Sequence

import numpy as np

from auditor.arrays import Bools, Floats, Ints
from auditor.data.boxes.types import Detections, Objects
from auditor.stats.within_classes import class_rows
from auditor.tasks.detection.matching import match, overlaps
from auditor.tasks.placement import Placement

_MOSTLY = 0.5


def found_after(
    bounds: Floats,
    images: Ints,
    shipped: Sequence[Floats],
    placements: Sequence[Floats],
    *,
    index: int,
    iou: float,
) -> tuple[Bools, Bools]:
    """For each true box: whether it is found, and whether most of it is still in sight.

    `images` are positions in the other two. `shipped` has each box's bounds, score and class. Give
    all of an image's objects of the class, since they compete for its boxes.
    """
    found, in_sight = np.zeros((2, len(bounds)), dtype=bool)
    truths: tuple[list[Objects], list[Objects]] = [], []
    answers, rows = [], []
    for image, own in class_rows(images).items():
        placement = Placement.unpacked(placements[image])
        in_sight[own] = _visible(placement.moved(bounds[own]), placement) >= _MOSTLY
        rows.append(own := own[in_sight[own]])
        # A turned object's box is that of its corners if it is square, and tighter if it is round.
        for truth, is_round in zip(truths, (False, True), strict=True):
            moved = _cut(placement.moved(bounds[own], is_round=is_round), placement.size)
            no = np.zeros(len(own), dtype=bool)
            truth.append(Objects(placement.size, moved, no.astype(np.int64), no, no))
        boxes = shipped[image][shipped[image][:, 5] == index]
        answers.append(Detections(boxes[:, :4], np.zeros(len(boxes), np.int64), boxes[:, 4]))
    is_turned = not all(np.allclose(a.bounds, b.bounds) for a, b in zip(*truths, strict=True))
    for truth in truths[: 1 + is_turned] if in_sight.any() else ():
        (matches,) = match(truth, answers, 1, iou)
        found[np.concatenate(rows)] |= np.isfinite(matches.found_from)
    return found, in_sight


def _cut(bounds: Floats, size: tuple[int, int]) -> Floats:
    start, end = bounds[:, :2].clip(0, size), (bounds[:, :2] + bounds[:, 2:]).clip(0, size)
    return np.asarray(np.c_[start, end - start])


def _visible(bounds: Floats, placement: Placement) -> Floats:
    parts = np.array([[0, 0, *placement.size], placement.patch], dtype=float)
    inside, covered = overlaps(bounds, parts, of_first=True).T
    return np.asarray(inside - covered)
