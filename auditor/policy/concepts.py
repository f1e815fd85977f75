"""What the checks on the model's concepts share: `shortcuts`, `forbidden` and `keywords`."""

from auditor.policy.limits import Outcome, sentences_of, why_not_run
from auditor.policy.steps import ADD_OR_LEAVE_OUT, ASK
from auditor.record.phrases import names
from auditor.record.schema import Measurements


def event_of(measurements: Measurements, which: str) -> str:
    """Follows "how often"."""
    if measurements.is_one_sided:
        return "an object is missed or a box is false"
    return f"the model gives {which} answer"


def if_all_classes(outcome: Outcome, measurements: Measurements) -> Outcome:
    """A class with no images cannot be searched."""
    empty = [row.class_ for row in measurements.performance.classes if not row.n]
    if not empty or measurements.is_one_sided or outcome.status != "pass":
        return outcome
    sentence = f"There are no images of {names(empty)}, which this result does not cover."
    if not measurements.policy.require_all_classes:
        return outcome.then(sentence)
    return Outcome("not_assessed", sentence, next_step=ADD_OR_LEAVE_OUT)


def gravest(outcomes: list[Outcome]) -> Outcome:
    """Join the outcomes of a rule's concepts. Those that pass are told only if all do.

    The figure is that of the concept which is told first.
    """
    ranked = sorted(outcomes, key=Outcome.gravity, reverse=True)
    told = [outcome for outcome in ranked if outcome.status != "pass"] or ranked
    status = ranked[0].status
    steps = [o.next_step for o in told if o.next_step and (status != "fail" or o.status == "fail")]
    needs = [outcome.more_images for outcome in told if outcome.more_images]
    return Outcome(
        status,
        sentences_of(told),
        None if status == "not_assessed" else ranked[0].figure,
        " ".join(dict.fromkeys(steps)) or None,
        max(needs) if needs and status != "fail" else None,
    )


def not_run(analysis: str, title: str, measurements: Measurements) -> Outcome:
    if measurements.is_too_small and measurements.data.n:  # More images are all that it needs.
        return Outcome("inconclusive", f"{title} cannot run on so few images.")
    return Outcome(
        "not_assessed",
        [f"{title} did not run.", *why_not_run(analysis, measurements)],
        next_step=f"{ASK} run the audit again with the `{analysis}` analysis, or to use a policy "
        "without this rule.",
    )


def concept_key(concept: str) -> str:
    return " ".join(concept.casefold().split())
