"""Concepts that need an answer though the scan confirmed nothing about them.

A flagged keyword is one, and so is whatever is tied to a class.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from auditor.analyses.shortcuts.class_confounds import Ties
from auditor.analyses.shortcuts.concepts import KINDRED, PLAINLY_SHOWN, Concepts
from auditor.analyses.shortcuts.discovery import RELATED, STATUS_ORDER, Cause, is_confirmed
from auditor.analyses.shortcuts.effects import UNVARIED, Effect
from auditor.analyses.shortcuts.presence import Split
from auditor.arrays import Floats
from auditor.record.base import Estimate
from auditor.stats.association import correlations
from auditor.stats.within_classes import centre
from auditor.tasks.outcomes import Outcomes

_SYNONYM = 0.7
_MOST_BOUND_PER_CLASS = 3
MOST_OPEN = 300
"""Judging stops once so many classes have an open suspect."""


@dataclass(frozen=True)
class Settled:
    causes: list[Cause]
    """Those given, with more words and perhaps less certain, then the new ones."""
    unmeasured: list[int]
    """Flagged keywords that the scorer cannot see in these images."""
    unjudged: list[int]
    """Classes whose suspects were not reached."""


@dataclass(frozen=True)
class Suspects:
    concepts: Concepts
    outcomes: Outcomes
    ties: Ties
    p: Floats
    """The scan's, as concepts by `outcomes.classes`."""
    alpha: float
    tolerance: float
    is_expected: Callable[[int, int], bool]
    _known: dict[int, tuple[Split, Floats]] = field(default_factory=dict)

    def settle(self, causes: Sequence[Cause], by_class: Mapping[int, Sequence[int]]) -> Settled:
        """Classes are judged in the order of `by_class`."""
        settled = [self._doubted(cause) for cause in causes]
        judged: list[tuple[int, Cause | None]] = []
        unjudged, open_classes = [], 0
        for class_index, columns in by_class.items():
            if columns and open_classes >= MOST_OPEN:
                unjudged.append(class_index)
                continue
            found = [
                (column, self._judge(column, class_index)) for column in dict.fromkeys(columns)
            ]
            open_classes += any(cause and cause.status != "cleared" for _, cause in found)
            judged += found
        for cause in sorted((cause for _, cause in judged if cause), key=self._precedence):
            assert cause.concept is not None
            home = self._home(cause, settled)
            if home is None:
                settled.append(cause)
            elif settled[home].class_index == cause.class_index:
                settled[home] = replace(settled[home], words=[*settled[home].words, cause.concept])
        told = {column for cause in settled for column in (cause.concept, *cause.words)}
        unmeasured = [c for c, cause in judged if cause is None and c not in told]
        return Settled(settled, unmeasured, unjudged)

    def _doubted(self, cause: Cause) -> Cause:
        """A small effect proves nothing when the images hardly vary in the concept."""
        if cause.concept is None or cause.effect.high > self.tolerance:
            return cause
        if self.ties.find(cause.concept, cause.split) is None:
            return cause
        return replace(cause, status="inconclusive", effect=_UNMEASURABLE)

    def _judge(self, column: int, class_index: int) -> Cause | None:
        labels = self.outcomes.labels
        if column not in self._known:
            trait = centre(self.concepts.scores[:, column], labels)
            self._known[column] = self.concepts.split(column, labels), trait
        split, trait = self._known[column]
        p = float(self.p[column, self.outcomes.classes.searchsorted(class_index)])
        tie = self.ties.find(column, split, class_index=class_index)
        if tie and tie.visible and p > self.alpha:  # No effect could confirm it.
            return Cause(column, tie.to, tie.split, _UNMEASURABLE, p, "inconclusive", trait)
        split, effect = self.concepts.effect(
            column, split, class_index=class_index, outcomes=self.outcomes
        )
        detectable = self.concepts.detectable(column, split, labels)
        if detectable and p <= self.alpha and is_confirmed(effect, self.tolerance):
            return self._doubted(Cause(column, class_index, split, effect, p, "confirmed", trait))
        if tie and tie.visible:
            return Cause(column, tie.to, tie.split, _UNMEASURABLE, p, "inconclusive", trait)
        if not detectable or effect.estimate.value is None:
            return None
        cleared = effect.high <= self.tolerance and tie is None
        return Cause(
            column, class_index, split, effect, p, "cleared" if cleared else "inconclusive", trait
        )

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
        expected = self.is_expected(cause.concept, cause.class_index)
        bound = []
        # With more classes, a concept tied to one is no mirror of another's finding.
        may_mirror = len(self.outcomes.classes) == 2 or cause.effect is not _UNMEASURABLE
        for position, other in enumerate(settled):
            if other.concept is None or not (may_mirror or other.class_index == cause.class_index):
                continue
            if other.class_index == cause.class_index and other.concept == cause.concept:
                return position
            meaning = self.concepts.likeness(cause.concept, other.concept)
            # An expected finding holds no rule, so it may take in nothing but its own synonyms.
            hides = self.is_expected(other.concept, other.class_index) and not expected
            # Nor may one that is known to be small take in one that could be large.
            if other.effect.high <= self.tolerance < cause.effect.high:
                continue
            if other.class_index == cause.class_index and meaning >= _SYNONYM:
                return position
            if hides:
                continue
            if cause.effect is not _UNMEASURABLE or other.effect is not _UNMEASURABLE:
                together = float(correlations(cause.trait, other.trait))
                mirror = other.class_index != cause.class_index and together <= -RELATED
                if mirror or (other.class_index == cause.class_index and together >= RELATED):
                    return position
            elif other.class_index == cause.class_index:
                if meaning >= KINDRED:
                    return position
                bound.append(position)
        is_full = len(bound) >= _MOST_BOUND_PER_CLASS
        return bound[-1] if is_full and not self.concepts.from_pixels[cause.concept] else None


_UNMEASURABLE = Effect(Estimate.undefined(UNVARIED), [])
