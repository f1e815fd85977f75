"""NumPy's .npz files that hold pictures and labels, as MedMNIST and Keras publish them."""

import io
import re
import zipfile
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from auditor.data.tables.formats import as_text, check_size, reading_packed
from auditor.data.tables.reader import Row, Table
from auditor.errors import InputError
from auditor.spec.schema import Split
from auditor.spec.text import listed, quoted

_PICTURES = re.compile(r"(?:(\w+)_)?(?:images|x)|(?:images|x)_(\w+)", re.IGNORECASE)
_LABELS = re.compile(r"(?:(\w+)_)?(?:labels|y)|(?:labels|y)_(\w+)", re.IGNORECASE)
_MAX_ARRAY_BYTES = 2**31

Save = Callable[[Table, str, bytes], None]


@dataclass(frozen=True)
class _Arrays(Table):
    """A split's pictures are unpacked when the first of them is asked for."""

    save: Save | None = None
    packed: dict[str, str] = field(default_factory=dict)
    """By split, the array that is yet to be unpacked."""

    def image_path(self, text: str) -> Path:
        split = text.rpartition("_")[0]
        if self.save and split in self.packed:
            for number, pixels in enumerate(_pictures(self.path, self.packed[split])):
                Image.fromarray(pixels).save(content := io.BytesIO(), "PNG", compress_level=1)
                self.save(self, f"{split}_{number}.png", content.getvalue())
            del self.packed[split]
        return self.images / (text if text.endswith(".png") else f"{text}.png")


def holds_arrays(path: Path) -> bool:
    with reading_packed(path), zipfile.ZipFile(path) as archive:
        return any(name.endswith(".npy") for name in archive.namelist())


def read_arrays(path: Path, folder: Path, save: Save) -> Table:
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
    return _Arrays(
        path, ["path", "label", "split"], rows, folder, split=rule, save=save, packed=pictures
    )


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
