"""The checks on what the model relies on: `shortcuts`, `forbidden` and `keywords`."""

import math
from collections.abc import Sequence
from dataclasses import replace

from auditor.policy.counting import Counting, images_in
from auditor.policy.limits import (
    Figure,
    Limit,
    Obstacle,
    Outcome,
    against,
    joined_steps,
    sentences_of,
    why_not_run,
)
from auditor.policy.questions import Question, questions
from auditor.policy.steps import ADD_OR_LEAVE_OUT, ASK, LIKE_THESE
from auditor.record.decisions import ReviewDecision
from auditor.record.findings import ConceptTest, Finding, Search
from auditor.record.naming import KeywordScreen
from auditor.record.phrases import FAILED, amount, counted, listing, names, quoted, roughly
from auditor.record.rules import RuleResult
from auditor.record.schema import Measurements
from auditor.spec.rules import ForbiddenRule, KeywordsRule, ShortcutsRule


def check_shortcuts(
    rule: ShortcutsRule, measurements: Measurements, decisions: Sequence[ReviewDecision]
) -> RuleResult:
    limit = Limit("max", rule.max_effect, "points")
    demand = (
        "A reviewer must decide on anything in the images that may be linked to a change of "
        f"more than {limit} in how often {_event(measurements, 'an')}. Features that the "
        "audit's settings list as expected need no decision."
    )
    outcome = _if_all_classes(_shortcuts(limit, measurements, decisions), measurements)
    return outcome.result(rule, demand=demand, limit=rule.max_effect)


def check_forbidden(rule: ForbiddenRule, measurements: Measurements) -> RuleResult:
    limit = Limit("max", rule.max_effect, "points")
    demand = (
        f"How often {_event(measurements, 'any')} may differ by at most {limit} "
        f"{'between images ' * (not measurements.is_one_sided)}with "
        f"and without {names(rule.concepts, most=10, last='or')}."
    )
    if measurements.search is None:
        outcome = _not_run("shortcuts", "The search for shortcuts", measurements)
    else:
        tests = {_key(test.concept): test for test in measurements.search.forbidden}
        outcome = _gravest(
            [
                _forbidden(concept, tests.get(_key(concept)), limit, measurements)
                for concept in rule.concepts
            ]
        )
    outcome = _if_all_classes(outcome, measurements)
    return outcome.result(rule, demand=demand, limit=rule.max_effect)


def check_keywords(rule: KeywordsRule, measurements: Measurements) -> RuleResult:
    demand = (
        f"No class may have {names(rule.concepts, most=10, last='or')} as a flagged keyword. The "
        "audit flags a word from the images' captions when that word sets a class apart."
    )
    if unknown := [a for a in measurements.analyses if a.code == "unknown_images"]:
        step = (
            f"{ASK} use a `forbidden` rule, or to name a captioning model that knows this kind of "
            "image under `instruments`."
        )
        outcome = Outcome("not_assessed", unknown[0].reason or "", next_step=step)
    elif measurements.naming is None:
        outcome = _not_run("keywords", "The check of keywords", measurements)
    else:
        screens = {_key(screen.concept): screen for screen in measurements.naming.screens}
        outcome = _gravest([_screen(word, screens.get(_key(word))) for word in rule.concepts])
        seen = {row.class_ for row in measurements.performance.classes if row.n}
        classes = measurements.classes
        unnamed = [c for c in classes if c.passed_over or (c.threshold is None and c.name in seen)]
        if unnamed and outcome.status == "pass":
            step = f"{ASK} use a `forbidden` rule, which covers every class"
            if all(c.passed_over for c in unnamed):
                step += ", or to list every class under `focus`"
            outcome = Outcome(
                "not_assessed",
                f"No keywords were made for {names([c.name for c in unnamed])}, so this check does "
                "not cover every class.",
                next_step=f"{step}.",
            )
    return outcome.result(rule, demand=demand)


def _event(measurements: Measurements, which: str) -> str:
    """Follows "how often"."""
    if measurements.is_one_sided:
        return "an object is missed or a box is false"
    return f"the model gives {which} answer"


def _if_all_classes(outcome: Outcome, measurements: Measurements) -> Outcome:
    """A class with no images cannot be searched."""
    empty = [row.class_ for row in measurements.performance.classes if not row.n]
    if not empty or measurements.is_one_sided or outcome.status != "pass":
        return outcome
    sentence = f"There are no images of {names(empty)}, which this result does not cover."
    if not measurements.policy.require_all_classes:
        return outcome.then(sentence)
    return Outcome("not_assessed", sentence, next_step=ADD_OR_LEAVE_OUT)


