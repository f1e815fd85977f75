"""From causes and ties to findings: which side has the thing, its name, its effect and its id."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from auditor.analyses.shortcuts.candidates import WORDS, Candidate, Candidates
from auditor.analyses.shortcuts.class_confounds import ClassConfound
from auditor.analyses.shortcuts.effects import UNMEASURABLE, Effect, measure_effect, raised_by
from auditor.analyses.shortcuts.merge import Cause
from auditor.analyses.shortcuts.naming import Namer, Names
from auditor.analyses.shortcuts.patterns import packed
from auditor.analyses.shortcuts.presence import Split
from auditor.analyses.shortcuts.propose import pattern_of
from auditor.analyses.shortcuts.sentences import (
    called,
    clause,
    images_to_collect,
    measured_sentence,
    tie_sentence,
    unknown_sentence,
)
from auditor.analyses.shortcuts.thresholds import HANDFUL, UNCOMMON
from auditor.analyses.shortcuts.views import ONLY_VIEW, View
from auditor.arrays import Bools, Floats
from auditor.instruments.pixels import MARKS, lasting_name
from auditor.record.base import Estimate
from auditor.record.digests import digest_bytes
from auditor.record.findings import Finding, NamedBy, Pattern, Status
from auditor.record.phrases import SAME_SOURCES, UNSETTLED, limit_text
from auditor.stats.within_classes import centre
from auditor.tasks.outcomes import Outcomes

_TIE = "what sets the class apart"
_ALSO_TIED = (
    "It also separates two classes almost perfectly. The audit cannot measure how much the model "
    "uses that, so the true difference could be of any size."
)
UNNAMED = "unnamed pattern"
_NAMED_BY: dict[str, NamedBy] = {"metadata": "metadata", "pixels": "measure"}


@dataclass(frozen=True, eq=False)
class Found:
    """A finding, and the audit's images that it is about."""

    finding: Finding
    class_index: int
    split: Split
    """`shown` has the thing. For a finding that is `lacking`, the class goes with `absent`."""
    strength: Floats
    """How plainly each image has it."""
    names: list[int]
    """The candidates that its images plainly have, the finding's name first."""
    one_cut: Split | None = None
    """Where `split` cuts each class at its own level: the same score, cut once for all of them."""
    faint: tuple[int, ...] = ()
    """In place of `names`: the candidates that only say how its sides differ."""

    def with_fields(self, fields: Mapping[str, object]) -> "Found":
        """The same images, with these fields of the finding replaced."""
        return replace(self, finding=self.finding.model_copy(update=fields))

    @property
    def sides(self) -> tuple[Bools, Bools]:
        """The images that the finding's `concept` is true of, and those that it is not."""
        split = self.split.reversed() if self.finding.lacking else self.split
        return split.shown, split.absent

    @property
    def is_uncommon(self) -> bool:
        return not self.split.halves and min(side.mean() for side in self.sides) < UNCOMMON

    @property
    def is_vague(self) -> bool:
        """A word sorted the images, and it sets none apart: it is one of a thousand directions."""
        pattern = self.finding.pattern
        return self.split.halves and pattern is not None and pattern.source in WORDS

    @property
    def sides_by_one_cut(self) -> tuple[Bools, Bools]:
        return replace(self, split=self.one_cut or self.split).sides


