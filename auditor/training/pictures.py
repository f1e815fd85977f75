"""Training pictures: decoded once, kept small, and changed at random each time they are drawn."""

import math
from collections.abc import Collection, Sequence
from pathlib import Path

import numpy as np
from PIL import Image, ImageEnhance, ImageOps

from auditor.data.images.files import AS_VIEWED, Reading, open_image

_MOST_KEPT_BYTES = 1 << 30
# Room for a crop to be cut at about the model's own resolution.
_SPARE_RESOLUTION = 1.25
_SMALLEST_CROP = 0.35
_COLOUR_RANGE = 0.4
_GREY_SHARE = 0.2


class Pictures:
    """`side` is the model's input. Pictures beyond the memory limit are decoded at each use."""

    def __init__(self, paths: Sequence[Path], reading: Reading = AS_VIEWED, *, side: int) -> None:
        self.paths, self._reading = paths, reading
        self._side = math.ceil(side * _SPARE_RESOLUTION)
        self._kept: dict[int, Image.Image] = {}
        self._kept_bytes = 0

    def __len__(self) -> int:
        return len(self.paths)

    def __getitem__(self, row: int) -> Image.Image:
        if row in self._kept:
            return self._kept[row]
        image = open_image(self.paths[row], self._reading, at_least=self._side)
        if min(image.size) > self._side:
            image = ImageOps.cover(image, (self._side, self._side))
        size = 4 * image.width * image.height
        if self._kept_bytes + size <= _MOST_KEPT_BYTES:
            self._kept[row] = image
            self._kept_bytes += size
        return image


def augmented(image: Image.Image, kinds: Collection[str], rng: np.random.Generator) -> Image.Image:
    if "crop" in kinds:
        share = math.sqrt(rng.uniform(_SMALLEST_CROP, 1))
        width, height = (max(1, round(side * share)) for side in image.size)
        left = int(rng.integers(image.width - width + 1))
        top = int(rng.integers(image.height - height + 1))
        image = image.crop((left, top, left + width, top + height))
    if "flip" in kinds and rng.random() < 0.5:
        image = ImageOps.mirror(image)
    if "colour" in kinds:
        brightness, contrast, colour = 1 + rng.uniform(-_COLOUR_RANGE, _COLOUR_RANGE, size=3)
        image = ImageEnhance.Brightness(image).enhance(brightness)
        image = ImageEnhance.Contrast(image).enhance(contrast)
        image = ImageEnhance.Color(image).enhance(colour * (rng.random() >= _GREY_SHARE))
    return image
