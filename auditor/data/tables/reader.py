"""The one reader of tables: CSV and its relatives, xlsx, Parquet and JSON Lines."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np

from auditor.arrays import Floats
from auditor.data.tables.formats import HEADER_SEARCH_ROWS, IsHeader, Line, read_lines
from auditor.data.tables.image_paths import ImageFinder, has_image_suffix
from auditor.errors import InputError
from auditor.spec.schema import Split
from auditor.spec.text import did_you_mean, listed, loose, quoted

PATH_COLUMNS = (
    *("path", "file_name", "filename", "file", "file_path", "filepath", "image_path", "img_path"),
    *("image", "img", "image_name", "image_file", "img_filename", "image_id"),
)
"""The usual names for the column of image paths. `path` wins over the others."""
ANSWER_COLUMNS = ("prediction", "predicted", "pred", "y_pred", "predicted_label", "predicted_class")

_WIDE_FORMS = str.maketrans("\u2212\uff0d\uff0e\uff0c\uff05", "--.,%")
_NUMBER = re.compile(r"([+-]?(?:\d+[.,]?\d*|[.,]\d+)(?:[eE][+-]?\d{1,3})?)\s*(%?)")


class Row(NamedTuple):
    line: int
    cells: list[str]
    """One for each column, trimmed. An empty cell is the empty string."""


@dataclass(frozen=True)
class Table:
    path: Path
    columns: list[str]
    rows: list[Row]
    images: Path
    """The folder that image paths start from."""
    notes: list[str] = field(default_factory=list)
    """What the reader assumed or passed over, as sentences for the user."""
    codes: dict[str, dict[str, str]] = field(default_factory=dict)
    """By column, what the file itself says that its numbers stand for."""
    split: Split | None = None
    """The rows to audit where the spec names none, if the format has a custom."""
    encoding_is_guessed: bool = False
    row_name: str = "line"
    """What the rows' `line` counts."""

    def find(self, name: str) -> int | None:
        """Return a column's position, whatever its case and spacing, or None."""
        found = self._exact.get(name) or self._loose.get(loose(name), [])
        if len(found) > 1:
            raise InputError(
                f"{self.path} has {len(found)} columns called {quoted(name)}. Rename all but one."
            )
        return found[0] if found else None

    def column(self, name: str) -> int:
        """Return a column's position, or raise InputError that lists the columns."""
        if (index := self.find(name)) is None:
            raise InputError(
                f"{self.path} has no column {quoted(name)}.{did_you_mean(name, self.columns)} "
                f"Its columns are {listed(self.columns)}."
            )
        return index

    def find_any(self, names: Sequence[str]) -> int | None:
        """Return the column of the first name, or else the only column that has another."""
        if (index := self.find(names[0])) is not None:
            return index
        found = sorted({index for name in names[1:] if (index := self.find(name)) is not None})
        return found[0] if len(found) == 1 else None

    def path_column(self, named: str | None = None) -> int:
        """Return the position of the column that the spec has `named`, or else of the usual one."""
        index = self.find(named) if named else None
        index = self.find_any(PATH_COLUMNS) if index is None else index
        return self.column("path") if index is None else index

    def values(self, column: int) -> list[str]:
        return [row.cells[column] for row in self.rows]

    def where(self, row: Row, column: int | None = None) -> str:
        name = "" if column is None else f", column {quoted(self.columns[column])}"
        return f"{self.path}, {self.row_name} {row.line}{name}"

    def number(self, row: Row, column: int) -> float:
        """Return a cell as a finite number. `0,25` and `25%` both give 0.25."""
        if (number := parse_number(row.cells[column])) is None:
            raise InputError(
                f"{self.where(row, column)}: {quoted(row.cells[column])} is not a number."
            )
        return number

    def numbers(self, columns: Sequence[int]) -> Floats:
        """Return rows by columns."""
        cells = (self.number(row, column) for row in self.rows for column in columns)
        return np.fromiter(cells, float).reshape(len(self.rows), len(columns))

    def image_path(self, text: str) -> Path:
        """Return the file that a cell names, Windows paths included. It may not exist."""
        return self._finder.find(text)

    def is_ambiguous(self, text: str) -> bool:
        """Whether `image_path` found no file for this bare name because several fit."""
        return text in self._finder.ambiguous

    def require_known_encoding(self, column: int, rows: list[Row] | None = None) -> None:
        """Raise InputError if these cells, which must match other text, may be misread."""
        for row in (rows or self.rows) if self.encoding_is_guessed else ():
            if not row.cells[column].isascii():
                raise InputError(
                    f"{self.where(row, column)}: the file is not UTF-8, so this cell's text is a "
                    "guess, and a wrong one would hide a match. Save the file as UTF-8, or name "
                    "its encoding, as in data.encoding: windows-1252 (or cp1251, shift_jis, gbk)."
                )

    @cached_property
    def _finder(self) -> ImageFinder:
        return ImageFinder(self.images)

    @cached_property
    def _exact(self) -> dict[str, list[int]]:
        return _positions(self.columns)

    @cached_property
    def _loose(self) -> dict[str, list[int]]:
        return _positions([loose(name) for name in self.columns])


