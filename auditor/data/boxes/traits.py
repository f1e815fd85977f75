"""The columns that every box has, and a reader's words for the two ends of each."""

from typing import NamedTuple


class End(NamedTuple):
    name: str
    clause: str
    """Follows "objects" or "boxes". `{}` is where the column was cut."""


SIZE = "box size"
TRAITS = {
    SIZE: (
        End("small", "that are small (under {}% of the image's side)"),
        End("large", "that are large ({}% of the image's side or more)"),
    ),
    "box shape": (
        End("wider in shape", "that are wider in shape (height under {} times the width)"),
        End("taller in shape", "that are taller in shape (height at least {} times the width)"),
    ),
    "box across": (
        End("on the left", "on the left (centre under {}% of the way across)"),
        End("on the right", "on the right (centre at least {}% of the way across)"),
    ),
    "box down": (
        End("high in the image", "high in the image (centre under {}% of the way down)"),
        End("low in the image", "low in the image (centre at least {}% of the way down)"),
    ),
    "box at the edge": (
        End("away from the edge", "away from the image's edge"),
        End("at the edge", "at the image's edge"),
    ),
    "box overlap": (
        End("less overlapped", "that another box overlaps by under {}%"),
        End("overlapped", "that another box overlaps by {}% or more"),
    ),
}
"""The low end, then the high one."""
