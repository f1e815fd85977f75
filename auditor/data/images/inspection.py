"""Reads every listed file, to find the unreadable ones and to sketch the others.

Each file's bytes are digested on every run, so no change is missed. Only the decoding is cached.
"""

import hashlib
import os
import sys
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray
from PIL import features

from auditor.data.images import depth, file_facts
from auditor.data.images import files as images
from auditor.data.images.depth import Depth
from auditor.data.images.dicom.files import LIBRARIES
from auditor.data.images.files import (
    AS_VIEWED,
    MAX_BYTES,
    Reading,
    UnreadableImageError,
    holding_image,
)
from auditor.data.overlap import likeness
from auditor.record.digests import digest_file
from auditor.runtime.cache import Cache

Track = Callable[[Sequence[Any], str], Iterable[Any]]
Item = TypeVar("Item")

DECODED_SIDE = 256
"""A larger JPEG is decoded at no less than this, which is several times as fast."""
_BATCH_SIZE = 512
_CODECS = ("jpg", "libjpeg_turbo", "jpg_2000", "libtiff", "webp", "avif", "littlecms2")
_SUMMARY = np.dtype(
    [
        ("picture", "S64"),
        ("two_readings", "?"),
        ("blank", "?"),
        ("depth", "f8", 2),
        ("sketch", "f2", (likeness.SKETCH_SIDE,) * 2),
        ("facts", f"S{2 * file_facts.LONGEST_FACT}"),
    ]
)


@dataclass(frozen=True, slots=True)
class Inspection:
    digest: str = ""
    """Of the file's bytes."""
    picture: str = ""
    """Equal for files that hold the same pixels."""
    two_readings: bool = False
    depth: Depth | None = None
    sketch: NDArray[Any] | None = field(default=None, compare=False)
    facts: tuple[str, ...] = ()
    """The values of `FILE_FACTS`."""
    problem: str | None = None
    blank: bool = False


def inspect_images(
    paths: Iterable[Path],
    track: Track | None,
    cache: Cache | None = None,
    reading: Reading = AS_VIEWED,
) -> dict[Path, Inspection]:
    def attempt(path: Path) -> NDArray[Any]:
        try:
            return _summary(path, reading)
        except UnreadableImageError:
            return np.zeros((), _SUMMARY)

    def inspection(file: Path, digest: str) -> Inspection:
        found = summaries.get(digest)
        # Why a file failed may lie in this machine, so a failure is never taken from the cache.
        if found is None or not found["picture"]:
            try:
                found, digest = _summary(file, reading), digest_file(file)
            except UnreadableImageError as error:
                return Inspection(problem=error.reason)
        deep = None if np.isnan(found["depth"][0]) else Depth(*found["depth"].tolist())
        picture = found["picture"].item().decode()
        facts = tuple(map(sys.intern, found["facts"].item().decode(errors="ignore").split("\n")))
        two_readings, blank = bool(found["two_readings"]), bool(found["blank"])
        return Inspection(digest, picture, two_readings, deep, found["sketch"], facts, blank=blank)

    files = list(dict.fromkeys(paths))
    digests = {file: _digest(file) for file in (track(files, "Reading files") if track else files)}
    distinct = {digest: file for file, digest in digests.items() if digest}
    summaries = map_decoding(attempt, distinct, reading, cache, "Checking images")
    return {file: inspection(file, digest) for file, digest in digests.items()}


def map_decoding(
    work: Callable[[Item], NDArray[Any]],
    items: dict[str, Item],
    reading: Reading,
    cache: Cache | None,
    description: str,
) -> dict[str, NDArray[Any]]:
    """Do work that opens pictures, in threads. Each item's key stands for its files' content."""
    pool = ThreadPoolExecutor(min(8, os.cpu_count() or 1))
    try:
        if cache is None or not items:
            return dict(zip(items, pool.map(work, items.values()), strict=True))
        results = cache.map(
            lambda batch: list(pool.map(work, batch)),
            list(items.values()),
            keys=list(items),
            scope=("data check", description, reading, *_decoder()),
            batch_size=_BATCH_SIZE,
            description=description,
        )
        return dict(zip(items, results, strict=True))
    finally:
        pool.shutdown(cancel_futures=True)


def _digest(path: Path) -> str:
    """Empty for what is not a readable file of a size that an image may have."""
    try:
        return digest_file(path) if path.is_file() and path.stat().st_size <= MAX_BYTES else ""
    except (OSError, ValueError):
        return ""


def _decoder() -> list[str | None]:
    """All that decides whether a file decodes, and to which pixels."""
    parts = [features.version(codec) for codec in _CODECS]
    sources = (__file__, images.__file__, depth.__file__, likeness.__file__, file_facts.__file__)
    parts += [digest_file(Path(source)) for source in sources]
    parts += map(digest_file, sorted(Path(__file__).with_name("dicom").glob("*.py")))
    for library in ("pillow", "pillow-heif", *LIBRARIES):
        try:
            parts.append(version(library))
        except PackageNotFoundError:
            parts.append(None)
    return parts


def _summary(path: Path, reading: Reading) -> NDArray[Any]:
    with holding_image(path, reading, at_least=DECODED_SIDE) as (image, two_readings, deep, facts):
        pixels = hashlib.sha256(repr(image.size).encode())
        pixels.update(image.tobytes())
        row = pixels.hexdigest(), two_readings, likeness.is_blank(image), deep or (np.nan, np.nan)
        return np.array((*row, likeness.sketch(image), "\n".join(facts).encode()), _SUMMARY)