def read_table(
    path: Path,
    *,
    expect: Sequence[str] = PATH_COLUMNS,
    images: Path | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
) -> Table:
    """Return the table under the first row that has one of the column names in `expect`."""
    path = Path(path)
    wanted = {loose(name) for name in expect}

    def is_header(cells: list[str]) -> bool:
        return any(loose(cell.lstrip("# ")) in wanted for cell in cells[:1000] if len(cell) < 200)

    lines, is_guessed = read_lines(path, is_header=is_header, sheet=sheet, encoding=encoding)
    if not lines:
        raise InputError(f"{path} is empty. It needs a header and a row for each image.")
    header, body = _split_header(path, lines, is_header)
    rows = []
    for line, cells in body:
        if cells == header or (len(cells) == 1 and _is_comment(cells[0])):
            continue
        if len(cells) > len(header):
            raise InputError(
                f"{path}, line {line} has {len(cells)} cells, and the header has {len(header)}. "
                "Name every column, and put quotes around a value that holds the separator."
            )
        cells += [""] * (len(header) - len(cells))
        rows.append(Row(line, cells))
    if not rows:
        raise InputError(f"{path} has no rows under its header.")
    folder = images or path.absolute().parent
    table = Table(path, header, rows, folder, encoding_is_guessed=is_guessed)
    if is_guessed:
        table.notes.append(
            f"Names with accents may be spelt wrongly, because {path.name} is not UTF-8 and was "
            "read as Windows-1252. If they look wrong, ask the engineer to set `data.encoding`."
        )
    return table


def parse_number(text: str) -> float | None:
    if not text.isascii():
        text = text.translate(_WIDE_FORMS)
    number = _NUMBER.fullmatch(text) if len(text) < 400 else None
    if not number:
        return None
    digits = number[1].replace(",", ".")
    value = float(Decimal(digits) / 100) if number[2] else float(digits)
    return value if math.isfinite(value) else None


def _is_comment(cell: str) -> bool:
    return cell.startswith(("#", "```")) and not has_image_suffix(cell)


def _split_header(
    path: Path, lines: list[Line], is_header: IsHeader
) -> tuple[list[str], list[Line]]:
    head = [cells for _, cells in lines[:HEADER_SEARCH_ROWS]]
    width = Counter(map(len, head)).most_common(1)[0][0]
    first_image = next((n for n, row in enumerate(head) if any(map(has_image_suffix, row))), None)
    named = [n for n, row in enumerate(head[:first_image]) if is_header(row)]
    if named:
        # A title can hold such a word too, but it is narrower than the table.
        start = max(named, key=lambda n: min(sum(map(bool, head[n])), width))
    elif width == 1 and all(len(row) == 1 for row in head[first_image:]):
        return ["path"], lines[first_image:]  # A list of names.
    elif first_image == 0:
        if width != 2 or not has_image_suffix(head[0][0]):
            raise InputError(f"{path} has no header. Add a first line such as: path,label")
        # CelebA's lists of splits and identities.
        return ["path", Path(path.name.removesuffix(".gz")).stem], lines
    else:
        start = next(n for n, row in enumerate(head) if len(row) >= width - 1 + (width == 2))
        start = start if first_image is None else first_image - 1
    header = [head[start][0].removeprefix("#").strip(), *head[start][1:]]
    body = lines[start + 1 :]
    if not named and first_image and has_image_suffix(head[first_image][0]):
        # CelebA and pandas leave the column of file names without a name.
        if all(len(cells) == len(header) + 1 for _, cells in body):
            header.insert(0, "path")
        header[0] = header[0] or "path"
    return header, body


def _positions(names: list[str]) -> dict[str, list[int]]:
    positions: dict[str, list[int]] = {}
    for index, name in enumerate(names):
        positions.setdefault(name, []).append(index)
    return positions
