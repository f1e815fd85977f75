"""Where a model has a positive class, "sensitivity" and its kin are about that class alone."""

from typing import NamedTuple

from auditor.record.phrases import quoted
from auditor.record.subject import ModelInfo
from auditor.spec.rules import ClassRateRule, Rule


class _Terms(NamedTuple):
    plain: str
    """The figure's name for any other class."""
    topic: str
    mirrored: str
    """What the figure of the other one of two classes is for the positive one."""
    both: str


_RATES, _VALUES = "sensitivity and specificity", "the two predictive values"
_TERMS = {
    "recall": _Terms(
        "share of images that the model recognises (recall)", "recall", "specificity", _RATES
    ),
    "specificity": _Terms(
        "share of other images that raise no false alarm",
        "wrongly given classes",
        "sensitivity",
        _RATES,
    ),
    "precision": _Terms(
        "share of the model's answers that are right (precision)",
        "precision",
        "negative predictive value",
        _VALUES,
    ),
    "npv": _Terms(
        "share of the model's “no” answers that are right",
        "ruling classes out",
        "positive predictive value",
        _VALUES,
    ),
}


def _terms(check: str, class_: str | None, model: ModelInfo) -> _Terms | None:
    """None where the usual words are right."""
    return _TERMS.get(check) if model.decision and class_ != model.decision.positive else None


def figure_name(check: str, usual: str, class_: str | None, model: ModelInfo) -> str:
    """`class_` is None for a figure over several classes."""
    terms = _terms(check, class_, model)
    return terms.plain if terms else usual


def also_called(check: str, class_: str | None, model: ModelInfo) -> str:
    """Follows the name of a class's figure."""
    terms = _terms(check, class_, model)
    if not (class_ and terms and model.decision and len(model.classes) == 2):
        return ""
    return f", which is the {terms.mirrored} for {quoted(model.decision.positive)},"


def topic_of(rule: Rule, model: ModelInfo) -> str | None:
    if not isinstance(rule, ClassRateRule) or not (terms := _terms(rule.check, rule.class_, model)):
        return None
    if len(model.classes) > 2:
        return terms.topic
    if rule.class_ is not None:
        return terms.mirrored
    return f"the {'mean' if rule.over == 'mean' else 'lower'} of {terms.both}"
