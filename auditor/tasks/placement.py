"""Where a change to a picture has put its contents."""

from typing import NamedTuple, Self

import numpy as np

from auditor.arrays import Floats


class Placement(NamedTuple):
    size: tuple[int, int]
    """Of the changed picture."""
    scale: tuple[float, float] = (1, 1)
    degrees: float = 0
    """Anticlockwise, about the middle."""
    shift: tuple[int, int] = (0, 0)
    patch: tuple[float, float, float, float] = (0, 0, 0, 0)
    """The part that is covered: left, top, width and height."""

    def packed(self) -> Floats:
        return np.hstack(self, dtype=float)

    @classmethod
    def unpacked(cls, numbers: Floats) -> Self:
        width, height, across, down, degrees, right, lower, *patch = numbers.tolist()
        shift = int(right), int(lower)
        return cls((int(width), int(height)), (across, down), degrees, shift, (*patch,))

    def moved(self, bounds: Floats, *, is_round: bool = False) -> Floats:
        """The box around each box's corners or, if `is_round`, around the ellipse within it."""
        cos, sin = np.cos(np.radians(self.degrees)), np.sin(np.radians(self.degrees))
        turn, middle = np.array([[cos, -sin], [sin, cos]]), np.divide(self.size, 2)
        start, extent = bounds[:, :2] * self.scale, bounds[:, 2:] * self.scale
        centres = (start + extent / 2 - middle) @ turn + middle + self.shift
        extent = np.sqrt(extent**2 @ turn**2) if is_round else extent @ np.abs(turn)
        return np.asarray(np.c_[centres - extent / 2, extent])
