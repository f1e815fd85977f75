"""The check on how far recall falls when images are changed."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

from auditor.policy.counting import Counting
from auditor.policy.limits import (
    Figure,
    Limit,
    Obstacle,
    Outcome,
    against,
    unknown_class,
    unseen_classes,
    why_not_run,
)
from auditor.policy.steps import ASK
from auditor.record.phrases import listing, names, quoted, roughly
from auditor.record.previous import PreviousTrial
from auditor.record.robustness import ClassRobustness, Fall, GroupFall, Trial
from auditor.record.rules import RuleResult
from auditor.record.schema import Measurements
from auditor.spec.robustness import CHANGES
from auditor.spec.rules import RobustnessRule


class ClassTrial(NamedTuple):
    row: ClassRobustness
    trial: Trial


def check_robustness(rule: RobustnessRule, measurements: Measurements) -> RuleResult:
    limit = Limit("max", rule.max, "points")
    whose = "any class" if rule.class_ is None else quoted(rule.class_)
    changes = (
        f"these changes: {listing(rule.changes, most=10)}"
        if rule.changes
        else "every change, such as blur or noise"
    )
    share = Counting.of(measurements).fill("the share of its {cases} that the model {find}s")
    demand = (
        f"The audit alters the images on purpose, and tests {changes}. For {whose}, recall "
        f"({share}) may fall by at most {limit}."
    )
    if rule.strengths:
        stated = (f"{k} {listing([f'{s:g}' for s in v])}" for k, v in rule.strengths.items())
        demand += f" The policy sets how strong the changes are: {'; '.join(stated)}."
        demand += " The appendix on robustness says what each strength means."
    outcome = unknown_class(rule, measurements) or _judge(rule, limit, measurements)
    return outcome.result(rule, demand=demand, limit=rule.max)


def largest(trials: Iterable[ClassTrial]) -> ClassTrial:
    """Names settle a tie, so that the order of the classes does not."""
    return min(trials, key=lambda one: (-_figure(one.trial).value, one.row.class_))


def unaltered(trials: Iterable[ClassTrial]) -> list[ClassTrial]:
    """Each class's strongest trial of a change, where even that altered none of its pictures."""
    strongest = {(one.row.class_, one.trial.change, one.trial.way): one for one in trials}
    return [one for one in strongest.values() if not one.trial.altered]


def largest_fall(trials: Sequence[Trial]) -> Figure:
    """Its upper bound is wrong only if that of the truly largest fall is, so it needs no allowance.

    Any of them can push the lower bound up, so they share that error.
    """
    value = max(_figure(trial).value for trial in trials)
    high = max(_figure(trial).high for trial in trials)
    return Figure(value, max(trial.at_least for trial in trials), high)


def fragile_group(trials: Iterable[ClassTrial], tolerance: float) -> list[str]:
    """A sentence on the group whose fall is most surely beyond the tolerance, or nothing."""
    groups = [(one, group) for one in trials for group in one.trial.groups]
    beyond = [(one, group) for one, group in groups if _figure(group).low > tolerance]
    if not beyond:
        return []
    (row, trial), group = max(beyond, key=lambda pair: _figure(pair[1]).low)
    fall = Limit("max", tolerance, "points").describe(_figure(group))
    return [
        f"For the group {_group_name(group)}, the recall of {quoted(row.class_)} falls by "
        f"{fall} when images are {trial.done}."
    ]


def _group_name(group: GroupFall) -> str:
    return f"{quoted(group.group)} ({group.attribute}{', model-labelled' * group.model_labelled})"


def _figure(part: Fall) -> Figure:
    return Figure.of(part.fall) or Figure(0, -1, 1)


def _judge(rule: RobustnessRule, limit: Limit, measurements: Measurements) -> Outcome:
    if measurements.is_one_sided and not measurements.data.n:
        obstacles, _ = unseen_classes(rule, measurements)
        return against(limit, None, subject="The fall in recall", images=0, obstacles=obstacles)
    if not measurements.robustness:
        return Outcome(
            "not_assessed",
            [
                "The model was not tested on altered images.",
                *why_not_run("robustness", measurements),
            ],
            next_step=f"{ASK} audit the model itself, in a form that can be run on any image.",
        )
    asked = [
        ClassTrial(row, trial)
        for row in measurements.robustness
        for trial in row.trials
        if rule.class_ in (None, row.class_) and is_judged(trial, rule)
    ]
    effective = {trial.change for _, trial in asked if trial.altered or trial.out_of_sight}
    judged = [one for one in asked if one.trial.change in effective and one.trial.has_fall]
    obstacles, remarks = _left_out(rule, measurements, asked, effective)
    if not judged:
        return against(limit, None, subject="The fall in recall", images=0, obstacles=obstacles)

    row, worst = largest(judged)
    figure = largest_fall([trial for _, trial in judged])
    subject = (
        f"Recall falls most for {quoted(row.class_)}, when images are {worst.done}. That fall"
        if figure.value > 0
        else "The largest fall in recall"
    )
    counting = Counting.of(measurements)
    outcome = against(
        limit,
        figure,
        subject=subject,
        images=worst.n,
        obstacles=obstacles,
        skewed=True,
        counting=counting,
    )
    if limit.status(figure) == "inconclusive" and not obstacles and not outcome.beyond:
        outcome = _with_advice(outcome, limit, judged, counting)
    if (most := max((one.trial for one in asked), key=lambda t: t.out_of_sight)).out_of_sight:
        remarks.append(
            "The figure leaves out objects of which over half was covered or moved out of the "
            "image. That is "
            f"at most {most.out_of_sight:,} of {most.sampled:,}, when images are {most.done}."
        )
    if outcome.status != "fail":
        remarks += fragile_group(judged, rule.max)
    return outcome.then(*remarks)


