"""Which columns of a table of predictions hold the classes' scores."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from auditor.arrays import Floats
from auditor.data.tables.reader import ANSWER_COLUMNS, Table, parse_number
from auditor.errors import InputError
from auditor.models.outputs.heads import SUM_ROUNDING, are_whole, head_of
from auditor.spec.schema import Spec
from auditor.spec.text import did_you_mean, listed, loose, quoted

# Columns that such tables often carry beside the classes.
_COUNTERS = ("", "id", "index", "Unnamed: 0", "label", "target", "y", "y_true", "split")
_OTHER_COLUMNS = (*ANSWER_COLUMNS, "confidence", "notes", "note", "comment", "comments")
_PREFIXES = ("", "p_", "prob_", "proba_", "probability_", "score_", "logit_")


@dataclass(frozen=True)
class ScoreColumns:
    classes: list[str]
    columns: list[int | None]
    """With two classes, one column is enough."""
    values: Floats
    """Rows by the columns that are there."""
    are_logits: bool
    may_be_truth: bool = False
    """Some hold only 0 and 1, and nothing in their names says that they are scores."""


def score_columns(spec: Spec, table: Table, path: int) -> ScoreColumns:
    where, names = spec.where("model", "classes"), _classes(spec, table, path)
    if spec.data.columns.scores:
        return _stated(spec, table, names)
    found = {prefix: [table.find(prefix + name) for name in names] for prefix in _PREFIXES}
    fewest = min(columns.count(None) for columns in found.values())
    prefixes = [prefix for prefix in found if found[prefix].count(None) == fewest]
    if len(names) - fewest < head_of(spec).fewest_outputs(len(names)):
        missing = [n for n, column in zip(names, found[prefixes[0]], strict=True) if column is None]
        taken = {path, *found[prefixes[0]]}
        others = [name for column, name in enumerate(table.columns) if column not in taken]
        raise InputError(
            f"{where}: {table.path} has no column for {listed(missing)}."
            f"{did_you_mean(missing[0], others)} Its other columns are {listed(others)}. "
            "Name each column of probabilities after its class, or give them in the spec, as in "
            f"data.columns: {{scores: {{{missing[0]}: COLUMN}}}}."
        )
    prefix = _choose_prefix(spec, table, {prefix: found[prefix] for prefix in prefixes})
    columns = found[prefix]
    if len(set(columns)) < len(columns):
        raise InputError(f"{where}: two classes share a column of {table.path}. Give each its own.")
    stated = spec.model.outputs
    are_logits = stated == "logits" if stated else prefix == "logit_"
    values = _values(table, columns)
    scores = ScoreColumns(names, columns, values, are_logits, not prefix and _has_flags(values))
    taken = {path, *(column for columns in found.values() for column in columns)}
    _require_no_strays(spec, table, scores, prefix, taken)
    return scores


def leftover_columns(spec: Spec, table: Table, scores: Iterable[int]) -> list[int]:
    """Those that neither the spec nor a usual name gives a role."""
    data, taken = spec.data, {table.path_column(spec.data.columns.path), *scores}
    declared = [data.columns.label or "", data.split.column if data.split else "", *data.quote]
    known = _known(spec, *declared, *data.ignore)
    return [
        n for n, name in enumerate(table.columns) if n not in taken and loose(name) not in known
    ]


def _stated(spec: Spec, table: Table, names: list[str]) -> ScoreColumns:
    where, stated = spec.where("data", "columns", "scores"), spec.data.columns.scores
    columns = [table.column(stated[name]) if name in stated else None for name in names]
    needed = max(head_of(spec).fewest_outputs(len(names)), len(stated))
    if stated.keys() - set(names) or len(set(columns) - {None}) < needed:
        raise InputError(
            f"{where}: give each of the model's classes a column of its own. They are "
            f"{listed(names)}, and this names {listed(stated)}."
        )
    outputs, values = spec.model.outputs, _values(table, columns)
    said = all("logit" in loose(column) for column in stated.values())
    are_logits = outputs == "logits" if outputs else said
    return ScoreColumns(names, columns, values, are_logits, _has_flags(values))


def _has_flags(values: Floats) -> bool:
    return any(((column == 0) | (column == 1)).all() for column in values.T)


def _classes(spec: Spec, table: Table, path: int) -> list[str]:
    names = spec.model.named_classes or list(spec.data.columns.scores) or None
    if names is None:
        others = _known(spec, *_OTHER_COLUMNS)
        names = [
            name for n, name in enumerate(table.columns) if n != path and loose(name) not in others
        ]
    if len(names) < head_of(spec).fewest_classes or len(set(names)) < len(names):
        raise InputError(
            f"{spec.where('model', 'classes')}: {table.path} needs a column of probabilities for "
            f"each of two or more classes, each with its own name. Its columns are "
            f"{listed(table.columns)}. If one column stands for two classes, list both in "
            "`classes`."
        )
    return names


def _known(spec: Spec, *more: str) -> set[str]:
    return {*map(loose, [*_COUNTERS, *more, *spec.data.attributes, spec.data.unit or ""])}


def _values(table: Table, columns: list[int | None]) -> Floats:
    return table.numbers([column for column in columns if column is not None])


def _choose_prefix(spec: Spec, table: Table, sets: dict[str, list[int | None]]) -> str:
    if "logit_" in sets and (spec.model.outputs == "logits" or len(sets) == 1):
        return "logit_"
    if "" in sets and len(sets) > 1 and are_whole(_values(table, sets[""])):
        del sets[""]  # Beside scores, a column of 0 and 1 for each class is the truth.
    first, *rest = [prefix for prefix in sets if prefix != "logit_"] or ["logit_"]
    for other in rest:
        ours, theirs = _values(table, sets[first]), _values(table, sets[other])
        if not np.allclose(ours, theirs, atol=SUM_ROUNDING):
            both = [table.columns[c] for p in (first, other) for c in sets[p] if c is not None]
            raise InputError(
                f"{spec.where('model', 'file')}: {table.path} has two sets of scores for the "
                f"classes, and they differ: {listed(both)}. Keep the set that ships."
            )
    return first


def _require_no_strays(
    spec: Spec, table: Table, scores: ScoreColumns, prefix: str, taken: set[int | None]
) -> None:
    """A score that no class takes would count for another class, or hide the true scores."""
    head, values, is_lone = head_of(spec), scores.values, None in scores.columns
    # Columns of only 0 and 1 may be the truth, and then even `confidence` may be the score.
    are_hard = are_whole(values)
    known = _known(spec) if are_hard else _known(spec, *_OTHER_COLUMNS)

    def could_be_scores(column: int) -> bool:
        if not (is_lone or are_hard or loose(table.columns[column]).startswith(prefix[:-1])):
            return False
        numbers = np.array([parse_number(cell) for cell in table.values(column)], dtype=float)
        given = numbers[~np.isnan(numbers)]
        if not given.any() or len(given) < len(numbers) / 2:
            return False
        return head.is_stray_score(numbers, values, are_logits=scores.are_logits, is_lone=is_lone)

    strays = [
        name
        for column, name in enumerate(table.columns)
        if column not in taken and loose(name) not in known and could_be_scores(column)
    ]
    if not strays:
        return
    lacking = ""
    if is_lone:
        name = scores.classes[scores.columns.index(None)]
        lacking = f" No column is named after {quoted(name)}.{did_you_mean(name, strays)}"
    raise InputError(
        f"{spec.where('model', 'classes')}: {table.path} has columns of scores that fit no class: "
        f"{listed(strays)}.{lacking} List every class of the model in `classes`, and name each "
        "column after its class. If a column holds something else, name those of the scores, as in "
        f"data.columns: {{scores: {{{scores.classes[-1]}: COLUMN}}}}."
    )
