"""What a pull request is not held for, because the signed model was no better.

Whether the earlier audit may count is the gate's job. A release gets none of this.
"""

from collections.abc import Iterator
from typing import Any

from auditor.pairing.boxes import BY_IMAGE
from auditor.policy.evaluate import CHECKS, evaluate
from auditor.policy.groups import judged_attributes
from auditor.policy.limits import Limit
from auditor.policy.scope import dropped_classes, fits, has_lost_ground, rule_for
from auditor.policy.shortcuts import holds
from auditor.policy.thin_groups import thin_cells
from auditor.policy.waivable import why_no_margin
from auditor.record.base import Estimate
from auditor.record.decisions import ReviewDecision
from auditor.record.findings import Finding, Search
from auditor.record.groups import Attribute
from auditor.record.pairing import BETWEEN_GROUPS, OF_ALL_IMAGES
from auditor.record.performance import Case
from auditor.record.phrases import amount, counted, limit_text, quoted
from auditor.record.previous import PreviousAudit
from auditor.record.rules import RuleResult
from auditor.record.schema import Measurements, Record
from auditor.record.tasks import problems_of
from auditor.spec.rules import ForbiddenRule, GroupRule, MeasureRule, Policy, RegressionRule, Rule

POWER_SHARE = 0.75
"""Of the limit: the growth that the comparison must be able to find."""
_NEGLIGIBLE = 0.05
_WATCHED: dict[str, tuple[str, ...]] = {
    "accuracy": ("accuracy", "recall"),
    "calibration": ("calibration", "confidence"),
    "shortcuts": ("recall",),
    "forbidden": (),
} | {metric: (metric, "recall") for metric in BETWEEN_GROUPS}
"""The measures that a waiver's margin is about, where that is not just the rule's own."""
_WITH_BOXES: dict[str, tuple[str, ...]] = {
    check: (check, "precision", "recall") for check in BY_IMAGE
}
_WITH_BOXES["shortcuts"] = ("precision", "recall")
"""The same for a detector. Only its recall is known in every group."""


def measures_compared(policy: Policy, previous: PreviousAudit, case: Case) -> dict[str, bool]:
    """Those that a rule or a waiver needs in pairs, and whether it needs them in each group."""
    wanted = {"accuracy": False, "recall": False}
    wanted |= {"precision": False} if case == "object" else {}
    for rule in (*policy.rules, *previous.policy.rules):
        if isinstance(rule, RegressionRule):
            wanted[rule.metric] = rule.metric in BETWEEN_GROUPS
            wanted |= {"confidence": False} if rule.metric == "calibration" else {}
    waived = {made.decision.rule for made in previous.decisions if made.decision.margin}
    watched = (_watched(rule.check, case) for rule in policy.rules if rule.id in waived)
    return wanted | {measure: True for each in watched for measure in each}


def _watched(check: str, case: Case) -> tuple[str, ...]:
    if case == "box":  # The problem of its class's objects has the figures of the boxes too.
        return ()
    if case == "object" and check in _WITH_BOXES:
        return _WITH_BOXES[check]
    return _WATCHED.get(check, (check,))


def _not_compared(own: Measurements) -> str:
    return f"The two models could not be compared image by image. {own.unpaired or ''}".strip()


def why_nothing_is_excused(own: Measurements) -> str | None:
    """`own` are the measurements of one problem."""
    search, signed = own.search, own.previous.search if own.previous else None
    if own.pairing is None or search is None:
        return _not_compared(own)
    if signed is None or not signed.complete or signed.tolerance > search.tolerance:
        return "The signed audit made no complete search at this limit."
    if removed := own.pairing.removed:
        cases = counted(removed, own.pairing.case)
        return f"{cases} of the signed audit left, or changed label or group."
    needed, smallest = POWER_SHARE * search.tolerance, search.smallest_detectable_growth
    if smallest is None or smallest > needed:
        could = f" It could find {amount(smallest, 'points')}." if smallest else ""
        return (
            "Too many answers changed, for this number of images, to find a growth of "
            f"{amount(needed, 'points')}.{could}"
        )
    return None


