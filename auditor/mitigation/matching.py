"""Finds a finding's two sides again in other images, from those images' own vectors."""

from collections.abc import Mapping

import numpy as np
from scipy.special import expit, logit

from auditor.analyses.shortcuts.patterns import find_patterns
from auditor.analyses.shortcuts.thresholds import FEWEST_UNITS
from auditor.arrays import Floats, Ints
from auditor.mitigation.sorting import chance_shown
from auditor.stats.association import correlations
from auditor.stats.within_classes import centre

ALIKE = 0.5
"""Two sortings that correlate this much within classes are about the same thing. It is under the
search's own bar, because here a few images against the bias carry the whole correlation."""

_COMPONENTS, _STARTS, _CHOSEN, _ROUNDS = 32, 12, 3, 20
# A class's own look is shrunk as though so many more of its images had none. The few images against
# a bias then get help from the rest, but where classes look nothing alike they are lost that
# way, and the second is used.
_SHRINKAGES = (30.0, 1e-3)
# Once a class is thought to have no exceptions, it would never get one back.
_LEAST_SHARE = 0.05


class Matcher:
    def __init__(self, embeddings: Floats, labels: Ints) -> None:
        self._labels = np.unique(labels, return_inverse=True)[1]
        centred = embeddings.astype(np.float64) - embeddings.mean(axis=0)
        variances, axes = (part[..., ::-1] for part in np.linalg.eigh(centred.T @ centred))
        varying = int((variances > 1e-6 * variances[0] + 1e-9).sum())
        count = max(min(_COMPONENTS, varying, len(labels) // FEWEST_UNITS), 1)
        components = centred @ axes[:, :count]
        self._whitened = components / components.std(axis=0).clip(1e-9)
        # Taking out the class means takes most of a bias with them, so both ways are fitted.
        strata = (self._labels, 0 * self._labels)
        self._patterns = components @ np.vstack([find_patterns(components, s) for s in strata]).T

    def sides(self, wanted: Floats, *, fitted_elsewhere: bool) -> Floats | None:
        """Return each image's chance of having what `wanted` scores. None if nothing here is alike.

        Scores that were `fitted_elsewhere` only choose among sortings that were made without them.
        """
        labels, said = self._labels, chance_shown(scores=wanted, labels=self._labels)
        if not fitted_elsewhere:
            return self._settled(said)
        guide = np.mean(self._refined(said), axis=0)
        starts = self._starts(wanted)
        own = [chance for start in starts for chance in self._refined(start)]
        likeness = np.array([agreement(chance, guide, labels) for chance in own])
        # In the order of their columns, so that the same choice gives the same sum.
        chosen = [own[i] for i in sorted(np.argsort(-likeness)[:_CHOSEN]) if likeness[i] >= ALIKE]
        found = self._settled(np.mean(chosen, axis=0)) if chosen else None
        # A matter of degree has no clusters of its own, and refining it drifts to another's.
        if found is not None and agreement(found, said, labels) >= ALIKE:
            return found
        plain = max(starts, key=lambda c: agreement(c, said, labels), default=None)
        return plain if plain is not None and agreement(plain, said, labels) >= ALIKE else None

    def _refined(self, start: Floats) -> list[Floats]:
        return [refine(self._whitened, self._labels, start, by) for by in _SHRINKAGES]

    def _settled(self, start: Floats) -> Floats:
        alike = (c for c in self._refined(start) if agreement(c, start, self._labels) >= ALIKE)
        return next(alike, start)

    def _starts(self, wanted: Floats) -> list[Floats]:
        related = correlations(centre(self._patterns, self._labels), centre(wanted, self._labels))
        return [
            chance_shown(scores=self._patterns[:, c] * np.sign(related[c]), labels=self._labels)
            for c in sorted(np.argsort(-np.abs(related))[:_STARTS])
        ]


def why_a_distraction(chance: Floats, stronger: Mapping[str, Floats], labels: Ints) -> str | None:
    """Such a finding's groups would draw the weight from the few images against a stronger one."""

    def skew(of: Floats) -> float:
        return float(np.ptp([of[labels == label].mean() for label in np.unique(labels)]))

    for name, other in stronger.items():
        if abs(agreement(chance, other, labels)) >= ALIKE:
            return f"it picks much the same training images as “{name}”"
        if skew(chance) < skew(other) / 2:
            return f"it goes with the class in training under half as much as “{name}”"
    return None


def agreement(first: Floats, second: Floats, labels: Ints) -> float:
    return float(correlations(centre(first, labels), centre(second, labels)))


def refine(vectors: Floats, labels: Ints, chance: Floats, shrinkage: float) -> Floats:
    """Fit vector = class's look + step * present + noise, starting from each image's `chance`.

    One score sees a thing from one angle. The step and the noise together find the best one.
    """
    counts = np.bincount(labels)

    def less_look(values: Floats) -> Floats:
        sums = np.column_stack([np.bincount(labels, column) for column in values.T])
        return np.asarray(values - (sums / (counts + shrinkage)[:, None])[labels])

    plain = less_look(vectors)
    for _ in range(_ROUNDS):
        design, doubt = np.column_stack([np.ones(len(labels)), chance]), chance @ (1 - chance)
        left = less_look(design)
        fitted = np.linalg.solve(design.T @ left + np.diag([0, doubt + 1e-6]), design.T @ plain)
        step, noise = fitted[1], plain - left @ fitted
        covariance = (noise.T @ noise + doubt * np.outer(step, step)) / len(labels)
        direction = np.linalg.solve(covariance + 1e-3 * np.eye(len(step)), step)
        share = (np.bincount(labels, chance) / counts).clip(_LEAST_SHARE, 1 - _LEAST_SHARE)
        chance = expit(
            logit(share)[labels] + noise @ direction + (chance - 0.5) * (step @ direction)
        )
    return chance
