"""Cases with the model's answers, and the measures of each class against all the others."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import repeat
from typing import Any, Self

import numpy as np

from auditor.arrays import Bools, Floats, Ints
from auditor.data.dataset import Lost
from auditor.record.base import Estimate
from auditor.record.performance import MEASURES, Case, Loss, Measure
from auditor.stats.calibration import calibration_error
from auditor.stats.intervals import renumber
from auditor.stats.measured import Measured
from auditor.stats.ranking import area_under_curve
from auditor.stats.rates import Cells, Rates
from auditor.tasks.interface import Problem
from auditor.tasks.scores import ranking_scores

NO_IMAGES = "The audit has no image of this class."
NEVER_GIVEN = "The model never gave this class."
_NO_OTHERS = "There is no image of any other class."
HARD_LABELS = "The model gives hard labels only, with no scores."
ONE_SIDED = "This figure is not measured for a detector here."
_ALWAYS_GIVEN = "The model gave this class for every image."

Figures = dict[Measure, Measured | str]
"""Text says why a figure is undefined."""


@dataclass(kw_only=True, eq=False)
class Answered:
    """Labels and predictions index `classes`. `log_probabilities` is None for hard labels."""

    labels: Ints
    predictions: Ints
    units: Ints
    classes: list[str]
    log_probabilities: Floats | None = None
    lost: Sequence[Lost] = ()
    case: Case = "image"
    figures: Callable[[], dict[str, Any]] = dict
    """As `Problem.figures`."""

    def __post_init__(self) -> None:
        self.labels = np.asarray(self.labels, np.int64)
        self.predictions = np.asarray(self.predictions, np.int64)
        self.units = renumber(self.units)

    @classmethod
    def of(cls, problem: Problem) -> "Answered":
        return cls(
            labels=problem.cases.labels,
            predictions=problem.answers.predictions,
            units=problem.cases.units,
            classes=problem.classes,
            log_probabilities=problem.answers.soft_scores,
            lost=problem.data.lost,
            case=problem.readout.case,
            figures=problem.figures,
        )

    def among(self, rows: Bools) -> Self:
        scores = self.log_probabilities
        return replace(
            self,
            labels=self.labels[rows],
            predictions=self.predictions[rows],
            units=self.units[rows],
            log_probabilities=None if scores is None else scores[rows],
            lost=(),
            figures=dict,
        )

    def losses(self, groups: Sequence[str | None] | None = None) -> list[Loss]:
        """Count the lost images by class or, given each one's group, by class and group."""
        counts = Counter[tuple[str | None, str | None, bool]]()
        for image, group in zip(
            self.lost, repeat(None) if groups is None else groups, strict=False
        ):
            if group or groups is None:
                name = self.classes[image.label] if isinstance(image.label, int) else None
                counts[name, group, image.overlapping] += 1
        return [
            Loss(
                class_=name,
                group=group,
                skipped=counts[name, group, False],
                overlapping=counts[name, group, True],
            )
            for name, group in sorted({key[:2] for key in counts}, key=str)
        ]

    @cached_property
    def _by_truth(self) -> Cells:
        return Cells(cells=np.zeros_like(self.labels), units=self.units, count=1)

    @cached_property
    def _by_answer(self) -> Cells:
        return Cells(cells=np.zeros_like(self.labels), units=self.units, count=1, by_answer=True)

    def measure(self, index: int) -> Figures:
        if self.case != "image":
            return dict.fromkeys(MEASURES, ONE_SIDED)
        truth, said = self.labels == index, self.predictions == index
        right = truth == said
        overlap = _rate(self._by_answer, right, truth | said, NO_IMAGES)
        return {
            "specificity": _rate(self._by_truth, right, ~truth, _NO_OTHERS),
            "npv": _rate(self._by_answer, right, ~said, _ALWAYS_GIVEN),
            "f1": overlap if isinstance(overlap, str) else overlap.as_f1(),
            **self._of_scores(truth, index),
        }

    def if_given(self, index: int, said: Bools) -> dict[str, Estimate]:
        """A class's four rates, were it given to just these images."""
        truth = self.labels == index
        right = truth == said
        rates = {
            "sensitivity": _rate(self._by_truth, right, truth, NO_IMAGES),
            "specificity": _rate(self._by_truth, right, ~truth, _NO_OTHERS),
            "ppv": _rate(self._by_answer, right, said, NEVER_GIVEN),
            "npv": _rate(self._by_answer, right, ~said, _ALWAYS_GIVEN),
        }
        return {name: estimate_of(rate) for name, rate in rates.items()}

    def precision(self, index: int) -> Estimate:
        if self.case != "image":
            return Estimate.undefined(ONE_SIDED)
        said = self.predictions == index
        return estimate_of(_rate(self._by_answer, self.labels == index, said, NEVER_GIVEN))

    def confidence_error(self, index: int | None = None) -> Estimate | None:
        """The calibration error of the chosen class, on all images or on those given one class.

        Many classes share out a timid or a bold model's error, so each one's own looks small.
        Of two classes, each has the whole of it.
        """
        if self.log_probabilities is None or self.log_probabilities.shape[1] <= 2:
            return None
        said = self.predictions
        rows = np.arange(len(said)) if index is None else np.flatnonzero(said == index)
        if not len(rows):
            return None
        return calibration_error(
            truth=self.labels[rows] == said[rows],
            probabilities=np.exp(self.log_probabilities[rows, said[rows]].astype(float)),
            units=renumber(self.units[rows]),
        ).estimate()

    def _of_scores(self, truth: Bools, index: int) -> Figures:
        if self.log_probabilities is None:
            return {"auc": HARD_LABELS, "calibration_error": HARD_LABELS}
        if not truth.any():
            return {"auc": NO_IMAGES, "calibration_error": NO_IMAGES}
        scores, units = self.log_probabilities[:, index].astype(float), self.units
        order = ranking_scores(log_probabilities=self.log_probabilities, class_index=index)
        return {
            "auc": _NO_OTHERS
            if truth.all()
            else area_under_curve(truth=truth, scores=order, units=units),
            "calibration_error": calibration_error(
                truth=truth, probabilities=np.exp(scores), units=units
            ),
        }


def estimates(figures: Figures) -> dict[str, Estimate]:
    return {name: estimate_of(figure) for name, figure in figures.items()}


def rate_figures(rates: Rates, empty: str) -> list[Measured | str]:
    cells = zip(rates.n, rates.value, rates.size, strict=True)
    return [Measured.rate(value, size) if n else empty for n, value, size in cells]


def _rate(images: Cells, hits: Bools, rows: Bools, empty: str) -> Measured | str:
    return rate_figures(images.rates(hits, rows), empty)[0]


def estimate_of(figure: Measured | str) -> Estimate:
    return Estimate.undefined(figure) if isinstance(figure, str) else figure.estimate()
