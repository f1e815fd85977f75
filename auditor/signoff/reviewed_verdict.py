"""Where each rule stands once decisions are counted. Whether they may count is the gate's job."""

import datetime
from collections.abc import Sequence
from dataclasses import dataclass

from auditor.policy.evaluate import verdict_of
from auditor.policy.judgement import Judgement
from auditor.policy.waivable import margin_sentence
from auditor.record.base import Verdict
from auditor.record.decisions import ReviewDecision, latest
from auditor.record.rules import SEVERITY, RuleResult, Status
from auditor.report.states import word
from auditor.signoff.text import printable


@dataclass(frozen=True)
class ReviewedVerdict:
    rules: list[RuleResult]
    """A waived rule keeps its status."""
    waivers: dict[str, ReviewDecision]
    """Those in force, by rule id."""
    run_out: list[ReviewDecision]
    unruled_biases: list[ReviewDecision]
    """Findings called a bias under a policy with no rule for them. They fail the verdict."""

    @property
    def verdict(self) -> Verdict:
        if self.run_out or self.unruled_biases:
            return "fail"
        passed = {"status": "pass"}
        return verdict_of(
            [r.model_copy(update=passed) if r.id in self.waivers else r for r in self.rules]
        )

    def lines(self) -> list[str]:
        lines = []
        for rule in self.rules:
            line = f"{word(rule.status)}: {rule.id}. {rule.sentence}"
            if waiver := self.waivers.get(rule.id):
                line += f" Waived until {waiver.until} by {waiver.reviewer}: {waiver.reason}"
            lines.append(line)
            if waiver and (covers := margin_sentence(waiver, self.rules)):
                lines.append(f"  {covers}")
        lines += [
            f"expired: the waiver of {decision.subject} ran out on {decision.until}."
            for decision in self.run_out
        ]
        lines += [
            f"fail: {decision.reviewer} calls {decision.subject} a bias: {decision.reason}"
            for decision in self.unruled_biases
        ]
        return [printable(line) for line in lines]


def reviewed_verdict(
    judgement: Judgement, decisions: Sequence[ReviewDecision], day: datetime.date
) -> ReviewedVerdict:
    """Work the rules out again from the measurements, with these decisions as of that day."""
    reviewed = list(latest(decisions).values())
    in_force = [decision for decision in reviewed if not decision.has_run_out(day)]
    rules = _rules(judgement, in_force)
    on_rules = {decision.rule: decision for decision in in_force}
    waivers = {}
    for position, rule in enumerate(rules):
        if (decision := on_rules.get(rule.id)) is None:
            continue
        if decision.decision == "bias":
            sentence = f"{decision.reviewer} calls this a bias: {decision.reason}"
            rules[position] = rule.then(sentence, status="fail")
        elif decision.decision == "accepted" and rule.status != "pass":
            if rule.check == "shortcuts" and _bias_since(decision, decisions):
                sentence = "Its waiver came before that decision, so it is void."
                rules[position] = rule.then(sentence)
            else:
                waivers[rule.id] = decision
    biases = [d for d in in_force if d.finding is not None and d.decision == "bias"]
    unruled = [] if any(rule.check == "shortcuts" for rule in rules) else biases
    return ReviewedVerdict(rules, waivers, [d for d in reviewed if d.has_run_out(day)], unruled)


def _rules(judgement: Judgement, decisions: list[ReviewDecision]) -> list[RuleResult]:
    """Where the record's own result is the worse one it stands, as it is what people read."""
    plain = {rule.id: rule.status for rule in judgement.rules()}
    worse = {
        r.id: r for r in judgement.record.rules if _is_worse(r.status, plain.get(r.id, "pass"))
    }
    rules = []
    for rule in judgement.rules(decisions):
        recorded = worse.pop(rule.id, rule)
        rules.append(rule if rule.status == "fail" else recorded)
    return [*rules, *worse.values()]


def _is_worse(status: Status, other: Status) -> bool:
    """For the verdict, to which inconclusive and not assessed are the same."""
    return SEVERITY[status] > SEVERITY[other] and (status == "fail" or other == "pass")


def _bias_since(waiver: ReviewDecision, decisions: Sequence[ReviewDecision]) -> bool:
    position = max(i for i, decision in enumerate(decisions) if decision is waiver)
    later = latest(decisions[position:]).values()
    return any(d.finding is not None and d.decision == "bias" for d in later)
