"""Opening the store that `--store` names, and checking that it is an archive."""

import json
import re

from auditor.archive.entry import FORMAT
from auditor.archive.folder import FolderStore
from auditor.archive.interface import Store
from auditor.errors import InputError, VerificationError

MARKER = "archive.json"
_MARK = json.dumps({"auditor-archive": FORMAT}).encode() + b"\n"


def open_store(place: str) -> Store:
    if place.lower().startswith("s3://"):
        try:
            from auditor.archive.s3 import S3Store
        except ModuleNotFoundError as error:
            raise InputError(
                f"{place} needs boto3. Install auditor with its `s3` extra, or `pip install boto3`."
            ) from error
        return S3Store(place)
    if not place.strip() or re.match(r"(?i)[a-z][a-z0-9+]+://|s3:|arn:", place):
        raise InputError(f"--store takes a folder or s3://BUCKET/FOLDER, not {place!r}.")
    return FolderStore(place)


def require_archive(store: Store) -> None:
    mark = store.read(MARKER)
    if mark == _MARK:
        return
    if mark is None and not store.names("index/"):
        raise InputError(f"{store.place} is not an archive: it has no {MARKER}. Check --store.")
    version = re.search(rb'"auditor-archive": (\d{1,9})', mark or b"")
    if version and int(version[1]) > FORMAT:
        raise InputError(
            f"{store.place} has format version {int(version[1])}, and this auditor reads up to "
            f"{FORMAT}. Upgrade auditor."
        )
    raise VerificationError(
        f"{MARKER} in {store.place} is {'missing' if mark is None else 'changed'}. "
        "Restore it from a copy."
    )


def prepare_archive(store: Store, *, locking: bool, erasable: bool) -> None:
    """Make sure that the store can be written, and start an archive if it is empty."""
    store.check_fit(locking=locking, erasable=erasable)
    if store.read(MARKER) is None:
        if not (names := store.names()):
            store.create(MARKER, _MARK)
        elif store.read(MARKER) is None and not any(n.startswith("index/0") for n in names):
            raise InputError(
                f"{store.place} is not an archive, and holds other files, such as {names[0]}. "
                "Name a new or empty place with --store."
            )
    require_archive(store)
    store.check_exclusive(MARKER, _MARK)
