"""Boxes on a picture. Line and letter say what each is, so that no reader depends on colour."""

from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw

from auditor.record.evidence import MARK_STYLES, Mark

_DASH, _GAP = 11, 7
_CROWDED = 8
"""From so many boxes, lines are thinner and letters smaller."""
Corners = tuple[float, float, float, float]


def with_marks(image: Image.Image, marks: Sequence[Mark]) -> Image.Image:
    """Errors lie over the other boxes, and their letters over every line."""
    drawn = image.copy()
    draw, size, letters = ImageDraw.Draw(drawn), np.tile(image.size, 2), []
    plain, error, tag = (3, 5, 28) if len(marks) < _CROWDED else (1, 3, 17)
    for mark in sorted(marks, key=lambda mark: bool(MARK_STYLES[mark.role].letter)):
        style, (left, top, width, height) = MARK_STYLES[mark.role], mark.bounds
        corners = (np.array([left, top, left + width, top + height]) * size).clip(1, size - 2)
        outline(draw, tuple(corners), style.colour, error if style.letter else plain, style.dashed)
        if style.letter:
            # A false box often lies on a missed object, so their letters take different corners.
            place = (corners[2] - tag, corners[3]) if style.dashed else corners[:2] - (0, tag)
            letters.append((np.clip(place, 0, size[:2] - tag), style))
    for place, style in letters:
        draw.rectangle([*place, *(place + tag)], style.colour, "black")
        middle = tuple(place + tag / 2 + 0.5)
        draw.text(middle, style.letter, "black", anchor="mm", font_size=tag - 2)
    return drawn


def outline(
    draw: ImageDraw.ImageDraw, corners: Corners, colour: str, width: int, dashed: bool = False
) -> None:
    """With a dark edge, which shows on any ground. It would swallow a line of one pixel."""
    left, top, right, bottom = corners
    dash, step = (_DASH, _DASH + _GAP) if dashed else (np.inf, 1e9)
    lines = [
        (x, y, min(x + dash, right), y) for x in np.arange(left, right, step) for y in (top, bottom)
    ] + [
        (x, y, x, min(y + dash, bottom))
        for y in np.arange(top, bottom, step)
        for x in (left, right)
    ]
    for fill, thickness in (("black", width + 2 * (width > 1)), (colour, width)):
        for line in lines:
            draw.line(line, fill, thickness)
