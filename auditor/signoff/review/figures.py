"""Each group's own figures, for the page of a rule that is about groups."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from auditor.policy.groups import judged_attributes
from auditor.policy.performance import class_figure
from auditor.policy.scope import rules_for
from auditor.record.base import Estimate
from auditor.record.groups import Attribute, Cell, GroupSummary
from auditor.record.performance import NAMES, Case
from auditor.record.phrases import Unit, plural_of, quoted
from auditor.record.schema import Measurements
from auditor.record.tasks import Problem, problems_of
from auditor.report.tables import cell_estimate
from auditor.spec.rules import (
    AccuracyRule,
    AnyGroupRule,
    CalibrationRule,
    ClassRateRule,
    MeasureRule,
    RegressionRule,
)

_Rule = AnyGroupRule | AccuracyRule | ClassRateRule | CalibrationRule | RegressionRule
_COMPARED = {
    "gap": ["recall"],
    "worst_group": ["recall"],
    "equalized_odds": ["recall", "wrongly_given"],
    "demographic_parity": ["given"],
    "four_fifths": ["given"],
}
_HEADINGS = NAMES | {
    "recall": "share of them that the model gets right (recall)",
    "wrongly_given": "share of the group's other images that the model wrongly calls {}",
    "given": "share of them that the model calls {}",
    "precision": "how often the model is right when it says {} (precision)",
    "accuracy": "share of them that the model gets right",
    "confidence_error": "how far the model's confidence is from how often it is right",
}
_RECALL_OF = {"object": "share of them that the model finds", "box": "share of them that are right"}
_NONE = Estimate.undefined("not measured")


class Row(NamedTuple):
    group: str
    n: int
    figures: list[Estimate]
    too_small: bool
    withheld: bool


class GroupTable(NamedTuple):
    attribute: Attribute
    about: str
    """A class, or all of them."""
    counted: str
    headings: list[str]
    unit: Unit
    rows: list[Row]


def group_tables(whole: Measurements, rule_id: str) -> list[GroupTable]:
    """One for each attribute and class that the rule judges, with the worst first."""
    found = []
    for problem in problems_of(whole):
        for rule in rules_for(problem, whole):
            if rule.id == rule_id and isinstance(rule, _Rule):
                found += [
                    (_badness(rule.check, table), table)
                    for fields in _columns(rule, problem.measurements)
                    for table in _tables(rule, fields, problem)
                ]
    return [table for _, table in sorted(found, key=lambda pair: -pair[0])]


def _tables(rule: _Rule, fields: list[str], problem: Problem[Measurements]) -> Iterator[GroupTable]:
    own = problem.measurements
    case, class_ = own.performance.case, getattr(rule, "class_", None)
    names = _HEADINGS | {"recall": _RECALL_OF.get(case, _HEADINGS["recall"])}
    headings = [names[field] for field in fields]
    unit: Unit = "points" if rule.check == "calibration" else "percent"
    for attribute in judged_attributes(rule, own.attributes):
        if attribute.not_assessed:
            continue
        if fields[0] in ("accuracy", "confidence_error") and class_ is None:
            rows = [
                Row(g.name, g.n, [getattr(g, fields[0]) or _NONE], g.too_small, g.covers)
                for g in attribute.groups
            ]
            about = problem.title if problem.name else "all classes"
            yield GroupTable(attribute, about, "images", headings, unit, rows)
            continue
        groups, by_class = {group.name: group for group in attribute.groups}, defaultdict(list)
        for cell in attribute.cells:
            if class_ in (None, cell.class_):
                group = groups[cell.group]
                n = cell.n if fields[0] == "recall" else group.n
                figures = [_figure(field, cell, group) for field in fields]
                small = cell.too_small or group.too_small
                by_class[cell.class_].append(Row(cell.group, n, figures, small, cell.covers))
        for name, rows in by_class.items():
            counted = _cases(case, name) if fields[0] == "recall" else "images in the group"
            named = [heading.format(quoted(name)) for heading in headings]
            about = problem.title if own.is_one_sided else quoted(name)
            yield GroupTable(attribute, about, counted, named, unit, rows)


def _cases(case: Case, class_: str) -> str:
    return f"images of {quoted(class_)}" if case == "image" else plural_of(case)


def _columns(rule: _Rule, own: Measurements) -> list[list[str]]:
    """The fields of each kind of table that the rule needs."""
    if not isinstance(rule, MeasureRule):
        metric = rule.metric if isinstance(rule, RegressionRule) else rule.check
        return [_COMPARED[metric]] if metric in _COMPARED else []
    if rule.check == "accuracy":
        return [["accuracy"]]
    field = class_figure(rule.check, own.performance.case).field
    if field not in _HEADINGS or (own.is_one_sided and field != "recall"):
        return []
    if isinstance(rule, CalibrationRule) and own.performance.confidence_error_of(rule.class_):
        return [[field], ["confidence_error"]]
    return [[field]]


def _figure(field: str, cell: Cell, group: GroupSummary) -> Estimate:
    if field == "recall":
        return cell_estimate(cell)
    if (measures := cell.measures) is None:
        return _NONE
    if field == "given":
        if measures.predicted is None or not group.n:
            return _NONE
        return Estimate(value=measures.predicted / group.n, low=None, high=None)
    if field == "wrongly_given":
        right = measures.specificity or _NONE
        if right.value is None or right.low is None or right.high is None:
            return _NONE
        return Estimate(value=1 - right.value, low=1 - right.high, high=1 - right.low)
    return getattr(measures, field) or _NONE


def _badness(check: str, table: GroupTable) -> float:
    shown = [row.figures for row in table.rows if not (row.too_small or row.withheld)]
    columns: list[list[float]] = [
        [f.value for f in one if f.value is not None] for one in zip(*shown, strict=True)
    ]
    if not (columns := [values for values in columns if values]):
        return -1  # Many rare classes must not crowd out the one that fails.
    if check == "calibration":
        return max(columns[0])
    if check == "four_fifths":
        return 1 - min(columns[0]) / (max(columns[0]) or 1)
    if check in ("gap", "equalized_odds", "demographic_parity", "regression"):
        return max(max(values) - min(values) for values in columns)
    return 1 - min(columns[0])
