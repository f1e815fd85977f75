"""A reviewer's answers about single pictures, in tables outside the bundle."""

import os
from dataclasses import dataclass
from pathlib import Path

from auditor.data.tables.reader import read_table
from auditor.data.tables.writing import write_table
from auditor.errors import InputError
from auditor.record.bundle import SPEC, Bundle
from auditor.record.evidence import Picture
from auditor.spec.places import with_real_places
from auditor.spec.text import absolute_path, loose, unguarded
from auditor.spec.yaml_tree import Node, read_tree

_KEYS = "123456789abcdefghijklmnopqrstuvwxyz"

Rows = dict[str, dict[str, str]]


@dataclass(frozen=True)
class AnswerTable:
    file: Path
    spec_key: str
    named_by_spec: bool
    """When false, the engineer must be handed the file and name it under `spec_key`."""

    def read(self) -> tuple[list[str], Rows]:
        """Return the columns beside `path`, and each picture's cells."""
        if not self.file.exists() or len(self.file.read_bytes().strip().splitlines()) < 2:
            return [], {}
        table = read_table(self.file)
        at = table.path_column()
        columns = {i: unguarded(name) for i, name in enumerate(table.columns) if i != at}
        rows: Rows = {}
        for row in table.rows:
            cells = [unguarded(cell) for cell in row.cells]
            filled = {name: cells[i] for i, name in columns.items() if cells[i]}
            rows.setdefault(cells[at], {}).update(filled)
        return list(columns.values()), rows

    def column(self, name: str) -> dict[str, str]:
        columns, rows = self.read()
        name = _spelled_as_in(columns, name)
        return {path: cells[name] for path, cells in rows.items() if name in cells}

    def save(self, picture: str, column: str, answer: str) -> None:
        """Set one cell, or clear it with an empty answer, and keep all the others."""
        columns, rows = self.read()
        column = _spelled_as_in(columns, column)
        columns = list(dict.fromkeys([*columns, column]))
        rows.setdefault(picture, {})[column] = answer
        lines = [["path", *columns]] + [
            [path, *(cells.get(name, "") for name in columns)]
            for path, cells in rows.items()
            if any(cells.values())
        ]
        if len(lines) == 1:
            self.file.unlink(missing_ok=True)  # The next run refuses a table with no rows.
            return
        write_table(self.file, lines)


def _spelled_as_in(columns: list[str], name: str) -> str:
    return name if name in columns else next((c for c in columns if loose(c) == loose(name)), name)


@dataclass(frozen=True)
class Check:
    """One question, asked of each picture in a sample."""

    title: str
    question: str
    column: str
    choices: dict[str, str]
    """Each answer, and the key that gives it."""
    pictures: list[Picture]
    on_maps: bool
    table: AnswerTable

    def answers(self) -> list[str]:
        saved = self.table.column(self.column)
        return [saved.get(picture.name, "") for picture in self.pictures]


def find_checks(bundle: Bundle) -> list[Check]:
    if (evidence := bundle.evidence) is None:
        return []
    labels = _table(bundle, ("groups", "checked_labels"), list(evidence.probes))
    judgements = _table(bundle, ("explain", "judgements"), list(evidence.to_judge))
    checks = [
        Check(
            title=f"Groups for “{name}”",
            question=f"Which group of “{name}” does this picture belong to?",
            column=name,
            choices={group: _KEYS[i : i + 1] for i, group in enumerate(probe.groups)},
            pictures=probe.to_check,
            on_maps=False,
            table=labels,
        )
        for name, probe in evidence.probes.items()
    ]
    checks += [
        Check(
            title=f"Where the model looks, for “{name}”",
            question=f"Does the highlight fall on any of these: {', '.join(task.features)}?",
            column=name,
            choices={"yes": "y", "no": "n"},
            pictures=[picture for picture in task.pictures if "gradcam" in picture.maps],
            on_maps=True,
            table=judgements,
        )
        for name, task in evidence.to_judge.items()
    ]
    return [check for check in checks if check.pictures]


def _table(bundle: Bundle, keys: tuple[str, str], columns: list[str]) -> AnswerTable:
    folder, spec_key = bundle.path.resolve(), ".".join(keys)
    if file := _named_in_spec(folder / SPEC, keys):
        table = AnswerTable(file, spec_key, named_by_spec=True)
        if _may_write(table, folder, columns):
            return table
    beside = folder.with_name(f"{folder.name}.{keys[1].replace('_', '-')}.csv")
    return AnswerTable(beside, spec_key, named_by_spec=False)


def _named_in_spec(spec: Path, keys: tuple[str, str]) -> Path | None:
    try:
        node: Node | None = with_real_places(read_tree(spec)[0])
    except InputError:
        return None
    for key in keys:
        node = node.value.get(key) if node and isinstance(node.value, dict) else None
    if node is None or node.is_null or not isinstance(node.value, str) or "\0" in node.value:
        return None
    return absolute_path(node.value, spec.parent).resolve()


def _may_write(table: AnswerTable, folder: Path, columns: list[str]) -> bool:
    """The path comes from someone else's bundle, so only a table of such answers is rewritten."""
    file = table.file
    if file.suffix.lower() != ".csv" or file.is_relative_to(folder):
        return False
    if not file.parent.is_dir() or not os.access(file.parent, os.W_OK):
        return False
    if not file.exists():
        return True
    try:
        present = {loose(name) for name in table.read()[0]}
    except (InputError, OSError):
        return False
    if not present:
        return file.stat().st_size == 0 or file.read_bytes().lstrip(b"\xef\xbb\xbf")[:4] == b"path"
    return "label" not in present and bool(present & {loose(name) for name in columns})