def excused(record: Record) -> list[Finding]:
    """Findings that would hold a rule, but that nobody was asked about and that are no worse."""
    holding = {id_ for rule in record.rules for id_ in rule.findings}
    return [
        finding
        for own in (problem.measurements for problem in problems_of(record))
        if not why_nothing_is_excused(own)
        for finding in own.findings
        if finding.id in holding and _is_excused(finding, own)
    ]


def _is_excused(finding: Finding, own: Measurements) -> bool:
    assert own.previous is not None
    assert own.search is not None
    limit = Limit("max", own.search.tolerance)
    asked = {old.id for old in own.previous.findings if not old.expected and holds(old, limit)}
    decided = {made.decision.finding for made in own.previous.decisions}
    if finding.id in asked | decided or finding.advice == "shortcut" or finding.tie:
        return False
    if (growth := finding.growth) is None or growth.significant:
        return False
    sought = POWER_SHARE * limit.at
    if finding.is_within_noise(sought):
        return True
    # The signed model has it too: at least half of it, and what is left is less than was sought.
    return (growth.change.value or 0) <= min(max(growth.before, _NEGLIGIBLE), sought)


def as_pull_request(record: Record, spared: list[Finding]) -> Record:
    """Without the excused findings. Where the signed search had the power to find an effect and
    the comparison has the power to find its growth, the new search needs none of its own."""
    left_out = {finding.id for finding in spared}
    update: dict[str, Any] = {"findings": [f for f in record.findings if f.id not in left_out]}
    searches = {own.name: _with_signed_power(own.measurements) for own in problems_of(record)}
    update["search"] = searches.get("", record.search)
    update["labels"] = {
        name: own.model_copy(update={"search": searches[name]})
        for name, own in record.labels.items()
    }
    view = record.model_copy(update=update)
    return view.model_copy(update={"rules": evaluate(view)})


def _with_signed_power(own: Measurements) -> Search | None:
    if own.search is None or why_nothing_is_excused(own):
        return own.search
    assert own.previous is not None
    assert own.previous.search is not None
    both = (own.search.smallest_detectable_effect, own.previous.search.smallest_detectable_effect)
    smallest = min((effect for effect in both if effect is not None), default=None)
    return own.search.model_copy(update={"smallest_detectable_effect": smallest})


def why_not_waived(record: Record, waiver: ReviewDecision, result: RuleResult) -> str | None:
    """Why the signed audit's waiver does not cover this result. Its date is the gate's to check."""
    assert record.previous is not None
    if waiver.margin is None:
        return "It has no margin, so it was given for the signed weights alone."
    if why := why_no_margin(result):
        return f"It cannot cover a pull request, because {why}."
    rule, signed = (
        next((r for r in policy.rules if r.id == result.id), None)
        for policy in (record.policy, record.previous.policy)
    )
    if not rule or not signed or rule.model_copy(update={"reason": signed.reason}) != signed:
        return "The rule has changed."
    if dropped := dropped_classes(record):
        return f"The signed audit had {quoted(dropped[0])}, and this one does not."
    for problem in problems_of(record):
        own, narrowed = problem.measurements, rule_for(rule, problem)
        if own.is_one_sided and not _can_be_worse(rule, own):
            continue
        why = _why_not_within(rule, waiver.margin, result, own)
        if why := why or _why_own_figure_is_worse(narrowed, waiver.margin, own):
            return f"For {problem.title}: {why}" if problem.name else why
    return None


def _can_be_worse(rule: Rule, own: Measurements) -> bool:
    """Of a one-sided problem."""
    if own.performance.case == "box":
        return fits(rule, own) and bool(own.data.n)
    return bool(own.data.n) or has_lost_ground(own)


