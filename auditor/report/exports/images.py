"""The annex's table of images, as CSV."""

import gzip
import zlib
from collections.abc import Iterator
from pathlib import Path

from auditor.errors import InputError
from auditor.record.bundle import EVIDENCE_INDEX, IMAGE_ROWS, Bundle


def to_csv(bundle: Bundle) -> Iterator[bytes]:
    """In pieces, since with many classes it can take hundreds of megabytes."""
    file = bundle.path / IMAGE_ROWS
    if not (bundle.path / EVIDENCE_INDEX).is_file():
        raise InputError(
            f"{bundle.path} has no annex, which holds the images' names and results: it was "
            "erased, or left out of this copy. Run the audit again to get them."
        )
    if not file.is_file():
        raise InputError(
            f"{file} does not exist. An earlier release made this bundle, or the file was lost. "
            "Run the audit again to get each image's results."
        )
    try:
        whole = sum(map(len, _pieces(file))) > 0  # So that no part of a damaged table is written.
    except (gzip.BadGzipFile, EOFError, zlib.error):
        whole = False
    if not whole:
        raise InputError(
            f"{file} is damaged. Restore the bundle from a copy, or run the audit again."
        )
    return _pieces(file)


def _pieces(file: Path) -> Iterator[bytes]:
    with gzip.open(file) as table:
        while piece := table.read(2**20):
            yield piece
