"""Measures a concept that the policy forbids, whether or not the search found it."""

from collections.abc import Sequence
from dataclasses import replace

from auditor.analyses.shortcuts.candidates import Candidates
from auditor.analyses.shortcuts.class_confounds import ClassConfounds
from auditor.analyses.shortcuts.effects import UNMEASURABLE, UNVARIED, effects_on
from auditor.analyses.shortcuts.failures import WHOLE_IMAGE
from auditor.analyses.shortcuts.findings import UNNAMED, Describer, Found
from auditor.analyses.shortcuts.growth import Since
from auditor.analyses.shortcuts.merge import rare_end
from auditor.analyses.shortcuts.presence import Split
from auditor.analyses.shortcuts.sentences import (
    images_to_collect,
    measured_sentence,
    tie_sentence,
)
from auditor.analyses.shortcuts.views import View
from auditor.data.boxes.traits import TRAITS
from auditor.instruments.pixels import lasting_name, property_named
from auditor.instruments.vocabulary import normal_form
from auditor.record.base import Estimate
from auditor.record.findings import ConceptTest
from auditor.stats.intervals import bounded

_UNSEEN = "The audit could not recognise it reliably in these images, or they do not show it."
_ENDS = {normal_form(end.name) for ends in TRAITS.values() for end in ends}


def forbidden_word(name: str, view: View) -> str | None:
    """What to look for in a view's pictures. A failure's finding may lend its name as it stands."""
    word = normal_form(name)
    if not view.words:
        return word
    if word in (*_ENDS, UNNAMED) or " = " in word:
        return None
    if word.endswith(WHOLE_IMAGE) and view.name != "scene":
        return None
    # The effect is taken in either direction, so an absence is measured as the thing.
    return lasting_name(word.removesuffix(WHOLE_IMAGE)).removeprefix("no ")


def forbidden_columns(name: str, candidates: Candidates, view: View) -> list[int]:
    """A box's own column has a candidate for each cut."""
    if (word := forbidden_word(name, view)) is None:
        word = normal_form(name)
        return [
            column
            for column, item in enumerate(candidates.items)
            if item.exact
            and {word, word.removeprefix("no ")}
            & {normal_form(each) for each in (item.name, *(end.name for end in item.ends))}
        ]
    measured = property_named(word) if candidates.column(word) is None else None
    column = candidates.column(measured.name if measured else word)
    assert column is not None
    return [column]


def measure_forbidden(
    name: str,
    describer: Describer,
    ties: ClassConfounds,
    found: Sequence[Found],
    since: Since | None = None,
) -> ConceptTest:
    columns = forbidden_columns(name, describer.candidates, describer.view)
    tests = [_of_column(name, column, describer, ties, found, since) for column in columns]
    return gravest(
        [
            *filter(None, tests),
            ConceptTest(
                concept=name,
                not_assessed=_UNSEEN,
                class_=None,
                effect=Estimate.undefined(_UNSEEN),
                sentence=f"“{name}” was not measured. {_UNSEEN}",
            ),
        ]
    )


