"""Gathers findings into few questions. A part is still a finding, and still needs its decision."""

from collections.abc import Mapping

import numpy as np

from auditor.analyses.shortcuts.advice import excess_within
from auditor.analyses.shortcuts.effects import Effect, measure_effect
from auditor.analyses.shortcuts.findings import Found
from auditor.analyses.shortcuts.naming import Namer
from auditor.analyses.shortcuts.presence import Split
from auditor.analyses.shortcuts.thresholds import (
    EXPLAINED,
    LARGE,
    NEGLIGIBLE,
    NOTABLE,
    SAME_GROUP,
)
from auditor.record.findings import ViewName
from auditor.tasks.outcomes import Outcomes

_TOO_FEW = "too few images"


def with_parts(
    ranked: list[Found],
    outcomes: Outcomes,
    views: Mapping[ViewName, tuple[Namer, list[int]]],
    tolerance: float,
) -> list[Found]:
    """`views` have their forbidden candidates. Those stay questions, and so do declared groups."""

    def is_named_by_the_user(one: Found) -> bool:
        namer, forbidden = views[one.finding.view]
        return (
            any(
                link.share - link.others >= SAME_GROUP or one.finding.is_about(link.attribute)
                for link in one.finding.goes_with
            )
            or not {*forbidden}.isdisjoint([*one.names, *one.faint])
            or any(
                forbidden and namer.passing(forbidden, s) for s in (one.split, one.split.reversed())
            )
        )

    topics, wholes = dict[Found, object](), dict[Found, Found]()
    for one in (one for one in ranked if one.finding.is_open):
        if one.finding.tie or is_named_by_the_user(one):
            topics[one] = one
            continue
        firsts = {topic: each for each, topic in reversed(topics.items())}.values()
        if whole := next((q for q in topics if q in firsts and _explains(q, one, outcomes)), None):
            wholes[one] = whole
        else:
            topics[one] = _topic(one, [*topics], outcomes, tolerance)
    # These stay questions, and take in the others of their kind.
    hosts: dict[object, Found] = {
        _TOO_FEW if _is_rare_and_large(one) else _plainness(one, outcomes): one
        for one in reversed(topics)
        if (_is_rare_and_large(one) and one.finding.status == "inconclusive")
        or (one.finding.tie and one.finding.unnamed)
    }
    leaders = {one: hosts.setdefault(topic, one) for one, topic in topics.items()}
    result = dict[Found, Found]()
    for one in ranked:
        whole = leaders.get(wholes.get(one, one), one)
        result.setdefault(whole, whole)  # A question takes the place of its first part.
        if whole is not one:
            result[one] = one.with_fields({"part_of": whole.finding.id})
    return [*result.values()]


def _explains(earlier: Found, one: Found, outcomes: Outcomes) -> bool:
    """Whether most of its effect goes, among images of one class and one side of `earlier`."""
    effect, (shown, absent) = one.finding.effect.value, earlier.sides
    if effect is None or effect <= 0 or earlier.finding.tie:
        return False
    left = measure_effect(
        split=Split(*one.sides, one.split.separation),
        class_index=one.class_index,
        outcomes=outcomes,
        within=shown + 2 * absent,
    )
    if left.estimate.value is None or left.size > EXPLAINED * effect:
        return False
    if left.size <= NEGLIGIBLE:  # An excess is then only a link to the labels that is ignored.
        return True
    is_large = one.is_uncommon and left.size >= LARGE
    return not (is_large or _has_own_excess(one, [earlier], outcomes))


def _topic(one: Found, earlier: list[Found], outcomes: Outcomes, tolerance: float) -> object:
    """Findings with one topic ask a reviewer the same thing. One that asks its own is its topic."""
    finding, effect = one.finding, Effect(one.finding.effect, one.finding.comparisons).size
    shortcuts = [q for q in earlier if q.finding.advice == "shortcut"]
    if (finding.advice == "shortcut" and not shortcuts) or _is_rare_and_large(one):
        return one
    is_doubtful = finding.advice in ("unclear", None) and finding.status == "confirmed"
    # Beside a shortcut, a vague word is one of its many echoes. Alone, it may be all that shows.
    is_doubtful = is_doubtful and not (one.is_vague and shortcuts)
    if (is_doubtful or finding.advice == "shortcut") and _has_own_excess(
        one, shortcuts[:1], outcomes
    ):
        return one
    if finding.halves and finding.named_by != "word":
        return _plainness(one, outcomes)
    is_unsettled = finding.status == "inconclusive" and (one.is_uncommon or effect <= tolerance)
    return _TOO_FEW if is_unsettled else one


def _is_rare_and_large(one: Found) -> bool:
    return one.is_uncommon and Effect(one.finding.effect, one.finding.comparisons).size >= LARGE


def _plainness(one: Found, outcomes: Outcomes) -> int:
    """A matter of degree mostly shows how plain a case is. Two classes each have an end of it."""
    return one.class_index if len(outcomes.classes) > 2 else 0


def _has_own_excess(one: Found, earlier: list[Found], outcomes: Outcomes) -> bool:
    strata = np.zeros_like(outcomes.labels)
    for shown, absent in (each.sides for each in earlier):
        strata = 3 * strata + shown + 2 * absent
    beyond = excess_within(one, outcomes, strata)
    return (beyond.low or 0) > 0 and (beyond.value or 0) >= NOTABLE
