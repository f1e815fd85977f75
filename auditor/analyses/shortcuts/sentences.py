"""A finding in words."""

import re

from auditor.analyses.shortcuts.candidates import Candidate
from auditor.analyses.shortcuts.effects import Effect
from auditor.instruments.pixels import property_named
from auditor.record.phrases import counted, quoted

_COUNTABLE_KINDS = ("people", "animals", "vehicles")
IMAGES_TO_COLLECT = 50


def called(name: Candidate, *, lacking: bool = False) -> str:
    """A measure is called by what it measured, since it cannot see the cause."""
    if name.end:
        return name.end.name
    if name.source == "pixels" and (measured := property_named(name.name)):
        return measured.absence if lacking else measured.seen_as
    return "no " * lacking + name.name


def clause(name: Candidate | None, *, lacking: bool = False) -> str:
    """Completes "the model says nurse more often when ..."."""
    if name is None:
        return f"the image {'lacks' if lacking else 'has'} this pattern"
    if name.source == "metadata":
        column, value = name.name.split(" = ", 1)
        return f"{quoted(column)} is {'not ' * lacking}{quoted(value)}"
    if (
        name.source == "pixels"
        and (measured := property_named(name.name))
        and not measured.is_thing
    ):
        return f"the picture is {called(name, lacking=lacking)}"
    word = called(name)
    if name.kind in _COUNTABLE_KINDS and (word[-1] != "s" or word == "bus"):
        return f"{'an' if word[0] in 'aeiou' else 'a'} {word} is {'not ' * lacking}shown"
    return f"the image {'does not show' if lacking else 'shows'} {quoted(word)}"


def points(fraction: float) -> str:
    return counted(abs(round(100 * fraction)), "point")


def measured_sentence(subject: str, class_name: str, value: float, when: str) -> str:
    """Without its full stop."""
    return (
        f"Among {_plural(subject)} of the same true class, the model says {class_name} "
        f"{points(value)} {'more' if round(100 * value) >= 0 else 'less'} often when {when}"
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
            f"The images of {class_name} look so unlike those of another class, in a way that no "
            "word or column explains, that the audit cannot tell whether the model follows the "
            "class or how the images were made."
        )
    return (
        f"In these images {quoted(name)} goes with the class {class_name} so closely that the "
        "audit cannot tell which of the two the model follows."
    )


def images_to_collect(effect: Effect, class_name: str, when: str, tolerance: float) -> str:
    unvaried = [c.among for c in effect.comparisons if c.difference.value is None]
    if effect.estimate.value is None:
        return (
            f"Collect about {IMAGES_TO_COLLECT} images of other classes where {when}, and about "
            f"{IMAGES_TO_COLLECT} of {class_name} where that is not so."
        )
    if unvaried:
        whose = class_name if unvaried == ["own"] else f"classes other than {class_name}"
        return (
            f"Collect images of {whose}: about {IMAGES_TO_COLLECT} where {when}, and as many "
            "where that is not so."
        )
    more = more_to_settle(effect, tolerance)
    return (
        f"Collect about {more:,.0f} more images, spread over the classes: half where {when}, "
        "and half where that is not so."
    )


def more_to_settle(effect: Effect, tolerance: float) -> float:
    margin = max(abs(tolerance - effect.size), 0.05)
    compared = sum(c.n_with + c.n_without for c in effect.comparisons)
    return max(20, round(compared * (((effect.high - effect.size) / margin) ** 2 - 1), -1))