def _why_not_within(rule: Rule, margin: float, result: RuleResult, own: Measurements) -> str | None:
    if own.previous is None or (own.pairing is None and own.performance.case != "box"):
        return _not_compared(own)
    if rule.check == "shortcuts":
        search = own.search
        if result.findings or search is None or len(search.gaps) > bool(search.thin_classes):
            return "It covers a lack of images, and nothing else."
    # The record lacks the signed rule's figure, by which other waivers allow for added images.
    if rule.check == "robustness" and own.pairing and (added := own.pairing.added):
        return f"There is no paired figure for {counted(added, f'added {own.pairing.case}')}."
    if thin := [
        attribute.name
        for attribute in _judged(rule, own.attributes)
        if thin_cells(attribute) or attribute.boxes_withheld
    ]:
        return f"A group of {quoted(thin[0])} is too small to show that it is no worse."
    for place, change in _worsenings(rule, own):
        if change is None or change.high is None:
            return f"There is no paired figure for {place}."
        if change.high > margin:
            return (
                f"The figure for {place} may be {amount(change.high, 'points', beside=margin)} "
                f"worse, and the margin is {limit_text(margin, 'points')}."
            )
    return None


def _why_own_figure_is_worse(rule: Rule, margin: float, own: Measurements) -> str | None:
    """Added images have no pairs, but the reviewer waived a figure that they can change."""
    assert own.previous is not None
    if not isinstance(rule, GroupRule | MeasureRule) or (own.is_one_sided and not fits(rule, own)):
        return None
    signed = {"performance": own.previous.performance, "attributes": own.previous.attributes}
    check = CHECKS[rule.check]
    was, now = (check.judge(rule, each).value for each in (own.model_copy(update=signed), own))
    if was is None or now is None or (was - now if hasattr(rule, "min") else now - was) <= margin:
        return None
    opening = "With the added images, the" if own.pairing and own.pairing.has_added else "The"
    return (
        f"{opening} rule's figure has gone from {amount(was, check.unit)} to "
        f"{amount(now, check.unit)}, and the margin is {limit_text(margin, 'points')}."
    )


def _judged(rule: Rule, attributes: list[Attribute]) -> list[Attribute]:
    if isinstance(rule, GroupRule | MeasureRule):
        return judged_attributes(rule, attributes)
    return []


def _worsenings(rule: Rule, own: Measurements) -> Iterator[tuple[str, Estimate | None]]:
    """Every figure that the margin is about: in each class, each group and each recount."""
    if isinstance(rule, ForbiddenRule):
        tests = {test.concept: test.growth for test in own.search.forbidden} if own.search else {}
        for concept in rule.concepts:
            growth = None if own.pairing and own.pairing.removed else tests.get(concept)
            yield quoted(concept), growth
        return
    # The signed audit's groups count too, so that dropping one passes nothing.
    both = own.attributes, own.previous.attributes if own.previous else []
    judged = [attribute for each in both for attribute in _judged(rule, each)]
    attributes = [a for each in both for a in each if not a.crosses or a in judged]
    classes = [row.class_ for row in own.performance.classes if row.n]
    places: list[tuple[str, str | None, str | None]] = []
    for measure in _watched(rule.check, own.performance.case):
        if measure in OF_ALL_IMAGES:
            is_measured = measure == "accuracy" or own.performance.confidence_error is not None
            places += [(measure, None, None)] * is_measured
            continue
        places += [(measure, name, None) for name in classes if measure not in BETWEEN_GROUPS]
        among = judged if measure in BETWEEN_GROUPS else attributes
        if own.pairing and own.is_one_sided and measure in BY_IMAGE:
            known = {c.attribute for c in own.pairing.changes if c.measure == measure}
            among = [one for one in among if one.name in known or one in judged]
        for attribute in among:
            large = dict.fromkeys(cell.class_ for cell in attribute.cells if not cell.too_small)
            places += [(measure, name, attribute.name) for name in large]
    for pairing in (own.pairing, *(recount.pairing for recount in own.recounts)):
        for measure, name, by in dict.fromkeys(places):
            where = f" of {quoted(name or '')}" * bool(name) + f" by {quoted(by or '')}" * bool(by)
            yield measure + where, pairing.worsening(measure, name, by) if pairing else None
