"""What every export says in the same words."""

from auditor.record.findings import Finding
from auditor.record.rules import RuleResult
from auditor.record.schema import Record
from auditor.report.summary import blind_spots, tally

DISCLAIMER = (
    "This report records tests of one model on the data it names. A pass means that the results "
    "meet the policy it names. Other biases may exist. It is not legal advice, a certificate or a "
    "conformity assessment."
)


def title(record: Record) -> str:
    return " ".join(filter(None, (record.system.name, record.system.version)))


def verdict(record: Record) -> str:
    return f"Verdict before any reviewer's decision: {record.verdict}. {tally(record)}"


def status(rule: RuleResult) -> str:
    return rule.status.replace("_", " ")


def account(rule: RuleResult) -> str:
    step = f" Next: {rule.next_step}" if rule.next_step else ""
    return f"{status(rule).capitalize()}. {rule.sentence}{step}"


def open_findings(record: Record) -> list[Finding]:
    return [f for f in record.findings if f.status != "cleared" and not f.expected]


def limits(record: Record) -> list[str]:
    return [*record.warnings, *blind_spots(record)]


def shortened(text: str, most: int) -> str:
    return text if len(text) <= most else text[: most - 1] + "\N{HORIZONTAL ELLIPSIS}"
