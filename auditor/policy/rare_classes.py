"""A detector has many classes with few objects or none. A rule tells of them all at once."""

from collections.abc import Sequence
from dataclasses import replace

from auditor.policy.counting import Counting, images_in
from auditor.policy.limits import Limit, Obstacle, Outcome, at_worst
from auditor.record.performance import FEWEST_IMAGES
from auditor.record.phrases import counted, names, roughly
from auditor.record.rules import SEVERITY
from auditor.record.schema import Measurements
from auditor.record.tasks import Problem


def too_few(problems: Sequence[Problem[Measurements]]) -> Obstacle:
    """Each has some cases, but too few to pass."""
    rarest = min((own.measurements for own in problems), key=lambda own: own.data.units)
    more = roughly(images_in(rarest) * (FEWEST_IMAGES / rarest.data.units - 1))
    needed = counted(FEWEST_IMAGES, "independent image")
    if len(problems) == 1:
        held = counted(rarest.data.units, "independent image")
        sentence = f"Its {Counting.of(rarest).nouns} are in only {held}."
    else:
        which = names(own.name for own in problems)
        sentence = f"Fewer than {needed} have {which}, which is too few to pass."
    step = (
        f"A class must be in {needed}. Add about {counted(more, 'more image')} like these, or "
        "fewer that were chosen for what is rare."
    )
    return Obstacle("inconclusive", sentence, step, more)


def without_unseen(outcome: Outcome, unseen: list[str], limit: Limit, own: Measurements) -> Outcome:
    """`unseen` are the classes that have no case."""
    opening = "The audit has no object of" if own.is_one_sided else "No image has"
    sentence = f"{opening} {names(unseen, last='or')}, which this result does not cover."
    if not own.policy.require_all_classes:
        return outcome.then(sentence)
    step = "Add some, or limit the policy to the classes with objects (require_all_classes: false)."
    return leaving_out(outcome, Obstacle("not_assessed", sentence, step), limit)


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
    return replace(
        outcome,
        status=first.status,
        text=[*first.sentences, *second.sentences],
        figure=figure,
        next_step=" ".join(filter(None, [first.next_step, second.next_step])),
        more_images=max(filter(None, needs)) if all(needs) else None,
    )
