"""The head of page one: whether the release may go, why, and what comes next."""

from dataclasses import dataclass
from typing import NamedTuple

from auditor.policy.evaluate import CHECKS
from auditor.policy.judgement import Judgement
from auditor.policy.limits import is_beyond
from auditor.policy.questions import questions
from auditor.record.phrases import amount, counted, limit_text, listing, quoted
from auditor.record.rules import RuleResult
from auditor.record.schema import Record
from auditor.report.cards import in_brief
from auditor.report.signoff_block import Outcome, SignOff
from auditor.report.tables import finding_numbers
from auditor.report.wording import day, topic, topics, within

_NEW_AUDIT = "A signed audit cannot be changed, so a release needs a new audit."


@dataclass(frozen=True)
class Lead:
    headline: str
    reason: str
    step: str
    in_points: bool = False
    """The reason gives a figure in points, which page one then explains."""


class _Reason(NamedTuple):
    text: str = ""
    in_points: bool = False

    def lead(self, headline: str, step: str) -> Lead:
        return Lead(headline, self.text, step, self.in_points)


def lead(judgement: Judgement, signoff: SignOff, *, frozen: bool) -> Lead:
    if signoff.outcome:
        return _signed(judgement.record, signoff, signoff.outcome)
    if frozen or signoff.signers:
        return Lead(
            "This copy does not say whether the release may go.",
            "The audit was signed, and may have been approved or rejected. The verdict is only "
            "what was measured.",
            "Ask for a copy with the signatures checked: `auditor report --trust` makes one.",
        )
    return _draft(judgement, signoff)


def _draft(judgement: Judgement, signoff: SignOff) -> Lead:
    record, review = judgement.record, "The command `auditor review` opens the page for that."
    if bias := refusals(record, signoff):
        return Lead("The release is blocked.", bias, "Fix the model, and audit it again.")
    waived = {decision.rule for decision in signoff.standing if decision.decision == "accepted"}
    rules = judgement.rules(signoff.standing) if signoff.standing else record.rules
    unsettled = [rule for rule in rules if rule.status != "pass" and rule.id not in waived]
    reason = _reason(record, signoff, unsettled)
    if any(rule.status == "fail" for rule in unsettled):
        step = f"Fix the model and audit it again, or have a reviewer accept the risk. {review}"
        return reason.lead("The results do not meet the policy, so the release is blocked.", step)
    if unsettled:
        step = "Get the missing evidence and audit again, or have a reviewer accept the risk."
        stated = {rule.id: rule for rule in record.policy.rules}
        if any(is_beyond(rule, stated.get(rule.id)) for rule in unsettled):
            step = (
                "A measured figure already misses its limit. Fix the model and audit it again, "
                "or have a reviewer accept the risk."
            )
        if any(rule.findings for rule in unsettled):
            step = "A reviewer looks at the pictures, and decides whether each finding is a bias."
            if any(r.status != "pass" and r.id not in waived for r in judgement.once_reviewed):
                review += " More is needed after that: see the steps below."
        return reason.lead("The release is held for a person's decision.", f"{step} {review}")
    step = f"A reviewer signs, to approve or to reject. {review}"
    if record.verdict == "pass":
        return Lead(_all_met(record), "", step)
    return Lead(
        "Everything that was open has a decision, which counts once it is signed.", "", step
    )


def _signed(record: Record, signoff: SignOff, outcome: Outcome) -> Lead:
    headline, bias = f"{outcome.headline}.", refusals(record, signoff)
    if outcome.state == "rejected":
        return Lead(headline, f"{bias} A rejection is final.".strip(), _NEW_AUDIT)
    if outcome.state == "waiting":
        role = f" as {listing(outcome.missing_roles, 4)}" if outcome.missing_roles else ""
        key = f" by a key that is trusted on {day(outcome.day)}" if outcome.checked else ""
        return Lead(
            headline,
            f"It lacks an approval{role}{key}.",
            "The next signer approves or rejects. The command `auditor review` opens the page for "
            "that.",
        )
    if outcome.state == "approved":
        return Lead(
            headline,
            _all_met(record)
            if record.verdict == "pass"
            else (
                "The results alone did not meet the policy. The reviewers' decisions allow the "
                "release."
            ),
            "Audit and decide again before that day." if outcome.until else "",
        )
    reason, in_points = _Reason(bias) if bias else _reason(record, signoff, outcome.open_rules)
    reason = f"{outcome.expiry} {reason}".strip()
    reason = reason or "No trusted key approved the earlier audit with which this one is compared."
    why = "the policy is not met" if outcome.state == "blocked" else "something is still unsettled"
    return Lead(f"{outcome.headline}: it is signed, but {why}.", reason, _NEW_AUDIT, in_points)


