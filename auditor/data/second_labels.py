"""A column that is named after a class, beside the column of labels. The two must agree."""

from functools import cache

from auditor.data.attributes import without_blanks
from auditor.data.label_cells import mark_of
from auditor.data.labels import ClassMatcher
from auditor.data.listing import NO_ROW, Entry, Listing
from auditor.data.table_listing import codes_for, decode_value
from auditor.errors import InputError
from auditor.spec.schema import Spec
from auditor.spec.text import loose, quoted


def may_hold_labels(spec: Spec, listing: Listing, column: str) -> bool:
    """Whether it says yes or no, and the spec gives it no other role."""
    scores = spec.model.file or spec.model.weights if spec.model.kind == "predictions" else None
    is_scored = any(source.table.path == scores for source in listing.tables)
    named = [*spec.data.ignore, *([] if spec.model.is_multi_label else spec.data.attributes)]
    if is_scored:
        named += spec.data.columns.scores.values() or [column]
    if loose(column) in map(loose, named):
        return False
    codes = codes_for(spec, "label") if spec.model.is_multi_label else {}
    cells = [decode_value(cell, codes) for cell in set(listing.columns[column]) - {NO_ROW}]
    words = [word for word in without_blanks(cells) if word]
    return bool(words) and all(mark_of(word) is not None for word in words)


def require_one_truth(spec: Spec, listing: Listing, classes: list[str]) -> None:
    """For one class an image."""
    find = cache(ClassMatcher(classes).find)
    for column, cells in sorted(listing.columns.items()) if listing.label_column() else ():
        if find(column) is None or not may_hold_labels(spec, listing, column):
            continue
        for entry, cell in zip(listing.entries, cells, strict=True):
            position = find(entry.label)
            if position is not None and mark_of(cell) == (position != find(column)):
                raise contradiction(listing, entry, column, drop=column)


def contradiction(listing: Listing, entry: Entry, column: str, *, drop: str) -> InputError:
    return InputError(
        f"{listing.where(entry)}: the column {quoted(column)} contradicts the label "
        f"{quoted(entry.label)} in {quoted(listing.label_column() or 'label')}. Correct one of "
        f"them. If {quoted(drop)} is not the truth, add data.ignore: [{drop}]."
    )
