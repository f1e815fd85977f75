"""Which of a record's problems a rule is about, and how it stands for each."""

from typing import Any

from auditor.record.performance import Case, ClassPerformance
from auditor.record.schema import Measurements
from auditor.record.tasks import Problem, dropped_problems
from auditor.spec.rules import (
    ClassRateRule,
    ClassRule,
    RegressionRule,
    Rule,
)

_Problem = Problem[Measurements]
_ON_CAUSES = ("shortcuts", "forbidden", "keywords")
_ON_OBJECTS = (
    "average_precision", "recall", "precision", "f1", "gap", "worst_group", "robustness",
    *_ON_CAUSES,
)  # fmt: skip
_NO_METRIC = ("regression", "accuracy")


def judged_by(rule: Rule, whole: Measurements, problems: list[_Problem]) -> list[_Problem]:
    """Those that the rule's figure is from. A detector has many classes without objects, so they
    are always told together, and not judged one by one."""
    fitting = [own for own in problems if fits(rule, own.measurements)]
    if whole.policy.require_all_classes and not any(
        own.measurements.is_one_sided for own in fitting
    ):
        return fitting
    rows = {
        name: own.measurements.performance.classes[-1]
        for name, own in truths_of(problems).items()
        if own.positive
    }
    return [own for own in fitting if _has_cases(rule, own, rows.get(own.class_))] or fitting


def rules_for(problem: Problem[Any], whole: Measurements) -> list[Rule]:
    """The policy's rules as they stand for one of several problems."""
    own = problem.measurements
    return [
        rule_for(rule, problem)
        for rule in whole.policy.rules
        if is_named(rule, problem) and (fits(rule, own) or not own.is_one_sided)
    ]


def rule_for(rule: Rule, problem: Problem[Any]) -> Rule:
    """In a yes-or-no problem, a floor or a mean is about the positive class. Its absence is no
    class of the model, and would carry the mean. A limit on differences holds for both sides."""
    if problem.positive is None or not isinstance(rule, ClassRule):
        return rule
    is_about_one = rule.class_ is None and (hasattr(rule, "min") or rule.over == "mean")
    if is_about_one or problem.measurements.is_one_sided:
        return rule.model_copy(update={"class_": problem.positive, "over": "worst"})
    return rule


def fits(rule: Rule, own: Measurements) -> bool:
    """Where the model gave no box, there is nothing to explain."""
    case, count = own.performance.case, own.performance.n
    return applies_to(rule, case) and bool(count or case != "box" or rule.check not in _ON_CAUSES)


def applies_to(rule: Rule, case: Case) -> bool:
    measure = rule.metric if isinstance(rule, RegressionRule) else rule.check
    if case == "image":
        return measure != "average_precision"
    # A false box belongs to no object, so only the boxes' own problem has its group.
    on_boxes = isinstance(rule, ClassRateRule) and measure == "precision" and bool(rule.attribute)
    if case == "box":
        return on_boxes or rule.check in _ON_CAUSES
    return not on_boxes and (measure in _ON_OBJECTS or (rule.check, measure) == _NO_METRIC)


def has_lost_ground(own: Measurements) -> bool:
    """Of a class that has no object now: whether it had some, or has gained false boxes."""
    before = own.previous.performance.classes[-1] if own.previous else None
    boxes = own.performance.classes[-1].predicted
    return bool(before and before.n) or boxes > (before.predicted if before else 0)


def _has_cases(rule: Rule, problem: _Problem, row: ClassPerformance | None) -> bool:
    """`row` is that of the problem's class."""
    own = problem.measurements
    if row is None or row.has_cases_for(
        "precision" if own.performance.case == "box" else rule.check
    ):
        return True
    return isinstance(rule, RegressionRule) and own.is_one_sided and has_lost_ground(own)


def dropped_classes(whole: Measurements) -> list[str]:
    """Those of the earlier audit that this one lacks, where each is a problem."""
    earlier = whole.previous.labels if whole.previous else {}
    return [name for name in dropped_problems(whole) if earlier[name].performance.case != "box"]


def is_named(rule: Rule, problem: _Problem) -> bool:
    own = problem.measurements
    classes = [problem.class_] if own.is_one_sided and problem.name else own.model.classes
    return getattr(rule, "class_", None) in (None, *classes)


def truths_of(problems: list[_Problem]) -> dict[str, _Problem]:
    """By class: the problem whose cases are in the data, whatever the model answers."""
    return {own.class_: own for own in problems if own.measurements.performance.case != "box"}
