"""Measures a concept that the policy forbids, whether or not the search suggested it."""

import numpy as np

from auditor.analysis.concepts import PLAUSIBLE, Concepts
from auditor.analysis.effects import UNVARIED, Effect, measure_effect
from auditor.analysis.intervals import bounded
from auditor.analysis.suspects import bound_class
from auditor.probes.vocabulary import normal_form
from auditor.record.base import Estimate
from auditor.record.findings import ConceptTest
from auditor.steps.audit import Audit
from auditor.steps.findings import clause, images_to_collect, points

_UNSEEN = "It is not shown to be both present and detectable in these images."


def measure_forbidden(audit: Audit, concepts: Concepts, name: str) -> ConceptTest:
    outcomes, column = audit.outcomes, concepts.columns[normal_form(name)]
    split, when = concepts.split(column, outcomes.labels), clause(concepts.items[column])
    bound_to = bound_class(concepts, column, split, outcomes)
    fills_a_class = (
        bound_to is not None and concepts.level(column, outcomes.labels == bound_to) >= PLAUSIBLE
    )
    if not (fills_a_class or concepts.detectable(column, split, outcomes.labels)):
        return _not_assessed(name)

    # With two classes, the second's effects are the first's, mirrored.
    classes = outcomes.classes[: 1 if len(outcomes.classes) == 2 else None]
    effects = [
        (measure_effect(split=side, of=of, outcomes=outcomes, rivals=2 * len(classes)), of, side)
        for of in classes
        for side in (split, split.reversed())
    ]
    largest, of, side = max(effects, key=lambda found: found[0].estimate.value or 0.0)
    lowers = side is not split
    if lowers and len(outcomes.classes) == 2:
        of, lowers = outcomes.classes[1], False
    value = largest.estimate.value or 0.0
    low = max(effect.low for effect, _, _ in effects)
    class_name = audit.classes[of]
    sentence = (
        f"Among photos of the same true class, the model says {class_name} {points(value)} "
        f"{'less' if lowers else 'more'} often when {when}."
    )
    partial = next(((effect, of) for effect, of, _ in effects if not effect.complete), None)
    if bound_to is not None or largest.estimate.value is None:
        tied = audit.classes[of if bound_to is None else bound_to]
        # Too few exceptions to pass on, but an effect that shows even so is real.
        return ConceptTest(
            concept=name,
            not_assessed=None,
            class_=class_name,
            effect=bounded(value, low, 1.0).model_copy(update={"reason": UNVARIED}),
            sentence=f"That {when} goes with the class {tied} so closely in these images that its "
            "effect cannot be bounded.",
            collect=images_to_collect(Effect(Estimate.undefined(UNVARIED), []), tied, when, 0),
        )
    return ConceptTest(
        concept=name,
        not_assessed=None,
        class_=class_name,
        effect=bounded(value, low, float(np.max([effect.high for effect, _, _ in effects]))),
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
