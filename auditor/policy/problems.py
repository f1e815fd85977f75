"""Judges a rule on each problem of a record, and joins the results. The worst decides."""

from collections.abc import Callable
from dataclasses import replace
from statistics import fmean

from auditor.policy.clinical_terms import topic_of
from auditor.policy.groups import judged_attributes
from auditor.policy.limits import (
    Figure,
    Limit,
    Obstacle,
    Outcome,
    against,
    floor,
    is_beyond,
    sentences_of,
)
from auditor.record.performance import FEWEST_IMAGES
from auditor.record.phrases import Unit, counted, led_by, names, plural_of, quoted
from auditor.record.rules import SEVERITY, RuleResult
from auditor.record.schema import Measurements
from auditor.record.tasks import Problem, dropped_problems, task_words
from auditor.spec.rules import (
    AccuracyRule,
    ClassRateRule,
    ClassRule,
    MeasureRule,
    RegressionRule,
    Rule,
)

Judge = Callable[[Rule, Measurements], RuleResult]
_Problem = Problem[Measurements]
_MOST_TOLD = 3
_ON_CAUSES = ("shortcuts", "forbidden", "keywords")
_ON_OBJECTS = (
    "average_precision", "recall", "precision", "f1", "gap", "worst_group", "robustness",
    *_ON_CAUSES,
)  # fmt: skip
_CARRIED_BY_ABSENCE = ("npv", "calibration")


def judge_problems(
    rule: Rule, whole: Measurements, problems: list[_Problem], judge: Judge, unit: Unit
) -> RuleResult:
    """`judge` takes the measurements of one problem."""
    named, words = getattr(rule, "class_", None), task_words(whole.model)
    problems = [own for own in problems if named in (None, *own.measurements.model.classes)]
    if not problems:
        return judge(rule, whole)  # It says that the model has no such class.
    if not (fitting := [own for own in problems if _fits(rule, own)]):
        return _inapplicable(rule, judge(rule, problems[0].measurements), words.kind)
    problems, remarks = fitting, []
    unseen = [own.name for own in problems if _has_no_positives(rule, own)]
    if 0 < len(unseen) < len(problems) and not whole.policy.require_all_classes:
        problems = [own for own in problems if own.name not in unseen]
        remarks = [f"No image has {names(unseen, last='or')}, which this result does not cover."]
    results = {own.name: _judge_one(rule, own, judge) for own in problems}

    first = problems[0]
    # A yes-or-no problem's result may quote the rule as it was narrowed for it.
    stated = judge(rule, first.measurements) if first.positive else results[first.name]
    demand, is_minimum = stated.demand, hasattr(rule, "min")
    if first.positive and getattr(rule, "over", None) == "mean" and stated.limit is not None:
        subject = f"The figure, averaged over the {words.outputs},"
        movable = floor(rule.check, stated.limit, first.measurements).movable
        limit = Limit("min" if is_minimum else "max", stated.limit, unit, movable)
        outcome = _mean(results, limit, subject, whole.data.n)
        demand += words.for_mean
    else:
        alone, order = bool(named or not first.name), [finding.id for finding in whole.findings]
        outcome = _worst(rule, results, order, alone=alone)
        if named is None:
            demand += words.for_each_accuracy if isinstance(rule, AccuracyRule) else words.for_each

    dropped = dropped_problems(whole) if isinstance(rule, RegressionRule) else []
    if dropped and named is None and outcome.status == "pass":
        sentence = f"The earlier audit had {names(dropped)}, and this one does not."
        step = f"Give both audits the same {words.outputs}, or have a reviewer waive this rule."
        outcome = Outcome("not_assessed", sentence, next_step=step)
    result = outcome.then(*remarks).result(rule, demand=demand, limit=stated.limit)
    if topic := topic_of(rule_for(rule, first.positive), first.measurements.model):
        result = result.model_copy(update={"topic": topic})
    if rule.check == "shortcuts":
        return _with_lost_findings(rule, result, whole, problems, judge)
    return result


