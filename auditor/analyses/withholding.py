"""What the record must not keep for ten years: a tiny group's results, and absolute paths."""

from functools import partial
from typing import Any, TypeVar

import numpy as np

from auditor.instruments.vocabulary import normal_form
from auditor.record.base import Estimate, rewritten
from auditor.record.explanations import GradCamMetrics
from auditor.record.findings import ConceptTest, Finding, Pattern
from auditor.record.groups import COVERS, Attribute, Cell, GroupSummary, has_no_value
from auditor.record.phrases import quoted
from auditor.record.previous import PreviousAudit
from auditor.record.robustness import ClassRobustness
from auditor.record.schema import Measurements
from auditor.record.subject import ProblemTerms
from auditor.spec.places import without_folders
from auditor.spec.settings import GroupSettings
from auditor.stats.explanation_metrics import MapCounts, gradcam_metrics

WITHHELD = "Withheld: this group is small enough to identify people."
BOXES_WITHHELD = (
    "Figures of boxes by these groups are withheld, since one group has very few objects or boxes "
    "of this class. They would give its result away."
)
_ADD_IMAGES = "Add images of the small group."
_MAP_COUNTS = ("on_features", "wrong_on_features", "features_found")
_MIN_SIZE = GroupSettings().min_size
_Audit = TypeVar("_Audit", bound=Measurements | PreviousAudit)


def withhold(measurements: Measurements, min_size: int = _MIN_SIZE) -> Measurements:
    """Withholding passes no rule: groups' figures leave tiny ones out, and effects only widen."""
    terms, previous = measurements.model.problems(), measurements.previous
    own = _without_box_counts(measurements.model_copy(update={"previous": None}), terms)
    previous = previous and _without_box_counts(previous, terms)
    measurements = own.model_copy(update={"previous": previous})
    covers = {
        (attribute.name, cell.class_, cell.group)
        for attribute in measurements.attributes
        for cell in attribute.cells
        if cell.covers
    }
    tiny: dict[str, list[Cell]] = {name: [] for name in measurements.declared_attributes}
    tiny |= {a.name: [c for c in a.cells if c.too_small] for a in measurements.attributes}
    change = partial(_withheld, covers=covers, tiny=tiny, min_size=min_size)
    kept: Measurements = rewritten(measurements, change)
    return kept


def _withheld(
    value: Any, covers: set[tuple[str, str, str]], tiny: dict[str, list[Cell]], min_size: int
) -> Any:
    """This sees every part, those of recounts and of the previous audit too."""
    match value:
        case str():
            return without_folders(value)
        case Attribute() if not any(group.covers for group in value.groups):
            return _without_uncovered(value)
        case Cell(too_small=True) if value.n:
            return _blank(value, WITHHELD)
        case GroupSummary(too_small=True) if value.n:
            return value.model_copy(update={"accuracy": Estimate.undefined(WITHHELD)})
        case GradCamMetrics() if any(cell.too_small for cell in value.cells):
            return _without_small_cells(value)
        case ClassRobustness():
            return _without_covers(value, covers)
        case Finding(pattern=Pattern(source="metadata", key=key)):
            for name, cells in tiny.items():
                if key.startswith(f"{name} = "):
                    return _without_tiny_sides(value, cells, min_size)
    return value


def _without_box_counts(audit: _Audit, terms: dict[str, ProblemTerms]) -> _Audit:
    """A group's right boxes are as many as its found objects. So the boxes' cells, even their
    sizes, would undo the objects' cover. What one count withholds, no other may give."""
    thin: dict[str, set[str]] = {own.class_: set() for own in terms.values() if own.case == "box"}
    for name, label in audit.labels.items():
        if name in terms and terms[name].class_ in thin:
            recounted = [each for recount in label.recounts for each in recount.attributes]
            thin[terms[name].class_] |= {
                attribute.name
                for attribute in (*label.attributes, *recounted)
                if any(c.too_small and c.n and not has_no_value(c.group) for c in attribute.cells)
            }
    if not any(thin.values()):
        return audit
    of_side = {side: thin[own.class_] for own in terms.values() for side in own.sides}
    of_boxes = {s: of_side[s] for own in terms.values() if own.case == "box" for s in own.sides}

    def change(value: Any) -> Any:
        match value:
            case Attribute(cells=[Cell(class_=side), *_]):
                if of_boxes.get(side, set()) & {value.name, *value.crosses}:
                    return _without_groups(value)
            case Finding(class_=side) if of_boxes.get(side):
                return _without_counts(value, of_boxes[side])
            case ConceptTest(class_=str(side), concept=concept):
                column = normal_form(concept).partition(" = ")
                if column[1] and any(
                    column[0].endswith(normal_form(n)) for n in of_side.get(side, ())
                ):
                    return ConceptTest(
                        concept=concept,
                        not_assessed=BOXES_WITHHELD,
                        class_=None,
                        effect=Estimate.undefined(WITHHELD),
                        sentence=BOXES_WITHHELD,
                        collect=_ADD_IMAGES,
                    )
        return value

    kept: _Audit = rewritten(audit, change)
    return kept


