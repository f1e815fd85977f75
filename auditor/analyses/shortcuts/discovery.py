"""Turns significant concepts into causes: one for each thing that the model follows.

Take the strongest concept whose effect matters, name the images that it picks out, remove its
share of every score and output, and repeat. Synonyms and mirror images go with that share.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal

import numpy as np
from scipy import sparse

from auditor.analyses.shortcuts.concepts import KINDRED, PLAINLY_SHOWN, PLAUSIBLE, Concepts
from auditor.analyses.shortcuts.effects import Effect, effect_sizes
from auditor.analyses.shortcuts.presence import Split
from auditor.analyses.shortcuts.scan import Scan
from auditor.arrays import Bools, Floats, Ints
from auditor.stats.association import correlations
from auditor.stats.within_classes import FEW_CLASSES, are_many, lengths_left, regress_out, squares
from auditor.tasks.outcomes import Outcomes

NEGLIGIBLE = 0.05
"""A finding is confirmed only when its whole interval lies above this effect."""
MOST_CAUSES = 12
STATUS_ORDER = ("confirmed", "inconclusive", "cleared")
RELATED = 0.5
"""The correlation within classes at which two scores are taken to follow one thing."""
_NEARLY = 0.85
_ECHO = 0.7
"""The correlation at which two scores share half their variance."""
_EMPTY_WORDS, _BEYOND_EMPTY_WORDS = 0.3, 0.4
"""Correlations with the output: what words that no image shows reach on a sound model, and more."""
_VISIBLE_STEP = 0.75
_MOST_UNNAMED_TRIES = 5
_MOST_WORDS = 6
_MOST_SPLITS_KEPT = 200
_MOST_ASKED_SINGLY = 20
"""Past this many concepts, correlating all pairs at once is quicker."""


def is_confirmed(effect: Effect, tolerance: float) -> bool:
    """For a significant concept: any model moves a little for a pasted object."""
    return effect.low > _least_effect(tolerance)


def _least_effect(tolerance: float) -> float:
    return min(NEGLIGIBLE, tolerance / 2)


@dataclass(frozen=True)
class Cause:
    concept: int | None
    """None when no word fits the images."""
    class_index: int
    split: Split
    effect: Effect
    p: float | None
    status: Literal["confirmed", "cleared", "inconclusive"]
    trait: Floats
    """Each image's score for it, centred within classes."""
    words: list[int] = field(default_factory=list)
    contrast: int | None = None
    lacking: bool = False
    """The class goes with the concept's absence. `split.shown` is then the images without it."""


@dataclass(frozen=True)
class Discovered:
    causes: list[Cause]
    left_out: int
    """Concepts still significant at the end: their effect is small, or no image shows them."""
    exhausted: bool
    """False when it stopped at `MOST_CAUSES` with more to find."""
    p: Floats
    """The scan's before any cause was removed, as concepts by classes."""


@dataclass(frozen=True)
class Discovery:
    concepts: Concepts
    outputs: Floats
    """With many classes, `run` overwrites them: a copy would be too large."""
    outcomes: Outcomes
    scan: Scan
    alpha: float
    tolerance: float
    is_expected: Callable[[int, int], bool]
    """Takes a concept's column and a class."""

    def run(self) -> Discovered:
        causes: list[Cause] = []
        removed = removed_as_expected = np.zeros((len(self.outputs), 0))
        p = None
        while True:
            step = _Step(self, removed, removed_as_expected, causes)
            p = step.p if p is None else p
            found, regressors = step.strongest()
            if not found or len(causes) >= MOST_CAUSES:
                return Discovered(causes, step.left_out, exhausted=not found, p=p)
            del step  # Its tables must go before the next round makes its own.
            causes += found
            removed = np.column_stack([removed, *regressors])
            if self.all_expected(found[:1]):
                removed_as_expected = np.column_stack([removed_as_expected, *regressors])

    def all_expected(self, causes: list[Cause]) -> bool:
        """Such a cause holds no rule, so it must take nothing else with it."""
        return all(
            c.concept is not None and not c.lacking and self.is_expected(c.concept, c.class_index)
            for c in causes
        )


