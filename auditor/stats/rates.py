"""Many rates at once, each with what is needed to bound it and to compare it with the others."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Self

import numpy as np
from scipy import sparse

from auditor.arrays import Bools, Floats, Ints
from auditor.record.base import Estimate
from auditor.stats.binomial import (
    TAIL,
    effective_size,
    exact_high,
    exact_low,
    imagined_variance,
)
from auditor.stats.intervals import bounded, renumber


@dataclass(frozen=True)
class Rates:
    """The rate of hits in each cell. Where `n` is 0, the other figures mean nothing."""

    n: Ints
    units: Ints
    value: Floats
    size: Floats
    """The number of independent images that the cell is worth."""

    @classmethod
    def stack(cls, rows: Sequence[Self]) -> Self:
        return cls(*(np.stack([getattr(row, f.name) for row in rows]) for f in fields(cls)))

    @classmethod
    def counted(cls, *, hits: Ints, n: Ints) -> Self:
        """For images that are all independent."""
        size = np.maximum(n, 1).astype(float)
        return cls(n=n, units=n, value=hits / size, size=size)

    def low(self, tail: float = TAIL) -> Floats:
        return exact_low(self.value, self.size, tail)

    def high(self, tail: float = TAIL) -> Floats:
        return exact_high(self.value, self.size, tail)

    def lowest(self, among: Bools) -> Estimate:
        """Return the lowest rate of some cells.

        Its lower bound needs no allowance for their number: it is wrong only if that of the truly
        lowest cell is. Any cell can drag the upper bound down, so they share that error.
        """
        high = self.high(TAIL / among.sum())
        return bounded(self.value[among].min(), self.low()[among].min(), high[among].min())


class Cells:
    """Images sorted into cells, ready to give the rates of any outcome."""

    def __init__(self, *, cells: Ints, units: Ints, count: int, by_answer: bool = False) -> None:
        """Set `by_answer` where the model's answers choose the images, as for precision.

        Hits can then come in large units and misses in small ones, and a unit can be worth less
        than one image.
        """
        self._by_answer = by_answer
        units = renumber(units)
        self._count, self._n_units = count, int(units.max(initial=0)) + 1
        # A piece is the images of one unit in one cell.
        keys, self._piece = np.unique(
            cells.astype(np.int64) * self._n_units + units, return_inverse=True
        )
        self._cell, self._unit = np.divmod(keys, self._n_units)
        self._cells = cells
        self._independent = len(cells) <= self._n_units
        self._shared = len(keys) > self._n_units

    def rates(self, hits: Bools, rows: Bools | None = None) -> Rates:
        """Return each cell's rate among some rows, or among all."""
        return self._measure(hits, rows)[0]

    def compare(self, hits: Bools, rows: Bools | None = None) -> tuple[Rates, Floats | None]:
        """Return the rates, and the correlations that shared units give each two, if any."""
        rates, errors = self._measure(hits, rows)
        if errors is None or not self._shared:
            return rates, None
        table = sparse.csr_array((errors, (self._cell, self._unit)), (self._count, self._n_units))
        return rates, (table @ table.T).toarray()

    def _measure(self, hits: Bools, rows: Bools | None) -> tuple[Rates, Floats | None]:
        if rows is None:
            rows = np.ones(len(hits), bool)
        n = np.bincount(self._cells[rows], minlength=self._count)
        counted = Rates.counted(hits=np.bincount(self._cells[rows & hits], None, self._count), n=n)
        if self._independent:
            return counted, None

        images, value = counted.size, counted.value
        cell = self._cell
        shares = np.bincount(self._piece[rows], minlength=len(cell)) / images[cell]
        errors = np.bincount(self._piece[rows & hits], minlength=len(cell)) / images[cell]
        errors = (errors - shares * value[cell]) / np.sqrt(np.where(shares < 1, 1 - shares, 1))
        variance = np.bincount(cell, errors**2, self._count).astype(float)
        unit_share = np.where(n > 0, np.bincount(cell, shares**2, self._count), 1.0)
        size = effective_size(rate=value, variance=variance, unit_share=unit_share)
        rates = Rates(
            n=n,
            units=np.bincount(cell[shares > 0], minlength=self._count),
            value=value,
            size=np.clip(size, 1 if self._by_answer else 1 / unit_share, images),
        )
        return rates, errors / np.sqrt(variance + imagined_variance(value, unit_share))[cell]