def _without_groups(attribute: Attribute) -> Attribute:
    figures = {k: Estimate.undefined(WITHHELD) for k, v in attribute if isinstance(v, Estimate)}
    parts = {key: type(value)() for key, value in attribute if isinstance(value, list | dict)}
    kept = {"crosses": attribute.crosses, "losses": attribute.losses}
    why = {"not_assessed": BOXES_WITHHELD, "boxes_withheld": True}
    return attribute.model_copy(update={**figures, **parts, **kept, **why, "missing": 0})


def _without_counts(finding: Finding, attributes: set[str]) -> Finding:
    """A group's share of any finding would give the number of its boxes too."""
    links = [link for link in finding.goes_with if link.attribute not in attributes]
    finding = finding.model_copy(update={"goes_with": links})
    key = finding.pattern.key if finding.pattern else ""
    is_about = any(finding.is_about(n) or key.startswith(f"{n} = ") for n in attributes)
    if finding.lost or not is_about:
        return finding
    return finding.model_copy(
        update={
            **dict.fromkeys(("at_same_size", "growth", "skew")),
            **{name: [] for name in ("comparisons", "rates", "shares")},
            "effect": Estimate.undefined(WITHHELD),
            "status": "inconclusive",
            "sentence": f"The model may give a {finding.class_} more often with "
            f"{quoted(finding.concept)}. {BOXES_WITHHELD}",
            "collect": _ADD_IMAGES,
        }
    )


def _blank(cell: Cell, reason: str) -> Cell:
    return cell.model_copy(
        update={**dict.fromkeys(("recall", "low", "high", "measures")), "reason": reason}
    )


def _without_tiny_sides(finding: Finding, tiny: list[Cell], min_size: int) -> Finding:
    """A side may be one tiny cell. The other side's rate would give it back, with the total."""
    blank = {"rate_with": None, "rate_without": None, "difference": Estimate.undefined(WITHHELD)}
    comparisons = []
    for each in finding.comparisons:
        sizes = [c.n for c in tiny if (c.class_ == finding.class_) == (each.among == "own")]
        is_tiny = 0 < min(each.n_with, each.n_without) <= max([min_size - 1, *sizes])
        comparisons.append(each.model_copy(update=blank) if is_tiny else each)
    largest = max([min_size - 1, *(cell.n for cell in tiny)])
    is_told = any(0 < size <= largest for size in _sizes_in_totals(finding))
    if comparisons == (before := finding.comparisons) and not is_told:
        return finding
    hidden: dict[str, Any] = {
        "excess": Estimate.undefined(WITHHELD),
        "amplification": None,
        "rates": [],
        "growth": None,
        "at_same_size": None,
    }
    finding = finding.model_copy(update={"comparisons": comparisons, **hidden})
    left, measured = (
        [c.difference for c in each if c.difference.value is not None]
        for each in (comparisons, before)
    )
    if len(left) == len(measured):
        return finding
    # The effect and its sentence would give the difference back. Unbounded, it clears nothing.
    reason = "One comparison is withheld, so the effect could be larger."
    effect = left[0].model_copy(update={"high": 1.0, "reason": reason}) if left else None
    is_sure = finding.status == "confirmed" and effect and (effect.low or 0) > 0
    return finding.model_copy(
        update={
            "effect": effect or Estimate.undefined(WITHHELD),
            "status": "confirmed" if is_sure else "inconclusive",
            "sentence": f"The model {'says' if is_sure else 'may say'} {finding.class_} more often "
            f"with {quoted(finding.concept)}. Figures for a group that is small enough to identify "
            "people are withheld.",
            "collect": None if is_sure else _ADD_IMAGES,
        }
    )


def _sizes_in_totals(finding: Finding) -> list[int]:
    """The sets of images whose answers follow from `amplification`, with `rates` or class totals.

    A tie has no comparisons to show them, and a comparison pools the other classes.
    """
    if (totals := finding.amplification) is None:
        return []
    sizes = []
    for n, share, named in (
        (totals.n_with, totals.true_with, sum(row.n_with for row in finding.rates)),
        (totals.n_without, totals.true_without, sum(row.n_without for row in finding.rates)),
    ):
        sizes += [own := round(n * share), n - own, n - named]
    return sizes


def _without_uncovered(attribute: Attribute) -> Attribute:
    """An earlier release gave its tiny cells no cover. Rules read only the comparisons."""
    if not any(c.too_small and c.n and not has_no_value(c.group) for c in attribute.cells):
        return attribute
    unknown = {"accuracy": Estimate.undefined(COVERS)}
    cells = [c if c.too_small else _blank(c, COVERS) for c in attribute.cells]
    groups = [g if g.too_small else g.model_copy(update=unknown) for g in attribute.groups]
    return attribute.model_copy(update={"cells": cells, "groups": groups})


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


def _without_covers(row: ClassRobustness, covers: set[tuple[str, str, str]]) -> ClassRobustness:
    """A group's recall before a change is its cell's result. And the sample has totals of its own,
    so each of its tiny groups needs a cover too."""
    groups = row.trials[0].groups
    gone = {(g.attribute, g.group) for g in groups if (g.attribute, row.class_, g.group) in covers}
    for name in {tiny.attribute for tiny in row.too_small} - {name for name, _ in gone}:
        if own := [group for group in groups if group.attribute == name]:
            gone.add((name, max(own, key=lambda group: group.n).group))
    trials = [
        t.model_copy(update={"groups": [g for g in t.groups if (g.attribute, g.group) not in gone]})
        for t in row.trials
    ]
    return row.model_copy(update={"trials": trials})
