"""From a picture to a model's input, and back to the part of the picture that it covers."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Protocol

import numpy as np
from PIL import Image

from auditor.arrays import Floats
from auditor.errors import InputError
from auditor.models.checkpoints.recorded import NOTHING, Recorded
from auditor.models.interface import Box
from auditor.spec.model import Preprocessing
from auditor.spec.schema import Spec

# A strip one pixel high would otherwise be enlarged to gigabytes before its centre is cut out.
MAX_RESIZED_PIXELS = 50_000_000
_FIT_BY_CROP_MODE = {"center": "cover", "squash": "stretch", "border": "contain"}
EXAMPLE = (
    "preprocessing: {resize: 256, size: 224, interpolation: bilinear, "
    "mean: [0.485, 0.456, 0.406], std: [0.229, 0.224, 0.225]}"
)


class Preprocessor(Protocol):
    def __call__(self, image: Image.Image) -> Floats:
        """Return channels by height by width."""

    def crop_box(self, size: tuple[int, int]) -> Box: ...

    def describe(self) -> dict[str, str]: ...


@dataclass(frozen=True)
class Recipe:
    """Resize, cut out the centre and normalise, rounding as torchvision and timm do."""

    size: tuple[int, int]
    """Height and width, like `resize`."""
    resize: tuple[int, int]
    fit: str
    """`cover` or `contain` keep the picture's proportions; `stretch` does not."""
    mean: tuple[float, ...]
    std: tuple[float, ...]
    interpolation: str = "bilinear"
    channels: str = "rgb"
    white: float = 1.0
    crop_share: float | None = field(default=None, compare=False)
    """How timm finds `resize` from `size`."""

    def __call__(self, image: Image.Image) -> Floats:
        image = image.convert("L" if self.channels == "grey" else "RGB")
        resized, left, top = self._geometry(image.size)
        height, width = self.size
        method = Image.Resampling[self.interpolation.upper()]
        if resized[0] * resized[1] > MAX_RESIZED_PIXELS:
            image = image.resize((width, height), method, box=self.crop_box(image.size))
        else:
            fill = tuple(round(255 * mean / self.white) for mean in self.mean)
            canvas = Image.new(image.mode, (width, height), fill if self.fit == "contain" else 0)
            canvas.paste(image.resize(resized, method), (-left, -top))
            image = canvas
        pixels = np.atleast_3d(np.asarray(image, dtype=np.float32)) / np.float32(255 / self.white)
        if self.channels == "bgr":
            pixels = pixels[..., ::-1]
        pixels = (pixels - np.array(self.mean, np.float32)) / np.array(self.std, np.float32)
        return np.asarray(pixels).transpose(2, 0, 1)

    def _geometry(self, size: tuple[int, int]) -> tuple[tuple[int, int], int, int]:
        """Return the resized width and height, and the corner of the cut within them."""
        width, height = size
        to_height, to_width = self.resize
        if self.fit == "cover" and to_height == to_width:
            short = min(size)
            to_width, to_height = int(to_width * width / short), int(to_height * height / short)
        elif self.fit != "stretch":
            ratio = (min if self.fit == "cover" else max)(height / to_height, width / to_width)
            to_width, to_height = max(1, round(width / ratio)), max(1, round(height / ratio))
        spare = (to_width - self.size[1], to_height - self.size[0])
        left, top = (round(extra / 2) if extra >= 0 else -(-extra // 2) for extra in spare)
        return (to_width, to_height), left, top

    def crop_box(self, size: tuple[int, int]) -> Box:
        resized, left, top = self._geometry(size)
        x, y = size[0] / resized[0], size[1] / resized[1]
        return Box(left * x, top * y, (left + self.size[1]) * x, (top + self.size[0]) * y)

    def describe(self) -> dict[str, str]:
        target = f"{self.resize[1]} by {self.resize[0]} pixels"
        resize = {
            "stretch": f"the whole picture to {target}",
            "contain": f"to fit inside {target}, with a border",
            "cover": f"the shorter side to {self.resize[0]} pixels"
            if self.resize[0] == self.resize[1]
            else f"to cover {target}",
        }[self.fit]
        size = f"{self.size[1]} by {self.size[0]} pixels"
        whole = self.fit != "cover" and self.resize == self.size
        return {
            "size": size,
            "resize": resize,
            "crop": "none" if whole else f"the centre {size}",
            "interpolation": self.interpolation,
            "channels": f"{'grey' if self.channels == 'grey' else self.channels.upper()}, "
            f"from 0 to {self.white:g}",
            "normalisation": f"mean {_numbers(self.mean)}; deviation {_numbers(self.std)}",
        }


def timm_recipe(config: Mapping[str, Any], size: Sequence[int] | None = None) -> Recipe:
    """Return timm's evaluation transform for a `pretrained_cfg`."""
    channels, *own_size = config.get("input_size") or (3, 224, 224)
    height, width = size or own_size
    share = config.get("crop_pct") or 0.875
    return Recipe(
        size=(height, width),
        resize=(math.floor(height / share), math.floor(width / share)),
        fit=_FIT_BY_CROP_MODE.get(config.get("crop_mode", ""), "cover"),
        mean=tuple(config.get("mean") or (0.485, 0.456, 0.406)),
        std=tuple(config.get("std") or (0.229, 0.224, 0.225)),
        interpolation=config.get("interpolation") or "bicubic",
        channels="grey" if channels == 1 else "rgb",
        crop_share=share,
    )


def stated_recipe(spec: Spec, own: Recipe | None, recorded: Recorded = NOTHING) -> Recipe:
    """Lay the spec's settings over the checkpoint's, and those over the library's.

    Where the library has none, nothing is guessed.
    """
    given, trained = _fields(spec.model.preprocessing), _fields(recorded.preprocessing)
    if recorded.crop_share:
        trained["crop_share"] = recorded.crop_share
    if recorded.crop_mode:
        trained["fit"] = _FIT_BY_CROP_MODE.get(recorded.crop_mode, "cover")
    where = spec.where("model", "preprocessing")
    missing = [key for key in ("resize", "size", "mean", "std") if key not in given]
    if own is None and missing:
        raise InputError(
            f"{where}: this model does not say how its pictures are prepared, so the spec must "
            f"give {', '.join(missing)}, as in training. For example, under `model`:\n  {EXAMPLE}\n"
            "Other settings are interpolation (bilinear), channels (rgb) and white (1)."
        )
    if own:
        recipe = _laid_over(_laid_over(own, trained), given)
    else:
        recipe = Recipe(**{"interpolation": trained.get("interpolation", "bilinear")} | given)

    count = 1 if recipe.channels == "grey" else 3
    if {len(recipe.mean), len(recipe.std)} - {1, count}:
        raise InputError(
            f"{where}: `mean` and `std` each need one number, or one for each channel; "
            f"{recipe.channels} input has {count}."
        )
    if recipe.resize[0] < recipe.size[0] or recipe.resize[1] < recipe.size[1]:
        raise InputError(
            f"{where}: `resize` {list(recipe.resize)} is smaller than `size` {list(recipe.size)}, "
            "which is cut from it. Give both, with `resize` at least as large."
        )
    if max(recipe.mean) > recipe.white:
        raise InputError(
            f"{where}: `mean` is above {recipe.white:g}, the value of a white pixel. "
            "If the model takes pixels from 0 to 255, add `white: 255`."
        )
    _require_agreement(spec, recipe, recorded)
    mean, std = (values * (count // len(values)) for values in (recipe.mean, recipe.std))
    return replace(recipe, mean=mean, std=std)


def _fields(settings: Preprocessing | None) -> dict[str, Any]:
    given = settings.model_dump(exclude_none=True) if settings else {}
    if "resize" in given:
        given["fit"] = "cover" if len(given["resize"]) == 1 else "stretch"
    given |= {key: (given[key][0], given[key][-1]) for key in ("size", "resize") if key in given}
    return given | {key: tuple(given[key]) for key in ("mean", "std") if key in given}


def _laid_over(own: Recipe, given: dict[str, Any]) -> Recipe:
    recipe = replace(own, **given)
    if "resize" in given:
        return replace(recipe, crop_share=None)
    if not given.keys() & {"size", "crop_share"}:
        return recipe
    height, width = (
        math.floor(new / recipe.crop_share) if recipe.crop_share else new * resized // old
        for new, resized, old in zip(recipe.size, own.resize, own.size, strict=True)
    )
    return replace(recipe, resize=(height, width))


def _require_agreement(spec: Spec, recipe: Recipe, recorded: Recorded) -> None:
    """An unknown trainer's `image_size` may be a resize or a crop, so it is not used unasked."""
    stated = _fields(spec.model.preprocessing)
    others = {
        key: mentions[0]
        for key, mentions in recorded.mentions.items()
        if key not in stated and not any(_agree(one, getattr(recipe, key)) for one in mentions)
    }
    if others:
        theirs = "; ".join(f"{key} {_numbers(values)}" for key, values in others.items())
        ours = "; ".join(f"{key} {_numbers(getattr(recipe, key))}" for key in others)
        keys = ", ".join(f"`{key}`" for key in ["resize"] * ("size" in others) + [*others])
        raise InputError(
            f"{spec.where('model', 'preprocessing')}: the checkpoint records {theirs}, and the "
            f"library's own settings are {ours}. State {keys} here, as the model ships."
        )


def _agree(first: Sequence[float], second: Sequence[float]) -> bool:
    comparable = len(first) == len(second) or 1 in (len(first), len(second))
    return comparable and bool(np.allclose(first, second, atol=1e-3))


def trial_pictures(count: int = 2) -> list[Image.Image]:
    """Return fixed, smooth, colourful pictures on which to try a model before any long work."""
    random = np.random.default_rng(0)
    coarse = (random.integers(0, 256, (5 + 3 * i, 7, 3), dtype=np.uint8) for i in range(count))
    return [Image.fromarray(c).resize((320, 240), Image.Resampling.BICUBIC) for c in coarse]


def _numbers(values: Sequence[float]) -> str:
    return ", ".join(f"{value:.8g}" for value in values)
