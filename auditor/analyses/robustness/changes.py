"""The built-in changes. Lengths follow the picture's size, and no change alters that size."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from PIL import ImageChops, ImageStat
from PIL.Image import Image, Resampling

from auditor.analyses.interventions import edits
from auditor.record.phrases import limit_text as percent
from auditor.spec.robustness import CHANGES
from auditor.tasks.placement import Placement

Apply = Callable[[Image, float, Generator], Image]
Place = Callable[[tuple[int, int], float, Generator], Placement]
VERSION = 1
"""Raise it when a change would give other pixels, so that the cache starts afresh."""


@dataclass(frozen=True)
class Way:
    apply: Apply
    done: Callable[[float], str]
    """Completes "The images are ..."."""
    name: str = ""
    """Opposite ways are measured apart, or a fall under one would be halved by the other."""
    identity: object = VERSION
    """Stands for `apply` in the cache."""
    place: Place | None = None
    """Where `apply` puts things, from the same random numbers. None: they stay in place."""
    code: str = ""
    """For a user's change: a digest of its function's name and source files."""


def _resolution(image: Image, pixels: float, _: Generator) -> Image:
    factor = min(pixels / max(min(image.size), edits.USUAL_SIDE), 1)
    return edits.shrink(image, factor).resize(image.size, Resampling.BICUBIC)


def _cast(image: Image, strength: float) -> Image:
    red, green, blue = image.split()
    if not any(ImageChops.difference(green, other).getbbox() for other in (red, blue)):
        return image  # A grey scan has no white balance to get wrong.
    return edits.tint(image, _CAST * strength)


def _rotation(size: tuple[int, int], degrees: float, random: Generator) -> Placement:
    return Placement(size, degrees=degrees * random.choice((-1, 1)))


def _shift(size: tuple[int, int], share: float, random: Generator) -> Placement:
    angle, length = random.uniform(0, 2 * np.pi), share * min(size)
    return Placement(size, shift=(round(length * np.cos(angle)), round(length * np.sin(angle))))


def _occlusion(size: tuple[int, int], share: float, random: Generator) -> Placement:
    """Within the middle square, since a model's crop may drop the rest."""
    side = min(size)
    width = round(share * side)
    left, top = ((n - side) // 2 + round(random.uniform(0, side - width)) for n in size)
    return Placement(size, patch=(left, top, width, width))


def _placing(place: Place, done: Callable[[float], str]) -> Way:
    def apply(image: Image, strength: float, random: Generator) -> Image:
        to, grey = place(image.size, strength, random), _mean_colour(image)
        blend = Resampling.BICUBIC if to.degrees else Resampling.NEAREST
        changed = image.rotate(
            to.degrees, blend, translate=to.shift if any(to.shift) else None, fillcolor=grey
        )
        left, top, width, height = map(int, to.patch)
        changed.paste(grey, (left, top, left + width, top + height))
        return changed

    return Way(apply, done, place=place)


def _mean_colour(image: Image) -> tuple[int, ...]:
    return tuple(map(round, ImageStat.Stat(image).mean))


def _degree(change: str, strength: float) -> str:
    mild, middle, _ = CHANGES[change].standard
    return "slightly" if strength <= mild else "moderately" if strength <= middle else "strongly"


_CAST = 30
WAYS = {
    "blur": [
        Way(
            lambda image, radius, _: edits.blur(image, radius),
            lambda s: (
                f"{_degree('blur', s)} blurred (a {s:g}-pixel blur for every {edits.USUAL_SIDE} "
                "pixels of the shorter side)"
            ),
        )
    ],
    "noise": [
        Way(
            edits.noise, lambda s: f"{_degree('noise', s)} speckled with noise (level {s:g} of 255)"
        )
    ],
    "compression": [
        Way(
            lambda image, quality, _: edits.compress(image, quality),
            lambda s: f"compressed (JPEG quality {int(s)} of 100)",
        )
    ],
    "resolution": [
        Way(_resolution, lambda s: f"reduced in resolution ({s:g} pixels on the shorter side)")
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
            lambda s: f"reduced in contrast by {percent(s)}",
        )
    ],
    "colour": [
        Way(
            lambda image, share, _: edits.colour(image, 1 - share),
            lambda s: f"faded in colour by {percent(s)}",
            "faded",
        ),
        Way(
            lambda image, share, _: _cast(image, share),
            lambda s: f"tinted red (level {_CAST * s:g} of 255)",
            "warmer",
        ),
        Way(
            lambda image, share, _: _cast(image, -share),
            lambda s: f"tinted blue (level {_CAST * s:g} of 255)",
            "cooler",
        ),
    ],
    "rotation": [_placing(_rotation, lambda s: f"rotated left or right by {s:g}°")],
    "shift": [
        _placing(_shift, lambda s: f"moved off centre (by {percent(s)} of their shorter side)")
    ],
    "occlusion": [
        _placing(
            _occlusion,
            lambda s: f"partly covered (by a square {percent(s)} as wide as their shorter side)",
        )
    ],
}
