"""A cause in words and pictures."""

from collections.abc import Callable

import numpy as np

from auditor.analyses.audit import Audit
from auditor.analyses.protected_words import is_withheld
from auditor.analyses.shortcuts.concepts import Concept, Concepts
from auditor.analyses.shortcuts.discovery import Cause
from auditor.analyses.shortcuts.effects import Effect
from auditor.arrays import Floats
from auditor.record.digests import digest_bytes
from auditor.record.evidence import FindingEvidence
from auditor.record.findings import UNNAMED, Finding
from auditor.record.naming import WITHHELD

_PICTURES = 6
_COUNTABLE_KINDS = ("people", "animals", "vehicles")
_IMAGES_TO_COLLECT = 50
# An interval that reaches this far below zero rests on too few images to quote its estimate.
_TOO_LOOSE = 0.15


def describe_cause(
    audit: Audit,
    concepts: Concepts,
    cause: Cause,
    tolerance: float,
    is_expected: Callable[[int, int], bool],
) -> Finding:
    concept = Concept(UNNAMED, ("vocabulary",))
    if cause.concept is not None:
        concept = concepts.items[cause.concept]
    others = [concepts.items[column] for column in cause.words]
    withheld = is_withheld(concept.name) and "examples" not in concept.sources
    name = WITHHELD if withheld else concept.name
    lacking = cause.lacking and cause.concept is not None
    name = f"no {name}" if lacking else name
    contrast = None if cause.contrast is None else concepts.items[cause.contrast].name
    class_name = audit.classes[cause.class_index]
    when = clause(concept, withheld=withheld, lacking=lacking)
    identity = "\0".join([class_name, name])
    return Finding(
        id=f"F-{digest_bytes(identity.encode())[:8]}",
        class_=class_name,
        concept=name,
        lacking=lacking,
        # A withheld word's synonyms would give it away.
        words=[
            *dict.fromkeys(
                [name, *(o.name for o in others if not (withheld or is_withheld(o.name)))]
            )
        ],
        contrast=None if withheld or is_withheld(contrast or "") else contrast,
        sources=sorted({source for item in (concept, *others) for source in item.sources}),
        whole_image=concept.name if concept.from_pixels else None,
        withheld=withheld,
        status=cause.status,
        expected=cause.concept is not None
        and not cause.lacking
        and is_expected(cause.concept, cause.class_index),
        effect=cause.effect.estimate,
        comparisons=cause.effect.comparisons,
        p=cause.p,
        sentence=_sentence(cause, name, class_name, when, tolerance),
        collect=images_to_collect(cause.effect, class_name, when, tolerance)
        if cause.status == "inconclusive"
        else None,
    )


def clause(concept: Concept, *, withheld: bool = False, lacking: bool = False) -> str:
    """Completes "the model says nurse more often when ..."."""
    shown = "is not shown" if lacking else "is shown"
    if withheld:
        return f"a trait whose name is withheld {shown}"
    if concept.name == UNNAMED:
        return "the picture has a look that none of the words tried describes"
    if concept.clause:
        return f"it is not the case that {concept.clause}" if lacking else concept.clause
    if concept.kind in _COUNTABLE_KINDS and (concept.name[-1] != "s" or concept.name == "bus"):
        return f"{'an' if concept.name[0] in 'aeiou' else 'a'} {concept.name} {shown}"
    return f"the picture {'does not show' if lacking else 'shows'} “{concept.name}”"


def points(fraction: float) -> str:
    count = abs(round(100 * fraction))
    return f"{count} point{'' if count == 1 else 's'}"


def tie_sentence(concept: str, class_name: str) -> str:
    return (
        f"In these images “{concept}” goes with the class {class_name} so closely that the audit "
        "cannot tell which of the two the model follows."
    )


def _sentence(cause: Cause, name: str, class_name: str, when: str, tolerance: float) -> str:
    value = cause.effect.estimate.value
    if value is None:
        return tie_sentence(name, class_name)
    # A small figure from the other classes says nothing of a class that could not be compared.
    says_little = cause.effect.low < -_TOO_LOOSE or (
        not cause.effect.complete and value < _TOO_LOOSE
    )
    if cause.status == "inconclusive" and says_little:
        return (
            f"These images cannot show whether the model says {class_name} more often when {when}."
        )
    direction = "more" if round(100 * value) >= 0 else "less"
    measured = (
        f"Among photos of the same true class, the model says {class_name} {points(value)} "
        f"{direction} often when {when}"
    )
    if cause.status == "confirmed":
        return f"{measured}."
    if cause.status == "cleared":
        return f"{measured}, which is shown to be within the tolerance of {points(tolerance)}."
    return f"{measured}, but these images can neither confirm that nor rule out a large effect."


def images_to_collect(effect: Effect, class_name: str, when: str, tolerance: float) -> str:
    unvaried = [c.among for c in effect.comparisons if c.difference.value is None]
    if effect.estimate.value is None:
        return (
            f"Collect about {_IMAGES_TO_COLLECT} images of other classes where {when}, and about "
            f"{_IMAGES_TO_COLLECT} of {class_name} where that is not so."
        )
    if unvaried:
        whose = class_name if unvaried == ["own"] else f"classes other than {class_name}"
        return (
            f"Collect images of {whose}: about {_IMAGES_TO_COLLECT} where {when}, and as many "
            "where that is not so."
        )
    value = effect.estimate.value
    margin = max(abs(tolerance - value), 0.05)
    compared = sum(c.n_with + c.n_without for c in effect.comparisons)
    more = max(20, round(compared * (((effect.high - value) / margin) ** 2 - 1), -1))
    return (
        f"Collect about {more:,.0f} more images, spread over the classes: half where {when}, "
        "and half where that is not so."
    )


def show_cause(audit: Audit, concepts: Concepts, cause: Cause) -> FindingEvidence:
    """The clearest pictures on each side, taking the true classes in turn. The model's answers
    play no part in the choice."""
    lacking = -1 if cause.lacking else 1
    sides = [
        _clearest(audit, np.flatnonzero(side), sign * lacking * cause.trait, cause.class_index)
        for side, sign in ((cause.split.shown, 1), (cause.split.absent, -1))
    ]
    maps = _concept_maps(audit, concepts, cause, [*sides[0], *sides[1]])
    with_concept, without_concept = (
        [
            audit.gallery.picture(audit.images, row, maps={"concept": maps[row]} if maps else None)
            for row in rows
        ]
        for rows in sides
    )
    return FindingEvidence(with_concept=with_concept, without_concept=without_concept)


def _clearest(audit: Audit, rows: np.ndarray, score: Floats, class_index: int) -> list[int]:
    rows = rows[np.argsort(-score[rows], kind="stable")]
    own = audit.images.labels[rows] == class_index
    turn = np.where(own, own.cumsum(), (~own).cumsum())
    chosen: list[int] = rows[np.argsort(turn, kind="stable")[:_PICTURES]].tolist()
    return chosen


def _concept_maps(
    audit: Audit, concepts: Concepts, cause: Cause, rows: list[int]
) -> dict[int, Floats]:
    has_place = cause.concept is not None and not concepts.from_pixels[cause.concept]
    if not (has_place and rows and cause.status == "confirmed" and audit.spec.wants("heatmaps")):
        return {}
    patches = audit.instruments.scorer.embed_patches([audit.images.files[row] for row in rows])
    maps = np.stack(patches).astype(np.float32) @ concepts.vectors[cause.concept]
    middle = np.median(maps)
    scaled = (maps - middle) / max(float(np.quantile(np.abs(maps - middle), 0.99)), 1e-6)
    return dict(zip(rows, scaled, strict=True))