def _all_met(record: Record) -> str:
    is_partial = "rule_not_applied" in record.warning_codes.values()
    return f"The results meet every rule {'that was applied' if is_partial else 'of the policy'}."


def refusals(record: Record, signoff: SignOff, most: int = 2) -> str:
    """What a reviewer called a bias or refused, or empty. A finding stands for its related ones."""
    biases = [made for made in signoff.standing if made.decision == "bias"]
    whole = {made.finding for made in biases if made.finding}
    numbers = finding_numbers(record)
    about = {
        finding.id: (
            f"finding {numbers[finding.id]} ({finding.called}, for {quoted(finding.class_)})"
        )
        for finding in record.findings
    }
    named = dict.fromkeys(
        about.get(made.finding, made.subject)
        for made in biases
        if made.finding and made.question not in whole
    )
    by_id = {rule.id: topic(rule) for rule in record.rules}
    refused = dict.fromkeys(by_id.get(made.rule, made.subject) for made in biases if made.rule)
    said = [f"A reviewer has called {listing(named, most)} a bias."] if named else []
    if refused:
        said.append(f"A reviewer did not accept the result on {listing(refused, most)}.")
    return " ".join(said)


def _reason(record: Record, signoff: SignOff, unsettled: list[RuleResult]) -> _Reason:
    """The gravest of the open rules, in a sentence or two."""
    if not unsettled:
        return _Reason()
    rule, *others = sorted(unsettled, key=lambda r: (r.status != "fail", not r.findings))
    more = f" Also not passed: {listing(topics(others), 3)}." if others else ""
    text, in_points = _finding_reason(record, signoff, rule) or _rule_reason(record, rule)
    return _Reason(_undecided(record, signoff, rule) + text + more, in_points)


def _undecided(record: Record, signoff: SignOff, rule: RuleResult) -> str:
    """A signature does not settle a finding, and the reader of a signed copy may think it does."""
    if not (signoff.outcome and rule.check == "shortcuts" and rule.status != "fail"):
        return ""
    held = {each.finding.id for each in questions(record, signoff.decisions, rule.findings)}
    if not (held := held - {made.finding for made in signoff.outcome.run_out}):
        return ""
    numbers = sorted((n for id_, n in finding_numbers(record).items() if id_ in held), key=len)
    return f"Nobody decided on finding{'s' * (len(held) > 1)} {listing(numbers, 4)}. "


def _rule_reason(record: Record, rule: RuleResult) -> _Reason:
    # The figure of a search with no open finding is not what holds it.
    has_figure = rule.check in CHECKS.keys() - {"shortcuts"} and rule.value is not None
    # With several labels, the figure and the first sentence can be about different ones.
    has_figure = has_figure and (rule.status == "fail" or not record.labels)
    # After its figure, a rule says what keeps it open: a wide interval, or too small a group.
    causes = rule.sentences[1:] if has_figure else rule.sentences or [rule.sentence]
    why = f" {within(causes, 160)}" if causes and rule.status != "fail" else ""
    if rule.status == "not_assessed":
        return _Reason(f"The rule on {topic(rule)} could not be assessed.{why}")
    if rule.status == "fail":
        opening = f"The rule on {topic(rule)} fails"
    else:
        opening = f"This audit cannot show that the rule on {topic(rule)} is met"
    if not has_figure or rule.limit is None:
        return _Reason(f"{opening}.{why}")
    unit = CHECKS[rule.check].unit
    found, limit = amount(rule.value, unit, beside=rule.limit), limit_text(rule.limit, unit)
    said = f"{opening}: the estimate is {found}, and the limit is {limit}.{why}"
    if rule.status == "fail" and rule.sentences:  # It names the class and the groups.
        said = f"{opening}. {rule.sentences[0]} The limit is {limit}."
    return _Reason(said, unit == "points")


def _finding_reason(record: Record, signoff: SignOff, rule: RuleResult) -> _Reason | None:
    held = questions(record, signoff.decisions, rule.findings)
    if not held or rule.status == "fail" or rule.limit is None:
        return None
    # A related finding can outrank its main one, as a confirmed matter of degree does a tie.
    finding = next(finding for finding in record.findings if finding.id in rule.findings)
    about = " is a pattern that the audit could not name." if finding.unnamed else ":"
    said = [f"Finding {finding_numbers(record)[finding.id]}{about}", in_brief(finding, record)]
    if finding.advice == "shortcut":
        said.append("The evidence points to a shortcut, that is, a bad reason for the answer.")
    if held[1:] and not signoff.outcome:
        said.append(f"In all, {counted(len(held), 'finding')} need a decision.")
    return _Reason(" ".join(said))
