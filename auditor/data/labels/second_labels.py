"""Another column that speaks of the classes, by its name or in its cells, beside the labels.

Where the two disagree, the spec must say which is the truth.
"""

import re
from collections.abc import Callable, Iterator
from functools import cache

from auditor.data.attributes import without_blanks
from auditor.data.labels.cells import mark_of
from auditor.data.labels.class_names import ClassMatcher
from auditor.data.listing import NO_ROW, Entry, Listing
from auditor.data.tables.reader import ANSWER_COLUMNS, parse_number
from auditor.errors import InputError
from auditor.spec.schema import Spec
from auditor.spec.text import loose, quoted


def is_declared(spec: Spec, column: str) -> bool:
    data = spec.data
    named = [*data.attributes, *data.ignore, *data.quote, *data.columns.scores.values()]
    return loose(column) in map(
        loose, [*named, data.unit or "", data.split.column if data.split else ""]
    )


def may_hold_labels(spec: Spec, listing: Listing, column: str) -> bool:
    """Whether a column that is named after a class holds neither scores nor something declared."""
    scores = spec.model.file or spec.model.weights if spec.model.kind == "predictions" else None
    is_scored = any(source.table.path == scores for source in listing.tables)
    named = [*spec.data.ignore, *([] if spec.model.is_multi_label else spec.data.attributes)]
    if is_scored:
        named += spec.data.columns.scores.values() or [column]
    words = set(filter(None, without_blanks([*set(listing.columns[column]) - {NO_ROW}])))
    if loose(column) in map(loose, named) or any((parse_number(w) or 0) % 1 for w in words):
        return False
    if spec.model.is_multi_label:
        return bool(words)
    # A column `doctor` may name the doctor.
    return sum(mark_of(word) is not None for word in words) > len(words) / 2


def require_one_truth(spec: Spec, listing: Listing, classes: list[str]) -> None:
    """For one class an image."""
    if not (own := listing.label_column()):
        return
    find = cache(ClassMatcher(classes).find)
    truth = [find(entry.label) for entry in listing.entries]
    for column, cells in sorted(listing.columns.items()):
        if find(column) is None or not may_hold_labels(spec, listing, column):
            continue
        for entry, position, cell in zip(listing.entries, truth, cells, strict=True):
            if position is not None and mark_of(cell) == (position != find(column)):
                raise contradiction(listing, entry, column, drop=column)
    for column, named in () if spec.data.columns.label else _naming(spec, listing, find):
        # A few of its cells may say `unsure`.
        stated = [named[cell] for cell in listing.columns[column] if cell in named]
        if sum(map(bool, stated)) <= len(stated) / 2:
            continue
        for entry, position, cell in zip(
            listing.entries, truth, listing.columns[column], strict=True
        ):
            if position is not None and position not in named.get(cell, {position}):
                raise InputError(
                    f"{listing.where(entry)}: {quoted(own)} and {quoted(column)} both hold "
                    "classes, and they differ. Name the true one, as in data.columns: "
                    f"{{label: {own}}}."
                )


def require_no_more_labels(
    spec: Spec, listing: Listing, labels: list[str], marks: dict[int, tuple[int, ...]]
) -> None:
    """For a multi-label model, with `marks` by row. What another column names is not absent."""
    for column, named in _naming(spec, listing, cache(ClassMatcher(labels).find)):
        for row, cell in enumerate(listing.columns[column]) if any(named.values()) else ():
            if absent := [labels[n] for n in named.get(cell, ()) if marks[row][n] == 0]:
                raise InputError(
                    f"{listing.where(listing.entries[row], column)}: the column {quoted(column)} "
                    f"names {quoted(min(absent))}, which the image's labels lack. Put all of an "
                    "image's labels in one place. If that column is not the truth, add "
                    f"data.ignore: [{column}]."
                )


def _naming(
    spec: Spec, listing: Listing, find: Callable[[str], int | None]
) -> Iterator[tuple[str, dict[str, set[int]]]]:
    """Each column with no role, and the classes that each of its values names."""

    def classes(cell: str) -> set[int]:
        parts = {cell, *(part.strip(" []'\"") for part in re.split(r"[|;,]", cell))}
        found = ((find(part), part) for part in parts)
        # Any column may hold numbers, or yes and no.
        return {
            n for n, part in found if n is not None and mark_of(part) is parse_number(part) is None
        }

    answers = set(map(loose, ANSWER_COLUMNS))
    for column, cells in sorted(listing.columns.items()):
        if not (
            is_declared(spec, column) or loose(column) in answers or column in listing.meanings
        ):
            values = list(set(cells))
            stated = zip(values, without_blanks(values), strict=True)
            yield column, {cell: classes(cell) for cell, value in stated if value}


def contradiction(listing: Listing, entry: Entry, column: str, *, drop: str) -> InputError:
    return InputError(
        f"{listing.where(entry, column)}: the column {quoted(column)} contradicts the label "
        f"{quoted(entry.label)} in {quoted(listing.label_column() or 'label')}. Correct one of "
        f"them. If {quoted(drop)} is not the truth, add data.ignore: [{drop}]."
    )