def rule_for(rule: Rule, positive: str | None) -> Rule:
    """In a yes-or-no problem, a floor or a mean is about the positive class. Its absence is no
    class of the model, and would carry the mean. A limit on differences holds for both sides."""
    if positive is None or not isinstance(rule, ClassRule) or rule.class_ is not None:
        return rule
    if hasattr(rule, "min") or rule.over == "mean":
        return rule.model_copy(update={"class_": positive, "over": "worst"})
    return rule


def _fits(rule: Rule, problem: _Problem) -> bool:
    performance = problem.measurements.performance
    measure = rule.metric if isinstance(rule, RegressionRule) else rule.check
    if performance.case == "image":
        return measure != "average_precision"
    if performance.case == "box":  # Where the model gave none, there is nothing to explain.
        return rule.check in _ON_CAUSES and performance.n > 0
    return measure in _ON_OBJECTS or (rule.check, measure) == ("regression", "accuracy")


def _inapplicable(rule: Rule, stated: RuleResult, kind: str) -> RuleResult:
    step = "Remove the rule, or use a check that applies."
    outcome = Outcome("not_assessed", f"This check does not apply to {kind}.", next_step=step)
    return outcome.result(rule, demand=stated.demand, limit=stated.limit)


def _has_no_positives(rule: Rule, problem: _Problem) -> bool:
    """A detector's false boxes count even where their class has no object."""
    return any(
        row.class_ == problem.positive
        and not row.n
        and not (row.boxes and row.predicted and rule.check in ("precision", "f1"))
        for row in problem.measurements.performance.classes
    )


def _judge_one(rule: Rule, problem: _Problem, judge: Judge) -> RuleResult:
    own = problem.measurements
    result = judge(rule_for(rule, problem.positive), own)
    if problem.positive is None:
        return result
    if all(row.n for row in own.performance.classes) and (equal := _weighed_equally(rule)):
        again = judge(equal, own)
        if SEVERITY[again.status] > SEVERITY[result.status]:
            return again.saying(["Accuracy rests on the commoner answer.", *again.sentences])
    if result.status == "pass" and (obstacle := _why_a_pass_shows_nothing(rule, own)):
        return held_back(result, [obstacle])
    return result


def held_back(passed: RuleResult, obstacles: list[Obstacle]) -> RuleResult:
    """The reason leads, because page one shows only a rule's first sentences."""
    return passed.saying(
        [*sentences_of(obstacles), *led_by("As the figures stand:", passed.sentences)],
        status=max((obstacle.status for obstacle in obstacles), key=SEVERITY.__getitem__),
        next_step=" ".join(obstacle.next_step for obstacle in obstacles),
    )


def _weighed_equally(rule: Rule) -> Rule | None:
    """A rare class is nearly always absent, so never giving it would be accurate."""
    if isinstance(rule, AccuracyRule):
        return ClassRateRule(**dict(rule) | {"check": "recall", "over": "mean"})
    if isinstance(rule, RegressionRule) and rule.metric == "accuracy":
        return rule.model_copy(update={"metric": "recall", "over": "mean"})
    return None


def _why_a_pass_shows_nothing(rule: Rule, own: Measurements) -> Obstacle | None:
    performance = own.performance
    if which := names(row.class_ for row in performance.classes if not row.n):
        sentence = f"The audit has no image of {which}."
        return Obstacle("not_assessed", sentence, f"Add some of {which}.")
    if performance.case != "image" and (units := performance.classes[-1].units) < FEWEST_IMAGES:
        cases = plural_of(performance.case)
        sentence = f"Its {cases} are in only {counted(units, 'independent image')}."
        return Obstacle("inconclusive", sentence, f"Add images, until {FEWEST_IMAGES} have some.")
    step = "Check the label's threshold, and add images that have it."
    if not performance.classes[-1].predicted:
        return Obstacle("inconclusive", "The model never gives this label.", step)
    if isinstance(rule, MeasureRule) and (
        never := names(
            cell.group
            for attribute in judged_attributes(rule, own.attributes)
            for cell in attribute.cells
            if cell.class_ == performance.classes[-1].class_
            and cell.measures
            and cell.measures.predicted == 0
        )
    ):
        return Obstacle("inconclusive", f"The model never gives this label in {never}.", step)
    if rule.check in _CARRIED_BY_ABSENCE and (performance.mean_recall.low or 0) <= 1 / 2:
        sentence = "The model is not shown to find it better than chance."
        return Obstacle("inconclusive", sentence, step)
    return None


