"""The names and digests of a bundle's files."""

import os
from collections.abc import Iterator
from pathlib import Path

from auditor.record.bundle import ANNEX, SIGNATURES, is_work_file
from auditor.record.copying import is_litter
from auditor.record.digests import digest_file

NOT_A_FILE = "not a plain file"
"""Stands for the digest of a link, a pipe or a device, and so matches no signature."""


def read_manifest(folder: Path) -> dict[str, str]:
    """Map each file's path, with forward slashes, to its SHA-256. Links are never followed."""
    return survey(folder)[0]


def survey(folder: Path) -> tuple[dict[str, str], list[str]]:
    """Return the manifest, and the names that it leaves out: litter, and unfinished writes."""
    files, left_out = {}, []
    for name, plain in sorted(_walk(folder, "")):
        path = folder / name
        if not plain:
            files[name] = NOT_A_FILE
        elif is_litter(path) or (path.parent == folder and is_work_file(path)):
            left_out.append(name)
        else:
            files[name] = digest_file(path)
    return files, left_out


def _walk(folder: Path, prefix: str) -> Iterator[tuple[str, bool]]:
    with os.scandir(folder) as entries:
        for entry in entries:
            if entry.is_dir(follow_symlinks=False):
                yield from _walk(Path(entry), f"{prefix}{entry.name}/")
            else:
                yield prefix + entry.name, entry.is_file(follow_symlinks=False)


def in_annex(name: str) -> bool:
    return name.partition("/")[0] in ANNEX


def in_signatures(name: str) -> bool:
    return name.startswith(f"{SIGNATURES}/")
