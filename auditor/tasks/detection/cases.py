"""Boxes as cases: each has its picture, its image's columns, and its own size and place."""

from dataclasses import replace
from itertools import compress

import numpy as np

from auditor.arrays import Floats
from auditor.data.boxes.traits import TRAITS
from auditor.data.dataset import Crop, Dataset
from auditor.spec.text import loose
from auditor.stats.within_classes import class_rows
from auditor.tasks.detection.matching import Table, overlaps

_MARGIN = 0.1
_SMALLEST_SIDE = 24
_EDGE = 0.01


def cases_of(images: Dataset, boxes: Table, neighbours: list[Floats]) -> Dataset:
    """`neighbours` are, for each image, all the boxes of this kind and of any class."""
    cases = replace(images, objects=[]).take(boxes.images.tolist())
    sizes = np.array([images.objects[n].image_size for n in boxes.images.tolist()]).reshape(-1, 2)
    return replace(
        cases,
        labels=np.ones(len(cases), dtype=np.int64),
        boxes=crops_of(boxes.bounds, sizes),
        bounds=[*map(tuple, boxes.bounds.tolist())],
        two_readings=[],
        metadata=_apart(cases.metadata) | _columns(boxes, sizes, neighbours),
        box_columns=tuple(TRAITS),
    )


def with_groups(images: Dataset) -> Dataset:
    """Crowds and difficult objects are no cases, so they bring no group."""
    values: dict[str, set[str | None]] = {name: {*own} for name, own in images.attributes.items()}
    for own in images.objects:
        for name, cells in own.attributes.items():
            values.setdefault(name, set()).update(compress(cells, own.counted))
    return replace(images, groups={k: sorted(filter(None, own)) for k, own in values.items()})


def with_own_fields(cases: Dataset, images: Dataset, objects: Table) -> Dataset:
    places = [*zip(objects.images.tolist(), objects.places.tolist(), strict=True)]
    attributes, metadata = (
        {
            name: [getattr(images.objects[image], part)[name][place] for image, place in places]
            for name in getattr(images.objects[0], part)
        }
        for part in ("attributes", "metadata")
    )
    return replace(
        cases,
        attributes=cases.attributes | attributes,
        metadata=cases.metadata | _apart(metadata),
        box_columns=(*cases.box_columns, *_apart(metadata)),
    )


def _apart(columns: dict[str, list[str | None]]) -> dict[str, list[str | None]]:
    """The record may quote a box's own columns, so a user's must not take their names."""
    return {k + " in the data" * (loose(k) in map(loose, TRAITS)): v for k, v in columns.items()}


def crops_of(bounds: Floats, sizes: Floats) -> list[Crop]:
    """With a little of the surroundings, without which a small object is a few coloured pixels."""
    centres = (bounds[:, :2] + bounds[:, 2:] / 2).clip(0, sizes)
    reach = np.maximum(bounds[:, 2:] * (1 + 2 * _MARGIN), _SMALLEST_SIDE) / 2
    corners = np.c_[(centres - reach).clip(0), np.minimum(centres + reach, sizes)]
    return [*map(tuple, corners.round().astype(int).tolist())]


def _columns(boxes: Table, sizes: Floats, neighbours: list[Floats]) -> dict[str, list[str | None]]:
    """Shares are in percent: of the image's side, and for the overlap, of the box."""
    start, extent = boxes.bounds[:, :2] / sizes, boxes.bounds[:, 2:] / sizes
    covered = np.zeros(len(sizes))
    for image, rows in class_rows(boxes.images).items():
        shares = overlaps(boxes.bounds[rows], neighbours[image], of_first=True)
        # The largest share is that of the box itself.
        covered[rows] = np.sort(shares, axis=1)[:, :-1].max(axis=1, initial=0)
    at_edge = ((start < _EDGE) | (start + extent > 1 - _EDGE)).any(axis=1)
    width, height = boxes.bounds[:, 2:].clip(1e-6).T
    across, down = (100 * (start + extent / 2)).T
    size = 100 * np.sqrt(extent.prod(axis=1).clip(0))
    cells = [_text(size, 1), _text(height / width, 1), _text(across), _text(down)]
    cells += [_text(np.where(at_edge, 1.0, 0.0)), _text(100 * covered)]
    return dict(zip(TRAITS, cells, strict=True))


def _text(numbers: Floats, decimals: int = 0) -> list[str | None]:
    distinct, places = np.unique(numbers.round(decimals), return_inverse=True)
    return list(np.array([f"{number:g}" for number in distinct], dtype=object)[places])
