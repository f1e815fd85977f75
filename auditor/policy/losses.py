"""Keeps a rule from passing on what is left, when images that it should judge were left out."""

import math
from collections import Counter
from collections.abc import Callable, Iterator
from statistics import fmean
from typing import NamedTuple

from auditor.policy.counting import Counting, images_in
from auditor.policy.groups import judged_attributes
from auditor.policy.limits import MATERIAL_SHARE, Obstacle
from auditor.policy.steps import ASK
from auditor.policy.thin_groups import part_title
from auditor.record.groups import Attribute
from auditor.record.performance import Loss
from auditor.record.phrases import counted, listing, quoted
from auditor.record.rules import RuleResult
from auditor.record.schema import Measurements
from auditor.spec.rules import GroupRule, MeasureRule, RegressionRule, Rule

_OWN_CLASS_ONLY = ("recall", "gap", "worst_group")
_NO_MARGIN = ("shortcuts", "keywords")
_RESTS_ON: dict[str, Callable[[int, int, int], int]] = {
    "precision": lambda own, given, images: given,
    "specificity": lambda own, given, images: images - own,
    "npv": lambda own, given, images: images - given,
    "f1": lambda own, given, images: own + given,
    "auc": lambda own, given, images: images - own,
    "calibration": lambda own, given, images: images,
}
"""The count that a class's figure is a share of, from its images, those given it, and all."""


class _Part(NamedTuple):
    """Images that a rule judges together."""

    name: str
    kept: int
    lost: int
    unseen: int
    """Skipped images that may belong here. An overlapping image is no evidence, so is not one."""

    @property
    def reach(self) -> float:
        """The most that the unseen images could move a rate."""
        return self.unseen / max(self.kept + self.unseen, 1)


def loss_obstacle(result: RuleResult, *judged: tuple[Rule, Measurements]) -> Obstacle | None:
    """Return why a rule whose figure passes cannot pass, if it cannot. The figure is the mean over
    these problems, each with the rule as it stands there."""
    rule, first = judged[0]
    # A skipped image may hold false boxes of any class, whatever is truly in it.
    if rule.check == "not_constant" or not any(
        own.data.losses or (own.data.skipped and own.performance.case != "image")
        for _, own in judged
    ):
        return None
    if obstacle := too_many_lost(*judged):
        return obstacle
    if _metric(rule) in _NO_MARGIN or result.value is None or result.limit is None:
        return None
    reach = _reach if first.performance.case == "image" else _reach_of_boxes
    if fmean(reach(*each) for each in judged) <= abs(result.value - result.limit):
        return None
    unknown = max(own.data.unknown for _, own in judged)
    kind = "skipped or unlabelled image" if unknown else "skipped image"
    sentence = (
        f"The {counted(first.data.skipped + unknown, kind)} could put the figure beyond the limit."
    )
    return Obstacle("inconclusive", sentence, _step(unknown))


def too_many_lost(*judged: tuple[Rule, Measurements]) -> Obstacle | None:
    """Of the classes and groups that each rule judges in its problem."""
    material = [
        part
        for rule, own in judged
        for parts in _judged_parts(rule, own)[:2]
        for part in parts
        if part.lost > max(1, max(own.policy.max_skipped, MATERIAL_SHARE) * (part.kept + part.lost))
    ]
    return _too_many(material, [own for _, own in judged])


def all_lost(unseen: list[Measurements]) -> Obstacle | None:
    """These problems' classes have no case. A policy may excuse that, unless some were listed."""
    each = (_parts({}, own.data.losses, own.performance.classes[-1].class_) for own in unseen)
    return _too_many([part for parts in each for part in parts], unseen)


def _too_many(parts: list[_Part], of: list[Measurements]) -> Obstacle | None:
    if not parts:
        return None
    told = [f"{part.lost:,} of {part.kept + part.lost:,} for {part.name}" for part in parts]
    sentence = f"Too many {Counting.of(of[0]).nouns} were left out: {listing(told, most=3)}."
    return Obstacle("inconclusive", sentence, _step(max(own.data.unknown for own in of)))


def _step(unknown: int) -> str:
    if unknown:
        return (
            f"{ASK} supply the labels that are unknown, and restore any images that were left out."
        )
    return f"{ASK} restore or replace the images that were left out. The full report lists them."


def _metric(rule: Rule) -> str:
    return rule.metric if isinstance(rule, RegressionRule) else rule.check


def _judged_parts(
    rule: Rule, measurements: Measurements
) -> tuple[list[_Part], list[_Part], list[Attribute]]:
    """The classes and the groups that a rule judges, and the attributes of those groups."""
    metric, attributes = _metric(rule), []
    only = getattr(rule, "class_", None) if metric in _OWN_CLASS_ONLY else None
    kept = {row.class_: row.n for row in measurements.performance.classes}
    if isinstance(rule, GroupRule | MeasureRule) or (
        isinstance(rule, RegressionRule) and metric in ("gap", "worst_group")
    ):
        attributes = judged_attributes(rule, measurements.attributes)
    groups = [part for attribute in attributes for part in _group_parts(attribute, only)]
    return list(_parts(kept, measurements.data.losses, only)), groups, attributes


