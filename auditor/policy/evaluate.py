"""Measurements and their policy to rule results and a verdict."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from auditor.policy.carry_over import lost_findings
from auditor.policy.data_checks import SET_DECODING, check_data
from auditor.policy.forbidden import check_forbidden
from auditor.policy.groups import applies, check_groups
from auditor.policy.keywords import check_keywords
from auditor.policy.limits import Obstacle
from auditor.policy.losses import loss_obstacle
from auditor.policy.performance import check_accuracy, check_class_rate, check_not_constant
from auditor.policy.problems import held_back, judge_problems
from auditor.policy.regression import check_regression
from auditor.policy.robustness import check_robustness
from auditor.policy.scope import judged_by, rule_for
from auditor.policy.shortcuts import check_shortcuts
from auditor.policy.steps import ASK
from auditor.record.base import Verdict
from auditor.record.decisions import ReviewDecision
from auditor.record.phrases import Unit, counted, led_by, quoted
from auditor.record.recounts import Recount
from auditor.record.rules import RuleResult
from auditor.record.schema import Measurements, Record
from auditor.record.tasks import Problem, problems_of
from auditor.spec.rules import GroupRule, Rule, ShortcutsRule


class Check(NamedTuple):
    judge: Callable[..., RuleResult]
    unit: Unit = "percent"
    """Of its figure and its limit, in a report's tables."""
    recounted: bool = True
    """False for a check of an analysis that never sees a near copy."""


CHECKS = {
    "accuracy": Check(check_accuracy),
    "recall": Check(check_class_rate),
    "precision": Check(check_class_rate),
    "specificity": Check(check_class_rate),
    "npv": Check(check_class_rate),
    "f1": Check(check_class_rate),
    "auc": Check(check_class_rate),
    "average_precision": Check(check_class_rate),
    "calibration": Check(check_class_rate, "points"),
    "not_constant": Check(check_not_constant),
    "gap": Check(check_groups, "points"),
    "worst_group": Check(check_groups),
    "equalized_odds": Check(check_groups, "points"),
    "demographic_parity": Check(check_groups, "points"),
    "four_fifths": Check(check_groups, "ratio"),
    "shortcuts": Check(check_shortcuts, "points", recounted=False),
    "forbidden": Check(check_forbidden, "points", recounted=False),
    "keywords": Check(check_keywords, "ratio", recounted=False),
    "robustness": Check(check_robustness, "points", recounted=False),
    "regression": Check(check_regression, "points"),
}
"""By the `check` of a rule in spec/rules.py. Only `shortcuts` takes reviewers' decisions."""


def evaluate(
    measurements: Measurements, decisions: Sequence[ReviewDecision] = ()
) -> list[RuleResult]:
    """Return a result for each rule in force, in the policy's order.

    `decisions` are trusted, still in date and oldest first. Waivers of rules are not applied here.
    """
    measurements = _with_earlier_groups(measurements)
    rules = [rule for rule in measurements.policy.rules if _in_force(rule, measurements)]
    problems = problems_of(measurements)
    judge = partial(_result, decisions=decisions, alone=not measurements.labels)
    results = [
        judge_problems(rule, measurements, problems, judge, CHECKS[rule.check].unit)
        for rule in rules
    ]
    for place, (rule, result) in enumerate(zip(rules, results, strict=True)):
        if result.status == "pass" and getattr(rule, "over", None) == "mean":
            obstacles = _against_a_mean(rule, result, measurements, problems)
            results[place] = held_back(result, obstacles) if obstacles else result
    return results + check_data(measurements)


def _against_a_mean(
    rule: Rule, result: RuleResult, whole: Measurements, problems: list[Problem[Measurements]]
) -> list[Obstacle]:
    """A class that is beyond the limit is neither recounted nor asked what it lost. Yet it counts
    in a mean that passes."""
    judged = [own for own in judged_by(rule, whole, problems) if own.positive]
    obstacles, check = [], CHECKS[rule.check]
    for view in dict.fromkeys(r.view for own in judged for r in own.measurements.recounts):
        again = {o.name: r for o in judged for r in o.measurements.recounts if r.view == view}
        seen = [
            replace(own, measurements=_in_view(own.measurements, again[own.name]))
            if own.name in again
            else own
            for own in problems
        ]
        if (found := judge_problems(rule, whole, seen, check.judge, check.unit)).status != "pass":
            count = {"images": sum(recount.images for recount in again.values())}
            summed = next(iter(again.values())).model_copy(update=count)
            obstacles.append(_recount_obstacle(summed, found))
    large = [(rule_for(rule, o), o.measurements) for o in judged if not o.measurements.is_too_small]
    lost = loss_obstacle(result, *large) if large else None
    return [*obstacles, lost] if lost else obstacles