def is_judged(trial: Trial | PreviousTrial, rule: RobustnessRule) -> bool:
    if rule.changes and trial.change not in rule.changes:
        return False
    stated = rule.strengths.get(trial.change)
    return trial.strength in stated if stated else trial.standard


def _left_out(
    rule: RobustnessRule, measurements: Measurements, asked: list[ClassTrial], effective: set[str]
) -> tuple[list[Obstacle], list[str]]:
    obstacles, remarks = unseen_classes(rule, measurements)
    sampled = {row.class_ for row in measurements.robustness}
    if copied := [
        row.class_
        for row in measurements.performance.classes
        if row.n and row.class_ not in sampled and rule.class_ in (None, row.class_)
    ]:
        sentence = f"Every image of {names(copied)} is a near copy of a training image."
        obstacles.append(
            Obstacle("not_assessed", sentence, f"{ASK} add new images of {names(copied)}.")
        )
    wanted = dict.fromkeys(rule.changes or [trial.change for _, trial in asked]) if asked else {}
    idle = [change for change in wanted if change not in effective]
    # Grey scans have no colour to lose in use, so a rule on every change can pass without it.
    if "colour" in idle and not rule.changes:
        idle.remove("colour")
        remarks.append("The images are grey, so the change of colour does not apply.")
    if idle:
        sentence = (
            f"No image was altered by {names(idle, last='or')}, so that change was not tested."
        )
        own = " The code of the change may be at fault." * any(
            change not in CHANGES for change in idle
        )
        step = (
            f"{ASK} make the change strong enough to alter these images, or to leave it out.{own}"
        )
        obstacles.append(Obstacle("not_assessed", sentence, step))
    spared = unaltered(one for one in asked if one.trial.sampled and one.trial.change in effective)
    if hidden := [trial for _, trial in asked if trial.out_of_sight and not trial.altered]:
        sentence = f"No object stays in sight when images are {hidden[0].done}."
        step = f"{ASK} make the change milder, or to add images with other objects."
        obstacles.append(Obstacle("not_assessed", sentence, step))
        spared = [one for one in spared if not one.trial.out_of_sight]
    for change in dict.fromkeys(trial.change for _, trial in spared):
        classes = sorted({row.class_ for row, trial in spared if trial.change == change})
        if change == "colour" and not rule.changes:
            remarks.append(f"The images of {names(classes)} have no colour to change.")
            continue
        sentence = (
            f"Even at its strongest, the change {quoted(change)} altered no image of "
            f"{names(classes, last='or')}, so that was not tested."
        )
        step = f"{ASK} add images that the change alters, or to limit the rule to one `class`."
        obstacles.append(Obstacle("not_assessed", sentence, step))
    return obstacles, remarks


def _with_advice(
    outcome: Outcome, limit: Limit, judged: list[ClassTrial], counting: Counting
) -> Outcome:
    """The audit may hold the images that would settle it, outside the sample."""
    unsettled = [one for one in judged if _figure(one.trial).high > limit.at]
    needed: dict[str, float] = {}
    for row, trial in unsettled:
        images = trial.n + limit.images_to_settle(largest_fall([trial]), trial.n)
        images *= (trial.sampled or trial.n) / trial.n  # Only the altered ones count.
        needed[row.class_] = max(needed.get(row.class_, 0), images)
    rows = {row.class_: row for row, _ in unsettled}
    lacking = {name: n - rows[name].available for name, n in needed.items()}
    lacking = {name: n for name, n in lacking.items() if n > 0}
    more = roughly(sum(lacking.values())) if lacking else None
    steps = [f"add {counting.more(more, f'of {names(lacking)}')}"] if more else []
    steps.append(f"set `robustness.images` to {roughly(max(needed.values()))}")
    step = f"{ASK} {', '.join(steps)}, and run the audit again."
    return replace(outcome, next_step=step, more_images=more and counting.images(more))
