"""Where a concept is in a picture, where its control goes, and how either is hidden.

A region is a grid of `SIDE` by `SIDE` cells over the whole picture.
"""

from dataclasses import dataclass

import numpy as np
from PIL import Image
from scipy import ndimage
from skimage.restoration import inpaint_biharmonic

from auditor.arrays import Bools, Floats
from auditor.models.interface import Box

SIDE = 56
_SMOOTHING = 0.7
"""In patches. Single patches light up for things that are elsewhere in the picture."""
_MARGIN = 2
"""Cells added around a region, since a thing's rim scores lower than its middle."""
_SMALLEST_PIECE = 0.25
_MOST_OVERLAP = 0.1
_SHARES = (1.0, 0.8, 0.6, 0.45, 0.3, 0.2)


@dataclass(frozen=True)
class Placement:
    region: Bools
    control: Bools
    area: float
    """The share of the model's view that each covers."""
    whole: bool
    """False if the region was cut down to leave room for the control."""


def smooth_maps(maps: Floats) -> Floats:
    """Return images by `SIDE` by `SIDE`, from images by rows by columns of patches."""
    blurred = ndimage.gaussian_filter(maps.astype(np.float32), (0, _SMOOTHING, _SMOOTHING))
    zoom = (1, SIDE / maps.shape[1], SIDE / maps.shape[2])
    return np.asarray(ndimage.zoom(blurred, zoom, order=1, mode="nearest", grid_mode=True))


def halfway_level(maps: Floats) -> float:
    """For pictures that all show a concept: between their usual peak and their background."""
    return float(np.median(maps.max(axis=(1, 2))) + np.quantile(maps, 0.4)) / 2


def view_of(box: Box, size: tuple[int, int]) -> tuple[slice, slice]:
    """Return the rows and columns that a model with this crop sees."""

    def cells(start: float, end: float, length: int) -> slice:
        first = min(max(round(start / length * SIDE), 0), SIDE - 1)
        return slice(first, min(max(round(end / length * SIDE), first + 1), SIDE))

    return cells(box.top, box.bottom, size[1]), cells(box.left, box.right, size[0])


def place(
    heat: Floats, level: float, view: tuple[slice, slice], random: np.random.Generator
) -> Placement | None:
    """Return the region above `level` and its control, both in view. None if either is lacking."""
    seen = heat[view]
    if not (seen > level).any():
        return None
    for share in _SHARES:
        region = _tidy(seen >= np.quantile(seen[seen > level], 1 - share))
        if (control := _elsewhere(region, random)) is not None:
            masks = np.zeros((2, SIDE, SIDE), dtype=bool)
            masks[0][view], masks[1][view] = region, control
            return Placement(masks[0], masks[1], float(region.mean()), whole=share == 1)
    return None


def hide(image: Image.Image, region: Bools, donor: Image.Image) -> Image.Image:
    """Fill a region from a like picture. A flat patch would look like a lesion on a scan.

    The two pictures' difference around the region is carried across it, so that no edge shows.
    """
    own, other = (
        np.asarray(picture.resize((SIDE, SIDE), Image.Resampling.BOX), dtype=np.float32)
        for picture in (image, donor)
    )
    offset = inpaint_biharmonic(own - other, region, channel_axis=-1)
    # Around a fixed level, so that the offset can be enlarged as a picture.
    levels = Image.fromarray((offset / 2 + 128).round().clip(0, 255).astype(np.uint8))
    half = np.asarray(levels.resize(image.size, Image.Resampling.BICUBIC), dtype=np.int16) - 128
    fill = np.asarray(donor.resize(image.size, Image.Resampling.BICUBIC)) + 2 * half
    mask = Image.fromarray(region.astype(np.uint8) * 255)
    return Image.composite(
        Image.fromarray(fill.clip(0, 255).astype(np.uint8)),
        image,
        mask.resize(image.size, Image.Resampling.BILINEAR),
    )


def _tidy(found: Bools) -> Bools:
    pieces, _ = ndimage.label(found)
    sizes = np.bincount(pieces.ravel())[1:]
    kept = np.isin(pieces, 1 + np.flatnonzero(sizes >= _SMALLEST_PIECE * sizes.max()))
    return np.asarray(ndimage.binary_dilation(kept, iterations=_MARGIN))


def _elsewhere(region: Bools, random: np.random.Generator) -> Bools | None:
    """Move a region clear of itself. Only if it must, it runs over an edge and in at the other."""
    spectrum = np.fft.rfft2(region)
    overlap = np.fft.irfft2(abs(spectrum) ** 2, region.shape).round()

    def stays_whole(occupied: Bools) -> Bools:
        first, last = np.flatnonzero(occupied)[[0, -1]]
        steps = np.arange(len(occupied))
        return np.asarray((last + steps < len(occupied)) | (first + steps >= len(occupied)))

    down, across = (stays_whole(np.asarray(region.any(axis=axis))) for axis in (1, 0))
    whole = down[:, None] & across
    if overlap.min() > _MOST_OVERLAP * region.sum():
        return None
    best = overlap == overlap.min()
    moves = np.argwhere(best & whole if (best & whole).any() else best)
    return np.roll(region, tuple(moves[random.integers(len(moves))]), axis=(0, 1))
