"""Each column's role and each code's meaning, as the record keeps them."""

from collections import Counter
from typing import Literal

from auditor.data.listing import Listing, SourceColumn, SourceTable
from auditor.data.truth import TruthReader
from auditor.record.tables import Code, ColumnReading, Role, TableReading
from auditor.spec.text import from_file_name

_MOST_CODES = 30
_LONGEST_CODE = 80


def table_readings(listings: list[Listing], reader: TruthReader) -> list[TableReading]:
    uses: tuple[Literal["audit", "train"], ...] = ("audit", "train")

    def column(listing: Listing, source: SourceTable, position: int) -> ColumnReading:
        own = source.columns[position]
        role = _role(listing, own, reader)
        rows = {"split": source.table.rows, "label": source.rows, "attribute": source.rows}
        cells = Counter(row.cells[position] for row in rows.get(role, ()))
        counts: Counter[tuple[str, str]] = Counter()
        unquoted = 0
        for cell, count in cells.items():
            value = own.decode(cell)
            if role == "label":
                found = reader.meanings(listing, own, cell)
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


def _role(listing: Listing, column: SourceColumn, reader: TruthReader) -> Role:
    """Which columns hold labels may show only once their cells are read."""
    if column.role == "other" and column.key in listing.identifying:
        return "unit"  # A column that is named after a DICOM tag is one unasked.
    if column.role in ("path", "key", "unit"):
        return column.role
    if reader.holds_labels(listing, column):
        return "label"
    return "unused" if column.role == "label" else column.role
