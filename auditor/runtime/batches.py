"""Batches, which are bounded by their pixels and halved when memory runs out."""

import ctypes
import functools
import logging
import platform
import sys
import traceback
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, TypeVar

from auditor.errors import InputError

MOST_PIXELS = 16_000_000
"""In the inputs of one batch: about 320 pictures of the usual size, or one from a phone."""
_TRIM_THRESHOLD, _TOP_PAD, _MMAP_THRESHOLD = -1, -2, -3
_MEBIBYTE = 2**20
Item = TypeVar("Item")
Result = TypeVar("Result")
# Only CUDA's allocator has an error type of its own. The others are known by their words.
_OUT_OF_MEMORY = (
    "out of memory",
    "DefaultCPUAllocator: can't allocate memory",
    "DefaultCPUAllocator: not enough memory",
    "CUBLAS_STATUS_ALLOC_FAILED",
    "CUDNN_STATUS_ALLOC_FAILED",
    "Failed to allocate memory",
    "Invalid buffer size",
)
_log = logging.getLogger(__name__)


def batched(items: Sequence[Item], size: int) -> Iterator[list[Item]]:
    for start in range(0, len(items), size):
        yield list(items[start : start + size])


def by_pixels(items: Iterable[Item], pixels: Callable[[Item], int]) -> Iterator[list[Item]]:
    """Yield batches within `MOST_PIXELS`. An item that is larger still has one to itself."""
    batch, held = list[Item](), 0
    for item in items:
        more = pixels(item)
        if held and more and held + more > MOST_PIXELS:
            yield batch
            batch, held = [], 0
        batch.append(item)
        held += more
    if batch:
        yield batch


def is_out_of_memory(error: BaseException) -> bool:
    if isinstance(error, MemoryError) or type(error).__name__ == "OutOfMemoryError":
        return True
    return not isinstance(error, InputError) and any(w in str(error) for w in _OUT_OF_MEMORY)


class Batches:
    """Once halved, the size stays small, so each size fails once at most."""

    def __init__(self, size: int, description: str) -> None:
        self.size = size
        self._description = description

    def map(self, compute: Callable[[Any], Result], items: Sequence[Any]) -> Iterator[Result]:
        """Yield what `compute` returns for each slice of the items, in order."""
        start = 0
        while start < len(items):
            count = min(self.size, len(items) - start)
            try:
                result = compute(items[start : start + count])
            except Exception as error:
                if not is_out_of_memory(error):
                    raise
                if count == 1:
                    raise InputError(
                        f"{self._description}: out of memory, even one at a time. Free some "
                        "memory, or choose a --device that has more."
                    ) from error
                traceback.clear_frames(error.__traceback__)  # They hold the batch's tensors.
            else:
                start += count
                yield result
                continue
            self.size = count // 2
            _release_memory()
            _log.warning("%s: out of memory, so a batch is now %d.", self._description, self.size)


def _release_memory() -> None:
    if torch := sys.modules.get("torch"):
        torch.cuda.empty_cache()
        if torch.backends.mps.is_available():
            torch.mps.empty_cache()


@functools.cache
def keep_freed_memory() -> None:
    """Have glibc reuse one batch's memory for the next.

    By default each large tensor is mapped afresh, and faulting its pages in is much of a
    convolutional network's time, and more under Dask's settings.

    This holds for the whole process, so it is for commands and workers, not the Python API.
    """
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_MMAP_THRESHOLD, 64 * _MEBIBYTE)
        mallopt(_TRIM_THRESHOLD, 256 * _MEBIBYTE)
        mallopt(_TOP_PAD, 64 * _MEBIBYTE)  # Keeps the heaps of threads other than the first.


def return_freed_memory() -> None:
    """Each thread has a heap of its own, so one step's leavings would add to the next's peak."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)
