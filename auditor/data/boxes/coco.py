"""COCO's JSON: one file with the images, the categories and the annotations."""

import functools
import json
import re
from pathlib import Path
from typing import Any

from auditor.data.boxes.annotations import (
    MAX_BYTES,
    Annotated,
    Annotations,
    Box,
    Id,
    finder_for,
    id_of,
    is_marked,
    numbers,
    why_not_found,
)
from auditor.data.tables.formats import as_text
from auditor.data.tables.image_paths import tidy_name
from auditor.errors import InputError
from auditor.record.digests import digest_file
from auditor.record.phrases import counted
from auditor.spec.schema import DataSpec
from auditor.spec.text import check_file, decode, quoted

_OF_THE_FORMAT = {"id", "image_id", "category_id", "bbox", "area", "segmentation", "bbox_mode"}
_OF_THE_IMAGE = {"id", "file_name", "path", "width", "height"}
_FIX = "COCO's bbox is left, top, width and height, in pixels."

Record = dict[str, Any]


def read_coco(file: Path, data: DataSpec) -> Annotations:
    check_file(file, max_bytes=MAX_BYTES, kind="a COCO file")
    categories, images, boxes = _parsed(file, digest_file(file), data.encoding)
    names = [tidy_name(str(image["file_name"])) for image in images.values()]
    finder = finder_for(names, _folders(file, data.images))
    found = []
    for number, ((key, image), name) in enumerate(zip(images.items(), names, strict=True), 1):
        stated = (image.get("width") or 0, image.get("height") or 0)
        width, height = numbers(stated, file, f"image {number}")
        path, fields = finder.find(name), _fields(image, _OF_THE_IMAGE)
        size, problem = (width, height) if width and height else None, why_not_found(finder, name)
        found.append(Annotated(key, path, name, file, boxes[key], size, fields, problem))
    notes = []
    if scored := sum("score" in box.fields for own in boxes.values() for box in own):
        notes.append(
            f"The file {file.name} gives a confidence score for {counted(scored, 'true object')}. "
            "Scores usually come from a model, so ask the engineer who marked the objects."
        )
    return Annotations(file, categories, found, notes, _FIX)


def _folders(file: Path, stated: Path | None) -> list[Path]:
    """`annotations/instances_val2017.json` has its images in `val2017`."""
    subset = re.sub(r"^(instances|annotations?)_", "", file.stem)
    roots = [stated] if stated else [file.parent, file.parent.parent]
    inner = (subset, f"images/{subset}", f"{subset}/images", "", "images", "data", "JPEGImages")
    return [*(root / name for root in roots for name in inner), roots[0]]


@functools.lru_cache(maxsize=2)  # The audit's and the training file. The digest shows a change.
def _parsed(
    file: Path, _digest: str, encoding: str | None
) -> tuple[dict[int, str], dict[Id, Record], dict[Id, list[Box]]]:
    try:
        content = json.loads(decode(file.read_bytes(), file, encoding=encoding)[0])
    except (ValueError, RecursionError) as error:
        raise InputError(f"{file} is not valid JSON: {error}. Export it again.") from None
    images = _by_id(file, content, "images", "file_name")
    categories = _by_id(file, content, "categories", "name")
    names = {key: as_text(own["name"]) for key, own in categories.items()}
    boxes: dict[Id, list[Box]] = {key: [] for key in images}
    needed = ("image_id", "category_id", "bbox")
    for number, own in enumerate(_records(file, content, "annotations", *needed), 1):
        place = f"annotation {number}"
        image, category = id_of(own["image_id"]), id_of(own["category_id"])
        if image not in images or category not in names:
            key = "category_id" if image in images else "image_id"
            raise InputError(
                f"{file}, {place}: the file does not list the {key} {quoted(str(own[key]))}. "
                "Add it, or remove the annotation."
            )
        boxes[image].append(_box(own, names[category], file, place))
    numbered = {key: name for key, name in names.items() if isinstance(key, int)}
    ordered = sorted(numbered.items()) if numbered == names else enumerate(names.values())
    return dict(ordered), images, boxes


def _box(own: Record, name: str, file: Path, place: str) -> Box:
    if not isinstance(own["bbox"], list) or len(own["bbox"]) != 4:
        raise InputError(f"{file}, {place}: bbox is not a list of four numbers. {_FIX}")
    fields = _fields(own, _OF_THE_FORMAT)
    if any(numbers([fields.pop("rotation", "") or 0], file, place)):
        raise InputError(f"{file}, {place}: the box is rotated. Export upright boxes.")
    crowd, *hard = (is_marked(fields, k, file, place) for k in ("iscrowd", "difficult", "ignore"))
    return Box(name, numbers(own["bbox"], file, place), place, fields, crowd, any(hard))


def _fields(record: Record, known: set[str]) -> dict[str, str]:
    """Labelling tools put theirs under `attributes` or `extra`."""
    fields = {}
    for own in (record.get("extra"), record, record.get("attributes")):
        for key, value in own.items() if isinstance(own, dict) else ():
            if key not in known and not isinstance(value, list | dict):
                fields[key] = as_text(value)
    return fields


def _records(file: Path, content: Any, part: str, *needed: str) -> list[Record]:
    records = content.get(part) if isinstance(content, dict) else None
    if not isinstance(records, list):
        raise InputError(
            f"{file} has no list {quoted(part)}. A COCO file of true boxes has images, annotations "
            "and categories. A detector's results belong under `model`."
        )
    for number, record in enumerate(records, 1):
        for key in needed:
            if not isinstance(record, dict) or record.get(key) is None:
                raise InputError(f"{file}: entry {number} of {quoted(part)} has no {key}. Add it.")
    return records


def _by_id(file: Path, content: Any, part: str, name: str) -> dict[Id, Record]:
    found: dict[Id, Record] = {}
    for record in _records(file, content, part, "id", name):
        if (first := found.setdefault(id_of(record["id"]), record))[name] != record[name]:
            raise InputError(
                f"{file}: the {part} {quoted(str(first[name]))} and {quoted(str(record[name]))} "
                f"both have the id {quoted(str(record['id']))}. Give each its own."
            )
    return found
