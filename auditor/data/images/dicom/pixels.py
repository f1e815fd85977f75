"""A DICOM file's picture in 8 bits, by the steps of PS3.3 C.11: rescale, window, invert."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from auditor.data.images.depth import Depth, guess_depth
from auditor.data.images.dicom.files import RefusedError, read

_PIXELS = ("PixelData", "FloatPixelData", "DoubleFloatPixelData")
_ONE_PICTURE = "and an audit takes one picture a file (save the frames that the model is given)"

Ends = tuple[float, float]


def decode(
    path: Path, bits: int | None, window: Ends | None, *, as_stored: bool
) -> tuple[Image.Image, bool, Depth | None]:
    """`window` overrides the file's own, and that overrides `bits`.

    Also return whether a viewer's steps were taken that the stored values lack.
    """
    data = read(path)
    stored, depth, two_readings = _stored(data), None, False
    if stored.ndim == 3:
        shown = stored / (2**data.BitsStored - 1)
    elif data.PhotometricInterpretation == "PALETTE COLOR" and not as_stored:
        from pydicom.pixels import apply_color_lut

        colours = apply_color_lut(stored, data)[..., :3]
        # Some writers put 8-bit colours in a table of 16 bits.
        table = apply_color_lut(np.arange(2 ** min(data.BitsStored, 16), dtype=stored.dtype), data)
        shown, two_readings = colours / (255 if table.max() <= 255 else 2**16 - 1), True
    else:
        shown, two_readings, depth = _grey(data, stored, bits, window, as_stored=as_stored)
    levels = (shown * 255).round().clip(0, 255).astype(np.uint8)
    return Image.fromarray(levels), two_readings, depth


def _stored(data: Any) -> NDArray[Any]:
    from pydicom import uid
    from pydicom.pixels import get_decoder, pixel_array

    from auditor.data.images.dicom import jpeg_plugin

    if not any(name in data for name in _PIXELS):
        raise RefusedError("the DICOM file holds no picture, or is cut short")
    if (frames := int(data.get("NumberOfFrames") or 1)) > 1:
        raise RefusedError(f"it is a multi-frame DICOM volume of {frames} frames, {_ONE_PICTURE}")
    if not data.file_meta.get("TransferSyntaxUID"):
        implicit, little = data.original_encoding
        explicit = uid.ExplicitVRLittleEndian if little else uid.ExplicitVRBigEndian
        data.file_meta.TransferSyntaxUID = uid.ImplicitVRLittleEndian if implicit else explicit
    syntax = data.file_meta.TransferSyntaxUID
    try:
        get_decoder(syntax)
    except NotImplementedError:
        name = syntax.name if syntax.keyword else "a private format"
        raise RefusedError(f"the DICOM file is compressed as {name}, which is not read") from None
    plugin = jpeg_plugin.NAME if jpeg_plugin.is_available(syntax) else ""
    stored: NDArray[Any] = pixel_array(data, decoding_plugin=plugin)
    if stored.ndim > 2 + (data.SamplesPerPixel > 1):
        raise RefusedError(f"it is a multi-frame DICOM volume, {_ONE_PICTURE}")
    return stored


def _grey(
    data: Any, stored: NDArray[Any], bits: int | None, window: Ends | None, *, as_stored: bool
) -> tuple[NDArray[Any], bool, Depth | None]:
    """Return values that run from 0 to 1, or beyond where they are outside the window."""
    _lift_frame_tags(data)
    padding, values = _padding(data, stored), stored.astype(float)
    np.nan_to_num(values, copy=False, posinf=0, neginf=0)
    depth, is_inverted = None, data.PhotometricInterpretation == "MONOCHROME1"
    is_inverted |= data.get("PresentationLUTShape") == "INVERSE"  # It restates MONOCHROME1.
    own = None if window or as_stored else _as_the_file_says(data, values)
    if own is not None:
        shown = own
    elif window:
        shown = _between(_rescaled(data, values), *window)
    else:
        shown, depth = _whole_range(data, values, padding, bits)
        is_inverted ^= (_first(data, "RescaleSlope") or 1) < 0
    if as_stored:
        return shown, False, depth
    two_readings = own is not None or is_inverted or bool((shown[padding] > 0).any())
    shown = 1 - shown if is_inverted else shown
    shown[padding] = 0
    return shown, two_readings, depth


def _padding(data: Any, stored: NDArray[Any]) -> NDArray[np.bool_]:
    """Which pixels lie outside the image (C.7.5.1.1.2). Its tags are in stored values."""
    kind = {"float32": "Float", "float64": "DoubleFloat"}.get(stored.dtype.name, "")
    if (value := data.get(f"{kind}PixelPaddingValue")) is None:
        return np.zeros(stored.shape, bool)
    limit = data.get(f"{kind}PixelPaddingRangeLimit")
    # The cast mends a negative value that was written as unsigned.
    low, high = np.sort(np.array([value, value if limit is None else limit]).astype(stored.dtype))
    return np.asarray((low <= stored) & (stored <= high))


def _rescaled(data: Any, stored: NDArray[Any]) -> NDArray[Any]:
    if data.get("ModalityLUTSequence"):
        return _look_up(data, data.ModalityLUTSequence[0], stored)[0]
    slope, intercept = _first(data, "RescaleSlope") or 1, _first(data, "RescaleIntercept") or 0
    return np.asarray(stored * slope + intercept)


def _as_the_file_says(data: Any, stored: NDArray[Any]) -> NDArray[Any] | None:
    """Apply the file's own lookup table or window, if it has one."""
    if data.get("VOILUTSequence"):
        levels, white = _look_up(data, data.VOILUTSequence[0], _rescaled(data, stored))
        return np.asarray(levels / white)
    center, width = _first(data, "WindowCenter"), _first(data, "WindowWidth")
    if center is not None and width and width > 0:
        shape, values = data.get("VOILUTFunction"), _rescaled(data, stored)
        if shape == "SIGMOID":
            return np.asarray((1 + np.tanh(2 * (values - center) / width)) / 2)
        whole = shape != "LINEAR_EXACT" and width > 1
        return _between(values, center - width / 2, center + width / 2 - whole)
    if data.get("ModalityLUTSequence"):
        levels, white = _look_up(data, data.ModalityLUTSequence[0], stored)
        return np.asarray(levels / white)
    return None


