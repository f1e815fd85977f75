"""`difference_intervals` for many comparisons of the same two sides, in one pass over the images.

A unit's error in each comparison is a row of a sparse product, so the table of units by
comparisons is never built.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse

from auditor.arrays import Bools, Floats, Ints
from auditor.stats.binomial import effective_size, imagined_variance
from auditor.stats.intervals import difference_margins, renumber


class Differences(NamedTuple):
    """Each has a column for each comparison."""

    rates: Floats
    """Pooled, with the concept and then without."""
    lows: Floats
    """A row for each level."""
    highs: Floats


class _Product(NamedTuple):
    """Units by comparisons, as two factors."""

    left: sparse.csr_array
    right: sparse.csr_array

    def dot(self, other: "_Product") -> Floats:
        """Of each column with the same column of the other."""
        inner = (self.left.T @ other.left).tocsr() @ other.right
        return np.asarray(self.right.multiply(inner).sum(axis=0))


class _PooledRates(NamedTuple):
    values: Floats
    sizes: Floats
    errors: _Product
    scales: Floats


def differences(
    *,
    hit_in: Ints,
    counted: Bools,
    present: Bools,
    strata: Ints,
    units: Ints,
    levels: Sequence[float],
) -> Differences:
    """`counted` is strata by comparisons: the strata that each pools, of which there must be one.

    `hit_in` gives the one comparison in which each image is a hit, or -1. Strata are numbered from
    zero, and each has images on both sides.
    """
    total, shown = np.bincount(strata), np.bincount(strata, present)
    weights, units = shown * (total - shown) / total, renumber(units)
    first, second = (
        _pool(hit_in[side], counted, strata[side], units[side], weights, int(units.max()) + 1)
        for side in (present, ~present)
    )
    rates = np.stack([first.values, second.values])
    below, above = difference_margins(
        rates=rates,
        sizes=np.stack([first.sizes, second.sizes]),
        correlation=first.errors.dot(second.errors) / (first.scales * second.scales),
        tails=(1 - np.array(levels)[:, None]) / 2,
    )
    return Differences(rates, rates[0] - rates[1] - below, rates[0] - rates[1] + above)


def _pool(
    hit_in: Ints, counted: Bools, strata: Ints, units: Ints, weights: Floats, n_units: int
) -> _PooledRates:
    """Step by step as `intervals._pool`. Shares are divided by `totals` only at the end."""
    hits, counts, totals = hit_in >= 0, np.bincount(strata), weights @ counted
    rates = sparse.csr_array(
        (1 / counts[strata[hits]], (strata[hits], hit_in[hits])), counted.shape
    )
    # Rounded, so that equal rates stay equal and a rate of 1 is exactly 1.
    values, shares = (weights @ rates / totals).round(12), (weights / counts)[strata]

    piece = renumber(units.astype(np.int64) * len(counts) + strata)
    leverage = np.bincount(piece)[piece] / counts[strata]
    alone = np.bincount(strata, leverage == 1)[:, None] > 0
    expected = rates.multiply(~alone) + sparse.csr_array(counted & alone).multiply(values)
    inflated = shares / np.sqrt(1 - leverage * (leverage < 1))
    by_hit = sparse.csr_array((inflated[hits], (units[hits], hit_in[hits])), (n_units, len(totals)))
    by_stratum = sparse.csr_array((inflated, (units, strata)), (n_units, len(counts)))
    errors = _Product(
        sparse.hstack([by_hit, by_stratum], format="csr"),
        sparse.vstack([sparse.identity(len(totals), format="csr"), -expected], format="csr"),
    )
    variances = np.maximum(errors.dot(errors), 0) / totals**2

    by_unit = sparse.csr_array((shares, (units, strata)), by_stratum.shape)
    unit_shares = np.einsum("ij,ij->j", by_unit.T @ by_unit @ counted, counted) / totals**2
    sizes = effective_size(rate=values, variance=variances, unit_share=unit_shares)
    sizes = np.maximum(sizes, np.where(counted.sum(axis=0) == 1, 1 / unit_shares, 1))
    return _PooledRates(
        values=values,
        sizes=np.minimum(sizes, totals**2 / (weights**2 / counts @ counted)),
        errors=errors,
        scales=totals * np.sqrt(variances + imagined_variance(values, unit_shares)),
    )
