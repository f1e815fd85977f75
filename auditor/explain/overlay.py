"""A map drawn over its picture."""

import numpy as np
from PIL import Image

from auditor.arrays import Floats

# Blue through white to red, as in the report's colour scale.
_COLOURS = np.array([[0x21, 0x66, 0xAC], [0xFF, 0xFF, 0xFF], [0xB2, 0x18, 0x2B]])


def overlay(image: Image.Image, heat: Floats) -> Image.Image:
    """Lay a grid of values from -1 (blue) to 1 (red) over a grey copy of the whole picture."""
    grid = Image.fromarray(heat.astype(np.float32)).resize(image.size, Image.Resampling.BICUBIC)
    values = np.asarray(grid).clip(-1, 1)
    colours = np.stack([np.interp(values, [-1, 0, 1], channel) for channel in _COLOURS.T], axis=-1)
    grey = np.asarray(image.convert("L"), dtype=np.float32)[..., None]
    opacity = 0.25 + 0.45 * np.abs(values)[..., None]
    return Image.fromarray((grey * (1 - opacity) + colours * opacity).astype(np.uint8))
