"""Gathers findings into few questions. A part is still a finding, and still needs its decision."""

from dataclasses import replace

from auditor.analyses.shortcuts.advice import excess_within
from auditor.analyses.shortcuts.effects import measure_effect
from auditor.analyses.shortcuts.findings import Found
from auditor.analyses.shortcuts.naming import Namer
from auditor.analyses.shortcuts.presence import Split
from auditor.analyses.shortcuts.thresholds import EXPLAINED, LARGE, NOTABLE, RARE, SAME
from auditor.tasks.outcomes import Outcomes


def with_parts(
    ranked: list[Found], outcomes: Outcomes, namer: Namer, forbidden: list[int]
) -> list[Found]:
    """The `forbidden` candidates stay questions, and so do declared groups."""

    def is_named_by_the_user(one: Found) -> bool:
        return (
            any(
                link.share - link.others >= SAME or one.finding.is_about(link.attribute)
                for link in one.finding.goes_with
            )
            or not {*forbidden}.isdisjoint([*one.names, *one.faint])
            or any(
                forbidden and namer.passing(forbidden, s) for s in (one.split, one.split.reversed())
            )
        )

    questions, result = list[Found](), []
    for one in ranked:
        finding, whole = one.finding, None
        if finding.status != "cleared" and not finding.expected:
            if not (finding.tie or is_named_by_the_user(one)):
                whole = next((q for q in questions if _explains(q, one, outcomes)), None)
                whole = whole or next((q for q in questions if _ask_the_same(q, one)), None)
            if whole is None:
                questions.append(one)
        part_of = whole.finding.id if whole else None
        result.append(replace(one, finding=finding.model_copy(update={"part_of": part_of})))
    return result


def _explains(earlier: Found, one: Found, outcomes: Outcomes) -> bool:
    """Whether most of its effect goes, among images of one class and one side of `earlier`."""
    effect, (shown, absent) = one.finding.effect.value, earlier.sides
    if effect is None or effect <= 0 or earlier.finding.tie:
        return False
    sides = shown + 2 * absent
    left = measure_effect(
        split=Split(*one.sides, one.split.separation),
        class_index=one.class_index,
        outcomes=outcomes,
        within=sides,
    )
    if left.estimate.value is None or left.size > EXPLAINED * effect:
        return False
    is_rare = one.split.by_presence and min(side.mean() for side in one.sides) < 4 * RARE
    if is_rare and left.size >= LARGE:
        return False
    beyond = excess_within(one, outcomes, sides)  # If it has an excess there, it is its own.
    return (beyond.low or 0) <= 0 or (beyond.value or 0) < NOTABLE


def _ask_the_same(first: Found, second: Found) -> bool:
    """Unnamed matters of degree that the labels follow mostly show how plain a case is."""
    return first.class_index == second.class_index and all(
        each.halves and each.named_by is None and each.advice == "follows the labels"
        for each in (first.finding, second.finding)
    )
