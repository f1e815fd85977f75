"""What every export says in the same words."""

from collections.abc import Mapping

from auditor.policy.judgement import Judgement
from auditor.policy.waivable import margin_sentence
from auditor.record.decisions import FindingName
from auditor.record.phrases import quoted
from auditor.record.rules import RuleResult
from auditor.record.schema import Record
from auditor.report.signoff_block import SignOff
from auditor.report.states import word
from auditor.report.summary import after_decisions, blind_spots, source_warning, standings, tally

Names = Mapping[str, FindingName]

SIGN_OFF = "(sign-off)"
"""Stands where a rule's id would, for a rejection."""


def verdict(record: Record) -> str:
    counts = tally(standings(record, SignOff()))
    return f"Verdict before any reviewer's decision: {word(record.verdict)}. {counts}"


def reviewed(judgement: Judgement, names: Names) -> list[str]:
    """What is carried over from the earlier audit, and what reviewers call the findings."""
    carried = {made.finding: made for made in judgement.carried}
    lines = [" ".join(after_decisions(judgement, SignOff(judgement.carried)))] if carried else []
    for finding in judgement.record.findings:
        said = [f"Also called {names[finding.id]}."] if finding.id in names else []
        if made := carried.get(finding.id):
            until = f" until {made.until}" if made.until else ""
            said.append(
                f"The decision of {made.reviewer} is carried over from the earlier audit: "
                f"{word(made.decision)}{until}."
            )
        if said:
            lines.append(" ".join([f"{finding.id}, {finding.title}.", *said]))
    return lines + _earlier_waivers(judgement.record)


def _earlier_waivers(record: Record) -> list[str]:
    """Those that could cover a rule that does not pass now."""
    unmet = {rule.id for rule in record.rules if rule.status != "pass"}
    earlier = [each.decision for each in record.previous.decisions] if record.previous else []
    return [
        f"In the earlier audit, {made.reviewer} waived the rule {quoted(str(made.rule))} until "
        f"{made.until}. {margin_sentence(made, record.rules)} This export does not say whether the "
        "waiver covers this model. The exit code of `auditor run` does."
        for made in earlier
        if made.rule in unmet
        and made.margin is not None
        and not made.has_run_out(record.run.finished.date())
    ]


def next_step(judgement: Judgement, rule: RuleResult) -> str:
    """Nobody is asked again for a decision that is carried over."""
    if rule.check != "shortcuts" or not judgement.carried:
        return rule.next_step or ""
    after = next((r for r in judgement.rules(judgement.carried) if r.id == rule.id), rule)
    outcome = f"If the decisions carried over are counted, the result is: {word(after.status)}."
    return f"{outcome} {after.next_step or ''}".strip()


def account(judgement: Judgement, rule: RuleResult) -> str:
    step = next_step(judgement, rule)
    return f"{word(rule.status).capitalize()}. {rule.sentence}{f' Next: {step}' if step else ''}"


def limits(record: Record) -> list[str]:
    return [*filter(None, [source_warning(record)]), *record.warnings, *blind_spots(record)]
