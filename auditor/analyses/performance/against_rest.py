"""Each class against all the others: the measures of a diagnostic test."""

from collections.abc import Iterable

import numpy as np

from auditor.arrays import Bools, Floats, Ints
from auditor.record.base import Estimate
from auditor.record.performance import Measure
from auditor.stats.calibration import calibration_error
from auditor.stats.intervals import renumber
from auditor.stats.measured import Measured
from auditor.stats.ranking import area_under_curve
from auditor.stats.rates import Cells
from auditor.tasks.scores import ranking_scores

NO_IMAGES = "The audit has no image of this class."
NEVER_GIVEN = "The model never gave this class."
_NO_OTHERS = "There is no image of any other class."
HARD_LABELS = "The model gives hard labels only, with no scores."
_ALWAYS_GIVEN = "The model gave this class for every image."

Figures = dict[Measure, Measured | str]
"""Text says why a figure is undefined."""


class AgainstRest:
    """Some images, and the model's answers. `log_probabilities` is None for hard labels."""

    def __init__(
        self, *, labels: Ints, predictions: Ints, units: Ints, log_probabilities: Floats | None
    ) -> None:
        self._labels, self._predictions, self._units = labels, predictions, renumber(units)
        self._log_probabilities = log_probabilities
        self._by_truth, self._by_answer = (
            Cells(cells=np.zeros(len(labels), np.int64), units=self._units, count=1, by_answer=flag)
            for flag in (False, True)
        )

    def measure(self, index: int) -> Figures:
        truth, said = self._labels == index, self._predictions == index
        right = truth == said
        # F1 rises with the share of hits among hits, misses and false alarms, which is a rate.
        overlap = _rate(self._by_answer, right, truth | said, NO_IMAGES)
        return {
            "specificity": _rate(self._by_truth, right, ~truth, _NO_OTHERS),
            "npv": _rate(self._by_answer, right, ~said, _ALWAYS_GIVEN),
            "f1": overlap if isinstance(overlap, str) else overlap.through(_f1),
            **self._of_scores(truth, index),
        }

    def precision(self, index: int) -> Estimate:
        said = self._predictions == index
        return _estimate(_rate(self._by_answer, self._labels == index, said, NEVER_GIVEN))

    def confidence_error(self, index: int | None = None) -> Estimate | None:
        """The calibration error of the chosen class, on all images or on those given one class.

        Many classes share out a timid or a bold model's error, so each one's own looks small.
        Of two classes, each has the whole of it.
        """
        if self._log_probabilities is None or self._log_probabilities.shape[1] <= 2:
            return None
        said = self._predictions
        rows = np.arange(len(said)) if index is None else np.flatnonzero(said == index)
        if not len(rows):
            return None
        return calibration_error(
            truth=self._labels[rows] == said[rows],
            probabilities=np.exp(self._log_probabilities[rows, said[rows]].astype(float)),
            units=renumber(self._units[rows]),
        ).estimate()

    def _of_scores(self, truth: Bools, index: int) -> Figures:
        if self._log_probabilities is None:
            return {"auc": HARD_LABELS, "calibration_error": HARD_LABELS}
        if not truth.any():
            return {"auc": NO_IMAGES, "calibration_error": NO_IMAGES}
        scores, units = self._log_probabilities[:, index].astype(float), self._units
        order = ranking_scores(log_probabilities=self._log_probabilities, class_index=index)
        return {
            "auc": _NO_OTHERS
            if truth.all()
            else area_under_curve(truth=truth, scores=order, units=units),
            "calibration_error": calibration_error(
                truth=truth, probabilities=np.exp(scores), units=units
            ),
        }


def estimates(figures: Figures) -> dict[str, Estimate]:
    return {name: _estimate(figure) for name, figure in figures.items()}


def defined(figures: Iterable[Measured | str]) -> list[Measured]:
    return [figure for figure in figures if not isinstance(figure, str)]


def _rate(images: Cells, hits: Bools, rows: Bools, empty: str) -> Measured | str:
    rates = images.rates(hits, rows)
    return Measured.rate(rates.value[0], rates.size[0]) if rates.n[0] else empty


def _estimate(figure: Measured | str) -> Estimate:
    return Estimate.undefined(figure) if isinstance(figure, str) else figure.estimate()


def _f1(overlap: float) -> float:
    return 2 * overlap / (1 + overlap)