def _shortcuts(
    limit: Limit, measurements: Measurements, decisions: Sequence[ReviewDecision]
) -> Outcome:
    latest = {decision.finding: decision.decision for decision in decisions if decision.finding}
    findings, search = measurements.findings, measurements.search
    if biases := [finding for finding in findings if latest.get(finding.id) == "bias"]:
        return Outcome(
            "fail",
            f"A reviewer decided that the link {_links(biases, measurements)} is a bias.",
            _largest(biases),
            f"{ASK} change the model or its training data, and run the audit again.",
            findings=[finding.id for finding in biases],
        )
    if search is None:
        return _not_run("shortcuts", "The search for shortcuts", measurements)

    unexplained = [f for f in findings if not f.expected and f.id not in latest]
    holding = [finding for finding in unexplained if holds(finding, limit)]
    asked = questions(measurements, decisions, {finding.id for finding in holding})
    if obstacles := _open_findings(asked, limit, measurements) + _blind_spots(
        search, limit, measurements
    ):
        return Outcome(
            "inconclusive",
            sentences_of(obstacles),
            _largest(holding),
            joined_steps(obstacles, has_number=any(_collect(q.finding) for q in asked)),
            _images_for_shortcuts(holding, search, limit, images_in(measurements)),
            findings=[finding.id for finding in holding],
        )
    said = [
        f"The search tried {counted(sum(search.concepts_tried.values()), 'possible cause')}. It "
        f"left no finding that needs a decision under the policy's limit of {limit}."
    ]
    if explained := len(findings) - len(unexplained):
        said.append(
            f"The rule does not count {counted(explained, 'finding')} that the audit's settings "
            "list as expected, or that a reviewer has decided on."
        )
    if passed_over := [c.name for c in measurements.classes if c.passed_over]:
        said.append(
            f"The search covers every class, but no captions of {names(passed_over)} were made to "
            "suggest more possible causes."
        )
    said.append("The model may still rely on something that the search did not try or cannot see.")
    return Outcome("pass", said, _largest(unexplained))


def holds(finding: Finding, limit: Limit) -> bool:
    # A cleared finding can hold too, if it was cleared under a wider tolerance than this rule's.
    effect = Figure.of(finding.effect)
    if finding.status == "inconclusive" or effect is None:
        return finding.status != "cleared"
    return effect.high > limit.at


def _open_findings(asked: list[Question], limit: Limit, own: Measurements) -> list[Obstacle]:
    holding = [question.finding for question in asked]
    review = "A reviewer must decide whether each open finding is a bias."
    obstacles = []
    if measured := [finding for finding in holding if finding.status != "inconclusive"]:
        over = all((finding.effect.low or 0) > limit.at for finding in measured)
        largest = any((finding.effect.low or 0) > limit.at for finding in measured)
        first, *rest = measured
        said = [_with_rates(first, own)]
        if rest:
            said.append(f"The audit also found a link {_links(rest, own)}.")
        which = "The" if not rest else "At least one" if largest and not over else "Each"
        claim = f"{which} difference {'is' if largest else 'may be'}"
        said.append(
            f"{claim} over the policy's limit of {limit}, so a person must decide whether it is a "
            "bias."
        )
        obstacles.append(Obstacle("inconclusive", said, review))
    if unsure := [finding for finding in holding if finding.status == "inconclusive"]:
        said = []
        if pointed := [finding for finding in unsure if finding.advice == "shortcut"]:
            said.append(
                f"The evidence points to a shortcut of uncertain size, in the link "
                f"{_links(pointed, own)}."
            )
        if rest := [finding for finding in unsure if finding not in pointed]:
            said.append(
                f"These images cannot settle the size of a possible link {_links(rest, own)}."
            )
        collect = next(filter(None, map(_collect, unsure)), None)
        step = f"{review} {collect}" if collect and not measured else collect or review
        place = 0 if holding[0] in pointed else len(obstacles)
        obstacles.insert(place, Obstacle("inconclusive", said, step))
    if parts := sum(len(question.parts) for question in asked):
        sentence = (
            f"Deciding on {'these findings' if asked[1:] else 'this finding'} also covers "
            f"{counted(parts, 'related finding')}."
        )
        obstacles.append(Obstacle("inconclusive", sentence, obstacles[0].next_step))
    return obstacles


def _collect(finding: Finding) -> str | None:
    if finding.status != "inconclusive" or not finding.collect:
        return None
    return f"The finding on {finding.called} is inconclusive. {finding.collect}"


def _blind_spots(search: Search, limit: Limit, own: Measurements) -> list[Obstacle]:
    obstacles = []
    if _lacks_power(search, limit):
        smallest = search.smallest_detectable_effect
        sentence = (
            f"There are too few {Counting.of(own).nouns} for the search to reliably find a "
            f"difference of {limit}."
        )
        if smallest is not None:
            reach = amount(smallest, "points", beside=limit.at)
            sentence += f" The smallest difference that it would usually find is {reach}."
        more = search.images_for_power
        step = f"{ASK} add more images {LIKE_THESE}, and run the audit again."
        need = f"The search needs about {counted(roughly(more), 'more image')}." if more else ""
        obstacles.append(Obstacle("inconclusive", sentence, step, how_many=need))
    if search.incomplete:
        said = ["The search was not complete.", *(search.gaps or [search.incomplete])]
        obstacles.append(
            Obstacle(
                "inconclusive",
                said,
                f"{ASK} fix what kept the search from finishing, and run the audit again.",
            )
        )
    if search.small_effects and search.tolerance > limit.at:
        sentence = (
            f"The search left out differences under {amount(search.tolerance, 'points')}, "
            "but this rule's limit is lower than that."
        )
        obstacles.append(
            Obstacle("inconclusive", sentence, f"{ASK} run the audit again with this policy.")
        )
    return obstacles


