"""The checks that compare groups."""

import re
from collections.abc import Callable

from auditor.policy.counting import Counting
from auditor.policy.limits import (
    Figure,
    Limit,
    Obstacle,
    Outcome,
    advised_by_any,
    against,
    floor,
    sentences_of,
    unknown_class,
    unseen_classes,
    unsettled_parts,
)
from auditor.policy.thin_groups import thin_groups
from auditor.record.base import Estimate
from auditor.record.groups import Attribute, ClassGroups, Metric, has_no_value
from auditor.record.phrases import counted, names, quoted
from auditor.record.rules import SEVERITY, RuleResult
from auditor.record.schema import Measurements
from auditor.spec.rules import AnyGroupRule, GapRule, GroupRule, MeasureRule, RegressionRule

_DEMANDS: dict[Metric, str] = {
    "gap": "the share of {cases} {found} must differ by at most {limit} between {groups}",
    "worst_group": "the model must {find} at least {limit} of the {cases} in each of {groups}",
    "equalized_odds": "the rates of missing it and of giving it wrongly must each differ by at "
    "most {limit} between {groups}",
    "demographic_parity": "how often the model gives it must differ by at most {limit} between "
    "{groups}",
    "four_fifths": "each of {groups} must be given it at least {limit} as often as the group that "
    "is given it most (a rule of thumb, not a legal limit)",
}
_SUBJECTS: dict[Metric, str] = {
    "gap": "the gap in the share of {cases} {found}",
    "worst_group": "the lowest share of {cases} {found}",
    "equalized_odds": "the largest gap in error rates",
    "demographic_parity": "the gap in how often the class is given",
    "four_fifths": "the ratio of the lowest to the highest rate of being given the class",
}


def applies(rule: GroupRule, measurements: Measurements) -> bool:
    """Say whether a rule is in force. Declared groups that went unmeasured keep it in force."""
    if not rule.if_declared:
        return True
    declared = {*measurements.declared_attributes, *(a.name for a in measurements.attributes)}
    if rule.attribute is None:
        return bool(declared)
    return rule.attribute in declared or crossed(rule.attribute) <= declared


def crossed(name: str) -> set[str]:
    """Return the attributes that an intersection's name lists, however its cross was typed."""
    return set(re.split(r"\s*\N{MULTIPLICATION SIGN}\s*|\s+x\s+", name))


def judged_attributes(
    rule: GroupRule | MeasureRule | RegressionRule, among: list[Attribute]
) -> list[Attribute]:
    if rule.attribute is None:
        if isinstance(rule, MeasureRule):
            return []
        return [a for a in among if getattr(rule, "intersections", False) or not a.crosses]
    return [a for a in among if a.name == rule.attribute] or [
        a for a in among if set(a.crosses) == crossed(rule.attribute)
    ]


def check_groups(rule: AnyGroupRule, measurements: Measurements) -> RuleResult:
    limit = (
        Limit("max", rule.max, "points")
        if isinstance(rule, GapRule)
        else floor(rule.check, rule.min, measurements)
    )
    scope = "For each class" if rule.class_ is None else f"For {quoted(rule.class_)}"
    if rule.over == "mean":
        scope = "For a class, on average"
    groups = f"the groups of {quoted(rule.attribute) if rule.attribute else 'each attribute'}"
    if rule.intersections and not rule.attribute:
        groups += " and of their combinations"
    demand = Counting.of(measurements).fill(_DEMANDS[rule.check], limit=limit, groups=groups)
    demand = f"{scope}, {demand}."
    outcome = unknown_class(rule, measurements) or over_attributes(
        rule, limit, measurements, lambda one: _one_attribute(rule, limit, one, measurements)
    )
    return outcome.result(rule, demand=demand, limit=limit.at)


def over_attributes(
    rule: GroupRule | MeasureRule,
    limit: Limit,
    measurements: Measurements,
    judge: Callable[[Attribute], Outcome],
) -> Outcome:
    """Judge each attribute that a rule is about and that was assessed. The worst decides."""
    if (performance := measurements.performance).case != "image" and not performance.n:
        sentence = f"There is no {performance.case} of this class, so no group has a figure."
        step = "Check the class's threshold, and that the images have objects of it."
        return Outcome("not_assessed", sentence, next_step=step)
    chosen = judged_attributes(rule, measurements.attributes)
    if rule.attribute is not None:
        absent = [] if chosen else [rule.attribute]
    else:
        absent = [n for n in measurements.declared_attributes if all(a.name != n for a in chosen)]
    outcomes = [_not_assessed(attribute) or judge(attribute) for attribute in chosen]
    if absent or not outcomes:
        what = f"The groups of {names(absent)} were not" if absent else "No groups were"
        step = (
            "Declare the groups under `data.attributes` or `probes`, and run the `groups` analysis."
        )
        outcomes.append(Outcome("not_assessed", f"{what} measured.", next_step=step))

    def gravity(outcome: Outcome) -> tuple[int, float]:
        ends = (outcome.figure.low, outcome.figure.high) if outcome.figure else (limit.at,)
        return -SEVERITY[outcome.status], min(map(limit.room, ends))

    worst, *rest = sorted(outcomes, key=gravity)
    unmet = [outcome for outcome in rest if outcome.status != "pass"]
    more = sentences_of(unmet[:2])
    if unmet[2:]:
        more.append(f"The rule is not met for {counted(len(unmet) - 2, 'more attribute')}.")
    elif rest and not unmet:
        more.append(f"The rule is met for {counted(len(rest), 'other attribute')}.")
    used = outcomes if worst.status == "pass" else [worst]
    guessed = any(outcome.model_labelled for outcome in used)
    return advised_by_any(worst, rest).then(*more, model_labelled=guessed)