def _look_up(data: Any, table: Any, values: NDArray[Any]) -> tuple[NDArray[Any], int]:
    """Return the table's entry for each value (C.11.1.1.1), and the entry that is white.

    pydicom's own functions wrap round in a long table of 8 bits, and refuse one of 12.
    """
    count, first = table.LUTDescriptor[0] % 2**16 or 2**16, table.LUTDescriptor[1]
    if first >= 2**15 and (data.PixelRepresentation or (_first(data, "RescaleIntercept") or 0) < 0):
        first -= 2**16  # The first input is signed where the inputs are, however it was written.
    if isinstance(words := table.LUTData, bytes):
        words = np.frombuffer(words, "<u2" if data.original_encoding[1] else ">u2")
    entries = np.atleast_1d(words).astype("<u2")
    if len(entries) == (count + 1) // 2 < count:  # Two entries of 8 bits share a word.
        entries = entries.view(np.uint8)
    entries = entries[:count]
    # Some devices state the size of a word as the table's bits, so viewers go by its entries.
    white = 2 ** max(int(entries.max()).bit_length(), 1) - 1
    return entries[(values.round() - first).clip(0, count - 1).astype(int)].astype(float), white


def _whole_range(
    data: Any, stored: NDArray[Any], padding: NDArray[np.bool_], bits: int | None
) -> tuple[NDArray[Any], Depth | None]:
    """As with a PNG, 16 bits may only be the container's size, so they are taken as a guess."""
    inside = np.zeros(1) if padding.all() else stored[~padding]
    low, high = float(inside.min()), float(inside.max())
    stated = data.get("BitsStored") if "PixelData" in data else None
    signed = data.get("PixelRepresentation") == 1
    if stated and stated < 16:
        black = -(2 ** (stated - 1)) if signed else 0
        return _between(stored, black, black + 2**stated - 1), None
    usual = () if signed else (2**stated - 1,) if stated else (1, 255, 2**16 - 1)
    depth, ends = guess_depth(low, high, (2**bits - 1,) if bits else usual)
    return _between(stored, *ends), depth


def _lift_frame_tags(data: Any) -> None:
    """An enhanced file keeps its rescaling and its window in the frame's functional groups."""
    for groups in ("SharedFunctionalGroupsSequence", "PerFrameFunctionalGroupsSequence"):
        for group in data.get(groups) or ():
            for name in ("PixelValueTransformationSequence", "FrameVOILUTSequence"):
                for item in group.get(name) or ():
                    data.update(item)


def _first(data: Any, keyword: str) -> float | None:
    if keyword not in data or not (count := data[keyword].VM):
        return None
    return float(data[keyword].value[0] if count > 1 else data[keyword].value)


def _between(values: NDArray[Any], black: float, white: float) -> NDArray[Any]:
    return np.asarray((values - black) / ((white - black) or 1))
