"""Thumbnails for the annex."""

import io
from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path

import numpy as np
from PIL import Image

from auditor.arrays import Floats
from auditor.data.images import open_image
from auditor.explain.overlay import overlay
from auditor.probes.images import ImageFile
from auditor.record.digests import digest_bytes
from auditor.record.evidence import Picture
from auditor.steps.classified import Classified

_SIDE = 224
# A picture is drawn again for each kind of map. This many take under 80 MB.
_THUMBNAILS_KEPT = 400


class Gallery:
    def __init__(self, folder: Path, classes: list[str]) -> None:
        self._folder = folder
        self._classes = classes
        self._plain = lru_cache(_THUMBNAILS_KEPT)(self._save_plain)

    def picture(
        self,
        images: Classified,
        row: int,
        *,
        caption: str | None = None,
        maps: Mapping[str, Floats] | None = None,
    ) -> Picture:
        """Each map is a grid over the whole picture, with values from -1 to 1."""
        image, file = self._plain(images.files[row])
        predicted = images.predictions[row]
        return Picture(
            file=file,
            name=images.names[row],
            label=self._classes[images.labels[row]],
            predicted=self._classes[predicted],
            confidence=float(np.exp(images.log_probabilities[row, predicted])),
            caption=caption,
            maps={kind: self.save(overlay(image, heat)) for kind, heat in (maps or {}).items()},
        )

    def thumbnail_of(self, file: ImageFile) -> str:
        return self._plain(file)[1]

    def save(self, image: Image.Image) -> str:
        """Write a thumbnail, without the original's metadata, and return its opaque name."""
        small = thumbnail(image)
        small.info.clear()
        buffer = io.BytesIO()
        small.save(buffer, "JPEG", quality=72, optimize=True)
        name = f"{digest_bytes(buffer.getvalue())[:20]}.jpg"
        (self._folder / name).write_bytes(buffer.getvalue())
        return name

    def _save_plain(self, file: ImageFile) -> tuple[Image.Image, str]:
        image = thumbnail(open_image(file.path, file.reading, at_least=_SIDE))
        return image, self.save(image)


def thumbnail(image: Image.Image) -> Image.Image:
    small = image.copy()
    small.thumbnail((_SIDE, _SIDE))
    return small
