"""What every export says in the same words."""

from collections.abc import Mapping

from auditor.policy.carry_over import inherited
from auditor.policy.evaluate import evaluate
from auditor.record.decisions import FindingName
from auditor.record.findings import Finding
from auditor.record.phrases import quoted
from auditor.record.rules import RuleResult
from auditor.record.schema import Record
from auditor.report.summary import after_carrying_over, blind_spots, tally

Names = Mapping[str, FindingName]

SIGN_OFF = "(sign-off)"
"""Stands where a rule's id would, for a rejection."""

DISCLAIMER = (
    "This report records tests of one model on the data it names. A pass means that the results "
    "meet the policy it names. Other biases may exist. It is not legal advice, a certificate or a "
    "conformity assessment."
)


def title(record: Record) -> str:
    return " ".join(filter(None, (record.system.name, record.system.version)))


def verdict(record: Record) -> str:
    return f"Verdict before any reviewer's decision: {record.verdict}. {tally(record)}"


def reviewed(record: Record, names: Names) -> list[str]:
    """What is carried over from the earlier audit, and what reviewers call the findings."""
    carried = {made.decision.finding: made.decision for made in inherited(record)}
    lines = [" ".join(after_carrying_over(record))] if carried else []
    for finding in record.findings:
        said = [f"Also called {names[finding.id]}."] if finding.id in names else []
        if made := carried.get(finding.id):
            until = f" until {made.until}" if made.until else ""
            said.append(f"Carried over: {made.decision}{until}, by {made.reviewer}.")
        if said:
            about = f"{quoted(finding.concept)} for {quoted(finding.class_)}"
            lines.append(" ".join([f"{finding.id}, {about}.", *said]))
    return lines


def status(rule: RuleResult) -> str:
    return rule.status.replace("_", " ")


def next_step(record: Record, rule: RuleResult) -> str:
    """Nobody is asked again for a decision that is carried over."""
    carried = [made.decision for made in inherited(record)] if rule.check == "shortcuts" else []
    if not carried:
        return rule.next_step or ""
    after = next((again for again in evaluate(record, carried) if again.id == rule.id), rule)
    outcome = f"With the decisions carried over, if they are counted: {status(after)}."
    return f"{outcome} {after.next_step or ''}".strip()


def account(record: Record, rule: RuleResult) -> str:
    step = next_step(record, rule)
    return f"{status(rule).capitalize()}. {rule.sentence}{f' Next: {step}' if step else ''}"


def open_findings(record: Record) -> list[Finding]:
    return [f for f in record.findings if f.status != "cleared" and not f.expected]


def limits(record: Record) -> list[str]:
    return [*record.warnings, *blind_spots(record)]


def shortened(text: str, most: int) -> str:
    return text if len(text) <= most else text[: most - 1] + "\N{HORIZONTAL ELLIPSIS}"
