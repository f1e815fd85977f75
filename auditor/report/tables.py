"""The record's lists in the order in which a reader needs them: the worst first."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count, product
from string import ascii_lowercase

from auditor.policy.evaluate import CHECKS
from auditor.policy.groups import judged_attributes
from auditor.record.base import Estimate
from auditor.record.findings import Finding
from auditor.record.groups import Attribute, Cell, ClassGroups
from auditor.record.naming import ClassNaming
from auditor.record.performance import ClassPerformance, ConfusionCell, Performance
from auditor.record.phrases import Unit, quoted
from auditor.record.recounts import Recount
from auditor.record.rules import SEVERITY, RuleResult
from auditor.record.schema import Record
from auditor.report.output_limits import Excerpt, excerpt
from auditor.spec.rules import GroupRule, MeasureRule, RegressionRule

_MATRIX_CLASSES = 12


@dataclass(frozen=True)
class RuleRow:
    result: RuleResult
    estimate: Estimate
    unit: Unit
    is_minimum: bool
    reason: str | None
    """The policy's own reason for its number."""


def rule_rows(record: Record) -> list[RuleRow]:
    stated = {rule.id: rule for rule in record.policy.rules}
    return [
        RuleRow(
            result=result,
            estimate=Estimate(value=result.value, low=result.low, high=result.high),
            unit=CHECKS[result.check].unit if result.check in CHECKS else "percent",
            is_minimum=getattr(stated.get(result.id), "min", None) is not None,
            reason=getattr(stated.get(result.id), "reason", None),
        )
        for result in sorted(record.rules, key=lambda result: -SEVERITY[result.status])
    ]


def recount_rows(
    record: Record, recount: Recount, results: list[RuleResult]
) -> list[tuple[str, Estimate, Estimate, Unit]]:
    """Accuracy, mean recall and each rule's figure: as reported, and in the recount."""
    first, second = record.performance, recount.performance
    rows: list[tuple[str, Estimate, Estimate, Unit]] = [
        ("Accuracy", first.accuracy, second.accuracy, "percent"),
        ("Mean recall", first.mean_recall, second.mean_recall, "percent"),
    ]
    reported = {row.result.id: row for row in rule_rows(record)}
    for result in results:
        row = reported.get(result.id)
        if row and result.value is not None and result.check != "accuracy":
            again = Estimate(value=result.value, low=result.low, high=result.high)
            rows.append((f"Rule {quoted(result.id)}", row.estimate, again, row.unit))
    return rows


def ordered_findings(record: Record) -> list[Finding]:
    """Suspects, then what the spec expects, then what is cleared; each strongest first."""
    return sorted(record.findings, key=lambda f: (f.status == "cleared", f.expected))


def finding_numbers(record: Record) -> dict[str, str]:
    """By id and in order: "1", then "1a" and "1b" for those related to finding 1, then "2"."""
    findings = ordered_findings(record)
    related: dict[str, list[str]] = {f.id: [] for f in findings if f.is_open and not f.part_of}
    mains: list[str] = []
    for finding in findings:
        is_related = finding.is_open and finding.part_of in related
        (related[finding.part_of or ""] if is_related else mains).append(finding.id)
    numbers = {}
    for number, main in enumerate(mains, 1):
        numbers[main] = str(number)
        numbers |= {
            id_: f"{number}{s}" for id_, s in zip(related.get(main, []), _letters(), strict=False)
        }
    return numbers


def _letters() -> Iterator[str]:
    return ("".join(each) for n in count(1) for each in product(ascii_lowercase, repeat=n))


def ordered_namings(record: Record, most: int) -> list[ClassNaming]:
    """The named classes. When not all fit, those with findings or strong suspects lead."""
    named = [naming for naming in record.classes if naming.threshold is not None]
    if len(named) <= most:
        return named
    behind = [f.class_ for f in reversed(ordered_findings(record)) if f.status != "cleared"]
    urgency = {name: rank for rank, name in enumerate(behind, 1)}

    def concern(naming: ClassNaming) -> tuple[int, float]:
        scores = [k.score for k in naming.keywords if k.flagged and k.role == "suspect"]
        return urgency.get(naming.name, 0), max(scores, default=-1)

    return sorted(named, key=concern, reverse=True)


def class_rows(performance: Performance, most: int) -> Excerpt[ClassPerformance]:
    """Classes with images. A long list starts with the lowest recall."""
    rows = [row for row in performance.classes if row.n]
    if len(rows) > _MATRIX_CLASSES:
        rows.sort(key=lambda row: row.recall.value or 0)
    return excerpt(rows, most)


def confusion_matrix(performance: Performance) -> dict[str, dict[str, int]] | None:
    """Counts by true and predicted class, or None when there are too many classes to draw."""
    names = [row.class_ for row in performance.classes]
    if len(names) > _MATRIX_CLASSES:
        names = [row.class_ for row in performance.classes if row.n or row.predicted]
    if len(names) > _MATRIX_CLASSES:
        return None
    counts = {(cell.true, cell.predicted): cell.n for cell in performance.confusion}
    return {true: {said: counts.get((true, said), 0) for said in names} for true in names}


def commonest_mistakes(performance: Performance) -> Excerpt[ConfusionCell]:
    mistakes = [cell for cell in performance.confusion if cell.true != cell.predicted]
    return excerpt(sorted(mistakes, key=lambda cell: -cell.n), 20)


@dataclass(frozen=True)
class ClassCells:
    name: str
    measures: ClassGroups | None
    cells: Excerpt[Cell]


def unjudged_crossings(record: Record) -> list[Attribute]:
    """Intersections that no rule reads. They are many, and no decision needs their tables."""
    judged = {
        attribute.name
        for rule in record.policy.rules
        if isinstance(rule, GroupRule | MeasureRule | RegressionRule)
        for attribute in judged_attributes(rule, record.attributes)
    }
    return [a for a in record.attributes if a.crosses and a.name not in judged]


def widest_gap(record: Record) -> tuple[Attribute, Estimate] | None:
    """The largest gap in any table, those of two attributes together included."""
    gaps = []
    for attribute in (a for a in record.attributes if not a.not_assessed):
        gap = attribute.worst_gap
        if gap.value is None and not attribute.crosses:
            return attribute, gap  # One that cannot be computed could be the largest.
        gaps.append((attribute, attribute.partial.get("gap", gap)))
    return max(gaps, key=lambda pair: pair[1].value or 0, default=None)


def cells_by_class(attribute: Attribute, most: int) -> Excerpt[ClassCells]:
    """Whole classes, the widest gap first, up to about `most` rows."""
    cells = defaultdict(list)
    for cell in attribute.cells:
        cells[cell.class_].append(cell)
    measures = {entry.class_: entry for entry in attribute.classes}
    known = {name: m.partial.get("gap", m.gap).value for name, m in measures.items()}
    gaps = {name: gap for name, gap in known.items() if gap is not None}
    blocks = []
    for name in sorted(cells, key=lambda name: -gaps.get(name, -1)):
        if len(cells[name]) > most:
            cells[name].sort(key=lambda cell: (cell.too_small, cell.recall or 0))
        blocks.append(ClassCells(name, measures.get(name), excerpt(cells[name], most)))
    return excerpt(blocks, max(most // (len(attribute.groups) + 2), 2))


def cell_estimate(cell: Cell) -> Estimate:
    return Estimate(value=cell.recall, low=cell.low, high=cell.high, reason=cell.reason)
