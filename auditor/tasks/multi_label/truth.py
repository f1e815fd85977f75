"""A multi-label table to what is known of each label, for each image.

The labels may be names joined in one column, a column for each label, or a row for each label.
"""

import json
from collections import Counter, defaultdict
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Self

from auditor.data.cells import (
    MEANINGS,
    NO_LABEL,
    codes_for,
    decode_value,
    label_codes,
    mark_of,
    without_blanks,
)
from auditor.data.dataset import UNKNOWN
from auditor.data.listed_image import is_declared
from auditor.data.listing import NO_ROW, Entry, Listing, Truth
from auditor.data.tables.data_table import Cells
from auditor.data.tables.joins import Column
from auditor.data.tables.reader import Table
from auditor.errors import InputError
from auditor.spec.schema import Spec
from auditor.spec.text import curly, listed, loose, quoted
from auditor.tasks.multi_label.name_lists import Cell, NameReader
from auditor.tasks.truth.class_names import ClassMatcher
from auditor.tasks.truth.other_columns import columns_naming_classes, contradiction, label_words
from auditor.tasks.truth.reader import LabelReader
from auditor.tasks.truth.repeated_rows import disagreement, merge_rows, rows_by_image, settle

Marks = tuple[int, ...]
"""For each of the model's labels: 1, 0 or `UNKNOWN`."""

_VALUE_COLUMNS = ("value", "present", "presence", "confidence", "answer", "status", "target", "y")
_HANDFUL = 5
_RARE_TEXT = "(rare text)"


class MultiLabelReader(LabelReader):
    @classmethod
    def before_model(cls, spec: Spec) -> Self | None:
        """Unless the spec lists the labels, only the model can say which columns hold them."""
        return cls(spec, spec.model.named_classes) if spec.model.named_classes else None

    def is_label_column(self, name: str) -> bool:
        return self.matcher.find(decode_value(name, codes_for(self.spec, "label"))) is not None

    def without_label_column(self, tables: list[Table]) -> tuple[Cells, list[Column]]:
        return lambda _: "", []  # It may have a column for each label.

    def by_image(self, listing: Listing) -> Listing:
        for source in listing.tables:  # A misread name would pass for a label that the model lacks.
            for position, column in enumerate(source.columns):
                if column.role == "label":
                    source.table.require_known_encoding(position)
        labels, images = self.classes or [], rows_by_image(listing)
        marks = _Reader(self.spec, listing, labels, images).read()
        by_row = {row: own for rows, own in zip(images, marks, strict=True) for row in rows}
        _require_no_more_labels(self.spec, listing, labels, by_row)
        merged = merge_rows(self.spec, listing, images, drop=listing.meanings)
        for number, (entry, own) in enumerate(zip(merged.entries, marks, strict=True)):
            if entry.line is not None or entry.label:  # Otherwise the table does not list it.
                merged.entries[number] = replace(entry, truth=Truth(own, name_of_set(own, labels)))
        return merged


def name_of_set(marks: Marks, labels: list[str]) -> str:
    """Such as `Edema|Effusion?`, where the second is unknown."""
    pairs = sorted(zip(labels, marks, strict=True))
    return "|".join(label + "?" * (mark == UNKNOWN) for label, mark in pairs if mark) or NO_LABEL


def _require_no_more_labels(
    spec: Spec, listing: Listing, labels: list[str], marks: dict[int, Marks]
) -> None:
    """`marks` are by row. What another column names is not absent."""
    for column, named in columns_naming_classes(spec, listing, cache(ClassMatcher(labels).find)):
        for row, cell in enumerate(listing.columns[column]) if any(named.values()) else ():
            if absent := [labels[n] for n in named.get(cell, ()) if marks[row][n] == 0]:
                raise InputError(
                    f"{listing.where(listing.entries[row], column)}: the column {quoted(column)} "
                    f"names {quoted(min(absent))}, which the image's labels lack. Put all of an "
                    "image's labels in one place. If that column is not the truth, add "
                    f"data.ignore: [{column}]."
                )


