"""ROC curves and reliability diagrams, as aggregates that the record can keep."""

from itertools import islice

import numpy as np

from auditor.analyses.performance.answered import Answered
from auditor.arrays import Bools, Floats, Ints
from auditor.record.performance import ClassCurves, Performance, ReliabilityBin
from auditor.stats.influence import BINS, EDGES, bin_of
from auditor.stats.intervals import bounded
from auditor.stats.ranking import roc_points
from auditor.stats.rates import Cells
from auditor.stats.within_classes import FEW_CLASSES
from auditor.tasks.scores import ranking_scores


def draw_curves(
    performance: Performance, cases: Answered, *, min_size: int, first: list[str]
) -> list[ClassCurves]:
    """Of many classes, those in `first` are drawn, then those with the lowest AUC."""
    labels, units, log_probabilities = cases.labels, cases.units, cases.log_probabilities
    assert log_probabilities is not None
    ranked = sorted(
        (row.class_ not in first, row.auc.value, index)
        for index, row in enumerate(performance.classes)
        if row.auc and row.auc.value is not None and row.units >= min_size
    )
    enough = (
        at for *_, at in ranked if np.count_nonzero(np.bincount(units[labels != at])) >= min_size
    )
    curves = []
    for index in sorted(islice(enough, FEW_CLASSES)):
        truth, scores = labels == index, log_probabilities[:, index].astype(float)
        order = ranking_scores(log_probabilities=log_probabilities, class_index=index)
        curves.append(
            ClassCurves(
                class_=performance.classes[index].class_,
                roc=roc_points(truth=truth, scores=order, least=min_size),
                reliability=_reliability(truth, np.exp(scores), units, min_size),
            )
        )
    return curves


def _reliability(
    truth: Bools, probabilities: Floats, units: Ints, min_size: int
) -> list[ReliabilityBin]:
    bins = bin_of(probabilities)
    rates = Cells(cells=bins, units=units, count=BINS).rates(truth)
    low, high, judged = rates.low(), rates.high(), rates.units >= min_size
    return [
        ReliabilityBin(
            up_to=round(EDGES[at + 1], 6),
            n=int(rates.n[at]),
            probability=float(probabilities[bins == at].mean()) if judged[at] else None,
            observed=bounded(rates.value[at], low[at], high[at]) if judged[at] else None,
        )
        for at in np.flatnonzero(rates.n)
    ]
