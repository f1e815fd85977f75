"""Judges a rule on each problem of a record, and says what keeps it from passing."""

from collections.abc import Callable

from auditor.policy.clinical_terms import topic_of
from auditor.policy.counting import Counting
from auditor.policy.groups import estimate_caveat, judged_attributes
from auditor.policy.joining import mean_of, worst_of
from auditor.policy.limits import (
    Limit,
    Obstacle,
    Outcome,
    floor,
    is_beyond,
    joined_steps,
    sentences_of,
)
from auditor.policy.losses import all_lost, too_many_lost
from auditor.policy.rare_classes import leaving_out, too_few, without_unseen
from auditor.policy.scope import (
    dropped_classes,
    fits,
    is_named,
    judged_by,
    rule_for,
    truths_of,
)
from auditor.policy.steps import ASK
from auditor.record.phrases import Unit, led_by, names, quoted
from auditor.record.rules import SEVERITY, RuleResult
from auditor.record.schema import Measurements
from auditor.record.tasks import Problem, TaskWords, task_words
from auditor.spec.rules import (
    AccuracyRule,
    ClassRateRule,
    MeasureRule,
    RegressionRule,
    Rule,
)

Judge = Callable[[Rule, Measurements], RuleResult]
_Problem = Problem[Measurements]
_SAME_CLASSES = ASK + " give both audits the same {}. Otherwise, a reviewer must waive this rule."
_WEIGHED_EQUALLY = (
    "This figure gives equal weight to the images with the label and those without it, because "
    "plain accuracy mostly reflects whichever are more common."
)
_CARRIED_BY_ABSENCE = ("npv", "calibration")


def judge_problems(
    rule: Rule, whole: Measurements, problems: list[_Problem], judge: Judge, unit: Unit
) -> RuleResult:
    """`judge` takes the measurements of one problem."""
    words = task_words(whole.model)
    if not (about := [own for own in problems if is_named(rule, own)]):
        return judge(rule, whole)  # It says that the model has no such class.
    if not (fitting := [own for own in about if fits(rule, own.measurements)]):
        return _inapplicable(rule, judge(rule, about[0].measurements), words.kind)
    if isinstance(rule, RegressionRule) and (rule.metric, rule.over) == ("accuracy", "mean"):
        return _both_means(rule, whole, about, judge, unit)
    judged, truths = judged_by(rule, whole, about), truths_of(about)
    # Boxes may stand in for their class's objects, but do not make up for a want of them.
    apart = {name: own for name, own in truths.items() if not fits(rule, own.measurements)}
    behind = {own.name: apart[own.class_] for own in judged if own.class_ in apart}
    rare = _rare(judged, behind)
    results = {own.name: _judge_one(rule, own, whole, rare.get(own.name), judge) for own in judged}

    first, titles = judged[0], {own.name: own.title for own in judged}
    # A yes-or-no problem's result may quote the rule as it was narrowed for it.
    stated = judge(rule, first.measurements) if first.positive else results[first.name]
    movable = floor(rule.check, 0, first.measurements).movable
    limit = Limit("min" if hasattr(rule, "min") else "max", stated.limit or 0, unit, movable)
    if first.positive and getattr(rule, "over", None) == "mean" and stated.limit is not None:
        outcome, scope = mean_of(results, titles, limit, whole, rare), words.for_mean
        outcome = outcome.then(*_any_estimate(rule, judged))
    else:
        outcome = _over_each(rule, whole, first, results, titles, rare, limit)
        scope = _for_each(rule, words)
    unseen = [truths[own.class_] for own in fitting if own.name not in results]
    outcome = _without_dropped(rule, whole, _without_cases(outcome, unseen, limit))

    result = outcome.result(rule, demand=stated.demand + scope, limit=stated.limit)
    large = [(rule_for(rule, o), o.measurements) for name, o in behind.items() if name not in rare]
    if result.status == "pass" and (lost := too_many_lost(*large)):
        result = held_back(result, [lost])
    result = _with_topic(rule, result, whole, first)
    if rule.check == "shortcuts":
        return _with_lost_findings(rule, result, whole, judged, judge)
    return result


def _any_estimate(rule: Rule, judged: list[_Problem]) -> list[str]:
    """A mean repeats none of its problems' sentences, so it needs their caveat too."""
    counting = Counting.of(judged[0].measurements)
    each = (estimate_caveat(rule_for(rule, o), o.measurements.attributes, counting) for o in judged)
    return next(filter(None, each), [])


def _rare(judged: list[_Problem], behind: dict[str, _Problem]) -> dict[str, _Problem]:
    """By the name of each that has too few cases to pass: the problem that is short of them."""
    return {
        own.name: short
        for own in judged
        for short in (own, behind.get(own.name, own))
        if short.measurements.is_too_small and short.measurements.data.n
    }


def _over_each(
    rule: Rule,
    whole: Measurements,
    first: _Problem,
    results: dict[str, RuleResult],
    titles: dict[str, str],
    rare: dict[str, _Problem],
    limit: Limit,
) -> Outcome:
    """The worst problem decides. Several that only lack cases are told together."""
    open_ = [name for name in rare if results[name].status != "fail" and not results[name].findings]
    open_.sort(key=lambda name: -rare[name].measurements.data.units)
    open_ = open_[len(open_) == len(results) :]  # One must be left to give the figure.
    untold = open_ if len(open_) > 1 else []
    told = {name: result for name, result in results.items() if name not in untold}
    alone = bool(getattr(rule, "class_", None) or not first.name)
    if first.measurements.is_one_sided and _have_one_obstacle(told):
        told, alone = {first.name: next(iter(told.values()))}, True
    outcome = worst_of(rule, told, titles, whole, alone=alone)
    if untold:
        return leaving_out(outcome, too_few([rare[name] for name in untold]), limit)
    return outcome


