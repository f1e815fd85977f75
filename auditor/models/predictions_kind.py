"""`kind: predictions`: a table of outputs, for a model that we never see."""

import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from scipy.special import log_softmax

from auditor.arrays import Floats
from auditor.data.score_tables import read_scores
from auditor.data.tables import Table
from auditor.errors import InputError
from auditor.models.files import model_file
from auditor.models.interface import AuditedModel, Outputs
from auditor.models.outputs import distinct_names, log_of_probabilities
from auditor.record.subject import ModelInfo
from auditor.record.weights import weights_digest
from auditor.spec.schema import Spec
from auditor.spec.text import listed, loose, quoted

# Columns that such tables often carry beside the classes.
OTHER_COLUMNS = (
    *("", "id", "index", "Unnamed: 0", "label", "target", "y", "y_true", "split", "confidence"),
    *("prediction", "predicted", "pred", "y_pred", "notes", "note", "comment", "comments"),
)
SUMMARY_ROWS = ("total", "sum", "mean", "average")
PREFIXES = ("", "p_", "prob_", "proba_", "probability_", "score_", "logit_")


class PredictionsModel(AuditedModel):
    why_no_pixels = "The model is known only by a table of its predictions, so it cannot be run."
    why_no_gradients = "The model is known only by a table of its predictions, with no gradients."
    fingerprint = None  # two copies of a picture may have different rows, and reading is quick

    def __init__(self, info: ModelInfo, table: Path, rows: dict[str, Floats]) -> None:
        self.info, self._table, self._rows = info, table, rows

    def covers(self, path: Path) -> bool:
        return os.path.realpath(path) in self._rows

    def run(self, paths: Sequence[Path]) -> Outputs:
        if missing := [path for path in paths if not self.covers(path)]:
            raise InputError(
                f"{self._table} has no row for {missing[0]}. Every audited image needs one, "
                "with its path written from the table's folder or as in the data."
            )
        return Outputs(np.stack([self._rows[os.path.realpath(path)] for path in paths]), None)


def load(spec: Spec) -> PredictionsModel:
    path = model_file(spec)
    table = read_scores(path, encoding=spec.data.encoding)
    last = table.rows[-1].cells[table.path_column()]
    if len(table.rows) > 1 and loose(last) in SUMMARY_ROWS:
        table = replace(table, rows=table.rows[:-1])
    names, columns = _class_columns(spec, table)
    present = [column for column in columns if column is not None]
    scores = _log_probabilities(spec, table, table.numbers(present))
    if columns[-1] is None:  # the one column is the first class's
        scores = scores[:, ::-1]
    info = ModelInfo(
        kind="predictions",
        name=spec.model.name,
        revision=None,
        weights_digest=weights_digest(path),
        classes=distinct_names(spec, names),
        preprocessing={"outputs": f"{spec.model.outputs or 'probabilities'}, read from a table"},
        decision=spec.model.decision,
    )
    return PredictionsModel(info, path, _by_file(spec, table, scores))


def _class_columns(spec: Spec, table: Table) -> tuple[list[str], list[int | None]]:
    """Return the classes and their columns. With two classes, one column is enough."""
    where, names = spec.where("model", "classes"), spec.model.classes
    path_column = table.path_column()
    if names is None:
        others = {*map(loose, [*OTHER_COLUMNS, *spec.data.attributes, spec.data.unit or ""])}
        names = [
            name
            for position, name in enumerate(table.columns)
            if position != path_column and loose(name) not in others
        ]
    if len(names) < 2 or len(set(names)) < len(names):
        raise InputError(
            f"{where}: {table.path} needs a column of probabilities for each of two or more "
            f"classes, each with its own name. Its columns are {listed(table.columns)}. "
            "If one column stands for two classes, list both in `classes`."
        )
    found = ([table.find(prefix + name) for name in names] for prefix in PREFIXES)
    columns = min(found, key=lambda columns: columns.count(None))
    missing = [name for name, column in zip(names, columns, strict=True) if column is None]
    if len(missing) > (len(names) == 2):
        raise InputError(
            f"{where}: {table.path} has no column for {listed(missing)}. Its columns are "
            f"{listed(table.columns)}. Name each column of probabilities after its class."
        )
    if len(set(columns)) < len(columns):
        raise InputError(f"{where}: two classes share a column of {table.path}. Give each its own.")
    return names, columns


def _log_probabilities(spec: Spec, table: Table, values: Floats) -> Floats:
    width = values.shape[1]
    if spec.model.outputs == "logits":
        logits = np.hstack([-values / 2, values / 2]) if width == 1 else values
        return _in_place(partial(log_softmax, axis=1), logits)
    rounding = min(0.005 * width, 0.05) + 1e-9  # each may be rounded to two places
    if width > 1 and (abs(values.sum(axis=1) / 100 - 1) <= rounding).all():
        values /= 100
    wrong = ((values < 0) | (values > 1 + 1e-6)).any(axis=1)
    if width > 1:
        wrong |= abs(values.sum(axis=1) - 1) > rounding
    if wrong.any():
        row = int(wrong.argmax())
        raise InputError(
            f"{table.where(table.rows[row])}: the values {listed([f'{v:g}' for v in values[row]])} "
            "are not probabilities from 0 to 1 that add up to 1. List the class columns, all of "
            "them and no others, in `model.classes`. For logits, set `model.outputs: logits`. "
            "A multi-label model cannot be audited."
        )
    return log_of_probabilities(values) if width == 1 else _in_place(log_of_probabilities, values)


def _in_place(change: Callable[[Floats], Floats], values: Floats) -> Floats:
    """A few rows at a time, since the table can take gigabytes."""
    for rows in np.array_split(values, len(values) // 1000 + 1):
        rows[:] = change(rows)
    return values


def _by_file(spec: Spec, table: Table, scores: Floats) -> dict[str, Floats]:
    column, audit = table.path_column(), spec.data.audit
    # One folder holds for the whole table: its own, unless more of the paths fit the data's.
    roots = [table.images, spec.data.images or (audit if audit.is_dir() else audit.parent)]
    sample = table.values(column)[:: max(1, len(table.rows) // 200)]
    table = max(
        (replace(table, images=root) for root in dict.fromkeys(roots)),
        key=lambda rooted: sum(os.path.isfile(rooted.image_path(name)) for name in sample),  # noqa: PTH113
    )
    rows: dict[str, Floats] = {}
    for row, row_scores in zip(table.rows, scores, strict=True):
        name = row.cells[column]
        if not name or "\0" in name:
            raise InputError(f"{table.where(row, column)}: the row names no image. Give its path.")
        earlier = rows.setdefault(os.path.realpath(table.image_path(name)), row_scores)
        if earlier is not row_scores and abs(np.exp(earlier) - np.exp(row_scores)).max() > 1e-4:
            raise InputError(
                f"{table.where(row)}: {quoted(name)} has other probabilities in an earlier row. "
                "Keep one."
            )
    return rows
