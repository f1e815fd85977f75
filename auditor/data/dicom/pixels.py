"""A DICOM file's picture in 8 bits, by the steps of PS3.3 C.11: rescale, window, invert."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from auditor.data.depth import Depth, guess_depth
from auditor.data.dicom.files import RefusedError, read

_PIXELS = ("PixelData", "FloatPixelData", "DoubleFloatPixelData")
_ONE_PICTURE = "and an audit takes one picture a file (save the frames that the model is given)"

Ends = tuple[float, float]


def decode(path: Path, bits: int | None, window: Ends | None) -> tuple[Image.Image, Depth | None]:
    """`window` overrides the file's own, and that overrides `bits`."""
    data = read(path)
    stored, depth = _stored(data), None
    if data.PhotometricInterpretation == "PALETTE COLOR":
        from pydicom.pixels import apply_color_lut

        colours = apply_color_lut(stored, data)[..., :3]
        # Some writers put 8-bit colours in a table of 16 bits.
        table = apply_color_lut(np.arange(2 ** min(data.BitsStored, 16), dtype=stored.dtype), data)
        shown = colours / (255 if table.max() <= 255 else 2**16 - 1)
    elif stored.ndim == 3:
        shown = stored / (2**data.BitsStored - 1)
    else:
        shown, depth = _grey(data, stored, bits, window)
        inverse = data.get("PresentationLUTShape") == "INVERSE"  # It restates MONOCHROME1.
        if inverse or data.PhotometricInterpretation == "MONOCHROME1":
            shown = 1 - shown
    return Image.fromarray((shown * 255).round().clip(0, 255).astype(np.uint8)), depth


def _stored(data: Any) -> NDArray[Any]:
    from pydicom import uid
    from pydicom.pixels import get_decoder, pixel_array

    from auditor.data.dicom import jpeg_plugin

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
    data: Any, stored: NDArray[Any], bits: int | None, window: Ends | None
) -> tuple[NDArray[Any], Depth | None]:
    """Return values that run from 0 to 1, or beyond where they are outside the window."""
    from pydicom.pixels import apply_modality_lut, apply_voi

    _lift_frame_tags(data)
    values = np.nan_to_num(apply_modality_lut(stored, data).astype(float), posinf=0, neginf=0)
    if window:
        return _between(values, *window), None
    if data.get("VOILUTSequence"):
        white = 2 ** data.VOILUTSequence[0].LUTDescriptor[2] - 1
        return apply_voi(values.round().astype(np.int64), data) / white, None
    center, width = _first(data, "WindowCenter"), _first(data, "WindowWidth")
    if center is not None and width and width > 0:
        shape = data.get("VOILUTFunction")
        if shape == "SIGMOID":
            return (1 + np.tanh(2 * (values - center) / width)) / 2, None
        whole = shape != "LINEAR_EXACT" and width > 1
        return _between(values, center - width / 2, center + width / 2 - whole), None
    if data.get("ModalityLUTSequence"):
        return values / (2 ** data.ModalityLUTSequence[0].LUTDescriptor[2] - 1), None
    shown, depth = _whole_range(data, np.nan_to_num(stored.astype(float), posinf=0, neginf=0), bits)
    return 1 - shown if (_first(data, "RescaleSlope") or 1) < 0 else shown, depth


def _whole_range(
    data: Any, stored: NDArray[Any], bits: int | None
) -> tuple[NDArray[Any], Depth | None]:
    """As with a PNG, 16 bits may only be the container's size, so they are taken as a guess."""
    low, high = float(stored.min()), float(stored.max())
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
