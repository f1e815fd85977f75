"""What a folder or a table lists, before any image is opened."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from auditor.data.boxes.types import Objects
from auditor.data.images.files import is_dicom, looks_like_image, visible_entries, visible_files
from auditor.data.tables.reader import Row, Table
from auditor.errors import InputError
from auditor.record.phrases import counted
from auditor.record.tables import Role
from auditor.spec.text import from_file_name, listed

NO_ROW = "(no row)"
"""A label's cell where a joined table lacks the image. It is no empty cell, and always unknown."""

_METADATA = ("metadata.csv", "metadata.jsonl", "metadata.parquet")
_SPLIT_NAMES = {"train", "training", "test", "testing", "val", "valid", "validation"}
_COMPANION_SUFFIXES = {
    *(".txt", ".md", ".csv", ".tsv", ".json", ".jsonl", ".xml", ".yaml", ".yml", ".xmp", ".aae"),
    *(".db", ".ini", ".log", ".html", ".py", ".sh", ".ipynb", ".xlsx", ".zip", ".cache"),
}


class Truth(NamedTuple):
    """What is true of one image."""

    labels: int | tuple[int, ...]
    """Its row of `Dataset.labels`."""
    text: str
    """The same in words. Messages quote it, and the data's digest and order rest on it."""
    objects: Objects | None = None


@dataclass(frozen=True, slots=True)
class Entry:
    path: Path
    name: str
    label: str
    """Its folder's name or its label cell. Empty when it has neither."""
    line: int | None = None
    problem: str | None = None
    """Why it cannot be used, where the table alone shows that."""
    ids: tuple[tuple[str, str], ...] = ()
    """Tags and values, such as the series' UID. Images that share one are not independent."""
    hidden: bool = False
    """Its picture may identify a patient, so the bundle must not hold it."""
    alias: str = ""
    """Stands for a name that identifies a patient."""
    joined_lines: tuple[int | None, ...] = ()
    """Its line in each joined table that has it."""
    truth: Truth | None = None
    """Where the task has settled it while listing the images."""
    remark: str | None = None
    """What was assumed of it. It stays in the figures, and the annex lists it."""

    @property
    def is_labelled(self) -> bool:
        return bool(self.label or self.truth)

    @property
    def shown_name(self) -> str:
        """The only name that may reach the bundle."""
        return self.alias or self.name


class SourceColumn(NamedTuple):
    name: str
    role: Role
    key: str
    """Its name in `Listing.columns`. Empty for the column of the entries' labels."""
    decode: Callable[[str], str]


class SourceTable(NamedTuple):
    table: Table
    rows: list[Row]
    """Those that the listing takes."""
    images: int
    columns: list[SourceColumn]


@dataclass
class Listing:
    source: Path
    entries: list[Entry]
    columns: dict[str, list[str]] = field(default_factory=dict)
    """The cells of all but the path and the label, under the spec's name for a column, if any."""
    header: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    identifying: set[str] = field(default_factory=set)
    """Columns that serve as the unit, and whose values go no further."""
    overlap_doubt: str | None = None
    """What suggests an overlap with training that `data.unit` does not catch."""
    patients_in_doubt: str | None = None
    """Why the DICOM files do not show whether a patient is in the training data too."""
    tables: list[SourceTable] = field(default_factory=list)
    label_cells: Callable[[], set[str]] = set
    """Gives those of the whole table, whatever their split."""
    meanings: dict[str, dict[str, dict[str, str]]] = field(default_factory=dict)
    """By column and cell, what the task has found each part of a label cell to mean."""
    object_attributes: list[str] = field(default_factory=list)
    """The spec's attributes that are fields of the objects in an image, and so no columns."""
    row_name: str = "line"
    """What the entries' `line` counts."""

    def label_column(self) -> str | None:
        """The name of the column that gave the entries their labels, if one did."""
        return next((c.name for t in self.tables for c in t.columns if c.name and not c.key), None)

    def has_dicom(self) -> bool:
        """Then a name that is no column may be a tag."""
        return any(is_dicom(entry.path) for entry in self.entries)

    def file_of(self, key: str) -> Path:
        """The file that has this column. The key is a `SourceColumn`'s."""
        return next((self.tables[n].table.path for n in self._tables_with(key)), self.source)

    def where(self, entry: Entry, key: str | None = None) -> str:
        """With a column's key, the place of that cell, which may be in a joined table."""
        for number in self._tables_with(key) if entry.line is not None else ():
            if (line := (entry.line, *entry.joined_lines)[number]) is not None:
                table = self.tables[number].table
                return f"{table.path}, {table.row_name} {line}"
        if entry.line is not None:
            return f"{self.source}, {self.row_name} {entry.line}"
        return str(self.source / entry.name.split("/")[0])

    def line_of(self, entry: Entry, key: str) -> int | None:
        """In the file that has this column."""
        return (entry.line, *entry.joined_lines)[next(iter(self._tables_with(key)), 0)]

    def _tables_with(self, key: str | None) -> list[int]:
        tables = enumerate(self.tables)
        return [n for n, table in tables if any(c.name and c.key == key for c in table.columns)]


def metadata_table(folder: Path) -> Path | None:
    """Return the table of a Hugging Face image folder, if this is one."""
    return next((folder / name for name in _METADATA if (folder / name).is_file()), None)


def list_class_folders(root: Path, classes: list[str] | None) -> Listing:
    """List each image under `root`, with its top folder's name as its label.

    Without `classes`, a folder called train may yet be a class, so it is not refused.
    """
    folders = [entry for entry in visible_entries(root) if entry.is_dir()]
    if not folders:
        raise InputError(
            f"{root} has no class folders. Put each class's images in a folder named after the "
            "class, or give a table with the columns path and label."
        )
    splits = [f.name for f in folders if f.name.lower() in _SPLIT_NAMES - set(classes or ())]
    if classes is not None and len(splits) == len(folders):
        raise InputError(f"{root} holds the splits {listed(splits)}. Name one of those folders.")
    listing = Listing(root, [])
    others = []
    for file in visible_files(root):
        name = from_file_name(file.relative_to(root).as_posix())
        label, inside, _ = name.partition("/")
        if looks_like_image(file) or (inside and not _is_companion(file)):
            listing.entries.append(Entry(file, name, label if inside else ""))
        elif inside:
            others.append(name)
    if others:
        listing.notes.append(
            f"The audit ignored {counted(len(others), 'file')} in {root.name} that it does not "
            "recognise as images."
        )
    return listing


def _is_companion(file: Path) -> bool:
    """Tell notes and annotations from what may be a picture in a format that is not read."""
    # Scanners give their files no suffix, and README and LICENSE have none.
    if not file.suffix and file.is_file():
        with file.open("rb") as opened:
            head = opened.read(1024)
        return bool(head) and b"\0" not in head
    return file.suffix.lower() in _COMPANION_SUFFIXES
