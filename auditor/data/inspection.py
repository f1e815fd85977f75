"""Opens every listed image once, to find the unreadable ones and the copies."""

import hashlib
import os
import threading
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from auditor.data.images import UnreadableImageError, count_pixels, open_image
from auditor.record.digests import digest_file

Track = Callable[[Sequence[Any], str], Iterable[Any]]

_LARGE_PIXELS = 20_000_000
_one_large_image = threading.Lock()


@dataclass(frozen=True, slots=True)
class Inspection:
    digest: str = ""
    """Of the file's bytes."""
    picture: str = ""
    """Equal for copies of one picture, even where their metadata differs."""
    problem: str | None = None


def inspect_images(paths: Iterable[Path], track: Track | None) -> dict[Path, Inspection]:
    files = list(dict.fromkeys(paths))
    pool = ThreadPoolExecutor(min(8, os.cpu_count() or 1))
    try:
        results = pool.map(_inspect, files)
        shown = track(files, "Checking images") if track else files
        found = dict(zip(shown, results, strict=True))
        # The quick look decodes a JPEG small, where different pictures can agree.
        digests = defaultdict(set)
        for result in found.values():
            digests[result.picture].add(result.digest)
        alike = [file for file, result in found.items() if len(digests[result.picture]) > 1]
        for file, picture in zip(alike, pool.map(_pixel_digest, alike), strict=True):
            found[file] = replace(found[file], picture=picture)
    finally:
        pool.shutdown(cancel_futures=True)
    return found


def _inspect(path: Path) -> Inspection:
    try:
        picture = _pixel_digest(path, at_least=32)
    except UnreadableImageError as error:
        return Inspection(problem=error.reason)
    return Inspection(digest_file(path), picture)


def _pixel_digest(path: Path, at_least: int | None = None) -> str:
    with _one_large_image if count_pixels(path) > _LARGE_PIXELS else nullcontext():
        image = open_image(path, at_least=at_least)
        digest = hashlib.sha256(repr(image.size).encode())
        digest.update(image.tobytes())
    return digest.hexdigest()
