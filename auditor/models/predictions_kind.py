"""`kind: predictions`: a table of outputs, for a model that we never see."""

import os
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from auditor.arrays import Floats
from auditor.data.score_tables import read_scores, text_cells
from auditor.data.tables import Table, parse_number
from auditor.errors import InputError
from auditor.models.files import model_file
from auditor.models.interface import AuditedModel, Outputs
from auditor.models.outputs import decision_rule, distinct_names
from auditor.models.reading import MULTI_LABEL, add_up, log_of_logits, log_of_probabilities
from auditor.models.score_columns import ANSWER_COLUMNS, ScoreColumns, score_columns
from auditor.record.subject import ModelInfo
from auditor.record.weights import weights_digest
from auditor.spec.schema import Spec
from auditor.spec.text import listed, loose, quoted

SUMMARY_ROWS = ("total", "sum", "mean", "average")
_NEAR_TIE = 0.011  # each may be rounded to two places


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
    found = score_columns(spec, table)
    scores = _log_probabilities(spec, table, found.values, are_logits=found.are_logits)
    if found.columns[-1] is None:  # the one column is the first class's
        scores = scores[:, ::-1]
    if spec.model.decision is None and not spec.model.is_multi_label:
        _require_same_answers(spec, table, found, scores)
    outputs = "logits" if found.are_logits else "probabilities"
    classes = distinct_names(spec, found.classes)
    info = ModelInfo(
        kind="predictions",
        name=spec.model.name,
        revision=None,
        weights_digest=weights_digest(path),
        classes=classes,
        preprocessing={"outputs": f"{outputs}, read from a table"},
        **decision_rule(spec, classes),
    )
    return PredictionsModel(info, path, _by_file(spec, table, scores))


def _log_probabilities(spec: Spec, table: Table, values: Floats, *, are_logits: bool) -> Floats:
    width, totals = values.shape[1], values.sum(axis=1)
    rounding = min(0.005 * width, 0.05) + 1e-9  # each may be rounded to two places
    paired = width == 1 or spec.model.is_multi_label
    if are_logits:
        are_shares = width > 1 and values.min() >= 0 and (abs(totals - 1) <= rounding).all()
        if are_shares and spec.model.decision:
            raise InputError(
                f"{spec.where('model', 'outputs')}: every row of {table.path} adds up to 1, so "
                "these are already probabilities. Set this key to `probabilities`."
            )
        read = partial(log_of_logits, paired=paired)
        return read(values) if paired else _in_place(read, values)
    if not paired and (abs(totals / 100 - 1) <= rounding).all():
        values /= 100
        totals /= 100
    outside = (values.min(axis=1) < 0) | (values.max(axis=1) > 1 + 1e-6)
    for row in np.flatnonzero(outside | ((not paired) & (abs(totals - 1) > rounding))):
        if outside[row] or not add_up(values[row, None])[0]:
            raise InputError(
                f"{table.where(table.rows[row])}: the values "
                f"{listed([f'{v:g}' for v in values[row]])} are not probabilities from 0 to 1"
                f"{' that add up to 1' * (not spec.model.is_multi_label)}. List the class columns, "
                "all of them and no others, in `model.classes`. For logits, set "
                "`model.outputs: logits`." + ("" if outside.any() else f" Otherwise {MULTI_LABEL}")
            )
    read = partial(log_of_probabilities, paired=paired)
    return read(values) if paired else _in_place(read, values)


def _require_same_answers(spec: Spec, table: Table, found: ScoreColumns, scores: Floats) -> None:
    """A table may hold the answers that shipped, and those may come from a threshold."""
    present = (table.find(name) for name in ANSWER_COLUMNS)
    column = next((c for c in present if c is not None and c not in found.columns), None)
    if column is None:
        return
    answers, largest = list(map(loose, text_cells(table, column))), scores.argmax(axis=1).tolist()
    if any(
        (parse_number(answer) or 0) % 1 for answer in set(answers) - {*map(loose, found.classes)}
    ):
        return  # It holds a probability, and no answer.
    # An answer that is no class's name, such as 1 or yes, means the class that it mostly goes with.
    pairs = Counter(zip(answers, largest, strict=True))
    meanings = {answer: meant for (answer, meant), _ in reversed(pairs.most_common())}
    meanings |= {loose(name): place for place, name in enumerate(found.classes)}
    for row, answer, top, logs in zip(table.rows, answers, largest, scores, strict=True):
        if answer and np.exp(logs[top]) - np.exp(logs[meanings[answer]]) > _NEAR_TIE:
            raise InputError(
                f"{spec.where('model', 'decision')}: at {table.where(row, column)}, the answer "
                f"{quoted(answer)} does not follow from the largest score, which is that of "
                f"{quoted(found.classes[top])}. State the threshold that ships, as `decision: "
                "{positive: CLASS, threshold: 0.4}`. If the largest score wins, remove that column."
            )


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
