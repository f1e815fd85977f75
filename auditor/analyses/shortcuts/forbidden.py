"""Measures a concept that the policy forbids, whether or not the search suggested it."""

from auditor.analyses.audit import Audit
from auditor.analyses.shortcuts.class_confounds import Ties
from auditor.analyses.shortcuts.concepts import Concepts
from auditor.analyses.shortcuts.effects import UNVARIED, Effect
from auditor.analyses.shortcuts.findings import clause, images_to_collect, points, tie_sentence
from auditor.instruments.vocabulary import normal_form
from auditor.record.base import Estimate
from auditor.record.findings import ConceptTest
from auditor.stats.intervals import bounded

_UNSEEN = "It is not shown to be both present and detectable in these images."


def measure_forbidden(audit: Audit, concepts: Concepts, names: list[str]) -> list[ConceptTest]:
    """Every class is measured, whatever `focus` says."""
    if not names:
        return []
    ties = Ties(concepts, audit.outcomes.labels)
    return [_measure(audit, concepts, ties, name) for name in names]


def _measure(audit: Audit, concepts: Concepts, ties: Ties, name: str) -> ConceptTest:
    outcomes, column = audit.outcomes, concepts.columns[normal_form(name)]
    split, when = concepts.split(column, outcomes.labels), clause(concepts.items[column])
    tie = ties.find(column, split)
    if not ((tie and tie.visible) or concepts.detectable(column, split, outcomes.labels)):
        return _not_assessed(name)

    # With two classes, the second's effects are the first's, mirrored.
    classes = outcomes.classes[: 1 if len(outcomes.classes) == 2 else None]
    effects = [
        (
            concepts.effect(
                column,
                split,
                class_index=class_index,
                outcomes=outcomes,
                lacking=lowers,
                rivals=2 * len(classes),
            )[1],
            class_index,
            lowers,
        )
        for class_index in classes
        for lowers in (False, True)
    ]
    largest, class_index, lowers = max(effects, key=lambda found: found[0].estimate.value or 0.0)
    if lowers and len(outcomes.classes) == 2:
        class_index, lowers = outcomes.classes[1], False
    value = largest.estimate.value or 0.0
    low = max(effect.low for effect, _, _ in effects)
    class_name = audit.classes[class_index]
    sentence = (
        f"Among photos of the same true class, the model says {class_name} {points(value)} "
        f"{'less' if lowers else 'more'} often when {when}."
    )
    partial = next(
        ((effect, class_index) for effect, class_index, _ in effects if not effect.complete), None
    )
    if tie or largest.estimate.value is None:
        tied = audit.classes[tie.to if tie else class_index]
        # Too few exceptions to pass on, but an effect that shows even so is real.
        return ConceptTest(
            concept=name,
            not_assessed=None,
            class_=class_name,
            effect=bounded(value, low, 1.0).model_copy(update={"reason": UNVARIED}),
            sentence=tie_sentence(name, tied),
            collect=images_to_collect(Effect(Estimate.undefined(UNVARIED), []), tied, when, 0),
        )
    return ConceptTest(
        concept=name,
        not_assessed=None,
        class_=class_name,
        effect=bounded(value, low, max(effect.high for effect, _, _ in effects)),
        sentence=sentence,
        collect=images_to_collect(partial[0], audit.classes[partial[1]], when, 0)
        if partial
        else None,
    )


def _not_assessed(name: str) -> ConceptTest:
    return ConceptTest(
        concept=name,
        not_assessed=_UNSEEN,
        class_=None,
        effect=Estimate.undefined(_UNSEEN),
        sentence=f"“{name}” was not measured. {_UNSEEN}",
    )
