"""How far a rate falls between two versions of the same images."""

from dataclasses import dataclass

import numpy as np

from auditor.arrays import Bools, Floats
from auditor.stats.binomial import TAIL
from auditor.stats.intervals import joint_margin
from auditor.stats.rates import Cells, Rates


@dataclass(frozen=True)
class Falls:
    """In each cell, the share of images that stop being hits, less the share that become hits."""

    lost: Rates
    gained: Rates

    @classmethod
    def of(cls, cells: Cells, *, before: Bools, after: Bools) -> "Falls":
        return cls(cells.rates(before & ~after), cells.rates(after & ~before))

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
