"""From a model's outputs to its decisions, and how far each is from right (SaMyNa, equation 1)."""

from collections.abc import Iterator

import numpy as np
from scipy.special import logit, logsumexp, softmax

from auditor.arrays import Floats, Ints
from auditor.stats.within_classes import are_many

# Keeps a probability that equals the threshold on the positive side, despite rounding.
_TIE = 1e-6
_CERTAIN = 1e-6
"""A probability this close to 0 or 1."""
_FLOOR = -700.0
_CELLS_AT_ONCE = 250_000


def decision_scores(*, log_probabilities: Floats, positive: int, threshold: float) -> Floats:
    """Return scores whose largest entry in each row is the decision that ships."""
    scores = np.empty(log_probabilities.shape)
    for rows in _slices(scores):
        part = _floored(log_probabilities[rows])
        # Rounded probabilities may not add up to 1, and the threshold is on this one as it is.
        as_given = np.clip(logit(np.exp(part[:, positive]).clip(0, 1)), -100, 100)
        is_rounded = abs(logsumexp(part, axis=1)) > _TIE
        odds = np.where(is_rounded, as_given, log_odds(scores=part, class_index=positive))
        lead = odds - np.clip(logit(threshold), 2 * _FLOOR, 30)
        part[:, positive] = np.delete(part, positive, axis=1).max(axis=1) + lead + _TIE
        scores[rows] = part
    return scores


def decide(scores: Floats) -> Ints:
    """Return each row's class."""
    return np.asarray(scores.argmax(axis=1))


def with_ties_lost(*, scores: Floats, labels: Ints, classes: list[str]) -> Ints:
    """Return each row's class, where a tie goes against the label and then by name."""
    by_name = np.argsort(classes)
    answers = np.empty(len(scores), dtype=np.int64)
    for rows in _slices(scores):
        part = scores[rows][:, by_name]
        on_top = part == part.max(axis=1, keepdims=True)
        answers[rows] = by_name[(on_top * (2 - (by_name == labels[rows, None]))).argmax(axis=1)]
    return answers


def log_odds(*, scores: Floats, class_index: int) -> Floats:
    """How far each image leans to one class, against all the others."""
    odds: Floats = scores[:, class_index] - logsumexp(
        np.delete(scores, class_index, axis=1), axis=1
    )
    return odds


def ranking_scores(*, log_probabilities: Floats, class_index: int) -> Floats:
    """Return numbers in the order of a class's probability, also where that rounds to 1.

    There the other classes' probabilities still differ. Elsewhere equal ones stay tied.
    """
    scores = log_probabilities[:, class_index].astype(float)
    if (certain := scores > -_CERTAIN).any():
        # Sorted, so that the order of the classes cannot change how the sum rounds.
        others = np.sort(np.delete(log_probabilities[certain], class_index, axis=1).astype(float))
        scores[certain] = np.maximum(-logsumexp(others, axis=1), 0)
    return scores


def leanings(*, scores: Floats, classes: Ints) -> Floats:
    """Return `log_odds` for each of `classes`, as images by classes."""
    if not are_many(scores.shape[1]):
        return np.column_stack(
            [log_odds(scores=_floored(scores), class_index=class_index) for class_index in classes]
        )
    # Single precision halves the table, and makes equal odds equal whatever the order of a sum.
    odds = np.empty((len(scores), len(classes)), dtype=np.float32)
    for rows in _slices(scores):
        part = _floored(scores[rows])
        top = np.arange(len(part)), part.argmax(axis=1)
        part -= part[top][:, None]
        weights = np.exp(part)
        # Taking the largest weight from the total would lose the small ones to rounding.
        weights[top] = 0
        rest = weights.sum(axis=1, keepdims=True)
        part -= np.log1p(rest - weights)
        part[top] = -np.log(np.maximum(rest[:, 0], np.finfo(float).tiny))
        odds[rows] = part[:, classes]
    return odds


def margins(*, scores: Floats, labels: Ints) -> Floats:
    """The predicted class's probability minus the true class's: 0 for a correct image."""
    distances = np.empty(len(labels))
    for rows in _slices(scores):
        probabilities = softmax(_floored(scores[rows]), axis=1)
        true = probabilities[np.arange(len(probabilities)), labels[rows]]
        distances[rows] = probabilities.max(axis=1) - true
    return distances


def are_graded(scores: Floats) -> bool:
    """False for outputs that are mostly ties, such as hard labels."""
    distinct: set[bytes] = set()
    for row in scores:
        values = _floored(row).round(4) + 0.0  # Adding zero turns minus zero into it.
        # Hard labels of many classes make many different rows, all of the same values.
        distinct.add((np.sort(values) if are_many(len(row)) else values).tobytes())
        if len(distinct) > min(len(scores) / 2, 100):
            return True
    return False


def are_hard(log_probabilities: Floats) -> bool:
    """Whether the outputs hold nothing but an answer: 1 for yes, and 0 for no."""
    ends = log_probabilities.min(initial=0), log_probabilities.max(initial=-np.inf)
    if np.exp(ends[0]) > _CERTAIN or ends[1] < -_CERTAIN:
        return False
    return all(
        (
            np.isclose(log_probabilities[rows], ends[0])
            | np.isclose(log_probabilities[rows], ends[1])
        ).all()
        for rows in _slices(log_probabilities)
    )


def _floored(scores: Floats) -> Floats:
    return np.maximum(scores, _FLOOR, dtype=np.float64)


def _slices(table: Floats) -> Iterator[slice]:
    step = max(_CELLS_AT_ONCE // table.shape[1], 1)
    return (slice(start, start + step) for start in range(0, len(table), step))
