"""The images that stand for what a model has learned of a class (SaMyNa, section 3.2.1)."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import pdist, squareform

from auditor.arrays import Floats, Ints

# The distance matrix is quadratic, so a larger class is sampled.
_MOST_POINTS = 2000


@dataclass(frozen=True)
class Exemplars:
    correct: Ints
    misclassified: Ints
    """Images of other classes that are predicted as this one, the most confident first."""

    @property
    def rows(self) -> Ints:
        return np.concatenate([self.correct, self.misclassified])

    def within(self, rows: Ints) -> "Exemplars":
        """The same images, as positions in a sorted array of rows."""
        return Exemplars(rows.searchsorted(self.correct), rows.searchsorted(self.misclassified))


def select_exemplars(
    *, of: int, latents: Floats, labels: Ints, predictions: Ints, margins: Floats, k: int, seed: int
) -> Exemplars:
    correct = np.flatnonzero((predictions == of) & (labels == of))
    wrong = np.flatnonzero((predictions == of) & (labels != of))
    if len(correct) > _MOST_POINTS:
        correct = np.sort(np.random.default_rng(seed).choice(correct, _MOST_POINTS, replace=False))
    return Exemplars(
        correct=correct[medoids(points=latents[correct], k=k, seed=seed)],
        misclassified=wrong[np.argsort(-margins[wrong], kind="stable")[:k]],
    )


def medoids(*, points: Floats, k: int, seed: int) -> Ints:
    """Return the rows of up to k distinct points that cover the rest best."""
    # The library panics on repeated points, and when k exceeds their number.
    distinct = np.sort(np.fromiter({p.tobytes(): i for i, p in enumerate(points)}.values(), int))
    if len(distinct) <= k:
        return distinct
    import kmedoids  # GPL-3.0-or-later. This is the only use.

    distances = squareform(pdist(points[distinct]))
    found = kmedoids.fasterpam(distances, k, random_state=seed % 2**32, n_cpu=1).medoids
    return np.asarray(distinct[np.sort(found.astype(int))])
