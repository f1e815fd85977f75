"""Chooses whole images that show a detector's errors, with the boxes to draw on each."""

from collections.abc import Iterator, Sequence

import numpy as np

from auditor.arrays import Floats, Ints
from auditor.data.dataset import Dataset
from auditor.instruments.images import files_of
from auditor.record.evidence import Mark, Role, SceneSet
from auditor.record.performance import BOX_ERRORS
from auditor.stats.within_classes import class_rows
from auditor.tasks.detection.figures import NEAR, Shipped
from auditor.tasks.detection.matching import Table, overlaps
from auditor.tasks.interface import Scene

_WORST, _OF_A_KIND = 6, 6
_VISIBLE = 0.02, 0.5
"""Shares of the image. A smaller box is a speck in print, and a larger one hugs the edge."""
_ROLES: tuple[Role, ...] = (*BOX_ERRORS, "found", "right", "ignored")
_MISSED, _FOUND, _RIGHT, _IGNORED = map(_ROLES.index, ("missed", "found", "right", "ignored"))


def scenes_of(images: Dataset, each: Sequence[Shipped], classes: list[str]) -> Iterator[Scene]:
    """The images with most errors, then the plainest errors of each kind."""
    tables, roles, scores = zip(*_every_box(images, each), strict=True)
    boxes = Table(*map(np.concatenate, zip(*tables, strict=True)))
    role, score = np.concatenate(roles), np.concatenate(scores)
    sizes = np.array([own.image_size for own in images.objects])
    shares = boxes.bounds / np.tile(sizes, 2)[boxes.images]

    def scene(group: SceneSet, rows: Ints) -> Scene:
        marks = (
            Mark(
                role=_ROLES[role[row]],
                class_=classes[boxes.classes[row]],
                bounds=tuple(shares[row].round(4).tolist()),
                score=None if np.isnan(score[row]) else score[row],
            )
            for row in rows
        )
        image = int(boxes.images[rows[0]])
        return Scene(group, files_of(images, [image])[0], images.names[image], tuple(marks))

    errors = np.bincount(boxes.images[role < len(BOX_ERRORS)], minlength=len(images))
    for image in np.argsort(-errors, kind="stable")[: min(_WORST, np.count_nonzero(errors))]:
        yield scene("worst", np.flatnonzero(boxes.images == image))
    area = shares[:, 2:].prod(axis=1)
    is_visible = (area > _VISIBLE[0]) & (area < _VISIBLE[1])
    plainness = is_visible + np.where(np.isnan(score), area, score)
    for index, kind in enumerate(BOX_ERRORS):
        rows = np.flatnonzero(role == index)
        for row in _varied(rows[np.argsort(-plainness[rows], kind="stable")], boxes):
            others = np.setdiff1d(np.flatnonzero(boxes.images == boxes.images[row]), [row])
            (overlap,) = overlaps(boxes.bounds[[row]], boxes.bounds[others])
            least = np.where(boxes.classes[others] == boxes.classes[row], NEAR, each[0].iou)
            yield scene(kind, np.append(row, others[overlap >= np.minimum(least, each[0].iou)]))


def _every_box(images: Dataset, each: Sequence[Shipped]) -> Iterator[tuple[Table, Ints, Floats]]:
    """With their roles, as positions in `_ROLES`, and the scores of those that are the model's."""
    for own in each:
        found, roles = own.found, np.full(len(own.rows), _RIGHT)
        yield own.matches.objects, np.where(found, _FOUND, _MISSED), np.full(len(found), np.nan)
        roles[~own.right] = own.kinds
        yield own.matches.boxes.take(own.rows), roles, own.matches.scores[own.rows]
    ignored = ~np.concatenate([own.counted for own in images.objects]).astype(bool)
    count = int(ignored.sum())
    yield Table.of(images.objects).take(ignored), np.full(count, _IGNORED), np.full(count, np.nan)


def _varied(rows: Ints, boxes: Table) -> list[int]:
    """The first of each class, then the second, and so on. No image comes twice."""
    turns = np.zeros(len(rows), dtype=np.int64)
    for own in class_rows(boxes.classes[rows]).values() if len(rows) else ():
        turns[own] = np.arange(len(own))
    rows = rows[np.argsort(turns, kind="stable")]
    _, firsts = np.unique(boxes.images[rows], return_index=True)
    return [*rows[np.sort(firsts)[:_OF_A_KIND]].tolist()]