def _reach_of_boxes(rule: Rule, measurements: Measurements) -> float:
    """Each object in a skipped image may be missed. Each such image may also have as many boxes as
    an average one, or at least one, and all of them false."""
    (row,), data = measurements.performance.classes, measurements.data
    (classes, _, attributes), metric = _judged_parts(rule, measurements), _metric(rule)
    images = images_in(measurements)
    unannotated = sum(loss.skipped for loss in data.losses if loss.class_ is None)
    missed = sum(part.unseen for part in classes) + unannotated * max(row.n / images - 1, 0)
    if measurements.performance.case == "box":
        missed = data.skipped * max(row.n / images, 1)
    if attributes:
        reaches = (_reaches_in_groups("recall", None, one, missed) for one in attributes)
        return max((reach for own in reaches for reach in own), default=0)
    false = data.skipped * max(row.predicted / images, 1)
    recall, precision = (a / max(a + b, 1) for a, b in ((missed, row.n), (false, row.predicted)))
    # With the highest scores, they would leave a precision of k / (k + false) at the k-th object.
    ranking = false / row.n * math.log1p(row.n / false) if false and row.n else 0
    return {
        "accuracy": max(recall, precision),
        "precision": precision,
        "f1": (missed + false) / max(row.n + row.predicted + missed + false, 1),
        "average_precision": recall + ranking,
    }.get(metric, recall)


def _reach(rule: Rule, measurements: Measurements) -> float:
    """The most that the skipped images could move the rule's figure."""
    (classes, groups, attributes), metric = _judged_parts(rule, measurements), _metric(rule)
    named, unknown = getattr(rule, "class_", None), measurements.data.unknown
    in_each_group = isinstance(rule, MeasureRule) and rule.attribute is not None
    reaches = [part.reach for part in (*classes, *groups)]
    skipped = measurements.data.skipped + unknown
    if in_each_group:
        reaches = [r for one in attributes for r in _reaches_in_groups(metric, named, one, skipped)]
    elif metric == "accuracy":
        reaches = [skipped / (measurements.data.n + skipped)]
    elif metric in _RESTS_ON:
        performance, own = measurements.performance, {part.name: part.reach for part in classes}
        reaches = [
            skipped / max(_RESTS_ON[metric](row.n, row.predicted, performance.n) + skipped, 1)
            # A skipped image of the class itself is in a pair with each of the others.
            + (own[quoted(row.class_)] if metric == "auc" else 0)
            for row in performance.classes
            if row.n and named in (None, row.class_)
        ]
    if getattr(rule, "over", None) == "mean" and not (groups or in_each_group):
        reaches = [sum(reaches) / max(sum(bool(r.n) for r in measurements.performance.classes), 1)]
    if metric == "calibration":  # The confidence in one answer rests on the images given it.
        reaches += [
            skipped / (row.predicted + skipped)
            for row in measurements.performance.classes
            if row.class_ == named and row.confidence_error
        ]
    return max(reaches, default=0)


def _reaches_in_groups(
    metric: str, named: str | None, attribute: Attribute, skipped: float
) -> Iterator[float]:
    """The most that skipped images could move each figure of a group."""
    lost, of_class = Counter[str | None](), Counter[tuple[str | None, str | None]]()
    for loss in attribute.losses:
        lost[loss.group] += loss.skipped
        of_class[loss.group, loss.class_] += loss.skipped
    anywhere = max(skipped - lost.total(), 0)  # Their group is not known, as with every probe.
    sizes = {group.name: group.n for group in attribute.groups if not group.too_small}

    def reach(unseen: int, kept: int) -> float:
        return (unseen + anywhere) / max(kept + unseen + anywhere, 1)

    if metric == "accuracy":
        yield from (reach(lost[group], images) for group, images in sizes.items())
    for cell in attribute.cells:
        if cell.too_small or named not in (None, cell.class_):
            continue
        own = reach(of_class[cell.group, cell.class_] + of_class[cell.group, None], cell.n)
        if metric == "recall":
            yield own
        elif metric in _RESTS_ON and cell.measures:
            given = cell.measures.predicted or 0
            rests_on = _RESTS_ON[metric](cell.n, given, sizes[cell.group])
            if metric == "calibration" and named and cell.measures.confidence_error:
                rests_on = given
            yield reach(lost[cell.group], rests_on) + (own if metric == "auc" else 0)


def _parts(
    kept: dict[str, int], losses: list[Loss], only: str | None, group: str | None = None
) -> Iterator[_Part]:
    by_class = {loss.class_: loss for loss in losses}
    unlabelled = by_class[None].skipped if None in by_class else 0
    for name in kept | {loss.class_: 0 for loss in losses if loss.class_}:
        loss = by_class.get(name) or Loss(class_=name, skipped=0, overlapping=0)
        if only in (None, name) and (kept.get(name) or name in by_class):
            lost = loss.skipped + loss.overlapping
            title = quoted(name) if group is None else part_title(group, name)
            yield _Part(title, kept.get(name, 0), lost, loss.skipped + unlabelled)


def _group_parts(attribute: Attribute, only: str | None) -> Iterator[_Part]:
    """A part that was too small to judge with all its images is left to the rule's own check."""
    for group in dict.fromkeys(loss.group or "" for loss in attribute.losses):
        losses = [loss for loss in attribute.losses if loss.group == group]
        kept = Counter({cell.class_: cell.n for cell in attribute.cells if cell.group == group})
        parts = list(_parts(kept, losses, only, group))
        judged = [loss for loss in losses if only is None or loss.class_ in (None, only)]
        skipped = sum(loss.skipped for loss in judged)
        lost = skipped + sum(loss.overlapping for loss in judged)
        parts.insert(0, _Part(part_title(group), kept.total(), lost, skipped))
        yield from (part for part in parts if part.kept + part.lost >= attribute.min_size)
