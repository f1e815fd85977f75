"""Measurements and their policy to rule results and a verdict."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from auditor.policy.concepts import check_forbidden, check_keywords, check_shortcuts
from auditor.policy.data_checks import check_data
from auditor.policy.groups import applies, check_groups
from auditor.policy.losses import loss_hole
from auditor.policy.performance import check_accuracy, check_class_rate, check_not_constant
from auditor.policy.recounts import in_view, recount_hole
from auditor.policy.regression import check_regression
from auditor.record.base import Verdict
from auditor.record.decisions import ReviewDecision
from auditor.record.phrases import quoted
from auditor.record.recounts import Recount
from auditor.record.rules import RuleResult
from auditor.record.schema import Measurements, Record
from auditor.spec.rules import ForbiddenRule, GroupRule, KeywordsRule, Rule, ShortcutsRule

CHECKS: dict[str, Callable[[Any, Measurements], RuleResult]] = {
    "accuracy": check_accuracy,
    "recall": check_class_rate,
    "precision": check_class_rate,
    "not_constant": check_not_constant,
    "gap": check_groups,
    "worst_group": check_groups,
    "equalized_odds": check_groups,
    "demographic_parity": check_groups,
    "four_fifths": check_groups,
    "forbidden": check_forbidden,
    "keywords": check_keywords,
    "regression": check_regression,
}
"""The checks that measurements alone decide. `shortcuts` also takes reviewers' decisions."""


def evaluate(
    measurements: Measurements, decisions: Sequence[ReviewDecision] = ()
) -> list[RuleResult]:
    """Return a result for each rule in force, in the policy's order.

    `decisions` are trusted, still in date and oldest first. Waivers of rules are not applied here.
    """
    rules = [rule for rule in measurements.policy.rules if _in_force(rule, measurements)]
    return [*(_result(rule, measurements, decisions) for rule in rules), *check_data(measurements)]


def recounted(measurements: Measurements, recount: Recount) -> list[RuleResult]:
    """Return the results that this view of the data can change."""
    rules = [rule for rule in measurements.policy.rules if _in_force(rule, measurements)]
    return [result for rule in rules if (result := _recounted(rule, measurements, recount))]


def _result(
    rule: Rule, measurements: Measurements, decisions: Sequence[ReviewDecision]
) -> RuleResult:
    result = (
        check_shortcuts(rule, measurements, decisions)
        if isinstance(rule, ShortcutsRule)
        else CHECKS[rule.check](rule, measurements)
    )
    if result.status != "pass":
        return result
    holes = [
        recount_hole(recount, again)
        for recount in measurements.recounts
        if (again := _recounted(rule, measurements, recount)) and again.status != "pass"
    ]
    holes += filter(None, [loss_hole(rule, result, measurements)])
    if not holes:
        return result
    # The reason leads, because page one shows only a rule's first sentences.
    sentence = " ".join(
        [*(hole.sentence for hole in holes), "As the figures stand:", result.sentence]
    )
    step = " ".join(hole.next_step for hole in holes)
    return result.model_copy(
        update={"status": "inconclusive", "sentence": sentence, "next_step": step}
    )


def _recounted(rule: Rule, measurements: Measurements, recount: Recount) -> RuleResult | None:
    if isinstance(rule, ShortcutsRule | ForbiddenRule | KeywordsRule):
        return None  # The search never sees a near copy.
    return CHECKS[rule.check](rule, in_view(measurements, recount))


def verdict_of(results: Iterable[RuleResult]) -> Verdict:
    """Return the verdict. With no result at all, nothing was shown, which is not a pass."""
    statuses = {result.status for result in results}
    return "fail" if "fail" in statuses else "pass" if statuses == {"pass"} else "undecided"


def judge(measurements: Measurements) -> Record:
    """Return the record, with the verdict before any reviewer's decision."""
    results = evaluate(measurements)
    unused = [
        f"The rule {quoted(rule.id)} was not applied, because the audit does not declare the "
        "groups that it compares. The verdict says nothing about differences between them."
        for rule in measurements.policy.rules
        if not _in_force(rule, measurements)
    ]
    parts = {name: getattr(measurements, name) for name in Measurements.model_fields}
    parts["warnings"] = list(dict.fromkeys([*measurements.warnings, *unused]))
    return Record(**parts, verdict=verdict_of(results), rules=results)


def _in_force(rule: Rule, measurements: Measurements) -> bool:
    if not isinstance(rule, GroupRule) or applies(rule, measurements):
        return True
    # A policy with nothing left in force would pass anything, so its rules then stay.
    return not any(
        not isinstance(other, GroupRule) or applies(other, measurements)
        for other in measurements.policy.rules
    )
