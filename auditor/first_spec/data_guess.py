"""What a folder or a table shows of its classes and its other columns."""

import re
from dataclasses import dataclass, field
from pathlib import Path

from auditor.data.boxes.catalogue import catalogue
from auditor.data.boxes.layouts import layout_of, layouts_at
from auditor.data.cells import plain_number, without_blanks
from auditor.data.images.files import visible_entries
from auditor.data.listing import list_class_folders, metadata_table
from auditor.data.tables.data_table import SPLIT_COLUMNS, DataTable, is_class_folders
from auditor.spec.model import Task
from auditor.spec.schema import Spec
from auditor.spec.text import from_file_name, loose
from auditor.tasks.single_label.truth import SingleLabelReader

_UNIT = re.compile(r"(person|patient|subject|user|identity|customer|video|scene|part)( ?id)?")
_JOINS = r"[|;]"
_NONE = re.compile(r"(no[ _]findings?|none|normal)?", re.IGNORECASE)


@dataclass
class DataFacts:
    labels: list[str]
    """Sorted, as ImageFolder numbers them."""
    attributes: list[str] = field(default_factory=list)
    """Columns with a few values each."""
    unit: str | None = None
    splits: list[str] = field(default_factory=list)
    """Columns that seem to tell training rows from the others."""
    task: Task | None = None
    """Where the data shows it. If each label is a column, `labels` are in the columns' order."""


def audit_and_train(data: Path, train: Path | None) -> tuple[Path, Path | None]:
    """Look inside a folder that holds the splits, such as train/ and test/."""
    if _has_boxes(data):
        return data, train or (data if _has_training_subset(data) else None)
    if not is_class_folders(data):
        return data, train
    inside = {entry.name.lower(): entry for entry in visible_entries(data) if entry.is_dir()}
    held_out = ("test", "testing", "validation", "valid", "val")
    if inside.keys() <= {"train", *held_out}:
        data = next((inside[name] for name in held_out if name in inside), data)
        train = train or inside.get("train")
    return data, train


def data_facts(spec: Spec) -> DataFacts:
    source = spec.data.audit
    if _has_boxes(source):
        return DataFacts(catalogue(spec).classes, task="detection")
    if is_class_folders(source):
        list_class_folders(source, [])  # Says what is wrong with the layout, if anything is.
        return DataFacts([from_file_name(e.name) for e in visible_entries(source) if e.is_dir()])
    table = DataTable(spec, source, SingleLabelReader(spec, None))
    columns = table.other_columns()
    flags = [name for name, cells in columns.items() if _are_marks(cells)]
    in_columns = not table.label_column() and any(
        [plain_number(cell) for cell in row].count("1") > 1
        for row in zip(*(columns[name] for name in flags), strict=True)
    )
    labels = [] if in_columns else table.labels()
    facts, taken = DataFacts(sorted(set(labels) - {""})), []
    if in_columns:
        facts, taken = DataFacts(flags, task="multi-label"), flags
    elif _several_an_image(table.paths(), labels):
        parts = {part.strip() for label in labels for part in re.split(_JOINS, label)}
        facts = DataFacts(sorted(p for p in parts if not _NONE.fullmatch(p)), task="multi-label")
        taken = [*facts.labels, table.label_column() or ""]
    for name, cells in columns.items():
        if name in taken:
            continue
        values = {value for value in without_blanks(cells) if value}
        # A column that only restates the label, such as its number, has no groups within a class.
        restates = len(set(zip(labels, cells, strict=False))) == len(set(labels))
        if loose(name) in SPLIT_COLUMNS and len(values) > 1:
            facts.splits.append(name)
        elif _UNIT.fullmatch(loose(name)) and values:
            facts.unit = facts.unit or name
        elif 2 <= len(values) <= min(12, len(cells) // 2) and not restates:
            facts.attributes.append(name)
    return facts


def _has_boxes(source: Path) -> bool:
    """A table may be JSON too, and class folders may lie beside any file."""
    return not metadata_table(source) and any(own.is_certain() for own in layouts_at(source))


def _has_training_subset(source: Path) -> bool:
    subsets = layout_of(source).subsets
    return "train" in subsets or {"trainval", "test"} <= set(subsets)


def _are_marks(cells: list[str]) -> bool:
    return any(cells) and set(map(plain_number, set(cells))) <= {"1", "0", "-1", ""}


def _several_an_image(paths: list[str], labels: list[str]) -> bool:
    """A few paths that come twice are slips."""
    again = len(set(zip(paths, labels, strict=False))) - len(set(paths[: len(labels)]))
    return again > max(1, len(paths) // 50) or any(re.search(_JOINS, x) for x in set(labels))
