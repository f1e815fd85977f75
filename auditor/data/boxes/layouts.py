"""Which format a file or a folder of true boxes has."""

from pathlib import Path
from typing import Literal, NamedTuple

from auditor.data.boxes.annotations import MAX_BYTES, Annotations
from auditor.data.boxes.coco import read_coco
from auditor.data.boxes.voc import read_voc, voc_subsets, xml_folder
from auditor.data.boxes.yolo import read_yolo, yolo_subsets
from auditor.data.images.files import visible_entries, visible_files
from auditor.errors import InputError
from auditor.spec.schema import DataSpec
from auditor.spec.text import listed

_YAML = (".yaml", ".yml")
_MARKS = {"coco": (b'"categories"', b'"bbox"'), "yolo": (b"names",), "voc": (b"<annotation",)}


class Layout(NamedTuple):
    format: Literal["coco", "yolo", "voc"]
    source: Path

    @property
    def subsets(self) -> list[str]:
        if self.format == "coco":
            return []
        return yolo_subsets(self.source) if self.format == "yolo" else [*voc_subsets(self.source)]

    def is_certain(self) -> bool:
        """Whether its content has that format's mark, as well as its name."""
        file = self.source
        if self.format == "voc":
            file = next(f for f in visible_files(xml_folder(file)) if f.suffix.lower() == ".xml")
        if not file.is_file() or file.stat().st_size > MAX_BYTES:
            return False
        content = file.read_bytes().replace(b"\0", b"")  # UTF-16 too.
        return all(mark in content for mark in _MARKS[self.format])


def layouts_at(source: Path) -> list[Layout]:
    """Each that the names of the files suggest."""
    if not source.is_dir():
        suffix = source.suffix.lower()
        known = suffix in (".json", *_YAML)
        return [Layout("coco" if suffix == ".json" else "yolo", source)] if known else []
    inner = xml_folder(source)
    files = [*dict.fromkeys([*visible_entries(source), *visible_entries(inner)])]
    below = files if inner == source else visible_files(inner)
    if any(file.suffix.lower() == ".xml" for file in below):
        return [Layout("voc", source)]
    settings = [f for f in files if f.suffix in _YAML and f.stem in ("data", "dataset")]
    chosen = settings or [file for file in files if file.suffix.lower() == ".json"]
    return [layout for file in chosen if file.is_file() for layout in layouts_at(file)]


def layout_of(source: Path) -> Layout:
    found = layouts_at(source)
    if len(found) > 1:
        raise InputError(f"{source} holds {listed(f.source.name for f in found)}. Name one file.")
    if not found:
        raise InputError(
            f"{source} gives no true boxes. For a detector, name a COCO .json file, a YOLO "
            "data.yaml, or a folder of VOC .xml files. A table about the images goes in data.join."
        )
    return found[0]


def read_annotations(source: Path, data: DataSpec, *, training: bool = False) -> Annotations:
    layout = layout_of(source)
    if data.first_pixel is not None and layout.format != "voc" and not training:
        raise InputError(f"data.first_pixel is for VOC's files, and {source} is none. Remove it.")
    if layout.format != "coco":
        read = read_yolo if layout.format == "yolo" else read_voc
        return read(layout.source, data, training=training)
    if data.subset and not training:
        raise InputError(f"{source} is a COCO file, which has no subsets. Remove data.subset.")
    return read_coco(layout.source, data)
