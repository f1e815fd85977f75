"""What `run` and `demo` print when an audit ends."""

import click

from auditor.policy.judgement import Judgement
from auditor.policy.questions import open_questions
from auditor.record.bundle import RECORD, REPORT_HTML, Bundle
from auditor.record.phrases import counted
from auditor.report.boxes import detector_of
from auditor.report.cards import gist
from auditor.report.states import word
from auditor.report.summary import source_warning
from auditor.signoff.gate import GateResult
from auditor.signoff.text import printable

_MOST_QUESTIONS = 5


def print_outcome(bundle: Bundle) -> None:
    record = bundle.record
    asked = open_questions(record, Judgement(record).carried)
    if asked:
        click.echo(
            f"There {'are' if asked[1:] else 'is'} {counted(len(asked), 'finding')} to review."
        )
    for finding, parts in asked[:_MOST_QUESTIONS]:
        lines = [f"Finding {finding.id} ({word(finding.status)}): {finding.sentence}"]
        lines += [f"  {said}"] if (said := gist(finding)) else []
        lines += [f"  Related finding {f.id} ({word(f.status)}): {f.title}" for f in parts]
        click.echo("\n".join(map(printable, lines)))
    if more := asked[_MOST_QUESTIONS:]:
        click.echo(f"The report has {counted(len(more), 'more finding')}.")
    if warning := source_warning(record):
        click.echo(printable(warning))
    if detector := detector_of(record):
        click.echo("\n".join(map(printable, [detector.overview, *detector.blind_spots])))
    for rule in record.rules:
        click.echo(printable(f"Rule {rule.id} ({word(rule.status)}): {rule.sentence}"))
    click.echo(f"Verdict: {record.verdict}")
    _print_place(bundle)


def print_unattended(bundle: Bundle, result: GateResult) -> None:
    for line in (*result.reviewed.lines(), *result.notes):
        click.echo(line)
    scope = f" (under the earlier review; before any decision: {bundle.verdict})"
    click.echo(f"Verdict: {result.verdict}{'' if result.as_measured else scope}")
    click.echo("A release still needs a signature on this audit.")
    _print_place(bundle)


def _print_place(bundle: Bundle) -> None:
    if bundle.record.run.verdict_only:
        click.echo(f"Record: {bundle.path / RECORD}. Run without --verdict-only for a report.")
    else:
        click.echo(f"Report: {bundle.path / REPORT_HTML}")
