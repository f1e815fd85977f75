"""Whether a concept goes with a model's output within true classes, and how sure that is."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import ndtr, ndtri

from auditor.arrays import Bools, Floats, Ints
from auditor.stats.intervals import renumber
from auditor.stats.within_classes import are_many, centre, centred, class_rows, less, squares

PERMUTATIONS = 2000
_CHUNK = 200
_DRAWS_BEYOND, _FEWEST_BEYOND, _MOST_DRAWS = 16, 4, 10_000
"""With few draws beyond the critical value, one seed's rate of false alarms strays from alpha."""
# Multiplications beyond which Bonferroni's bound stands in for permutations. It is stricter.
_MOST_WORK = 5e11
# Moving an output to its permuted place takes as long as multiplying it by this many scores.
_COST_OF_A_MOVE = 400
_ROWS_AT_ONCE = 2000
# From this size on, a unit's own product is quicker than one for each pair of its images.
_LARGE_UNIT = 12
# Normal scores stay under 3. A column in which only a few outputs differ is far above it.
_LUMPY_KURTOSIS = 4
_TINY = 1e-6


@dataclass(frozen=True)
class Null:
    """The largest statistic over all concepts and classes, when none of them matters."""

    maxima: Floats | None
    tests: int

    def p(self, z: Floats) -> Floats:
        if self.maxima is None:
            return np.asarray(np.minimum(1, 2 * self.tests * ndtr(-np.abs(z))))
        above = len(self.maxima) - np.searchsorted(self.maxima, np.abs(z) - 1e-4)
        return np.asarray((1 + above) / (1 + len(self.maxima)))

    def critical(self, alpha: float) -> float:
        if self.maxima is None:
            return float(-ndtri(alpha / (2 * self.tests)))
        return float(np.quantile(self.maxima, 1 - alpha))


class _Class(NamedTuple):
    """One true class. Scores and outputs are centred, with each unit counting once."""

    label: int
    scores: Floats
    outputs: Floats
    weights: Floats
    by_unit: Floats
    """Each unit's mean absolute score, with the sign of its mean score. Whatever the dependence
    inside the unit, it adds no more variance than one image with this score would."""
    spans: Ints
    """How many classes each unit has images of."""


