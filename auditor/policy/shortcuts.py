"""The `shortcuts` check: large findings need a decision, and the search needs enough power."""

import math
from collections.abc import Sequence

from auditor.policy.concepts import event_of, if_all_classes, not_run
from auditor.policy.counting import Counting, images_in
from auditor.policy.limits import Figure, Limit, Obstacle, Outcome, joined_steps, sentences_of
from auditor.policy.questions import Question, questions
from auditor.policy.steps import ASK, LIKE_THESE
from auditor.record.decisions import ReviewDecision
from auditor.record.findings import Finding, Search
from auditor.record.phrases import amount, both_rates, counted, listing, names, quoted, roughly
from auditor.record.rules import RuleResult
from auditor.record.schema import Measurements
from auditor.spec.rules import ShortcutsRule


def check_shortcuts(
    rule: ShortcutsRule, measurements: Measurements, decisions: Sequence[ReviewDecision]
) -> RuleResult:
    limit = Limit("max", rule.max_effect, "points")
    demand = (
        "A reviewer must decide on anything in the images that may be linked to a change of "
        f"more than {limit} in how often {event_of(measurements, 'an')}. Features that the "
        "audit's settings list as expected need no decision."
    )
    outcome = if_all_classes(_shortcuts(limit, measurements, decisions), measurements)
    return outcome.result(rule, demand=demand, limit=rule.max_effect)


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
        return not_run("shortcuts", "The search for shortcuts", measurements)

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
        fix = "fix what kept the search from finishing"
        if search.thin_classes:
            fix = "add images of the classes that have too few, fix any other gap in the search"
        obstacles.append(Obstacle("inconclusive", said, f"{ASK} {fix}, and run the audit again."))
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
    feature = "the pattern" if finding.unnamed else "this feature"
    if finding.named_by == "word" or (finding.lacking and not finding.unnamed):
        feature = quoted(finding.thing)
    sides = ("stronger", "weaker") if finding.halves else ("present", "absent")
    when = f"{feature} is {sides[finding.lacking]}"
    classes = [row.class_ for row in own.performance.classes]
    for each in finding.comparisons:
        if each.rate_with is None or each.rate_without is None:
            continue
        if math.isclose(each.rate_with - each.rate_without, effect, abs_tol=5e-4):
            rates = amount(each.rate_with), amount(each.rate_without)
            said = (
                f"That error happens {rates[0]} of the time when {when}, and {rates[1]} otherwise."
                if own.is_one_sided
                else both_rates("images", finding.class_, classes, each.among, when, *rates)
            )
            return f"{opening} {said} That is a difference of {size}."
    return f"{opening} The model's rates with and without this feature differ by {size}."
