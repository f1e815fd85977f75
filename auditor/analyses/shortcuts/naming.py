"""Name: only what one set of images shows and the other does not.

Any word separates some images somehow. A name must also be seen: the subject with the word has to
fit those images better than the subject alone.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from auditor.analyses.shortcuts.candidates import WORDS, Candidate, Candidates
from auditor.analyses.shortcuts.presence import Split, class_separation
from auditor.analyses.shortcuts.thresholds import (
    CLEAR_GAP,
    FAINT_GAP,
    FAINTLY_SEPARATES,
    HANDFUL,
    PARTIAL,
    RIVAL,
    SAME,
    SEEN,
    SEPARATES,
    TIED_COLUMN,
    UNCOMMON,
)
from auditor.arrays import Bools, Floats, Ints
from auditor.instruments.pixels import MARKS, property_named
from auditor.instruments.subject import Field

ANY_MARK = "added text or marks"
"""The name where something is plainly drawn on the images, and several words fit it alike."""

GUESSES, _SHORTLIST = 4, 12
_DRAWN = ("marks", "patterns", "colours")
_LOOKS = ("style", "whole image", "colours")
_OVERLAID = ("marks", "whole image")
SYMPTOMS = (MARKS, "sharpness", "high contrast")
"""Grain, borders and pasted things raise these measures too."""
_OWN_KIND = {"medical": "medical imaging", "industrial": "industrial imaging"}


@dataclass(frozen=True)
class Names:
    checked: list[int] = field(default_factory=list)
    """The candidates that pass, the name first. The others may be no more than near it."""
    guesses: list[int] = field(default_factory=list)
    fit: tuple[bool, int, float] = (False, 0, 0.0)
    """For choosing between the names of two sides."""
    also: list[int] = field(default_factory=list)
    """More true names, as for what the images that metadata picks visibly have."""
    is_faint: bool = False
    """The name says how the sides differ, and not that either plainly has the thing."""

    @property
    def is_a_thing(self) -> bool:
        """Not a measure or a look."""
        return self.fit[1] > 2


@dataclass(frozen=True)
class Namer:
    candidates: Candidates
    in_context: Callable[[list[str]], Floats]
    """Images by words: how much better the subject with each word fits than the subject alone."""
    field: Field
    unfit: Bools
    """Words that name nothing: they restate a class, or a trait that is never inferred."""

    def names(self, split: Split, *, sorted_by: int | None = None) -> Names:
        """A plain name goes before a faint one. Metadata comes first, then the user's examples.
        A thing changes colour and sharpness too, so its word beats a measure.

        Anyone can count a column's images, so it names only a split that was `sorted_by` it. A
        column that picks nearly the same images is given beside the name.
        """
        candidates, items = self.candidates, self.candidates.items
        if candidates.pictures is not None:
            once = split.take(candidates.once_each[1])
            return self._once_each.names(once, sorted_by=sorted_by)
        if candidates.size:
            return self._within_sizes.names(split, sorted_by=sorted_by)
        weights = _weights(split, candidates.labels)
        gaps, levels = weights @ candidates.scores, weights.clip(0) @ candidates.scores
        ranked = [c for c in np.argsort(-gaps).tolist() if self._may_name(c) and not self.unfit[c]]
        words = [c for c in ranked if items[c].source != "examples"][:_SHORTLIST]
        others = np.flatnonzero(
            candidates.of("metadata", "examples", "pixels") & (gaps > 0)
        ).tolist()
        evidence = self.evidence([*words, *others], split)
        plain = self._clear(evidence, split)
        checked = sorted(
            {*plain, *self._faint(evidence, split, sorted_by)},
            key=lambda column: (column not in plain, -evidence[column], -gaps[column]),
        )
        # What nearly all images have, they do not owe to one thing.
        is_usual = split.shown.sum() > (1 - UNCOMMON) * (split.shown | split.absent).sum()
        seen = [c for c in checked if c in words and not is_usual]
        # Where a thing covers the background, the other side seems to have more background.
        leading = [c for c in seen if gaps[c] >= RIVAL * np.abs(gaps[ranked]).max()]
        word = self._word(leading, seen, evidence, gaps) if leading else None

        def fit(column: int) -> tuple[bool, int, float]:
            item, shown = items[column], leading[0] if column == word else column
            if item.source == "pixels":  # Of its two ends, the one that is further from ordinary.
                place, size = 1 if item.name in SYMPTOMS else 2, min(levels[column], gaps[column])
            elif column == word:
                place, size = 2 if item.kind in _LOOKS else 3, evidence[shown]
            else:
                place, size = 5 if item.exact else 4, evidence[column]
            return shown in plain, place, size

        near = (c for c in ranked if gaps[c] > gaps[words[0]] / 2 and levels[c] >= CLEAR_GAP)
        guesses = [c for c in near if items[c].source != "captions" and c != word][:GUESSES]
        true = [*(c for c in checked if c in others), *([] if word is None else [word])]
        columns = [c for c in true if items[c].exact and sorted_by not in (None, c)]
        if not (true := [c for c in true if c not in columns]):
            return Names([], guesses, also=columns[:1])
        name, *rest = sorted(true, key=fit, reverse=True)
        if fit(name)[0]:  # Faint names say nothing more of what has a plain one.
            checked, rest = [c for c in checked if c in plain], [c for c in rest if fit(c)[0]]
        return Names(
            checked=[*dict.fromkeys([name, *checked])],
            guesses=guesses if items[name].name in (ANY_MARK, MARKS) else [],
            fit=fit(name),
            is_faint=not fit(name)[0],
            also=[c for c in rest if not items[c].exact][:1] if items[name].exact else columns[:1],
        )

    @cached_property
    def _once_each(self) -> "Namer":
        candidates, rows = self.candidates.once_each
        return replace(self, candidates=candidates, in_context=lambda w: self.in_context(w)[rows])

    @cached_property
    def _within_sizes(self) -> "Namer":
        """Or whatever goes with small boxes would be named for their blur."""
        own = self.candidates
        assert own.size
        return replace(
            self, candidates=Candidates(own.items, own.scores, own.vectors, own.size.bands)
        )

    def _faint(self, evidence: dict[int, float], split: Split, sorted_by: int | None) -> list[int]:
        """Those that say how the sides differ, though neither side is far from ordinary.

        A measure that sorted the images always does. What lies over a picture moves its words
        little, but some word fits any half of the images. So a word needs a cluster that was not
        found by words alone.
        """
        items = self.candidates.items
        sorted_on = None if sorted_by is None else _measure_of(items[sorted_by])
        faint = [
            column
            for column, found in evidence.items()
            if (measure := _measure_of(items[column]))
            and (measure == sorted_on or found >= FAINT_GAP)
        ]
        words = [column for column in evidence if items[column].kind in _OVERLAID]
        if words and split.by_presence and self._bar_for_words(split) == CLEAR_GAP:
            loose = self.evidence(words, split, separates=FAINTLY_SEPARATES)
            faint += [column for column in words if loose[column] >= FAINT_GAP]
        return faint

    def _word(
        self, leading: list[int], seen: list[int], evidence: dict[int, float], gaps: Floats
    ) -> int | None:
        """The best word, unless an unrelated one fits about as well. Then neither is the thing.

        Captions differ from run to run, and give one thing many words: "a curious tabby cat". So a
        vocabulary word that they back goes first, and their other words must clearly beat it.
        """
        candidates, items, best = self.candidates, self.candidates.items, leading[0]
        captioned = [column for column in leading if items[column].source == "captions"]
        backed = [
            c
            for c in leading
            if c not in captioned
            and (items[c].in_captions or any(candidates.are_kindred(c, s) for s in captioned))
        ]

        def has_rival(word: int) -> bool:
            bars = {"vocabulary": RIVAL, "captions": 1 / RIVAL if word in backed else RIVAL}
            return any(
                found > bars[items[other].source] * evidence[word]
                and gaps[other] > RIVAL * gaps[word]
                and not candidates.are_kindred(word, other)
                for other, found in evidence.items()
                if items[other].source in bars
            )

        for word in [*backed, best] if best in captioned else [best]:
            if not has_rival(word):
                return word
        is_mark = any(items[column].kind == "marks" for column in seen)
        return candidates.column(ANY_MARK) if is_mark and items[best].kind in _DRAWN else None

    def passing(self, columns: Sequence[int], split: Split, *, across: bool = False) -> list[int]:
        """Those that the shown side has and the other lacks, within classes or `across` them."""
        if self.candidates.pictures is not None:
            return self._once_each.passing(columns, split.take(self.candidates.once_each[1]))
        return self._clear(self.evidence(columns, split, across=across), split, across=across)

    def _clear(
        self, evidence: dict[int, float], split: Split, *, across: bool = False
    ) -> list[int]:
        columns = list(evidence)
        bar = CLEAR_GAP if across else self._bar_for_words(split)
        weights = _weights(split, self.candidates.labels * (not across))
        gaps, levels = np.stack([weights, weights.clip(0)]) @ self.candidates.scores[:, columns]
        # The duller half of any photos is not monochrome: it has to be far from ordinary itself.
        least = np.where(self.candidates.of("metadata"), 0, CLEAR_GAP)
        least[self.candidates.of("pixels") & (not (across or split.by_presence))] = SEEN
        return [
            column
            for column, gap, level in zip(columns, gaps, levels, strict=True)
            if min(gap, evidence[column] / PARTIAL) >= self._bar(column, bar, across=across)
            and level >= least[column]
        ]

    def evidence(
        self,
        columns: Sequence[int],
        split: Split,
        *,
        across: bool = False,
        separates: float = SEPARATES,
    ) -> dict[int, float]:
        """How plainly each sets the sides apart. It is 0 if the sides' scores overlap."""
        items, strata = self.candidates.items, self.candidates.labels * (not across)
        weights = _weights(split, strata)
        if not (weights.any() and columns):
            return dict.fromkeys(columns, 0.0)
        scores, rows = self.candidates.scores[:, columns], weights != 0
        middles = np.zeros((strata.max() + 1, len(columns)))
        np.add.at(middles, strata, np.abs(weights)[:, None] * scores)
        scores = (
            scores - (middles / np.bincount(strata, np.abs(weights)).clip(1e-12)[:, None])[strata]
        )
        found = {
            column: float(weights @ own)
            * (class_separation(scores=own[rows], members=split.shown[rows]) >= separates)
            for column, own in zip(columns, scores.T, strict=True)
        }
        words = [
            c for c in columns if found[c] > 0 and items[c].source in ("vocabulary", "captions")
        ]
        lifts = weights.clip(0) @ self.in_context([items[c].name for c in words]) if words else []
        return found | {c: min(found[c], float(lift)) for c, lift in zip(words, lifts, strict=True)}

    def _bar_for_words(self, split: Split) -> float:
        """Images that only a word picks were picked for scoring high on it, and a handful can
        do so by chance. Then more is asked."""
        related = self.candidates.related(split.shown.astype(float))[~self.candidates.of(*WORDS)]
        agreed = np.abs(related).max(initial=0) >= SAME and split.shown.sum() >= HANDFUL
        return CLEAR_GAP if agreed else SEEN

    def _bar(self, column: int, for_words: float, *, across: bool) -> float:
        item = self.candidates.items[column]
        if item.exact:
            return TIED_COLUMN
        if item.name == MARKS and self.field == "everyday":
            return np.inf  # Hair, grass and highlights are thin bright lines too.
        if item.source not in WORDS:
            return CLEAR_GAP
        if not self._may_name(column):
            return np.inf
        # Scans and parts are so alike that all words move little. What belongs there needs less.
        belongs = self.field != "everyday" and item.kind in ("marks", "user", _OWN_KIND[self.field])
        return for_words / 2 if belongs and not across else for_words

    def _may_name(self, column: int) -> bool:
        item = self.candidates.items[column]
        foreign = item.kind in _OWN_KIND.values() and item.kind != _OWN_KIND.get(self.field)
        return item.source in WORDS and not foreign


def _measure_of(item: Candidate) -> str | None:
    known = property_named(item.name) if item.source == "pixels" else None
    return known.measure if known else None


def _weights(split: Split, strata: Ints) -> Floats:
    """Their product with any scores is the difference between the sides, within strata."""
    shown, absent = (np.bincount(strata, side) for side in (split.shown, split.absent))
    total = np.maximum(shown + absent, 1)
    weights = split.shown * (absent / total)[strata] - split.absent * (shown / total)[strata]
    return np.asarray(weights / max(weights.clip(0).sum(), 1e-12), dtype=np.float32)