class Association:
    """Concepts' scores against classes' outputs, among a class's own images, the others, and all.

    Without shared units the null permutes outputs within true classes. With them, it flips the
    sign of each unit's whole contribution, which respects any dependence inside a unit.

    Flips cannot show a concept that only a few units have, however large its effect. A `pooled`
    test can: a unit's images of one class weigh as much as one image, their variance is taken as
    though their outputs moved as one, and outputs are permuted.

    The statistics are sums over a few images at a time. Only the permutations copy the tables,
    and large audits do without them.
    """

    _draws = PERMUTATIONS

    def __init__(
        self,
        *,
        scores: Floats,
        outputs: Floats,
        classes: Ints,
        labels: Ints,
        units: Ints,
        spent: int = 0,
        rows: Bools | None = None,
        columns: Bools | None = None,
        pooled: bool = False,
        family: int = 0,
        noise: Floats | None = None,
    ) -> None:
        """`classes` names the columns of `outputs`; `spent` counts what was regressed out.

        `rows` and `columns` pick the images and the concepts to test. Where those are only some of
        the concepts that the null was drawn for, `family` counts them all.

        `noise` is each image's variance, up to a factor, for failures among images of one class. No
        variance is taken to be smaller than it implies. Otherwise flips would see an effect in any
        few units with no failure, and permutations in any concept of the noisier images.
        """
        self._scores, self._outputs, self._classes, self._spent = scores, outputs, classes, spent
        self._images = np.arange(len(labels)) if rows is None else np.flatnonzero(rows)
        self._columns = np.arange(scores.shape[1]) if columns is None else np.flatnonzero(columns)
        self._labels, self._units = labels[self._images], renumber(units[self._images])
        self._rows = class_rows(self._labels)
        self._noise = None if noise is None else noise[self._images]
        self._family = family or len(self._columns)
        self._shape = (3, len(self._columns), len(classes))
        self._flips = not pooled and (noise is not None or self._units.max() + 1 < len(self._units))

    def statistics(self) -> Floats:
        """Return concepts by classes: the signed z of the strongest of the three comparisons."""
        if not self._flips:
            sums, variances, kurtosis = self._moments
            # A sum that rests on a few outputs is far from normal, and no permutation shows it.
            lumpy = kurtosis > _LUMPY_KURTOSIS
            if self._many_classes and not self._permutes and lumpy.any():
                variances = np.maximum(variances, self._unit_variances() * lumpy)
            z = sums / np.sqrt(variances + _TINY)
        elif self._many_classes:
            z = self._moments[0] / np.sqrt(self._unit_variances() + _TINY)
        else:
            z = np.stack([shares.sum(axis=1) for shares in self._unit_shares()], axis=-1)
        if self._noise is not None:
            most = self._by_noise(self._noise)
            z = z.clip(-most, most)
        return np.asarray(np.take_along_axis(z, np.abs(z).argmax(axis=0)[None], axis=0)[0])

    def null(self, *, seed: int, alpha: float = 0.05) -> Null:
        """A small `alpha` takes more draws, or no p could ever be under it."""
        tests = int(np.prod(self._shape if self._noise is None else self._shape[1:]))
        wanted = _CHUNK * math.ceil(_DRAWS_BEYOND / alpha / _CHUNK)
        self._draws = min(max(PERMUTATIONS, wanted), _MOST_DRAWS)
        if not self._permutes or self._draws * alpha < _FEWEST_BEYOND:
            return Null(None, tests)
        rng = np.random.default_rng(seed)
        return Null(np.sort(self._flipped(rng) if self._flips else self._permuted(rng)), tests)

    def _by_noise(self, noise: Floats) -> Floats:
        """The size of z at that variance, as concepts by classes. The images are of one class."""
        (one,) = self._each_class()
        weighted = one.weights * noise
        spreads = one.weights @ np.square(one.outputs) / weighted.sum()
        variances = np.outer(weighted @ np.square(one.scores), spreads)
        return np.asarray(
            np.abs((one.scores.T * one.weights) @ one.outputs) / np.sqrt(variances + _TINY)
        )

    @property
    def _many_classes(self) -> bool:
        return are_many(len(self._classes))

    @property
    def _permutes(self) -> bool:
        cost = max(self._family, _COST_OF_A_MOVE * self._many_classes)
        return len(self._images) * cost * len(self._classes) * self._draws <= _MOST_WORK

    def _raw(self, rows: Ints) -> tuple[Floats, Floats]:
        images = self._images[rows]
        if len(self._columns) < self._scores.shape[1] / 4:
            return self._scores[np.ix_(images, self._columns)], self._outputs[images]
        return self._scores[images].take(self._columns, axis=1), self._outputs[images]

    def _each_class(self) -> Iterator[_Class]:
        units = np.arange(len(self._units)) if self._flips else self._units
        spans = np.bincount(np.concatenate([np.unique(units[r]) for r in self._rows.values()]))
        for label, rows in self._rows.items():
            own, cell, sizes = np.unique(units[rows], return_inverse=True, return_counts=True)
            weights = (1 / sizes[cell]).astype(np.float32)
            scores, outputs = (centred(table, weights) for table in self._raw(rows))
            by_unit = scores
            if len(own) < len(rows):
                means = sparse.csr_array((weights, (cell, np.arange(len(rows)))))
                by_unit = np.copysign(means @ np.abs(scores), means @ scores)
            yield _Class(label, scores, outputs, weights, by_unit, spans[own])

    @cached_property
    def _moments(self) -> tuple[Floats, Floats, Floats]:
        """The sums of products and their variances under permutation, as comparisons by concepts
        by classes, and the kurtosis of each class's output."""
        sums, fourths = np.zeros(self._shape), np.zeros(len(self._classes))
        alone, joint, of_outputs, waiting, counts = [], [], [], [], []
        for position, one in enumerate(self._each_class(), 1):
            own, weighted = self._classes == one.label, one.scores * one.weights[:, None]
            sums[0][:, own] = weighted.T @ one.outputs[:, own]
            alone.append(squares(one.by_unit))
            # The variance of a sum of k parts is at most k times the sum of theirs.
            mixed = one.spans > 1
            joint.append(alone[-1] + (one.spans[mixed] - 1) @ np.square(one.by_unit[mixed]))
            squared = np.square(one.outputs)
            of_outputs.append(one.weights @ squared)
            fourths += one.weights @ np.square(squared, out=squared)
            counts.append(len(one.by_unit))
            waiting.append((weighted, one.outputs))
            if sum(len(s) for s, _ in waiting) >= _ROWS_AT_ONCE or position == len(self._rows):
                scores, outputs = map(np.concatenate, zip(*waiting, strict=True))
                sums[2] += scores.T @ outputs
                waiting = []
        sums[1] = sums[2] - sums[0]
        kurtosis = sum(counts) * fourths / (np.sum(of_outputs, axis=0) ** 2 + _TINY)
        freedom = np.maximum(np.array(counts) - 1 - self._spent, 1)
        spreads = np.array(of_outputs) / freedom[:, None]
        return sums, self._variances(alone, joint, spreads), kurtosis

    def _variances(self, alone: list[Floats], joint: list[Floats], spreads: Floats) -> Floats:
        """By true class: the scores' sums of squares for that class alone and for a sum over
        classes, and the outputs' variances."""
        is_own = np.array(list(self._rows))[:, None] == self._classes
        within = np.transpose(alone) @ (spreads * is_own)
        across, own = (np.transpose(joint) @ (spreads * mask) for mask in (~is_own, is_own))
        return np.stack([within, across, own + across])

    def _permuted(self, rng: np.random.Generator) -> Floats:
        """Each unit draws one output of its class."""
        each = list(self._each_class())
        by_class = [centred(one.by_unit) for one in each]
        scores, columns = (
            np.concatenate(by_class),
            np.concatenate([c.outputs for c in each]).T.copy(),
        )
        ends = np.cumsum([len(part) for part in by_class])
        spans = {
            c.label: slice(end - len(s), end)
            for c, s, end in zip(each, by_class, ends, strict=True)
        }
        pools = np.split(
            np.arange(columns.shape[1]), np.cumsum([len(c.outputs) for c in each[:-1]])
        )
        sizes = [squares(part) for part in by_class]
        spreads = np.array([c.outputs.var(axis=0, ddof=len(c.outputs) > 1) for c in each])
        variances = self._variances(sizes, sizes, spreads)
        scales = (1 / np.sqrt(variances + _TINY)).transpose(2, 0, 1).astype(np.float32, "C")
        maxima = np.zeros((self._draws // _CHUNK, _CHUNK), dtype=np.float32)
        z = np.empty((3, _CHUNK, scores.shape[1]), dtype=np.float32)
        for largest in maxima:
            order = np.vstack(
                [
                    rng.permuted(pool[:, None].repeat(_CHUNK, axis=1), axis=0)[: len(part)]
                    for pool, part in zip(pools, by_class, strict=True)
                ]
            )
            for class_index, column, scale in zip(
                self._classes.tolist(), columns, scales, strict=True
            ):
                drawn, own = column[order].T, spans.get(class_index, slice(0))
                np.matmul(drawn[:, own], scores[own], out=z[0])
                np.matmul(drawn, scores, out=z[2])
                np.subtract(z[2], z[0], out=z[1])
                z *= scale[:, None]
                np.maximum(largest, np.abs(z, out=z).max(axis=(0, 2)), out=largest)
        return maxima.ravel()

    def _unit_shares(self) -> Iterator[Floats]:
        """For each class, comparisons by units by concepts: what each unit adds to z."""
        images = np.arange(len(self._units))
        scores, outputs = (centre(table, self._labels) for table in self._raw(images))
        for class_index, output in zip(self._classes, outputs.T, strict=True):
            own, total = (
                sparse.csr_array((weights, (self._units, images))) @ scores
                for weights in (output * (self._labels == class_index), output)
            )
            sums = np.stack([own, total - own, total] if self._noise is None else [total])
            sums /= np.sqrt(np.square(sums).sum(axis=1, keepdims=True) + _TINY)
            yield sums

    def _flipped(self, rng: np.random.Generator) -> Floats:
        signs = rng.choice(np.array([-1, 1], np.float32), (self._draws, self._units.max() + 1))
        maxima: Floats = np.max(
            [np.abs(signs @ shares).max(axis=(0, 2)) for shares in self._unit_shares()], axis=0
        )
        return maxima

    def _unit_variances(self) -> Floats:
        """Comparisons by concepts by classes: the sum over units of each one's squared part."""
        by_class = ([t.mean(axis=0) for t in self._raw(rows)] for rows in self._rows.values())
        means = [np.stack(table) for table in zip(*by_class, strict=True)]
        positions = renumber(self._labels)

        def parts(rows: Ints) -> tuple[Floats, Floats]:
            """The scores, and the outputs that each comparison counts."""
            tables = zip(self._raw(rows), means, strict=True)
            scores, outputs = (less(table, mean[positions[rows]]) for table, mean in tables)
            own = outputs * (self._labels[rows, None] == self._classes)
            return scores, np.stack([own, outputs - own, outputs])

        variances, pairs = np.zeros(self._shape), [np.zeros((2, 0), dtype=int)]
        order, sizes = np.argsort(self._units, kind="stable"), np.bincount(self._units)
        for size in np.unique(sizes):
            members = order[sizes[self._units[order]] == size].reshape(-1, size)
            if size < _LARGE_UNIT:
                pairs.append(np.stack([members[:, side].ravel() for side in np.triu_indices(size)]))
                continue
            for scores, outputs in map(parts, members):
                variances += np.square(scores.T @ outputs)
        # The square of a unit's sum is a sum over its pairs of images.
        first, second = np.hstack(pairs)
        for start in range(0, len(first), _ROWS_AT_ONCE):
            these, those = (rows[start : start + _ROWS_AT_ONCE] for rows in (first, second))
            (scores, outputs), (other_scores, other_outputs) = parts(these), parts(those)
            scores *= other_scores * np.where(these == those, 1, 2)[:, None].astype(np.float32)
            variances += scores.T @ (outputs * other_outputs)
        return np.maximum(variances, 0)


def correlations(values: Floats, other: Floats) -> Floats:
    """Of each centred column with one centred vector."""
    lengths = np.sqrt(squares(values)) * np.linalg.norm(other)
    return np.asarray(other @ values / np.maximum(lengths, 1e-9))
