"""`kind: predictions`: a table of outputs, for a model that we never see."""

import csv
import os
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from scipy.special import log_softmax

from auditor.arrays import Floats
from auditor.data.dataset import AuditData
from auditor.data.tables.packed_pictures import read_packed_pictures
from auditor.data.tables.reader import ANSWER_COLUMNS, Table, parse_number
from auditor.data.tables.score_tables import read_scores
from auditor.errors import InputError
from auditor.models.errors import MULTI_LABEL, blamed_on_input
from auditor.models.interface import AuditedModel, Outputs
from auditor.models.keys import model_file
from auditor.models.kinds.score_columns import ScoreColumns, score_columns
from auditor.models.kinds.truth_as_scores import HardAnswers
from auditor.models.outputs.heads import head_of
from auditor.models.outputs.identity import distinct_names, output_names
from auditor.models.outputs.reading import add_up, log_of_logits, log_of_probabilities
from auditor.record.subject import ModelInfo
from auditor.record.tables import ColumnReading, Role, TableReading
from auditor.record.tracker_folder import IMAGES
from auditor.record.weights import weights_digest
from auditor.spec.schema import Spec
from auditor.spec.text import from_file_name, listed, loose, quoted

SUMMARY_ROWS = ("total", "sum", "mean", "average")
_NEAR_TIE = 0.011  # each may be rounded to two places
_TIE = 1e-8  # an exact tie goes to the answer that shipped
_MASKED = -1e6
"""Stands for a logit of minus infinity. A higher floor would tie real scores."""


class PredictionsModel(AuditedModel):
    why_no_pixels = "The model is known only by a table of its predictions, so it cannot be run."
    why_no_gradients = (
        "The audit cannot look inside the model, because it was given only a table of the model's "
        "answers, with no gradients."
    )
    fingerprint = None  # two copies of a picture may have different rows, and reading is quick
    table_reading: TableReading | None = None
    hard_answers: HardAnswers | None = None

    def __init__(self, info: ModelInfo, table: Path, rows: dict[str, Floats]) -> None:
        self.info, self._table, self._rows = info, table, rows

    def covers(self, path: Path) -> bool:
        return os.path.realpath(path) in self._rows

    def checked_against(self, spec: Spec, data: AuditData) -> AuditData:
        """Check the table against the truth, and add how it was read to the data's tables."""
        if self.hard_answers:
            self.hard_answers.require_no_truth(spec, data)
        if self.table_reading is None:
            return data
        used = len({os.path.realpath(path) for path in data.audit.paths})
        reading = self.table_reading.model_copy(update={"rows_used": used, "images": used})
        return replace(data, tables=[*data.tables, reading])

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
    path_column = table.path_column(spec.data.columns.path)
    if len(table.rows) > 1 and loose(table.rows[-1].cells[path_column]) in SUMMARY_ROWS:
        table = replace(table, rows=table.rows[:-1])
    found = score_columns(spec, table, path_column)
    scores = _log_probabilities(spec, table, found.values, are_logits=found.are_logits)
    if found.columns[-1] is None:  # the one column is the first class's
        scores = scores[:, ::-1]
    roles: dict[int | None, Role] = dict.fromkeys(found.columns, "score")
    present = (table.find(name) for name in ANSWER_COLUMNS)
    column = next((c for c in present if c is not None and c not in found.columns), None)
    if column is not None and head_of(spec).largest_wins:
        roles[column] = _checked_answers(spec, table, column, found, scores)
    roles[path_column] = "path"
    outputs = "logits" if found.are_logits else "probabilities"
    classes = distinct_names(spec, found.classes)
    rule = head_of(spec).decision_rule(classes)
    info = _info(spec, path, classes, f"{outputs}, read from a table", **rule)
    rows = _by_file(spec, table, path_column, scores)
    model = PredictionsModel(info, path, {file: scores[row] for file, row in rows.items()})
    model.hard_answers = HardAnswers(table, found, rows) if found.may_be_truth else None
    model.table_reading = TableReading(
        name=from_file_name(path.name),
        use="predictions",
        rows=len(table.rows),
        rows_used=len(rows),
        images=len(rows),
        columns=[
            ColumnReading(name=name, role=roles.get(n, "unused"))
            for n, name in enumerate(table.columns)
            if name
        ],
    )
    return model


def load_tracked(spec: Spec, file: Path) -> PredictionsModel:
    """Read the outputs that a tracker kept at t*."""
    where, table = spec.where("model", "checkpoints"), file.with_name(IMAGES)
    if spec.model.outputs == "probabilities":
        raise InputError(f"{spec.where('model', 'outputs')}: a tracker keeps logits. Remove this.")
    with blamed_on_input(where, f"{file.parent} is damaged", "Copy the tracker's folder again."):
        scores = log_softmax(np.load(file, allow_pickle=False).astype(np.float64), axis=1)
        scores = np.maximum(scores, _MASKED)
        with table.open(encoding="utf-8", errors="surrogateescape", newline="") as lines:
            # An image that was drawn twice in a step counts as it was last seen.
            rows = dict(zip((row["id"] for row in csv.DictReader(lines)), scores, strict=True))
    if all(name.isdigit() or not name for name in rows):
        raise InputError(
            f"{where}: the tracker was not given the images' paths, so its outputs cannot be "
            "matched to files. Set `kind` and `name` to audit its weights, or train with "
            "`update(logits, labels, paths)`."
        )
    root = _root(spec, list(rows))
    classes = distinct_names(spec, output_names(spec, None, scores.shape[1]))
    outputs = "logits, as a tracker kept them during training"
    info = _info(spec, file, classes, outputs, decision=spec.model.decision)
    by_file = {os.path.realpath(root / name): row for name, row in rows.items()}
    return PredictionsModel(info, table, by_file)


