"""A finding in words."""

import re

from auditor.analyses.shortcuts.candidates import Candidate
from auditor.analyses.shortcuts.effects import Effect
from auditor.instruments.pixels import property_named
from auditor.record.phrases import both_rates, percent, quoted, roughly

_COUNTABLE_KINDS = ("people", "animals", "vehicles")
IMAGES_TO_COLLECT = 50


def called(name: Candidate, *, lacking: bool = False) -> str:
    """A measure is called by what it measured, since it cannot see the cause."""
    if name.end:
        return name.end.name
    if name.source == "pixels" and (measured := property_named(name.name)):
        return measured.absence if lacking else measured.seen_as
    return "no " * lacking + name.name


def clause(name: Candidate | None, *, lacking: bool = False, halves: bool = False) -> str:
    """Completes "the model gets 90% right when ..."."""
    degree = f"the image shows {'less' if lacking else 'more'} of"
    if name is None and halves:
        return f"{degree} this unnamed pattern"
    if name is None:
        return f"the image {'lacks' if lacking else 'has'} this unnamed pattern"
    if name.source == "metadata":
        column, value = name.name.split(" = ", 1)
        return f"{quoted(column)} is {'not ' * lacking}{quoted(value)}"
    if (
        name.source == "pixels"
        and (measured := property_named(name.name))
        and not measured.is_thing
    ):
        return f"the image is {called(name, lacking=lacking)}"
    word = called(name)
    if halves:
        return f"{degree} {quoted(word)}"
    if name.kind in _COUNTABLE_KINDS and (word[-1] != "s" or word == "bus"):
        return f"{'an' if word[0] in 'aeiou' else 'a'} {word} is {'not ' * lacking}shown"
    return f"the image {'does not show' if lacking else 'shows'} {quoted(word)}"


def measured_sentence(
    subject: str, classes: list[str], name: str, effect: Effect, when: str, *, swapped: bool = False
) -> str:
    """Both rates of the largest comparison. `swapped`: the effect is that of lacking the thing."""
    known = [c for c in effect.comparisons if c.difference.value is not None]
    if not known:
        return unknown_sentence(name, when)
    largest = max(known, key=lambda c: (c.difference.value or 0, c.among == "others"))
    rates = [percent(rate or 0) for rate in (largest.rate_with, largest.rate_without)]
    having, lacking = rates[:: -1 if swapped else 1]
    return both_rates(_plural(subject), name, classes, largest.among, when, having, lacking)


def unknown_sentence(class_name: str, when: str) -> str:
    return (
        f"These images cannot show whether the model says {quoted(class_name)} more often "
        f"when {when}."
    )


def _plural(subject: str) -> str:
    """ "chest X-rays" for "a chest X-ray", and "close-ups" for "a close-up of a surface"."""
    noun = re.split(r" (?:of|from|with|in|on|for|at|by|taken|showing) |[,(]", subject)[0]
    noun = re.sub(r"^an? ", "", noun.strip())
    if re.search(r"[^aeiou]y$", noun):
        return f"{noun[:-1]}ies"
    return noun + ("es" if noun.endswith(("s", "x", "ch", "sh")) else "s")


def tie_sentence(name: str | None, class_name: str) -> str:
    if name is None:
        return (
            f"The images of {quoted(class_name)} look different from those of another class, in a "
            "way that the audit could not name. So it cannot tell whether the model recognises "
            f"{quoted(class_name)}, or only how those images were made."
        )
    return (
        f"In these images, {quoted(name)} separates the class {quoted(class_name)} from another "
        "class almost perfectly. So the audit cannot tell whether the model recognises "
        f"{quoted(class_name)}, or only {quoted(name)}."
    )


def images_to_collect(effect: Effect, class_name: str, when: str, tolerance: float) -> str:
    unvaried = [c.among for c in effect.comparisons if c.difference.value is None]
    name, opening = quoted(class_name), "To settle it, add about"
    if effect.estimate.value is None:
        return (
            f"{opening} {IMAGES_TO_COLLECT} audit images of other classes where {when}, and about "
            f"{IMAGES_TO_COLLECT} of {name} where that is not so."
        )
    if unvaried:
        whose = name if unvaried == ["own"] else f"classes other than {name}"
        return (
            f"{opening} {IMAGES_TO_COLLECT} audit images of {whose} where {when}, and as many "
            "where that is not so."
        )
    return (
        f"{opening} {roughly(more_to_settle(effect, tolerance)):,} audit images, spread over the "
        f"classes: half where {when}, and half where that is not so."
    )


def more_to_settle(effect: Effect, tolerance: float) -> float:
    margin = max(abs(tolerance - effect.size), 0.05)
    compared = sum(c.n_with + c.n_without for c in effect.comparisons)
    return max(20, round(compared * (((effect.high - effect.size) / margin) ** 2 - 1), -1))
