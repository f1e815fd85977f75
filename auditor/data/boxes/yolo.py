"""YOLO's layout: `data.yaml` names the classes and the subsets, and each image has a text file."""

import os
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import yaml

from auditor.data.boxes.annotations import (
    HELD_OUT,
    MAX_BYTES,
    MAX_BYTES_AN_IMAGE,
    Annotated,
    Annotations,
    Box,
    choose_subset,
    finder_for,
    id_of,
    numbers,
)
from auditor.data.images.files import SUFFIXES, visible_files
from auditor.errors import InputError
from auditor.spec.schema import DataSpec
from auditor.spec.text import (
    absolute_path,
    check_file,
    curly,
    from_file_name,
    listed,
    quoted,
    read_text,
)

_NO_FILE = "it has no label file, so it stays in the figures with no objects"
_FIX = "A YOLO row is the class's number, then the centre and the size as fractions of the image."


def yolo_subsets(file: Path) -> list[str]:
    return [*_subsets(_settings(file))]


def read_yolo(file: Path, data: DataSpec, *, training: bool) -> Annotations:
    settings = _settings(file)
    names, subsets = _names(file, settings.get("names")), _subsets(settings)
    wanted = ["train"] if training else [data.subset] if data.subset else HELD_OUT
    subset = choose_subset(file, [*subsets], wanted)
    places = [_find(file, settings, subset, text, data.images) for text in subsets[subset]]
    paths = list(dict.fromkeys(path for place in places for path in _images(place, file)))
    top = os.path.commonpath([path.parent for path in paths]) if paths else ""
    images, decimals = [], 4
    for path in paths:
        name, labels = from_file_name(path.relative_to(top).as_posix()), _label_file(path)
        is_there = os.path.lexists(labels)
        boxes, own = _boxes(labels, names, "kpt_shape" in settings) if is_there else ([], 0)
        remark = None if is_there else _NO_FILE
        images.append(Annotated(id_of(path.stem), path, name, labels, boxes, remark=remark))
        decimals = max(decimals, own)
    notes = []
    if len(subsets) > 1 and not training:
        notes.append(f"The audit used only the part {curly(subset)} of {file.name}.")
    if missing := [image for image in images if image.remark]:
        notes.append(_without_label_file(missing, len(images), training=training))
        # As a column, so that the search can tell whether the false boxes lie in these images.
        images = [
            replace(own, fields={"label file": "missing" if own.remark else "present"})
            for own in images
        ]
    # An edge has the centre's rounding and half of the size's. Longer numbers are often 32-bit.
    return Annotations(file, names, images, notes, _FIX, 0.76 * 10 ** -min(decimals, 6))


def _without_label_file(missing: list[Annotated], total: int, *, training: bool) -> str:
    count = f"{len(missing):,} of the {total:,} {'training' if training else 'audit'} images"
    if len(missing) > total / 2:
        raise InputError(
            f"{missing[0].file} does not exist, and {count} have no label file. Put the files in "
            "a folder `labels` beside `images`. Give an empty file to an image with no objects."
        )
    return (
        f"{count} have no label file, which would list their objects. The audit assumed that they "
        "have no objects." + " Any box that the model draws there counts as false." * (not training)
    )


def _settings(file: Path) -> dict[str, Any]:
    check_file(file, max_bytes=MAX_BYTES_AN_IMAGE, kind="a YOLO data.yaml")
    try:
        # This loader gives only text, so a class called `no` keeps its name.
        settings = yaml.load(read_text(file), yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError) as error:
        raise InputError(f"{file} is not valid YAML: {' '.join(str(error).split())}") from None
    return settings if isinstance(settings, dict) else {}


def _names(file: Path, names: Any) -> dict[int, str]:
    pairs = enumerate(names) if isinstance(names, list) else []
    given = {id_of(k): name for k, name in (names.items() if isinstance(names, dict) else pairs)}
    found = {k: name for k, name in given.items() if isinstance(k, int) and isinstance(name, str)}
    if not found or len(found) < len(given):
        raise InputError(f"{file} does not name the classes. Add them, as in names: [car, person].")
    return dict(sorted(found.items()))


