"""A number that is known to move the failures, and is allowed for when other causes are sought."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.stats import rankdata

from auditor.arrays import Bools, Floats, Ints
from auditor.stats.intervals import renumber

_CASES_A_PIECE, _FEWEST_PIECES, _MOST_PIECES = 50, 2, 10
_LEAST_RATE = 0.02


@dataclass(frozen=True, eq=False)
class Covariate:
    values: Floats

    @cached_property
    def basis(self) -> Floats:
        """Cases by columns, which span every broken line over the values' ranks."""
        knots = np.arange(self._pieces) / self._pieces
        return np.asarray(np.maximum(self._ranks[:, None] - knots, 0))

    @cached_property
    def bands(self) -> Ints:
        """Cases of about the same value. Equal values share a band."""
        return renumber((self._ranks * self._pieces).astype(np.int64))

    def noise(self, failed: Bools) -> Floats:
        """How much each case's answer varies by chance, at the failure rate of its value."""
        table = np.c_[np.ones(len(failed)), self.basis]
        rates = (table @ np.linalg.lstsq(table, 1.0 * failed)[0]).clip(_LEAST_RATE, 1 - _LEAST_RATE)
        return np.asarray(rates * (1 - rates))

    @cached_property
    def _ranks(self) -> Floats:
        return np.asarray((rankdata(self.values) - 0.5) / len(self.values))

    @property
    def _pieces(self) -> int:
        return min(max(len(self.values) // _CASES_A_PIECE, _FEWEST_PIECES), _MOST_PIECES)
