"""Arrays to bytes and back: .npy files laid end to end, without parsing each one's header."""

import io
import math
from collections.abc import Iterable
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

_PREAMBLE = 10  # The magic string, the version, and two bytes for the header's length.


def pack(arrays: Iterable[NDArray[Any]]) -> bytes:
    return b"".join(_header(array.dtype, array.shape) + array.tobytes() for array in arrays)


def unpack(packed: bytes) -> list[NDArray[Any]]:
    """The arrays are read-only views of `packed`."""
    arrays, start = [], 0
    while start < len(packed):
        length = int.from_bytes(packed[start + _PREAMBLE - 2 : start + _PREAMBLE], "little")
        values = start + _PREAMBLE + length
        shape, by_column, dtype = _layout(packed[start:values])
        arrays.append(np.ndarray(shape, dtype, packed, values, order="F" if by_column else "C"))
        start = values + math.prod(shape) * dtype.itemsize
    return arrays


@lru_cache(maxsize=1024)
def _header(dtype: np.dtype[Any], shape: tuple[int, ...]) -> bytes:
    if dtype.hasobject:
        raise TypeError("Python objects cannot be cached")
    buffer = io.BytesIO()
    fields = {"descr": npy.dtype_to_descr(dtype), "fortran_order": False, "shape": shape}
    npy.write_array_header_1_0(buffer, fields)
    return buffer.getvalue()


@lru_cache(maxsize=1024)
def _layout(header: bytes) -> tuple[tuple[int, ...], bool, np.dtype[Any]]:
    buffer = io.BytesIO(header)
    npy.read_magic(buffer)
    shape, by_column, dtype = npy.read_array_header_1_0(buffer)
    if dtype.hasobject:
        raise TypeError("Python objects cannot be cached")
    return shape, by_column, dtype
