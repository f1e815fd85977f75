"""Changing a bundle so that a failure, a kill or a second writer loses nothing.

New files first go into the bundle under hidden names. One rename, the envelope's, then makes the
change count. Before it the bundle is as it was. After it, the envelope names every file that is
still to be moved or deleted, so whichever command comes next can finish the job.
"""

import datetime
import os
import re
import shutil
import stat
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from auditor.errors import InputError
from auditor.record import bundle as layout
from auditor.record.bundle import SIGNATURES
from auditor.record.copying import has_litter_name
from auditor.record.digests import digest_file
from auditor.record.schema import Record
from auditor.record.writing import flush_folder, write_through
from auditor.signoff.envelope import SUFFIX
from auditor.signoff.inspection import Inspection, compare_with_signatures
from auditor.signoff.keys import SigningKey, public_pem
from auditor.signoff.lock import BusyError, locked
from auditor.signoff.manifest import in_annex, read_manifest
from auditor.signoff.text import slug

_SIGNED_PDF = re.compile(rf"{layout.SIGNATURES}/[\w-]+\.pdf")
_READERS_PATIENCE = 5


@contextmanager
def sole_writer(folder: Path) -> Iterator[None]:
    layout.require_bundle(folder)
    with locked(folder / layout.LOCK):
        _settle(folder)
        try:
            yield
        except BaseException:
            with suppress(OSError):
                _settle(folder)
            raise
        _settle(folder)


def finish_interrupted(folder: Path) -> bool:
    """For a reader, who may have no right to write. Say whether any file was put in place."""
    if any(map(layout.is_work_file, folder.iterdir())):
        with suppress(OSError, BusyError), locked(folder / layout.LOCK, patience=_READERS_PATIENCE):
            return _settle(folder)
    return False


def add_entry(found: Inspection, envelope: str, files: dict[str, bytes]) -> None:
    """Write the files, of which one is the envelope, or none of them. Call as the sole writer."""
    folder = found.folder
    staged = {name: _stage(folder, content) for name, content in files.items()}
    # A lock does not reach a folder that is synchronised, or a program other than auditor.
    if read_manifest(folder) != found.on_disk:
        raise InputError(f"{folder} changed meanwhile, so nothing was signed. Try again.")
    signatures = folder / layout.SIGNATURES
    if not signatures.exists():
        signatures.mkdir()
        _share(signatures, folder, stat.S_IRWXU)
    moves = [(staged.pop(envelope), folder / envelope)]
    for name, file in staged.items():
        if name in found.files:
            moves.append((folder / name, _hidden_name(folder)))
        moves.append((file, folder / name))
    flush_folder(folder)
    done = []
    try:
        for source, target in moves:
            source.rename(target)
            done.append((source, target))
            flush_folder(target.parent)
    except OSError:  # Windows, for one, does not move a report that a viewer has open.
        for source, target in reversed(done):
            target.rename(source)
        raise


def erase_on_leaving(folder: Path) -> None:
    """Have the annex deleted once an erasure entry is there, by this writer or the next."""
    evidence = folder / layout.EVIDENCE
    for place, _, _ in () if evidence.is_symlink() else os.walk(evidence):
        if not os.access(place, os.W_OK | os.X_OK):
            raise InputError(
                f"This account may not delete the files in {place}, so nothing was erased. "
                "Change the permissions, or erase from the account that owns them."
            )
    _stage(folder, b"")


def _settle(folder: Path) -> bool:
    """Finish what an envelope has made count, and delete the other hidden files."""
    hidden = [p for p in folder.iterdir() if layout.is_work_file(p) and p.name != layout.LOCK]
    if not hidden:
        return False
    with suppress(OSError):
        (folder / layout.SIGNATURES).rmdir()  # Only if it is empty. Others may have no access yet.
    found = compare_with_signatures(folder)
    moved = _move_into_place(found, hidden)
    if found.signatures and found.erasures and all(in_annex(p.file) for p in found.problems):
        _delete_annex(found)
    for path in hidden:
        path.unlink(missing_ok=True)
    return moved


def _move_into_place(found: Inspection, hidden: list[Path]) -> bool:
    wanted = {
        name: digest
        for name, digest in found.signed.items()
        if found.files.get(name) != digest
        and (name in layout.REPORTS or _SIGNED_PDF.fullmatch(name))
        and not (found.erasures and in_annex(name))
    }
    digests = {path: digest_file(path) for path in hidden} if wanted else {}
    moved = False
    for name, digest in wanted.items():
        if path := next((path for path in digests if digests[path] == digest), None):
            del digests[path]
            path.replace(found.folder / name)
            flush_folder((found.folder / name).parent)
            moved = True
    return moved


def _delete_annex(found: Inspection) -> None:
    # File managers keep names and thumbnails in their litter.
    litter = [name for name in found.left_out if has_litter_name(Path(name))]
    for path in (found.folder / name for name in (*litter, *layout.ANNEX)):
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        else:
            path.unlink(missing_ok=True)
    flush_folder(found.folder)


def _hidden_name(folder: Path) -> Path:
    return folder / f".{uuid.uuid4().hex}{layout.STAGED}"


def _stage(folder: Path, content: bytes) -> Path:
    path = _hidden_name(folder)
    write_through(path, content)
    _share(path, folder / layout.RECORD, stat.S_IRUSR | stat.S_IWUSR)
    return path


def _share(path: Path, like: Path, own: int) -> None:
    """Give the next signer the access that they have to the rest, whatever this one's umask."""
    model = like.stat()
    with suppress(OSError, AttributeError):  # Windows has no chown, and inherits access itself.
        os.chown(path, -1, model.st_gid)
    with suppress(OSError):
        path.chmod(stat.S_IMODE(model.st_mode) | own)


def new_claim(
    found: Inspection, record: Record, key: SigningKey, label: str, time: datetime.datetime
) -> dict[str, Any]:
    """The fields of a Claim for the bundle's next entry."""
    number = len(found.entries) + 1
    stem = "-".join(filter(None, (f"{number:02}", slug(label), key.fingerprint[:8])))
    system = record.system.title
    return {
        "name": key.name,
        "time": time,
        "public_key": public_pem(key.private.public_key()),
        "file": f"{SIGNATURES}/{stem}{SUFFIX}",
        "audit": f"the audit of {system} that began at {record.run.started:%Y-%m-%d %H:%M:%S %Z}",
    }
