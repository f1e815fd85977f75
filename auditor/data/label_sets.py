"""A multi-label table to one entry for each image, whose label names its whole set of labels.

The labels may be names joined in one column, a column for each label, or a row for each label.
"""

import re
from collections import Counter, defaultdict
from dataclasses import replace
from difflib import get_close_matches
from functools import cache, cached_property
from pathlib import Path

from auditor.data.attributes import without_blanks
from auditor.data.dataset import UNKNOWN
from auditor.data.labels import ClassMatcher, plain_number
from auditor.data.listing import Entry, Listing
from auditor.data.table_listing import codes_for, decode_value
from auditor.errors import InputError
from auditor.spec.schema import Spec
from auditor.spec.text import listed, loose, quoted

Marks = tuple[int, ...]
"""For each of the model's labels: 1, 0 or `UNKNOWN`."""

_UNSURE = ("-1", "u", "unknown", "uncertain", "unsure", "unlabeled", "unlabelled", "tbd")
_MARKS = {
    **dict.fromkeys(("1", "true", "t", "yes", "y", "present", "positive"), 1),
    **dict.fromkeys(("0", "false", "f", "no", "n", "absent", "negative"), 0),
    **dict.fromkeys(_UNSURE, UNKNOWN),
}
_DOUBT = re.compile(r"\?|\b(uncertain|unsure|possible|probable|suspected|questionable)\b", re.I)
_DENIAL = re.compile(r"^(no|not|non)[ _-]", re.I)
_NOTHING = re.compile(r"no[ _]findings?|none|normal|other", re.I)
_SEPARATORS = r"[|;,+/\n]"
_VALUE_COLUMNS = ("value", "present", "presence", "confidence", "answer", "status", "target", "y")
_SLIP, _SHORTEST_SLIP = 0.88, 5
_NO_LABEL = "no label"


def by_label_sets(spec: Spec, listing: Listing, labels: list[str]) -> Listing:
    reader = _Reader(spec, listing, labels)
    rows: dict[Path | int, list[int]] = defaultdict(list)
    for row, entry in enumerate(listing.entries):
        rows[entry.path if entry.path.suffix or entry.path.is_file() else row].append(row)
    images = list(rows.values())
    marks = reader.read(images)

    merged = replace(listing, entries=[], columns={}, label_sets={})
    for own, found in zip(images, marks, strict=True):
        entry, name = listing.entries[own[0]], name_of_set(found, labels)
        is_listed = entry.line is not None or entry.label
        merged.entries.append(replace(entry, label=name if is_listed else ""))
        merged.label_sets[name] = found
    declared = [*spec.data.attributes, spec.data.unit]
    for column, cells in listing.columns.items():
        if column in declared or column not in reader.used:
            stated = [{cells[row] for row in own} - {""} for own in images]
            for own, values in zip(images, stated, strict=True):
                if len(values) > 1 and column in declared:
                    raise _disagreement(listing, own, column)
            merged.columns[column] = [min(values) if len(values) == 1 else "" for values in stated]
    return merged


def name_of_set(marks: Marks, labels: list[str]) -> str:
    """Such as `Edema|Effusion?`, where the second is unknown."""
    pairs = sorted(zip(labels, marks, strict=True))
    return "|".join(label + "?" * (mark == UNKNOWN) for label, mark in pairs if mark) or _NO_LABEL


