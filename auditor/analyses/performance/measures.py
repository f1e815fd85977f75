"""How often the model is right, overall and for each class."""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from auditor.analyses.performance.against_rest import (
    NEVER_GIVEN,
    NO_IMAGES,
    AgainstRest,
    Figures,
    defined,
    estimates,
)
from auditor.arrays import Bools, Floats, Ints
from auditor.record.base import Estimate
from auditor.record.performance import (
    MEASURES,
    ClassPerformance,
    ConfusionCell,
    Loss,
    Measures,
    Performance,
)
from auditor.stats.intervals import bounded, mean_rate_interval, rate_interval
from auditor.stats.measured import mean_of, worst_of
from auditor.stats.rates import Cells, Rates


def measure_performance(
    *,
    labels: Ints,
    predictions: Ints,
    units: Ints,
    classes: list[str],
    log_probabilities: Floats | None = None,
) -> Performance:
    """Measure accuracy, and each class. Labels and predictions index `classes`.

    Classes without images are left out of the mean and the worst class. Hard labels have no
    `log_probabilities`.
    """
    labels, predictions, units = (np.asarray(a, np.int64) for a in (labels, predictions, units))
    hits = labels == predictions
    recall = Cells(cells=labels, units=units, count=len(classes)).rates(hits)
    precision = Cells(cells=predictions, units=units, count=len(classes), by_answer=True).rates(
        hits
    )
    recalls, precisions = _estimates(recall, NO_IMAGES), _estimates(precision, NEVER_GIVEN)
    seen = recall.n > 0
    against_rest = AgainstRest(
        labels=labels, predictions=predictions, units=units, log_probabilities=log_probabilities
    )
    figures = [against_rest.measure(index) for index in range(len(classes))]
    means, worst = _over_classes([figures[index] for index in np.flatnonzero(seen)])

    if (seen & (precision.n == 0)).any():
        mean_precision = Estimate.undefined("The model never gave some of the classes.")
    else:
        rows = seen[predictions]
        mean_precision = mean_rate_interval(
            hits=hits[rows], strata=predictions[rows], units=units[rows]
        )
    pairs, counts = np.unique(labels * len(classes) + predictions, return_counts=True)
    return Performance(
        n=len(labels),
        accuracy=rate_interval(hits=hits, units=units),
        mean_recall=mean_rate_interval(hits=hits, strata=labels, units=units),
        mean_precision=mean_precision,
        worst_recall=_worst(recall, seen),
        worst_precision=_worst(precision, seen & (precision.n > 0)),
        confidence_error=against_rest.confidence_error(),
        hard_labels=log_probabilities is None,
        means=means,
        worst=worst,
        classes=[
            ClassPerformance(
                class_=name,
                n=int(recall.n[index]),
                units=int(recall.units[index]),
                predicted=int(precision.n[index]),
                recall=recalls[index],
                precision=precisions[index],
                confidence_error=against_rest.confidence_error(index),
                **estimates(figures[index]),
            )
            for index, name in enumerate(classes)
        ],
        confusion=[
            ConfusionCell(true=classes[true], predicted=classes[given], n=int(count))
            for true, given, count in zip(*np.divmod(pairs, len(classes)), counts, strict=True)
        ],
    )


def _over_classes(classes: list[Figures]) -> tuple[Measures, Measures]:
    means, worst = {}, {}
    for name in MEASURES:
        figures = [row[name] for row in classes]
        known = defined(figures)
        lack = Estimate.undefined(next((f for f in figures if isinstance(f, str)), NO_IMAGES))
        means[name] = mean_of(known) if known and len(known) == len(figures) else lack
        worst[name] = worst_of(known, highest=name == "calibration_error") if known else lack
    return Measures(**means), Measures(**worst)


def _estimates(rates: Rates, empty: str) -> list[Estimate]:
    return [
        bounded(value, low, high) if n else Estimate.undefined(empty)
        for n, value, low, high in zip(rates.n, rates.value, rates.low(), rates.high(), strict=True)
    ]


def _worst(rates: Rates, among: Bools) -> Estimate:
    return rates.lowest(among) if among.any() else Estimate.undefined("No class has this figure.")


class LostImage(NamedTuple):
    class_: str | None
    overlapping: bool


def count_losses(lost: Iterable[tuple[LostImage, str | None]]) -> list[Loss]:
    """Each image comes with its group, or with None for a count by class alone."""
    counts = Counter((image.class_, group, image.overlapping) for image, group in lost)
    return [
        Loss(
            class_=class_,
            group=group,
            skipped=counts[class_, group, False],
            overlapping=counts[class_, group, True],
        )
        for class_, group in sorted({key[:2] for key in counts}, key=str)
    ]
