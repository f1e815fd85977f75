"""Concepts that need an answer though the scan confirmed nothing about them.

A flagged keyword is one. So is whatever separates the classes: if it hardly varies within them,
no comparison can show whether the model follows it. That is the usual case when the audit images
were cut from the training source, and calling it clear would be a false pass.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from auditor.analysis.association import centre, correlations
from auditor.analysis.concepts import CLEAR_GAP, CLEARLY_SHOWN, PLAINLY_SHOWN, PLAUSIBLE, Concepts
from auditor.analysis.discovery import RELATED, STATUS_ORDER, Cause, is_confirmed
from auditor.analysis.effects import UNVARIED, Effect, Outcomes, measure_effect
from auditor.analysis.presence import Split, class_separation
from auditor.arrays import Floats
from auditor.record.base import Estimate

SEPARATES = 0.8
"""The area under the ROC curve at which thirds of a class no longer mean with and without."""
_SEPARATES_CLEARLY = 0.9
_LEAST_LIFT = 1.2
# Fewer exceptions than this may be nothing but the scorer's mistakes.
_FEWEST_EXCEPTIONS = 0.1
_SYNONYM, _KINDRED = 0.7, 0.4
_MOST_BOUND_PER_CLASS = 3


def bound_class(concepts: Concepts, column: int, split: Split, outcomes: Outcomes) -> int | None:
    """Return a class that the concept is tied to, with too few exceptions to compare."""
    scores, labels = concepts.scores[:, column], outcomes.labels
    classes, counts = np.unique(labels, return_counts=True)
    means = np.bincount(labels, scores)[classes] / counts
    highest = int(classes[means.argmax()])
    if class_separation(scores=scores, members=labels == highest) < SEPARATES:
        return None
    if not split.by_presence:
        return highest
    own, centred = labels == highest, centre(scores, labels)
    for rows in (own, ~own):
        shown, absent = split.shown & rows, split.absent & rows
        if min(shown.sum(), absent.sum()) < max(_FEWEST_EXCEPTIONS * rows.sum(), 1):
            continue
        # Clusters that lie closer together than the classes do are about something else.
        gap = centred[shown].mean() - centred[absent].mean()
        if gap >= 0.9 * (scores[own].mean() - scores[~own].mean()):
            return None
    return highest


def separating_concepts(
    *, concepts: Concepts, outcomes: Outcomes, embeddings: Floats, of: int, anchors: Floats
) -> list[int]:
    """What plainly marks a class out, beyond what the `anchors` (names, expected words) explain.

    Each word found becomes an anchor too, so that its neighbours do not follow it.
    """
    members = outcomes.labels == of
    if members.all():
        return []
    level = concepts.scores[members].mean(axis=0)
    lift = level - concepts.scores[~members].mean(axis=0)
    words = ~concepts.from_pixels & (level >= CLEARLY_SHOWN) & (lift >= _LEAST_LIFT)
    # Of a measure's two ends, only the one further from ordinary is reported.
    measures = concepts.from_pixels & (lift >= CLEAR_GAP) & (level >= lift / 2)
    columns = np.flatnonzero((words | measures) & (concepts.measured_by == np.arange(len(lift))))
    area = class_separation(scores=concepts.scores[:, columns], members=members)
    columns = columns[area >= _SEPARATES_CLEARLY]

    found: list[int] = columns[measures[columns]].tolist()
    columns = columns[words[columns]]
    difference = embeddings[members].mean(axis=0) - embeddings[~members].mean(axis=0)
    while len(columns):
        explained = np.linalg.pinv(anchors, 1e-3) @ (anchors @ difference)
        left = lift[columns] - np.maximum(concepts.vectors[columns] @ explained, 0)
        if left.max() < _LEAST_LIFT:
            break
        found.append(int(columns[left.argmax()]))
        anchors = np.vstack([anchors, concepts.vectors[found[-1]]])
        columns = columns[columns != found[-1]]
    return found


@dataclass(frozen=True)
class Settled:
    causes: list[Cause]
    """Those given, with more words and perhaps less certain, then the new ones."""
    unmeasured: list[int]
    """Flagged keywords that the scorer cannot see in these images."""


@dataclass(frozen=True)
class Suspects:
    concepts: Concepts
    outcomes: Outcomes
    p: Floats
    """The scan's, as concepts by `outcomes.classes`."""
    alpha: float
    tolerance: float
    is_expected: Callable[[int, int], bool]

    def settle(self, causes: Sequence[Cause], by_class: Mapping[int, Sequence[int]]) -> Settled:
        settled = [self._doubted(cause) for cause in causes]
        judged = [
            (column, self._judge(column, of))
            for of, columns in by_class.items()
            for column in dict.fromkeys(columns)
        ]
        for cause in sorted((cause for _, cause in judged if cause), key=self._precedence):
            assert cause.concept is not None
            home = self._home(cause, settled)
            if home is None:
                settled.append(cause)
            elif settled[home].of == cause.of:
                settled[home] = replace(settled[home], words=[*settled[home].words, cause.concept])
        return Settled(settled, [column for column, cause in judged if cause is None])

    def _doubted(self, cause: Cause) -> Cause:
        """A small effect proves nothing when the images hardly vary in the concept."""
        if cause.concept is None or cause.effect.high > self.tolerance:
            return cause
        if bound_class(self.concepts, cause.concept, cause.split, self.outcomes) is None:
            return cause
        return replace(cause, status="inconclusive", effect=_UNMEASURABLE)

    def _judge(self, column: int, of: int) -> Cause | None:
        labels, scores = self.outcomes.labels, self.concepts.scores[:, column]
        split, trait = self.concepts.split(column, labels), centre(scores, labels)
        p = float(self.p[column, self.outcomes.classes.searchsorted(of)])
        bound_to = bound_class(self.concepts, column, split, self.outcomes)
        effect = measure_effect(split=split, of=of, outcomes=self.outcomes)
        detectable = self.concepts.detectable(column, split, labels)
        if detectable and p <= self.alpha and is_confirmed(effect, self.tolerance):
            return self._doubted(Cause(column, of, split, effect, p, "confirmed", trait))
        if bound_to is not None and self._visible(column, bound_to):
            by_class = Split(labels == bound_to, labels != bound_to, 0.0)
            return Cause(column, bound_to, by_class, _UNMEASURABLE, p, "inconclusive", trait)
        if not detectable or effect.estimate.value is None:
            return None
        cleared = effect.high <= self.tolerance and bound_to is None
        return Cause(column, of, split, effect, p, "cleared" if cleared else "inconclusive", trait)

    def _visible(self, column: int, of: int) -> bool:
        members = self.outcomes.labels == of
        level = self.concepts.level(column, members)
        lift = level - self.concepts.level(column, ~members)
        return (level >= PLAUSIBLE or bool(self.concepts.from_pixels[column])) and lift >= 0.75

    def _precedence(self, cause: Cause) -> tuple[int, bool, float]:
        """A cleared word can join an open finding, never the reverse; the best name comes first."""
        assert cause.concept is not None
        level = self.concepts.level(cause.concept, cause.split.shown)
        lift = level - self.concepts.level(cause.concept, cause.split.absent)
        fit = lift * min(level, PLAINLY_SHOWN)
        return STATUS_ORDER.index(cause.status), cause.effect is not _UNMEASURABLE, -fit

    def _home(self, cause: Cause, settled: Sequence[Cause]) -> int | None:
        """Return the position of a finding that already tells of this cause."""
        assert cause.concept is not None
        expected = self.is_expected(cause.concept, cause.of)
        bound = []
        for position, other in enumerate(settled):
            if other.concept is None:
                continue
            if other.of == cause.of and other.concept == cause.concept:
                return position
            meaning = _cosine(*self.concepts.vectors[[cause.concept, other.concept]])
            # An expected finding holds no rule, so it may take in nothing but its own synonyms.
            hides = self.is_expected(other.concept, other.of) and not expected
            # Nor may one that is known to be small take in one that could be large.
            if other.effect.high <= self.tolerance < cause.effect.high:
                continue
            if other.of == cause.of and meaning >= _SYNONYM:
                return position
            if hides:
                continue
            if cause.effect is not _UNMEASURABLE or other.effect is not _UNMEASURABLE:
                together = float(correlations(cause.trait, other.trait))
                # With more classes, a concept tied to one is no mirror of another's finding.
                may_mirror = len(self.outcomes.classes) == 2 or cause.effect is not _UNMEASURABLE
                mirror = may_mirror and other.of != cause.of and together <= -RELATED
                if mirror or (other.of == cause.of and together >= RELATED):
                    return position
            elif other.of == cause.of:
                if meaning >= _KINDRED:
                    return position
                bound.append(position)
        is_full = len(bound) >= _MOST_BOUND_PER_CLASS
        return bound[-1] if is_full and not self.concepts.from_pixels[cause.concept] else None


_UNMEASURABLE = Effect(Estimate.undefined(UNVARIED), [])


def _cosine(first: Floats, second: Floats) -> float:
    return float(correlations(first, second))
