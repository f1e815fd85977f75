"""Tables for people to open in a spreadsheet."""

import csv
import io
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from auditor.record.writing import replace_file

# A spreadsheet would run a cell that starts like a formula.
_FORMULA = re.compile(r"^(?='*[=+\-@\t\r])")


def without_formula(cell: str) -> str:
    return _FORMULA.sub("'", cell)


def csv_text(rows: Iterable[Sequence[object]]) -> str:
    text = io.StringIO()
    csv.writer(text).writerows(
        [without_formula(cell) if isinstance(cell, str) else cell for cell in row] for row in rows
    )
    return text.getvalue()


def write_table(file: Path, rows: Iterable[Sequence[object]]) -> None:
    replace_file(file, csv_text(rows).encode("utf-8-sig", "backslashreplace"))
