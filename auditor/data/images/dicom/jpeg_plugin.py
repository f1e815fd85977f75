"""A pydicom plugin for lossless and 12-bit JPEG, in which many X-rays are stored.

Of pydicom's own two, pylibjpeg-libjpeg is under the GPL, and GDCM ends the whole process on some
damaged files. pydicom asks for these names.
"""

from typing import Any

import imagecodecs
import numpy as np
from pydicom import uid
from pydicom.pixels import get_decoder

NAME = "auditor"
DECODER_DEPENDENCIES = dict.fromkeys(
    (uid.JPEGExtended12Bit, uid.JPEGLossless, uid.JPEGLosslessSV1), ("imagecodecs",)
)


def is_available(syntax: str) -> bool:
    return syntax in DECODER_DEPENDENCIES


def decode(frame: bytes, runner: Any) -> bytes:
    if b"\xff\xd9" not in frame[frame.rfind(b"\xff\xda") :]:  # libjpeg would fill in the rest.
        raise ValueError("truncated")
    # The same space in and out leaves the colours as stored, for pydicom to convert.
    space = "RGB" if runner.samples_per_pixel == 3 else None
    samples = imagecodecs.jpeg8_decode(frame, colorspace=space, outcolorspace=space)
    if samples.shape[:2] != (runner.rows, runner.columns):
        raise ValueError("the frame has another size than the tags state")
    runner.set_option("planar_configuration", 0)
    unused = runner.bits_allocated - runner.bits_stored
    # Shifting there and back extends the sign.
    return bytes((np.asarray(samples).astype(runner.pixel_dtype) << unused >> unused).tobytes())


for _syntax in DECODER_DEPENDENCIES:
    get_decoder(_syntax).add_plugin(NAME, (__name__, "decode"))
