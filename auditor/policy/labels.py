"""A rule on a multi-label model: each label is judged as two classes, and the worst decides."""

from collections.abc import Callable
from dataclasses import replace
from statistics import fmean

from auditor.policy.limits import SEVERITY, Figure, Hole, Limit, Outcome, against
from auditor.record.performance import Performance
from auditor.record.phrases import Unit, names, quoted
from auditor.record.rules import RuleResult
from auditor.record.schema import Measurements
from auditor.spec.rules import AccuracyRule, ClassRateRule, ClassRule, RegressionRule, Rule

Judge = Callable[[Rule, Measurements], RuleResult]
_MOST_TOLD = 3
_CARRIED_BY_ABSENCE = ("npv", "calibration")
_ENDS = ("value", "low", "high")


def by_label(rule: Rule, measurements: Measurements, judge: Judge, unit: Unit) -> RuleResult:
    """`judge` takes the measurements of two classes."""
    named = getattr(rule, "class_", None)
    views = {
        label: measurements.of_label(label)
        for label in measurements.labels
        if named is None or named in measurements.model.sides(label)
    }
    if not views:
        return judge(rule, measurements)  # It says that the model has no such class.
    unseen = [label for label, view in views.items() if not view.performance.classes[1].n]
    remark = ""
    if 0 < len(unseen) < len(views) and not measurements.policy.require_all_classes:
        views = {label: view for label, view in views.items() if label not in unseen}
        remark = f" No image has {names(unseen, last='or')}, which this result does not cover."
    results = {label: _one(rule, label, view, judge) for label, view in views.items()}
    outcome = _worst(results, is_minimum=hasattr(rule, "min"), alone=named is not None)
    limit = next(iter(results.values())).limit
    demand = judge(rule, next(iter(views.values()))).demand
    if getattr(rule, "over", None) == "mean" and limit is not None:
        bound = Limit("min" if hasattr(rule, "min") else "max", limit, unit)
        outcome = _mean(results, bound, measurements.data.n)
        demand += " The labels are the classes."
    elif isinstance(rule, AccuracyRule):
        demand += " That holds for each label, and with its images and the rest weighed equally."
    elif named is None:
        demand += " That holds for each label by itself."
    if isinstance(rule, RegressionRule) and named is None:
        outcome = _with_every_earlier_label(outcome, measurements)
    outcome = replace(outcome, sentence=outcome.sentence + remark)
    return outcome.result(rule, demand=demand, limit=limit)


def rule_for(rule: Rule, label: str) -> Rule:
    """A floor on a class's figure, or a mean, is about the label. Its absence is no class of the
    model, and would carry the mean. A limit on differences holds for both sides."""
    if not isinstance(rule, ClassRule) or rule.class_ is not None:
        return rule
    if hasattr(rule, "min") or rule.over == "mean":
        return rule.model_copy(update={"class_": label, "over": "worst"})
    return rule


def _one(rule: Rule, label: str, view: Measurements, judge: Judge) -> RuleResult:
    result = judge(rule_for(rule, label), view)
    has_both = all(row.n for row in view.performance.classes)
    if has_both and (equal := _weighed_equally(rule)):
        again = judge(equal, view)
        if SEVERITY[again.status] > SEVERITY[result.status]:
            sentence = f"Accuracy rests on the commoner answer. {again.sentence}"
            return again.model_copy(update={"sentence": sentence})
    if result.status == "pass" and (hole := _hollow(rule, view.performance)):
        sentence = f"{hole.sentence} As the figures stand: {result.sentence}"
        update = {"status": hole.status, "sentence": sentence, "next_step": hole.next_step}
        return result.model_copy(update=update)
    return result