def _subsets(settings: dict[str, Any]) -> dict[str, list[str]]:
    found = {}
    for key in ("train", "valid", "validation", "val", "test"):
        given = settings.get(key)
        texts = [t for t in (given if isinstance(given, list) else [given]) if isinstance(t, str)]
        if texts := [text for text in texts if text not in ("", "~", "null")]:
            found["val" if key.startswith("val") else key] = texts
    return found


def _find(file: Path, settings: dict[str, Any], key: str, text: str, root: Path | None) -> Path:
    """`path` is often another machine's, and Roboflow writes `../` before its own folders."""
    stated = absolute_path(str(settings.get("path", "")) or ".", file.parent)
    roots = [root] if root else [stated, file.parent, file.parent / stated.name]
    places = [absolute_path(own, top) for top in roots for own in (text, text.removeprefix("../"))]
    if found := next(filter(os.path.exists, places), None):
        return found
    raise InputError(
        f"{file}: `{key}` is {quoted(text)}, and {places[0]} does not exist. Correct it, give the "
        "dataset's folder as data.images, or name another subset in data.subset."
    )


def _images(place: Path, settings: Path) -> Iterator[Path]:
    if not place.is_dir():
        check_file(place, max_bytes=MAX_BYTES, kind="a list of images")
        names = [name for line in read_text(place).splitlines() if (name := line.strip())]
        finder = finder_for(names, [place.parent, settings.parent, place.parent])
        yield from (Path(os.path.normpath(finder.find(name))) for name in names)
        return
    paths = [path for path in visible_files(place) if path.suffix.lower() in SUFFIXES]
    yield from paths
    # A label file whose image is gone is listed too, so that its objects do not just vanish.
    labels, taken = _label_folder(place), set(map(_label_file, paths))
    for file in visible_files(labels) if labels != place else ():
        if file.suffix == ".txt" and file not in taken and file.stem not in ("classes", "labels"):
            yield place / file.relative_to(labels).with_suffix(".jpg")


def _label_folder(images: Path) -> Path:
    """The last `images` becomes `labels`. Without such a folder, the files lie with the images."""
    head, found, tail = f"{images.as_posix()}/".rpartition("/images/")
    labels = f"{head}/labels/{tail}"
    return Path(labels) if found and os.path.isdir(labels) else images  # noqa: PTH112


def _label_file(image: Path) -> Path:
    return _label_folder(image.parent) / f"{image.stem}.txt"


def _boxes(file: Path, names: dict[int, str], has_keypoints: bool) -> tuple[list[Box], int]:
    """Also return the most decimals that a number has."""
    boxes, decimals = [], 0
    check_file(file, max_bytes=MAX_BYTES_AN_IMAGE, kind="a YOLO label file")
    for line, text in enumerate(read_text(file).splitlines(), 1):
        if not (cells := text.partition("#")[0].split()):
            continue
        place = f"line {line}"
        cells = cells[:5] if has_keypoints else cells
        if len(cells) < 5 or len(cells) % 2 == 0:
            raise InputError(f"{file}, {place} has {len(cells)} values, and a box has 5. {_FIX}")
        number, *values = numbers(cells, file, place)
        if (name := names.get(int(number)) if number.is_integer() else None) is None:
            raise InputError(
                f"{file}, {place}: `names` has no class {cells[0]}, only "
                f"{listed(map(str, names), each=str)}. Correct the row, or add the class."
            )
        if max(map(abs, values)) > 2:
            raise InputError(f"{file}, {place}: these seem to be pixels. {_FIX}")
        decimals = max(decimals, *(len(cell.partition(".")[2]) for cell in cells))
        boxes.append(Box(name, _bounds(values), place, {}))
    return boxes, decimals


def _bounds(values: list[float]) -> tuple[float, ...]:
    if len(values) == 4:
        across, down, width, height = values
        return across - width / 2, down - height / 2, width, height
    xs, ys = values[::2], values[1::2]  # A polygon counts as the box around it.
    return min(xs), min(ys), max(xs) - min(xs), max(ys) - min(ys)
