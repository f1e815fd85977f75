"""A map drawn over its picture."""

import numpy as np
from PIL import Image

from auditor.arrays import Floats

# Blue through white to red, as in the report's colour scale. The ends are the most opaque.
_RGBA = np.array([[0x21, 0x66, 0xAC, 178], [0xFF, 0xFF, 0xFF, 64], [0xB2, 0x18, 0x2B, 178]])
_STEPS = 127
"""On each side of zero."""
_PALETTE = np.column_stack(
    [np.interp(np.linspace(-1, 1, 2 * _STEPS + 1), [-1, 0, 1], channel) for channel in _RGBA.T]
)


def overlay(image: Image.Image, heat: Floats) -> Image.Image:
    """Lay a grid of values from -1 (blue) to 1 (red) over a grey copy of the whole picture."""
    grid = Image.fromarray(heat.astype(np.float32)).resize(image.size, Image.Resampling.BICUBIC)
    layer = Image.fromarray(((np.asarray(grid).clip(-1, 1) + 1) * _STEPS + 0.5).astype(np.uint8))
    layer.putpalette(_PALETTE.round().astype(np.uint8).tobytes(), "RGBA")
    layer = layer.convert("RGBA")
    drawn = image.convert("L").convert("RGB")
    drawn.paste(layer, mask=layer)
    return drawn
