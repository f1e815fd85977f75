"""Pascal VOC's layout: one XML file for each image, and lists of them in `ImageSets/Main`."""

import functools
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple
from xml.etree.ElementTree import Element, ParseError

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
    is_marked,
    numbers,
    why_not_found,
)
from auditor.data.images.files import visible_entries, visible_files
from auditor.data.tables.image_paths import has_image_suffix, tidy_name
from auditor.errors import InputError
from auditor.spec.schema import DataSpec
from auditor.spec.text import check_file, curly, decode, from_file_name, read_text

_CORNERS = ("xmin", "ymin", "xmax", "ymax")
_FIX = "VOC's xmin, ymin, xmax and ymax are corners, in pixels."


class _File(NamedTuple):
    image: str
    size: tuple[float, float] | None
    boxes: list[Box]
    """With the file's own corners for bounds."""


def xml_folder(root: Path) -> Path:
    return _inside(root, "annotations") or root


def voc_subsets(root: Path) -> dict[str, Path]:
    sets = _inside(_top(root), "imagesets")
    files = visible_entries(_inside(sets, "main") or sets) if sets else []
    return {file.stem: file for file in files if file.suffix == ".txt"}


def read_voc(root: Path, data: DataSpec, *, training: bool) -> Annotations:
    folder, notes = xml_folder(root), []
    files = _xml_files(folder)
    subset, subsets = _subset(root, data, training=training), voc_subsets(root)
    stems = _listed(subsets[subset]) if subset else [*files]
    if subset and not training:
        notes.append(f"The audit used only the part {curly(subset)} of {root.name}.")
    parsed = {stem: _read(files[stem], data.encoding) for stem in stems if stem in files}
    boxes = [box for own in parsed.values() for box in own.boxes]
    first = 1 if data.first_pixel is None else data.first_pixel
    if data.first_pixel is None and any(0 in box.bounds[:2] for box in boxes):
        first = 0
        notes.append(
            f"Some boxes in {root.name} start at pixel 0, so the audit counted from 0, although "
            "this format (VOC) usually counts from 1. That moves a box by one pixel. The engineer "
            "can state which is right in `data.first_pixel`."
        )
    usual = [top / name for top in (root, folder.parent) for name in ("JPEGImages", "images")]
    finder = finder_for(stems, [data.images] if data.images else [folder, *usual, _top(root)])
    images = []
    for stem in stems:
        own = parsed.get(stem)
        # The name inside the file often dates from before a renaming, so it comes second.
        asked = own.image if own and own.image and not finder.holds(stem) else stem
        path = finder.find(asked)
        name = stem + path.suffix if asked == stem and path.is_file() else asked
        image = Annotated(
            id_of(stem), path, name, folder, None, problem=why_not_found(finder, asked)
        )
        if own:
            counted = [box._replace(bounds=_bounds(box, first)) for box in own.boxes]
            image = replace(image, file=files[stem], boxes=counted, size=own.size)
        images.append(image)
    names = sorted({box.name for box in boxes})
    return Annotations(root, dict(enumerate(names)), images, notes, _FIX)


def _subset(root: Path, data: DataSpec, *, training: bool) -> str | None:
    subsets = [*voc_subsets(root)]
    if not training:
        if data.subset == "all" or not (subsets or data.subset):
            return None
        wanted = [data.subset] if data.subset else subsets if _is_one(subsets) else HELD_OUT
        return choose_subset(root, [*subsets, "all"], wanted)
    if root != data.audit:
        return next((name for name in ("trainval", "train") if name in subsets), None)
    is_test = _subset(root, data, training=False) == "test"
    return choose_subset(root, subsets, ["trainval"] * is_test + ["train"])


def _is_one(subsets: list[str]) -> bool:
    """Such as the `default` of CVAT's exports."""
    return len(subsets) == 1 and not subsets[0].startswith("train")


def _top(root: Path) -> Path:
    return root.parent if root.name.lower() == "annotations" else root


def _inside(folder: Path, name: str) -> Path | None:
    return next((e for e in visible_entries(folder) if e.name.lower() == name and e.is_dir()), None)


def _stem(file: Path, folder: Path) -> str:
    return tidy_name(from_file_name(file.relative_to(folder).as_posix())).rpartition(".")[0]


def _xml_files(folder: Path) -> dict[str, Path]:
    return {_stem(f, folder): f for f in visible_files(folder) if f.suffix.lower() == ".xml"}


def _listed(file: Path) -> list[str]:
    check_file(file, max_bytes=MAX_BYTES, kind="a list of images")
    names = filter(None, map(tidy_name, read_text(file).splitlines()))
    return [*dict.fromkeys(n.rpartition(".")[0] if has_image_suffix(n) else n for n in names)]


def _bounds(box: Box, first: int) -> list[float]:
    """Counted from 1, both corners' pixels are inside the box."""
    left, top, right, bottom = box.bounds
    left, top = left - first, top - first
    return [round(value, 9) for value in (left, top, right - left, bottom - top)]


def _read(file: Path, encoding: str | None) -> _File:
    check_file(file, max_bytes=MAX_BYTES_AN_IMAGE, kind="a VOC file")
    return _parsed(file, file.read_bytes(), encoding)


@functools.lru_cache(maxsize=2**15)  # A run asks several times, and parsing is the slow part.
def _parsed(file: Path, content: bytes, encoding: str | None) -> _File:
    try:
        from defusedxml.ElementTree import fromstring
    except ImportError as error:
        raise InputError(
            "A detector needs an extra. In auditor's repository, run: pip install '.[detection]'"
        ) from error
    try:
        root = fromstring(decode(content, file, encoding=encoding)[0].strip())
    except (ParseError, ValueError) as error:
        raise InputError(f"{file} is not plain, valid XML: {error}. Export it again.") from None
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2].lower()
    if root.tag != "annotation":
        raise InputError(f"{file} is no VOC file, which starts with <annotation>. Move it away.")
    stated = (_text(root, f"size/{side}") or 0 for side in ("width", "height"))
    width, height = numbers(stated, file, "size")
    objects = enumerate(root.iter("object"), 1)
    boxes = [_box(own, file, f"object {number}") for number, own in objects]
    image = tidy_name(_text(root, "filename")).rpartition("/")[2]
    return _File(image, (width, height) if width and height else None, boxes)


def _box(own: Element, file: Path, place: str) -> Box:
    fields = {child.tag: (child.text or "").strip() for child in own if not len(child)}
    name = fields.pop("name", "")
    for attribute in own.iterfind("attributes/attribute"):  # As CVAT writes them.
        fields[_text(attribute, "name")] = _text(attribute, "value")
    corners = [_text(own, f"bndbox/{corner}") for corner in _CORNERS]
    if not (name and all(corners)):
        raise InputError(f"{file}, {place}: it needs a <name> and a whole <bndbox>. {_FIX}")
    if any(numbers([fields.pop("rotation", "") or 0], file, place)):
        raise InputError(f"{file}, {place}: the box is rotated. Export upright boxes.")
    crowd, difficult = (is_marked(fields, key, file, place) for key in ("iscrowd", "difficult"))
    return Box(name, numbers(corners, file, place), place, fields, crowd, difficult)


def _text(element: Element, path: str) -> str:
    return (element.findtext(path) or "").strip()
