"""Each kind of table file to numbered rows of text, within the limits."""

import csv
import datetime
import gzip
import io
import json
import re
import zipfile
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any

from auditor.data.tables.image_paths import has_image_suffix
from auditor.errors import InputError
from auditor.spec.text import WESTERN, check_file, decode, listed, quoted

MAX_BYTES = 256 * 2**20
MAX_ROWS = 1_000_000
MAX_CELLS = 20_000_000
MAX_COLUMNS = 25_000
MAX_LINE = 2_000_000
HEADER_SEARCH_ROWS = 100

Line = tuple[int, list[str]]
IsHeader = Callable[[list[str]], bool]

_SEPARATORS = (",", "\t", ";", "|", " ")
_JSON_START = re.compile(r'\{\s*"')
_JSON_GAP = re.compile(r"(?:[\s,\[\]]++|(?:#|//|```).*+|/\*.*?\*/)*+")
_EXTRA = "needs an extra. In auditor's repository, run: pip install '.[tables]'"


def read_lines(
    path: Path, *, is_header: IsHeader, sheet: str | None, encoding: str | None
) -> tuple[list[Line], bool]:
    """Return the rows that are not empty, and whether their encoding is a guess.

    The content tells the format, not the name.
    """
    check_file(path, max_bytes=MAX_BYTES, kind="a table")
    with path.open("rb") as file:
        magic = file.read(4)
    if magic == b"\xd0\xcf\x11\xe0":
        raise InputError(f"{path} is an old or locked Excel file. Save it as .xlsx or CSV.")
    if magic in (b"PK\x03\x04", b"PAR1"):
        with reading_packed(path):
            return _parquet(path) if magic == b"PAR1" else _workbook(path, is_header, sheet), False
    content = _gunzipped(path) if magic.startswith(b"\x1f\x8b") else path.read_bytes()
    check_size(path, rows=max(content.count(b"\n"), content.count(b"\r")) - 1)
    check_size(path, cells=max(content.count(mark.encode()) for mark in _SEPARATORS[:-1]))
    if b"{" not in content[:1000]:  # A JSON list may be one line.
        _check_line_bytes(path, content)
    try:
        text, used = decode(content, path, encoding=encoding)
    except InputError as error:
        raise InputError(
            f"{error} For the data's tables, data.encoding can name another."
        ) from None
    del content
    is_json = _JSON_START.match(text, _between_records(text, 0))
    lines = _json(path, text) if is_json else _delimited(path, text, is_header)
    return lines, used == WESTERN and not encoding


def _gunzipped(path: Path) -> bytes:
    with reading_packed(path), gzip.open(path) as file:
        content = file.read(MAX_BYTES + 1)
    if len(content) > MAX_BYTES:
        raise InputError(
            f"{path} unpacks past the limit of {MAX_BYTES // 2**20} MB for a table. Keep only the "
            "rows and columns that the audit uses."
        )
    return content


@contextmanager
def reading_packed(path: Path) -> Iterator[None]:
    try:
        yield
    except ImportError:
        raise InputError(f"Reading {path} {_EXTRA}") from None
    except InputError:
        raise
    except Exception as error:  # These libraries raise many types on a damaged file.
        raise InputError(
            f"{path} cannot be read as .xlsx, Parquet, .npz or .gz ({error}). Save it again."
        ) from None


class TooManyCellsError(InputError):
    pass


def check_size(path: Path, *, rows: int = 0, cells: int = 0, columns: int = 0) -> None:
    sizes = (rows, MAX_ROWS, "rows"), (cells, MAX_CELLS, "cells"), (columns, MAX_COLUMNS, "columns")
    for size, limit, what in sizes:
        if size > limit:
            raise (TooManyCellsError if what == "cells" else InputError)(
                f"{path} is past the limit of {limit:,} {what}. Audit a random sample of the "
                "rows, and drop the columns that the audit does not use."
            )


def _check_line_bytes(path: Path, content: bytes) -> None:
    """Find a far too long line before decoding, which can take many times the file's size."""
    step = 4 * MAX_LINE + 4
    for start in range(0, len(content) - step, step):
        if all(content.find(end, start, start + step) < 0 for end in (b"\n", b"\r")):
            raise _long_line(path, content.count(b"\n", 0, start) + 1)


def _long_line(path: Path, line: int) -> InputError:
    return InputError(
        f"{path}, line {line} is past the limit of {MAX_LINE:,} characters. Check that this is a "
        "table with a row on each line."
    )


