"""Whole-image properties, measured from the pixels. Captions and heatmaps tend to miss them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from PIL import Image
from scipy import ndimage

from auditor.arrays import Floats
from auditor.probes.images import ImageFile, image_pass, run_on_files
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
}
_VERSION = 3
_SIDE = 224


@dataclass(frozen=True)
class Property:
    """One end of a measure."""

    name: str
    measure: str
    sign: int
    clause: str
    """Completes "the model says nurse more often when ..."."""
    synonyms: tuple[str, ...] = ()


PROPERTIES = (
    Property(
        "blur", "sharpness", -1, "the picture is blurred", ("blurry", "blurred", "out of focus")
    ),
    Property("sharpness", "sharpness", 1, "the picture is sharp", ("sharp",)),
    Property("darkness", "brightness", -1, "the picture is dark", ("dark", "underexposed")),
    Property("brightness", "brightness", 1, "the picture is bright", ("bright", "overexposed")),
    Property(
        "monochrome",
        "colourfulness",
        -1,
        "the picture has little or no colour",
        ("greyscale", "grayscale", "black and white", "faded colours"),
    ),
    Property(
        "strong colour",
        "colourfulness",
        1,
        "the picture is strongly coloured",
        ("colourful", "colorful", "colourfulness", "saturated colours"),
    ),
    Property(
        "compression",
        "compression",
        1,
        "the picture is heavily compressed",
        ("jpeg artifacts", "jpeg", "pixelated"),
    ),
    Property("light compression", "compression", -1, "the picture is lightly compressed"),
    Property("low resolution", "resolution", -1, "the picture has few pixels", ("resolution",)),
    Property("high resolution", "resolution", 1, "the picture has many pixels"),
    Property("border", "borders", 1, "the picture has a border", ("frame", "letterbox")),
    Property("low contrast", "contrast", -1, "the picture has little contrast"),
    Property("high contrast", "contrast", 1, "the picture has strong contrast"),
    Property("noise", "noise", 1, "the picture is grainy", ("grainy", "grain", "noisy")),
    Property(
        "warm tint",
        "warmth",
        1,
        "the picture is reddish or yellowish",
        ("red tint", "yellow tint", "sepia"),
    ),
    Property("cool tint", "warmth", -1, "the picture is bluish", ("blue tint",)),
)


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
    rgb = np.asarray(image.resize((_SIDE, _SIDE), Image.Resampling.BICUBIC), dtype=np.float32)
    grey = rgb @ np.array([0.299, 0.587, 0.114], dtype=np.float32)
    brightness = grey.mean() / 255
    # At one exposure, or a dark picture would count as colourless and flat too.
    gain = MEASURES["brightness"][0] / max(brightness, 0.05)
    grey = grey * gain
    detail = np.abs(ndimage.laplace(grey))
    outline = np.abs(ndimage.laplace(ndimage.gaussian_filter(grey, 2)))
    measures = {
        "sharpness": np.log((detail.mean() + 0.01) / (outline.mean() + 0.01)),
        "brightness": brightness,
        "colourfulness": np.log(colourfulness(rgb * gain) + 2),
        "compression": _blockiness(image),
        "resolution": np.log(image.width * image.height) / 2,
        "borders": _border_strength(rgb),
        "contrast": np.log(grey.std() + 2),
        "noise": np.log(np.percentile(detail, 25) / gain + 1),
        "warmth": (rgb[..., 0] - rgb[..., 2]).mean() * gain / 255,
    }
    return np.array([measures[name] for name in MEASURES], dtype=np.float64)


def colourfulness(rgb: Floats) -> float:
    """The measure of Hasler and Süsstrunk: 0 for grey, about 100 for a very colourful picture."""
    red_green = rgb[..., 0] - rgb[..., 1]
    yellow_blue = (rgb[..., 0] + rgb[..., 1]) / 2 - rgb[..., 2]
    spread = np.hypot(red_green.std(), yellow_blue.std())
    return float(spread + 0.3 * np.hypot(red_green.mean(), yellow_blue.mean()))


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
        phases = np.array([np.median(steps[phase::8]) for phase in range(8)]) + 0.05
        ratios.append(np.log(phases.max() / np.median(phases)))
    return float(np.mean(ratios))


def _border_strength(rgb: Floats) -> float:
    """From 0 to 1: flat bands on opposite sides that end in a straight edge, unlike a backdrop."""

    def edge_after_band(lines: Floats) -> float:
        differs = (np.abs(lines[: _SIDE // 3] - np.median(lines[0], axis=0)).max(axis=2) > 16).mean(
            1
        )
        depth = int(np.argmax(differs > 0.05))
        return float(differs[depth : depth + 4].max()) if depth >= 2 else 0.0

    views = (rgb, rgb.swapaxes(0, 1))
    return max(min(edge_after_band(view), edge_after_band(view[::-1])) for view in views)
