"""How alike two pictures are, whatever their size, format and compression."""

from typing import NamedTuple

import numpy as np
from PIL import Image, ImageStat

from auditor.arrays import Floats

SKETCH_SIDE = 16
TURNS: tuple[Image.Transpose | None, ...] = (None, *Image.Transpose)
"""The eight ways to mirror and turn a picture."""

_THUMBNAIL_SIDE = 48
_COMPARED_SIDE = 128
_COLOUR_SIDE = 8
_SHIFT = 3
_FAINTEST_DETAIL = 1.0
"""In grey levels. Fainter detail does not survive compression, so it is given less weight."""

_FREQUENCIES = np.arange(SKETCH_SIDE)
_COSINES = np.cos(
    np.pi * np.outer(_FREQUENCIES, np.arange(_THUMBNAIL_SIDE) + 0.5) / _THUMBNAIL_SIDE
) / np.where(_FREQUENCIES[:, None], 1, np.sqrt(2))
# Lighting and overall shape fill the lowest frequencies, and whole sets of pictures share them.
_HIGH_PASS = 1 - np.exp(-(_FREQUENCIES[:, None] ** 2 + _FREQUENCIES**2) / 72)


class Distances(NamedTuple):
    """The first two are one minus a correlation."""

    edges: float
    """Between the fine edges, as they lie."""
    texture: float
    """The same with every region given equal weight, at the best of some small shifts. A frame
    or a logo that both pictures have then counts for little."""
    colour: float
    """The mean difference of the broad colours, in levels of 255."""


def sketch(image: Image.Image) -> Floats:
    """Return the picture's middle frequencies at unit length, or zeros for a flat picture."""
    small = image.convert("F").resize((_THUMBNAIL_SIDE,) * 2, Image.Resampling.LANCZOS)
    return _unit(_COSINES @ np.asarray(small) @ _COSINES.T * _HIGH_PASS, least=1)


def is_blank(image: Image.Image) -> bool:
    """Whether it is of one colour, apart from detail too faint to survive compression."""
    return max(ImageStat.Stat(image).var) <= _FAINTEST_DETAIL**2


def turned_sketches(sketches: Floats, turn: Image.Transpose | None) -> Floats:
    """Return the sketches that the pictures would have after this turn."""
    corners = Image.frombytes("L", (2, 2), bytes(range(4)))
    origin, right, *_ = (corners if turn is None else corners.transpose(turn)).tobytes()
    # Mirroring an axis negates its odd frequencies.
    rows, columns = (np.where(_FREQUENCIES % 2 * flip, -1, 1) for flip in divmod(origin, 2))
    mirrored = sketches * np.outer(rows, columns).astype(sketches.dtype)
    return mirrored.swapaxes(-1, -2) if origin ^ right == 2 else mirrored


def reduced(image: Image.Image) -> Image.Image:
    """Return all that `distances` needs of a picture."""
    size = min(image.width, _COMPARED_SIDE), min(image.height, _COMPARED_SIDE)
    return image.resize(size, Image.Resampling.LANCZOS)


def distances(first: Image.Image, second: Image.Image) -> Distances:
    """Compare two reduced pictures at the resolution that both have."""
    from scipy.ndimage import gaussian_filter, uniform_filter  # `check` starts without scipy.

    size = min(first.width, second.width), min(first.height, second.height)
    pair = (first, second)
    grey = np.array([image.convert("F").resize(size, Image.Resampling.LANCZOS) for image in pair])
    edges = gaussian_filter(grey, 0.8, axes=(1, 2)) - gaussian_filter(grey, 3, axes=(1, 2))
    texture = edges / np.sqrt(uniform_filter(edges**2, 11, axes=(1, 2)) + _FAINTEST_DETAIL**2)
    spectra = np.fft.rfft2([_unit(one) for one in texture])
    by_shift = np.fft.irfft2(spectra[0] * spectra[1].conj(), texture.shape[1:])
    rows, columns = (
        np.arange(-(reach := _SHIFT * side // _COMPARED_SIDE), reach + 1) for side in by_shift.shape
    )
    colours = np.array([image.resize((_COLOUR_SIDE,) * 2, Image.Resampling.BOX) for image in pair])
    return Distances(
        edges=1 - float(np.sum(_unit(edges[0]) * _unit(edges[1]))),
        texture=1 - float(by_shift[np.ix_(rows, columns)].max()),
        colour=float(np.abs(np.diff(colours.astype(int), axis=0)).mean()),
    )


def _unit(values: Floats, least: float = 1e-2) -> Floats:
    length = np.linalg.norm(values)
    return np.asarray(values / length if length > least else np.zeros_like(values))
