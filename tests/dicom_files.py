"""Writes DICOM files as scanners do."""

import imagecodecs
import numpy as np
import pydicom
from pydicom import uid
from pydicom.encaps import encapsulate

SYNTAXES = [
    uid.ExplicitVRLittleEndian,
    uid.RLELossless,
    uid.JPEG2000Lossless,
    uid.JPEGLSLossless,
    uid.JPEGLosslessSV1,
]


def save_dicom(path, stored, *, bits=12, inverted=False, syntax=SYNTAXES[0], **tags):
    data = pydicom.Dataset()
    data.SOPClassUID = uid.ComputedRadiographyImageStorage
    data.set_pixel_data(stored, "MONOCHROME1" if inverted else "MONOCHROME2", bits)
    if syntax in (uid.JPEGLosslessSV1, uid.JPEGExtended12Bit):
        codes = stored.view(np.uint16) & (2**bits - 1)
        how = {"lossless": True} if syntax == uid.JPEGLosslessSV1 else {"level": 100}
        data.PixelData = encapsulate([imagecodecs.jpeg8_encode(codes, bitspersample=bits, **how)])
        data.file_meta.TransferSyntaxUID = syntax
    elif syntax.is_compressed:
        data.compress(syntax)
    for keyword, value in tags.items():
        vr = pydicom.datadict.dictionary_VR(keyword)
        data.add(pydicom.DataElement(keyword, vr, value, validation_mode=pydicom.config.IGNORE))
    path.parent.mkdir(parents=True, exist_ok=True)
    data.save_as(path, enforce_file_format=True)
    return path


def save_twelve_bits(path, grey, *, inverted=False, **options):
    """An 8-bit picture, such that a viewer shows it as it is."""
    stored = np.round(np.asarray(grey) * (4095 / 255)).astype(np.uint16)
    return save_dicom(path, 4095 - stored if inverted else stored, inverted=inverted, **options)
