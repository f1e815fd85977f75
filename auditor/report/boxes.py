"""A detector's classes, each with its objects and its boxes side by side."""

from collections import Counter
from dataclasses import asdict, dataclass
from functools import cached_property
from statistics import fmean
from typing import ClassVar

from auditor.policy.group_rates import gap_ends
from auditor.policy.limits import Figure
from auditor.record.base import Estimate
from auditor.record.evidence import MARK_STYLES, Evidence, MarkedImage
from auditor.record.groups import Attribute, Cell
from auditor.record.performance import (
    BOX_ERRORS,
    FEWEST_FOR_A_CURVE,
    FEWEST_IMAGES,
    BoxError,
    BoxFigures,
    ClassPerformance,
)
from auditor.record.phrases import amount, counted, listing, names, plural_of, quoted
from auditor.record.schema import Record, Results
from auditor.report.wording import interval

_NEGLIGIBLE = 0.0005
_MOST_CLASSES = 4
ERROR_NAMES = {kind: kind.replace("_", " ") for kind in BOX_ERRORS}


@dataclass(frozen=True)
class BoxClass:
    row: ClassPerformance
    errors: BoxFigures
    objects: Results
    boxes: Results

    @property
    def name(self) -> str:
        return self.row.class_

    @property
    def mistakes(self) -> int:
        return self.errors.errors["missed"].n + self.errors.false_boxes.n

    @property
    def broken(self) -> int:
        """Objects that the earlier audit's model found, and this one misses."""
        return (
            sum(row.broken for row in self.objects.pairing.classes) if self.objects.pairing else 0
        )

    @property
    def rank(self) -> tuple[bool, float]:
        """The weakest first. A small class's figures are mostly chance, so those follow by size."""
        if self.objects.is_too_small:
            return True, -self.row.n or 1 / (1 + self.row.predicted)
        return False, min(self.row.recall.value or 0, self.row.precision.value or 0)


@dataclass(frozen=True)
class GroupBlock:
    """One class under one attribute."""

    name: str
    gap: Estimate
    is_partial: bool
    rows: list[tuple[Cell, Cell | None]]
    """For each group: its objects, and the model's boxes if the groups are the images' own."""
    missing: int
    boxes_withheld: bool

    @property
    def extremes(self) -> tuple[Cell, Cell] | None:
        """The worst group and the best, if their rates are shown and give the gap."""
        return gap_ends([cell for cell, _ in self.rows], self.gap)


@dataclass(frozen=True)
class Detector:
    record: Record
    classes: list[BoxClass]
    fewest_for_a_curve: ClassVar[int] = FEWEST_FOR_A_CURVE

    @cached_property
    def present(self) -> list[BoxClass]:
        return [own for own in self.classes if own.row.n]

    @property
    def small(self) -> list[str]:
        return [own.name for own in self.present if own.objects.is_too_small]

    @property
    def absent(self) -> list[str]:
        return [own.name for own in self.classes if not own.row.n]

    @property
    def threshold(self) -> float | None:
        """That of every class, if they share one."""
        first, *others = {own.errors.threshold for own in self.classes}
        return None if others else first

    @cached_property
    def mean_ap(self) -> Estimate:
        """As a rule takes it: the mean of the ends allows for any dependence between classes."""
        each = (Figure.of(own.row.average_precision) for own in self.present)
        mean = Figure.joined(filter(None, each), fmean)
        return Estimate(**asdict(mean)) if mean else Estimate.undefined("The audit has no objects.")

    @cached_property
    def totals(self) -> dict[BoxError, int]:
        return {kind: sum(c.errors.errors[kind].n for c in self.classes) for kind in BOX_ERRORS}

    @property
    def overview(self) -> str:
        objects = sum(own.row.n for own in self.classes)
        boxes = sum(own.row.predicted for own in self.classes)
        false, mean = sum(own.errors.false_boxes.n for own in self.classes), self.mean_ap
        ends = f" (95% interval {interval(mean)})" if self.present else ""
        over = f", averaged over {len(self.present):,} classes" * (len(self.present) > 1)
        return (
            f"The model misses {self.totals['missed']:,} of {counted(objects, 'object')}, and "
            f"{false:,} of its {counted(boxes, 'box')} {'is' if false == 1 else 'are'} false. Its "
            f"average precision (AP) is {amount(mean.value)}{ends}{over}."
        )

    @property
    def blind_spots(self) -> list[str]:
        spots = []
        if self.small:
            spots.append(
                f"{self._some(self.small)} objects in fewer than {FEWEST_IMAGES} independent "
                f"images, too few to pass a rule: {names(self.small)}."
            )
        if self.absent:
            spots.append(
                f"{self._some(self.absent)} no object in these images, so the audit cannot tell "
                f"whether the model finds such objects: {names(self.absent)}."
            )
        return spots

    @property
    def group_spots(self) -> list[str]:
        """Stand for those of a classifier, which would name nearly every group of a rare class."""
        lacking = []
        for name in dict.fromkeys(self.record.declared_attributes):
            whole = sum(not b.is_partial and b.gap.value is not None for b in self.groups(name))
            if rest := len(self.present) - whole:
                lacking.append(
                    f"the groups by {quoted(name)} in {counted(rest, 'class', 'classes')}"
                )
        said = f"The audit could not fully compare {listing(lacking, 4)}, so it may miss a gap."
        return [said] if lacking else []

    def _some(self, some: list[str]) -> str:
        whole = counted(len(self.classes), "class", "classes")
        return f"{len(some):,} of the model's {whole} {'has' if len(some) == 1 else 'have'}"

    @property
    def with_robustness(self) -> Record:
        """The record, with every class's falls in the one list that a classifier has."""
        rows = [row for own in self.classes for row in own.objects.robustness]
        return self.record.model_copy(update={"robustness": rows})

    def with_changed_pictures(self, annex: Evidence) -> Evidence:
        """To go with that: those of the weakest class that has some."""
        each = (annex.of_label(own.name).robustness for own in self.classes)
        return annex.model_copy(update={"robustness": next(filter(None, each), {})})

    @cached_property
    def titles(self) -> dict[str, str]:
        """For the record's name of each outcome: "Missed “car” objects" and so on."""
        words = {"object": ("Missed", "Found"), "box": ("False", "Right")}
        return {
            side: f"{word} {quoted(terms.class_)} {plural_of(terms.case)}"
            for terms in self.record.model.problems().values()
            for side, word in zip(terms.sides, words[terms.case], strict=True)
        }

    def groups(self, attribute: str) -> list[GroupBlock]:
        """The classes in which some group can be judged, the widest gap first."""
        blocks = []
        for own in self.present:
            objects, boxes = (_attribute(side, attribute) for side in (own.objects, own.boxes))
            if objects and (
                objects.partial.get("gap", objects.worst_gap).value is not None
                or any(cell.recall is not None for cell in objects.cells)
            ):
                given = {cell.group: cell for cell in boxes.cells} if boxes else {}
                rows = [(cell, given.get(cell.group)) for cell in objects.cells]
                gap = objects.partial.get("gap", objects.worst_gap)
                is_partial = any(cell.too_small and cell.n for cell in objects.cells)
                hidden = any(a.name == attribute and a.boxes_withheld for a in own.boxes.attributes)
                blocks.append(GroupBlock(own.name, gap, is_partial, rows, objects.missing, hidden))
        return sorted(blocks, key=lambda b: 1 if b.gap.value is None else -b.gap.value)


