"""A detector has many classes with few objects or none. A rule tells of them all at once."""

from collections.abc import Sequence
from dataclasses import replace

from auditor.policy.counting import images_in
from auditor.policy.limits import Limit, Obstacle, Outcome, at_worst, joined_steps
from auditor.policy.steps import ADD_OR_LEAVE_OUT, ASK, LIKE_THESE
from auditor.record.performance import FEWEST_IMAGES
from auditor.record.phrases import counted, listing, names, roughly
from auditor.record.rules import SEVERITY
from auditor.record.schema import Measurements
from auditor.record.tasks import Problem


def listed_problems(problems: Sequence[Problem[Measurements]]) -> str:
    """A class stands for its boxes too."""
    classes = {own.class_ for own in problems if own.measurements.performance.case != "box"}
    kept = (
        o for o in problems if o.measurements.performance.case != "box" or o.class_ not in classes
    )
    return listing(dict.fromkeys(own.title for own in kept))


def too_few(problems: Sequence[Problem[Measurements]]) -> Obstacle:
    """Each has some cases, but too few to pass."""
    rarest = min((own.measurements for own in problems), key=lambda own: own.data.units)
    more = roughly(images_in(rarest) * (FEWEST_IMAGES / rarest.data.units - 1))
    needed = counted(FEWEST_IMAGES, "independent image")
    if len(problems) == 1:
        held = counted(rarest.data.units, "independent image")
        which = problems[0].title
        sentence = f"The audit has only {held} of {which}, which is too few to pass this rule."
    else:
        sentence = (
            f"Each of the following is in fewer than {needed}, which is too few to pass this rule: "
            f"{listed_problems(problems)}."
        )
    step = f"{ASK} add images of each rare class, until it is in at least {needed}."
    how_many = (
        f"That takes about {counted(more, 'more image')} {LIKE_THESE}, or fewer if they are "
        "chosen to show the rare classes."
    )
    return Obstacle("inconclusive", sentence, step, more, how_many)


def without_unseen(outcome: Outcome, unseen: list[str], limit: Limit, own: Measurements) -> Outcome:
    """`unseen` are the classes that have no case."""
    opening = "The audit has no object of" if own.is_one_sided else "No image has the label"
    sentence = f"{opening} {names(unseen, last='or')}, which this result does not cover."
    if not own.policy.require_all_classes:
        return outcome.then(sentence)
    return leaving_out(outcome, Obstacle("not_assessed", sentence, ADD_OR_LEAVE_OUT), limit)


def leaving_out(outcome: Outcome, obstacle: Obstacle, limit: Limit) -> Outcome:
    """The rule can still fail on the other classes, but cannot pass."""
    if outcome.status == "fail":
        return outcome.then(*obstacle.sentences)
    # A finding is one effect, and no figure over the classes.
    figure = outcome.figure and (
        outcome.figure if outcome.findings else at_worst(limit, outcome.figure)
    )
    parts: list[Outcome | Obstacle] = [outcome, obstacle]
    first, second = sorted(parts, key=lambda part: -SEVERITY[part.status])
    needs = [part.more_images for part in parts if part.status != "pass"]
    steps = [outcome.next_step, joined_steps([obstacle], has_number=bool(outcome.next_step))]
    around = {"after" if first is outcome else "before": obstacle.sentences}
    return replace(
        outcome,
        status=first.status,
        text=[*first.sentences, *second.sentences],
        breakdown=outcome.breakdown and outcome.breakdown.framed(**around),
        figure=figure,
        next_step=" ".join(filter(None, steps if first is outcome else steps[::-1])),
        more_images=max(filter(None, needs)) if all(needs) else None,
    )
