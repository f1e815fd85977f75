"""The names and ids of the audit data, by which a detector's results refer to it."""

from collections import Counter
from pathlib import Path
from typing import NamedTuple

from auditor.data.boxes.layouts import read_annotations
from auditor.data.cells import decode_value, label_codes
from auditor.spec.schema import Spec


class Catalogue(NamedTuple):
    classes: list[str]
    """In the data's order, as `data.values` renames them, without `data.unaudited_classes`."""
    category_names: dict[int, str]
    """All, by COCO's id or YOLO's number. VOC has none, so its sorted names count from 0."""
    image_paths: dict[int | str, Path]
    """By COCO's id, or else by the file's name without its suffix. Digits alone are an int."""
    paths: list[Path]
    """Every image, also those that share an id."""


def catalogue(spec: Spec) -> Catalogue:
    found, codes = read_annotations(spec.data.audit, spec.data), label_codes(spec)
    names = {key: decode_value(name, codes) for key, name in found.categories.items()}
    left_out = {decode_value(name, codes) for name in spec.data.unaudited_classes}
    uses = Counter(image.id for image in found.images)
    return Catalogue(
        [name for name in dict.fromkeys(names.values()) if name not in left_out],
        names,
        {image.id: image.path for image in found.images if uses[image.id] == 1},
        [image.path for image in found.images],
    )
