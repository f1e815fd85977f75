"""What the record must not keep for ten years: a tiny group's results, and absolute paths."""

from collections import Counter
from typing import Any

import numpy as np

from auditor.record.base import Estimate, Part
from auditor.record.explanations import GradCamMetrics
from auditor.record.groups import Attribute, Cell, GroupSummary
from auditor.record.phrases import names
from auditor.record.robustness import ClassRobustness
from auditor.record.schema import Measurements
from auditor.spec.places import without_folders
from auditor.stats.explanation_metrics import MapCounts, gradcam_metrics

WITHHELD = "Withheld: this group is small enough to identify people."
_MAP_COUNTS = ("on_features", "wrong_on_features", "features_found")


def withhold(measurements: Measurements) -> Measurements:
    """No rule reads what goes: the figures that rules judge leave tiny groups out already."""
    kept: Measurements = _withheld(measurements)
    each = kept.by_label()
    exposed = [a.name for own in each for a in own.attributes if _follows_from_totals(a, own)]
    exposed += [name for own in each for row in own.robustness for name in _falls_left_over(row)]
    if exposed := list(dict.fromkeys(exposed)):
        warning = (
            f"In {names(exposed)}, the result of a group that is too small to judge is withheld, "
            "but follows from the totals. If that could identify someone, merge the group with "
            "another under `data.values`, and audit again before anyone signs."
        )
        return kept.model_copy(update={"warnings": [*kept.warnings, warning]})
    return kept


def _withheld(value: Any) -> Any:
    """Go through every part, so that recounts and the previous audit are covered too.

    What the user typed into the spec, such as the policy, is no Part and stays as typed.
    """
    match value:
        case str():
            return without_folders(value)
        case list():
            return [_withheld(item) for item in value]
        case dict():
            return {key: _withheld(item) for key, item in value.items()}
        case Cell(too_small=True) if value.n:
            nothing = {"recall": None, "low": None, "high": None, "reason": WITHHELD}
            value = value.model_copy(update=nothing | {"measures": None})
        case GroupSummary(too_small=True) if value.n:
            value = value.model_copy(update={"accuracy": Estimate.undefined(WITHHELD)})
        case GradCamMetrics() if any(cell.too_small for cell in value.cells):
            value = _without_small_cells(value)
    if isinstance(value, Part):
        return value.model_copy(update={key: _withheld(item) for key, item in value})
    return value


def _without_small_cells(maps: GradCamMetrics) -> GradCamMetrics:
    """M1 to M3 are sums and differences of the cells, so they are worked out again."""
    classes = list(dict.fromkeys(cell.class_ for cell in maps.cells))
    groups = list(dict.fromkeys(cell.group for cell in maps.cells))
    counts = np.zeros((3, len(classes), len(groups)), dtype=np.int64)
    for cell in (cell for cell in maps.cells if not cell.too_small):
        at = slice(None), classes.index(cell.class_), groups.index(cell.group)
        counts[at] = cell.examined, cell.on_features or 0, cell.wrong_on_features or 0
    again = gradcam_metrics(counts=MapCounts(*counts))
    lacking = "No class has maps on the features in two groups that are large enough to judge."
    blank = dict.fromkeys(_MAP_COUNTS)
    return maps.model_copy(
        update={
            **again.model_dump(include={"m1", "m2", "m3"}),
            "reason": lacking if again.m3 is None else None,
            "cells": [c.model_copy(update=blank) if c.too_small else c for c in maps.cells],
            "notes": [*maps.notes, "M1 to M3 leave out the groups that are too small to judge."],
        }
    )


def _falls_left_over(row: ClassRobustness) -> list[str]:
    """The attributes in which a tiny group is all that the class's sample leaves over."""
    trial, shown = row.trials[0], Counter[str]()
    for group in trial.groups:
        shown[group.attribute] += group.n
    return [tiny.attribute for tiny in row.too_small if shown[tiny.attribute] + tiny.n == trial.n]


def _follows_from_totals(attribute: Attribute, measurements: Measurements) -> bool:
    """Whether a tiny cell is all that a class's, or a group's, published total leaves over.

    Withholding a second cell would not help, because the gap and the worst group give it back,
    and the gate needs those.
    """
    tiny = [cell for cell in attribute.cells if cell.too_small and cell.n]
    left_over = Counter({row.class_: row.n for row in measurements.performance.classes})
    for cell in attribute.cells:
        left_over[cell.class_] -= 0 if cell.too_small else cell.n
    in_group = Counter(cell.group for cell in tiny)
    judged = {group.name for group in attribute.groups if not group.too_small}
    return any(
        left_over[cell.class_] == cell.n or (cell.group in judged and in_group[cell.group] == 1)
        for cell in tiny
    )
