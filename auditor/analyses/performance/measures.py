"""How often the model is right, overall and for each class."""

from collections.abc import Iterable
from itertools import compress

import numpy as np

from auditor.analyses.performance.answered import (
    NEVER_GIVEN,
    NO_IMAGES,
    Answered,
    Figures,
    estimate_of,
    estimates,
    rate_figures,
)
from auditor.record.base import Estimate
from auditor.record.performance import (
    MEASURES,
    ClassPerformance,
    ConfusionCell,
    Measures,
    Performance,
)
from auditor.stats.intervals import mean_rate_interval, rate_interval
from auditor.stats.measured import Measured, mean_of, worst_of
from auditor.stats.rates import Cells


def measure_performance(cases: Answered) -> Performance:
    """Classes without images are left out of the mean and the worst class."""
    if cases.case != "image":
        return _one_sided(cases)
    labels, predictions, units = cases.labels, cases.predictions, cases.units
    hits, classes = labels == predictions, cases.classes
    recall = Cells(cells=labels, units=units, count=len(classes)).rates(hits)
    precision = Cells(cells=predictions, units=units, count=len(classes), by_answer=True).rates(
        hits
    )
    recalls, precisions = rate_figures(recall, NO_IMAGES), rate_figures(precision, NEVER_GIVEN)
    seen = recall.n > 0
    figures = [cases.measure(index) for index in range(len(classes))]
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
        worst_recall=_lowest(recalls),
        worst_precision=_lowest(compress(precisions, seen)),
        confidence_error=cases.confidence_error(),
        hard_labels=cases.log_probabilities is None,
        means=means,
        worst=worst,
        classes=[
            ClassPerformance(
                class_=name,
                n=int(recall.n[index]),
                units=int(recall.units[index]),
                predicted=int(precision.n[index]),
                recall=estimate_of(recalls[index]),
                precision=estimate_of(precisions[index]),
                confidence_error=cases.confidence_error(index),
                **estimates(figures[index]),
            )
            for index, name in enumerate(classes)
        ],
        confusion=[
            ConfusionCell(true=classes[true], predicted=classes[given], n=int(count))
            for true, given, count in zip(*np.divmod(pairs, len(classes)), counts, strict=True)
        ],
    )


def _one_sided(cases: Answered) -> Performance:
    """The one rate that the cases give stands as the recall of their true class."""
    name, hits = cases.classes[1], cases.predictions == 1
    rates = Cells(
        cells=np.zeros_like(cases.units), units=cases.units, count=1, by_answer=cases.case == "box"
    ).rates(hits)
    recall = estimate_of(*rate_figures(rates, f"The audit has no {cases.case} of this class."))
    own = {"predicted": int(hits.sum()), "precision": cases.precision(1)} | cases.figures()
    row = ClassPerformance(
        class_=name, n=len(hits), units=int(rates.units[0]), recall=recall, **own
    )
    counts = zip(cases.classes, np.bincount(hits, minlength=2).tolist(), strict=True)
    return Performance(
        case=cases.case,
        n=row.n,
        accuracy=recall,
        mean_recall=recall,
        mean_precision=row.precision,
        classes=[row],
        confusion=[ConfusionCell(true=name, predicted=given, n=n) for given, n in counts if n],
    )


def _over_classes(classes: list[Figures]) -> tuple[Measures, Measures]:
    means, worst = {}, {}
    for name in MEASURES:
        figures = [row[name] for row in classes]
        known = [figure for figure in figures if not isinstance(figure, str)]
        lack = Estimate.undefined(next((f for f in figures if isinstance(f, str)), NO_IMAGES))
        means[name] = mean_of(known) if known and len(known) == len(figures) else lack
        worst[name] = worst_of(known, highest=name == "calibration_error") if known else lack
    return Measures(**means), Measures(**worst)


def _lowest(figures: Iterable[Measured | str]) -> Estimate:
    known = [figure for figure in figures if not isinstance(figure, str)]
    return worst_of(known) if known else Estimate.undefined("No class has this figure.")
