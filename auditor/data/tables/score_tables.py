"""Tables of a model's outputs, which for many classes are too large to hold as text."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from auditor.arrays import Floats
from auditor.data.tables.formats import (
    MAX_BYTES,
    MAX_CELLS,
    TooManyCellsError,
    as_text,
    check_size,
    check_unpacked,
    reading_packed,
)
from auditor.data.tables.reader import PATH_COLUMNS, Row, Table, read_table
from auditor.errors import InputError
from auditor.spec.text import check_file, loose, quoted

MAX_NUMBERS = 250_000_000
_MAX_PARQUET_BYTES = 12 * MAX_NUMBERS


@dataclass(frozen=True)
class _NumbersOnDisk(Table):
    """A Parquet table whose rows hold only its first columns, which are those of text."""

    def values(self, column: int) -> list[str]:
        if column < len(self.rows[0].cells):
            return super().values(column)
        import pyarrow.parquet

        with reading_packed(self.path), pyarrow.parquet.ParquetFile(self.path) as file:
            stored = file.read([self.columns[column]], use_threads=False).column(0)
            return [as_text(cell) for cell in stored[: len(self.rows)].to_pylist()]

    def numbers(self, columns: Sequence[int]) -> Floats:
        import pyarrow.parquet

        values = np.empty((len(self.rows), len(columns)))
        with reading_packed(self.path), pyarrow.parquet.ParquetFile(self.path) as file:
            for position, column in enumerate(columns):
                if column < len(self.rows[0].cells):
                    raise InputError(
                        f"{self.path}: the column {quoted(self.columns[column])} holds text. In a "
                        "table this large, store each class's column as numbers."
                    )
                stored = file.read([self.columns[column]], use_threads=False).column(0)
                values[:, position] = numbers = stored.to_numpy()[: len(values)]
                if not (finite := np.isfinite(numbers)).all():
                    row = self.rows[int(finite.argmin())]
                    raise InputError(
                        f"{self.where(row, column)}: the cell is empty or not a number."
                    )
        return values


def read_scores(path: Path, *, encoding: str | None) -> Table:
    """Read any table, or a Parquet table of up to `MAX_NUMBERS` cells."""
    check_file(path, max_bytes=_MAX_PARQUET_BYTES, kind="a table of predictions")
    with path.open("rb") as handle:
        is_parquet = handle.read(4) == b"PAR1"
    if is_parquet:
        with reading_packed(path):
            import pyarrow.parquet

            with pyarrow.parquet.ParquetFile(path) as file:
                cells = file.metadata.num_rows * file.metadata.num_columns
                if cells > MAX_CELLS or path.stat().st_size > MAX_BYTES:
                    return _large_table(path, file)
    try:
        return read_table(path, encoding=encoding)
    except InputError as error:
        is_too_large = isinstance(error, TooManyCellsError) or path.stat().st_size > MAX_BYTES
        if is_parquet or not is_too_large:
            raise
        raise InputError(
            f"{error} Predictions that are saved as Parquet may have {MAX_NUMBERS:,} cells."
        ) from None


def _large_table(path: Path, file: Any) -> Table:
    from pyarrow import types

    meta, names = file.metadata, file.schema_arrow.names
    check_size(path, rows=meta.num_rows, columns=meta.num_columns)
    if meta.num_rows * meta.num_columns > MAX_NUMBERS:
        raise InputError(
            f"{path} is past the limit of {MAX_NUMBERS:,} cells. Audit a random sample of the rows."
        )
    if len(set(names)) < len(names) or len(names) != meta.num_columns or not meta.num_rows:
        raise InputError(f"{path} needs rows, and plain columns that each have their own name.")
    paths = set(map(loose, PATH_COLUMNS))
    is_number = [
        (types.is_floating(field.type) or types.is_integer(field.type))
        and loose(field.name) not in paths
        for field in file.schema_arrow
    ]
    text = [column for column, number in enumerate(is_number) if not number]
    check_size(path, cells=meta.num_rows * len(text))
    groups = [meta.row_group(n) for n in range(meta.num_row_groups)]
    check_unpacked(path, sum(g.column(c).total_uncompressed_size for g in groups for c in text))
    rows, characters = [Row(line + 1, []) for line in range(meta.num_rows)], 0
    for column in text:
        batches = file.iter_batches(256, columns=[names[column]], use_threads=False)
        cells = (cell for batch in batches for cell in batch.column(0).to_pylist())
        for row, cell in zip(rows, cells, strict=True):
            row.cells.append(as_text(cell).strip())
            check_unpacked(path, characters := characters + len(row.cells[-1]))
    ordered = [names[column] for column in sorted(range(len(names)), key=is_number.__getitem__)]
    return _NumbersOnDisk(path, ordered, rows, path.absolute().parent)
