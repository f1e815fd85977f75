"""Where a rule's figure has another interval than the same figure elsewhere in the report."""

from auditor.record.rules import RuleResult
from auditor.record.schema import Record
from auditor.record.tasks import problems_of
from auditor.spec.rules import CalibrationRule, ClassRule, GroupRule, MeasureRule, Rule


def is_worst_of_several(result: RuleResult, record: Record) -> bool:
    """Its interval is then widened for their number, and a table gives each one's own.

    The worst of several problems is not meant: it keeps its own interval.
    """
    rule = _stated(result, record)
    if result.value is None or getattr(rule, "over", None) == "mean":
        return False
    of_all_classes = isinstance(rule, ClassRule) and rule.class_ is None
    if isinstance(rule, GroupRule):
        is_one_sided = problems_of(record)[0].measurements.is_one_sided
        return rule.check == "worst_group" or (of_all_classes and not is_one_sided)
    if isinstance(rule, MeasureRule):
        has_both_sides = isinstance(rule, CalibrationRule)
        return bool(rule.attribute) or (of_all_classes and (has_both_sides or not record.labels))
    return result.check == "robustness"


def runs_to_the_worst(result: RuleResult, record: Record) -> bool:
    """Whether its interval ends where `limits.at_worst` puts that of an incomplete figure."""
    end, worst = (result.low, 0) if hasattr(_stated(result, record), "min") else (result.high, 1)
    return result.status != "pass" and end == worst != result.value


def _stated(result: RuleResult, record: Record) -> Rule | None:
    return next((rule for rule in record.policy.rules if rule.id == result.id), None)


INTERVAL_FILTERS = {each.__name__: each for each in (is_worst_of_several, runs_to_the_worst)}
