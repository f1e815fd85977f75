"""The `forbidden` check: how much the answers differ with each concept that the policy lists."""

from dataclasses import replace

from auditor.policy.concepts import concept_key, event_of, gravest, if_all_classes, not_run
from auditor.policy.counting import Counting
from auditor.policy.limits import Figure, Limit, Outcome, against
from auditor.policy.steps import ASK
from auditor.record.findings import ConceptTest
from auditor.record.phrases import FAILED, amount, names, quoted
from auditor.record.rules import RuleResult
from auditor.record.schema import Measurements
from auditor.spec.rules import ForbiddenRule


def check_forbidden(rule: ForbiddenRule, measurements: Measurements) -> RuleResult:
    limit = Limit("max", rule.max_effect, "points")
    demand = (
        f"How often {event_of(measurements, 'any')} may differ by at most {limit} "
        f"{'between images ' * (not measurements.is_one_sided)}with "
        f"and without {names(rule.concepts, most=10, last='or')}."
    )
    if measurements.search is None:
        outcome = not_run("shortcuts", "The search for shortcuts", measurements)
    else:
        tests = {concept_key(test.concept): test for test in measurements.search.forbidden}
        outcome = gravest(
            [
                _forbidden(concept, tests.get(concept_key(concept)), limit, measurements)
                for concept in rule.concepts
            ]
        )
    outcome = if_all_classes(outcome, measurements)
    return outcome.result(rule, demand=demand, limit=rule.max_effect)


def _forbidden(concept: str, test: ConceptTest | None, limit: Limit, own: Measurements) -> Outcome:
    effect, counting = Figure.of(test.effect) if test else None, Counting.of(own)
    cases = f"images with such {counting.nouns}," if own.is_one_sided else "images of each class"
    collect = f"{ASK} add {cases} with and without {quoted(concept)}."
    if test is None or test.not_assessed:
        why = [test.not_assessed] if test and test.not_assessed else []
        return Outcome(
            "not_assessed",
            [f"The feature {quoted(concept)} was not tested.", *why],
            next_step=(test and test.collect) or collect,
        )
    if effect is None:
        return Outcome("inconclusive", test.sentence, next_step=test.collect or collect)
    where = f" in how often the model answers {quoted(test.class_)}" if test.class_ else ""
    subject = f"Between images with and without {quoted(concept)}, the largest difference{where}"
    if own.is_one_sided:
        if test.collect and limit.status(effect) != "fail":  # One side has too few.
            said = [
                test.sentence,
                f"There are too few {counting.nouns} with or without {quoted(concept)} to be sure.",
            ]
            return Outcome("inconclusive", said, next_step=test.collect)
        subject = f"The difference in how often they are {FAILED[counting.noun]}"
        outcome = against(limit, effect, subject=subject, images=own.data.n, counting=counting)
        return replace(outcome, text=[test.sentence, *outcome.sentences])
    outcome = against(limit, effect, subject=subject, images=own.performance.n)
    if test.collect and outcome.status != "fail":
        sentence = (
            f"{subject} is {amount(effect.value, 'points')}, but a larger one is possible. Some "
            f"classes have too few images with or without {quoted(concept)} to compare."
        )
        return Outcome(
            "inconclusive", sentence, Figure(effect.value, effect.low, 1.0), test.collect
        )
    return outcome
