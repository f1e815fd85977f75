"""Reads a detector's saved boxes: COCO's results file, or a text file for each image."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from auditor.arrays import Floats
from auditor.data.images.files import visible_files
from auditor.errors import InputError
from auditor.spec.model import BoxFormat
from auditor.spec.schema import Spec
from auditor.spec.text import check_file, from_file_name, read_text

COCO_RESULTS = (
    "Save the boxes in COCO's results format: a JSON list, in which each box has `image_id`, "
    "`category_id`, `bbox` (left, top, width and height, in pixels) and `score`."
)
_MAX_BYTES = 2 * 2**30
_NAME_LISTS = {"classes.txt", "labels.txt"}


@dataclass(frozen=True)
class Results:
    """Fields are aligned, with one entry for each box."""

    images: list[str]
    labels: list[int | str]
    """A class's number, or its name."""
    numbers: Floats
    """The box as it is written, then its score."""
    form: BoxFormat
    by_file_name: bool
    """Otherwise `images` may be the truth's ids."""
    where: Callable[[int], str]


def read_results(spec: Spec, path: Path) -> Results:
    return _text_files(spec, path) if path.is_dir() else _coco(spec, path)


def _coco(spec: Spec, path: Path) -> Results:
    check_file(path, max_bytes=_MAX_BYTES, kind="a results file")
    try:
        content = json.loads(read_text(path))
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not JSON ({error}). {COCO_RESULTS}") from None
    # A whole dataset, with scores: its own lists say what its ids stand for.
    whole = content if isinstance(content, dict) else {"annotations": content}
    if not isinstance(boxes := whole.get("annotations"), list):
        raise InputError(f"{path} has no list of boxes. {COCO_RESULTS}")
    images, labels, numbers, place = [], [], np.empty((len(boxes), 5)), "its images and categories"
    try:
        files = {str(own["id"]): own["file_name"] for own in whole.get("images") or ()}
        names = {_label(own["id"]): str(own["name"]) for own in whole.get("categories") or ()}
        by_name = bool(files) or all(isinstance(b, dict) and "file_name" in b for b in boxes)
        for n, box in enumerate(boxes):
            place = f"box {n + 1}"
            image = box["file_name"] if by_name and not files else _id(box["image_id"])
            images.append(str(files.get(image, image)))
            label = _label(box.get("category_name") or box["category_id"])
            labels.append(names.get(label, label))
            if isinstance(box["bbox"], str) or len(box["bbox"]) != 4:
                raise ValueError("`bbox` must be four numbers")
            numbers[n] = [*box["bbox"], box["score"]]
    except (KeyError, TypeError, ValueError, AttributeError, OverflowError) as error:
        fault = f"there is no {error}" if isinstance(error, KeyError) else str(error)[:200]
        raise InputError(f"{path}, {place}: {fault}. {COCO_RESULTS}") from None
    form = spec.model.boxes or "xywh"
    return Results(images, labels, numbers, form, by_name, lambda n: f"{path}, box {n + 1}")


def _text_files(spec: Spec, folder: Path) -> Results:
    files = [
        file
        for file in visible_files(folder)
        if file.suffix.lower() == ".txt" and file.name.lower() not in _NAME_LISTS
    ]
    if not files:
        raise InputError(f"{folder} has no .txt file of boxes. {COCO_RESULTS}")
    if not (form := spec.model.boxes):
        raise InputError(
            f"{spec.where('model', 'boxes')}: text files do not say how their boxes are written. "
            "For lines of a class, a score and a box, set this to `xyxy` (two corners), `xywh` (a "
            "corner and a size) or `cxcywh` (the centre and a size). Add `-fractions` where they "
            "are not in pixels. For YOLO's lines, which end in the score, set it to `yolo`."
        )
    images, labels, numbers, places = [], [], [], []
    names = [from_file_name(file.relative_to(folder).as_posix()) for file in files]
    for name, file in zip(names, files, strict=True):
        for n, line in enumerate(read_text(file).split("\n"), 1):
            if not (cells := line.strip().rsplit(maxsplit=5)):
                continue
            try:
                score, a, b, c, d = map(float, cells[1:])
            except ValueError:
                raise InputError(
                    f"{file}, line {n}: a line must be a class and five numbers, which are the "
                    "score and the box. YOLO writes the score only with `save_conf=True`."
                ) from None
            images.append(name[: -len(".txt")])
            labels.append(_label(cells[0]))
            numbers.append((score, a, b, c, d) if form == "yolo" else (a, b, c, d, score))
            places.append(f"{file}, line {n}")
    table = np.reshape(numbers, (-1, 5))
    return Results(images, labels, table, form, True, places.__getitem__)


def _id(value: Any) -> str:
    """A table's whole numbers often come out as 7.0."""
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def _label(value: Any) -> int | str:
    if not isinstance(value, str | int | float) or not (text := _id(value).strip()):
        raise ValueError("the class must be a number or a name")
    return int(text) if text.isascii() and text.removeprefix("-").isdigit() else text
