"""How answers differ between two versions of the same pictures."""

from typing import Literal

import numpy as np

from auditor.arrays import Ints
from auditor.record.base import Estimate
from auditor.record.explanations import Response
from auditor.stats.intervals import difference_interval, rate_interval

LITTLE = 0.1
"""A shift whose whole interval is under this is a little change."""


def measure_response(*, before: Ints, after: Ints, class_index: int, units: Ints) -> Response:
    return Response(
        changed=rate_interval(hits=before != after, units=units),
        rate=float((after == class_index).mean()),
        shift=paired_shift(before=before, after=after, class_index=class_index, units=units),
    )


def paired_shift(*, before: Ints, after: Ints, class_index: int, units: Ints) -> Estimate:
    """Return the change in how often a class is predicted. A picture's versions share its unit."""
    return difference_interval(
        hits=np.concatenate([after, before]) == class_index,
        present=np.repeat([True, False], len(units)),
        strata=np.zeros(2 * len(units), dtype=np.int64),
        units=np.tile(units, 2),
    )


def read_shifts(
    *, shift: Estimate, beyond_control: Estimate | None, sign: int
) -> Literal["used", "little_change", "unclear"]:
    """`sign` is the way that the rate goes if the model uses the concept."""

    def ends(estimate: Estimate) -> list[float]:
        assert estimate.low is not None
        assert estimate.high is not None
        return [sign * estimate.low, sign * estimate.high]

    if min(*ends(shift), *ends(beyond_control or shift)) > 0:
        return "used"
    return "little_change" if max(map(abs, ends(shift))) < LITTLE else "unclear"


def typical_pictures(
    result: str, *, before: Ints, after: Ints, controlled: Ints, class_index: int, sign: int
) -> list[int]:
    """Return the positions of those that behave as the result says.

    Those whose control keeps its answer come first, since they show the edit's own effect.
    """
    moved = (after == class_index).astype(int) - (before == class_index)
    fits = {"used": moved == sign, "little_change": before == after}.get(result, ())
    return sorted(np.flatnonzero(fits).tolist(), key=lambda at: bool(controlled[at] != before[at]))
