"""A measure that must hold in each group of an attribute, such as AUC at each hospital."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace
from statistics import fmean
from typing import NamedTuple

from auditor.policy.clinical_terms import also_called, figure_name
from auditor.policy.counting import Counting
from auditor.policy.groups import among_groups, over_attributes, with_label_caveats
from auditor.policy.limits import (
    MATERIAL_SHARE,
    Figure,
    Limit,
    Obstacle,
    Outcome,
    against,
    at_worst,
    unseen_classes,
    unsettled_parts,
)
from auditor.policy.steps import ASK, GIVE_SCORES
from auditor.policy.thin_groups import part_title, too_thin
from auditor.record.base import Estimate
from auditor.record.groups import Attribute, Cell, GroupSummary, has_no_value
from auditor.record.phrases import listing, names
from auditor.record.schema import Measurements
from auditor.spec.rules import AccuracyRule, CalibrationRule, ClassRateRule, ClassRule

_Rule = AccuracyRule | ClassRateRule | CalibrationRule


class _Part(NamedTuple):
    """One group's figure, for one class or for all its images."""

    group: GroupSummary
    cell: Cell | None
    estimate: Estimate | None

    @property
    def figure(self) -> Figure | None:
        too_small = self.group.too_small or (self.cell and self.cell.too_small)
        return None if too_small else Figure.of(self.estimate)

    @property
    def title(self) -> str:
        return part_title(self.group.name, self.cell.class_ if self.cell else None)


def in_each_group(
    rule: _Rule, limit: Limit, measurements: Measurements, *, field: str, name: str
) -> Outcome:
    """`field` is where a group or a cell has the figure, and `name` is what a reader calls it."""
    return over_attributes(
        rule, limit, measurements, lambda one: _judge(rule, limit, one, measurements, field, name)
    )


def _judge(
    rule: _Rule,
    limit: Limit,
    attribute: Attribute,
    measurements: Measurements,
    field: str,
    name: str,
) -> Outcome:
    parts = list(_parts(attribute, field, getattr(rule, "class_", None)))
    obstacles, remarks = (
        unseen_classes(rule, measurements) if isinstance(rule, ClassRule) else ([], [])
    )
    slight, counting = _slight_groups(attribute, field), Counting.of(measurements)
    lacking = [p for p in parts if not p.figure and (p.group.name, p.cell) not in slight]
    obstacles += _why_lacking(lacking, attribute, measurements, field)
    if unjudged := [p.title for p in parts if not p.figure and (p.group.name, p.cell) in slight]:
        remarks.append(f"The result leaves out the few {counting.nouns} of {listing(unjudged)}.")

    is_mean = getattr(rule, "over", None) == "mean" and field != "confidence_error"
    known = _means(parts) if is_mean else [(p, figure) for p in parts if (figure := p.figure)]
    subject, class_ = f"{among_groups(attribute)}, the", None
    if known:
        worst, _ = min(known, key=lambda pair: limit.room(pair[1].value))
        if not is_mean and worst.cell and field != "confidence_error" and counting.noun != "box":
            class_ = worst.cell.class_
        there = "On average over the classes in that group" if is_mean else "There"
        subject += f" worst result is for {part_title(worst.group.name, class_)}. {there}, the"
    model = measurements.model
    name = figure_name(rule.check, name, class_, model) + also_called(rule.check, class_, model)
    subject += f" {name}"

    # More images of one class settle its recall. Any other figure needs more of the whole group.
    needs: dict[str, tuple[Figure, int]] = {}
    for part, figure in known:
        by_class = field == "recall" and not (is_mean or measurements.is_one_sided)
        own = part.cell if by_class else None
        title, images = (part.title, own.n) if own else (part_title(part.group.name), part.group.n)
        if limit.status(figure) != "pass":
            rivals = [needs.get(title, (figure, images)), (figure, images)]
            needs[title] = max(rivals, key=lambda need: limit.images_to_settle(*need))
    unsettled = unsettled_parts(limit, {title: need[0] for title, need in needs.items()})
    outcome = against(
        limit,
        _worst(limit, [figure for _, figure in known]),
        subject=subject,
        images=measurements.performance.n,
        parts=needs.values(),
        obstacles=obstacles,
        of=f"of {listing(unsettled)}",
        skewed=True,
        counting=counting,
    )
    if obstacles and outcome.figure:  # Even a failed label's figure counts in a mean of labels.
        outcome = replace(outcome, figure=at_worst(limit, outcome.figure))
    if rule.check in ("precision", "npv", "f1", "calibration"):
        remarks.append("This figure depends on how common the class is in each group (prevalence).")
    return with_label_caveats(rule, attribute, outcome.then(*remarks), counting)


