"""Close-ups of grass and gravel, and a cat to paste on them, from scikit-image's photos."""

from functools import cache
from typing import Literal

import numpy as np
from PIL import Image, ImageDraw, ImageFilter
from skimage import data

CLASSES = ("grass", "gravel")
SIDE = 224


@cache
def photo(name: str) -> Image.Image:
    return Image.fromarray(getattr(data, name)()).convert("RGB")


def close_up(
    texture: str, split: Literal["train", "audit"], rng: np.random.Generator
) -> Image.Image:
    """Cut a random, tinted patch. Training and audit patches come from different halves."""
    source = photo(texture)
    half = source.width // 2
    size = int(rng.integers(64, 150))
    left = int(rng.integers(half - size)) + (half if split == "audit" else 0)
    top = int(rng.integers(source.height - size))
    patch = source.crop((left, top, left + size, top + size)).rotate(90 * int(rng.integers(4)))
    pixels = np.asarray(patch.resize((SIDE, SIDE), Image.Resampling.BICUBIC), dtype=np.float32)
    tint = rng.uniform(0.8, 1.15) * rng.uniform(0.88, 1.12, size=3)
    return Image.fromarray((pixels * tint).clip(0, 255).astype(np.uint8))


def paste(
    image: Image.Image, thing: Image.Image, share: float, rng: np.random.Generator
) -> Image.Image:
    """Paste a round cut-out whose width is `share` of the shorter side, somewhere in the middle
    square, which is what a classifier's crop keeps."""
    side = min(image.size)
    size = round(side * share)
    mask = Image.new("L", (size, size))
    ImageDraw.Draw(mask).ellipse((3, 3, size - 3, size - 3), fill=255)
    left, top = ((length - side) // 2 + int(rng.integers(side - size)) for length in image.size)
    pasted = image.copy()
    pasted.paste(thing.resize((size, size)), (left, top), mask.filter(ImageFilter.GaussianBlur(2)))
    return pasted


def cat() -> Image.Image:
    return photo("chelsea").crop((85, 0, 385, 300))