class _Reader:
    def __init__(self, spec: Spec, listing: Listing, labels: list[str]) -> None:
        self._spec, self._listing, self._labels = spec, listing, labels
        self._matcher = ClassMatcher(labels)
        self._codes = codes_for(spec, "label", spec.data.columns.label or "label")
        self._others: Counter[str] = Counter()
        self._named = cache(self._names_in)
        self.used: list[str] = []
        """The columns that turned out to hold labels."""

    def read(self, images: list[list[int]]) -> list[Marks]:
        listing = self._listing
        if len(self._labels) > 1 and all(entry.line is None for entry in listing.entries):
            raise InputError(
                f"{listing.source}: class folders give each image one label, and the model is "
                "multi-label. Give a table with the column path, and a column for each label."
            )
        columns: dict[int, str] = {}
        for name in listing.columns if not self._spec.data.columns.label else ():
            if (position := self._position(name)) is not None:
                columns.setdefault(position, name)
        if len(columns) == len(self._labels):
            return self._from_columns([columns[n] for n in sorted(columns)], images)
        if not any(entry.label for entry in listing.entries):
            missing = [label for n, label in enumerate(self._labels) if n not in columns]
            raise InputError(
                f"{listing.source} has no column for {listed(missing)}, and no label column with "
                f"names in it. Its columns are {listed(listing.header, 50)}. Name a column after "
                "each label, or give the one that lists the labels as data.columns.label."
            )
        return self._from_names(images)

    def _position(self, name: str) -> int | None:
        return self._matcher.find(decode_value(name, self._codes))

    def _from_columns(self, columns: list[str], images: list[list[int]]) -> list[Marks]:
        self.used = columns
        by_label = self._marks(columns)
        return [
            tuple(
                self._agreed([marks[row] for row in own], own, column)
                for column, marks in zip(columns, by_label, strict=True)
            )
            for own in images
        ]

    def _marks(self, columns: list[str]) -> list[list[int]]:
        listing, codes = self._listing, codes_for(self._spec, "label")
        table = [
            without_blanks([decode_value(cell, codes) for cell in listing.columns[column]])
            for column in columns
        ]
        written = {cell.lower() for cells in table for cell in set(cells) if cell}
        if written == {"1", "-1"}:
            raise InputError(
                f"{listing.source}: the labels are 1 and -1, and never 0, so -1 could mean absent "
                "or uncertain. Say which, as data.values: {label: {-1: absent}} or {-1: unknown}."
            )
        for column, cells in zip(columns, table, strict=True):
            for entry, cell in zip(listing.entries, cells, strict=True):
                if cell and cell.lower() not in _MARKS:
                    raise InputError(
                        f"{listing.where(entry)}, column {quoted(column)}: {quoted(cell)} does not "
                        "say whether the image has the label. Write 1, 0 or nothing, or map it to "
                        "present, absent or unknown in data.values."
                    )
        return [[_MARKS[cell.lower()] if cell else UNKNOWN for cell in cells] for cells in table]

    def _agreed(self, marks: list[int], rows: list[int], column: str) -> int:
        if {0, 1} <= set(marks):
            raise _disagreement(self._listing, rows, column)
        return max(marks, default=UNKNOWN)

    def _from_names(self, images: list[list[int]]) -> list[Marks]:
        listing = self._listing
        named = [self._of_entry(entry) for entry in listing.entries]
        if all(1 not in marks for marks in named):
            found = sorted({entry.label for entry in listing.entries})
            raise InputError(
                f"{listing.source}: no image has any of the model's labels, which are "
                f"{listed(self._labels)}. The data has {listed(found)}. Name the "
                "right column in data.columns.label, or map its names in data.values."
            )
        if self._others:
            listing.notes.append(
                f"{listing.source.name} also has labels that the model lacks, which were passed "
                f"over: {listed([name for name, _ in self._others.most_common()])}."
            )
        positions = range(len(self._labels))
        if column := self._value_column(images):
            # Each row then speaks of one label, and a label with no row is unknown.
            self.used, (values,) = [column], self._marks([column])
            return [
                tuple(
                    self._agreed([values[row] for row in own if named[row][n] == 1], own, column)
                    for n in positions
                )
                for own in images
            ]
        return [
            tuple(max((named[row][n] for row in own), key=(0, UNKNOWN, 1).index) for n in positions)
            for own in images
        ]

    def _value_column(self, images: list[list[int]]) -> str | None:
        """The column that says yes or no, in a table with a row for each image and label."""
        listing = self._listing
        flags = {
            name: cells
            for name, cells in listing.columns.items()
            if sum(plain_number(cell).lower() in _MARKS for cell in cells)
            > sum(map(bool, cells)) / 2
        }
        varying = [
            name
            for name, cells in flags.items()
            if any(len({cells[row] for row in own}) > 1 for own in images)
        ]
        named = [name for name in flags if loose(name) in _VALUE_COLUMNS]
        lists = {frozenset(listing.entries[row].label for row in own) for own in images}
        # Where every image lists the same labels, the names alone say nothing.
        found = [name for name in named if name in varying or loose(name) == "value"] or (
            named or varying if len(lists) == 1 else []
        )
        if len(found) > 1:
            raise InputError(
                f"{listing.source}: {listed(found)} could each say whether a row's image has its "
                "label. Call the one that does `value`, and remove or rename the others."
            )
        return found[0] if found else None

    def _of_entry(self, entry: Entry) -> Marks:
        try:
            return self._named(entry.label)
        except InputError as error:
            raise InputError(f"{self._listing.where(entry)}: {error}") from None

    def _names_in(self, cell: str) -> Marks:
        if self._position(cell) is None and (without_blanks([cell]) == [None] or _is_unsure(cell)):
            return (UNKNOWN,) * len(self._labels)
        marks = [0] * len(self._labels)
        for name in self._split(cell):
            if (position := self._position(name)) is not None:
                marks[position] = 1
            elif (position := self._position(_DOUBT.sub("", name).strip(" ()_-:"))) is not None:
                marks[position] = marks[position] or UNKNOWN
            elif _is_unsure(name):
                return tuple(1 if n in self._known(cell) else UNKNOWN for n in range(len(marks)))
            elif not self._is_denial(name):
                self._refuse_slip(decode_value(name, self._codes))
                self._others[name] += 1
        return tuple(marks)

    def _is_denial(self, name: str) -> bool:
        """Such as `No Finding`, or `no edema`."""
        rest = _DENIAL.sub("", name)
        return bool(_NOTHING.fullmatch(name)) or (rest != name and self._position(rest) is not None)

    def _known(self, cell: str) -> set[int | None]:
        return set(map(self._position, self._split(cell)))

    def _split(self, cell: str) -> list[str]:
        """A name may hold a comma or a space, so the text is cut only as far as it must be."""
        for separators in (None, r"[|;\n]", _SEPARATORS):
            parts = re.split(separators, cell) if separators else [cell]
            parts = [name for part in parts if (name := part.strip(" []{}'\""))]
            left = [name for name in parts if self._position(name) is None]
            if not any(re.search(_SEPARATORS, name) for name in left):
                break
        return [word for name in parts for word in self._by_spaces(name)]

    def _by_spaces(self, name: str) -> list[str]:
        words = re.split(r"['\"]\s+['\"]" if re.search("['\"] ['\"]", name) else r"\s+", name)
        is_whole = self._position(name) is not None or self._is_denial(name)
        if is_whole or _DOUBT.search(name) or name in self._codes:
            return [name]
        known = [self._position(word) is not None for word in words]
        if any(known) and not all(known) and not self._is_spaced:
            # `old effusion`, `pleural effusion`: taken either way, it could be wrong.
            raise InputError(
                f"{quoted(name)} is not a label of the model, but holds one. Say which label it "
                "is in data.values, or map it to `other`. Join several labels with `|`."
            )
        return words if any(known) else [name]

    @cached_property
    def _is_spaced(self) -> bool:
        """Whether the table joins labels with spaces, as some cell with two of them shows."""
        cells = {entry.label for entry in self._listing.entries}
        return any(
            len({self._position(word) for word in cell.split()} - {None}) > 1
            for cell in cells
            if not re.search(_SEPARATORS, cell)
        )

    def _refuse_slip(self, name: str) -> None:
        """Passed over, a misspelt label would count as absent."""
        forms = {loose(label): label for label in self._labels}
        close = get_close_matches(loose(name), forms, n=1, cutoff=_SLIP)
        if close and len(name) >= _SHORTEST_SLIP:
            raise InputError(
                f"the model has no label {quoted(name)}. Did you mean {quoted(forms[close[0]])}? "
                "Correct it, or map it in data.values: to that label, or else to `other`."
            )


def _is_unsure(name: str) -> bool:
    return plain_number(name).lower() in _UNSURE


def _disagreement(listing: Listing, rows: list[int], column: str) -> InputError:
    first, last = (listing.entries[row] for row in (rows[0], rows[-1]))
    return InputError(
        f"{listing.where(last)}: the rows of {quoted(last.name)}, from line {first.line} on, "
        f"disagree in {quoted(column)}. Correct one of them."
    )
