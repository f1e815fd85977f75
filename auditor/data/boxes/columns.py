"""The fields of annotated images and of their objects, as columns that the spec can name."""

import os
import re
from collections import defaultdict
from dataclasses import replace
from typing import NamedTuple

from auditor.data.attributes import check_groups, read_groups
from auditor.data.boxes.annotations import Annotations, Box
from auditor.data.cells import codes_for, decode_value
from auditor.data.listed_image import is_declared
from auditor.data.listing import Entry, Listing
from auditor.data.tables.data_table import Cells, DataTable, LabelColumns
from auditor.data.tables.joins import Column, Joined
from auditor.data.tables.reader import Row, Table
from auditor.errors import InputError
from auditor.spec.schema import Join, Spec
from auditor.spec.text import loose, quoted

_IMAGE_ID = "image_id"
_BOOKKEEPING = re.compile(r"licen[sc]e|date captured|(\w+ )?url|image id")
_OBJECT_ID = re.compile(r"(.* )?(uu)?id|.* area|num keypoints")

Columns = dict[str, list[str | None]]


class ObjectColumns(NamedTuple):
    attributes: Columns
    metadata: Columns


class _NoLabels(LabelColumns):
    def is_label_column(self, name: str) -> bool:
        return False

    def without_label_column(self, tables: list[Table]) -> tuple[Cells, list[Column]] | None:
        return None


class _ImageTable(DataTable):
    """The annotations' images as the rows of a table, to which others are joined as usual."""

    def __init__(self, spec: Spec, found: Annotations, of_objects: list[str]) -> None:
        images = found.images
        self._images, self._of_objects = images, of_objects
        keys = {loose(join.on) for join in spec.data.join if isinstance(join, Join) and join.on}
        fields = [{_IMAGE_ID: str(image.id)} | image.fields for image in images]
        names = [
            name
            for name in sorted({name for own in fields for name in own})
            if not _BOOKKEEPING.fullmatch(loose(name))
            or is_declared(spec, name)
            or loose(name) in keys
        ]
        rows = [
            Row(n, [image.name, *(own.get(name, "") for name in names)])
            for n, (image, own) in enumerate(zip(images, fields, strict=True), 1)
        ]
        header = [spec.data.columns.path or "path", *names]
        table = Table(found.source, header, rows, found.source, row_name="image")
        super().__init__(spec, table, _NoLabels())

    def label_column(self) -> None:
        return None

    def _labels(self) -> Cells:
        return lambda _: ""

    def _without_footer(self, label: Cells) -> list[Joined]:
        return self._joined.rows

    def _no_column(self, name: str, *keys: str, header: list[str] | None = None) -> InputError:
        own = self._of_objects if keys[0] in ("attributes", "values") else []
        return super()._no_column(name, *keys, header=[*self._joined.header(), *own])

    def _entry(self, rows: Joined, label: str, is_placed: bool) -> Entry:
        assert rows[0]
        image, lines = self._images[rows[0].line - 1], tuple(row and row.line for row in rows[1:])
        problem = image.problem if is_placed else "it is in no split"
        return Entry(image.path, image.name, "", rows[0].line, problem, joined_lines=lines)


def image_listing(spec: Spec, found: Annotations, split: str, fields: list[str]) -> Listing:
    """Each entry's `line` is its image's number. `fields` are those of the objects. An image
    has several entries where a joined table has several rows for it."""
    first: dict[str, int] = {}
    for number, image in enumerate(found.images):
        if first.setdefault(os.path.normpath(image.path), number) != number:
            raise InputError(
                f"{image.file}: the image {quoted(image.name)} is annotated twice. Keep one "
                "entry, with all its boxes."
            )
    data, of_objects = spec.data, set(map(loose, fields))
    keys = {
        "attributes": [name for name in data.attributes if loose(name) not in of_objects],
        "values": {k: codes for k, codes in data.values.items() if loose(k) not in of_objects},
    }
    listing = _ImageTable(spec.with_data(**keys), found, fields).listing(split)
    listing.notes += found.notes
    listing.object_attributes = [name for name in data.attributes if loose(name) in of_objects]
    for name in listing.object_attributes:
        if loose(name) in map(loose, listing.header):
            raise InputError(
                f"{spec.where('data', 'attributes')}: both the images and the objects have a "
                f"{quoted(name)}. Rename one."
            )
    if not data.join:  # The record is then the same for every format.
        listing.tables = []
    return listing


def object_columns(spec: Spec, images: Listing, boxes: list[tuple[Entry, Box]]) -> ObjectColumns:
    """Each has a cell for each box. Raise InputError for an attribute that gives no groups."""
    spellings, cells = defaultdict(set), {}
    for name in {name for _, box in boxes for name in box.fields}:
        spellings[loose(name)].add(name)
    declared = {loose(name): name for name in images.object_attributes}
    for form in sorted(spellings.keys() | declared.keys()):
        names = sorted(spellings[form])
        name = declared.get(form) or names[0]
        own = [next((b.fields[n] for n in names if n in b.fields), "") for _, b in boxes]
        meanings = {cell: decode_value(cell, codes_for(spec, name)) for cell in set(own)}
        if is_declared(spec, name) or (len(meanings) > 1 and not _OBJECT_ID.fullmatch(form)):
            cells[name] = [meanings[cell] for cell in own]
    listing = replace(images, entries=[entry for entry, _ in boxes], columns=cells, tables=[])
    ranges = {loose(name): edges for name, edges in spec.data.ranges.items()}
    found, taken = ObjectColumns({}, {}), set(map(loose, images.header))
    for name in cells:
        if name in images.object_attributes:
            [groups] = read_groups([listing], name, ranges.get(loose(name)), images.notes)
            check_groups(listing, name, groups, ranged=loose(name) in ranges)
            found.attributes[name] = found.metadata[name] = groups
        else:  # The notes quote cells, and those of such a field must not reach the record.
            [groups] = read_groups([listing], name, None, [])
            found.metadata[f"{name} of the object" if loose(name) in taken else name] = groups
    return found
