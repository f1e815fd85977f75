"""What keyword scores look like when labels carry no meaning (SaMyNa, appendix F).

The paper retrains the network once. One draw is unstable, so we fit many linear heads on the
frozen features instead, and each picks its exemplars from one pool of captioned images.
"""

import numpy as np

from auditor.analyses.keywords.ranking import Captions, score_keywords
from auditor.analyses.shared.exemplars import select_exemplars
from auditor.arrays import Floats, Ints
from auditor.tasks.scores import decide

_MOST_TRAINING_ROWS = 2000


def null_maxima(
    *,
    latents: Floats,
    labels: Ints,
    captioned: Ints,
    captions: Captions,
    classes: list[int],
    k: int,
    f_min: float,
    draws: int,
    seed: int,
) -> list[list[float]]:
    """Return, for each of `classes`, its best keyword's score in each draw.

    `captioned` holds the rows of `latents` that `captions` describes, in the same order.
    """
    rng = np.random.default_rng(seed)
    others = np.setdiff1d(np.flatnonzero(np.isin(labels, classes)), captioned)
    rows = np.concatenate([captioned, rng.permutation(others)[:_MOST_TRAINING_ROWS]])
    smoother = _ridge_smoother(latents[rows].astype(np.float64), len(captioned))
    pool_latents = latents[captioned]
    # A class that has exemplars but no images of its own still needs labels to be predicted.
    positions = np.array([classes.index(c) if c in classes else -1 for c in labels[rows]])
    missing = np.setdiff1d(np.arange(len(classes)), positions)
    positions[positions < 0] = rng.integers(len(classes), size=int((positions < 0).sum()))
    positions[rng.choice(len(rows), len(missing), replace=False)] = missing

    maxima: list[list[float]] = [[] for _ in classes]
    for _ in range(draws):
        shuffled = rng.permutation(positions)
        targets = np.eye(len(classes))[shuffled]
        scores = smoother @ ((targets - targets.mean(axis=0)) / (targets.std(axis=0) + 1e-9))
        chosen = select_exemplars(
            classes=np.unique(decide(scores)),
            latents=pool_latents,
            labels=shuffled[: len(captioned)],
            scores=scores,
            k=k,
            seed=seed,
        )
        pool, ranked = score_keywords(exemplars=[*chosen.values()], captions=captions, f_min=f_min)
        if pool and len(chosen) > 1:
            for position, best in zip(chosen, ranked.max(axis=0), strict=True):
                maxima[position].append(float(best))
    return maxima


def _ridge_smoother(features: Floats, first_rows: int) -> Floats:
    """The matrix that takes any targets to a ridge head's outputs on the first rows."""
    centred = features - features.mean(axis=0)
    # Both forms give the same matrix. The system to solve is as large as the shorter side.
    is_tall = len(centred) > centred.shape[1]
    gram = centred.T @ centred if is_tall else centred @ centred.T
    # The mean squared length as penalty: the head follows the features and cannot just memorise.
    penalty = max(float(np.trace(gram)) / len(centred), 1e-9)
    system = gram + penalty * np.eye(len(gram))
    if is_tall:
        return np.asarray(np.linalg.solve(system, centred[:first_rows].T).T @ centred.T)
    return np.asarray(np.linalg.solve(system, gram[:, :first_rows]).T)
