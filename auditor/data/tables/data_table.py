"""The images that a data table lists, read with the spec's columns, joins, split and codes."""

import functools
import os
import re
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path, PurePosixPath
from typing import Protocol

from auditor.data.cells import codes_for, decode_value, plain_number, without_blanks
from auditor.data.images.dicom.tags import UNITS, keyword_for
from auditor.data.images.files import SUFFIXES, visible_files
from auditor.data.listing import NO_ROW, Entry, Listing, SourceColumn, SourceTable, metadata_table
from auditor.data.tables.image_paths import has_image_suffix, tidy_name
from auditor.data.tables.joins import Column, Joined, join_tables, path_column, path_names
from auditor.data.tables.packed_pictures import read_packed_pictures, shards_in
from auditor.data.tables.reader import Row, Table, read_table
from auditor.errors import InputError
from auditor.record.phrases import counted
from auditor.record.tables import Role
from auditor.spec.schema import Spec
from auditor.spec.text import did_you_mean, from_file_name, listed, loose, quoted

LABEL_COLUMNS = ("label", "labels", "class", "class_name", "category", "target", "y")
SPLIT_COLUMNS = ("split", "partition", "fold", "set", "subset")
_TRAINING = re.compile(r"train(ing)?( ?(val|valid|validation|set|data))?")
_SPLIT_FLAG = re.compile(r"(is|in) (train(ing)?( image)?|(?P<held_out>test|val|valid|validation))")
_HELD_OUT = re.compile(r"test(ing)?$|^(val|valid|validate|validation|eval|dev|holdout)$")

Cells = Callable[[Joined], str]


class LabelColumns(Protocol):
    """Where a task finds labels in a table, apart from the label column."""

    def is_label_column(self, name: str) -> bool:
        """Whether the column of this name says yes or no for one label."""

    def without_label_column(self, tables: list[Table]) -> tuple[Cells, list[Column]] | None:
        """Return what gives a row's label, and the columns that it reads."""


def is_class_folders(source: Path) -> bool:
    return source.is_dir() and not metadata_table(source) and not shards_in(source)


