"""Many rates at once, each with what is needed to bound it and to compare it with the others."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from auditor.arrays import Bools, Floats, Ints
from auditor.stats.binomial import (
    TAIL,
    effective_size,
    exact_high,
    exact_low,
    imagined_variance,
)
from auditor.stats.intervals import joint_margin, renumber


@dataclass(frozen=True)
class Rates:
    """The rate of hits in each cell. Where `n` is 0, the other figures mean nothing."""

    n: Ints
    units: Ints
    value: Floats
    size: Floats
    """The number of independent images that the cell is worth."""

    @classmethod
    def counted(cls, *, hits: Ints, n: Ints) -> Self:
        """For images that are all independent."""
        size = np.maximum(n, 1).astype(float)
        return cls(n=n, units=n, value=hits / size, size=size)

    def low(self, tail: float = TAIL) -> Floats:
        return exact_low(self.value, self.size, tail)

    def high(self, tail: float = TAIL) -> Floats:
        return exact_high(self.value, self.size, tail)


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


@dataclass(frozen=True)
class Falls:
    """In each cell, the share of images that stop being hits, less the share that become hits."""

    lost: Rates
    gained: Rates

    @classmethod
    def of(cls, cells: Cells, *, before: Bools, after: Bools, rows: Bools | None = None) -> Self:
        return cls(cells.rates(before & ~after, rows), cells.rates(after & ~before, rows))

    @property
    def value(self) -> Floats:
        return self.lost.value - self.gained.value

    def bounds(self, tail: float = TAIL) -> tuple[Floats, Floats]:
        """Join the two shares' exact bounds, so that no changed answer still leaves a margin."""
        lost, gained = self.lost, self.gained
        # No image is in both shares. That is as far as they can pull against each other.
        both, neither = lost.value * gained.value, (1 - lost.value) * (1 - gained.value)
        pull = np.sqrt(both / np.maximum(neither, 1e-12) * lost.size * gained.size)
        correlation = -np.minimum(pull / np.maximum(lost.units, 1), 1)
        down = lost.value - lost.low(tail), gained.high(tail) - gained.value
        up = lost.high(tail) - lost.value, gained.value - gained.low(tail)
        return (
            np.maximum(self.value - joint_margin(*down, correlation), -1),
            np.minimum(self.value + joint_margin(*up, correlation), 1),
        )
