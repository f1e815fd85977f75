"""Tables that hold their pictures: Parquet, as the Hugging Face hub has it, and NumPy's .npz."""

import functools
import json
import re
import tempfile
from pathlib import Path
from typing import Any

from auditor.data.images.files import visible_entries
from auditor.data.tables.formats import as_text, check_size, reading_packed
from auditor.data.tables.packed_arrays import holds_arrays, read_arrays
from auditor.data.tables.reader import Row, Table
from auditor.errors import InputError, is_disk_full
from auditor.spec.text import listed, to_file_name

_SHARD = re.compile(r"(.*)-\d+-of-(\d+)(?:-\w+)?\.parquet")
_MAX_ROW_GROUP_BYTES = 2**31
_ROWS_AT_ONCE = 16
_scratch_folders: list[tempfile.TemporaryDirectory[str]] = []
"""Held until the process ends, which deletes them. The cache never holds a picture."""


def shards_in(folder: Path) -> list[Path]:
    """Return the files of a table that is stored in parts, or none for any other folder."""
    entries = visible_entries(folder)
    shards = {entry: named for entry in entries if (named := _SHARD.fullmatch(entry.name))}
    if not shards or any(entry.is_dir() for entry in entries):
        return []
    if len(splits := sorted({named[1] for named in shards.values()})) > 1:
        raise InputError(f"{folder} holds the splits {listed(splits)}. Give each its own folder.")
    if len(shards) != (count := int(next(iter(shards.values()))[2])):
        raise InputError(f"{folder} holds {len(shards)} of a table's {count} files. Add the rest.")
    return list(shards)


def read_packed_pictures(source: Path) -> Table | None:
    """Return the table, with its pictures unpacked to files, or None if it holds no pictures."""
    files = shards_in(source) if source.is_dir() else [source]
    if not files or not files[0].is_file():
        return None
    with files[0].open("rb") as file:
        magic = file.read(4)
    states = tuple((file, file.stat().st_mtime_ns, file.stat().st_size) for file in files)
    if magic == b"PK\x03\x04" and holds_arrays(files[0]):
        return _arrays(source, states)
    return _unpack(source, states) if magic == b"PAR1" else None


@functools.cache
def _arrays(source: Path, _states: object) -> Table:
    return read_arrays(source, _scratch_folder(), _write)


def _scratch_folder() -> Path:
    _scratch_folders.append(tempfile.TemporaryDirectory(prefix="auditor-"))
    return Path(_scratch_folders[-1].name)


@functools.cache
def _unpack(source: Path, states: tuple[tuple[Path, int, int], ...]) -> Table | None:
    with reading_packed(source):
        import pyarrow.parquet

        schema = pyarrow.parquet.read_schema(states[0][0])
        columns = [field.name for field in schema if _holds_pictures(field.type)]
        if not columns:
            return None
        if len(columns) > 1:
            raise InputError(f"{source} has pictures in {listed(columns)}. Keep one such column.")
        others = [name for name in schema.names if name not in columns]
        table = Table(source, [*columns, *others], [], _scratch_folder())
        for path, *_ in states:
            with pyarrow.parquet.ParquetFile(path) as file:
                _check_limits(path, file.metadata, len(table.rows))
                for batch in file.iter_batches(_ROWS_AT_ONCE, use_threads=False):
                    for row in batch.to_pylist():
                        name = _save(row[columns[0]], table, path.parent)
                        cells = [name, *(as_text(row[other]).strip() for other in others)]
                        table.rows.append(Row(len(table.rows) + 1, cells))
        about = json.loads((schema.metadata or {}).get(b"huggingface", "{}"))
        for name, feature in about.get("info", {}).get("features", {}).items():
            if isinstance(feature, dict) and "names" in feature:
                table.codes[name] = {str(n): text for n, text in enumerate(feature["names"])}
                table.codes[name]["-1"] = ""  # The hub's mark of a withheld label.
    if not table.rows:
        raise InputError(f"{source} has no rows.")
    if (shard := _SHARD.fullmatch(source.name)) and int(shard[2]) > 1:
        table.notes.append(
            f"{source.name} is one of {int(shard[2])} files. Name their folder to audit them all."
        )
    return table


def _holds_pictures(kind: Any) -> bool:
    from pyarrow import types

    return bool(types.is_struct(kind) and kind.get_field_index("bytes") >= 0)


def _check_limits(path: Path, meta: Any, earlier_rows: int) -> None:
    rows = earlier_rows + meta.num_rows
    check_size(path, rows=rows, cells=rows * meta.num_columns, columns=meta.num_columns)
    sizes = (meta.row_group(n).total_byte_size for n in range(meta.num_row_groups))
    if max(sizes, default=0) > _MAX_ROW_GROUP_BYTES:
        raise InputError(f"{path} has a row group past the limit of 2 GB. Save it in smaller ones.")


def _save(picture: dict[str, Any] | None, table: Table, beside: Path) -> str:
    """Return the name under which the table's folder now holds it."""
    stated = (picture or {}).get("path") or ""
    if not picture or picture["bytes"] is None:
        return str(beside.absolute() / stated) if stated else ""
    name = re.sub(r"[\0:]", "_", re.split(r"[/\\]", stated)[-1].strip(". "))[-60:]
    while not name or (table.images / to_file_name(name)).exists():
        name = f"row-{len(table.rows) + 1}-{name}".rstrip("-")
    _write(table, name, picture["bytes"])
    return name


def _write(table: Table, name: str, content: bytes) -> None:
    try:
        (table.images / to_file_name(name)).write_bytes(content)
    except OSError as error:
        if not is_disk_full(error):
            raise
        raise InputError(
            f"There is no room in {table.images.parent} to unpack the pictures of {table.path}. "
            "Free some, or set TMPDIR to a folder on a larger disk."
        ) from None
