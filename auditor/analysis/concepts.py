"""Candidate concepts, each audit image's score for each, and whether any image shows one."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from auditor.analysis.association import centre, correlations
from auditor.analysis.effects import Effect, Outcomes, measure_effect
from auditor.analysis.presence import Split, split_images
from auditor.arrays import Bools, Floats, Ints
from auditor.record.findings import Source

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
        return replace(
            self,
            items=[self.items[i] for i in kept],
            scores=self.scores[:, kept],
            vectors=self.vectors[kept],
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
        of: int,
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
            return side, measure_effect(split=side, of=of, outcomes=outcomes, rivals=rivals)

        usual = measure(split, rivals)
        if split.by_presence:
            return usual
        centred = centre((self.scores if scores is None else scores)[:, column], outcomes.labels)
        clearest = split.shown & (centred > np.quantile(centred, 1 - _RARE))
        if self.level(column, clearest) < CLEARLY_SHOWN:
            return usual
        rare = measure(Split(clearest, split.absent, 0.0), 2 * rivals)
        estimate, larger = usual[1].estimate, rare[1].estimate.value or 0.0
        if rare[1].low > max(estimate.value or 0, 0):
            return rare
        is_real = any((c.difference.low or 0) > 0 for c in rare[1].comparisons)
        if is_real and larger > usual[1].high:
            return usual[0], replace(
                usual[1], estimate=estimate.model_copy(update={"high": larger})
            )
        return usual

    def likeness(self, first: int, second: int) -> float:
        """Of two concepts' meanings, whatever the images show: the cosine of their directions."""
        return float(correlations(self.vectors[first], self.vectors[second]))

    def level(self, column: int, rows: Bools) -> float:
        return float(self.scores[rows, column].mean()) if rows.any() else 0.0

    def detectable(self, column: int, split: Split, labels: Ints) -> bool:
        """Whether, within classes, some images clearly show it and others clearly do not.

        Any direction in the scorer's space splits the images somehow, even that of an empty word.
        """
        varied = np.isin(labels, np.intersect1d(labels[split.shown], labels[split.absent]))
        if not varied.any():
            return False
        shown = self.level(column, split.shown & varied)
        centred = centre(self.scores[:, column], labels)
        gap = centred[split.shown & varied].mean() - centred[split.absent & varied].mean()
        # Two clusters are evidence of their own, so less is asked of the level.
        sure = split.by_presence or self.from_pixels[column]
        return bool(shown >= (PLAUSIBLE if sure else CLEARLY_SHOWN) and gap >= CLEAR_GAP)
