"""Whether a concept goes with a model's output within true classes, and how sure that is."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.stats import norm, rankdata

from auditor.arrays import Floats, Ints

PERMUTATIONS = 2000
_CHUNK = 200
# Multiplications beyond which Bonferroni's bound stands in for permutations. It is stricter.
_MOST_WORK = 5e11


@dataclass(frozen=True)
class Null:
    """The largest statistic over all concepts and classes, when none of them matters."""

    maxima: Floats | None
    tests: int

    def p(self, z: Floats) -> Floats:
        if self.maxima is None:
            return np.asarray(np.minimum(1, 2 * self.tests * norm.sf(np.abs(z))))
        above = len(self.maxima) - np.searchsorted(self.maxima, np.abs(z) - 1e-4)
        return np.asarray((1 + above) / (1 + len(self.maxima)))

    def critical(self, alpha: float) -> float:
        if self.maxima is None:
            return float(norm.isf(alpha / (2 * self.tests)))
        return float(np.quantile(self.maxima, 1 - alpha))


def class_rows(labels: Ints) -> dict[int, Ints]:
    order = np.argsort(labels, kind="stable")
    classes, starts = np.unique(labels[order], return_index=True)
    return dict(zip(classes.tolist(), np.split(order, starts[1:]), strict=True))


def centre(values: Floats, labels: Ints) -> Floats:
    centred = np.array(values, dtype=np.float32)
    for rows in class_rows(labels).values():
        centred[rows] -= np.mean(values[rows], axis=0, dtype=np.float64)
    # Rounding leaves dust in a constant column, and dust correlates with anything.
    centred[np.abs(centred) < 1e-5] = 0
    return centred


def normal_scores(outputs: Floats, labels: Ints) -> Floats:
    """Ranks within each true class, spread like a normal sample.

    Only outputs are ranked. Concept scores keep their tails, or a rare concept would be lost.
    """
    scores = np.zeros(outputs.shape)
    for rows in class_rows(labels).values():
        scores[rows] = norm.ppf(rankdata(outputs[rows], axis=0) / (len(rows) + 1))
    return scores


class Association:
    """Concepts' scores against classes' outputs, among a class's own images, the others, and all.

    Without shared units the null permutes outputs within true classes. With them, it flips the
    sign of each unit's whole contribution, which respects any dependence inside a unit.
    """

    def __init__(
        self,
        *,
        scores: Floats,
        outputs: Floats,
        classes: Ints,
        labels: Ints,
        units: Ints,
        spent: int = 0,
    ) -> None:
        """`classes` names the columns of `outputs`; `spent` counts what was regressed out."""
        self._scores, self._outputs = centre(scores, labels), centre(outputs, labels)
        self._own = labels[:, None] == classes
        self._rows = class_rows(labels)
        self._spent = spent
        units = np.unique(units, return_inverse=True)[1]
        shared = units.max() + 1 < len(units)
        members = (np.ones(len(units), np.float32), (units, np.arange(len(units))))
        self._by_unit = sparse.csr_array(members) if shared else None

    def statistics(self) -> Floats:
        """Return concepts by classes: the signed z of the strongest of the three comparisons."""
        if self._by_unit is None:
            z = self._z(self._outputs[:, None, :], self._deviations())[..., 0, :]
        else:
            columns = range(self._outputs.shape[1])
            z = np.stack([self._unit_shares(column).sum(axis=1) for column in columns], axis=-1)
        return np.asarray(np.take_along_axis(z, np.abs(z).argmax(axis=0)[None], axis=0)[0])

    def null(self, *, seed: int) -> Null:
        images, concepts = self._scores.shape
        tests = 3 * concepts * self._outputs.shape[1]
        if images * tests * PERMUTATIONS / 3 > _MOST_WORK:
            return Null(None, tests)
        rng = np.random.default_rng(seed)
        maxima = self._permuted(rng) if self._by_unit is None else self._flipped(rng)
        return Null(np.sort(maxima), tests)

    def _permuted(self, rng: np.random.Generator) -> Floats:
        deviations, maxima = self._deviations(), []
        for _ in range(PERMUTATIONS // _CHUNK):
            order = np.empty((len(self._outputs), _CHUNK), dtype=int)
            for rows in self._rows.values():
                order[rows] = rng.permuted(np.repeat(rows[:, None], _CHUNK, axis=1), axis=0)
            maxima.append(np.abs(self._z(self._outputs[order], deviations)).max(axis=(0, 1, 3)))
        return np.concatenate(maxima)

    def _z(self, outputs: Floats, deviations: Floats) -> Floats:
        """Images by draws by classes, to comparisons by concepts by draws by classes."""
        total = np.tensordot(self._scores.T, outputs, axes=1)
        own = np.stack(
            [self._scores[rows].T @ outputs[rows, :, c] for c, rows in enumerate(self._own.T)], -1
        )
        z: Floats = np.stack([own, total - own, total]) / deviations[:, :, None, :]
        return z

    def _deviations(self) -> Floats:
        """The standard deviation of each sum of products under permutation."""
        groups = list(self._rows.values())
        freedom = np.array([max(len(rows) - 1 - self._spent, 1) for rows in groups])
        scores = np.stack([np.square(self._scores[rows]).sum(axis=0) for rows in groups])
        outputs = np.stack([np.square(self._outputs[rows]).sum(axis=0) for rows in groups])
        own = np.stack([self._own[rows[0]] for rows in groups])
        parts = [scores.T @ (outputs * mask / freedom[:, None]) for mask in (own, ~own, own | ~own)]
        return np.asarray(np.sqrt(np.stack(parts) + 1e-6), dtype=np.float32)

    def _unit_shares(self, column: int) -> Floats:
        """Comparisons by units by concepts: what each unit adds to z."""
        assert self._by_unit is not None
        products = self._scores * self._outputs[:, column, None]
        total = self._by_unit @ products
        own = self._by_unit @ (products * self._own[:, column, None])
        sums = np.stack([own, total - own, total])
        shares: Floats = sums / np.sqrt(np.square(sums).sum(axis=1, keepdims=True) + 1e-6)
        return shares

    def _flipped(self, rng: np.random.Generator) -> Floats:
        assert self._by_unit is not None
        signs = rng.choice(np.array([-1, 1], np.float32), (PERMUTATIONS, self._by_unit.shape[0]))
        columns = range(self._outputs.shape[1])
        maxima: Floats = np.max(
            [np.abs(signs @ self._unit_shares(c)).max(axis=(0, 2)) for c in columns], axis=0
        )
        return maxima


def regress_out(values: Floats, causes: Floats, labels: Ints) -> Floats:
    """Return what is left of each column, within each true class, once `causes` are removed."""
    residuals, causes = centre(values, labels), centre(causes, labels)
    for rows in class_rows(labels).values():
        residuals[rows] -= causes[rows] @ (np.linalg.pinv(causes[rows], 1e-4) @ residuals[rows])
    residuals[np.abs(residuals) < 1e-4] = 0
    return residuals


def correlations(values: Floats, other: Floats) -> Floats:
    """Of each centred column with one centred vector."""
    lengths = np.linalg.norm(values, axis=0) * np.linalg.norm(other)
    return np.asarray(other @ values / np.maximum(lengths, 1e-9))
