"""A class's rates at other thresholds, and its predictive values at another prevalence."""

from collections.abc import Iterator, Mapping

import numpy as np

from auditor.analyses.performance.answered import Answered
from auditor.arrays import Bools, Floats
from auditor.record.base import Estimate
from auditor.record.performance import ClassCurves, InUse, OperatingPoint, Performance
from auditor.spec.model import Decision
from auditor.stats.intervals import bounded

_CLEARANCE = 1e-5
"""A threshold keeps this far, in odds, from every score, so that no rounding moves an image."""
_MOST_DIGITS = 12


def stated_prevalence(
    stated: Mapping[str, float], classes: list[str], decision: Decision | None
) -> dict[str, float]:
    """Of two classes, either one's share gives that of the positive one."""
    own = {name: share for name, share in stated.items() if name in classes}
    if own and decision and len(classes) == 2:
        return {decision.positive: own.get(decision.positive, 1 - sum(own.values()))}
    return own


def with_values_in_use(performance: Performance, prevalence: Mapping[str, float]) -> Performance:
    rows = [
        row.model_copy(
            update={"in_use": in_use(prevalence[row.class_], row.recall, row.specificity)}
        )
        if row.class_ in prevalence and row.specificity
        else row
        for row in performance.classes
    ]
    return performance.model_copy(update={"classes": rows})


def in_use(prevalence: float, sensitivity: Estimate, specificity: Estimate) -> InUse:
    return InUse(
        prevalence=prevalence,
        ppv=_predictive_value(prevalence, sensitivity, specificity),
        npv=_predictive_value(1 - prevalence, specificity, sensitivity),
    )


def _predictive_value(share: float, found: Estimate, spared: Estimate) -> Estimate:
    """Bayes' rule. It rises with both rates, so each end takes that end of both: the margins add
    in full, which allows for shared units and leaves one where no mistake was seen."""
    ends = []
    for end in ("value", "low", "high"):
        hits, rest = getattr(found, end), getattr(spared, end)
        if hits is None or rest is None:
            return Estimate.undefined("This needs images of the class and of other classes.")
        if not (given := share * hits + (1 - share) * (1 - rest)):
            return Estimate.undefined("The model gave this answer to no image.")
        ends.append(share * hits / given)
    return bounded(*ends)


def operating_points(
    cases: Answered,
    curves: list[ClassCurves],
    decision: Decision | None,
    prevalence: Mapping[str, float],
    *,
    min_size: int,
) -> list[OperatingPoint]:
    """They lie on the ROC curve's own steps, so that the two together single out no more."""
    assert cases.log_probabilities is not None
    steps = {curve.class_: curve.roc[1:-1] for curve in curves}
    if decision:  # Of two classes, the other's table would mirror this one.
        others = {} if len(cases.classes) == 2 else steps
        steps = {decision.positive: steps.get(decision.positive, [])} | others
    points = []
    for name, corners in steps.items():
        index = cases.classes.index(name)
        scores = np.exp(cases.log_probabilities[:, index].astype(float))
        own, given = int(np.sum(cases.labels == index)), cases.predictions == index
        counts = [round(across * (len(scores) - own) + up * own) for across, up in corners]
        shipped = _shipped(name, decision, len(cases.classes), scores, given)
        if shipped is not None:
            counts = [count for count in counts if abs(count - given.sum()) >= min_size]
        for threshold in sorted(
            [*_thresholds(scores, counts), *([] if shipped is None else [shipped])]
        ):
            rates = cases.if_given(index, given if threshold == shipped else scores >= threshold)
            stated = None
            if name in prevalence:
                stated = in_use(prevalence[name], rates["sensitivity"], rates["specificity"])
            points.append(
                OperatingPoint(
                    class_=name,
                    threshold=threshold,
                    shipped=threshold == shipped,
                    in_use=stated,
                    **rates,
                )
            )
    return points


def _shipped(
    name: str, decision: Decision | None, classes: int, scores: Floats, given: Bools
) -> float | None:
    if decision:
        return decision.threshold if name == decision.positive else None
    return 0.5 if classes == 2 and np.array_equal(scores >= 0.5, given) else None


def _thresholds(scores: Floats, counts: list[int]) -> Iterator[float]:
    """For each count, the shortest decimal that just so many scores reach. It is no image's score.

    There is none between two scores that are all but equal.
    """
    falling = np.sort(scores)[::-1].clip(0, 1).tolist()
    for count in counts:
        above, below = falling[count - 1], falling[count]
        low = below + _CLEARANCE * min(below, 1 - below)
        high = above - _CLEARANCE * min(above, 1 - above)
        near = (float(f"{(low + high) / 2:.{digits}g}") for digits in range(1, _MOST_DIGITS))
        if threshold := next((value for value in near if low < value < high), None):
            yield threshold
