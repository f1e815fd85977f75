"""The verdict of `run`: a new, unsigned audit under an earlier audit's review."""

from pathlib import Path

from auditor.errors import VerificationError
from auditor.policy.carry_over import inherited, lapse
from auditor.policy.evaluate import evaluate
from auditor.policy.judgement import Judgement
from auditor.policy.terms import changes_needing_review, looser_terms
from auditor.record.bundle import RECORD
from auditor.record.decisions import ReviewDecision, names_in_force
from auditor.record.phrases import quoted
from auditor.record.schema import Record
from auditor.signoff.decisions import today
from auditor.signoff.gate import GateResult, approval, inherited_under, unfounded_comparisons
from auditor.signoff.reviewed_verdict import reviewed_verdict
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
    obstacles = doubts + [printable(change) for change in changes_needing_review(record)]
    counted, notes = inherited_under(record, [], trust)
    if obstacles:
        counted = [decision for decision in counted if decision.decision == "bias"]
        notes = ["No decision but a bias carries over:", *(f"  {line}" for line in obstacles)]
    reviewed = reviewed_verdict(Judgement(record), counted, today())
    unfounded = unfounded_comparisons(record, reviewed, Trust(()) if doubts else trust)
    held = unfounded + (_unsigned_terms(record) if reviewed.verdict == "pass" else [])
    verdict = "undecided" if held and reviewed.verdict == "pass" else reviewed.verdict
    notes = [*_findings(record, counted), *notes, *held]
    return GateResult(verdict, reviewed, notes, as_measured=not (counted or held))


def _unsigned_terms(record: Record) -> list[str]:
    """What this audit passes only because its spec asks less than the earlier one did."""
    if record.previous is None:
        return []
    signed = record.previous.policy
    changed = (
        evaluate(record.model_copy(update={"policy": signed})) if signed != record.policy else []
    )
    unmet = [
        f"The signed policy's rule {quoted(rule.id)} does not pass. {rule.sentence}"
        for rule in changed
        if rule.status != "pass"
    ]
    return [
        printable(f"held until this audit is signed: {reason}")
        for reason in (*unmet, *looser_terms(record))
    ]


def _findings(record: Record, counted: list[ReviewDecision]) -> list[str]:
    """A line on each finding that is carried over or holds a rule."""
    previous = record.previous
    before = {made.decision.finding: made for made in previous.decisions} if previous else {}
    seen = {finding.id for finding in previous.findings} if previous else set()
    shown = {id_ for rule in record.rules for id_ in rule.findings}
    shown |= {decision.finding or "" for decision in counted}
    given = names_in_force(previous.names if previous else [])
    lines = []
    for finding in (finding for finding in record.findings if finding.id in shown):
        title = f"{finding.id}, {finding.title}"
        title += f" ({given[finding.id]})" if finding.id in given else ""
        if (earlier := before.get(finding.id)) is None:
            state = "undecided" if finding.id in seen else "new"
            lines.append(f"{state}: {title}. {finding.sentence}")
            continue
        made = earlier.decision
        until = f" until {made.until}" if made.until else ""
        decided = f"{made.reviewer} decided “{made.decision}{until}” on {made.time.date()}"
        if why := lapse(record, earlier, finding):
            lines.append(f"decide again: {title}. {decided}, but {why}.")
        else:
            state = "carried over" if made in counted else "not counted"
            lines.append(f"{state}: {title}. {decided}.")
    return [printable(line) for line in lines]