def _lacks_power(search: Search, limit: Limit) -> bool:
    smallest = search.smallest_detectable_effect
    return smallest is None or smallest > limit.at


def _images_for_shortcuts(
    holding: list[Finding], search: Search, limit: Limit, images: int
) -> int | None:
    needs: list[float] = [search.images_for_power or 0] if _lacks_power(search, limit) else []
    # More images can clear a small effect. A large one waits for a reviewer however many there are.
    effects = [Figure.of(finding.effect) for finding in holding]
    if all(effect and effect.value < limit.at < effect.high for effect in effects):
        needs += [limit.images_to_settle(effect, images) for effect in effects if effect]
    return roughly(max(needs)) if any(needs) else None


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


def _screen(concept: str, screen: KeywordScreen | None) -> Outcome:
    if screen and screen.flagged_for:
        return Outcome(
            "fail",
            f"The word {quoted(concept)} is a flagged keyword for {names(screen.flagged_for)}.",
            next_step="A reviewer should look at the example pictures. A flagged keyword is a "
            "warning, and does not measure how much the model relies on the thing that it names.",
        )
    if screen is None or not screen.mentions or screen.score is None:
        return Outcome(
            "not_assessed",
            f"No caption mentions {quoted(concept)}, so the audit could not have flagged it.",
            next_step=f"{ASK} use a word that the captions use, or to use a `forbidden` rule, "
            "which tests the images themselves.",
        )
    return Outcome(
        "pass",
        f"The word {quoted(concept)} is in {counted(screen.mentions, 'caption')}, and is not "
        "flagged.",
    )


def _gravest(outcomes: list[Outcome]) -> Outcome:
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


def _largest(findings: list[Finding]) -> Figure | None:
    """One finding's effect, with its own interval."""
    known = filter(None, (Figure.of(finding.effect) for finding in findings))
    return max(known, key=lambda figure: (figure.value, figure.high), default=None)


def _output(finding: Finding, own: Measurements) -> str:
    return f"{'error' if own.is_one_sided else 'answer'} {quoted(finding.class_)}"


def _links(findings: list[Finding], own: Measurements) -> str:
    """Follows "a link"."""
    each = (f"from {f.called} to the {_output(f, own)}" for f in findings)
    return listing(each, most=3)


def _with_rates(finding: Finding, own: Measurements) -> str:
    """The rates are those of the comparison that gives the finding its effect."""
    link = "is linked" if finding.status == "confirmed" else "may be linked"
    opening = f"The model's {_output(finding, own)} {link} to {finding.called}."
    if (effect := finding.effect.value) is None:
        return opening
    size = amount(effect, "points")
    for each in finding.comparisons:
        if each.rate_with is None or each.rate_without is None:
            continue
        if not math.isclose(each.rate_with - each.rate_without, effect, abs_tol=5e-4):
            continue
        others = [row.class_ for row in own.performance.classes if row.class_ != finding.class_]
        among = "other classes" if others[1:] else names(others)
        among = quoted(finding.class_) if each.among == "own" else among
        event = f"On images of {among}, the model gives that answer"
        feature = "the pattern" if finding.unnamed else "this feature"
        if finding.named_by == "word" or (finding.lacking and not finding.unnamed):
            feature = quoted(finding.thing)
        sides = ("stronger", "weaker") if finding.halves else ("present", "absent")
        first, second = sides[:: -1 if finding.lacking else 1]
        return (
            f"{opening} {'That error happens' if own.is_one_sided else event} "
            f"{amount(each.rate_with)} of the time where {feature} is {first}, and "
            f"{amount(each.rate_without)} where it is {second}. That is a difference of {size}."
        )
    return f"{opening} The model's rates with and without this feature differ by {size}."


def _not_run(analysis: str, title: str, measurements: Measurements) -> Outcome:
    if measurements.is_too_small and measurements.data.n:  # More images are all that it needs.
        return Outcome("inconclusive", f"{title} cannot run on so few images.")
    return Outcome(
        "not_assessed",
        [f"{title} did not run.", *why_not_run(analysis, measurements)],
        next_step=f"{ASK} run the audit again with the `{analysis}` analysis, or to use a policy "
        "without this rule.",
    )


def _key(concept: str) -> str:
    return " ".join(concept.casefold().split())
