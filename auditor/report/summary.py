"""Page one in plain sentences: the verdict, what to do next, and what was out of sight."""

from collections import Counter
from typing import NamedTuple

from auditor.policy.data_checks import unknown_labels
from auditor.policy.group_rates import gap_ends
from auditor.policy.groups import judged_attributes
from auditor.policy.judgement import Judgement
from auditor.policy.limits import is_beyond
from auditor.policy.questions import questions
from auditor.policy.terms import changes_needing_review
from auditor.record.groups import Attribute
from auditor.record.phrases import amount, counted, limit_text, listing, names, quoted
from auditor.record.rules import RuleResult
from auditor.record.schema import Record
from auditor.record.tasks import problems_of, task_words
from auditor.report.boxes import detector_of
from auditor.report.signoff_block import SignOff
from auditor.report.states import counted_word, rule_state
from auditor.report.tables import rule_rows, unjudged_crossings
from auditor.report.wording import topic, topics, within
from auditor.spec.rules import GroupRule, MeasureRule, RegressionRule

_PAGE_ONE_WARNINGS = {
    "rule_not_applied": "One rule of the policy was not applied. It compares groups that the "
    "audit's settings do not name, so the verdict says nothing about gaps between those groups."
}
"""By code, in place of a warning that quotes an id which page one's reader has not met."""


_GRAVITY = ("fail", "not_assessed", "open", "not_decided", "inconclusive", "waived", "pass")


class Standing(NamedTuple):
    """A rule on page one: as measured in a draft, and after the decisions once it is signed."""

    result: RuleResult
    state: str
    number: int
    """Its place in the section on rules."""
    measured: str
    shares_its_topic: bool

    @property
    def is_plain_pass(self) -> bool:
        return self.state == self.measured == "pass"

    @property
    def in_brief(self) -> str:
        which = f"rule {quoted(self.result.id)}, " * self.shares_its_topic
        return f"{topic(self.result)} ({which}{counted_word(self.state)})"


def standings(record: Record, signoff: SignOff) -> list[Standing]:
    outcome, rows = signoff.outcome, []
    reviewed = {rule.id: rule for rule in outcome.rules} if outcome else {}
    per_topic = Counter(map(topic, record.rules))
    for number, row in enumerate(rule_rows(record), 1):
        rule = reviewed.get(row.result.id, row.result)
        state = rule_state(rule)
        if outcome and rule.id in outcome.waived:
            state = "waived"
        elif outcome and state == "open":
            state = "not_decided"
        rows.append(Standing(rule, state, number, row.result.status, per_topic[topic(rule)] > 1))
    return sorted(rows, key=lambda row: (_GRAVITY.index(row.state), row.is_plain_pass))


def tally(rows: list[Standing]) -> str:
    states = Counter(row.state for row in rows)
    parts = [f"{count} {counted_word(state)}" for state, count in states.items()]
    return f"{counted(len(rows), 'rule')}: {', '.join(parts)}."


def page_one_warnings(record: Record) -> list[str]:
    plainer = {n: _PAGE_ONE_WARNINGS[code] for n, code in record.warning_codes.items()}
    return [plainer.get(n, warning) for n, warning in enumerate(record.warnings)]


def after_decisions(judgement: Judgement, signoff: SignOff) -> list[str]:
    """What the decisions amount to. The verdict above them stays as measured."""
    if not signoff.decisions:
        return []
    record, when = judgement.record, "after" if signoff.outcome else "before"
    said = [f"These are the results {when} the reviewers' decisions."]
    changes = {"pass": "passes", "fail": "fails"}
    for before, after in zip(judgement.rules(), judgement.rules(signoff.standing), strict=True):
        if after.status != before.status and after.status in changes:
            said.append(f"With them, the rule on {topic(after)} {changes[after.status]}.")
    accepted = {d.rule for d in signoff.standing if d.decision == "accepted"}
    if signoff.outcome:
        accepted &= signoff.outcome.waived  # A later decision can make a waiver void.
    if waived := topics(rule for rule in record.rules if rule.id in accepted):
        said.append(f"The reviewers accepted the risk on {listing(waived, 4)}.")
    said += _margins(record, signoff)
    carried = [decision for decision in judgement.carried if decision in signoff.standing]
    if carried:
        said.append(f"Carried over from the earlier audit: {counted(len(carried), 'decision')}.")
    if not signoff.signers and any(decision.decision != "bias" for decision in carried):
        said.append(
            "The policy, the audit's settings or the data have changed since, so "
            "nothing is settled until this audit is signed."
            if changes_needing_review(record)
            else "An automatic check counts those decisions only if a trusted person approved the "
            "earlier audit. A release still needs a signature on this one."
        )
    return said


def _margins(record: Record, signoff: SignOff) -> list[str]:
    margins = {made.rule: made.margin for made in signoff.standing if made.margin is not None}
    each = [
        f"{limit_text(margins[rule.id], 'points')} worse on {topic(rule)}"
        + (" (only for a lack of images)" if rule.check == "shortcuts" else "")
        for rule in record.rules
        if rule.id in margins
    ]
    opening = (
        "That also covers later changes (pull requests) that are, in each class and group, at most"
    )
    return [f"{opening} {listing(each, 2)}."] if each else []


