"""The names and digests of a bundle's files."""

import os
from collections.abc import Iterator
from pathlib import Path

from auditor.record.bundle import ANNEX, SIGNATURES
from auditor.record.digests import digest_file

IGNORED = frozenset({".DS_Store", "Thumbs.db"})
NOT_A_FILE = "not a plain file"
"""Stands for the digest of a link, a pipe or a device, and so matches no signature."""


def read_manifest(folder: Path) -> dict[str, str]:
    """Map each file's path, with forward slashes, to its SHA-256. Links are never followed."""
    return dict(sorted(_walk(folder, "")))


def _walk(folder: Path, prefix: str) -> Iterator[tuple[str, str]]:
    with os.scandir(folder) as entries:
        for entry in entries:
            if entry.is_dir(follow_symlinks=False):
                yield from _walk(Path(entry), f"{prefix}{entry.name}/")
            elif not entry.is_file(follow_symlinks=False):
                yield prefix + entry.name, NOT_A_FILE
            elif entry.name not in IGNORED:
                yield prefix + entry.name, digest_file(Path(entry))


def in_annex(name: str) -> bool:
    return name.partition("/")[0] in ANNEX


def in_signatures(name: str) -> bool:
    return name.startswith(f"{SIGNATURES}/")
