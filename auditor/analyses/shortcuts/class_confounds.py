"""Concepts that are tied to a class.

If a concept separates classes and hardly varies within them, no comparison can show whether the
model follows it. That is the usual case when the audit images were cut from the training source,
and calling it clear would be a false pass. A class is held against the class that shows the
concept least, not against all the rest, because several classes can share a tie.
"""

from dataclasses import dataclass

import numpy as np

from auditor.analyses.shortcuts.concepts import CLEAR_GAP, CLEARLY_SHOWN, PLAUSIBLE, Concepts
from auditor.analyses.shortcuts.effects import FEWEST_UNITS
from auditor.analyses.shortcuts.presence import Split, class_separation
from auditor.arrays import Floats, Ints
from auditor.stats.within_classes import centre, class_rows

# Areas under the ROC curve. From the first on, thirds of a class no longer mean with and without.
_SEPARATES, _SEPARATES_CLEARLY, _SEPARATES_FULLY = 0.8, 0.9, 0.98
_LEAST_LIFT, _LEAST_FAINT_LIFT = 1.2, 1.7
# What is asked of a concept that separates fully: a fainter word, or a smaller measured step.
_FAINT_LEVEL, _SMALL_STEP = 1.5, 0.25
# Fewer exceptions than this may be nothing but the scorer's mistakes.
_FEWEST_EXCEPTIONS = 0.1


@dataclass(frozen=True)
class Tie:
    to: int
    split: Split
    """That class's images, and those of the class that shows the concept least."""
    visible: bool
    """Whether the class really shows it, and does not merely score higher."""


class Ties:
    def __init__(self, concepts: Concepts, labels: Ints) -> None:
        self._concepts, self._labels = concepts, labels
        self._rows = class_rows(labels)
        self._classes = np.array(list(self._rows))
        self._means = np.stack([concepts.scores[rows].mean(axis=0) for rows in self._rows.values()])
        # A class of two images is the lowest by chance too often.
        sizes = np.array([len(rows) for rows in self._rows.values()])
        too_small = (sizes < FEWEST_UNITS) & ((sizes >= FEWEST_UNITS).sum() > 1)
        self._lowest = np.where(too_small[:, None], np.inf, self._means).argmin(axis=0)

    def find(self, column: int, split: Split, *, class_index: int | None = None) -> Tie | None:
        """Return a class that it is tied to, with too few exceptions: `class_index` if it is."""
        highest = int(self._classes[self._means[:, column].argmax()])
        for to in dict.fromkeys((class_index, highest)):
            if to is None or to not in self._rows or self._area(column, to) < _SEPARATES:
                continue
            level, lift = (values[column] for values in self._level_and_lift(to))
            if not self._has_exceptions(column, split, to, lift):
                lowest = self._classes[self._lowest[column]]
                is_measure = self._concepts.from_pixels[column]
                visible = lift >= _SMALL_STEP if is_measure else level >= PLAUSIBLE and lift >= 0.75
                return Tie(
                    to, Split(self._labels == to, self._labels == lowest, 0.0), bool(visible)
                )
        return None

    def marks_of(self, class_index: int, *, embeddings: Floats, anchors: Floats) -> list[int]:
        """What plainly marks a class out, beyond what the `anchors` (its name and expected words)
        explain. Each word found becomes an anchor too, so that its neighbours do not follow it."""
        concepts = self._concepts
        level, lift = self._level_and_lift(class_index)
        # Of a measure's two ends, only the one further from ordinary is reported.
        measures = concepts.from_pixels & (lift >= _SMALL_STEP) & (level >= lift / 2)
        words = ~concepts.from_pixels & (level >= _FAINT_LEVEL) & (lift >= _LEAST_LIFT)
        words &= concepts.measured_by == np.arange(len(lift))
        plain = np.where(concepts.from_pixels, lift >= CLEAR_GAP, level >= CLEARLY_SHOWN)
        plain |= concepts.marks  # A faint level is as plain as they get.
        needed = np.where(plain, _SEPARATES_CLEARLY, _SEPARATES_FULLY)
        found, columns = (
            [c for c in np.flatnonzero(kind).tolist() if self._area(c, class_index) >= needed[c]]
            for kind in (measures, words)
        )
        lowest = self._classes[self._lowest[columns]].tolist()
        centres = {c: embeddings[self._rows[c]].mean(axis=0) for c in {class_index, *lowest}}
        differences = np.array([centres[class_index] - centres[c] for c in lowest])
        open_ = np.ones(len(columns), dtype=bool)
        while open_.any():
            along = concepts.vectors[columns] @ np.linalg.pinv(anchors, 1e-3) @ anchors
            left = (lift[columns] - np.maximum((along * differences).sum(axis=1), 0)) * open_
            enough = left >= np.where(plain[columns], _LEAST_LIFT, _LEAST_FAINT_LIFT)
            if not enough.any():
                break
            best = int((left * enough).argmax())
            found.append(columns[best])
            anchors = np.vstack([anchors, concepts.vectors[columns[best]]])
            open_[best] = False
        return found

    def _level_and_lift(self, class_index: int) -> tuple[Floats, Floats]:
        level = self._means[self._classes.searchsorted(class_index)]
        return level, level - self._means[self._lowest, np.arange(len(level))]

    def _area(self, column: int, class_index: int) -> float:
        own, lowest = self._rows[class_index], self._rows[int(self._classes[self._lowest[column]])]
        scores = self._concepts.scores[np.concatenate([own, lowest]), column]
        return class_separation(scores=scores, members=np.arange(len(scores)) < len(own))

    def _has_exceptions(self, column: int, split: Split, to: int, lift: float) -> bool:
        if not split.by_presence:
            return False
        centred = centre(self._concepts.scores[:, column], self._labels)
        for rows in (self._rows[to], self._rows[int(self._classes[self._lowest[column]])]):
            shown, absent = rows[split.shown[rows]], rows[split.absent[rows]]
            if min(len(shown), len(absent)) < max(_FEWEST_EXCEPTIONS * len(rows), 1):
                continue
            # Clusters that lie closer together than the classes do are about something else.
            if centred[shown].mean() - centred[absent].mean() >= 0.9 * lift:
                return True
        return False
