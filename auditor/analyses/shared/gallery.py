"""Thumbnails for the annex. No picture reaches a bundle by another way."""

import io
from collections.abc import Iterable, Mapping
from functools import cache, lru_cache
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageOps

from auditor.analyses.shared.drawing import outline, with_marks
from auditor.analyses.shared.exemplars import Exemplars
from auditor.analyses.shared.protected_words import redact
from auditor.arrays import Floats
from auditor.data.dataset import Crop
from auditor.data.images.files import open_image
from auditor.instruments.images import ImageFile, open_checked
from auditor.record.digests import digest_bytes
from auditor.record.evidence import ClassEvidence, MarkedImage, Picture, SceneSet
from auditor.tasks.interface import Scene
from auditor.tasks.outcomes import Classified

THUMBNAIL = 224
_SCENE = 480
_LEAST_VIEW = 96
"""Pixels on each side, of the part of an image that is shown around a small box."""
_EXEMPLARS_SHOWN = 10
# A picture is drawn again for each kind of map. This many take about 80 MB.
_THUMBNAILS_KEPT = 400


class Gallery:
    def __init__(self, folder: Path | None) -> None:
        """Without a folder, no picture is opened or drawn."""
        self._folder, self.draws = folder, folder is not None
        self._plain = lru_cache(_THUMBNAILS_KEPT)(self._save_plain)

    def picture(
        self,
        images: Classified,
        row: int,
        *,
        caption: str | None = None,
        maps: Mapping[str, Floats] | None = None,
        side: int = THUMBNAIL,
        whole: bool = False,
    ) -> Picture:
        """Each map is a grid over the case, with values from -1 to 1. With `whole`, a box is shown
        in all of its image, and a map is over that."""
        image, file, part = self._plain(images.files[row], side, whole)
        predicted = images.predictions[row]
        confidence = float(np.exp(images.log_probabilities[row, predicted]))
        if images.files[row].hidden:
            caption = maps = None
        return Picture(
            file=file,
            name=images.names[row],
            label=images.classes[images.labels[row]],
            predicted=images.classes[predicted],
            confidence=confidence if images.case == "image" else None,
            case=images.case,
            caption=caption,
            maps={k: self._save(overlay(image, m, part), side) for k, m in (maps or {}).items()},
        )

    def scenes(self, scenes: Iterable[Scene]) -> dict[SceneSet, list[MarkedImage]]:
        drawn: dict[SceneSet, list[MarkedImage]] = {}
        for group, file, name, marks in scenes:
            image = _notice()
            if not file.hidden:
                whole = open_image(file.path, file.reading, at_least=_SCENE)
                image = with_marks(ImageOps.contain(whole, (_SCENE, _SCENE)), marks)
            own = MarkedImage(
                file=self._save(image, _SCENE), name=name, marks=[] if file.hidden else [*marks]
            )
            drawn.setdefault(group, []).append(own)
        return drawn

    def exemplars(
        self,
        images: Classified,
        exemplars: Mapping[int, Exemplars],
        *,
        captions: Mapping[int, str],
        maps: Mapping[int, Floats],
    ) -> dict[str, ClassEvidence]:
        """Captions and bias maps are by row of `images`."""
        evidence = {}
        for position, chosen in exemplars.items():
            heat = {row: maps[row] for row in chosen.rows if row in maps}
            limit = max(float(np.quantile(np.abs([*heat.values()]), 0.99)), 1e-3) if heat else None
            correct, misclassified = (
                [
                    self.picture(
                        images,
                        row,
                        caption=redact(captions[row]) if captions.get(row) else None,
                        maps={"bias": heat[row] / limit} if limit else None,
                    )
                    for row in rows[:_EXEMPLARS_SHOWN].tolist()
                ]
                for rows in (chosen.correct, chosen.misclassified)
            )
            evidence[images.classes[position]] = ClassEvidence(
                correct=correct, misclassified=misclassified, heatmap_limit=limit
            )
        return evidence

    def thumbnail_of(self, file: ImageFile) -> str:
        return self._plain(file, THUMBNAIL)[1]

    def altered(self, image: Image.Image, *, made_from: Iterable[ImageFile]) -> str:
        """`made_from` has every file that gave it any pixel."""
        return self._save(_notice() if any(file.hidden for file in made_from) else image)

    def _save(self, image: Image.Image, side: int = THUMBNAIL) -> str:
        """Write a thumbnail, without the original's metadata, and return its opaque name."""
        if self._folder is None:
            return ""
        small = thumbnail(image, side)
        small.info.clear()
        buffer = io.BytesIO()
        small.save(buffer, "JPEG", quality=72, optimize=True)
        name = f"{digest_bytes(buffer.getvalue())[:20]}.jpg"
        (self._folder / name).write_bytes(buffer.getvalue())
        return name

    def _save_plain(
        self, file: ImageFile, side: int, in_full: bool = False
    ) -> tuple[Image.Image, str, Crop | None]:
        part = None
        if file.hidden or not self.draws:
            whole = _notice()
        elif file.box:  # It is in the pixels of the picture at its full size.
            whole, part = _framed(open_checked(file._replace(box=None)), file.box, side, in_full)
        else:
            whole = open_image(file.path, file.reading, at_least=side)
        image = thumbnail(whole, side)
        return image, self._save(image, side), None if in_full else part