def _of_column(
    name: str,
    column: int,
    describer: Describer,
    ties: ClassConfounds,
    found: Sequence[Found],
    since: Since | None,
) -> ConceptTest | None:
    """It is measured on the images of any finding that shows it, so the two cannot disagree."""
    candidates, namer, item = (
        describer.candidates,
        describer.namer,
        describer.candidates.items[column],
    )
    of_findings = [f.split for f in found if f.finding.comparisons]
    sides = [*of_findings, *(split.reversed() for split in of_findings)]
    splits = [f.split for f in found if f.finding.comparisons and column in f.names]
    splits = splits or [split for split in sides if namer.passing([column], split)]
    own = (candidates.split(column), rare_end(candidates, column))
    splits = splits or [split for split in own if split and namer.passing([column], split)]
    if item.exact and describer.view.words:
        splits = [item.exact]
        if item.ends and normal_form(item.ends[1].name) == normal_form(name):
            splits, item = [item.exact.reversed()], replace(item, ends=item.ends[::-1])
    # A faint name cannot clear it, but it must not pass beside such a finding, in any view.
    is_faint = not splits
    if splits or describer.view.words:
        splits += [f.split for f in found if f.finding.comparisons and column in f.faint]
    tied = ties.tied_to(column)
    when = describer.when(item)

    tests = [_measure(name, split, when, describer) for split in splits]
    test = max(tests, key=lambda t: (t.effect.low or 0, t.effect.high or 1), default=None)
    if tied is not None and (
        test or namer.passing([column], ties.sides(tied, column), across=True)
    ):
        # Too few exceptions to pass on, but an effect that shows even so is real.
        value, low = (test.effect.value or 0, test.effect.low or 0) if test else (0, 0)
        return ConceptTest(
            concept=name,
            not_assessed=None,
            class_=test.class_ if test else describer.classes[tied],
            effect=bounded(value, low, 1.0).model_copy(update={"reason": UNVARIED}),
            sentence=tie_sentence(name, describer.classes[tied]),
            collect=images_to_collect(UNMEASURABLE, describer.classes[tied], when, 0),
        )
    if test and is_faint:
        test = test.model_copy(update={"effect": test.effect.model_copy(update={"high": 1.0})})
    if test and since:
        every = describer.outcomes.classes.tolist()
        both = (side for split in splits for side in (split, split.reversed()))
        grown = [g.change for side in both for c in every if (g := since.growth(side, [c]))]
        growth = max(grown, key=lambda change: change.high or 0, default=None)
        test = test.model_copy(update={"growth": growth})
    return test


def gravest(tests: Sequence[ConceptTest]) -> ConceptTest:
    """Of one concept in several views, or at several cuts. It need not show in all of them."""
    if len(seen := [test for test in tests if not test.not_assessed]) < 2:
        return (seen or tests)[0]
    worst = max(seen, key=lambda test: (test.effect.low or 0, test.effect.high or 0))
    growths = (test.growth for test in seen if test.growth)
    return worst.model_copy(
        update={
            "effect": worst.effect.model_copy(
                update={"high": max(t.effect.high or 0 for t in seen)}
            ),
            "collect": next((test.collect for test in seen if test.collect), None),
            "growth": max(growths, key=lambda change: change.high or 0, default=None),
        }
    )


def _measure(name: str, split: Split, when: str, describer: Describer) -> ConceptTest:
    """The largest effect over all classes, in either direction."""
    outcomes = describer.outcomes
    # With two classes, one's fall is the other's rise.
    sides = [(split, 1)] + [(split.reversed(), -1)] * (len(outcomes.classes) != 2)
    rivals = len(sides) * len(outcomes.classes)
    effects = [
        (effect, c, sign)
        for side, sign in sides
        for c, effect in effects_on(side, outcomes.classes, outcomes, rivals=rivals).items()
    ]
    largest, index, sign = max(effects, key=lambda found: found[0].estimate.value or 0.0)
    value = largest.estimate.value or 0.0
    partial = next(((effect, c) for effect, c, _ in effects if not effect.complete), None)
    low, high = (max(getattr(effect, end) for effect, _, _ in effects) for end in ("low", "high"))
    class_name = describer.classes[index]
    sentence = measured_sentence(
        describer.subject, describer.classes, class_name, largest, when, swapped=sign < 0
    )
    if words := describer.view.words:
        own = effects[0][0]
        sentence = f"{words.measured(own, when)}." if own.complete else words.unknown(when)
    return ConceptTest(
        concept=name,
        not_assessed=None,
        class_=class_name,
        effect=bounded(value, low, high),
        sentence=sentence,
        collect=partial
        and describer.to_collect(partial[0], describer.classes[partial[1]], when, 0),
    )