def _weighed_equally(rule: Rule) -> Rule | None:
    """A rare label is nearly always absent, so never giving it would be accurate."""
    if isinstance(rule, AccuracyRule):
        return ClassRateRule(id=rule.id, check="recall", min=rule.min, over="mean")
    if isinstance(rule, RegressionRule) and rule.metric == "accuracy":
        return rule.model_copy(update={"metric": "recall", "over": "mean"})
    return None


def _hollow(rule: Rule, performance: Performance) -> Hole | None:
    """Why a figure within its limit shows nothing about this label."""
    if lacking := [row.class_ for row in performance.classes if not row.n]:
        which = names(lacking)
        return Hole("not_assessed", f"The audit has no image of {which}.", f"Add some of {which}.")
    step = "Check the label's threshold, and add images that have it."
    if not performance.classes[1].predicted:
        return Hole("inconclusive", "The model never gives this label.", step)
    if rule.check in _CARRIED_BY_ABSENCE and (performance.mean_recall.low or 0) <= 1 / 2:
        return Hole("inconclusive", "The model is not shown to find it better than chance.", step)
    return None


def _worst(results: dict[str, RuleResult], *, is_minimum: bool, alone: bool) -> Outcome:
    def gravity(label: str) -> tuple[int, float]:
        result = results[label]
        return -SEVERITY[result.status], (result.value or 0) * (1 if is_minimum else -1)

    ranked = sorted(results, key=gravity)
    worst = results[ranked[0]]
    unmet = [label for label in ranked if results[label].status != "pass"]
    told = unmet[:_MOST_TOLD] or ranked[:1]
    sentences = [
        ("" if alone else f"{quoted(label)}: ") + results[label].sentence for label in told
    ]
    if unmet[_MOST_TOLD:]:
        sentences.append(f"Nor is the rule met for {names(unmet[_MOST_TOLD:])}.")
    if met := [label for label in ranked if label not in unmet and label not in told]:
        sentences.append(f"The rule is met for {names(met)}{'' if unmet else ' too'}.")
    level = [label for label in ranked if results[label].status == worst.status]
    neediest = max(level, key=lambda label: results[label].more_images or 0)
    step = results[neediest].next_step
    if step and not alone and worst.status != "fail":
        step = f"Begin with {quoted(neediest)}. {step}"
    return Outcome(
        worst.status,
        " ".join(sentences),
        _figure(worst),
        step,
        results[neediest].more_images,
        any(result.model_labelled for result in results.values()),
        [id_ for result in results.values() for id_ in result.findings],
    )


def _mean(results: dict[str, RuleResult], limit: Limit, images: int) -> Outcome:
    """The labels share their images. The mean of their ends allows for any dependence."""
    figures = {label: figure for label, r in results.items() if (figure := _figure(r))}
    holes = [
        Hole(
            "not_assessed" if result.status == "not_assessed" else "inconclusive",
            f"{quoted(label)}: {result.sentence}",
            result.next_step or "",
        )
        for label, result in results.items()
        if label not in figures or result.status != limit.status(figures[label])
    ]
    mean = None
    if len(figures) == len(results):
        mean = Figure(*(fmean(getattr(f, end) for f in figures.values()) for end in _ENDS))
    subject = "The figure, averaged over the labels,"
    outcome = against(limit, mean, subject=subject, images=images, holes=holes[:_MOST_TOLD])
    return replace(outcome, model_labelled=any(r.model_labelled for r in results.values()))


def _figure(result: RuleResult) -> Figure | None:
    if result.value is None or result.low is None or result.high is None:
        return None
    return Figure(result.value, result.low, result.high)


def _with_every_earlier_label(outcome: Outcome, measurements: Measurements) -> Outcome:
    earlier = measurements.previous.labels if measurements.previous else {}
    gone = [label for label in earlier if label not in measurements.labels]
    if not gone or outcome.status != "pass":
        return outcome
    return Outcome(
        "not_assessed",
        f"The earlier audit had {names(gone)}, and this one does not.",
        next_step="Give both audits the same labels, or have a reviewer waive this rule.",
    )