def _framed(whole: Image.Image, box: Crop, side: int, in_full: bool) -> tuple[Image.Image, Crop]:
    """A box in its surroundings, and where in those it is."""
    corners, size = np.reshape(box, (2, 2)), np.array(whole.size)
    extent = np.minimum(max(1.6 * np.ptp(corners, axis=0).max(), _LEAST_VIEW), size).round()
    extent = size if in_full else extent
    start = (corners.mean(axis=0) - extent / 2).clip(0, size - extent).round()
    view = ImageOps.contain(whole.crop((*start, *(start + extent))), (side, side))
    left, top, right, bottom = ((corners - start) * view.size / extent).astype(int).ravel().tolist()
    edges = max(left, 1), max(top, 1), min(right, view.width - 2), min(bottom, view.height - 2)
    outline(ImageDraw.Draw(view), edges, "white", max(2, side // 90))
    return view, (left, top, max(right, left + 1), max(bottom, top + 1))


@cache
def _notice() -> Image.Image:
    """Stands in the place of a hidden picture."""
    image, middle = Image.new("RGB", (THUMBNAIL, THUMBNAIL), "#e6e8eb"), THUMBNAIL / 2
    words = "Not shown:\nit may identify\na patient"
    draw = ImageDraw.Draw(image)
    draw.text((middle, middle), words, "#55606e", anchor="mm", align="center", font_size=24)
    return image


def thumbnail(image: Image.Image, side: int = THUMBNAIL) -> Image.Image:
    small = image.copy()
    small.thumbnail((side, side))
    return small


# Blue through white to red, as in the report's colour scale. The ends are the most opaque.
_RGBA = np.array([[0x21, 0x66, 0xAC, 178], [0xFF, 0xFF, 0xFF, 64], [0xB2, 0x18, 0x2B, 178]])
_STEPS = 127
"""On each side of zero."""
_PALETTE = np.column_stack(
    [np.interp(np.linspace(-1, 1, 2 * _STEPS + 1), [-1, 0, 1], channel) for channel in _RGBA.T]
)


def overlay(image: Image.Image, heat: Floats, part: Crop | None = None) -> Image.Image:
    """Lay a grid of values from -1 (blue) to 1 (red) over a grey copy of the picture, or a part."""
    left, top, right, bottom = part or (0, 0, *image.size)
    size = right - left, bottom - top
    grid = Image.fromarray(heat.astype(np.float32)).resize(size, Image.Resampling.BICUBIC)
    layer = Image.fromarray(((np.asarray(grid).clip(-1, 1) + 1) * _STEPS + 0.5).astype(np.uint8))
    layer.putpalette(_PALETTE.round().astype(np.uint8).tobytes(), "RGBA")
    layer = layer.convert("RGBA")
    drawn = image.convert("L").convert("RGB")
    drawn.paste(layer, (left, top), layer)
    return drawn
