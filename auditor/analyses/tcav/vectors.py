"""Concept activation vectors, computed from inner products alone.

A layer has up to a million numbers for each image, and a concept has about a hundred images. A
ridge classifier's vector is a weighted sum of its examples, so each fit solves for those weights:
a system the size of the concept, whatever the size of the layer.
"""

from dataclasses import dataclass

import numpy as np

from auditor.arrays import Bools, Floats, Ints

TRAINING_SHARE = 2 / 3
RIDGE = 1.0
"""In units of an example's mean squared distance from the centre."""
RANDOM_CONCEPTS = 999


@dataclass(frozen=True)
class ConceptScore:
    """For one concept and one class."""

    score: float
    """The share of the class's images whose logit rises toward the concept: the mean of `runs`."""
    runs: list[float]
    p: float
    """How often a random concept of as many images moves the logit as much, either way."""
    cav_accuracy: float
    """How well the vectors sort held-out examples. Near 0.5, the layer lacks the concept."""


def score_concept(
    *, gram: Floats, is_concept: Bools, slopes: dict[int, Floats], runs: int, seed: int
) -> dict[int, ConceptScore]:
    """Return a score for each class.

    `gram` holds the inner products of the examples' activations. `slopes` holds, for each class,
    the inner products of its images' gradients (rows) with those activations (columns).
    """
    random = np.random.default_rng(seed)
    signs = np.where(is_concept, 1.0, -1.0)
    sides = np.flatnonzero(is_concept), np.flatnonzero(~is_concept)
    taken = int(min(map(len, sides)) * TRAINING_SHARE)
    weights = np.zeros((len(signs), runs))
    accuracies = []
    for run in range(runs):
        training = np.concatenate([random.choice(side, taken, replace=False) for side in sides])
        weights[training, run] = _fit(gram[np.ix_(training, training)], signs[training, None])[:, 0]
        accuracies.append(_held_out_accuracy(gram @ weights[:, run], signs, training))

    # Runs share examples, so a t-test across them calls most random concepts significant.
    # Relabelling the examples at random gives an exact test.
    relabelled = random.permuted(np.tile(signs[:, None], RANDOM_CONCEPTS), axis=0)
    vectors = _fit(gram, np.hstack([signs[:, None], relabelled]))
    lengths = np.sqrt(np.maximum((vectors * (gram @ vectors)).sum(axis=0), 1e-300))
    scores = {}
    for index, slope in slopes.items():
        shares = (slope @ weights > 0).mean(axis=0)
        pull = abs(slope.mean(axis=0) @ vectors) / lengths
        scores[index] = ConceptScore(
            score=float(shares.mean()),
            runs=shares.tolist(),
            p=float((pull >= pull[0] * (1 - 1e-9)).mean()),
            cav_accuracy=float(np.mean(accuracies)),
        )
    return scores


def _fit(gram: Floats, signs: Floats) -> Floats:
    """Return the examples' weights in a ridge fit, with an intercept, to each column of signs."""
    centred = gram - gram.mean(axis=0) - gram.mean(axis=1, keepdims=True) + gram.mean()
    penalty = RIDGE * centred.diagonal().mean() or 1.0
    return np.linalg.solve(centred + penalty * np.eye(len(gram)), signs - signs.mean(axis=0))


def _held_out_accuracy(projections: Floats, signs: Floats, training: Ints) -> float:
    right = (projections > projections[training].mean()) == (signs > 0)
    held_out = ~np.isin(np.arange(len(signs)), training)
    return float(np.mean([right[held_out & (signs == sign)].mean() for sign in (1, -1)]))
