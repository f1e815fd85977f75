"""The built-in changes. Lengths follow the picture's size, and no change alters that size."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from PIL import ImageChops, ImageStat
from PIL.Image import Image, Resampling

from auditor.analyses.interventions import edits
from auditor.record.phrases import limit_text as percent

Apply = Callable[[Image, float, Generator], Image]
VERSION = 1
"""Raise it when a change would give other pixels, so that the cache starts afresh."""


@dataclass(frozen=True)
class Way:
    apply: Apply
    done: Callable[[float], str]
    """Completes "The pictures are ..."."""
    name: str = ""
    """Opposite ways are measured apart, or a fall under one would be halved by the other."""
    identity: object = VERSION
    """Stands for `apply` in the cache."""


def _resolution(image: Image, pixels: float, _: Generator) -> Image:
    factor = min(pixels / max(min(image.size), edits.USUAL_SIDE), 1)
    return edits.shrink(image, factor).resize(image.size, Resampling.BICUBIC)


def _cast(image: Image, strength: float) -> Image:
    red, green, blue = image.split()
    if not any(ImageChops.difference(green, other).getbbox() for other in (red, blue)):
        return image  # A grey scan has no white balance to get wrong.
    return edits.tint(image, _CAST * strength)


def _rotation(image: Image, degrees: float, random: Generator) -> Image:
    angle = degrees * random.choice((-1, 1))
    return image.rotate(angle, Resampling.BICUBIC, fillcolor=_mean_colour(image))


def _shift(image: Image, share: float, random: Generator) -> Image:
    angle, length = random.uniform(0, 2 * np.pi), share * min(image.size)
    move = round(length * np.cos(angle)), round(length * np.sin(angle))
    return image.rotate(0, translate=move, fillcolor=_mean_colour(image))


def _occlusion(image: Image, share: float, random: Generator) -> Image:
    """Within the middle square, since a model's crop may drop the rest."""
    side = min(image.size)
    size = round(share * side)
    left, top = ((n - side) // 2 + round(random.uniform(0, side - size)) for n in image.size)
    covered = image.copy()
    covered.paste(_mean_colour(image), (left, top, left + size, top + size))
    return covered


def _mean_colour(image: Image) -> tuple[int, ...]:
    return tuple(map(round, ImageStat.Stat(image).mean))


_CAST = 30
WAYS = {
    "blur": [
        Way(
            lambda image, radius, _: edits.blur(image, radius),
            lambda s: f"blurred over {100 * s / edits.USUAL_SIDE:.2g}% of the shorter side",
        )
    ],
    "noise": [Way(edits.noise, lambda s: f"given grain of {s:g} levels in 255")],
    "compression": [
        Way(
            lambda image, quality, _: edits.compress(image, quality),
            lambda s: f"saved at JPEG quality {int(s)}",
        )
    ],
    "resolution": [
        Way(_resolution, lambda s: f"reduced to the detail of {s:g} pixels on the shorter side")
    ],
    "brightness": [
        Way(
            lambda image, share, _: edits.brightness(image, 1 - share),
            lambda s: f"darkened by {percent(s)}",
            "darker",
        ),
        Way(
            lambda image, share, _: edits.brightness(image, 1 + share),
            lambda s: f"brightened by {percent(s)}",
            "brighter",
        ),
    ],
    "contrast": [
        Way(
            lambda image, share, _: edits.contrast(image, 1 - share),
            lambda s: f"given {percent(s)} less contrast",
        )
    ],
    "colour": [
        Way(
            lambda image, share, _: edits.colour(image, 1 - share),
            lambda s: f"drained of {percent(s)} of their colour",
            "faded",
        ),
        Way(
            lambda image, share, _: _cast(image, share),
            lambda s: f"tinted red by {_CAST * s:g} levels in 255",
            "warmer",
        ),
        Way(
            lambda image, share, _: _cast(image, -share),
            lambda s: f"tinted blue by {_CAST * s:g} levels in 255",
            "cooler",
        ),
    ],
    "rotation": [Way(_rotation, lambda s: f"turned left or right by {s:g}°")],
    "shift": [Way(_shift, lambda s: f"moved by {percent(s)} of the shorter side")],
    "occlusion": [
        Way(
            _occlusion, lambda s: f"covered by a square as wide as {percent(s)} of the shorter side"
        )
    ],
}
