"""A linear probe on the scorer's vectors, for a thing that varies within classes."""

import numpy as np

from auditor.analyses.shortcuts.presence import class_separation
from auditor.analyses.shortcuts.thresholds import HANDFUL
from auditor.arrays import Bools, Floats, Ints
from auditor.stats.within_classes import centre

# In mean variances of a feature. From 1 to 16 sort X-rays and photos about as well.
_PENALTY = 4.0
_FOLDS = 5


class Probe:
    """Ridge regression with an intercept for each class, so that it cannot learn the class."""

    def __init__(self, vectors: Floats, labels: Ints) -> None:
        self._vectors, self._labels = centre(vectors, labels), labels
        spread = (self._vectors.T @ self._vectors).astype(np.float64)
        penalty = _PENALTY * np.trace(spread) / len(spread) + 1e-9
        self._inverse = np.linalg.inv(spread + penalty * np.eye(len(spread)))

    def direction(self, shown: Bools, absent: Bools) -> Floats | None:
        """None if too few classes' images lie on both sides to learn from."""
        targets = self._targets(shown, absent)
        return self._fit(targets) if targets @ targets >= HANDFUL / 2 else None

    def separation(self, shown: Bools, absent: Bools, units: Ints) -> float:
        """The area under the ROC curve within classes, on units that the fit did not see."""
        folds, scores = np.unique(units, return_inverse=True)[1] % _FOLDS, np.zeros(len(units))
        for held in (folds == fold for fold in range(_FOLDS)):
            fitted = self._fit(self._targets(shown & ~held, absent & ~held))
            scores[held] = self._vectors[held] @ fitted
        # A class that is all on one side has nothing to tell apart.
        rows = self._targets(shown, absent) != 0
        return class_separation(scores=scores[rows], members=shown[rows])

    def _targets(self, shown: Bools, absent: Bools) -> Floats:
        targets, known = np.zeros(len(shown), np.float32), shown | absent
        targets[known] = centre(1.0 * shown[known], self._labels[known])
        return targets

    def _fit(self, targets: Floats) -> Floats:
        return np.asarray(self._inverse @ (targets @ self._vectors), dtype=np.float32)
