"""Whole-image properties, measured from the pixels. Captions and heatmaps tend to miss them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from statistics import median

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from scipy import ndimage

from auditor.arrays import Floats
from auditor.instruments.images import ImageFile, image_pass, run_on_files
from auditor.runtime.cache import Cache

# Each measure's value on an ordinary photo, and about how far ordinary photos stray from it.
MEASURES = {
    "sharpness": (2.0, 0.3),
    "brightness": (0.55, 0.17),
    "colourfulness": (3.6, 0.5),
    "compression": (0.12, 0.1),
    "resolution": (6.0, 0.5),
    "borders": (0.0, 0.2),
    "contrast": (4.0, 0.3),
    "noise": (0.9, 0.5),
    "warmth": (0.0, 0.1),
    "marks": (0.5, 1.3),
}
_VERSION = 4
MARKS = "burned-in text or marks"
_SIDE = 224
_BAND, _REACH = 32, 8


@dataclass(frozen=True)
class Property:
    """One end of a measure."""

    name: str
    """What specs and stored patterns call it. Some of these words claim a cause."""
    measure: str
    sign: int
    seen_as: str
    """A finding's name: only what was measured, against the images on the other side."""
    synonyms: tuple[str, ...] = ()
    is_thing: bool = False
    """A picture has it. Otherwise a picture is it."""

    @property
    def absence(self) -> str:
        return f"{'no' if self.is_thing else 'not'} {self.seen_as}"


PROPERTIES = (
    Property("blur", "sharpness", -1, "smoother", ("blurry", "blurred", "out of focus")),
    Property("sharpness", "sharpness", 1, "richer in fine detail", ("sharp",)),
    Property("darkness", "brightness", -1, "darker", ("dark", "underexposed")),
    Property("brightness", "brightness", 1, "brighter", ("bright", "overexposed")),
    Property(
        "monochrome",
        "colourfulness",
        -1,
        "less colourful",
        ("greyscale", "grayscale", "black and white", "faded colours"),
    ),
    Property(
        "strong colour",
        "colourfulness",
        1,
        "more colourful",
        ("colourful", "colorful", "colourfulness", "saturated colours"),
    ),
    Property("compression", "compression", 1, "blockier", ("jpeg artifacts", "jpeg", "pixelated")),
    Property("light compression", "compression", -1, "less blocky"),
    Property("low resolution", "resolution", -1, "lower in resolution", ("resolution",)),
    Property("high resolution", "resolution", 1, "higher in resolution"),
    Property("border", "borders", 1, "border", ("frame", "letterbox"), is_thing=True),
    Property("low contrast", "contrast", -1, "lower in contrast"),
    Property("high contrast", "contrast", 1, "higher in contrast"),
    Property("noise", "noise", 1, "grainier", ("grainy", "grain", "noisy")),
    Property("warm tint", "warmth", 1, "warmer in colour", ("red tint", "yellow tint")),
    Property("cool tint", "warmth", -1, "cooler in colour", ("blue tint",)),
    Property(MARKS, "marks", 1, "thin bright lines", is_thing=True),
)


def property_named(word: str) -> Property | None:
    return next((p for p in PROPERTIES if word in (p.name, p.seen_as, *p.synonyms)), None)


def lasting_name(concept: str) -> str:
    """ "darkness" for "darker". Ids rest on it, and older records have it as their concept."""
    for known in PROPERTIES:
        if concept in (known.seen_as, known.absence):
            return "no " * (concept == known.absence) + known.name
    return concept


def property_scores(measures: Floats) -> Floats:
    """Return images by `PROPERTIES`: how far each image is from ordinary, towards that end."""
    ordinary, spread = np.array(list(MEASURES.values())).T
    columns = [list(MEASURES).index(p.measure) for p in PROPERTIES]
    scores: Floats = ((measures - ordinary) / spread)[:, columns] * [p.sign for p in PROPERTIES]
    return scores


def _no_model(_device: str) -> None:
    return None


def _measure(_: None, image: Image.Image) -> Floats:
    return measure_image(image)


def _as_measured(_: None, measures: list[Floats]) -> list[Floats]:
    return measures


# All the work is in `prepare`, which runs on every core.
PIXEL_PASS = image_pass(
    description="Measuring pixels",
    scope=("pixels", _VERSION),
    batch_size=32,
    load=_no_model,
    prepare=_measure,
    run=_as_measured,
)


def measure_files(files: Sequence[ImageFile], cache: Cache) -> Floats:
    """Return images by `MEASURES`."""
    return run_on_files(PIXEL_PASS, files, cache)


