"""The verdict of `run`: a new, unsigned audit under an earlier audit's review."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from auditor.errors import VerificationError
from auditor.policy.carry_over import inherited, lapse, same_system
from auditor.policy.evaluate import evaluate
from auditor.policy.judgement import Judgement
from auditor.policy.pull_request import (
    as_pull_request,
    excused,
    why_not_waived,
    why_nothing_is_excused,
)
from auditor.policy.terms import changes_needing_review, looser_terms
from auditor.record import phrases
from auditor.record.bundle import RECORD
from auditor.record.decisions import ReviewDecision, names_in_force
from auditor.record.findings import Finding
from auditor.record.phrases import amount, quoted
from auditor.record.schema import Record
from auditor.record.tasks import problems_of
from auditor.signoff.decisions import today
from auditor.signoff.gate import (
    GateResult,
    approval,
    inherited_under,
    unfounded_comparisons,
    vouched_for,
)
from auditor.signoff.reviewed_verdict import ReviewedVerdict, reviewed_verdict
from auditor.signoff.text import printable
from auditor.signoff.trust import Trust


def unapproved(earlier: Path | None, trust: Trust, record_digest: str | None = None) -> list[str]:
    """What `gate --trust` would hold against the earlier bundle's approval today."""
    if earlier is None:
        return ["The spec names no `previous` audit."]
    try:
        signed = approval(earlier, trust)
    except VerificationError as error:
        return [printable(line.strip()) for line in str(error).splitlines()]
    if record_digest not in (None, signed.found.files[RECORD]):
        return [printable(f"{earlier} is not the audit that this one was compared with.")]
    return signed.missing + signed.rejections


def gate_on_biases(record: Record) -> GateResult | None:
    """The verdict without keys, if a bias carries over. Like a rejection, it needs no trust."""
    biases = [made.decision for made in inherited(record) if made.decision.decision == "bias"]
    if not biases:
        return None
    reviewed = reviewed_verdict(Judgement(record), biases, today())
    return GateResult(reviewed.verdict, reviewed, _findings(record, biases))


def gate_unattended(record: Record, earlier: Path | None, trust: Trust) -> GateResult:
    """`earlier` is the bundle that the record's `previous` was read from. A bias always counts."""
    doubts = unapproved(earlier, trust, record.previous.record_digest if record.previous else "")
    changed = changes_needing_review(record)
    obstacles = doubts + [printable(change) for change in changed]
    counted, notes = inherited_under(record, [], trust, pull_request=True)
    if obstacles:
        counted = [decision for decision in counted if decision.decision == "bias"]
        notes = ["No decision but a bias carries over:", *(f"  {line}" for line in obstacles)]
    judged, spared = record, list[Finding]()
    if record.previous and not obstacles and _is_a_yardstick(record, trust):
        spared = excused(record)
        judged = as_pull_request(record, spared)
    judgement = Judgement(judged)
    reviewed = reviewed_verdict(judgement, counted, today())
    if judged is not record:
        waivers, remarks = _waivers(record, reviewed)
        reviewed = _with_remark(reviewed_verdict(judgement, counted + waivers, today()), spared)
        notes += remarks + _why_held(judged, reviewed)
    unfounded = unfounded_comparisons(record, reviewed, Trust(()) if doubts else trust)
    held = unfounded + (_unsigned_terms(record, changed) if reviewed.verdict == "pass" else [])
    verdict = "undecided" if held and reviewed.verdict == "pass" else reviewed.verdict
    notes = [*_findings(record, counted, spared), *notes, *held]
    as_measured = not (counted or held) and verdict == record.verdict
    return GateResult(verdict, reviewed, notes, as_measured=as_measured)


def _is_a_yardstick(record: Record, trust: Trust) -> bool:
    assert record.previous is not None
    return same_system(record) and vouched_for(record.previous.signers, record, trust)


