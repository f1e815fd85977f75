"""Columns of 0 and 1 that are named after the classes may be the truth, and not the answers."""

import json
import os
import re
from dataclasses import dataclass

from auditor.arrays import Ints
from auditor.data.cells import mark_of
from auditor.data.dataset import UNKNOWN, AuditData
from auditor.data.tables.reader import Table, parse_number
from auditor.errors import InputError
from auditor.models.kinds.score_columns import ScoreColumns, leftover_columns
from auditor.models.outputs.heads import head_of
from auditor.spec.schema import Join, Spec
from auditor.spec.text import listed, loose


@dataclass(frozen=True)
class HardAnswers:
    table: Table
    scores: ScoreColumns
    rows: dict[str, int]
    """By the real path of each image."""

    def require_no_truth(self, spec: Spec, data: AuditData) -> None:
        """Raise InputError where another column could hold the model's answers."""
        table, classes = self.table, self.scores.classes
        own = {n: column for n, column in enumerate(self.scores.columns) if column is not None}
        names = [table.columns[column] for column in own.values()]
        rows = [self.rows[os.path.realpath(path)] for path in data.audit.paths]
        truth = head_of(spec).marks(data.audit.labels, len(classes))

        def cells(column: int) -> list[str]:
            every = table.values(column)
            return [every[row] for row in rows]

        is_true = [
            _says(cells(column), truth[:, n]) and 1 in truth[:, n] for n, column in own.items()
        ]
        others = [
            table.columns[column]
            for column in (
                [] if spec.data.columns.scores else leftover_columns(spec, table, own.values())
            )
            if _could_be_answers(table.columns[column], cells(column), classes, any(is_true), spec)
            and not _is_truth(table.columns[column], cells(column), classes, truth)
        ]
        if both := [name for name in names if name in _label_columns(spec, table, data)]:
            problem = f"{listed(both)} would be read as both the truth and the model's scores."
            problem += head_of(spec).label_column_hint
        elif others:
            problem = f"{listed(names)} may hold the truth, and not the model's answers."
        else:
            return
        if others:
            problem += f" These columns are left over: {listed(others)}."
        example = {
            classes[n]: next((name for name in others if _holds(name, classes[n])), "COLUMN")
            for n in list(own)[:30]
        }
        raise InputError(
            f"{spec.where('model', 'file')}: in {table.path}, {problem} Name the column of each "
            "class's scores or answers, as in data.columns: "
            f"{{scores: {json.dumps(example, ensure_ascii=False)}}}."
        )


def _label_columns(spec: Spec, table: Table, data: AuditData) -> set[str]:
    """Those that gave the labels, if this file is also one of the data's tables."""
    joined = (join.table if isinstance(join, Join) else join for join in spec.data.join)
    files = [spec.data.audit, spec.data.audit / table.path.name, *joined]
    if table.path.resolve() not in (file.resolve() for file in files):
        return set()
    same = (reading for reading in data.tables if reading.name == table.path.name)
    return {c.name for reading in same for c in reading.columns if c.role == "label"}


def _says(cells: list[str], truth: Ints) -> bool:
    marks = {cell: mark_of(cell) if (n := parse_number(cell)) is None else n for cell in set(cells)}
    return all(marks[c] == mark for c, mark in zip(cells, truth, strict=True) if mark != UNKNOWN)


def _holds(text: str, name: str) -> bool:
    return re.sub(r"[\W_]", "", loose(name)) in re.sub(r"[\W_]", "", loose(text))


def _could_be_answers(
    name: str, cells: list[str], classes: list[str], is_perfect: bool, spec: Spec
) -> bool:
    """Beside scores that are never wrong, any column of numbers or codes could be."""
    values = set(cells) - {""}
    are_numbers = any(mark_of(v) is not None or parse_number(v) is not None for v in values)
    parts = {loose(part) for value in values for part in re.split(r"[|;,]", value)}
    if not parts.isdisjoint(map(loose, classes)):
        return True
    if is_perfect:
        return are_numbers or 1 < len(values) <= head_of(spec).most_answer_codes(len(classes))
    words = loose(re.sub(r"\W|(?<=[a-z])(?=[A-Z])", " ", name))
    return are_numbers and any(f" {loose(own)} " in f" {words} " for own in classes)


def _is_truth(name: str, cells: list[str], classes: list[str], truth: Ints) -> bool:
    """A column that repeats the truth changes no figure, whichever way it is read."""
    if any(_holds(name, own) and _says(cells, truth[:, n]) for n, own in enumerate(classes)):
        return True
    named = [set(map(loose, re.split(r"[|;,]", cell))) for cell in cells]
    return all(
        _says([str(int(loose(own) in parts)) for parts in named], truth[:, n])
        for n, own in enumerate(classes)
    )
