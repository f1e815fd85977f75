"""Pictures with more than 8 bits a sample, to 8. Pillow's own conversion clips them to white."""

import re
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageFile
from PIL.TiffImagePlugin import BITSPERSAMPLE, PHOTOMETRIC_INTERPRETATION

_WHITE_16 = 2**16 - 1
_MAX_SAMPLE_VALUE = 281
_PNG_HEAD_BYTES = 2**16
# Resampling overshoots a little.
_OVERSHOOT = 1.05


class Depth(NamedTuple):
    """The values of a deep picture whose file does not say what they mean."""

    peak: float
    white: float
    """What was taken for white. 0: the values fit no usual range."""


def guess_depth(
    low: float, high: float, whites: tuple[int, ...]
) -> tuple[Depth, tuple[float, float]]:
    """Also return black and white: the first of `whites` that fits, or the picture's own ends."""
    white = next((white for white in whites if low >= 0 and high <= white * _OVERSHOOT), 0)
    return Depth(high, white), (0, white) if white else (low, high)


class DeepPicture:
    """Make it before the image is loaded, since loading forgets how the samples were stored."""

    def __init__(self, image: ImageFile.ImageFile, path: Path) -> None:
        self._image, self._path = image, path
        self._tiles = list(image.tile)
        self._grey = image.mode.startswith(("I", "F"))
        self.is_deep = self._grey or any(";16" in _raw_mode(tile) for tile in self._tiles)
        # BMP's 16 bits hold a whole pixel.
        self.is_deep &= image.format != "BMP"

    def to_eight_bits(
        self, bits: int | None, window: tuple[float, float] | None
    ) -> tuple[Image.Image, Depth | None]:
        """`window` overrides the file's tags, and those override `bits`."""
        image, stored = self._image, self._samples()
        values = np.nan_to_num(stored.astype(np.float32), copy=False, posinf=0, neginf=0)
        low, high = float(values.min()), float(values.max())
        depth = None
        if window:
            black, white = window
        elif stated := self._stated_white(high):
            black, white = 0, stated
        else:
            whites = (2**bits - 1,) if bits else self._usual_whites()
            depth, (black, white) = guess_depth(low, high, whites)
        values -= black
        values *= 255 / ((white - black) or 1)
        levels = values.round().clip(0, 255).astype(np.uint8)
        white_is_zero = getattr(image, "tag_v2", {}).get(PHOTOMETRIC_INTERPRETATION) == 0
        shown = Image.fromarray(255 - levels if white_is_zero else levels)
        if "A" in image.getbands():
            shown.putalpha(image.getchannel("A"))
        elif isinstance(clear := image.info.get("transparency"), int):
            shown.putalpha(Image.fromarray(stored != clear).convert("L"))
        return shown, depth

    def _samples(self) -> NDArray[Any]:
        if self._grey:
            return np.asarray(self._image)
        high = np.asarray(self._image.convert("RGB"), dtype=np.uint16)
        if high.max() >= 2**7 or any(_raw_mode(tile).startswith("LA") for tile in self._tiles):
            return high * 257
        # Pillow keeps only the high byte of a colour sample. The other byte order gives the low.
        with Image.open(self._path, formats=[self._image.format or ""]) as again:
            again.tile = [_with_other_byte(tile) for tile in self._tiles]
            return np.asarray(high * 256 + np.asarray(again.convert("RGB")))

    def _usual_whites(self) -> tuple[int, ...]:
        if self._image.mode == "F":
            return 1, 255, _WHITE_16
        return (
            (255, _WHITE_16)
            if (self._image.mode, self._image.format) == ("I", "TIFF")
            else (_WHITE_16,)
        )

    def _stated_white(self, peak: float) -> int | None:
        whites: list[int] = []
        if self._image.format == "PNG":
            with self._path.open("rb") as file:
                head = file.read(_PNG_HEAD_BYTES).partition(b"IDAT")[0]
            if significant := re.search(rb"\0\0\0[\1-\4]sBIT([\1-\17])", head):
                # The standard wants such samples stretched to 16 bits. Many writers leave them.
                return white if peak <= (white := 2 ** significant[1][0] - 1) else _WHITE_16
        elif self._image.format == "PPM":
            # Pillow decodes by itself, and stretches, where the header gives another maximum.
            return _WHITE_16 if self._tiles[0].codec_name != "raw" else None
        elif tags := getattr(self._image, "tag_v2", None):
            whites = [2**bits - 1 for bits in tags.get(BITSPERSAMPLE, ())]
            # Some writers put the picture's own brightest value here, which says nothing.
            whites += [most for most in tags.get(_MAX_SAMPLE_VALUE, ()) if not most & (most + 1)]
        return min((white for white in whites if max(peak, 255) <= white < _WHITE_16), default=None)


def _raw_mode(tile: Any) -> str:
    mode = tile.args[0] if isinstance(tile.args, tuple) and tile.args else tile.args
    return mode if isinstance(mode, str) else ""


def _with_other_byte(tile: Any) -> Any:
    mode = _raw_mode(tile)
    big = mode.endswith("B") or (mode.endswith("N") and not np.little_endian)
    other = mode[:-1] + ("L" if big else "B")
    return tile._replace(args=(other, *tile.args[1:]) if isinstance(tile.args, tuple) else other)