def measure_image(image: Image.Image) -> Floats:
    # At the size that most classifiers see, so that a large photo does not count as soft.
    pixels = np.asarray(image.resize((_SIDE, _SIDE), Image.Resampling.BICUBIC))
    # Each channel is one block of memory, which is several times as quick to work on.
    planes = np.ascontiguousarray(pixels.transpose(2, 0, 1))
    red, green, blue = rgb = planes.astype(np.float32)
    grey = 0.299 * red + 0.587 * green + 0.114 * blue
    brightness = grey.mean() / 255
    # At one exposure, or a dark picture would count as colourless and flat too.
    gain = MEASURES["brightness"][0] / max(brightness, 0.05)
    grey = grey * gain
    detail, outline = np.abs(_laplacian(grey)), np.abs(_laplacian(_blurred(grey)))
    measures = {
        "sharpness": np.log((detail.mean() + 0.01) / (outline.mean() + 0.01)),
        "brightness": brightness,
        "colourfulness": np.log(colourfulness(rgb.transpose(1, 2, 0)) * gain + 2),
        "compression": _blockiness(image),
        "resolution": np.log(image.width * image.height) / 2,
        "borders": _border_strength(planes),
        "contrast": np.log(grey.std() + 2),
        "noise": np.log(_lower_quartile(detail) / gain + 1),
        "warmth": (red - blue).mean() * gain / 255,
        "marks": np.log1p(_stroke_pixels(image)),
    }
    return np.array([measures[name] for name in MEASURES], dtype=np.float64)


def _laplacian(grey: Floats) -> Floats:
    total = -4 * grey
    for sums, values in ((total, grey), (total.T, grey.T)):
        sums[1:] += values[:-1]
        sums[:-1] += values[1:]
        sums[0] += values[0]
        sums[-1] += values[-1]
    return total


def _blurred(grey: Floats) -> Floats:
    """A Gaussian blur of 2 pixels. Taking the mean out keeps rounding from a flat picture."""
    values: Floats = grey - grey.mean()
    for _ in range(2):  # Down, then across. The matrix is zero far from its diagonal.
        bands = [
            (slice(top, top + _BAND), slice(max(top - _REACH, 0), top + _BAND + _REACH))
            for top in range(0, _SIDE, _BAND)
        ]
        values = np.vstack([_blur()[rows, near] @ values[near] for rows, near in bands]).T
    return values


@cache
def _blur() -> Floats:
    return np.asarray(
        ndimage.gaussian_filter1d(np.eye(_SIDE, dtype=np.float32), 2, axis=0, radius=_REACH)
    )


def _lower_quartile(values: Floats) -> float:
    below, part = divmod((values.size - 1) / 4, 1)
    ordered = np.partition(values, int(below), axis=None)[int(below) :]
    return float(ordered[0] + part * (ordered[1:].min() - ordered[0]))


def colourfulness(rgb: Floats) -> float:
    """The measure of Hasler and Süsstrunk: 0 for grey, about 100 for a very colourful picture."""
    red_green = rgb[..., 0] - rgb[..., 1]
    yellow_blue = (rgb[..., 0] + rgb[..., 1]) / 2 - rgb[..., 2]
    spread = np.hypot(red_green.std(), yellow_blue.std())
    return float(spread + 0.3 * np.hypot(red_green.mean(), yellow_blue.mean()))


def _stroke_pixels(image: Image.Image) -> int:
    """Bright lines under three pixels wide, as scanners draw them. Tissue and metal are softer."""
    small = image.reduce(-(-max(image.size) // (2 * _SIDE)))
    value = np.maximum.reduce([np.asarray(channel) for channel in small.split()])
    opened = _around(np.maximum, _around(np.minimum, value))
    return int(((value - opened > 100) & (value > 190)).sum())


def _around(pick: np.ufunc, values: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """The least or most of each 3 by 3 square. SciPy's filters take several times as long."""
    padded = np.pad(values, 1, mode="edge")
    rows = pick(pick(padded[:-2], padded[1:-1]), padded[2:])
    return np.asarray(pick(pick(rows[:, :-2], rows[:, 1:-1]), rows[:, 2:]))


def _blockiness(image: Image.Image) -> float:
    """How much larger the steps are on JPEG's 8-pixel grid, wherever a crop has moved it."""
    left, top = max(0, image.width // 2 - 384), max(0, image.height // 2 - 384)
    middle = image.crop((left, top, image.width - left, image.height - top))
    grey = np.asarray(middle.convert("L"), dtype=np.float32)
    if min(grey.shape) < 17:
        return 0.0
    ratios = []
    for view in (grey, grey.T):
        steps = np.minimum(np.abs(np.diff(view, axis=0)), 16).mean(axis=1)
        phases = [median(steps[phase::8].tolist()) + 0.05 for phase in range(8)]
        ratios.append(np.log(max(phases) / median(phases)))
    return float(np.mean(ratios))


def _border_strength(planes: NDArray[np.uint8]) -> float:
    """From 0 to 1: flat bands on opposite sides that end in a straight edge, unlike a backdrop."""

    def edge_after_band(lines: NDArray[np.uint8]) -> float:
        band = np.sort(lines[:, :1])[..., _SIDE // 2 - 1 : _SIDE // 2 + 1].mean(2, np.float32)

        def share_differing(count: int) -> Floats:
            far = np.abs(lines[:, :count] - band[..., None]) > 16
            return np.asarray(far.any(axis=0).mean(axis=1))

        if share_differing(2).max() > 0.05:  # Most pictures have no band at all.
            return 0.0
        differs = share_differing(_SIDE // 3)
        depth = int(np.argmax(differs > 0.05))
        return float(differs[depth : depth + 4].max()) if depth else 0.0

    def both_sides(lines: NDArray[np.uint8]) -> float:
        first = edge_after_band(lines)
        return first and min(first, edge_after_band(lines[:, ::-1]))

    return max(both_sides(planes), both_sides(planes.swapaxes(1, 2)))
