"""From a model's outputs to its decisions, and how far each is from right (SaMyNa, equation 1)."""

import numpy as np
from scipy.special import logit, logsumexp, softmax

from auditor.arrays import Floats, Ints

# Keeps a probability that equals the threshold on the positive side, despite rounding.
_TIE = 1e-6
_FLOOR = -700.0


def decision_scores(
    *, log_probabilities: Floats, positive: int | None = None, threshold: float = 0.5
) -> Floats:
    """Return scores whose largest entry in each row is the decision that ships."""
    scores = np.maximum(log_probabilities.astype(np.float64), _FLOOR)
    if positive is not None:
        others = np.delete(scores, positive, axis=1)
        lead = log_odds(scores=scores, of=positive) - np.clip(logit(threshold), 2 * _FLOOR, 30)
        scores[:, positive] = others.max(axis=1) + lead + _TIE
    return scores


def log_odds(*, scores: Floats, of: int) -> Floats:
    """How far each image leans to one class, against all the others."""
    odds: Floats = scores[:, of] - logsumexp(np.delete(scores, of, axis=1), axis=1)
    return odds


def margins(*, scores: Floats, labels: Ints) -> Floats:
    """The predicted class's probability minus the true class's: 0 for a correct image."""
    probabilities = softmax(scores, axis=1)
    distances: Floats = probabilities.max(axis=1) - probabilities[np.arange(len(labels)), labels]
    return distances
