"""A transformers image processor as a preprocessor."""

from functools import lru_cache
from typing import Any

import numpy as np
from PIL import Image

from auditor.arrays import Floats
from auditor.models.interface import Box
from auditor.models.preprocessing import Recipe, timm_recipe, trial_pictures


class ImageProcessor:
    """Pixels always come from the processor itself, as they do when the model ships."""

    def __init__(self, processor: Any) -> None:
        self._processor = processor
        self._span = lru_cache(maxsize=512)(self._measure_span)
        self.recipe = self._matching_recipe()
        """The same steps in our terms, or None where the processor does something else."""

    def __call__(self, image: Image.Image) -> Floats:
        batch = self._processor(images=image.convert("RGB"), return_tensors="pt")
        return np.asarray(batch["pixel_values"][0], dtype=np.float32)

    def crop_box(self, size: tuple[int, int]) -> Box:
        if self.recipe:
            return self.recipe.crop_box(size)
        (left, right), (top, bottom) = self._span(size, 1), self._span(size, 0)
        return Box(left, top, right, bottom)

    def describe(self) -> dict[str, str]:
        if self.recipe:
            steps = self.recipe.describe()
        else:
            steps = {"settings": " ".join(self._processor.to_json_string().split())}
        return {**steps, "processor": type(self._processor).__name__}

    def _measure_span(self, size: tuple[int, int], axis: int) -> tuple[float, float]:
        """Pass a ramp from black to white through the processor, and see what is left of it."""
        shape = size[::-1]
        length = shape[axis]
        ramp = np.expand_dims((np.arange(length) + 0.5) / length * 255, 1 - axis)
        black, white, seen = (
            self(Image.fromarray(np.broadcast_to(values, shape).round().astype(np.uint8)))[0]
            for values in (np.array(0), np.array(255), ramp)
        )
        middle = seen.shape[0] // 2, seen.shape[1] // 2
        share = (seen - black[middle]) / (white[middle] - black[middle])
        line = share[middle[0]] if axis == 1 else share[:, middle[1]]
        places = (np.arange(len(line)) + 0.5) / len(line)
        inner = abs(places - 0.5) < 0.25  # clear of any padding
        slope, start = np.polyfit(places[inner], line[inner], 1)
        return float(start * length), float((start + slope) * length)

    def _matching_recipe(self) -> Recipe | None:
        picture = trial_pictures()[1]
        expected = self(picture)
        try:
            recipe = _read_recipe(self._processor.to_dict(), expected.shape[1], expected.shape[2])
            ours = recipe(picture)
        except (KeyError, TypeError, ValueError):
            return None
        # Libraries round a resize differently, by a level or a pixel.
        same = ours.shape == expected.shape and abs(ours - expected).mean() < 0.03 * expected.std()
        return recipe if same else None


def _read_recipe(config: dict[str, Any], height: int, width: int) -> Recipe:
    if "data_config" in config:
        return timm_recipe(config["data_config"])
    size = config["size"]
    if short := size.get("shortest_edge"):
        share = config.get("crop_pct")
        stretched = bool(share) and short >= 384  # ConvNeXt's rule
        side = int(short / share) if share and not stretched else short
        resize, fit = (side, side), "stretch" if stretched else "cover"
    else:
        resize, fit = (size["height"], size["width"]), "stretch"
    normalised = config.get("do_normalize")
    return Recipe(
        size=(height, width),
        resize=resize,
        fit=fit,
        mean=tuple(np.ravel(config["image_mean"]).tolist()) if normalised else (0.0,),
        std=tuple(np.ravel(config["image_std"]).tolist()) if normalised else (1.0,),
        interpolation=Image.Resampling(config["resample"]).name.lower(),
        channels="bgr" if config.get("do_flip_channel_order") else "rgb",
        white=round(255 * config["rescale_factor"], 6) if config.get("do_rescale") else 255,
    )
