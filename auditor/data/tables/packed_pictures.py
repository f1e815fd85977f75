"""Tables that hold their pictures: Parquet, as the Hugging Face hub has it, and NumPy's .npz."""

import functools
import io
import json
import re
import tempfile
import zipfile
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from auditor.data.images.files import visible_entries
from auditor.data.tables.formats import as_text, check_size, reading_packed
from auditor.data.tables.reader import Row, Table
from auditor.errors import InputError, is_disk_full
from auditor.spec.schema import Split
from auditor.spec.text import listed, quoted, to_file_name

_PICTURES = re.compile(r"(?:(\w+)_)?(?:images|x)|(?:images|x)_(\w+)", re.IGNORECASE)
_LABELS = re.compile(r"(?:(\w+)_)?(?:labels|y)|(?:labels|y)_(\w+)", re.IGNORECASE)
_MAX_ARRAY_BYTES = 2**31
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
    if magic == b"PK\x03\x04" and _holds_arrays(files[0]):
        return _read_arrays(source, states)
    return _unpack(source, states) if magic == b"PAR1" else None


def _scratch_folder() -> Path:
    _scratch_folders.append(tempfile.TemporaryDirectory(prefix="auditor-"))
    return Path(_scratch_folders[-1].name)


@functools.cache
def _unpack(source: Path, states: tuple[tuple[Path, int, int], ...]) -> Table | None:
    with reading_packed(source):
        import pyarrow.parquet

        schema = pyarrow.parquet.read_schema(states[0][0])
        structs = (column for column in schema if pyarrow.types.is_struct(column.type))
        columns = [column.name for column in structs if column.type.get_field_index("bytes") >= 0]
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
            f"The audit may cover only part of the data: {source.name} is one of {int(shard[2])} "
            "files. To audit them all, ask the engineer to name their folder."
        )
    return table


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


@dataclass(frozen=True)
class _Arrays(Table):
    """An .npz file, as MedMNIST and Keras publish them. A split's pictures are unpacked when the
    first of them is asked for."""

    packed: dict[str, str] = field(default_factory=dict)
    """By split, the array that is yet to be unpacked."""

    def image_path(self, text: str) -> Path:
        split = text.rpartition("_")[0]
        if split in self.packed:
            for number, pixels in enumerate(_pictures(self.path, self.packed[split])):
                Image.fromarray(pixels).save(content := io.BytesIO(), "PNG", compress_level=1)
                _write(self, f"{split}_{number}.png", content.getvalue())
            del self.packed[split]
        return self.images / (text if text.endswith(".png") else f"{text}.png")


def _holds_arrays(path: Path) -> bool:
    with reading_packed(path), zipfile.ZipFile(path) as archive:
        return any(name.endswith(".npy") for name in archive.namelist())


@functools.cache
def _read_arrays(path: Path, _states: object) -> Table:
    """Return a table with the columns path, label and split. Without `data.split`, `test` is it."""
    with reading_packed(path), np.load(path, allow_pickle=False) as arrays:
        pictures, labels = (_by_split(kind, arrays.files) for kind in (_PICTURES, _LABELS))
    if not pictures or pictures.keys() != labels.keys():
        raise InputError(
            f"{path} has the arrays {listed(arrays.files)}. It needs pictures and labels for each "
            "split, named as test_images and test_labels, or as x_test and y_test."
        )
    rows: list[Row] = []
    for split in pictures:
        cells = _label_cells(path, labels[split])
        check_size(path, rows=len(rows) + len(cells))
        if len(cells) != (count := _length(path, pictures[split])):
            raise InputError(f"{path} has {count:,} {split} pictures and {len(cells):,} labels.")
        for number, cell in enumerate(cells):
            rows.append(Row(len(rows) + 1, [f"{split}_{number}.png", cell, split]))
    rule = Split(column="split", audit=["test"]) if "test" in pictures else None
    columns = ["path", "label", "split"]
    return _Arrays(path, columns, rows, _scratch_folder(), split=rule, packed=pictures)


def _by_split(kind: re.Pattern[str], names: list[str]) -> dict[str, str]:
    matches = filter(None, map(kind.fullmatch, sorted(names)))
    return {(found[1] or found[2] or "all").lower(): found[0] for found in matches}


def _length(path: Path, name: str) -> int:
    """Read the array's header alone."""
    with (
        reading_packed(path),
        zipfile.ZipFile(path) as archive,
        archive.open(f"{name}.npy") as file,
    ):
        is_first = np.lib.format.read_magic(file) == (1, 0)
        read = (
            np.lib.format.read_array_header_1_0 if is_first else np.lib.format.read_array_header_2_0
        )
        return int(read(file)[0][0])


def _array(path: Path, name: str) -> Any:
    with reading_packed(path), np.load(path, allow_pickle=False) as arrays:
        if arrays.zip.getinfo(f"{name}.npy").file_size > _MAX_ARRAY_BYTES:
            raise InputError(f"{path}: {quoted(name)} is past the limit of 2 GB. Save fewer rows.")
        return np.atleast_1d(arrays[name])


def _label_cells(path: Path, name: str) -> list[str]:
    """A row of 0 and 1, with a place for each label, becomes the numbers of those that it has."""
    labels = _array(path, name)
    check_size(path, rows=len(labels), cells=labels.size)
    if labels.size == len(labels):
        return [as_text(label) for label in labels.ravel().tolist()]
    if labels.ndim > 2 or not np.isin(labels, (0, 1)).all():
        raise InputError(
            f"{path}: {quoted(name)} needs a label, or a row of 0 and 1, for each image."
        )
    return ["|".join(map(str, np.flatnonzero(row))) or "none" for row in labels]


def _pictures(path: Path, name: str) -> Any:
    pictures = _array(path, name)
    if pictures.ndim == 4 and pictures.shape[3] == 1:
        pictures = pictures[..., 0]
    is_flat = pictures.ndim == 3 or (pictures.ndim == 4 and pictures.shape[3] == 3)
    if pictures.dtype != np.uint8 or not is_flat or not pictures.size:
        raise InputError(
            f"{path}: {quoted(name)} holds {pictures.dtype} in the shape {pictures.shape}. An "
            "audit takes uint8 pictures, as images by height by width, with a last axis of 3 for "
            "colour. It takes no volumes."
        )
    return pictures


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
