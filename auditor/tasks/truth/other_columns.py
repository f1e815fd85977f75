"""Another column that speaks of the classes, by its name or in its cells, beside the labels.

Where the two disagree, the spec must say which is the truth.
"""

import re
from collections.abc import Callable, Iterator

from auditor.data.cells import mark_of, without_blanks
from auditor.data.listed_image import is_declared
from auditor.data.listing import NO_ROW, Entry, Listing
from auditor.data.tables.reader import ANSWER_COLUMNS, parse_number
from auditor.errors import InputError
from auditor.spec.schema import Spec
from auditor.spec.text import loose, quoted


def label_words(spec: Spec, listing: Listing, column: str) -> set[str]:
    """The words of a column that is named after a class. Empty for scores, or if it is ignored."""
    scores = spec.model.file or spec.model.weights if spec.model.kind == "predictions" else None
    is_scored = any(source.table.path == scores for source in listing.tables)
    named = [*spec.data.ignore]
    if is_scored:
        named += spec.data.columns.scores.values() or [column]
    words = set(filter(None, without_blanks([*set(listing.columns[column]) - {NO_ROW}])))
    if loose(column) in map(loose, named) or any((parse_number(w) or 0) % 1 for w in words):
        return set()
    return words


def columns_naming_classes(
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