class _Step:
    """One round, on what the earlier causes leave unexplained."""

    def __init__(
        self, search: Discovery, removed: Floats, removed_as_expected: Floats, earlier: list[Cause]
    ) -> None:
        self.search, self.concepts, self.labels = search, search.concepts, search.outcomes.labels
        self.scores = regress_out(self.concepts.scores, removed, self.labels)
        in_place = are_many(search.outputs.shape[1])
        self.outputs = regress_out(search.outputs, removed, self.labels, in_place=in_place)
        spent = removed.shape[1]
        self.z, self.p = search.scan.test(scores=self.scores, outputs=self.outputs, spent=spent)
        self.significant = self.p.min(axis=1) <= search.alpha
        # A word that mostly follows an earlier cause would only name that cause again.
        self.lengths = np.sqrt(squares(self.scores))
        before = lengths_left(self.concepts.scores, removed_as_expected, self.labels)
        self.fresh = self.lengths > _ECHO * before
        self.strength = np.abs(self.z).max(axis=1)
        self.fresh[[cause.concept for cause in earlier if cause.concept is not None]] = False
        self.left_out = self._asked = 0
        self._harmless: list[int] = []
        self._splits: dict[int, Split] = {}
        self._is_grounded: dict[int, bool] = {}

    def strongest(self) -> tuple[list[Cause], list[Floats]]:
        order = np.argsort(-self.strength[self.significant])
        leads = np.flatnonzero(self.significant)[order].tolist()
        tried: set[int] = set()
        for lead in leads:
            for name in [*self._names(lead), *([lead] if self._may_name(lead) else [])]:
                if name not in tried:
                    tried.add(name)
                    if causes := list(self._causes(name)):
                        return self._described(causes, name)
        for lead in leads[:_MOST_UNNAMED_TRIES]:
            if causes := [c for c in self._causes(lead) if self._beyond_doubt(c)]:
                return self._described([replace(c, concept=None) for c in causes], lead)
        self.left_out = len(leads)
        return [], []

    def _related(self, concept: int) -> Floats:
        """The correlation of every concept's scores with those of one."""
        if self._asked < _MOST_ASKED_SINGLY:
            self._asked += 1
            products = self.scores[:, concept].copy() @ self.scores
        else:
            products = self._products[concept]
        return np.asarray(products / np.maximum(self.lengths * self.lengths[concept], 1e-9))

    @cached_property
    def _products(self) -> Floats:
        return self.scores.T @ self.scores

    def _ends(self, concept: int) -> tuple[Bools, Bools]:
        """The tenth of the images that score highest, and lowest."""
        scores = self.scores[:, concept].copy()
        low, high = np.quantile(scores, [0.1, 0.9])
        return scores >= high, scores <= low

    def _may_name(self, concept: int) -> bool:
        return self.concepts.measured_by[concept] == concept and self._grounded(concept)

    def _grounded(self, concept: int) -> bool:
        if concept not in self._is_grounded:
            self._is_grounded[concept] = (
                bool(self.fresh[concept])
                and self.concepts.may_be_detectable(concept, self.labels)
                and self.concepts.detectable(concept, self._split(concept), self.labels)
            )
        return self._is_grounded[concept]

    def _fit(self, lead: int, related: Floats) -> Floats:
        """How well each word describes one end of the lead's range against the other.

        The strongest correlate is often only a neighbour of the true concept. The true one moves
        the furthest, and is high on those images.
        """
        column = np.abs(self.z[lead]).argmax()
        movement = np.abs(self.z[:, column] * related) * self.lengths / np.sqrt(len(self.labels))
        fits = (self.p[:, column] <= self.search.alpha) & self.fresh & ~self.concepts.from_pixels
        fits &= related * np.sign(self.z[:, column] * self.z[lead, column]) >= 0.3
        # A word for a whole-image property counts only when its measure agrees.
        fits &= self.significant[self.concepts.measured_by]
        fits &= self.concepts.highest >= PLAUSIBLE
        level = np.zeros(len(fits))
        if fits.any():
            for rows, words in zip(self._ends(lead), (related > 0, related <= 0), strict=True):
                if (fits & words).any():
                    sums = sparse.csr_array(rows[None], dtype=np.float32) @ self.concepts.scores
                    level[fits & words] = sums[0, fits & words] / rows.sum()
        return np.asarray(np.where(level >= PLAUSIBLE, movement * level.clip(max=PLAINLY_SHOWN), 0))

    def _names(self, lead: int) -> list[int]:
        """What to call the images that the lead picks out, the best name first."""
        related = self._related(lead)
        fit, near = self._fit(lead, related), self.strength >= _NEARLY * self.strength[lead]
        measured = self.significant & self.fresh & self.concepts.from_pixels
        measured &= near & (np.abs(related) >= RELATED)
        measures = sorted(map(int, np.flatnonzero(measured)), key=self._oddness)[-1:]
        if not fit.any():
            return measures
        word = int(fit.argmax())
        if (measure := int(self.concepts.measured_by[word])) != word:
            return [measure] if self.fresh[measure] else measures
        # A pasted object changes colour and sharpness too, but it is the better name.
        return [word, *measures] if near[word] and self._grounded(word) else [*measures, word]

    def _oddness(self, measure: int) -> tuple[float, float]:
        """Prefers the measure that splits most cleanly, and of its two ends the unusual one."""
        split = self._split(measure)
        return round(split.separation, 1), self.concepts.level(measure, split.shown)

    def _split(self, concept: int) -> Split:
        if concept not in self._splits:
            if len(self._splits) >= _MOST_SPLITS_KEPT:
                del self._splits[next(iter(self._splits))]
            self._splits[concept] = self.concepts.split(concept, self.labels, self.scores)
        return self._splits[concept]

    def _causes(self, concept: int) -> Iterator[Cause]:
        """The class that it favours most, then others until one holds the `shortcuts` rule."""
        columns, is_first = self._columns(concept), True
        for start in range(0, len(columns), FEW_CLASSES):
            for cause in self._ranked(concept, columns[start : start + FEW_CLASSES]):
                is_large = cause.effect.high > self.search.tolerance
                if is_first or (is_large and not cause.lacking):
                    yield cause
                    if is_large and not self.search.all_expected([cause]):
                        return
                is_first = False

    def _columns(self, concept: int) -> Ints:
        """The classes to measure it for. Of many, those with the largest effects come first, and
        those that cannot give a cause are left out."""
        columns = np.flatnonzero(self.p[concept] <= self.search.alpha)
        if not are_many(len(columns)):
            return columns
        split, outcomes = self._split(concept), self.search.outcomes
        splits = (split, self.concepts.clearest(concept, split, self.labels, self.scores))
        sizes = np.vstack([effect_sizes(split=s, outcomes=outcomes) for s in splits if s])
        falls = self.z[concept] < 0
        size = np.maximum(sizes, -sizes * falls).max(axis=0)
        # An effect's interval lies on both sides of its size.
        if self._grounded(concept) or self.concepts.from_pixels[concept]:
            possible = (size > _least_effect(self.search.tolerance) - 1e-9) | (
                ~falls & self._grounded(concept)
            )
        else:
            possible = size > self.search.tolerance - 1e-9
        columns = columns[possible[columns]]
        return np.asarray(columns[np.argsort(-size[columns], kind="stable")])

    def _ranked(self, concept: int, columns: Ints) -> list[Cause]:
        found = []
        for column in columns.tolist():
            # Outputs can move one way in most images while decisions flip the other way.
            falls = self.z[concept, column] < 0
            cause = self._cause(concept, column, lacking=False)
            if cause and (not falls or cause.status == "confirmed"):
                found.append(cause)
            # With two classes, an absence is the mirror image of the other class's finding.
            if falls and len(self.search.outcomes.classes) > 2:
                cause = self._cause(concept, column, lacking=True)
                found += [cause] if cause and cause.status == "confirmed" else []
        # What one class gains the others lose, so an absence must be the clearly larger effect.
        return sorted(found, key=lambda cause: 0.15 * cause.lacking - cause.effect.low)

    def _cause(self, concept: int, column: int, *, lacking: bool) -> Cause | None:
        outcomes, tolerance = self.search.outcomes, self.search.tolerance
        class_index = int(outcomes.classes[column])
        split, effect = self.concepts.effect(
            concept,
            self._split(concept),
            class_index=class_index,
            outcomes=outcomes,
            lacking=lacking,
            scores=self.scores,
        )
        if effect.estimate.value is None:  # a handful of images, which nothing can judge
            return None
        p, trait = float(self.p[concept, column]), self.scores[:, concept].copy()
        cause = Cause(concept, class_index, split, effect, p, "confirmed", trait, lacking=lacking)
        if is_confirmed(effect, tolerance):
            # A word must be seen, and a measure must vary, unless the effect is beyond doubt.
            shown, absent = (self.concepts.level(concept, s) for s in (split.shown, split.absent))
            varies = abs(shown - absent) >= _VISIBLE_STEP
            if (varies and self.concepts.from_pixels[concept]) or self._grounded(concept):
                return cause
            if not self._beyond_doubt(cause):
                return None
            return cause if varies else replace(cause, concept=None)
        if self.z[concept, column] < 0 or not self._grounded(concept):
            return None
        if effect.high <= tolerance:
            self._harmless.append(concept)
            return None
        return None if self._follows_harmless(concept) else replace(cause, status="inconclusive")

    def _beyond_doubt(self, cause: Cause) -> bool:
        """Any model follows something, so a pattern that no word fits must be sure and large."""
        if cause.effect.low > self.search.tolerance:
            return True
        if (
            cause.status != "confirmed"
            or (cause.effect.estimate.value or 0) <= self.search.tolerance
        ):
            return False
        output = self.outputs[:, self.search.outcomes.classes.searchsorted(cause.class_index)]
        own = self.labels == cause.class_index
        return any(
            abs(correlations(cause.trait[rows], output[rows]))
            >= max(_BEYOND_EMPTY_WORDS, _EMPTY_WORDS + 2 / np.sqrt(rows.sum()))
            for rows in (own, ~own, own | ~own)
            if rows.any()
        )

    def _rival(self, concept: int, related: Floats) -> list[Cause]:
        """An unrelated word that the images cannot tell from an expected one. Either may be what
        the model follows."""
        fit = self._fit(concept, related) * (related >= RELATED)
        for other in np.argsort(-fit)[:_MOST_WORDS].tolist():
            if fit[other] > 0.25 * fit.max() and self.concepts.likeness(concept, other) < KINDRED:
                causes = [c for c in self._causes(other) if c.status == "confirmed"]
                if causes and not self.search.all_expected(causes):
                    return causes
        return []

    def _follows_harmless(self, concept: int) -> bool:
        """Whether it only echoes a concept whose effect was just shown to be small."""
        return bool((np.abs(self._related(concept)[self._harmless]) >= _ECHO).any())

    def _described(self, causes: list[Cause], concept: int) -> tuple[list[Cause], list[Floats]]:
        """Add the cause's other words, and return what to remove before the next round."""
        split = causes[0].split
        regressors = [self.scores[:, concept].copy(), split.shown.astype(float) - split.absent]
        related = self._related(concept)
        if self.search.all_expected(causes):
            rival = self._rival(concept, related) if causes[0].status == "confirmed" else []
            return [*causes, *rival], regressors
        fit = self._fit(concept, related) * (np.abs(related) >= RELATED)
        ranked = [int(c) for c in np.argsort(-fit)[: 2 * _MOST_WORDS] if fit[c] > 0.5 * fit.max()]
        words = [c for c in ranked if related[c] >= _ECHO and c != concept][:_MOST_WORDS]
        contrast = next((c for c in ranked if related[c] < 0), None)
        echoes = np.abs(related) >= _ECHO
        regressors.append(self.scores @ (np.sign(related) * echoes))
        return [replace(cause, words=words, contrast=contrast) for cause in causes], regressors