def _root(spec: Spec, names: list[str]) -> Path:
    """Return the folder that relative paths start from: the one under which most are found."""
    audit, sample = spec.data.audit, names[:: max(1, len(names) // 200)]
    roots = [spec.data.images or audit, audit.parent, spec.folder, Path.cwd()]
    return max(roots, key=lambda root: sum(os.path.isfile(root / name) for name in sample))  # noqa: PTH113


def _info(spec: Spec, file: Path, classes: list[str], outputs: str, **rule: Any) -> ModelInfo:
    return ModelInfo(
        kind="predictions",
        name=spec.model.name,
        revision=None,
        weights_digest=weights_digest(file),
        classes=classes,
        preprocessing={"outputs": outputs},
        **rule,
    )


def _log_probabilities(spec: Spec, table: Table, values: Floats, *, are_logits: bool) -> Floats:
    head, width, totals = head_of(spec), values.shape[1], values.sum(axis=1)
    rounding = min(0.005 * width, 0.05) + 1e-9  # each may be rounded to two places
    paired = head.is_paired(width)
    if are_logits:
        are_shares = width > 1 and values.min() >= 0 and (abs(totals - 1) <= rounding).all()
        if are_shares and spec.model.decision:
            raise InputError(
                f"{spec.where('model', 'outputs')}: every row of {table.path} adds up to 1, so "
                "these are already probabilities. Set this key to `probabilities`."
            )
        return _logs(log_of_logits, values, paired=paired)
    if not paired and (abs(totals / 100 - 1) <= rounding).all():
        values /= 100
        totals /= 100
    outside = (values.min(axis=1) < 0) | (values.max(axis=1) > 1 + 1e-6)
    for row in np.flatnonzero(outside | ((not paired) & (abs(totals - 1) > rounding))):
        if outside[row] or not add_up(values[row, None])[0]:
            raise InputError(
                f"{table.where(table.rows[row])}: the values "
                f"{listed([f'{v:g}' for v in values[row]])} are not {head.probabilities_in_words}. "
                "List the class columns, all of them and no others, in `model.classes`. For "
                "logits, set `model.outputs: logits`."
                + ("" if outside.any() else f" Otherwise {MULTI_LABEL}")
            )
    return _logs(log_of_probabilities, values, paired=paired)


def _checked_answers(
    spec: Spec, table: Table, column: int, found: ScoreColumns, scores: Floats
) -> Role:
    """A table may hold the answers that shipped, and those may come from a threshold."""
    answers, largest = list(map(loose, table.values(column))), scores.argmax(axis=1).tolist()
    if any(
        (parse_number(answer) or 0) % 1 for answer in set(answers) - {*map(loose, found.classes)}
    ):
        return "unused"  # It holds a probability, and no answer.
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
        if answer and logs[top] - logs[meanings[answer]] < _TIE:
            logs[meanings[answer]] = logs[top] + _TIE * ((logs > logs[top] - _TIE).sum() > 1)
    return "answer"


def _logs(read: Callable[..., Floats], values: Floats, *, paired: bool) -> Floats:
    if paired:
        return read(values, paired=True)
    # In place and a few rows at a time, since the table can take gigabytes.
    for rows in np.array_split(values, len(values) // 1000 + 1):
        rows[:] = read(rows, paired=False)
    return values


def _by_file(spec: Spec, table: Table, column: int, scores: Floats) -> dict[str, int]:
    """By the real path of each image, its row."""
    audit = spec.data.audit
    # One folder holds for the whole table: its own, unless more of the paths fit the data's.
    roots = [table.images, spec.data.images or (audit if audit.is_dir() else audit.parent)]
    sample = sorted(table.values(column))[:: max(1, len(table.rows) // 200)]
    packed = read_packed_pictures(audit)
    rooted = [replace(table, images=root) for root in dict.fromkeys(roots)]
    finder = max(
        [packed, *rooted] if packed else rooted,
        key=lambda each: sum(os.path.isfile(each.image_path(name)) for name in sample),  # noqa: PTH113
    )
    rows: dict[str, int] = {}
    for n, row in enumerate(table.rows):
        name = row.cells[column]
        if not name or "\0" in name:
            raise InputError(f"{table.where(row, column)}: the row names no image. Give its path.")
        earlier = rows.setdefault(os.path.realpath(finder.image_path(name)), n)
        if earlier != n and abs(np.exp(scores[earlier]) - np.exp(scores[n])).max() > 1e-4:
            raise InputError(
                f"{table.where(row)}: {quoted(name)} has other probabilities in an earlier row. "
                "Keep one."
            )
    return rows