class DataTable:
    """One data table and those joined to it."""

    def __init__(self, spec: Spec, given: Path | Table, labels: LabelColumns) -> None:
        self._spec, self._label_columns, data = spec, labels, spec.data
        source, ready = (given.path, given) if isinstance(given, Table) else (given, None)
        file = metadata_table(source) if source.is_dir() and not ready else None
        self._folder = source if file else None
        packed = ready or read_packed_pictures(file or source)
        self._table = table = packed or read_table(
            file or source,
            expect=path_names(spec),
            images=data.images,
            sheet=data.sheet,
            encoding=data.encoding,
        )
        named = data.columns.path
        path = table.find(named) if named else path_column(spec, table)
        if (path := 0 if packed or len(table.columns) == 1 else path) is None:
            raise self._no_column(named or "path", "columns", "path", header=table.columns)
        self._path, self._joined = path, join_tables(spec, table, path)
        self._split = data.split or (table.split if source == data.audit else None)
        self._roles: dict[Column, tuple[Role, str]] = {}
        """With each column's name in the listing. The first role that it is given holds."""

    def labels(self) -> list[str]:
        """Return the label of every row, whatever its split."""
        label = self._labels()
        return [label(rows) for rows in self._without_footer(label)]

    def paths(self) -> list[str]:
        return self._table.values(self._path)

    def listing(self, split: str) -> Listing:
        """Return the rows of `audit` or `train`. An image may have several."""
        data, table = self._spec.data, self._table
        label = self._labels()
        every = self._without_footer(label)
        chosen = self._in_split(every, split)
        entries = [self._entry(rows, label(rows), is_placed) for rows, is_placed in chosen]
        taken = [rows for rows, _ in chosen]
        listing = Listing(
            table.path, entries, header=self._joined.header(), row_name=table.row_name
        )
        for name in [*([data.unit] if data.unit else []), *data.attributes]:
            if cells := self._cells(name, "unit" if name == data.unit else "attribute"):
                listing.columns[name] = [cells(rows) for rows in taken]
            elif split == "audit" and not listing.has_dicom():
                raise self._no_column(name, "unit" if name == data.unit else "attributes")
        self._add_other_columns(listing, taken)
        declared = set(map(loose, data.attributes))  # One that is no column is a tag.
        for name in (name for name in data.values if loose(name) not in declared):
            if split == "audit" and loose(name) != "label" and not self._joined.find(name):
                raise self._no_column(name, "values", name)
        self._require_known_encodings(listing)
        listing.label_cells = lambda: set(map(label, every))
        listing.notes = [note for each in self._joined.tables for note in each.notes]
        listing.notes += self._joined.unmatched(taken)
        listing.tables = [self._source(n, taken) for n in range(len(self._joined.tables))]
        if self._folder and not data.split:
            self._add_unlisted(self._folder, listing)
        return listing

    def other_columns(self) -> dict[str, list[str]]:
        """Return the cells of each named column but the path's."""
        columns = enumerate(self._table.columns)
        return {name: self._table.values(n) for n, name in columns if name and n != self._path}

    def label_column(self) -> str | None:
        if named := self._spec.data.columns.label:
            return named
        for table in self._joined.tables:
            if (index := table.find_any(LABEL_COLUMNS)) is not None:
                return table.columns[index]
        return None

    def _entry(self, rows: Joined, label: str, is_placed: bool) -> Entry:
        table, row = self._table, _own(rows)
        name = row.cells[self._path]
        path = table.image_path(name) if name else table.images
        problem = None if is_placed else "it is in no split"
        if table.is_ambiguous(name):
            problem = "several files have this name, so give its folder too"
        elif table.encoding_is_guessed and not os.path.isfile(path):  # noqa: PTH113
            table.require_known_encoding(self._path, [row])
        name = name or f"(no path on line {row.line})"
        lines = tuple(joined and joined.line for joined in rows[1:])
        return Entry(path, name, label, row.line, problem, joined_lines=lines)

    def _add_other_columns(self, listing: Listing, taken: list[Joined]) -> None:
        """Nobody asked for these, so a name may come twice, unless it is a label's."""
        data, joined = self._spec.data, self._joined
        declared = {*map(loose, [*listing.columns, self.label_column() or "label"])}
        by_name = defaultdict(list)
        for column in joined.columns():
            if loose(joined.name(column)) not in declared:
                by_name[loose(joined.name(column))].append(column)
        for same in by_name.values():
            name = joined.name(same[0])
            is_label = self._label_columns.is_label_column(name)
            for number, column in enumerate(same[:1] if is_label else same, 1):
                own = f"{joined.name(column)} ({number})" if number > 1 else name
                decode = self._decoder(name)
                if is_label:
                    cells = [*map(joined.cells(same, decode), taken)]
                else:
                    cells = [None if (c := column.cell(r)) is None else decode(c) for r in taken]
                absent = NO_ROW if is_label else ""
                listing.columns[own] = [absent if cell is None else cell for cell in cells]
                role: Role = "unused" if loose(name) in map(loose, data.ignore) else "other"
                for each in same if is_label else [column]:
                    self._roles.setdefault(each, (role, own))

    def _labels(self) -> Cells:
        named = self.label_column()
        if cells := self._cells(named or "label", "label"):
            return cells
        if not named and (found := self._label_columns.without_label_column(self._joined.tables)):
            label, columns = found
            self._roles |= {column: ("label", self._joined.name(column)) for column in columns}
            return label
        if named or not self._folder:
            raise self._no_column(named or "label", "columns", "label")
        decode = self._decoder("label")
        # Hugging Face's rule: without a column, the folder that holds the file is its class.
        return lambda rows: decode(
            PurePosixPath(tidy_name(_own(rows).cells[self._path])).parent.name
        )

    def _cells(self, name: str, role: Role) -> Cells | None:
        """Give the column its role, and return what gives a row's value in it."""
        if not (columns := self._joined.find(name)):
            return None
        for column in columns:
            if self._roles.get(column, ("split",))[0] == "split":  # It may be the unit too.
                self._roles[column] = role, "" if role == "label" else name
        cells = self._joined.cells(columns, self._decoder(name, role))
        return lambda rows: cells(rows) or ""

    def _decoder(self, name: str, role: Role = "other") -> Callable[[str], str]:
        codes = codes_for(self._spec, name, *(["label"] if role == "label" else []))
        stated = self._table.codes.get(name, {})
        codes = {code: decode_value(text, codes) for code, text in stated.items()} | codes
        if not codes or role == "split":
            return str
        return functools.cache(lambda cell: decode_value(cell, codes))

    def _require_known_encodings(self, listing: Listing) -> None:
        """Text that is misread matches nothing, and here that would go unseen."""
        for column, (role, name) in self._roles.items():
            is_unit = role == "unit" or (keyword_for(name, UNITS) and listing.has_dicom())
            if is_unit and self._spec.data.train:
                self._joined.tables[column.table].require_known_encoding(column.position)

    def _source(self, number: int, taken: list[Joined]) -> SourceTable:
        table, rule = self._joined.tables[number], self._split
        used = {id(row): row for rows in taken if (row := rows[number])}
        images = len({tidy_name(_own(rows).cells[self._path]) for rows in taken if rows[number]})
        source = SourceTable(table, list(used.values()), images, [])
        for position, name in enumerate(table.columns):
            role, own = self._roles.get(Column(number, position), ("unused", name))
            if Column(number, position) in self._joined.keys:
                role = "key" if number else "path"
            decode = self._decoder(name, role)
            if role == "split" and rule:
                decode = functools.partial(_split_of, rule.audit, rule.train)
            source.columns.append(SourceColumn(name, role, own, decode))
        return source

    def _without_footer(self, label: Cells) -> list[Joined]:
        """Drop totals, remarks and a row of units. A row that may be an image stays."""
        table, every = self._table, self._joined.rows
        end = len(every)
        suffixes_are_usual = any(has_image_suffix(row.cells[self._path]) for row in table.rows)
        while suffixes_are_usual:
            row = _own(every[end - 1])
            name = row.cells[self._path]
            if has_image_suffix(name) or "/" in tidy_name(name).replace(" / ", ""):
                break
            is_total = row.cells[0].lower().startswith(("total", "sum", "count"))
            if (label(every[end - 1]) and not is_total) or os.path.isfile(table.image_path(name)):  # noqa: PTH113
                break
            end -= 1
        if end < len(every):
            table.notes.append(
                f"The audit ignored {table.path.name} from line {_own(every[end]).line} on. Those "
                "lines name no image, so it read them as a footer."
            )
        kept = [rows for rows in every[:end] if _own(rows).cells[self._path] or label(rows)]
        if len(kept) < end:
            table.notes.append(
                f"The audit ignored {counted(end - len(kept), 'row')} of {table.path.name} with "
                "neither a path nor a label."
            )
        return kept

    def _in_split(self, every: list[Joined], split: str) -> list[tuple[Joined, bool]]:
        """Also say whether each has a split. One with none may be an audit image, and is lost."""
        rule = self._split
        wanted = (rule.audit if split == "audit" else rule.train) if rule else []
        if not rule and split == "audit":
            self._refuse_training_rows()
        if not rule or not wanted:
            return [(rows, True) for rows in every]
        cells = self._cells(rule.column, "split")
        if cells is None:
            raise self._no_column(rule.column, "split", "column")
        values = [_split_name(cells(rows)) for rows in every]
        present = set(values)
        for value in wanted:
            if _split_name(value) not in present:
                raise InputError(
                    f"{self._spec.where('data', 'split', split)}: no row of {self._table.path} has "
                    f"{quoted(value)} in {quoted(rule.column)}, only {listed(sorted(present))}."
                )
        chosen = {*map(_split_name, wanted), *([""] if split == "audit" else [])}
        if split == "audit" and not (rule.train or self._spec.data.train):
            self._refuse_trained_units(every, values, chosen)
        pairs = zip(every, values, strict=True)
        return [(rows, bool(value)) for rows, value in pairs if value in chosen]

    def _refuse_training_rows(self) -> None:
        """A forgotten `data.split` would audit the model on what it was trained on."""
        for column in self._joined.columns():
            table, name = self._joined.tables[column.table], self._joined.name(column)
            values = {cell.lower() for cell in set(table.values(column.position))}
            if flag := _SPLIT_FLAG.fullmatch(loose(name)):
                said = ("0", "false", "no") if flag["held_out"] else ("1", "true", "yes")
                trained = {value for value in values if plain_number(value) in said}
                is_split = loose(name) not in map(loose, self._spec.data.ignore)
            else:
                trained = {value for value in values if _TRAINING.fullmatch(loose(value))}
                # Under another name, `train` may be a vehicle.
                is_split = bool(trained) and (
                    loose(name) in SPLIT_COLUMNS or any(map(_HELD_OUT.search, values))
                )
            if not (is_split and trained):
                continue
            if not (others := sorted(values - trained - {""})):
                raise InputError(
                    f"{table.path}: the column {quoted(name)} marks training data and nothing "
                    "else. Give held-out images as data.audit. If this model never trained on "
                    f"these rows, add data.split: {{column: {name}, audit: {min(trained)}}}."
                )
            if any((column.cell(rows) or "").lower() in trained for rows in self._joined.rows):
                held_out = others[-1] if flag else "test"
                raise InputError(
                    f"{table.path}: the column {quoted(name)} marks some rows as training "
                    f"data. Say which to audit, as in data.split: {{column: {name}, audit: "
                    f"{held_out}, train: {min(trained)}}}. Its values are {listed(sorted(values))}."
                    + f" If it is no split, add data.ignore: [{name}]."
                    * bool(flag)
                )

    def _refuse_trained_units(self, every: list[Joined], splits: list[str], own: set[str]) -> None:
        """The table shows this overlap, though the spec names no training data."""
        name = self._spec.data.unit
        if not name or not (unit := self._cells(name, "unit")):
            return
        pairs = list(zip(without_blanks([*map(unit, every)]), splits, strict=True))
        audited = {loose(cell) for cell, split in pairs if cell and split in own}
        training = {split for split in set(splits) - own if _TRAINING.fullmatch(split)}
        for rows, (cell, split) in zip(every, pairs, strict=True):
            if cell and split in training and loose(cell) in audited:
                raise InputError(
                    f"{self._table.where(_own(rows))}: this training row has the {quoted(name)} of "
                    f"an audit image. Add `train: {split}` to data.split, so that such images are "
                    "left out."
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

    def _no_column(self, name: str, *keys: str, header: list[str] | None = None) -> InputError:
        columns = header or self._joined.header()
        fix = f" Name the right one in data.{'.'.join(keys)}." if keys[0] == "columns" else ""
        return InputError(
            f"{self._spec.where('data', *keys)}: {self._table.path} has no column {quoted(name)}."
            f"{did_you_mean(name, columns)} Its columns are {listed(columns, 50)}.{fix}"
        )


def _own(rows: Joined) -> Row:
    assert rows[0]
    return rows[0]


def _split_name(cell: str) -> str:
    return loose(plain_number(cell)).rstrip(".")


def _split_of(audit: list[str], train: list[str], cell: str) -> str:
    if not (value := _split_name(cell)):
        return "in no split, so skipped"
    if value in map(_split_name, audit):
        return "audit"
    return "training" if value in map(_split_name, train) else ""