def source_warning(record: Record) -> str:
    """Empty unless a class is tied to how its files were made. No name or decision removes it."""
    if not (ties := [finding for finding in record.findings if finding.may_be_source]):
        return ""
    signs = dict.fromkeys(
        "something that the audit could not name" if tie.unnamed else quoted(tie.concept)
        for tie in ties
    )
    return (
        f"The classes may come from different sources: the images of "
        f"{names(dict.fromkeys(tie.class_ for tie in ties), most=3)} can be told from "
        f"others by {listing(signs, 3)}. If the model recognises the source and not the class, "
        "its accuracy means nothing."
    )


def worse_off(record: Record) -> str:
    """The two groups at the ends of the largest gap in any class. Empty if there is none."""
    if detector := detector_of(record):
        owners = [(own.name, own.objects.attributes) for own in detector.present]
    else:
        owners = [("", problem.measurements.attributes) for problem in problems_of(record)]
    gaps = [
        (gap, row.class_, owner, attribute)
        for owner, attributes in owners
        for attribute in attributes
        for row in attribute.classes
        if not attribute.not_assessed and (gap := row.partial.get("gap", row.gap)).value
    ]
    if not gaps:
        return ""
    gap, name, owner, attribute = max(gaps, key=lambda each: each[0].value or 0)
    by = f"{listing(attribute.crosses)} together" if attribute.crosses else attribute.name
    by += ", model-labelled" * (attribute.source != "labelled")
    # This allows for picking the worst class, but may owe its lower end to another class.
    widened = attribute.partial.get("gap", attribute.worst_gap)
    remarks = " Chance alone could explain this gap." * (not (gap.low and widened.low))
    limits = [r for r in record.policy.rules if isinstance(r, GroupRule) and r.check == "gap"]
    if attribute.crosses and limits and not any(judged_attributes(r, [attribute]) for r in limits):
        remarks += " The policy's limit on gaps does not apply to these combined groups."
    if not (ends := gap_ends([cell for cell in attribute.cells if cell.class_ == name], gap)):
        return (
            f"The largest gap between groups ({by}) is {amount(gap.value, 'points')}, for "
            f"{quoted(owner or name)}. The worse-off group is not named here, because some rates "
            f"are withheld to protect a very small group.{remarks}"
        )
    (worst, low), (best, high) = ((cell.group, cell.recall) for cell in ends)
    share = f"{amount(low)} of that group's {quoted(owner or name)}"
    does = f"finds {share} objects" if detector else f"gets {share} images right"
    return (
        f"In the largest gap measured, the group {quoted(worst)} ({by}) is worse off. The model "
        f"{does}, against {amount(high, beside=low)} for {quoted(best)}.{remarks}"
    )


def awaiting_decision(record: Record, signoff: SignOff) -> set[str]:
    """The ids of the findings that hold a rule, and on which nobody has decided."""
    held = {name for rule in record.rules if rule.status != "pass" for name in rule.findings}
    return held - {decision.finding for decision in signoff.standing if decision.finding}


def next_steps(judgement: Judgement, signoff: SignOff, *, frozen: bool) -> list[str]:
    if signoff.signers or frozen:
        return []
    record, steps = judgement.record, []
    waived = {decision.rule for decision in signoff.standing if decision.decision != "bias"}
    unsettled = [rule for rule in record.rules if rule.status != "pass" and rule.id not in waived]
    if refusals := [made for made in signoff.standing if made.decision == "bias"]:
        why = "has found a bias" if any(m.finding for m in refusals) else "did not accept a result"
        steps.append(f"Do not release the model: a reviewer {why}. Send it back.")
    if failed := topics(rule for rule in unsettled if rule.status == "fail"):
        steps.append(
            f"Do not release the model: it fails on {listing(failed, 4)}. Send it back to the "
            "engineers, or record an accepted risk with a reason and an end date."
        )
    if waiting := questions(record, signoff.decisions, awaiting_decision(record, signoff)):
        steps.append(
            f"Decide on {counted(len(waiting), 'finding')}. Look at the evidence, and record "
            "a bias, a legitimate feature or an accepted risk."
        )
    others = [
        rule
        for rule in judgement.once_reviewed
        if rule.status not in ("pass", "fail") and rule.id not in waived and rule.next_step
    ]
    stated = {rule.id: rule for rule in record.policy.rules}
    others.sort(key=lambda rule: not is_beyond(rule, stated.get(rule.id)))
    steps += [f"On {topic(rule)}: {rule.next_step}" for rule in others[:2]]
    if len(others) > 2:
        steps.append(
            f"Settle {counted(len(others) - 2, 'more rule')}. The section on rules says how."
        )
    if not steps:
        steps.append("Check that the policy and the images suit the purpose, and read the limits.")
    roles = (
        f" The policy asks for a signature as {listing(record.policy.roles, 12)}."
        if record.policy.roles
        else ""
    )
    return [*steps, f"Sign, to approve or to reject. Until then this report is a draft.{roles}"]