def _with_earlier_groups(measurements: Measurements) -> Measurements:
    """The earlier audit's attributes count as declared, so dropping them passes nothing."""
    if (previous := measurements.previous) is None or not previous.follows_up:
        return measurements
    earlier = [a.name for a in previous.attributes if not a.crosses]
    declared = list(dict.fromkeys([*measurements.declared_attributes, *earlier]))
    return measurements.model_copy(update={"declared_attributes": declared})


def recounted(measurements: Measurements, recount: Recount) -> list[RuleResult]:
    """Return the results that this view of the data can change."""
    rules = [rule for rule in measurements.policy.rules if _in_force(rule, measurements)]
    return [result for rule in rules if (result := _recounted(rule, measurements, recount))]


def _result(
    rule: Rule, measurements: Measurements, decisions: Sequence[ReviewDecision], *, alone: bool
) -> RuleResult:
    """`alone`: these measurements are the audit's only problem."""
    decided = [decisions] if isinstance(rule, ShortcutsRule) else []
    result = CHECKS[rule.check].judge(rule, measurements, *decided)
    if result.status != "pass":
        return result
    obstacles = [
        _recount_obstacle(recount, again)
        for recount in measurements.recounts
        if (again := _recounted(rule, measurements, recount)) and again.status != "pass"
    ]
    obstacles += filter(None, [loss_obstacle(result, (rule, measurements))])
    has_figure = alone and not decided and result.value is not None
    return held_back(result, obstacles, figure_first=has_figure) if obstacles else result


def _recounted(rule: Rule, measurements: Measurements, recount: Recount) -> RuleResult | None:
    check = CHECKS[rule.check]
    return check.judge(rule, _in_view(measurements, recount)) if check.recounted else None


def verdict_of(results: Iterable[RuleResult]) -> Verdict:
    """Return the verdict. With no result at all, nothing was shown, which is not a pass."""
    statuses = {result.status for result in results}
    return "fail" if "fail" in statuses else "pass" if statuses == {"pass"} else "undecided"


def judge(measurements: Measurements) -> Record:
    """Return the record, with the verdict before any reviewer's decision."""
    findings = [*measurements.findings, *lost_findings(measurements)]
    measurements = measurements.model_copy(update={"findings": findings})
    results = evaluate(measurements)
    unused = [
        f"The rule {quoted(rule.id)} was not applied. It limits the differences between groups, "
        "but only between groups that the audit's settings name, and they name none for it. The "
        "verdict says nothing about such differences."
        for rule in measurements.policy.rules
        if all(result.id != rule.id for result in results)
    ]
    parts = {name: getattr(measurements, name) for name in Measurements.model_fields}
    parts["warnings"] = warnings = list(dict.fromkeys([*measurements.warnings, *unused]))
    parts["warning_codes"] = dict.fromkeys(map(warnings.index, unused), "rule_not_applied")
    return Record(**parts, verdict=verdict_of(results), rules=results, one_role_each=True)


def _in_force(rule: Rule, measurements: Measurements) -> bool:
    if not isinstance(rule, GroupRule) or applies(rule, measurements):
        return True
    # A policy with nothing left in force would pass anything, so its rules then stay.
    return not any(
        not isinstance(other, GroupRule) or applies(other, measurements)
        for other in measurements.policy.rules
    )


def _in_view(measurements: Measurements, recount: Recount) -> Measurements:
    """Return the measurements with this recount's figures, and the earlier audit's likewise."""
    previous = measurements.previous
    for earlier in previous.recounts if previous else []:
        if previous and earlier.view == recount.view:
            previous = previous.model_copy(update=_figures(earlier))
    return measurements.model_copy(
        update=_figures(recount) | {"previous": previous, "pairing": recount.pairing}
    )


def _recount_obstacle(recount: Recount, result: RuleResult) -> Obstacle:
    """A rule that passes on the figures must also pass on each recount of them."""
    images = counted(recount.images, recount.performance.case)
    if recount.view == "stored_pixels":
        opening = (
            "The rule does not pass if the model gets the pixels as they are stored, and not as a "
            f"viewer shows them. That changes the answer for {images}"
        )
        step = SET_DECODING
    elif recount.view == "ties_lost":
        opening = f"The rule does not pass if tied scores count against the model ({images})"
        step = (
            f"{ASK} add a `prediction` column with the model's answers, or to save more decimals."
        )
    else:
        opening = (
            f"The rule does not pass without the likely near copies of training images ({images})"
        )
        step = (
            f"{ASK} audit the model on scenes, people or parts that are not in its training data."
        )
    return Obstacle(
        "inconclusive",
        [
            f"{opening}.",
            *led_by("Counted in that way, the result is as follows.", result.sentences),
        ],
        step,
    )


def _figures(recount: Recount) -> dict[str, object]:
    return {"performance": recount.performance, "attributes": recount.attributes}
