"""A rule's results for several problems as one outcome: their worst, or their mean."""

import re
from dataclasses import replace
from statistics import fmean

from auditor.policy.breakdown import breakdown_of
from auditor.policy.limits import (
    Figure,
    Limit,
    Obstacle,
    Outcome,
    against,
    at_worst,
    is_beyond,
    joined_steps,
)
from auditor.policy.rare_classes import listed_problems, too_few
from auditor.record.phrases import listing
from auditor.record.rules import SEVERITY, RuleResult, Subresult
from auditor.record.schema import Measurements
from auditor.record.tasks import Problem, task_words
from auditor.spec.rules import (
    Rule,
)

_MOST_TOLD = 3


def worst_of(
    rule: Rule,
    results: dict[str, RuleResult],
    titles: dict[str, str],
    whole: Measurements,
    *,
    alone: bool,
) -> Outcome:
    """`alone`: the rule is about one problem, so its name goes without saying.

    Of problems with the same status, that with the record's first finding is told first.
    """
    order = [finding.id for finding in whole.findings]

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
        said += results[name].sentences if alone else _for(titles[name], results[name].sentences)
    if others := [titles[name] for name in unmet[_MOST_TOLD:]]:
        said.append(f"The rule also does not pass for {listing(others)}.")
    passing = [name for name in ranked if name not in unmet]
    if met := [titles[name] for name in passing if name not in told]:
        said.append(f"The rule is met for {listing(met)}{'' if unmet else ' too'}.")
    breakdown = worst.breakdown
    if len(results) > 1 or (breakdown and not alone):
        entries = [_entry(titles[name], results[name]) for name in (*unmet, *passing)]
        breakdown = breakdown_of(task_words(whole.model).each_problem, entries)
    level = [name for name in ranked if results[name].status == worst.status]
    neediest = max(
        level, key=lambda name: (is_beyond(results[name], rule), results[name].more_images or 0)
    )
    step = results[neediest].next_step
    if step and not alone and worst.status != "fail":
        (step,) = _for(titles[neediest], [step])
    return Outcome(
        worst.status,
        said,
        Figure.of(worst),
        step,
        results[neediest].more_images,
        any(result.model_labelled for result in results.values()),
        [id_ for result in results.values() for id_ in result.findings],
        breakdown=breakdown,
    )


def _entry(title: str, result: RuleResult) -> Subresult:
    return Subresult(
        title=title,
        status=result.status,
        findings=result.findings,
        sentences=[] if result.breakdown else result.sentences,
        breakdown=result.breakdown,
    )


def mean_of(
    results: dict[str, RuleResult],
    titles: dict[str, str],
    limit: Limit,
    whole: Measurements,
    rare: dict[str, Problem[Measurements]],
) -> Outcome:
    """The problems share their images. The mean of their ends allows for any dependence.

    Those that are too `rare` to pass count at their worst, so that none holds the mean by itself.
    """
    figures = {name: figure for name, r in results.items() if (figure := Figure.of(r))}
    small = [name for name in rare if name in figures]
    figures |= {name: at_worst(limit, figures[name]) for name in small}
    obstacles = [
        Obstacle(
            "not_assessed" if result.status == "not_assessed" else "inconclusive",
            _for(titles[name], result.sentences),
            result.next_step or "",
        )
        for name, result in results.items()
        if name not in small
        and (name not in figures or result.status != limit.status(figures[name]))
    ]
    mean = Figure.joined(figures.values(), fmean) if len(figures) == len(results) else None
    subject = (
        f"On average over the {task_words(whole.model).outputs}, the figure that this rule judges"
    )
    images = whole.data.n
    outcome = against(limit, mean, subject=subject, images=images, obstacles=obstacles[:_MOST_TOLD])
    if small and outcome.more_images:  # No other images can narrow that part of the interval.
        few = too_few([*rare.values()])
        outcome = replace(outcome, next_step=joined_steps([few]), more_images=few.more_images)
    if small:
        outcome = outcome.then(
            f"There are too few images of {listed_problems([rare[name] for name in small])}, so "
            "the interval assumes the worst result for them."
        )
    return replace(outcome, model_labelled=any(r.model_labelled for r in results.values()))


def _for(title: str, sentences: list[str]) -> list[str]:
    """Make the first sentence say which problem it is about, unless it does so already."""
    first, *rest = sentences
    if re.search(rf"\b(?:[Ff]or|of|answers?|label|class) {re.escape(title)}", first):
        return sentences
    first = re.sub(r"^(?:[A-Z][a-z]|A )", lambda start: start[0].lower(), first)
    return [f"For {title}, {first}", *rest]
