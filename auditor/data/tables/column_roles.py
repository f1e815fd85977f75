"""Each column's role and each code's meaning, as the record keeps them."""

from collections import Counter
from typing import Literal

from auditor.data.labels.cells import MEANINGS, mark_of
from auditor.data.labels.class_names import ClassMatcher
from auditor.data.listing import Listing, SourceColumn, SourceTable
from auditor.record.tables import Code, ColumnReading, Role, TableReading
from auditor.spec.text import from_file_name

_MOST_CODES = 30
_LONGEST_CODE = 80


def table_readings(listings: list[Listing], classes: list[str]) -> list[TableReading]:
    uses: tuple[Literal["audit", "train"], ...] = ("audit", "train")
    matcher = ClassMatcher(classes)

    def column(listing: Listing, source: SourceTable, position: int) -> ColumnReading:
        own = source.columns[position]
        role = _role(listing, own)
        rows = {"split": source.table.rows, "label": source.rows, "attribute": source.rows}
        cells = Counter(row.cells[position] for row in rows.get(role, ()))
        counts: Counter[tuple[str, str]] = Counter()
        unquoted = 0
        for cell, count in cells.items():
            value = own.decode(cell)
            if own.key in listing.meanings and role == "label":
                parts = listing.meanings[own.key].get(value, {})
                found = {cell: parts[value]} if value in parts else parts
            elif role == "label" and own.key:  # One-hot.
                found = {cell: MEANINGS[mark_of(cell) == 1]}
            elif role == "label":
                found = {cell: "no label" if (n := matcher.find(value)) is None else classes[n]}
            elif role == "split":  # A value that the spec does not name may be somebody's id.
                found, unquoted = {cell: value} if value else {}, unquoted + (not value)
            else:
                found = {cell: value} if value != cell else {}
            counts.update({(text[:_LONGEST_CODE], said): count for text, said in found.items()})
        commonest = sorted(counts, key=lambda code: (-counts[code], code))[:_MOST_CODES]
        codes = [Code(text=text, meaning=said, rows=counts[text, said]) for text, said in commonest]
        more = len(counts) - len(codes) + unquoted
        return ColumnReading(name=own.name, role=role, codes=codes, more_codes=more)

    return [
        TableReading(
            name=from_file_name(source.table.path.name),
            use=use,
            joined=source is not listing.tables[0],
            rows=len(source.table.rows),
            rows_used=len(source.rows),
            images=source.images,
            columns=[
                column(listing, source, n) for n, own in enumerate(source.columns) if own.name
            ],
        )
        for listing, use in zip(listings, uses, strict=False)
        for source in listing.tables
    ]


def _role(listing: Listing, column: SourceColumn) -> Role:
    """Which columns hold a multi-label model's labels shows only once their cells are read."""
    if column.role == "other" and column.key in listing.identifying:
        return "unit"  # A column that is named after a DICOM tag is one unasked.
    if column.role in ("path", "key", "unit") or not listing.label_sets:
        return column.role
    if column.key in listing.meanings:
        return "label"
    return "unused" if column.role == "label" else column.role
