"""The images that a data table lists, read with the spec's columns, joins, split and codes."""

import os
from collections import Counter, defaultdict
from collections.abc import Callable
from pathlib import Path, PurePosixPath

from auditor.data.image_paths import tidy_name
from auditor.data.images import SUFFIXES, visible_files
from auditor.data.labels import plain_number
from auditor.data.listing import Entry, Listing, metadata_table
from auditor.data.one_hot import one_hot_labels
from auditor.data.packed_pictures import read_packed_pictures, shards_in
from auditor.data.tables import PATH_COLUMNS, Row, Table, has_image_suffix, read_table
from auditor.errors import InputError
from auditor.spec.schema import Spec
from auditor.spec.text import did_you_mean, from_file_name, listed, loose, quoted

LABEL_COLUMNS = ("label", "labels", "class", "class_name", "category", "target", "y")
SPLIT_COLUMNS = ("split", "partition", "fold", "set", "subset")

_Cells = Callable[[Row], str]


def is_class_folders(source: Path) -> bool:
    return source.is_dir() and not metadata_table(source) and not shards_in(source)


class DataTable:
    """One data table and those joined to it."""

    def __init__(self, spec: Spec, source: Path, classes: list[str] | None = None) -> None:
        self._spec, self._classes = spec, classes
        file = metadata_table(source) if source.is_dir() else None
        self._folder = source if file else None
        packed = read_packed_pictures(file or source)
        self._table = packed or self._read(file or source, sheet=spec.data.sheet)
        self._joined = [self._read(path) for path in spec.data.join]
        named = spec.data.columns.path
        index = self._table.find(named) if named else self._table.find_any(PATH_COLUMNS)
        if (index := 0 if packed else index) is None:
            raise self._no_column(named or "path", "columns", "path")
        self._path = index

    def labels(self) -> list[str]:
        """Return the label of every row, whatever its split."""
        label = self._labels()
        return [label(row) for row in self._without_footer(label)]

    def paths(self) -> list[str]:
        return self._table.values(self._path)

    def listing(self, split: str) -> Listing:
        """Return the rows of `audit` or `train`."""
        data, table = self._spec.data, self._table
        label = self._labels()
        rows, unplaced = self._in_split(self._without_footer(label), split)
        entries = [
            Entry(
                table.image_path(name) if (name := row.cells[self._path]) else table.images,
                name or f"(no path on line {row.line})",
                label(row),
                row.line,
                "it is in no split" if row.line in unplaced else None,
            )
            for row in rows
        ]
        notes = [note for each in (table, *self._joined) for note in each.notes]
        listing = Listing(table.path, entries, header=table.columns, notes=notes)
        for name in [*data.attributes, *([data.unit] if data.unit else [])]:
            if cells := self._cells(name):
                listing.columns[name] = [cells(row) for row in rows]
            elif split == "audit" and not listing.has_dicom():
                raise self._no_column(name, "unit" if name == data.unit else "attributes")
        self._add_other_columns(listing, rows)
        declared = set(map(loose, data.attributes))  # One that is no column is a tag.
        for name in (name for name in data.values if loose(name) not in declared):
            if split == "audit" and loose(name) != "label" and not self._cells(name):
                raise self._no_column(name, "values", name)
        if self._folder and not data.split:
            self._add_unlisted(self._folder, listing)
        return listing

    def other_columns(self) -> dict[str, list[str]]:
        """Return the cells of each named column but the path's."""
        columns = enumerate(self._table.columns)
        return {name: self._table.values(n) for n, name in columns if name and n != self._path}

    def _read(self, path: Path, sheet: str | None = None) -> Table:
        data = self._spec.data
        expect = [data.columns.path, *PATH_COLUMNS] if data.columns.path else PATH_COLUMNS
        return read_table(
            path, expect=expect, images=data.images, sheet=sheet, encoding=data.encoding
        )

    def _add_other_columns(self, listing: Listing, rows: list[Row]) -> None:
        """Nobody asked for these, so a name or an image that comes twice is no error here."""
        declared = {*map(loose, [*listing.columns, self.label_column() or "label"])}
        seen: Counter[str] = Counter()
        names = [tidy_name(row.cells[self._path]) for row in rows] if self._joined else []
        for table in (self._table, *self._joined):
            path, about = self._path, [[row] for row in rows]
            if table is not self._table:
                path, by_name = self._path_in(table), defaultdict(list)
                for row in table.rows:
                    by_name[tidy_name(row.cells[path])].append(row)
                about = [by_name[name] for name in names]
            for column, name in enumerate(table.columns):
                if not name or column == path or loose(name) in declared:
                    continue
                seen[loose(name)] += 1
                cells = self._decoded(lambda row, n=column: row.cells[n], name)  # type: ignore[misc]
                own = f"{name} ({seen[loose(name)]})" if seen[loose(name)] > 1 else name
                stated = (set(map(cells, lines)) for lines in about)
                listing.columns[own] = [found.pop() if len(found) == 1 else "" for found in stated]

    def label_column(self) -> str | None:
        named = self._spec.data.columns.label
        if not named and (index := self._table.find_any(LABEL_COLUMNS)) is not None:
            return self._table.columns[index]
        return named

    def _labels(self) -> _Cells:
        named = self.label_column()
        if cells := self._cells(named or "label", also="label"):
            return cells
        if self._spec.model.is_multi_label and not self._spec.data.columns.label:
            return lambda _: ""  # It may have a column for each label.
        if not named and (cells := one_hot_labels(self._table, self._renamed_classes())):
            return self._decoded(cells, "label")
        if named or not self._folder:
            raise self._no_column(named or "label", "columns", "label")
        # Hugging Face's rule: without a column, the folder that holds the file is its class.
        return self._decoded(
            lambda row: PurePosixPath(tidy_name(row.cells[self._path])).parent.name, "label"
        )

    def _renamed_classes(self) -> list[str] | None:
        """The model's classes, and the data's names for them."""
        return self._classes and [*self._classes, *codes_for(self._spec, "label")]

    def _cells(self, name: str, *, also: str = "", decode: bool = True) -> _Cells | None:
        """Return what gives a row's value in this column, from whichever table has it."""
        cells: _Cells | None = None
        if (index := self._table.find(name)) is not None:
            cells = lambda row: row.cells[index]  # noqa: E731
        elif other := next((t for t in self._joined if t.find(name) is not None), None):
            by_name = self._by_name(other, other.column(name))
            cells = lambda row: by_name.get(tidy_name(row.cells[self._path]), "")  # noqa: E731
        return self._decoded(cells, name, also) if cells and decode else cells

    def _decoded(self, cells: _Cells, *names: str) -> _Cells:
        codes = codes_for(self._spec, *names)
        stated = self._table.codes.get(names[0], {})
        codes = {code: decode_value(name, codes) for code, name in stated.items()} | codes
        return (lambda row: decode_value(cells(row), codes)) if codes else cells

    def _path_in(self, other: Table) -> int:
        named = self._spec.data.columns.path
        path = other.find(named) if named else None
        return other.path_column() if path is None else path

    def _by_name(self, other: Table, column: int) -> dict[str, str]:
        path = self._path_in(other)
        values: dict[str, str] = {}
        for row in other.rows:
            value = row.cells[column]
            if values.setdefault(tidy_name(row.cells[path]), value) != value:
                raise InputError(
                    f"{other.where(row, column)}: {quoted(row.cells[path])} has another value "
                    "above. Keep one row for each image."
                )
        if not any(tidy_name(row.cells[self._path]) in values for row in self._table.rows):
            raise InputError(
                f"{other.path} and {self._table.path} have no path in common. Write the paths "
                "the same way in both."
            )
        return values

    def _without_footer(self, label: _Cells) -> list[Row]:
        """Drop totals, remarks and a row of units. A row that may be an image stays."""
        table = self._table
        end = len(table.rows)
        suffixes_are_usual = any(has_image_suffix(row.cells[self._path]) for row in table.rows)
        while suffixes_are_usual:
            row = table.rows[end - 1]
            name = row.cells[self._path]
            if has_image_suffix(name) or "/" in tidy_name(name).replace(" / ", ""):
                break
            is_total = row.cells[0].lower().startswith(("total", "sum", "count"))
            if os.path.isfile(table.image_path(name)) or (label(row) and not is_total):  # noqa: PTH113
                break
            end -= 1
        if end < len(table.rows):
            table.notes.append(
                f"{table.path.name} names no image from line {table.rows[end].line} on, so those "
                "lines were read as a footer."
            )
        rows = [row for row in table.rows[:end] if row.cells[self._path] or label(row)]
        if len(rows) < end:
            table.notes.append(
                f"Rows of {table.path.name} that were passed over, because they have neither a "
                f"path nor a label: {end - len(rows):,}."
            )
        return rows

    def _in_split(self, rows: list[Row], split: str) -> tuple[list[Row], set[int]]:
        """Also return the lines with no split. They may be audit images, so they count as lost."""
        rule = self._spec.data.split
        wanted = (rule.audit if split == "audit" else rule.train) if rule else []
        if not rule and split == "audit":
            self._refuse_training_rows()
        if not rule or not wanted:
            return rows, set()
        cells = self._cells(rule.column, decode=False)
        if cells is None:
            raise self._no_column(rule.column, "split", "column")
        values = [loose(plain_number(cells(row))) for row in rows]
        present = set(values)
        for value in wanted:
            if loose(value) not in present:
                raise InputError(
                    f"{self._spec.where('data', 'split', split)}: no row of {self._table.path} has "
                    f"{quoted(value)} in {quoted(rule.column)}, only {listed(sorted(present))}."
                )
        chosen = {*map(loose, wanted), *([""] if split == "audit" else [])}
        taken = [(row, value) for row, value in zip(rows, values, strict=True) if value in chosen]
        return [row for row, _ in taken], {row.line for row, value in taken if not value}

    def _refuse_training_rows(self) -> None:
        """A forgotten `data.split` would audit the model on what it was trained on."""
        for table in (self._table, *self._joined):
            for column, name in enumerate(table.columns):
                values = (
                    set(map(loose, table.values(column))) if loose(name) in SPLIT_COLUMNS else ()
                )
                if len(values) > 1 and not {"train", "training"}.isdisjoint(values):
                    raise InputError(
                        f"{table.path}: the column {quoted(name)} marks some rows as training "
                        f"data. Say which to audit, as in data.split: {{column: {name}, audit: "
                        f"test, train: train}}. Its values are {listed(sorted(values))}."
                    )

    def _add_unlisted(self, folder: Path, listing: Listing) -> None:
        """The spec names the whole folder, so an image that its table lacks is left out openly."""
        known = {entry.path for entry in listing.entries}
        for file in visible_files(folder):
            if file.suffix.lower() in SUFFIXES and file not in known:
                name = from_file_name(file.relative_to(folder).as_posix())
                listing.entries.append(Entry(file, name, ""))
                for cells in listing.columns.values():
                    cells.append("")

    def _no_column(self, name: str, *keys: str) -> InputError:
        columns = [column for table in (self._table, *self._joined) for column in table.columns]
        fix = f" Name the right one in data.{'.'.join(keys)}." if keys[0] == "columns" else ""
        return InputError(
            f"{self._spec.where('data', *keys)}: {self._table.path} has no column {quoted(name)}."
            f"{did_you_mean(name, columns)} Its columns are {listed(columns, 50)}.{fix}"
        )


def codes_for(spec: Spec, *columns: str) -> dict[str, str]:
    """Return what `data.values` says of a column, under any of these names."""
    names = set(map(loose, columns))
    return {
        code: meaning
        for column, codes in spec.data.values.items()
        if loose(column) in names
        for code, meaning in codes.items()
    }


def decode_value(cell: str, codes: dict[str, str]) -> str:
    forms = (cell, plain_number(cell), cell.lower(), cell.upper(), cell.capitalize())
    return next((codes[form] for form in forms if form in codes), cell)