def _waivers(record: Record, reviewed: ReviewedVerdict) -> tuple[list[ReviewDecision], list[str]]:
    """The signed audit's waivers that cover this model, and a line on each that does not."""
    assert record.previous is not None
    unmet = {rule.id: rule for rule in reviewed.rules if rule.status != "pass"}
    waivers, lines = [], []
    for waiver in (made.decision for made in record.previous.decisions):
        if waiver.decision != "accepted" or waiver.rule not in unmet:
            continue
        why = f"It ran out on {waiver.until}." if waiver.has_run_out(today()) else None
        if why := why or why_not_waived(record, waiver, unmet[waiver.rule]):
            lines.append(printable(f"not carried over: the waiver of {waiver.rule}. {why}"))
        else:
            waivers.append(waiver)
    return waivers, lines


def _with_remark(reviewed: ReviewedVerdict, spared: list[Finding]) -> ReviewedVerdict:
    remark = (
        f"That leaves out {phrases.counted(len(spared), 'excused finding')}, with no significant "
        "growth since the signed model."
    )
    rules = [
        rule.then(remark) if spared and rule.check == "shortcuts" else rule
        for rule in reviewed.rules
    ]
    return replace(reviewed, rules=rules)


def _why_held(record: Record, reviewed: ReviewedVerdict) -> list[str]:
    if not any(
        rule.check == "shortcuts" and rule.status == "inconclusive" for rule in reviewed.rules
    ):
        return []
    each = (own.measurements for own in problems_of(record))
    reasons = (why_nothing_is_excused(own) for own in each if not own.is_too_small)
    return [f"nothing is excused: {why}" for why in dict.fromkeys(filter(None, reasons))]


def _unsigned_terms(record: Record, changed: list[str]) -> list[str]:
    """What this audit passes only because its spec asks less than the earlier one did."""
    if record.previous is None:
        return []
    signed = record.previous.policy
    is_looser = changed and signed != record.policy
    results = evaluate(record.model_copy(update={"policy": signed})) if is_looser else []
    unmet = [
        f"The signed policy's rule {quoted(rule.id)} does not pass. {rule.sentence}"
        for rule in results
        if rule.status != "pass"
    ]
    return [
        printable(f"held until this audit is signed: {reason}")
        for reason in (*unmet, *looser_terms(record))
    ]


def _findings(
    record: Record, counted: list[ReviewDecision], spared: Sequence[Finding] = ()
) -> list[str]:
    """A line on each finding that is carried over, is excused or holds a rule."""
    previous = record.previous
    before = {made.decision.finding: made for made in previous.decisions} if previous else {}
    seen = {finding.id for finding in previous.findings} if previous else set()
    shown = {id_ for rule in record.rules for id_ in rule.findings}
    shown |= {decision.finding or "" for decision in counted}
    given = names_in_force(previous.names if previous else [])
    pairings = (own.measurements.pairing for own in problems_of(record))
    added = ", if it is right on the added images" * any(own and own.added for own in pairings)
    lines = []
    for finding in (finding for finding in record.findings if finding.id in shown):
        title = f"{finding.id}, {finding.title}"
        title += f" ({given[finding.id]})" if finding.id in given else ""
        if (earlier := before.get(finding.id)) is None:
            state = "undecided" if finding.id in seen else "new"
            said = [finding.sentence]
            if growth := finding.growth:
                state = "grown" if growth.significant else state
                figure = amount(growth.before, "points")
                said.append(f"The signed model's figure is {figure}{added}.")
            if finding in spared:
                state, said = "excused", [*said, "It is a question at the next signing."]
            lines.append(f"{state}: {title}. {' '.join(said)}")
            continue
        made = earlier.decision
        until = f" until {made.until}" if made.until else ""
        decided = f"{made.reviewer} decided “{made.decision}{until}” on {made.time.date()}"
        if (why := lapse(record, earlier, finding)) and made in counted:
            lines.append(
                f"within noise: {title}. {decided}, and {why}. The scores behind those answers "
                "have hardly moved. It is a question at the next signing."
            )
        elif why:
            lines.append(f"decide again: {title}. {decided}, but {why}.")
        else:
            state = "carried over" if made in counted else "not counted"
            lines.append(f"{state}: {title}. {decided}.")
    return [printable(line) for line in lines]
