"""An interval for COCO's average precision, in which the objects of one unit count together."""

from dataclasses import dataclass

import numpy as np

from auditor.arrays import Bools, Floats, Ints
from auditor.stats.binomial import effective_size
from auditor.stats.influence import RECALLS
from auditor.stats.intervals import renumber
from auditor.stats.measured import Measured

_PARTS = 40


@dataclass(frozen=True)
class Ranked:
    """One class's boxes, from the highest score down."""

    hits: Bools
    """Overlaps by boxes, like `counted`."""
    counted: Bools
    units: Ints
    object_units: Ints

    def precisions(self, kept: Bools, objects: int) -> Floats:
        """Overlaps by `RECALLS`: the best precision from that recall on."""
        table = np.zeros((len(self.hits), len(RECALLS)))
        for row, hits, counted in zip(table, self.hits, self.counted, strict=True):
            places = np.flatnonzero(hits[counted & kept]) + 1
            found = np.arange(1, len(places) + 1)
            best = np.maximum.accumulate((found / places)[::-1])[::-1]
            row[:] = np.append(best, 0)[np.searchsorted(found / objects, RECALLS)]
        return table

    def bounded(self, value: float) -> Measured:
        """A jackknife gives the variance. The bounds are those of a rate with that variance, which
        leaves a margin where a few objects were all found."""
        _, parts = np.unique(np.append(self.object_units, self.units), return_inverse=True)
        of_objects, of_boxes = np.split(parts % _PARTS, [len(self.object_units)])
        without = [
            self.precisions(of_boxes != part, left).mean()
            for part in np.unique(parts % _PARTS)
            if (left := int(np.sum(of_objects != part)))
        ]
        variance = np.var(without) * (len(without) - 1) if without else 0.0
        counts = np.bincount(renumber(self.object_units))
        unit_share = np.sum((counts / counts.sum()) ** 2)
        size = effective_size(
            rate=np.array(value), variance=np.array(variance), unit_share=unit_share
        )
        return Measured.rate(value, float(np.clip(size, 1, counts.sum())))
