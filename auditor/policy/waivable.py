"""Which waivers can also cover pull requests."""

from collections.abc import Iterable

from auditor.record.decisions import ReviewDecision
from auditor.record.phrases import limit_text
from auditor.record.rules import RuleResult
from auditor.spec.rules import DECODING_RULE_ID, OVERLAP_RULE_ID, SKIPPED_RULE_ID, UNKNOWN_RULE_ID

_NO_FIGURE = "it has no figure that a margin could bound"
_ON_THE_DATA = "it is about the audit's data, and not about the model"
_NEVER = {
    "regression": "it is itself the limit on how much worse a model may become",
    "not_constant": _NO_FIGURE,
    "keywords": _NO_FIGURE,
    SKIPPED_RULE_ID: _ON_THE_DATA,
    OVERLAP_RULE_ID: _ON_THE_DATA,
    DECODING_RULE_ID: _ON_THE_DATA,
    UNKNOWN_RULE_ID: _ON_THE_DATA,
}
"""By `check`."""


def why_no_margin(result: RuleResult) -> str | None:
    """Why a waiver of this rule can never cover a pull request, as a clause to follow "because"."""
    if result.check in _NEVER:
        return _NEVER[result.check]
    if result.status == "not_assessed":
        return "it was not assessed, so there is no figure to compare with"
    return None


def margin_sentence(decision: ReviewDecision, rules: Iterable[RuleResult]) -> str:
    """What follows a waiver wherever it is shown. Empty unless it has a margin."""
    if decision.margin is None:
        return ""
    sentence = (
        "This waiver also covers pull requests whose figure is at most "
        f"{limit_text(decision.margin, 'points')} worse for every class and group."
    )
    if any(rule.id == decision.rule and rule.check == "shortcuts" for rule in rules):
        return f"{sentence} In them it covers only a lack of images, never a finding."
    return sentence
