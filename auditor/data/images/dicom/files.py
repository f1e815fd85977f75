"""Tells a DICOM file, and opens it."""

import functools
import warnings
from importlib.util import find_spec
from pathlib import Path
from typing import Any

LIBRARIES = ("pydicom", "pylibjpeg", "pylibjpeg-openjpeg", "pyjpegls", "imagecodecs")
NEEDS_EXTRA = "DICOM files need an extra (in auditor's repository: pip install '.[dicom]')"
_DEFERRED_BYTES = 4096
# Old files have no preamble, and start with a low tag of group 0002 or 0008, in either byte order.
_BARE_STARTS = (b"\x02\0\0\0", b"\x02\0\1\0", *(b"\x08\0%c\0" % n for n in (0, 1, 5, 8, 22)))


class RefusedError(Exception):
    """Its text is our own. A library's may quote a tag, so that is never shown."""


def starts_as_dicom(path: Path) -> bool:
    try:
        if not path.is_file():
            return False
        with path.open("rb") as file:
            head = file.read(132)
    except (OSError, ValueError):
        return False
    swapped = head[1::-1] + head[3:1:-1]
    return head[128:] == b"DICM" or head[:4] in _BARE_STARTS or swapped in _BARE_STARTS


def is_installed() -> bool:
    return find_spec("pydicom") is not None


def read(path: Path) -> Any:
    """Return its data set. The pixels and other long values are read only when they are used."""
    return _pydicom().dcmread(path, force=True, defer_size=_DEFERRED_BYTES)


def count_pixels(path: Path) -> int:
    data = read(path)
    return int(data.Rows * data.Columns)


@functools.cache
def _pydicom() -> Any:
    if not is_installed():
        raise RefusedError(NEEDS_EXTRA)
    import pydicom

    # Its complaints about a malformed name, id or date quote the value, in a warning and a log.
    pydicom.config.settings.reading_validation_mode = pydicom.config.IGNORE
    warnings.filterwarnings("ignore", module=r"pydicom\b")
    return pydicom
