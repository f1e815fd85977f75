"""The word for each state, in the report, on the review page, in exports and at the console."""

from auditor.record.decisions import ReviewDecision
from auditor.record.rules import RuleResult, Subresult

_STATES = {
    # A verdict, and a rule's status.
    "pass": ("pass", "good"),
    "fail": ("fail", "bad"),
    "undecided": ("undecided", "open"),
    "inconclusive": ("inconclusive", "open"),
    "not_assessed": ("not assessed", "plain"),
    "open": ("to be decided", "open"),
    # A finding, and the intervention on it. "Confirmed" would read as "confirmed bias".
    "confirmed": ("unlikely to be chance", "note"),
    "cleared": ("shown to be small", "good"),
    "used": ("used by the model", "strong"),
    "little_change": ("little change", "note"),
    # A finding's advice. None of it may read as a decision.
    "shortcut": ("points to a shortcut", "bad"),
    "unclear": ("shortcut not ruled out", "open"),
    "follows the labels": ("bias or legitimate feature?", "open"),
    # A reviewer's decision, and a signer's.
    "bias": ("bias", "bad"),
    "legitimate": ("legitimate feature", "good"),
    "accepted": ("accepted risk", "note"),
    "waived": ("waived", "note"),
    "not_accepted": ("not accepted", "bad"),
    "expired": ("expired", "bad"),
    "to_decide": ("to decide", "open"),
    "not_decided": ("not decided", "open"),
    "was_open": ("needed a decision", "open"),
    "approve": ("approved", "good"),
    "reject": ("rejected", "bad"),
    # How far the report covers a provision.
    "direct": ("direct", "strong"),
    "partial": ("partial", "note"),
    "none": ("none", "plain"),
}
_COUNTED = {"pass": "passed", "fail": "failed"}


def word(state: str) -> str:
    return _STATES[state][0]


def counted_word(state: str) -> str:
    """As in "2 passed"."""
    return _COUNTED.get(state) or word(state)


def tone(state: str) -> str:
    """The class of its badge in report.css."""
    return _STATES[state][1]


def rule_state(rule: RuleResult | Subresult) -> str:
    """A rule that open findings hold is no statistical doubt: it waits for a person."""
    return "open" if rule.status == "inconclusive" and rule.findings else rule.status


def earlier_state(rule: RuleResult) -> str:
    """Of a result as it was measured, in a report that also shows the decisions."""
    return "was_open" if rule_state(rule) == "open" else rule.status


def decision_state(made: ReviewDecision) -> str:
    """The review page asks about a rule in other words than about a finding."""
    if made.rule is None:
        return made.decision
    return "waived" if made.decision == "accepted" else "not_accepted"


STATE_FILTERS = {
    each.__name__: each for each in (word, tone, rule_state, earlier_state, decision_state)
}