def blind_spots(record: Record) -> list[str]:
    """What this audit could not have seen, so that nothing found is not read as nothing there.

    Images that were left out, and rules that were not applied, are in the record's warnings.
    """
    return [*_search_spots(record), *_group_spots(record), *_data_spots(record)]


def _search_spots(record: Record) -> list[str]:
    search = record.search
    if search is None:
        return ["The audit did not search for shortcuts, so the model may have one."]
    tried = f"The search tried {counted(sum(search.concepts_tried.values()), 'possible cause')}"
    smallest = search.smallest_detectable_effect
    if smallest is None:
        reach = "At least one class has too few images to count on finding anything."
    else:
        reach = f"It could well miss a difference of under {amount(smallest, 'points')}."
    sought = task_words(record.model).explained
    spots = [f"{tried} of the model's {sought}, and there may be others. {reach}"]
    if unseen := [quoted(word) for word in search.unmeasured_keywords]:
        spots.append(
            f"The captions suggest that the model may rely on {listing(unseen, 5)}, but the audit "
            "could not measure that."
        )
    if search.incomplete:
        gaps = search.gaps or [search.incomplete]
        said = within(gaps, 200)
        more = " The section on findings has the rest." * (said != " ".join(gaps))
        spots.append(f"The search was incomplete. {said}{more}")
    return spots


def _group_spots(record: Record) -> list[str]:
    spots = []
    if not record.attributes:
        spots.append(
            "The audit compared no groups, such as women and men or two sites, so it would not "
            "show a gap between them."
        )
    assessed = [a for a in record.attributes if not a.not_assessed]
    unjudged = {attribute.name for attribute in unjudged_crossings(record)}
    detector = detector_of(record)
    spots += detector.group_spots if detector else _thin_groups(record, assessed, unjudged)
    if free := _judged_by_no_rule(record):
        spots.append(f"No rule limits the gap between the groups of {names(free, most=6)}.")
    if unjudged:
        spots.append(f"No rule judges combined groups, such as {quoted(min(unjudged))}.")
    if guessed := [
        quoted(a.name) for a in assessed if not a.crosses and a.source == "model-labelled"
    ]:
        spots.append(
            f"The groups of {listing(guessed, 4)} are model-labelled: another model sorted the "
            "images, so the true gap may be larger."
        )
    return spots


def _judged_by_no_rule(record: Record) -> list[str]:
    """Declared attributes that no rule reads, by themselves or combined with another."""
    measured = [a for problem in problems_of(record) for a in problem.measurements.attributes]
    judged: set[str | None] = set()
    for rule in record.policy.rules:
        if isinstance(rule, RegressionRule) and rule.metric not in ("gap", "worst_group"):
            continue
        if isinstance(rule, GroupRule | RegressionRule) and rule.attribute is None:
            return []
        if isinstance(rule, GroupRule | MeasureRule | RegressionRule):
            judged.add(rule.attribute)
            judged.update(n for a in judged_attributes(rule, measured) for n in a.crosses)
    declared = [*record.declared_attributes, *(a.name for a in measured if not a.crosses)]
    return [name for name in dict.fromkeys(declared) if name not in judged]


def _thin_groups(record: Record, assessed: list[Attribute], unjudged: set[str]) -> list[str]:
    spots = []
    wanted = dict.fromkeys([*record.declared_attributes, *(a.name for a in record.attributes)])
    done = {attribute.name for attribute in record.attributes if not attribute.not_assessed}
    if unassessed := [quoted(name) for name in wanted if name not in done]:
        spots.append(f"The audit could not compare the groups of {listing(unassessed, 4)}.")
    small = dict.fromkeys(
        f"{quoted(cell.group)} ({attribute.name}) in {quoted(cell.class_)}"
        for attribute in assessed
        if attribute.name not in unjudged
        for cell in attribute.cells
        if cell.too_small and cell.n
    )
    if small:
        spots.append(
            "Some groups have too few images of a class to judge, so the gaps leave them out: "
            f"{listing(small, 3)}."
        )
    gapless = [a.name for a in assessed if a.worst_gap.value is None]
    if lacking := [quoted(name) for name in gapless if name not in unjudged]:
        spots.append(
            f"At least one class has too few images to measure a gap by {listing(lacking, 3)}."
        )
    return spots


def _data_spots(record: Record) -> list[str]:
    spots = []
    if detector := detector_of(record):
        spots += detector.blind_spots
    elif empty := [quoted(row.class_) for row in record.performance.classes if not row.n]:
        spots.append(
            f"There are no images of {listing(empty, 4)}, so nothing here shows how the model does "
            "on it."
        )
    if unknown := unknown_labels(record):
        spots.append(
            "A label's figures leave out the images for which that label is unknown: "
            f"{listing(unknown, 4)}."
        )
    if record.data.provenance.used_for_tuning:
        spots.append("These images were used to tune the model, so the figures may be too good.")
    return spots