def _worst(rule: Rule, results: dict[str, RuleResult], order: list[str], *, alone: bool) -> Outcome:
    """`alone`: the rule is about one problem, so its name goes without saying.

    Of problems with the same status, that with the first finding in `order` is told first.
    """

    def place(name: str) -> tuple[int, int]:
        first = min(map(order.index, results[name].findings), default=len(order))
        return -SEVERITY[results[name].status], first

    def gravity(name: str) -> tuple[int, float]:
        result = results[name]
        return -SEVERITY[result.status], (result.value or 0) * (1 if hasattr(rule, "min") else -1)

    ranked = sorted(results, key=gravity)
    worst = results[ranked[0]]
    unmet = sorted((name for name in ranked if results[name].status != "pass"), key=place)
    told, said = unmet[:_MOST_TOLD] or ranked[:1], []
    for name in told:
        said += results[name].sentences if alone else _about(name, results[name])
    if unmet[_MOST_TOLD:]:
        said.append(f"Nor is the rule met for {names(unmet[_MOST_TOLD:])}.")
    if met := [name for name in ranked if name not in unmet and name not in told]:
        said.append(f"The rule is met for {names(met)}{'' if unmet else ' too'}.")
    level = [name for name in ranked if results[name].status == worst.status]
    neediest = max(
        level, key=lambda name: (is_beyond(results[name], rule), results[name].more_images or 0)
    )
    step = results[neediest].next_step
    if step and not alone and worst.status != "fail":
        step = f"Begin with {quoted(neediest)}. {step}"
    return Outcome(
        worst.status,
        said,
        Figure.of(worst),
        step,
        results[neediest].more_images,
        any(result.model_labelled for result in results.values()),
        [id_ for result in results.values() for id_ in result.findings],
    )


def _mean(results: dict[str, RuleResult], limit: Limit, subject: str, images: int) -> Outcome:
    """The problems share their images. The mean of their ends allows for any dependence."""
    figures = {name: figure for name, r in results.items() if (figure := Figure.of(r))}
    obstacles = [
        Obstacle(
            "not_assessed" if result.status == "not_assessed" else "inconclusive",
            _about(name, result),
            result.next_step or "",
        )
        for name, result in results.items()
        if name not in figures or result.status != limit.status(figures[name])
    ]
    mean = Figure.joined(figures.values(), fmean) if len(figures) == len(results) else None
    outcome = against(limit, mean, subject=subject, images=images, obstacles=obstacles[:_MOST_TOLD])
    return replace(outcome, model_labelled=any(r.model_labelled for r in results.values()))


def _about(name: str, result: RuleResult) -> list[str]:
    return led_by(f"{quoted(name)}:", result.sentences)


def _with_lost_findings(
    rule: Rule, result: RuleResult, whole: Measurements, judged: list[_Problem], judge: Judge
) -> RuleResult:
    """A lost finding's problem may be gone, and then no problem's result has it."""
    searched = [own.measurements for own in judged if own.measurements.search]
    weighed = {*result.findings, *(finding.id for own in searched for finding in own.findings)}
    if not (lost := [f for f in whole.findings if f.lost and f.id not in weighed]):
        return result
    rest = judge(rule, judged[0].measurements.model_copy(update={"findings": lost}))
    if not rest.findings:
        return result
    worse = max(result, rest, key=lambda one: SEVERITY[one.status])
    return worse.model_copy(update={"findings": [*result.findings, *rest.findings]})
