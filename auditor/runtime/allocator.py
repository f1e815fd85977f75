"""Has glibc reuse one batch's memory for the next."""

import ctypes
import functools
import platform

_TRIM_THRESHOLD, _TOP_PAD, _MMAP_THRESHOLD = -1, -2, -3
_MEBIBYTE = 2**20


@functools.cache
def keep_freed_memory() -> None:
    """By default each large tensor is mapped afresh, and faulting its pages in is much of a
    convolutional network's time, and more under Dask's settings.

    This holds for the whole process, so it is for commands and workers, not the Python API.
    """
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_MMAP_THRESHOLD, 64 * _MEBIBYTE)
        mallopt(_TRIM_THRESHOLD, 256 * _MEBIBYTE)
        mallopt(_TOP_PAD, 64 * _MEBIBYTE)  # Keeps the heaps of threads other than the first.
