"""One writer at a time for a bundle."""

import os
from pathlib import Path
from tempfile import gettempdir

from filelock import BaseFileLock, FileLock

from auditor.record.digests import digest_bytes


def bundle_lock(folder: Path) -> BaseFileLock:
    # Inside the bundle, the lock would be a file that nobody signed.
    owner_and_place = os.fsencode(f"{os.path.expanduser('~')}\n{folder.resolve()}")  # noqa: PTH111
    return FileLock(Path(gettempdir(), f"auditor-{digest_bytes(owner_and_place)[:24]}.lock"))
