"""Gives a picture a whole-image property, as strongly as other pictures have it."""

import io
from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np
from PIL import ImageEnhance, ImageFilter, ImageOps
from PIL.Image import Image, Resampling, fromarray
from PIL.Image import open as decode

from auditor.instruments.pixels import MEASURES, Property, measure_image

USUAL_SIDE = 224


@dataclass(frozen=True)
class Edit:
    apply: Callable[[Image, float], Image]
    strengths: tuple[float, ...]
    done: str
    """Completes "60 pictures were ..."."""


def blur(image: Image, radius: float) -> Image:
    return image.filter(ImageFilter.GaussianBlur(radius * min(image.size) / USUAL_SIDE))


def brightness(image: Image, factor: float) -> Image:
    return ImageEnhance.Brightness(image).enhance(factor)


def colour(image: Image, factor: float) -> Image:
    return ImageEnhance.Color(image).enhance(factor)


def contrast(image: Image, factor: float) -> Image:
    return ImageEnhance.Contrast(image).enhance(factor)


def compress(image: Image, quality: float) -> Image:
    buffer = io.BytesIO()
    image.save(buffer, "JPEG", quality=int(quality))
    return decode(buffer).convert("RGB")


def shrink(image: Image, factor: float) -> Image:
    width, height = (max(1, round(side * factor)) for side in image.size)
    return image.resize((width, height), Resampling.BICUBIC)


def _border(image: Image, share: float) -> Image:
    framed = ImageOps.expand(image, max(1, round(min(image.size) * share)), "black")
    return framed.resize(image.size, Resampling.BICUBIC)


def noise(image: Image, deviation: float, seed: int | np.random.Generator = 0) -> Image:
    # Grain as fine as a large photo's pixels would vanish when the model scales it down.
    shape = shrink(image, min(1, USUAL_SIDE / min(image.size))).size[::-1]
    grain = np.random.default_rng(seed).normal(0, deviation, shape).astype(np.float32)
    spread = np.asarray(fromarray(grain).resize(image.size, Resampling.NEAREST))
    grainy = np.asarray(image) + spread[..., None]
    return fromarray(grainy.clip(0, 255, out=grainy).astype(np.uint8))


def tint(image: Image, warmth: float) -> Image:
    return image.convert("RGB", (1, 0, 0, warmth, 0, 1, 0, 0, 0, 0, 1, -warmth))


EDITS = {
    "blur": Edit(blur, (0.5, 0.8, 1.2, 1.7, 2.5, 4, 6), "blurred"),
    "darkness": Edit(brightness, (0.85, 0.7, 0.55, 0.45, 0.35, 0.25, 0.15), "darkened"),
    "brightness": Edit(brightness, (1.15, 1.3, 1.5, 1.8, 2.2, 3, 4), "brightened"),
    "monochrome": Edit(colour, (0.7, 0.5, 0.3, 0.15, 0), "drained of colour"),
    "strong colour": Edit(colour, (1.3, 1.6, 2, 3, 4), "given stronger colours"),
    "compression": Edit(compress, (70, 50, 30, 20, 12, 6, 3), "compressed"),
    "low resolution": Edit(shrink, (0.7, 0.5, 0.35, 0.25, 0.17, 0.1, 0.05), "scaled down"),
    "border": Edit(_border, (0.1,), "given a black border"),
    "low contrast": Edit(contrast, (0.85, 0.7, 0.55, 0.4, 0.25), "given less contrast"),
    "high contrast": Edit(contrast, (1.2, 1.5, 2, 3), "given more contrast"),
    "noise": Edit(noise, (2, 4, 7, 12, 20, 30, 45), "given grain"),
    "warm tint": Edit(tint, (5, 10, 15, 25, 40, 60), "tinted red"),
    "cool tint": Edit(tint, (-5, -10, -15, -25, -40, -60), "tinted blue"),
}
"""By property. Sharpness, pixels and detail that compression lost cannot be put back."""


def matching_strength(wanted: Property, images: Iterable[Image], change: float) -> float | None:
    """Return the weakest strength that moves these pictures' measure by about `change`.

    None if no edit takes them half of the way, as with stronger colours for grey pictures.
    """
    if (edit := EDITS.get(wanted.name)) is None or wanted.sign * change <= 0:
        return None
    column = list(MEASURES).index(wanted.measure)
    measures = [
        [
            measure_image(image)[column],
            *(measure_image(edit.apply(image, strength))[column] for strength in edit.strengths),
        ]
        for image in images
    ]
    means = np.mean(measures, axis=0)
    progress = (means[1:] - means[0]) / change
    if progress.max() < 0.5:
        return None
    # A measure levels off, so the nearest match could be a much stronger edit than is needed.
    return edit.strengths[int(np.argmax(progress >= min(0.9, progress.max())))]