def detector_of(record: Record) -> Detector | None:
    """None where the record has no figures of boxes."""
    terms = record.model.problems().items()
    of_boxes = {own.class_: record.labels[name] for name, own in terms if own.case == "box"}
    classes = [
        BoxClass(row, row.boxes, record.labels[row.class_], of_boxes[row.class_])
        for row in record.performance.classes
        if row.boxes
    ]
    return Detector(record, sorted(classes, key=lambda own: own.rank)) if classes else None


def _attribute(results: Results, name: str) -> Attribute | None:
    return next((a for a in results.attributes if a.name == name and not a.not_assessed), None)


def count_text(count: float | None) -> str:
    """Of things in an image. Rounding never turns a few into none."""
    count = count or 0
    return f"{float(f'{count:.{1 + (count >= 0.01)}g}') if count < 10 else round(count):,g}"


def per_image(estimate: Estimate) -> tuple[str, str]:
    """The value, and its interval."""
    low = low if (low := estimate.low or 0) >= _NEGLIGIBLE else 0
    return count_text(estimate.value), f"{count_text(low)} to {count_text(estimate.high)}"


def short(estimate: Estimate) -> Estimate:
    """An end that is all but 0 or 100% moves outward to it, and so needs no row of digits."""
    low, high = estimate.low or 0, estimate.high or 0
    ends = {"low": low * (low >= _NEGLIGIBLE), "high": 1 if high > 1 - _NEGLIGIBLE else high}
    return estimate.model_copy(update=ends)


def all_errors(image: MarkedImage) -> str:
    said = []
    for kind, name in ERROR_NAMES.items():
        if counts := Counter(mark.class_ for mark in image.marks if mark.role == kind):
            most = counts.most_common(_MOST_CLASSES)
            each = [f"{n} {quoted(class_)}" for class_, n in most]
            if rest := counts.total() - sum(n for _, n in most):
                each.append(f"{rest} of other classes")
            said.append(f"{name.capitalize()} ({MARK_STYLES[kind].letter}): {', '.join(each)}.")
    return " ".join(said)


def first_error(image: MarkedImage) -> str:
    if not image.marks:
        return ""
    first, *others = image.marks
    if first.score is None:
        given = dict.fromkeys(mark.class_ for mark in others if mark.score is not None)
        rest = f" Its boxes at that place say {names(given, most=3)}." if given else ""
        return f"The model missed this {quoted(first.class_)}.{rest}"
    true = dict.fromkeys(mark.class_ for mark in others if mark.score is None)
    rest = f" At that place, the data has {names(true, most=3)}." if true else ""
    return f"The false box says {quoted(first.class_)}, with a score of {first.score:.2f}.{rest}"


BOX_FILTERS = {
    "per_image": per_image,
    "short": short,
    "all_errors": all_errors,
    "first_error": first_error,
}