@dataclass(frozen=True)
class Describer:
    candidates: Candidates
    outcomes: Outcomes
    namer: Namer
    classes: list[str]
    subject: str
    scorer: str
    tolerance: float
    least: float
    """The effect above which a finding is confirmed."""
    is_expected: Callable[[str, int], bool]
    """Takes a checked name and a class."""
    view: View = ONLY_VIEW
    is_listed: Callable[[str, int], bool] = lambda *_: False
    """Like `is_expected`, but only for the very same words."""

    def cause(self, cause: Cause, tied: Finding | None = None) -> Found:
        """Every figure and sentence comes from the cause's split, which the annex stores.

        `tied` is the tie that the same score makes between two classes.
        """
        candidates = self.candidates
        high, names = self._orient(cause)
        split = cause.split if high else cause.split.reversed()
        index, effect, lacking, others = raised_by(split, cause.classes, self.outcomes, self.least)
        if tied:  # Comparisons within classes can show that it is large, but not that it is small.
            effect = effect.up_to(1.0, _ALSO_TIED)

        pattern = pattern_of(
            candidates, cause.column, high=high != lacking, scorer=self.scorer, view=self.view.name
        )
        if lacking and self.view.words:
            other = self._names(split.reversed(), cause.column)
            # "Darker" says more than "not brighter", and an unnamed degree has no side of its own.
            is_degree = not (names.checked or split.by_presence)
            if not names.is_a_thing and (other.checked or is_degree):
                high, names, split, lacking = not high, other, split.reversed(), False
        name = candidates.items[names.checked[0]] if names.checked else None
        if name and not high:
            name = replace(name, ends=name.ends[::-1])
        status = self._status(effect, split)
        when = self.when(name, lacking=lacking, halves=split.halves)
        concept = self._called(name, lacking=lacking) if name else None
        unsaid = {"view"} if pattern.view == "own" else None
        id_ = _id(self.classes[index], concept or pattern.model_dump_json(exclude=unsaid))
        named = self._named(id_, concept, names)
        sentence = self._sentence(effect, status, self.classes[index], when)
        collect = None
        if tied:
            sentence, collect = f"{sentence} {tied.sentence}", tied.collect
            more = tied.words[tied.named_by is None :] * (tied.class_ == self.classes[index])
            named["words"] = [*dict.fromkeys([*named["words"], *more])]
        elif status == "inconclusive":
            collect = self.to_collect(effect, self.classes[index], when, self.tolerance)
        # What else sorted the images may differ a little in a measure, and be something else.
        is_known = not names.is_faint or pattern.source == "pixels"
        finding = Finding(
            **named,
            class_=self.classes[index],
            other_classes=[self.classes[c] for c in others],
            lacking=lacking,
            absence_of=self._called(name) if name and lacking else None,
            halves=split.halves,
            tie=tied.tie if tied else None,
            pattern=pattern,
            sources=sorted({candidates.items[c].source for c in np.flatnonzero(cause.members)}),
            status=status,
            expected=is_known
            and not (lacking or tied)
            and all(self._expected(names, c, concept) for c in (index, *others)),
            effect=effect.estimate,
            comparisons=effect.comparisons,
            at_same_size=self._at_same_size(cause, split.reversed() if lacking else split),
            p=cause.p,
            sentence=sentence,
            collect=collect,
        )
        scores = candidates.scores[:, cause.column] * (1 if high else -1)
        one_cut = None
        if not split.by_presence:
            above = scores > np.quantile(scores, split.absent.mean())
            one_cut = Split(above, ~above, 0.0)
        strength = centre(scores, candidates.labels)
        if names.is_faint:
            return Found(finding, index, split, strength, [], one_cut, tuple(names.checked))
        return Found(finding, index, split, strength, names.checked, one_cut)

    def tie(self, tie: ClassConfound, mirror: ClassConfound | None) -> Found:
        """`mirror` is the other class's. It is about the same two sets of images."""
        items, class_name = self.candidates.items, self.classes[tie.class_index]
        names, lacks = tie.names.checked, mirror.names.checked if mirror else []
        name = items[names[0]] if names else None
        concept = called(name) if name else None
        named = self._named(_id(class_name, concept or _TIE), concept, tie.names)
        named["words"] += [called(items[column], lacking=True) for column in lacks]
        finding = Finding(
            **named,
            class_=class_name,
            tie=packed(tie.step),
            pattern=pattern_of(self.candidates, names[0], high=True, scorer=self.scorer)
            if name
            else Pattern(source="patterns", key=self.scorer, direction=packed(tie.step)),
            sources=sorted({items[c].source for c in (*names, *lacks)}) or ["patterns"],
            status="inconclusive",
            expected=False,
            effect=UNMEASURABLE.estimate,
            comparisons=[],
            p=None,
            sentence=tie_sentence(concept, class_name),
            collect=images_to_collect(UNMEASURABLE, class_name, clause(name), 0),
        )
        if finding.may_be_source:  # Images of the same size, say, would only hide the source.
            column = " Record how each image was made, in a column of the data table." * (
                name is None
            )
            finding = finding.model_copy(update={"collect": SAME_SOURCES + column})
        return Found(finding, tie.class_index, _sorted_by_name(tie, name), tie.strength, names)

    def when(self, name: Candidate | None, *, lacking: bool = False, halves: bool = False) -> str:
        if self.view.words:
            return self.view.words.which(name, lacking=lacking)
        return clause(name, lacking=lacking, halves=halves)

    def measured(self, effect: Effect, class_name: str, when: str) -> str:
        if self.view.words:
            return f"{self.view.words.measured(effect, when)}."
        return measured_sentence(self.subject, self.classes, class_name, effect, when)

    def to_collect(self, effect: Effect, class_name: str, when: str, tolerance: float) -> str:
        if self.view.words:
            return self.view.words.to_collect(effect, when, tolerance)
        return images_to_collect(effect, class_name, when, tolerance)

    def _called(self, name: Candidate, *, lacking: bool = False) -> str:
        return (self.view.words.called if self.view.words else called)(name, lacking=lacking)

    def _at_same_size(self, cause: Cause, split: Split) -> Estimate | None:
        if (size := self.candidates.size) is None or self.candidates.sizes[cause.column]:
            return None
        return measure_effect(
            split=split, class_index=0, outcomes=self.outcomes, within=size.bands
        ).estimate

    def _names(self, side: Split, column: int) -> Names:
        """Both ends of a box's own column have their words, and need no check."""
        if self.candidates.items[column].ends:
            return Names([column])
        names, items = self.namer.names(side, sorted_by=column), self.candidates.items
        return replace(names, also=[c for c in names.also if not items[c].ends])

    def _orient(self, cause: Cause) -> tuple[bool, Names]:
        """Whether the high side has the thing, and that side's names.

        It is the side with the better name or else, of two clusters, the rarer.
        """
        sides = (cause.split, cause.split.reversed())
        high, low = (self._names(side, cause.column) for side in sides)
        is_high = high.fit >= low.fit
        if high.is_a_thing != low.is_a_thing:  # The other side's measure only says what it lacks.
            is_high = high.is_a_thing
        if not (high.checked or low.checked):
            is_high = not cause.split.by_presence or cause.split.shown.mean() <= 0.5
        earlier = self.candidates.items[cause.column].earlier
        if earlier and earlier.pattern:
            is_high = (earlier.pattern.sign > 0) != earlier.lacking
        return is_high, high if is_high else low

    def _named(self, id_: str, concept: str | None, names: Names) -> dict[str, Any]:
        items = self.candidates.items
        name: Candidate | None = items[names.checked[0]] if names.checked else None
        concept = concept or UNNAMED
        return {
            "id": id_,
            "concept": concept,
            "named_by": _NAMED_BY.get(name.source, "word") if name else None,
            "unnamed": name is None,
            "words": [concept, *(called(items[column]) for column in names.also)],
            "guesses": [items[column].name for column in names.guesses],
            "whole_image": name.name
            if name and name.source == "pixels" and name.name != MARKS and not names.is_faint
            else None,
        }

    def _expected(self, names: Names, class_index: int, concept: str | None) -> bool:
        """An unrelated name for the same images may be what the model follows, so it counts too."""
        items, checked = self.candidates.items, names.checked
        if concept and items[checked[0]].ends:  # As words, one end is too like the other.
            return self.is_listed(concept, class_index)
        checked = [column for column in checked if not items[column].ends]
        listed = [
            column
            for column in checked
            for name in {items[column].name, called(items[column]), self._called(items[column])}
            if self.is_expected(name, class_index)
        ]
        return bool(listed) and all(
            column in listed or any(self.candidates.are_kindred(column, c) for c in listed)
            for column in checked
        )

    def _status(self, effect: Effect, split: Split) -> Status:
        sure = [c for c in effect.comparisons if (c.difference.low or 0) > self.least]
        fewest = min(len(np.unique(self.outcomes.units[s])) for s in (split.shown, split.absent))
        enough = fewest >= HANDFUL and any(2 * min(c.n_with, c.n_without) >= HANDFUL for c in sure)
        if effect.low > self.least and enough:
            return "confirmed"
        return "cleared" if effect.high <= self.tolerance else "inconclusive"

    def _sentence(self, effect: Effect, status: Status, class_name: str, when: str) -> str:
        # A figure whose interval reaches as far below zero says nothing.
        if (value := effect.estimate.value) is None or (
            status != "cleared" and effect.low < -value
        ):
            if self.view.words:
                return self.view.words.unknown(when)
            return unknown_sentence(class_name, when)
        measured = self.measured(effect, class_name, when)
        if status == "confirmed":
            return measured
        if status == "cleared":
            limit = limit_text(self.tolerance, "points")
            return f"{measured} The difference is shown to be within the limit of {limit}."
        if effect.low > self.least:
            return f"{measured} That is measured on only a handful of images."
        return f"{measured} {UNSETTLED}"


def _sorted_by_name(tie: ClassConfound, name: Candidate | None) -> Split:
    """The two classes' images, by whether they have the thing. A few are on the other's side."""
    own, other = tie.split.shown, tie.split.absent
    shown = tie.strength > (np.median(tie.strength[own]) + np.median(tie.strength[other])) / 2
    split = name.exact if name and name.exact else Split(shown, ~shown, 0.0)
    return Split(split.shown & (own | other), split.absent & (own | other), 0.0)


def _id(class_name: str, identity: str) -> str:
    return f"F-{digest_bytes(f'{class_name}{chr(0)}{lasting_name(identity)}'.encode())[:8]}"