def _collect(path: Path, rows: Iterable[tuple[int, Iterable[Any]]]) -> list[Line]:
    lines: list[Line] = []
    count = characters = 0
    codes: dict[str, str] = {}  # One copy of each short code keeps a wide table small.
    for number, row in rows:
        cells = [cell.strip() if isinstance(cell, str) else as_text(cell) for cell in row]
        count += len(cells)
        # A spreadsheet can store empty rows down to its last, which is a little past the limit.
        check_size(path, rows=max(len(lines), number // 2), cells=count, columns=len(cells))
        characters += sum(map(len, cells))
        check_unpacked(path, characters)
        while cells and not cells[-1]:
            cells.pop()
        if cells:
            lines.append((number, [codes.setdefault(c, c) if len(c) < 4 else c for c in cells]))
    return lines


def as_text(value: Any) -> str:
    if value is None or value != value:
        return ""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        return value.date().isoformat()
    if isinstance(value, bytes):
        return value.decode("utf-8", "replace")
    if isinstance(value, list) and len(value) == 1 and not isinstance(value[0], list):
        return as_text(value[0])
    return str(value)


def _delimited(path: Path, text: str, is_header: IsHeader) -> list[Line]:
    if declared := re.match(r'"?sep=([^"\n])"?[,;\t]*\n', text, re.IGNORECASE):
        text, separator = text[declared.end() - 1 :], declared[1]
    elif _is_list_of_names(text[: 2**19], is_header):
        separator = "\t"
    else:
        separator = max(_SEPARATORS, key=lambda mark: _fit(text[: 2**19], mark, is_header))
    if separator == " ":
        check_size(path, cells=text.count(" ") - text.count("  "))
    try:
        return _collect(path, _records(path, text, separator, strict=True))
    except csv.Error:
        return _collect(path, _records(path, text, separator, strict=False))


def _is_list_of_names(head: str, is_header: IsHeader) -> bool:
    """A space in such a list is part of a name."""
    lines = [line.strip(' "') for line in head.split("\n")[:HEADER_SEARCH_ROWS]]
    names = [line for line in lines if line and not line.startswith("#")]
    names = names[1:] if names and is_header(names[:1]) else names
    if names and not has_image_suffix(names[0]):
        return False
    return not any(
        re.search(r"[,\t;|]", name) or any(map(has_image_suffix, name.split()[:-1]))
        for name in names
    )


def _fit(head: str, separator: str, is_header: IsHeader) -> tuple[bool, bool, bool, float]:
    """Score a separator: it gives a header, then rows that are equally wide."""
    reader = csv.reader(io.StringIO(head), delimiter=separator, skipinitialspace=True)
    try:
        rows = [[c.strip() for c in row] for row in islice(reader, HEADER_SEARCH_ROWS) if any(row)]
    except csv.Error:
        rows = []
    width, count = Counter(map(len, rows)).most_common(1)[0] if rows else (0, 0)
    header = any(len(row) > 1 and is_header(row) for row in rows)
    even = count / len(rows) if width > 1 else 0
    return header and separator != " ", even > 0.5 and separator != " ", header, even


def _lines_of(path: Path, text: str) -> Iterator[str]:
    start = 0
    while start < len(text):
        end = text.find("\n", start) + 1 or len(text)
        if end - start > MAX_LINE:
            raise _long_line(path, text.count("\n", 0, start) + 1)
        yield text[start:end]
        start = end


def _records(path: Path, text: str, separator: str, *, strict: bool) -> Iterator[Line]:
    reader = csv.reader(
        _lines_of(path, text), delimiter=separator, skipinitialspace=True, strict=strict
    )
    start = 1
    try:
        for row in reader:
            # Read leniently, a quote that never closes would swallow the rows after it.
            if not strict and any("\n" in cell for cell in row):
                raise csv.Error
            yield start, row
            start = reader.line_num + 1
    except csv.Error:
        if strict:
            raise
        raise InputError(
            f"{path}, line {start}: a quote is not closed, or a cell is longer than "
            f"{csv.field_size_limit():,} characters. Fix this line."
        ) from None


def _json(path: Path, text: str) -> list[Line]:
    """Read JSON Lines, or one JSON list of objects."""
    check_size(path, rows=text.count("{"), cells=text.count(":"))
    decoder = json.JSONDecoder(parse_float=str, parse_int=str, object_pairs_hook=_no_repeats)
    records: list[tuple[int, dict[str, Any]]] = []
    end = counted = 0
    number = 1
    while (start := _between_records(text, end)) < len(text):
        number += text.count("\n", counted, start)
        counted = start
        try:
            record, end = decoder.raw_decode(text, start)
            if not isinstance(record, dict):
                raise ValueError("each row must be an object")
            if "\\u" in text[start:end]:
                json.dumps(record, ensure_ascii=False).encode()  # Refuses half a character.
        except (ValueError, RecursionError) as error:
            problem = getattr(error, "msg", error)
            raise InputError(
                f"{path}, line {number}: this is not valid JSON ({problem})."
            ) from None
        records.append((number, record))
    columns = list(dict.fromkeys(key for _, record in records for key in record))
    check_size(path, cells=len(columns) * len(records), columns=len(columns))
    rows = ((number, map(record.get, columns)) for number, record in records)
    return [(1, columns), *_collect(path, rows)]


def _between_records(text: str, start: int) -> int:
    """Return where the next record starts, after any punctuation, comments and fences."""
    gap = _JSON_GAP.match(text, start)
    return gap.end() if gap else start


def _no_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(record := dict(pairs)) < len(pairs):
        raise ValueError("a key is given twice")
    return record


def _parquet(path: Path) -> list[Line]:
    import pyarrow.parquet

    with path.open("rb") as handle:
        file = pyarrow.parquet.ParquetFile(handle)
        meta = file.metadata
        check_size(path, rows=meta.num_rows, cells=meta.num_rows * meta.num_columns)
        check_unpacked(
            path, sum(meta.row_group(n).total_byte_size for n in range(meta.num_row_groups))
        )
        names = file.schema_arrow.names
        rows = (
            row
            for batch in file.iter_batches(batch_size=256, use_threads=False)
            for row in zip(*(column.to_pylist() for column in batch.columns), strict=True)
        )
        return [(0, names), *_collect(path, enumerate(rows, 1))]


def check_unpacked(path: Path, size: int) -> None:
    if size > MAX_BYTES:
        raise InputError(
            f"{path} unpacks to {size // 2**20:,} MB, past the limit of {MAX_BYTES // 2**20} MB "
            "for a table. Keep only the rows and columns that the audit uses."
        )


def _workbook(path: Path, is_header: IsHeader, sheet: str | None) -> list[Line]:
    import openpyxl

    merged = defaultdict(list)  # openpyxl reads these only when it holds the whole sheet in memory.
    with zipfile.ZipFile(path) as archive:
        check_unpacked(path, sum(member.file_size for member in archive.infolist()))
        for name in archive.namelist():
            if name.startswith("xl/worksheets/"):  # Counting is fast, and parsing is not.
                markup = archive.read(name)
                check_size(path, rows=markup.count(b"</row>") - 1, cells=markup.count(b"</c>"))
                merged[name] = re.findall(rb"mergeCell\s+ref=.([A-Z]+\d+:[A-Z]+\d+)", markup)
    with path.open("rb") as file:
        book = openpyxl.load_workbook(file, read_only=True, data_only=True)
        pages = {page.title: page for page in book.worksheets}
        for page in pages.values():
            page.reset_dimensions()  # Some programs store a wrong size, which would cut rows off.
        if sheet is None:
            shown = [name for name, page in pages.items() if page.sheet_state == "visible"]
            fits = [name for name in shown if _has_header(path, pages[name], is_header)]
            if len(fits) > 1:
                raise InputError(
                    f"{path} has a table on each of the sheets {listed(fits)}. Keep one, or for "
                    "the data's tables, name it in data.sheet."
                )
            sheet = (fits or shown)[0]
        if sheet not in pages:
            raise InputError(f"{path} has no sheet {quoted(sheet)}, only {listed(pages)}.")
        rows = enumerate(pages[sheet].iter_rows(values_only=True), 1)
        return _collect(path, _unmerged(path, rows, merged[pages[sheet]._worksheet_path]))


def _unmerged(
    path: Path, rows: Iterable[tuple[int, Any]], ranges: list[bytes]
) -> Iterator[tuple[int, list[Any]]]:
    """A merged cell stores its value once. Give it to every row that the cell spans."""
    from openpyxl.utils import range_boundaries

    starting = defaultdict(list)
    for left, top, _, bottom in (range_boundaries(cells.decode()) for cells in ranges):
        check_size(path, columns=left)
        starting[top].append((left - 1, bottom))
    spans: dict[int, tuple[Any, int]] = {}
    for number, row in rows:
        spans = {column: span for column, span in spans.items() if span[1] >= number}
        cells = dict(enumerate(row))
        spans |= {column: (cells.get(column), bottom) for column, bottom in starting[number]}
        cells |= {column: value for column, (value, _) in spans.items()}
        yield number, [cells.get(column) for column in range(max(cells, default=-1) + 1)]


def _has_header(path: Path, page: Any, is_header: IsHeader) -> bool:
    head = enumerate(page.iter_rows(max_row=HEADER_SEARCH_ROWS, values_only=True), 1)
    return any(len(cells) > 1 and is_header(cells) for _, cells in _collect(path, head))
