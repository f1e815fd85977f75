"""Reads every listed file, to find the unreadable ones and the copies.

Each file's bytes are digested on every run, so no change is missed. Only the decoding is cached.
"""

import hashlib
import os
import threading
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from dataclasses import dataclass, replace
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from PIL import features

from auditor.data import images
from auditor.data.images import MAX_BYTES, UnreadableImageError, count_pixels, open_image
from auditor.record.digests import digest_file

if TYPE_CHECKING:
    from auditor.runtime.cache import Cache

Track = Callable[[Sequence[Any], str], Iterable[Any]]

_LARGE_PIXELS = 20_000_000
_QUICK_SIDE = 32
_BATCH_SIZE = 512
_CODECS = ("jpg", "libjpeg_turbo", "jpg_2000", "libtiff", "webp", "avif", "littlecms2")
_one_large_image = threading.Lock()


@dataclass(frozen=True, slots=True)
class Inspection:
    digest: str = ""
    """Of the file's bytes."""
    picture: str = ""
    """Equal for copies of one picture, even where their metadata differs."""
    problem: str | None = None


def inspect_images(
    paths: Iterable[Path], track: Track | None, cache: "Cache | None" = None
) -> dict[Path, Inspection]:
    files = list(dict.fromkeys(paths))
    digests = {file: _digest(file) for file in (track(files, "Reading files") if track else files)}
    quick = _pictures({d: file for file, d in digests.items() if d}, _QUICK_SIDE, cache)
    # Why a file failed may lie in this machine, so a failure is never taken from the cache.
    found = {
        file: Inspection(digest, quick[digest]) if quick.get(digest) else _look_again(file)
        for file, digest in digests.items()
    }
    # The quick look decodes a JPEG small, where different pictures can agree.
    first: dict[str, str] = {}
    shared = {
        r.picture for r in found.values() if first.setdefault(r.picture, r.digest) != r.digest
    }
    alike = {file: result for file, result in found.items() if result.picture in shared}
    whole = _pictures({result.digest: file for file, result in alike.items()}, None, cache)
    for file, result in alike.items():
        found[file] = replace(result, picture=whole[result.digest] or _pixel_digest(file, None))
    return found


def _digest(path: Path) -> str:
    """Empty for what is not a readable file of a size that an image may have."""
    try:
        return digest_file(path) if path.is_file() and path.stat().st_size <= MAX_BYTES else ""
    except (OSError, ValueError):
        return ""


def _pictures(
    files: dict[str, Path], at_least: int | None, cache: "Cache | None"
) -> dict[str, str]:
    """From the digest of a file to that of its pixels, which is empty if it does not decode."""

    def attempt(path: Path) -> str:
        try:
            return _pixel_digest(path, at_least)
        except UnreadableImageError:
            return ""

    if not files:
        return {}
    paths = list(files.values())
    pool = ThreadPoolExecutor(min(8, os.cpu_count() or 1))
    try:
        if cache is None:
            batches = (paths[i : i + _BATCH_SIZE] for i in range(0, len(paths), _BATCH_SIZE))
            pictures = [picture for batch in batches for picture in pool.map(attempt, batch)]
        else:
            stored = cache.map(
                lambda batch: [np.array(picture.encode()) for picture in pool.map(attempt, batch)],
                paths,
                keys=list(files),
                scope=("data check", at_least, *_decoder()),
                batch_size=_BATCH_SIZE,
                description="Checking images",
            )
            pictures = [picture.item().decode() for picture in stored]
    finally:
        pool.shutdown(cancel_futures=True)
    return dict(zip(files, pictures, strict=True))


def _decoder() -> list[str | None]:
    """All that decides whether a file decodes, and to which pixels."""
    parts = [features.version(codec) for codec in _CODECS]
    parts += [digest_file(Path(source)) for source in (__file__, images.__file__)]
    for library in ("pillow", "pillow-heif"):
        try:
            parts.append(version(library))
        except PackageNotFoundError:
            parts.append(None)
    return parts


def _look_again(path: Path) -> Inspection:
    try:
        picture = _pixel_digest(path, _QUICK_SIDE)
    except UnreadableImageError as error:
        return Inspection(problem=error.reason)
    return Inspection(digest_file(path), picture)


def _pixel_digest(path: Path, at_least: int | None) -> str:
    with _one_large_image if count_pixels(path) > _LARGE_PIXELS else nullcontext():
        image = open_image(path, at_least=at_least)
        digest = hashlib.sha256(repr(image.size).encode())
        digest.update(image.tobytes())
    return digest.hexdigest()