def _for_each(rule: Rule, words: TaskWords) -> str:
    if getattr(rule, "class_", None) is not None:
        return ""
    if isinstance(rule, AccuracyRule):
        return words.for_each_accuracy
    return words.for_each_floor if hasattr(rule, "min") else words.for_each


def _both_means(
    rule: RegressionRule, whole: Measurements, problems: list[_Problem], judge: Judge, unit: Unit
) -> RuleResult:
    """Recall and precision are averaged apart, since a class's own result has only one figure."""
    each = []
    for metric in ("recall", "precision"):
        one = rule.model_copy(update={"metric": metric})
        result = judge_problems(one, whole, problems, judge, unit)
        each.append(result.saying(led_by(f"This is the result for {metric}.", result.sentences)))
    worse, other = sorted(each, key=lambda one: (-SEVERITY[one.status], -(one.value or 0)))
    demand = judge(rule, problems[0].measurements).demand
    both = worse.saying([*worse.sentences, other.sentences[0]], demand=demand)
    return _with_topic(rule, both, whole, problems[0])


def _without_cases(outcome: Outcome, unseen: list[_Problem], limit: Limit) -> Outcome:
    if not unseen:
        return outcome
    outcome = without_unseen(outcome, [o.class_ for o in unseen], limit, unseen[0].measurements)
    lost = all_lost([own.measurements for own in unseen])
    return leaving_out(outcome, lost, limit) if lost else outcome


def _without_dropped(rule: Rule, whole: Measurements, outcome: Outcome) -> Outcome:
    is_on_all = isinstance(rule, RegressionRule) and rule.class_ is None
    if not (is_on_all and outcome.status == "pass" and (dropped := dropped_classes(whole))):
        return outcome
    sentence = f"The earlier audit had {names(dropped)}, and this one does not."
    step = _SAME_CLASSES.format(task_words(whole.model).outputs)
    return Outcome("not_assessed", sentence, next_step=step)


def _with_topic(rule: Rule, result: RuleResult, whole: Measurements, first: _Problem) -> RuleResult:
    usual = topic_of(rule_for(rule, first), first.measurements.model)
    topic = task_words(whole.model).topics.get(rule.check, usual)
    return result.model_copy(update={"topic": topic}) if topic else result


def _have_one_obstacle(results: dict[str, RuleResult]) -> bool:
    """Such as a model that cannot be run. It is told once, and not for each class."""
    said = {(result.status, result.sentence) for result in results.values()}
    return len(results) > len(said) == 1 and said.pop()[0] == "not_assessed"


def _inapplicable(rule: Rule, stated: RuleResult, kind: str) -> RuleResult:
    step = f"{ASK} remove the rule from the policy, or to use a check that applies."
    outcome = Outcome("not_assessed", f"This check does not apply to {kind}.", next_step=step)
    return outcome.result(rule, demand=stated.demand, limit=stated.limit)


def _judge_one(
    rule: Rule, problem: _Problem, whole: Measurements, short: _Problem | None, judge: Judge
) -> RuleResult:
    """`short` is its entry of `_rare`."""
    own = problem.measurements
    result = judge(rule_for(rule, problem), own)
    if problem.positive is None:
        return result
    if isinstance(rule, RegressionRule) and whole.previous and not own.previous:
        words = task_words(whole.model)
        sentence = f"The earlier audit lacks the {words.output} {quoted(problem.class_)}."
        return result.saying([sentence], next_step=_SAME_CLASSES.format(words.outputs))
    has_both_sides = not own.is_one_sided and all(row.n for row in own.performance.classes)
    if has_both_sides and (equal := _weighed_equally(rule)):
        again = judge(equal, own)
        if SEVERITY[again.status] > SEVERITY[result.status]:
            return again.then(_WEIGHED_EQUALLY)
    is_open = result.status == "inconclusive" and not is_beyond(result, rule)
    if short and (is_open or result.status == "pass"):
        return held_back(result, [too_few([short])])
    if result.status == "pass" and (obstacle := _why_a_pass_shows_nothing(rule, own)):
        return held_back(result, [obstacle])
    return result


def held_back(
    passed: RuleResult, obstacles: list[Obstacle], *, figure_first: bool = False
) -> RuleResult:
    """Page one gives the cause from the first sentence, or from the second after a lone figure."""
    figure, rest = passed.sentences[:figure_first], passed.sentences[figure_first:]
    causes, turn = sentences_of(obstacles), "Apart from that:"
    return passed.saying(
        [*figure, *causes, *led_by(turn, rest)],
        breakdown=passed.breakdown and passed.breakdown.framed(before=[*causes, turn]),
        status=max((obstacle.status for obstacle in obstacles), key=SEVERITY.__getitem__),
        next_step=joined_steps(obstacles),
        more_images=max(obstacle.more_images or 0 for obstacle in obstacles) or None,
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
        sentence = f"The audit has no {performance.case} of {which}."
        return Obstacle("not_assessed", sentence, f"{ASK} add images of {which}.")
    step = f"{ASK} check the label's threshold, and add images that have the label."
    if own.is_one_sided:  # Finding nothing anywhere leaves no gap, and nothing to lose.
        if performance.classes[-1].predicted or performance.case == "box":
            return None
        step = f"{ASK} check the class's threshold."
        return Obstacle("inconclusive", "The model draws no box for this class.", step)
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
        sentence = (
            "At its threshold, the model is not shown to find this label better than guessing does."
        )
        return Obstacle("inconclusive", sentence, step)
    return None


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
