"""Each image's one class, from its folder, a label column or one-hot columns."""

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from functools import cache

from auditor.data.cells import (
    MEANINGS,
    NO_LABEL,
    codes_for,
    label_codes,
    mark_of,
    says_no_label,
    without_blanks,
)
from auditor.data.listing import Entry, Listing, SourceColumn, Truth
from auditor.data.tables.data_table import Cells
from auditor.data.tables.joins import Column
from auditor.data.tables.reader import Table
from auditor.errors import InputError
from auditor.spec.schema import Spec
from auditor.spec.text import curly, listed, loose, quoted
from auditor.tasks.single_label.one_hot import multi_label_message, one_hot_labels
from auditor.tasks.truth.class_names import ClassMatcher, UnknownLabelError
from auditor.tasks.truth.other_columns import columns_naming_classes, contradiction, label_words
from auditor.tasks.truth.reader import LabelReader
from auditor.tasks.truth.repeated_rows import disagreement, merge_rows, rows_by_image, settle

_Find = Callable[[str], int | None]


class SingleLabelReader(LabelReader):
    def is_label_column(self, name: str) -> bool:
        return False

    def without_label_column(self, tables: list[Table]) -> tuple[Cells, list[Column]] | None:
        codes = codes_for(self.spec, "label")
        each = (one_hot_labels(tables, n, self.classes, codes) for n in range(len(tables)))
        return next(filter(None, each), None)

    def by_image(self, listing: Listing) -> Listing:
        """Without `classes`, rows that disagree cannot be told from two names of a class."""
        spec, classes, find = self.spec, self.classes or [], cache(self.matcher.find)
        _require_one_truth(spec, listing, find)
        images = rows_by_image(listing)
        if len(images) == len(listing.entries):
            return listing
        merged = merge_rows(spec, listing, images)
        for number, rows in enumerate(images):
            labels = sorted(label for row in rows if (label := listing.entries[row].label))
            # A label that fits no class is kept, so that it is refused by name.
            odd = [label for label in labels if find(label) is None and without_blanks([label])[0]]
            votes = [classes[n] for label in labels if (n := find(label)) is not None]
            entry = replace(merged.entries[number], label=next(iter(odd or votes), ""))
            if not odd and len(set(votes)) > 1:
                entry = _settled(spec, listing, rows, votes, entry)
            elif not odd and votes:
                entry = replace(entry, label=next(x for x in labels if find(x) is not None))
            merged.entries[number] = entry
        return merged

    def truths(self, listing: Listing, problems: list[str], notes: list[str]) -> list[Truth | None]:
        classes, positions = self.classes or [], _positions(listing, self.matcher, problems, notes)
        known = {label: Truth(n, classes[n]) for label, n in positions.items()}
        return [known.get(entry.label) for entry in listing.entries]

    def holds_labels(self, listing: Listing, column: SourceColumn) -> bool:
        return column.role == "label"

    def meanings(self, listing: Listing, column: SourceColumn, cell: str) -> dict[str, str]:
        if column.key:  # One-hot.
            return {cell: MEANINGS[mark_of(cell) == 1]}
        position = self.matcher.find(column.decode(cell))
        return {cell: NO_LABEL if position is None else (self.classes or [])[position]}


def _positions(
    listing: Listing, matcher: ClassMatcher, problems: list[str], notes: list[str]
) -> dict[str, int]:
    positions = {}
    first = {entry.label: entry for entry in reversed(listing.entries) if entry.label}
    unknown = []
    for label, entry in sorted(first.items(), key=lambda item: (item[1].line or 0, item[0])):
        try:
            positions[label] = matcher.position(label)
        except UnknownLabelError as error:
            parts = re.split(r"[|;,+]" if re.search(r"[|;,+]", label) else r"\s", label)
            if len({matcher.find(part.strip(" []'\"")) for part in parts} - {None}) > 1:
                unknown.append(multi_label_message(listing.where(entry, ""), quoted(label)))
            elif without_blanks([label]) != [None]:
                unknown.append(f"{listing.where(entry, '')}: {error}")
        if len(unknown) == 10:
            break
    problems += unknown
    shared = Counter(positions.values())
    for position in (position for position, count in shared.items() if count > 1):
        names = sorted(curly(label) for label, own in positions.items() if own == position)
        notes.append(f"The labels {' and '.join(names)} were read as one class.")
    return positions


def _settled(
    spec: Spec, listing: Listing, rows: list[int], votes: list[str], entry: Entry
) -> Entry:
    problem = disagreement(listing, rows, f"the label, which is {listed(sorted(set(votes)))}")
    positive = _positive(spec, set(votes))
    if spec.data.repeated == "any" and positive is None:
        raise InputError(
            f"{problem} `data.repeated: any` needs to know which class wins. Name it, as in "
            "model.decision: {positive: CLASS, threshold: 0.5}, or use `majority` or `unknown`."
        )
    hint = " If the model scores each label on its own, set `model.task: multi-label`."
    label = settle(spec, votes, positive=positive, place=lambda: problem + hint)
    if label is None:
        return replace(entry, label="", problem="its rows disagree on the label")
    return replace(entry, label=label)


def _positive(spec: Spec, classes: set[str]) -> str | None:
    """The class that the spec calls positive, or the only one whose name or code is no `no`."""
    if spec.model.decision and spec.model.decision.positive in classes:
        return spec.model.decision.positive
    codes = label_codes(spec)
    zero = {loose(name) for code, name in codes.items() if mark_of(code) == 0 and len(codes) == 2}
    negative = {name for name in classes if says_no_label(name) or mark_of(name) == 0}
    left = classes - (negative or {name for name in classes if loose(name) in zero})
    return left.pop() if len(left) == 1 else None


def _require_one_truth(spec: Spec, listing: Listing, find: _Find) -> None:
    """Raise InputError where another column contradicts the label column."""
    if not (own := listing.label_column()):
        return
    truth = [find(entry.label) for entry in listing.entries]
    for column, cells in sorted(listing.columns.items()):
        if find(column) is None or not _holds_marks(spec, listing, column):
            continue
        for entry, position, cell in zip(listing.entries, truth, cells, strict=True):
            if position is not None and mark_of(cell) == (position != find(column)):
                raise contradiction(listing, entry, column, drop=column)
    if spec.data.columns.label:
        return
    for column, named in columns_naming_classes(spec, listing, find):
        cells = listing.columns[column]
        # A few of its cells may say `unsure`.
        stated = [named[cell] for cell in cells if cell in named]
        if sum(map(bool, stated)) <= len(stated) / 2:
            continue
        for entry, position, cell in zip(listing.entries, truth, cells, strict=True):
            if position is not None and position not in named.get(cell, {position}):
                raise InputError(
                    f"{listing.where(entry)}: {quoted(own)} and {quoted(column)} both hold "
                    "classes, and they differ. Name the true one, as in data.columns: "
                    f"{{label: {own}}}."
                )


def _holds_marks(spec: Spec, listing: Listing, column: str) -> bool:
    """A column `doctor` may be an attribute, or name the doctor."""
    if loose(column) in map(loose, spec.data.attributes):
        return False
    words = label_words(spec, listing, column)
    return sum(mark_of(word) is not None for word in words) > len(words) / 2


READER = SingleLabelReader
