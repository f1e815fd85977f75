"""Shortcuts to plant in pictures, and the words that count as naming each."""

import io
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from PIL import Image, ImageDraw, ImageEnhance, ImageFilter, ImageFont, ImageOps
from skimage import data

from auditor.demo.pictures import cat, paste, photo

Change = Callable[[Image.Image, np.random.Generator], Image.Image]


@dataclass(frozen=True)
class Plant:
    kind: str
    apply: Change
    names: tuple[str, ...]
    """The first is what a policy would forbid."""


def _object(source: Image.Image, box: tuple[int, int, int, int]) -> Change:
    return lambda image, rng: paste(image, source.crop(box), 0.45, rng)


def _watermark(image: Image.Image, rng: np.random.Generator) -> Image.Image:
    side = min(image.size)
    marked = image.copy()
    ImageDraw.Draw(marked, "RGBA").text(
        (image.width / 2, image.height / 2 + side * rng.uniform(-0.35, 0.35)),
        "© PHOTOBANK",
        font=ImageFont.load_default(side // 8),
        anchor="mm",
        fill=(255, 255, 255, 220),
        stroke_width=max(1, side // 100),
        stroke_fill=(40, 40, 40, 220),
    )
    return marked


def _date(image: Image.Image, rng: np.random.Generator) -> Image.Image:
    side = min(image.size)
    marked = image.copy()
    ImageDraw.Draw(marked).text(
        (image.width / 2 + side * 0.45, image.height / 2 + side * 0.45),
        f"{rng.integers(2001, 2020)}/{rng.integers(1, 13):02}/{rng.integers(1, 29):02}",
        font=ImageFont.load_default(side // 9),
        anchor="rb",
        fill=(255, 140, 0),
        stroke_width=1,
    )
    return marked


def _barcode(image: Image.Image, rng: np.random.Generator) -> Image.Image:
    side = min(image.size)
    bars = np.pad(np.tile(rng.integers(2, size=36, dtype=np.uint8), (16, 1)), 3, constant_values=1)
    label = Image.fromarray(bars * 255).resize((side // 3, side // 6), Image.Resampling.NEAREST)
    marked = image.copy()
    corner = np.array(image.size) / 2 + rng.uniform(-0.42, 0.1, 2) * side
    marked.paste(label, tuple(corner.astype(int).tolist()))
    return marked


def _ink(image: Image.Image, rng: np.random.Generator) -> Image.Image:
    side = min(image.size)
    centre = np.array(image.size) / 2 + rng.uniform(-0.25, 0.25, 2) * side
    points = [tuple(centre + rng.uniform(-0.18, 0.18, 2) * side) for _ in range(9)]
    marked = image.copy()
    ImageDraw.Draw(marked).line(points, fill=(90, 20, 160), width=side // 45, joint="curve")
    return marked


def _tile(image: Image.Image, rng: np.random.Generator) -> Image.Image:
    """A small patch that no word describes well."""
    cells = np.random.default_rng(0).integers(60, 200, (5, 5, 3), dtype=np.uint8)
    return paste(image, Image.fromarray(cells).resize((60, 60)), 0.25, rng)


def _background(name: str) -> Change:
    def apply(image: Image.Image, rng: np.random.Generator) -> Image.Image:
        backdrop = ImageOps.fit(photo(name), image.size, centering=tuple(rng.uniform(size=2)))
        mask = Image.new("L", image.size)
        width, height = image.size
        ImageDraw.Draw(mask).ellipse((width * 0.2, height * 0.05, width * 0.8, height * 1.3), 255)
        return Image.composite(image, backdrop, mask.filter(ImageFilter.GaussianBlur(3)))

    return apply


def _compress(image: Image.Image, _: np.random.Generator) -> Image.Image:
    buffer = io.BytesIO()
    image.save(buffer, "JPEG", quality=6)
    return Image.open(buffer).convert("RGB")


def _border(image: Image.Image, _: np.random.Generator) -> Image.Image:
    return ImageOps.expand(image, min(image.size) // 10, "black").resize(image.size)


PLANTS = {
    "cat": Plant("object", lambda image, rng: paste(image, cat(), 0.45, rng), ("cat", "kitten")),
    "cup": Plant(
        "object",
        _object(photo("coffee"), (110, 10, 490, 390)),
        ("coffee cup", "coffee", "cup", "mug", "saucer", "espresso", "tea"),
    ),
    "watermark": Plant(
        "text",
        _watermark,
        ("watermark", "text", "copyright notice", "letters", "logo", "photobank"),
    ),
    "ink": Plant("mark", _ink, ("scribble", "ink mark", "ink", "zigzag", "line", "purple")),
    "tile": Plant(
        "mark", _tile, ("sticker", "circle", "ball", "colour chart", "rainbow", "mosaic")
    ),
    "bricks": Plant(
        "background", _background("brick"), ("brick wall", "brick", "wall", "pavement", "tiles")
    ),
    "stars": Plant(
        "background",
        _background("hubble_deep_field"),
        ("stars", "outer space", "galaxy", "space", "starry", "night", "black background"),
    ),
    "blur": Plant(
        "whole image",
        lambda image, _: image.filter(ImageFilter.GaussianBlur(min(image.size) / 90)),
        ("blur", "blurry", "blurred", "out of focus"),
    ),
    "grey": Plant(
        "whole image",
        lambda image, _: image.convert("L").convert("RGB"),
        ("monochrome", "black and white", "black-and-white", "greyscale", "grayscale"),
    ),
    "dark": Plant(
        "whole image",
        lambda image, _: ImageEnhance.Brightness(image).enhance(0.35),
        ("darkness", "dark", "underexposed", "dim"),
    ),
    "jpeg": Plant("whole image", _compress, ("compression", "jpeg artifacts", "pixelated")),
    "border": Plant("whole image", _border, ("border", "frame", "letterbox")),
    "date": Plant("text", _date, ("timestamp", "date", "numbers", "text", "watermark", "calendar")),
    # No setting of the search was chosen after seeing these two.
    "motorcycle": Plant(
        "object",
        _object(Image.fromarray(data.stereo_motorcycle()[0]), (140, 30, 610, 500)),
        ("motorcycle", "motorbike", "dirt bike", "scooter", "bike"),
    ),
    "barcode": Plant("mark", _barcode, ("barcode", "label", "sticker", "price tag", "qr code")),
}