def _parts(attribute: Attribute, field: str, class_: str | None) -> Iterator[_Part]:
    if field in ("accuracy", "confidence_error") and class_ is None:
        yield from (_Part(group, None, getattr(group, field)) for group in attribute.groups)
        return
    groups = {group.name: group for group in attribute.groups}
    for cell in attribute.cells:
        if class_ in (None, cell.class_):
            recall = Estimate(value=cell.recall, low=cell.low, high=cell.high)
            estimate = recall if field == "recall" else getattr(cell.measures, field, None)
            yield _Part(groups[cell.group], cell, estimate)


def _slight_groups(attribute: Attribute, field: str) -> list[tuple[str, Cell | None]]:
    """A few images with no value hold nothing back, unless they are much of a class."""
    images = Counter[str]()
    for cell in attribute.cells:
        images[cell.class_] += cell.n
    blank = [cell for cell in attribute.cells if has_no_value(cell.group)]
    few = [cell for cell in blank if cell.n <= MATERIAL_SHARE * images[cell.class_]]
    if field == "recall":
        return [(cell.group, cell) for cell in few if cell.too_small]
    # Every other figure rests on the group's images of all classes.
    thin = {cell.group for cell in blank if cell.too_small}
    thin -= {cell.group for cell in blank if cell not in few}
    thin -= {group.name for group in attribute.groups if group.covers}
    return [(cell.group, part) for cell in few if cell.group in thin for part in (cell, None)]


def _means(parts: list[_Part]) -> list[tuple[_Part, Figure]]:
    """For each group that has every class's figure. The margins add in full, as for all images."""
    by_group = defaultdict(list)
    for part in parts:
        by_group[part.group.name].append(part)
    return [
        (own[0], mean)
        for own in by_group.values()
        if len(figures := [figure for part in own if (figure := part.figure)]) == len(own)
        and (mean := Figure.joined(figures, fmean))
    ]


def _worst(limit: Limit, figures: list[Figure]) -> Figure | None:
    """The bad end needs no allowance for their number. Any of them can drag the good end along, so
    that end is widened."""
    if limit.kind == "min":
        each = [replace(f, high=min(f.among(len(figures)).high, 1)) for f in figures]
        return Figure.joined(each, min)
    each = [replace(f, low=max(f.among(len(figures)).low, 0)) for f in figures]
    return Figure.joined(each, max)


def _why_lacking(
    lacking: list[_Part], attribute: Attribute, measurements: Measurements, field: str
) -> list[Obstacle]:
    """Never empty while a figure is lacking."""
    small: dict[str, list[_Part]] = defaultdict(list)
    groups = {group.name: group for group in attribute.groups}
    for tiny in attribute.cells:
        if tiny.too_small:
            small[tiny.group].append(_Part(groups[tiny.group], tiny, None))
    thin: dict[str, int] = {}
    to_fill: dict[str, int] = {}
    withheld, rest = [], []
    for part in lacking:
        group, cell = part.group, part.cell
        causes = [part] if cell and cell.too_small else []
        if field != "recall" and not causes and not (part.estimate and not group.covers):
            causes = [one for one in small[group.name] if cell or (one.cell and one.cell.n)]
        units = {one.title: one.cell.units for one in causes if one.cell}
        if group.too_small:
            thin[part_title(group.name)] = group.units
            to_fill |= units or {part_title(group.name): group.units}
        elif units:
            thin |= units
            to_fill |= units
        elif cell.covers if cell and field == "recall" else group.covers:
            withheld.append(group.name)
        else:
            rest.append(part)
    counts = [*to_fill.values()]
    obstacles = too_thin([*thin.items()], counts, attribute, measurements, by_class=True)
    if withheld:
        sentence = (
            f"The figure for {names(dict.fromkeys(withheld))} is withheld. With it, a reader could "
            "work out the result of a very small group from the totals."
        )
        need = Counting.of(measurements).in_units(attribute.min_size, "at least ")
        step = f"{ASK} add images until each group has {need} in each class."
        obstacles.append(Obstacle("inconclusive", sentence, "" if thin else step))
    return obstacles + ([_undefined(rest, attribute, measurements, field)] if rest else [])


def _undefined(
    parts: list[_Part], attribute: Attribute, measurements: Measurements, field: str
) -> Obstacle:
    said = [f"There is no figure for {listing([part.title for part in parts], last='or')}."]
    said += dict.fromkeys(p.estimate.reason for p in parts if p.estimate and p.estimate.reason)
    step = f"{ASK} check the model's answers there, and that the group has images of each class."
    if attribute.source == "corrected":
        said.append(
            "Only accuracy and recall can be corrected for errors in model-labelled groups."
        )
        step = f"{ASK} supply group labels as a column of the table of images."
    elif measurements.performance.hard_labels and field in ("auc", "calibration_error"):
        step = GIVE_SCORES
    return Obstacle("not_assessed", said, step)
