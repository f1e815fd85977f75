"""The figures of a detector's class that rest on both its objects and its boxes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from auditor.arrays import Bools, Ints
from auditor.data.boxes.types import Objects
from auditor.record.base import Estimate
from auditor.record.performance import (
    BOX_ERRORS,
    FEWEST_FOR_A_CURVE,
    BoxFigures,
    BoxPoint,
    ErrorCount,
)
from auditor.stats.average_precision import Ranked
from auditor.stats.counts import per_image
from auditor.stats.influence import RECALLS
from auditor.stats.measured import Measured
from auditor.stats.rates import Cells
from auditor.stats.within_classes import class_rows
from auditor.tasks.detection.matching import Matches, overlaps

NO_OBJECTS = "The audit has no object of this class."
_NO_BOXES = "The model drew no box of this class with a score that reaches its threshold."
NEAR = 0.1
"""A false box that overlaps an object this much is badly placed, as in TIDE."""
_THRESHOLDS = [n / 10 for n in range(1, 10)]


@dataclass(frozen=True)
class Shipped:
    """One class's matches at the threshold from which its boxes ship."""

    matches: Matches
    threshold: float
    iou: float
    truth: Sequence[Objects]
    units: Ints
    """Of each image, like `truth`."""

    @cached_property
    def found(self) -> Bools:
        """By object. Boxes are matched from the highest score down, so lower ones take nothing."""
        return self.matches.found_from >= self.threshold

    @cached_property
    def rows(self) -> Ints:
        """Of the boxes that ship and count."""
        return np.flatnonzero((self.matches.scores >= self.threshold) & self.matches.counted[-1])

    @cached_property
    def right(self) -> Bools:
        """By `rows`."""
        return np.asarray(self.matches.hits[-1, self.rows])

    def figures(self) -> dict[str, Any]:
        """Fields of `ClassPerformance`."""
        objects = self.units[self.matches.objects.images]
        boxes, missed = self.units[self.matches.boxes.images[self.rows]], objects[~self.found]
        shared = _rate(np.append(self.right, np.zeros(len(missed), bool)), np.append(boxes, missed))
        f1 = shared and shared.as_f1()
        order = np.argsort(-self.matches.scores, kind="stable")
        hits, counted = self.matches.hits[:, order], self.matches.counted[:, order]
        units, value = self.units[self.matches.boxes.images[order]], self.matches.average_precision
        average = (
            None
            if value is None
            else Ranked(hits[:-1], counted[:-1], units, objects).bounded(value)
        )
        curve, others = [], []
        if len(objects) >= FEWEST_FOR_A_CURVE:
            own = Ranked(hits[-1:], counted[-1:], units, objects)
            (best,) = own.precisions(np.ones(len(units), dtype=bool), len(objects))
            curve = [*map(tuple, np.c_[RECALLS, best][::5].round(3).tolist())]
            lowest = self.matches.scores.min(initial=1)
            others = [t for t in _THRESHOLDS if t >= lowest and t != self.threshold]
        false, kinds = boxes[~self.right], self.kinds
        errors = {kind: false[kinds == n] for n, kind in enumerate(BOX_ERRORS)}
        errors["missed"] = missed
        return {
            "predicted": len(boxes),
            "precision": _estimate(_rate(self.right, boxes), _NO_BOXES),
            "f1": _estimate(f1, NO_OBJECTS),
            "average_precision": _estimate(average, NO_OBJECTS),
            "boxes": BoxFigures(
                threshold=self.threshold,
                images=len(self.units),
                false_boxes=self._count(false),
                errors={kind: self._count(own) for kind, own in errors.items()},
                curve=curve,
                other_thresholds=[replace(self, threshold=t)._point() for t in others],
            ),
        }

    def _point(self) -> BoxPoint:
        objects = self.units[self.matches.objects.images]
        boxes = self.units[self.matches.boxes.images[self.rows]]
        return BoxPoint(
            threshold=self.threshold,
            recall=_estimate(_rate(self.found, objects), NO_OBJECTS),
            precision=_estimate(_rate(self.right, boxes), _NO_BOXES),
            false_boxes=self._count(boxes[~self.right]).per_image,
        )

    def _count(self, units: Ints) -> ErrorCount:
        rate = per_image(units_of_things=units, units_of_images=self.units)
        return ErrorCount(n=len(units), per_image=rate)

    @cached_property
    def kinds(self) -> Ints:
        """Of each false box, as a position in `BoxError`."""
        false = self.matches.boxes.take(self.rows[~self.right])
        own, other = np.zeros((2, len(false.images)))
        for image, rows in class_rows(false.images).items():
            objects = self.truth[image]
            table = overlaps(false.bounds[rows], objects.bounds)
            is_own = objects.classes == false.classes[0]
            own[rows], other[rows] = (table[:, s].max(axis=1, initial=0) for s in (is_own, ~is_own))
        tests = {
            "duplicate": own >= self.iou,
            "wrong_class": other >= self.iou,
            "badly_placed": own >= NEAR,
        }
        index = BOX_ERRORS.index
        return np.select([*tests.values()], [*map(index, tests)], index("background"))


def _rate(hits: Bools, units: Ints) -> Measured | None:
    if not len(hits):
        return None
    rates = Cells(cells=np.zeros_like(units), units=units, count=1, by_answer=True).rates(hits)
    return Measured.rate(rates.value[0], rates.size[0])


def _estimate(figure: Measured | None, why_not: str) -> Estimate:
    return figure.estimate() if figure else Estimate.undefined(why_not)
