"""What `run` and `demo` print when an audit ends."""

import click

from auditor.record.bundle import REPORT_HTML, Bundle
from auditor.report.states import word
from auditor.signoff.gate import GateResult
from auditor.signoff.text import printable

_MOST_FINDINGS = 5


def print_outcome(bundle: Bundle) -> None:
    record = bundle.record
    open_findings = [f for f in record.findings if f.is_open]
    for finding in open_findings[:_MOST_FINDINGS]:
        click.echo(printable(f"Finding {finding.id} ({word(finding.status)}): {finding.sentence}"))
    if len(open_findings) > _MOST_FINDINGS:
        click.echo(f"The report has {len(open_findings) - _MOST_FINDINGS} more findings.")
    for rule in record.rules:
        click.echo(printable(f"Rule {rule.id} ({word(rule.status)}): {rule.sentence}"))
    click.echo(f"Verdict: {record.verdict}")
    click.echo(f"Report: {bundle.path / REPORT_HTML}")


def print_unattended(bundle: Bundle, result: GateResult) -> None:
    for line in (*result.reviewed.lines(), *result.notes):
        click.echo(line)
    scope = f" (under the earlier review; before any decision: {bundle.verdict})"
    click.echo(f"Verdict: {result.verdict}{'' if result.as_measured else scope}")
    click.echo("A release still needs a signature on this audit.")
    click.echo(f"Report: {bundle.path / REPORT_HTML}")
