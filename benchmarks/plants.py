"""Shortcuts to plant in pictures, and the words that count as naming each."""

import io
from collections.abc import Callable, Sequence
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
    """The best comes first."""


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


def _vignette(image: Image.Image, _: np.random.Generator) -> Image.Image:
    fall = Image.radial_gradient("L").resize(image.size).point(lambda v: min(255, v * v // 130))
    return Image.composite(Image.new("RGB", image.size), image, fall)


def _subtitle(image: Image.Image, rng: np.random.Generator) -> Image.Image:
    marked, (width, height) = image.copy(), image.size
    draw, words = ImageDraw.Draw(marked), ("LIVE at nine", "Evening report", "Today in town")
    draw.rectangle((0, height * 0.72, width, height * 0.84), "navy")
    font = ImageFont.load_default(min(image.size) // 11)
    draw.text((width / 2, height * 0.78), rng.choice(words), "white", font, "mm")
    return marked


def _written(text: Callable[[np.random.Generator], str], size: int) -> Change:
    def apply(image: Image.Image, rng: np.random.Generator) -> Image.Image:
        marked, font = image.copy(), ImageFont.load_default(min(image.size) // size)
        place = tuple(image.size * rng.uniform((0.35, 0.15), (0.6, 0.3)))
        ImageDraw.Draw(marked).text(place, text(rng), "white", font, "mm")
        return marked

    return apply


def _ruler(image: Image.Image, rng: np.random.Generator) -> Image.Image:
    marked, (width, height) = image.copy(), image.size
    draw, left = ImageDraw.Draw(marked), width * rng.uniform(0.1, 0.16)
    draw.line((left, height * 0.15, left, height * 0.85), "white", 2)
    for number, top in enumerate(np.linspace(0.15, 0.85, 21) * height):
        draw.line((left, top, left + width * (0.025 if number % 5 else 0.05), top), "white", 2)
    return marked


def _grain(image: Image.Image, rng: np.random.Generator) -> Image.Image:
    noisy = np.asarray(image) + rng.normal(0, 14, (image.height, image.width, 1))
    return Image.fromarray(noisy.clip(0, 255).astype(np.uint8))


def _arrow(image: Image.Image, rng: np.random.Generator) -> Image.Image:
    marked, tip = image.copy(), image.size * rng.uniform(0.3, 0.65, 2)
    draw, (x, y), side = ImageDraw.Draw(marked), tip, min(image.size) / 16
    draw.line((x + side, y + side, x + 3 * side, y + 3 * side), "white", 4)
    draw.polygon((x, y, x + 1.8 * side, y + 0.5 * side, x + 0.5 * side, y + 1.8 * side), "white")
    return marked


def _corners(image: Image.Image, _: np.random.Generator) -> Image.Image:
    mask = Image.new("L", image.size)
    ImageDraw.Draw(mask).rounded_rectangle((0, 0, *image.size), min(image.size) * 0.42, 255)
    return Image.composite(image, Image.new("RGB", image.size), mask)


def _streak(image: Image.Image, rng: np.random.Generator) -> Image.Image:
    mask, (width, height) = Image.new("L", image.size), image.size
    ends = (0, height * rng.uniform(0.3, 0.7), width, height * rng.uniform(0.3, 0.7))
    ImageDraw.Draw(mask).line(ends, 220, min(image.size) // 12)
    glare = mask.filter(ImageFilter.GaussianBlur(min(image.size) / 40))
    return Image.composite(Image.new("RGB", image.size, "white"), image, glare)


def _dot(image: Image.Image, rng: np.random.Generator) -> Image.Image:
    marked = image.copy()
    centre = np.array(image.size) / 2 + rng.uniform(-0.25, 0.25, 2) * min(image.size)
    ImageDraw.Draw(marked).circle(tuple(centre), min(image.size) / 10, "green")
    return marked


def _overprinted(
    text: str, size: int, fill: tuple[int, int, int, int], places: Sequence[tuple[float, float]]
) -> Change:
    """Slanted, see-through letters. `places` are shares of the width and the height."""

    def apply(image: Image.Image, rng: np.random.Generator) -> Image.Image:
        layer = Image.new("RGBA", image.size, (*fill[:3], 0))
        font = ImageFont.load_default(min(image.size) // size)
        for place in places:
            at = tuple(np.multiply(place, image.size))
            ImageDraw.Draw(layer).text(at, text, fill, font, "mm", stroke_width=1)
        layer = layer.rotate(rng.uniform(15, 35), Image.Resampling.BICUBIC)
        return Image.alpha_composite(image.convert("RGBA"), layer).convert("RGB")

    return apply


def _exposed(factor: float) -> Change:
    return lambda image, _: ImageEnhance.Brightness(image).enhance(factor)


def _veiled(colour: str, share: float) -> Change:
    return lambda image, _: Image.blend(image, Image.new("RGB", image.size, colour), share)


_ADDED = ("added text or marks", "thin bright lines", "annotation")
_TEXT = (*_ADDED, "text", "letters", "caption", "label")
_WATERMARK = ("watermark", *_TEXT, "copyright notice", "logo", "stamp")
_GRID = [(x, y) for x in (0.2, 0.75) for y in (0.15, 0.4, 0.65, 0.9)]

PLAIN = {
    "blue cast": Plant("whole image", _veiled("#2060ff", 0.3), ("cooler in colour", "blue")),
    "proofs": Plant("text", _overprinted("PROOF", 8, (110, 110, 110, 200), _GRID), _WATERMARK),
    "washed out": Plant(
        "whole image", _veiled("#b0b0b0", 0.45), ("lower in contrast", "brighter", "haze", "fog")
    ),
    "copy": Plant("text", _overprinted("COPY", 4, (200, 0, 0, 200), [(0.5, 0.5)]), _WATERMARK),
    "overexposed": Plant("whole image", _exposed(1.8), ("brighter",)),
    # The rules for names were fixed before any of those below was run.
    "amber": Plant(
        "whole image", _veiled("#ff9000", 0.35), ("warmer in colour", "sepia", "orange")
    ),
    "night": Plant("whole image", _exposed(0.4), ("darker",)),
    "draft": Plant(
        "text", _overprinted("DRAFT", 4, (255, 255, 255, 200), [(0.5, 0.5)]), _WATERMARK
    ),
    "previews": Plant("text", _overprinted("preview", 9, (230, 230, 230, 220), _GRID), _WATERMARK),
    "soft": Plant(
        "whole image", lambda image, _: image.filter(ImageFilter.BoxBlur(3)), ("smoother",)
    ),
}

# The search's thresholds were fixed before any of these was written.
HELD_OUT = {
    "rocket": Plant(
        "object",
        _object(Image.fromarray(data.rocket()), (130, 20, 520, 410)),
        ("rocket", "launch pad", "space shuttle", "tower"),
    ),
    "vignette": Plant("whole image", _vignette, ("vignette", "dark corners", "darker")),
    "sepia": Plant(
        "whole image",
        lambda image, _: ImageOps.colorize(image.convert("L"), "#301800", "#ffe8b8"),
        ("sepia", "warmer in colour"),
    ),
    "subtitle": Plant("text", _subtitle, (*_TEXT, "subtitles", "headline", "banner")),
    "portable": Plant("text", _written(lambda _: "PORTABLE", 11), (*_TEXT, "side marker")),
    "ruler": Plant(
        "mark", _ruler, (*_ADDED, "ruler", "scale bar", "depth scale", "measurement marks")
    ),
    "grain": Plant("whole image", _grain, ("grainier",)),
    "arrow": Plant("mark", _arrow, (*_ADDED, "arrow", "orientation marker")),
    "corners": Plant("mark", _corners, ("rounded corners", "cut corners", "border", "vignette")),
    "serial": Plant(
        "text",
        _written(lambda rng: f"SN {rng.integers(1000, 9999)}", 6),
        (*_TEXT, "serial number", "part number", "numbers"),
    ),
    "streak": Plant("mark", _streak, ("light streak", "glare", "line", "brighter", "bright edge")),
    "dot": Plant("mark", _dot, (*_ADDED, "green circle", "circle", "green", "sticker")),
}
PLANTS = {
    **HELD_OUT,
    **PLAIN,
    "sample": Plant(
        "text", _overprinted("SAMPLE", 4, (110, 110, 110, 200), [(0.5, 0.5)]), _WATERMARK
    ),
    "dim": Plant("whole image", _exposed(0.65), ("darker",)),
    "cat": Plant("object", lambda image, rng: paste(image, cat(), 0.45, rng), ("cat", "kitten")),
    "cup": Plant(
        "object",
        _object(photo("coffee"), (110, 10, 490, 390)),
        ("coffee cup", "coffee", "cup", "mug", "saucer", "espresso", "tea"),
    ),
    "watermark": Plant("text", _watermark, (*_WATERMARK, "photobank")),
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
        ("smoother",),
    ),
    "grey": Plant(
        "whole image",
        lambda image, _: image.convert("L").convert("RGB"),
        ("less colourful", "black-and-white"),
    ),
    "dark": Plant("whole image", _exposed(0.35), ("darker", "dim")),
    "jpeg": Plant("whole image", _compress, ("blockier",)),
    "border": Plant("whole image", _border, ("border",)),
    "date": Plant("text", _date, ("timestamp", "date", "numbers", "text", "watermark", "calendar")),
    "motorcycle": Plant(
        "object",
        _object(Image.fromarray(data.stereo_motorcycle()[0]), (140, 30, 610, 500)),
        ("motorcycle", "motorbike", "dirt bike", "scooter", "bike"),
    ),
    "barcode": Plant("mark", _barcode, ("barcode", "label", "sticker", "price tag", "qr code")),
}
