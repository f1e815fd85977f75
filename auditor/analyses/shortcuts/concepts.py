"""Candidate concepts, each audit image's score for each, and whether any image shows one."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from auditor.analyses.shortcuts.effects import Effect, measure_effect
from auditor.analyses.shortcuts.presence import Split, split_images
from auditor.arrays import Bools, Floats, Ints
from auditor.record.findings import Source
from auditor.stats.association import correlations
from auditor.stats.within_classes import centre
from auditor.tasks.outcomes import Outcomes

# A word's score is in standard deviations of the whole vocabulary on one image.
PLAUSIBLE = 1.25
"""Below this, the images do not show the word, and it may not name a finding."""
CLEARLY_SHOWN = 2.0
PLAINLY_SHOWN = 2.5
"""In choosing a name, a level past this does not outweigh a larger difference."""
CLEAR_GAP = 1.5
"""Between images with and without. Thirds of a word that no image shows differ by about 1."""
KINDRED = 0.4
"""The likeness from which two words are about the same kind of thing."""
_RARE = 0.05
_CELLS_AT_ONCE = 10_000_000


@dataclass(frozen=True)
class Concept:
    name: str
    sources: tuple[Source, ...]
    kind: str = ""
    clause: str | None = None
    """For a pixel property: completes "more often when ..."."""
    synonyms: tuple[str, ...] = ()

    @property
    def from_pixels(self) -> bool:
        return "pixels" in self.sources

    @property
    def is_mark(self) -> bool:
        """Text and marks are never what a picture is mainly of, so they score low even when they
        are plainly there."""
        return self.kind == "marks"

    @property
    def head_start(self) -> float:
        """Added to each of its scores. This moves only its level, and no correlation."""
        return 1.0 if self.is_mark else 0.0


@dataclass(frozen=True)
class Concepts:
    items: list[Concept]
    scores: Floats
    """Images by concepts. A pixel property is 0 on an ordinary photo."""
    vectors: Floats
    """Concepts by the scorer's features: the direction of each, or of a pixel property's name."""

    @cached_property
    def from_pixels(self) -> Bools:
        return np.array([item.from_pixels for item in self.items], dtype=bool)

    @cached_property
    def highest(self) -> Floats:
        return np.asarray(self.scores.max(axis=0))

    @cached_property
    def marks(self) -> Bools:
        return np.array([item.is_mark for item in self.items], dtype=bool)

    @cached_property
    def columns(self) -> dict[str, int]:
        """By name. A word for a whole-image property leads to its measure."""
        aliases = {word: i for i, item in enumerate(self.items) for word in item.synonyms}
        return {item.name: i for i, item in enumerate(self.items)} | aliases

    @cached_property
    def measured_by(self) -> Ints:
        """Each concept's own column or, for a word such as `blurry`, that of its pixel measure."""
        return np.array([self.columns[item.name] for item in self.items], dtype=int)

    def without(self, names: set[str]) -> "Concepts":
        kept = [i for i, item in enumerate(self.items) if item.name not in names]
        if len(kept) == len(self.items):
            return self
        return replace(
            self,
            items=[self.items[i] for i in kept],
            scores=self.scores.take(kept, axis=1),
            vectors=self.vectors[kept],
        )

    def count_shown(self) -> int:
        """How many concepts are clearly shown by some of the images."""
        parts = np.array_split(self.scores, self.scores.size // _CELLS_AT_ONCE + 1, axis=1)
        return sum(
            int((np.quantile(part.T.copy(), 1 - _RARE, axis=1) >= CLEARLY_SHOWN).sum())
            for part in parts
        )

    def split(self, column: int, labels: Ints, scores: Floats | None = None) -> Split:
        """`scores` stands in for the concepts' own, once other causes are taken out of them."""
        split = split_images(
            scores=(self.scores if scores is None else scores)[:, column],
            labels=labels,
            least_gap=0.0 if self.from_pixels[column] else CLEAR_GAP,
        )
        if split.by_presence or self.from_pixels[column]:
            return split
        # In a class that never shows the word, thirds would split on noise and dilute the effect.
        top = np.bincount(labels, self.scores[:, column] * split.shown)
        showing = (top > PLAUSIBLE * np.bincount(labels, split.shown))[labels]
        if not showing.any():
            return split
        return Split(split.shown & showing, split.absent | ~showing, 0.0)

    def effect(
        self,
        column: int,
        split: Split,
        *,
        class_index: int,
        outcomes: Outcomes,
        lacking: bool = False,
        rivals: int = 1,
        scores: Floats | None = None,
    ) -> tuple[Split, Effect]:
        """Return the split that was used, and the effect of the concept or of `lacking` it.

        A rare, faint concept forms no cluster, and thirds dilute it. So its clearest images are
        tried too, and used when their effect is surely the larger. If it only may be, the interval
        is stretched to reach it.
        """

        def measure(split: Split, rivals: int) -> tuple[Split, Effect]:
            side = split.reversed() if lacking else split
            return side, measure_effect(
                split=side, class_index=class_index, outcomes=outcomes, rivals=rivals
            )

        usual = measure(split, rivals)
        clearest = self.clearest(column, split, outcomes.labels, scores)
        if clearest is None:
            return usual
        rare = measure(clearest, 2 * rivals)
        estimate, larger = usual[1].estimate, rare[1].estimate.value or 0.0
        if rare[1].low > max(estimate.value or 0, 0):
            return rare
        is_real = any((c.difference.low or 0) > 0 for c in rare[1].comparisons)
        if is_real and larger > usual[1].high:
            return usual[0], replace(
                usual[1], estimate=estimate.model_copy(update={"high": larger})
            )
        return usual

    def clearest(
        self, column: int, split: Split, labels: Ints, scores: Floats | None = None
    ) -> Split | None:
        """For a split by thirds: the few images that clearly show the concept, if any do."""
        if split.by_presence:
            return None
        centred = centre((self.scores if scores is None else scores)[:, column], labels)
        rows = split.shown & (centred > np.quantile(centred, 1 - _RARE))
        return Split(rows, split.absent, 0.0) if self.level(column, rows) >= CLEARLY_SHOWN else None

    def likeness(self, first: int, second: int) -> float:
        """Of two concepts' meanings, whatever the images show: the cosine of their directions."""
        return float(correlations(self.vectors[first], self.vectors[second]))

    def level(self, column: int, rows: Bools) -> float:
        return float(self.scores[rows, column].mean()) if rows.any() else 0.0

    def may_be_detectable(self, column: int, labels: Ints) -> bool:
        """False where no split could make it `detectable`. It is far quicker than splitting."""
        if self.highest[column] < PLAUSIBLE:
            return False
        return bool(np.ptp(centre(self.scores[:, column], labels)) >= CLEAR_GAP)

    def detectable(self, column: int, split: Split, labels: Ints) -> bool:
        """Whether, within classes, some images clearly show it and others clearly do not.

        Any direction in the scorer's space splits the images somehow, even that of an empty word.
        """
        varied = split.varies(labels)
        if not varied.any():
            return False
        shown = self.level(column, split.shown & varied)
        centred = centre(self.scores[:, column], labels)
        gap = centred[split.shown & varied].mean() - centred[split.absent & varied].mean()
        # Two clusters are evidence of their own, so less is asked of the level.
        sure = split.by_presence or self.from_pixels[column]
        return bool(shown >= (PLAUSIBLE if sure else CLEARLY_SHOWN) and gap >= CLEAR_GAP)
