"""The checks that compare groups."""

import math
import re
from collections.abc import Callable

from auditor.policy.breakdown import breakdown_of
from auditor.policy.counting import Counting
from auditor.policy.group_rates import rates_behind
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
from auditor.policy.steps import ASK
from auditor.policy.thin_groups import thin_groups
from auditor.record.base import Estimate
from auditor.record.groups import Attribute, ClassGroups, Metric, has_no_value
from auditor.record.phrases import counted, names, quoted
from auditor.record.rules import SEVERITY, RuleResult, Subresult
from auditor.record.schema import Measurements
from auditor.spec.rules import AnyGroupRule, GapRule, GroupRule, MeasureRule, RegressionRule, Rule

_DEMANDS: dict[Metric, str] = {
    "gap": "the share of {cases} that the model {find}s may differ by at most {limit} between "
    "{groups}",
    "worst_group": "the model must {find} at least {limit} of the {cases} in each of {groups}",
    "equalized_odds": "how often the model misses the class may differ by at most {limit} between "
    "{groups}. The same limit applies to how often the model wrongly answers with the class",
    "demographic_parity": "how often the model answers with that class may differ by at most "
    "{limit} between {groups}",
    "four_fifths": "each of {groups} must get that answer at least {limit} as often as the group "
    "that gets it most often. This is a rule of thumb, and not a legal limit",
}
_SUBJECTS: dict[Metric, str] = {
    "gap": "the gap in the share of {cases} that the model {find}s",
    "worst_group": "the lowest share of {cases} that the model {find}s",
    "equalized_odds": "the largest gap in the model's rates of misses and false alarms",
    "demographic_parity": "the gap in how often the model answers with the class",
    "four_fifths": "the ratio of the lowest to the highest rate of getting that answer",
}
_ESTIMATED = (
    "To protect a very small group, a larger group's rate is only estimated, from a random "
    "selection of its {cases}. The exact result can therefore be better or worse."
)
_AFTER_RATES: dict[Metric, str] = {
    "worst_group": "The lower rate",
    "four_fifths": "The ratio of those two rates",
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
        scope = "On average over the classes"
    groups = f"the groups of {quoted(rule.attribute) if rule.attribute else 'each attribute'}"
    if rule.intersections and not rule.attribute:
        groups += " and of their combinations"
    demand = Counting.of(measurements).fill(_DEMANDS[rule.check], limit=limit, groups=groups)
    demand = f"{scope}, {demand}."
    if not rule.attribute:
        demand += " An attribute is a way to sort the images into groups, such as by age or site."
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
        step = f"{ASK} check the class's threshold, and that the images show objects of the class."
        return Outcome("not_assessed", sentence, next_step=step)
    chosen = judged_attributes(rule, measurements.attributes)
    if rule.attribute is not None:
        absent = [] if chosen else [rule.attribute]
    else:
        absent = [n for n in measurements.declared_attributes if all(a.name != n for a in chosen)]
    outcomes = [_not_assessed(attribute) or judge(attribute) for attribute in chosen]
    titles = [quoted(attribute.name) for attribute in chosen]
    if absent or not outcomes:
        titles.append(names(absent))
        what = f"The groups of {names(absent)} were not" if absent else "No groups were"
        step = (
            f"{ASK} declare the groups in the audit's settings (`data.attributes` or `probes`), "
            "and run the audit again with the `groups` analysis."
        )
        outcomes.append(Outcome("not_assessed", f"{what} measured.", next_step=step))

    def gravity(outcome: Outcome) -> tuple[int, float]:
        ends = (outcome.figure.low, outcome.figure.high) if outcome.figure else (limit.at,)
        return -SEVERITY[outcome.status], min(map(limit.room, ends))

    ranked = sorted(zip(titles, outcomes, strict=True), key=lambda pair: gravity(pair[1]))
    worst, *rest = (outcome for _, outcome in ranked)
    unmet = [outcome for outcome in rest if outcome.status != "pass"]
    more = sentences_of(unmet[:2])
    if unmet[2:]:
        more.append(f"The rule is not met for {counted(len(unmet) - 2, 'more attribute')}.")
    elif rest and not unmet:
        more.append(f"The rule is met for {counted(len(rest), 'other attribute')}.")
    used = outcomes if worst.status == "pass" else [worst]
    guessed = any(outcome.model_labelled for outcome in used)
    entries = [
        Subresult(title=f"groups of {title}", status=outcome.status, sentences=outcome.sentences)
        for title, outcome in ranked
    ]
    breakdown = breakdown_of("each attribute", entries) if rest else None
    return advised_by_any(worst, rest).then(*more, model_labelled=guessed, breakdown=breakdown)


def _not_assessed(attribute: Attribute) -> Outcome | None:
    if not attribute.not_assessed:
        return None
    return Outcome(
        "not_assessed",
        [f"The groups of {quoted(attribute.name)} were not assessed.", attribute.not_assessed],
        next_step=f"{ASK} name an attribute of whole images in this rule, or to judge `recall`."
        if attribute.of_objects
        else f"{ASK} supply labels for these groups, or to add images that show each group.",
        model_labelled=attribute.source == "model-labelled",
    )


def _one_attribute(
    rule: AnyGroupRule, limit: Limit, attribute: Attribute, measurements: Measurements
) -> Outcome:
    if rule.check == "four_fifths" and attribute.four_fifths is None:
        step = f"{ASK} set `groups.four_fifths: true` in the audit's settings, and run it again."
        return Outcome("not_assessed", "The four-fifths ratio was not measured.", next_step=step)

    rows = [row for row in attribute.classes if rule.class_ in (None, row.class_)]
    figures = {row.class_: _figure(row, rule.check) for row in rows}
    estimate, figure, worst = _scope(rule, limit, attribute, rows, figures)
    obstacles, remarks = unseen_classes(rule, measurements)
    obstacles += thin_groups(rule, attribute, measurements)
    if estimate and estimate.value is None and not obstacles:
        step = f"{ASK} add images of every class for at least two groups."
        obstacles.append(Obstacle("not_assessed", estimate.reason or "A figure is missing.", step))

    images = {row.class_: row.n for row in measurements.performance.classes}
    by_class = rule.check in ("gap", "worst_group") and rule.over != "mean"
    unsettled, counting = unsettled_parts(limit, figures), Counting.of(measurements)
    own = figures.get(worst or "")
    rates = rates_behind(rule.check, own.value, attribute, worst or "", counting) if own else None
    if rates and rule.over == "mean":
        remarks.insert(0, f"The class with the worst result is {quoted(worst or '')}. {rates}")
    is_told = rule.over != "mean" and own and figure and math.isclose(own.value, figure.value)
    told, caveat = rates if is_told else None, estimate_caveat(rule, [attribute], counting)
    remarks = caveat * bool(figure) + remarks
    outcome = against(
        limit,
        figure,
        subject=_subject(rule, attribute, worst, told, counting, is_estimate=bool(caveat)),
        images=measurements.performance.n,
        parts=[(part, images.get(name, 0)) for name, part in figures.items() if by_class],
        obstacles=obstacles,
        of=f"of {names(unsettled)}, mainly from the smallest groups" if by_class else "",
        skewed=True,
        counting=counting,
    )
    return with_label_caveats(rule, attribute, outcome.then(*remarks), counting)


def estimate_caveat(rule: Rule, attributes: list[Attribute], counting: Counting) -> list[str]:
    """Empty unless the rule's figure counts a tiny group's cover, whose rate has noise added."""
    if not isinstance(rule, GroupRule):
        return []
    judged = judged_attributes(rule, attributes)
    covers = [group.covers for attribute in judged for group in attribute.groups]
    if rule.check in ("gap", "worst_group"):
        covers = [c.covers for a in judged for c in a.cells if rule.class_ in (None, c.class_)]
    return [counting.fill(_ESTIMATED)] * any(covers)


def _subject(
    rule: AnyGroupRule,
    attribute: Attribute,
    class_: str | None,
    rates: str | None,
    counting: Counting,
    *,
    is_estimate: bool,
) -> str:
    """What comes before "is 29 points"."""
    if rates:
        is_whole = all(_figure(row, rule.check) for row in attribute.classes)
        judged = "" if is_whole else " that could be judged"
        worst = f", the worst of any class{judged} for these groups," * (
            rule.class_ is None and len(attribute.classes) > 1
        )
        return f"{rates} {_AFTER_RATES.get(rule.check, 'That gap')}{worst}"
    what = "an estimate of " * is_estimate + counting.fill(_SUBJECTS[rule.check])
    what = f"{among_groups(attribute)}, {what}"
    if rule.over == "mean":
        return f"{what}, on average over the classes,"
    if class_ is None:
        return what
    worst = ", the class with the worst result" * (rule.class_ is None)
    return f"{what}, for {quoted(class_)}{worst},"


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
        remarks.append(
            f"The {missing} with no value for {quoted(attribute.name)} count as a group."
        )
    elif attribute.missing:
        remarks.append(
            f"The comparison leaves out {missing} with no value for {quoted(attribute.name)}."
        )
    return _weigh_labels(rule, attribute, outcome.then(*remarks, model_labelled=guessed), counting)


def _figure(figures: Attribute | ClassGroups, metric: Metric, field: str = "") -> Figure | None:
    return Figure.of(getattr(figures, field or metric)) or Figure.of(figures.partial.get(metric))


def _scope(
    rule: AnyGroupRule,
    limit: Limit,
    attribute: Attribute,
    rows: list[ClassGroups],
    figures: dict[str, Figure | None],
) -> tuple[Estimate | None, Figure | None, str | None]:
    """Return the estimate that a rule asks for, the best that is known of it, and its class."""
    if rule.class_ is not None:
        estimate = getattr(rows[0], rule.check) if rows else None
        return estimate, figures.get(rule.class_), rule.class_
    rooms = {name: limit.room(figure.value) for name, figure in figures.items() if figure}
    worst = min(rooms, key=rooms.__getitem__, default=None)
    if rule.over == "mean":
        estimate = attribute.gap if rule.check == "gap" else attribute.means.get(rule.check)
        return estimate, Figure.of(estimate), worst
    field = "worst_gap" if rule.check == "gap" else rule.check
    return getattr(attribute, field), _figure(attribute, rule.check, field), worst


def _weigh_labels(
    rule: GroupRule | MeasureRule, attribute: Attribute, outcome: Outcome, counting: Counting
) -> Outcome:
    """Say what the source of the group labels means for the outcome."""
    if attribute.source == "corrected":
        checked = f"{counted(attribute.checked, 'label')} that a person checked"
        step = outcome.next_step
        if outcome.status == "inconclusive" and not outcome.beyond:
            step = f"{step} It may be enough to have a person check more of the group labels."
        said = f"A model assigned the groups, and the audit allowed for its errors with {checked}."
        return outcome.then(said, next_step=step)
    if attribute.source == "labelled" or outcome.status == "fail":
        return outcome
    warning = counting.fill(
        "A helper model sorted the {cases} into these groups, and its mistakes can hide a "
        "difference between them."
    )
    if rule.evidence == "model-labelled":
        return outcome.then(f"{warning} The policy accepts such groups.")
    step = (
        f"{ASK} supply group labels, or to have a person check a random sample of them "
        "(`groups.checked_labels`). More images alone cannot make this rule pass."
    )
    return outcome.then(
        f"{warning} The rule cannot pass with such groups.",
        status="inconclusive" if outcome.status == "pass" else outcome.status,
        next_step=" ".join(filter(None, [outcome.next_step, step])),
    )
