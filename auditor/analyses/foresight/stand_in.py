"""Made-up answers on the real labels, units and groups. They show how wide intervals will be."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import ndtri

from auditor.analyses.performance.answered import Answered, Figures
from auditor.analyses.performance.measures import measure_performance
from auditor.arrays import Bools, Ints
from auditor.record.base import Estimate, rewritten
from auditor.record.groups import Cell
from auditor.record.performance import MEASURES
from auditor.stats.calibration import calibration_error
from auditor.stats.intervals import bounded, renumber
from auditor.stats.ranking import area_under_curve
from auditor.stats.sampling import turns
from auditor.tasks.outcomes import units_by_class

_FURTHER = ("specificity", "npv", "f1", "auc", "calibration")
_UNREAD = "The rule does not read it."


def made_up_answers(
    *, labels: Ints, units: Ints, groups: list[Ints], classes: int, errors: float, even: bool
) -> Ints:
    """This share of each class's units is wrong, spread evenly over the groups.

    With `even`, a rare class gets no more false alarms than it has misses.
    """
    if not len(labels):
        return labels
    pieces = renumber(labels * (int(units.max()) + 1) + units)
    first = np.unique(pieces, return_index=True)[1]
    order = np.lexsort([column[first] for column in (*groups, labels)])
    turn = turns(labels[first][order])
    is_wrong = np.zeros(len(first), bool)
    is_wrong[order] = np.floor((turn + 1) * errors + 0.49) > np.floor(turn * errors + 0.49)
    wrong = np.flatnonzero(is_wrong[pieces])
    counts = np.bincount(labels[wrong], minlength=classes)
    if even:
        wrong = wrong[turns(labels[wrong]) < (counts.sum() - counts)[labels[wrong]]]
    wrong = wrong[np.argsort(labels[wrong], kind="stable")]
    # The wrong images swap their labels.
    swapped = np.roll(labels[wrong], np.bincount(labels[wrong]).max(initial=0))
    answers = labels.copy()
    answers[wrong] = np.where(swapped == labels[wrong], (swapped + 1) % classes, swapped)
    return answers


@dataclass(kw_only=True, eq=False)
class StandIn(Answered):
    """It measures only what one check reads, and makes up scores a class at a time, since a table
    of them would be the largest thing that an audit holds."""

    check: str
    errors: float

    @cached_property
    def _sizes(self) -> list[tuple[int, int]]:
        count = len(self.classes)
        images = np.bincount(self.labels, minlength=count).tolist()
        return [*zip(images, units_by_class(self.labels, self.units, count).tolist(), strict=True)]

    @cached_property
    def _by_size(self) -> dict[tuple[int, int], Figures]:
        """The stand-in treats classes alike, so those of one size have the same figures."""
        return {}

    def measure(self, index: int) -> Figures:
        if self.check not in _FURTHER:
            return dict.fromkeys(MEASURES, _UNREAD)
        if (size := self._sizes[index]) not in self._by_size:
            self._by_size[size] = super().measure(index)
        return self._by_size[size]

    def with_boxes(self) -> "StandIn":
        """For objects: as many boxes, which are false where those are missed."""
        rate = measure_performance(self).accuracy
        figures = dict.fromkeys(("precision", "f1", "average_precision"), rate)
        return replace(self, figures=lambda: figures)

    def confidence_error(self, index: int | None = None) -> Estimate | None:
        if self.check != "calibration" or len(self.classes) <= 2:
            return None
        rows = slice(None) if index is None else self.predictions == index
        if not len(right := self.labels[rows] == self.predictions[rows]):
            return None
        sure, units = np.full(len(right), 1 - self.errors), renumber(self.units[rows])
        return calibration_error(truth=right, probabilities=sure, units=units).estimate()

    def _of_scores(self, truth: Bools, index: int) -> Figures:
        figures: Figures = {"auc": _UNREAD, "calibration_error": _UNREAD}
        if self.check == "auc" and truth.any() and not truth.all():
            noise = np.random.default_rng(0).normal(size=int(self.units.max()) + 1)[self.units]
            lead = np.sqrt(2) * ndtri(1 - max(self.errors, 1e-6))
            scores = noise + lead * truth
            figures["auc"] = area_under_curve(truth=truth, scores=scores, units=self.units)
        if self.check == "calibration" and truth.any():
            said = (self.predictions == index).astype(int)
            sure = np.bincount(said, truth) / np.maximum(np.bincount(said), 1)
            figures["calibration_error"] = calibration_error(
                truth=truth, probabilities=sure[said], units=self.units
            )
        return figures


def centred(measured: Any, at: float) -> Any:
    """Move every figure to one value, with the margins that it has.

    Mistakes come whole, so a small class or group never has quite the share that was meant.
    """

    def moved(value: float, low: float, high: float) -> Estimate:
        return bounded(at, at - (value - low), at + (high - value))

    def change(part: Any) -> Any:
        match part:
            case Estimate(value=float(value), low=float(low), high=float(high)):
                return moved(value, low, high)
            case Cell(recall=float(value), low=float(low), high=float(high)):
                new = moved(value, low, high)
                return part.model_copy(update={"recall": at, "low": new.low, "high": new.high})
        return part

    return rewritten(measured, change)