class _Reader:
    """It records in `listing.meanings` the columns that turn out to hold labels."""

    def __init__(
        self, spec: Spec, listing: Listing, labels: list[str], images: list[list[int]]
    ) -> None:
        self._spec, self._listing, self._labels, self._images = spec, listing, labels, images
        self._cells = listing.label_cells() | {entry.label for entry in listing.entries}
        self._names = NameReader(labels, label_codes(spec))

    def read(self) -> list[Marks]:
        listing = self._listing
        if len(self._labels) > 1 and all(entry.line is None for entry in listing.entries):
            raise InputError(
                f"{listing.source}: class folders give each image one label, and the model is "
                "multi-label. Give a table with the column path, and a column for each label."
            )
        columns: dict[int, str] = {}
        for name in sorted(listing.columns):
            position = self._names.position(name)
            if position is not None and columns.setdefault(position, name) != name:
                raise InputError(
                    f"{listing.source}: {quoted(columns[position])} and {quoted(name)} are both "
                    f"columns of the label {quoted(self._labels[position])}. Rename one."
                )
        if len(columns) == len(self._labels) and not self._spec.data.columns.label:
            return self._from_columns([columns[n] for n in sorted(columns)])
        if not any(entry.label for entry in listing.entries):
            missing = [label for n, label in enumerate(self._labels) if n not in columns]
            raise InputError(
                f"{listing.source} has no column for {listed(missing)}, and no label column with "
                f"names in it. Its columns are {listed(listing.header, 50)}. Name a column after "
                "each label, or give the one that lists the labels as data.columns.label."
            )
        marks = [list(own) for own in self._from_names()]
        for position, column in columns.items():
            if label_words(self._spec, listing, column):
                self._compare(marks, position, column)
        return [tuple(own) for own in marks]

    def _from_columns(self, columns: list[str]) -> list[Marks]:
        listing, by_label = self._listing, self._marks(columns)
        found = [
            tuple(
                self._agreed(self._votes(marks, rows, column), rows, column)
                for column, marks in zip(columns, by_label, strict=True)
            )
            for rows in self._images
        ]
        # A list of names beside them may give only the main label, but it must not contradict.
        names = listing.label_column()
        if names and loose(names) not in map(loose, self._spec.data.ignore):
            for row, entry in enumerate(listing.entries):
                for n, mark in self._quietly(entry.label).marks.items():
                    if {mark, by_label[n][row]} == {0, 1}:
                        raise contradiction(listing, entry, columns[n], drop=names)
        return found

    def _compare(self, marks: list[list[int]], position: int, column: str) -> None:
        """A label's own column, beside the names. It may add doubt, or settle it."""
        (own,), cells = self._marks([column]), self._listing.columns[column]
        for named, rows in zip(marks, self._images, strict=True):
            mark = self._agreed(self._votes(own, rows, column), rows, column)
            if {mark, named[position]} == {0, 1}:
                entry = self._listing.entries[rows[0]]
                raise contradiction(self._listing, entry, column, drop=column)
            is_doubted = any(mark_of(cells[row]) == UNKNOWN for row in rows)
            if mark != UNKNOWN or (is_doubted and not named[position]):
                named[position] = mark

    def _marks(self, columns: list[str]) -> list[list[int]]:
        listing, codes = self._listing, codes_for(self._spec, "label")
        file = listing.file_of(columns[0])
        words: dict[str, dict[str, str | None]] = {}
        for column in columns:
            cells = sorted(set(listing.columns[column]) - {NO_ROW})
            decoded = without_blanks([decode_value(cell, codes) for cell in cells])
            words[column] = dict(zip(cells, decoded, strict=True)) | {NO_ROW: "unknown"}
        written = {word for own in words.values() for word in own.values()} - {"unknown"}
        if written - {None} == {"1", "-1"}:
            raise InputError(
                f"{file}: the labels are 1 and -1, and never 0, so -1 could mean absent or "
                "uncertain. Say which, as data.values: {label: {-1: absent}} or {-1: unknown}."
            )
        table, unsaid = [], Counter[str]()
        for column, own in words.items():
            marks = {cell: mark_of(word) if word else UNKNOWN for cell, word in own.items()}
            for entry, cell in zip(listing.entries, listing.columns[column], strict=True):
                if marks[cell] is None:
                    raise InputError(
                        f"{listing.where(entry, column)}, column {quoted(column)}: {quoted(cell)} "
                        "does not say whether the image has the label. Write 1, 0 or nothing, or "
                        "map it to present, absent or unknown in data.values. If the column is not "
                        f"the truth, add data.ignore: [{column}] and name the one that is in "
                        "data.columns.label."
                    )
                if entry.line is not None and own[cell] in (None, "-1"):
                    unsaid[own[cell] or cell] += 1
            known = {cell: mark for cell, mark in marks.items() if mark is not None}
            listing.meanings[column] = {cell: {cell: MEANINGS[m]} for cell, m in known.items()}
            table.append([known[cell] for cell in listing.columns[column]])
        if unsaid:
            self._note_unknown(file, unsaid, {"": "absent"}, choices="present, absent")
        return table

    def _note_unknown(
        self, file: Path, counts: Counter[str], suggested: dict[str, str], choices: str
    ) -> None:
        cells = sorted(counts, key=lambda cell: (-counts[cell], cell))[:30]
        found = [f"{curly(cell) if cell else 'empty'} ({counts[cell]:,})" for cell in cells]
        keys = {json.dumps(c[:80], ensure_ascii=False): suggested.get(c, "unknown") for c in cells}
        pairs = [f"{key}: {meaning}" for key, meaning in keys.items()]
        self._listing.notes.append(
            f"The figures leave out these label cells of {file.name}, which were read as unknown: "
            f"{', '.join(found)}. The engineer can say what each means ({choices} or unknown), "
            f"as in data.values: {{label: {{{', '.join(pairs)}}}}}."
        )

    def _votes(self, marks: list[int], rows: list[int], column: str) -> list[int]:
        """`uncertain` is a reader's answer, and an empty cell is none."""
        cells = self._listing.columns[column]
        return [
            marks[row]
            for row in rows
            if marks[row] != UNKNOWN or (cells[row] != NO_ROW and without_blanks([cells[row]])[0])
        ]

    def _agreed(self, votes: list[int], rows: list[int], label: str) -> int:
        if len(set(votes)) < 2:
            return max(votes, default=UNKNOWN)
        if not (self._spec.data.repeated or {0, 1} <= set(votes)):
            return UNKNOWN
        found = settle(
            self._spec,
            votes,
            positive=1 if 1 in votes else None,
            place=lambda: disagreement(self._listing, rows, quoted(label)),
        )
        return UNKNOWN if found is None else found

    def _from_names(self) -> list[Marks]:
        listing = self._listing
        cells = [self._of_entry(entry) for entry in listing.entries]
        if all(1 not in cell.marks.values() for cell in cells):
            found = sorted({entry.label for entry in listing.entries})
            raise InputError(
                f"{listing.source}: no image has any of the model's labels, which are "
                f"{listed(self._labels)}. The data has {listed(found)}. Name the "
                "right column in data.columns.label, or map its names in data.values."
            )
        column = self._value_column()
        others = Counter(name for cell in cells for name in cell.others)
        strange = set() if column else set(others) - self._real_labels(cells)
        self._describe_names(cells, others, strange)
        positions = range(len(self._labels))
        if column:
            # Each row then speaks of one label, and a label with no row is unknown.
            (values,) = self._marks([column])

            def stated(rows: list[int], position: int) -> int:
                own = [row for row in rows if cells[row].marks.get(position) == 1]
                return self._agreed(self._votes(values, own, column), rows, self._labels[position])

            return [tuple(stated(rows, n) for n in positions) for rows in self._images]
        are_lists = any(len(cell.marks) + len(cell.others) > 1 for cell in cells)
        rests = [UNKNOWN if strange.intersection(cell.others) else cell.rest for cell in cells]

        def mark(rows: list[int], position: int) -> int:
            name, voters = self._labels[position], rows
            if any(cells[r].marks.get(position) == 1 for r in rows):
                # An empty cell or a remark casts no doubt on a label that another row gives.
                voters = [r for r in rows if position in cells[r].marks or rests[r] != UNKNOWN]
            said = [cells[r].marks.get(position, rests[r]) for r in voters]
            # A reader's row denies the labels that it does not name. A row for one label does not.
            as_lists = [each or 0 for each in said]
            if are_lists:
                return self._of_names(as_lists, rows, name)
            found = self._of_names([each for each in said if each is not None], rows, name)
            is_open = self._spec.data.repeated and found != self._of_names(as_lists, rows, name)
            return UNKNOWN if is_open else found

        return [tuple(mark(rows, n) for n in positions) for rows in self._images]

    def _of_names(self, marks: list[int], rows: list[int], label: str) -> int:
        return self._agreed(marks, rows, label) if marks else 0

    def _real_labels(self, cells: list[Cell]) -> set[str]:
        """The data set's other labels. They show by standing beside a label, as a remark such as
        `not reviewed` does not."""
        groups = [[cells[row] for row in rows] for rows in self._images if len(rows) > 1]
        groups += [[self._quietly(text)] for text in self._cells]
        links = {
            (
                frozenset(n for c in group for n in c.others),
                any(1 in c.marks.values() for c in group),
            )
            for group in groups
        }
        real = {name for names, _ in links for name in names if self._names.is_declared(name)}
        real = (real | {"other"}) - {"unknown"}
        while more := {
            name
            for names, has_label in links
            if has_label or not names.isdisjoint(real - {"other"})
            for name in names - real
        }:
            real |= more
        return real

    def _describe_names(self, cells: list[Cell], others: Counter[str], strange: set[str]) -> None:
        listing, file = self._listing, self._listing.file_of("")
        rare = self._rare_text(cells)
        listing.meanings[""] = {}
        for entry, cell in zip(listing.entries, cells, strict=True):
            own = {name: "unknown" if name in strange else "another label" for name in cell.others}
            listing.meanings[""][entry.label] = {
                _RARE_TEXT if part in rare else part: meaning
                for part, meaning in (cell.meanings | own).items()
            }
        if real := sorted(set(others) - strange - set(rare), key=lambda n: (-others[n], n)):
            listing.notes.append(
                f"The audit ignored these labels in {file.name}, because the model has no output "
                f"for them: {listed(real, each=curly)}."
            )
        if rare:
            lines = listed(map(str, sorted(set(rare.values()))), each=str)
            listing.notes.append(
                f"Some label cells of {file.name} have rare text that fits no label, first on "
                f"lines {lines}. The text is not quoted, because a remark may name someone. Ask "
                "the engineer to say what it means in `data.values`."
            )
        unsaid = Counter({name: others[name] for name in strange})
        unsaid.update(
            part
            for entry, cell in zip(listing.entries, cells, strict=True)
            for part, meaning in cell.meanings.items()
            if meaning == "unknown" != part and entry.line is not None
        )
        if unsaid := Counter({part: n for part, n in unsaid.items() if part not in rare}):
            suggested = {"": "none"} | dict.fromkeys(strange, "other")
            self._note_unknown(file, unsaid, suggested, choices="a label, none, other")

    def _rare_text(self, cells: list[Cell]) -> dict[str, int]:
        """Free text of a few images, which the permanent record must not hold, with its line."""
        listing, names = self._listing, self._names
        holders: dict[str, list[int]] = defaultdict(list)
        for rows in self._images:
            parts = {part: r for r in rows[::-1] for part in (*cells[r].meanings, *cells[r].others)}
            for part, row in parts.items():
                holders[part].append(listing.line_of(listing.entries[row], "") or 0)
        return {
            part: min(lines)
            for part, lines in holders.items()
            if len(lines) < _HANDFUL and not names.is_known(part)
        }

    def _value_column(self) -> str | None:
        """The column that says yes or no, in a table with a row for each image and label."""
        listing, images = self._listing, self._images
        flags = {
            name: cells
            for name, cells in listing.columns.items()
            if sum(mark_of(cell) is not None for cell in cells) > sum(map(bool, cells)) / 2
            and self._names.position(name) is None
        }
        varying = [
            name
            for name, cells in flags.items()
            if any(len({cells[row] for row in own}) > 1 for own in images)
            and (loose(name) in _VALUE_COLUMNS or not is_declared(self._spec, name))
        ]
        named = [name for name in flags if loose(name) in _VALUE_COLUMNS]
        lists = {frozenset(listing.entries[row].label for row in own) for own in images}
        # Where every image lists the same labels, the names alone say nothing.
        found = [
            name for name in named if name in varying or loose(name) in _VALUE_COLUMNS[:3]
        ] or (named or varying if len(lists) == 1 else [])
        if len(found) > 1:
            raise InputError(
                f"{listing.source}: {listed(found)} could each say whether a row's image has its "
                "label. Call the one that does `value`, and remove or rename the others."
            )
        if varying and not found:
            raise InputError(
                f"{listing.source}: {listed(varying)} could say whether a row's image has its "
                f"label. If so, call that column `value`. If not, add data.ignore: "
                f"[{', '.join(varying)}]."
            )
        return found[0] if found else None

    def _of_entry(self, entry: Entry) -> Cell:
        try:
            return self._names.read(entry.label)
        except InputError as error:
            raise InputError(f"{self._listing.where(entry, '')}: {error}") from None

    def _quietly(self, text: str) -> Cell:
        """For a cell that no figure rests on."""
        with suppress(InputError):
            return self._names.read(text)
        return Cell()


READER = MultiLabelReader