def _not_assessed(attribute: Attribute) -> Outcome | None:
    if not attribute.not_assessed:
        return None
    return Outcome(
        "not_assessed",
        [f"{quoted(attribute.name)} was not assessed.", attribute.not_assessed],
        next_step="Name an attribute of the images, or judge `recall`."
        if attribute.of_objects
        else "Supply labels for these groups, or add images that show each of them.",
        model_labelled=attribute.source == "model-labelled",
    )


def _one_attribute(
    rule: AnyGroupRule, limit: Limit, attribute: Attribute, measurements: Measurements
) -> Outcome:
    if rule.check == "four_fifths" and attribute.four_fifths is None:
        step = "Set `groups.four_fifths: true` in the spec and audit again."
        return Outcome("not_assessed", "The four-fifths ratio was not measured.", next_step=step)

    rows = [row for row in attribute.classes if rule.class_ in (None, row.class_)]
    figures = {row.class_: _figure(row, rule.check) for row in rows}
    estimate, figure, where = _scope(rule, limit, attribute, rows, figures)
    obstacles, remarks = unseen_classes(rule, measurements)
    obstacles += thin_groups(rule, attribute, measurements)
    if estimate and estimate.value is None and not obstacles:
        step = "Add images of every class for at least two groups."
        obstacles.append(Obstacle("not_assessed", estimate.reason or "A figure is missing.", step))

    images = {row.class_: row.n for row in measurements.performance.classes}
    by_class = rule.check in ("gap", "worst_group") and rule.over != "mean"
    unsettled, counting = unsettled_parts(limit, figures), Counting.of(measurements)
    outcome = against(
        limit,
        figure,
        subject=f"{among_groups(attribute)}, {counting.fill(_SUBJECTS[rule.check])}{where}",
        images=measurements.performance.n,
        parts=[(part, images.get(name, 0)) for name, part in figures.items() if by_class],
        obstacles=obstacles,
        of=f"of {names(unsettled)}, above all from the smallest groups,"
        if by_class
        else "like these",
        skewed=True,
        counting=counting,
    )
    return with_label_caveats(rule, attribute, outcome.then(*remarks), counting)


def among_groups(attribute: Attribute) -> str:
    label = "" if attribute.source == "labelled" else "model-labelled "
    return f"Among the {label}groups of {quoted(attribute.name)}"


def with_label_caveats(
    rule: GroupRule | MeasureRule, attribute: Attribute, outcome: Outcome, counting: Counting
) -> Outcome:
    """Say which images have no group, and who labelled the others."""
    remarks, guessed = [], attribute.source == "model-labelled"
    missing = counted(attribute.missing, counting.noun)
    if any(has_no_value(group.name) for group in attribute.groups):
        remarks.append(f"The {missing} with no value count as a group.")
    elif attribute.missing:
        remarks.append(f"This leaves out {missing} with no group.")
    return _weigh_labels(rule, attribute, outcome.then(*remarks, model_labelled=guessed), counting)


def _figure(figures: Attribute | ClassGroups, metric: Metric, field: str = "") -> Figure | None:
    return Figure.of(getattr(figures, field or metric)) or Figure.of(figures.partial.get(metric))


def _scope(
    rule: AnyGroupRule,
    limit: Limit,
    attribute: Attribute,
    rows: list[ClassGroups],
    figures: dict[str, Figure | None],
) -> tuple[Estimate | None, Figure | None, str]:
    """Return the estimate that a rule asks for, the best that is known of it, and its place."""
    if rule.class_ is not None:
        estimate = getattr(rows[0], rule.check) if rows else None
        return estimate, figures.get(rule.class_), f" for {quoted(rule.class_)}"
    if rule.over == "mean":
        estimate = attribute.gap if rule.check == "gap" else attribute.means.get(rule.check)
        return estimate, Figure.of(estimate), ", averaged over the classes,"
    field = "worst_gap" if rule.check == "gap" else rule.check
    rooms = {name: limit.room(figure.value) for name, figure in figures.items() if figure}
    where = f" for the worst class, {quoted(min(rooms, key=rooms.__getitem__))}," if rooms else ""
    return getattr(attribute, field), _figure(attribute, rule.check, field), where


def _weigh_labels(
    rule: GroupRule | MeasureRule, attribute: Attribute, outcome: Outcome, counting: Counting
) -> Outcome:
    """Say what the source of the group labels means for the outcome."""
    if attribute.source == "corrected":
        checked = f"{counted(attribute.checked, 'label')} that a person checked"
        step = outcome.next_step
        if outcome.status == "inconclusive" and not outcome.beyond:
            step = f"{step} Check more of the group labels too, which may be enough by itself."
        return outcome.then(f"The figure is corrected with {checked}.", next_step=step)
    if attribute.source == "labelled" or outcome.status == "fail":
        return outcome
    warning = counting.fill(
        "A model sorted the {cases} into these groups, and its mistakes can hide a difference"
    )
    if rule.evidence == "model-labelled":
        return outcome.then(f"{warning}; the policy accepts this.")
    step = (
        "Supply group labels, or have a person check a random sample of them "
        "(`groups.checked_labels`). More images alone cannot make this rule pass."
    )
    return outcome.then(
        f"{warning}, so the rule cannot pass on them.",
        status="inconclusive" if outcome.status == "pass" else outcome.status,
        next_step=" ".join(filter(None, [outcome.next_step, step])),
    )
