"""Writing a bundle so that it appears whole or not at all."""

import json
import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from auditor.errors import InputError, is_disk_full
from auditor.record import bundle
from auditor.record.copying import is_litter
from auditor.record.evidence import Evidence
from auditor.record.schema import Record
from auditor.spec.places import PLACES, Places
from auditor.spec.schema import Spec
from auditor.spec.writing import spec_yaml

_RUN_FILES = {bundle.RECORD, bundle.RECORD_PDF, bundle.SPEC, bundle.POLICY, bundle.LOG}
_REPLACEABLE = _RUN_FILES | {*bundle.ANNEX, bundle.DECISIONS, bundle.SIGNATURES}


def check_destination(out: Path) -> None:
    """Refuse any place but a new folder, an empty one or an earlier run that nobody reviewed."""
    blocker = next((p for p in (out, *out.parents) if p.exists() and not p.is_dir()), None)
    if blocker:
        raise InputError(f"{blocker} is a file. Name a new folder with --out.")
    if out.resolve() == Path.cwd():
        raise InputError("The bundle needs a folder of its own. Name a new one with --out.")
    if os.path.ismount(out.resolve()):  # A container's volume, which cannot be renamed.
        raise InputError(f"{out} is a mount point. Name a folder in it: --out {out / 'bundle'}")
    paths = out.iterdir() if out.exists() else ()
    names = {path.name for path in paths if not (is_litter(path) or bundle.is_work_file(path))}
    if not names:
        return
    if any((out / bundle.SIGNATURES).glob("*")) or _holds_decisions(out / bundle.DECISIONS):
        raise InputError(f"{out} holds a reviewed or signed audit. Name a new folder with --out.")
    if bundle.RECORD not in names or names - _REPLACEABLE:
        raise InputError(f"{out} holds other files. Name a new or empty folder with --out.")


def _holds_decisions(file: Path) -> bool:
    return file.is_file() and file.read_bytes().strip() != b"[]"


@contextmanager
def staged_bundle(out: Path) -> Iterator[Path]:
    """Yield a hidden folder beside `out`, which becomes `out` if the block ends well."""
    check_destination(out)
    place = out.resolve()
    staging, replaced = (place.with_name(f".{place.name}.{end}") for end in ("partial", "replaced"))

    def tidy() -> None:
        shutil.rmtree(staging, ignore_errors=True)
        if replaced.exists():
            # Renamed before it is deleted, so that half of a bundle is never put back.
            replaced.rename(staging if place.exists() else place)
            shutil.rmtree(staging, ignore_errors=True)

    with _naming_the_disk(out), _only_writer(place):
        tidy()  # With the lock in our hands, whatever is there belongs to a run that died.
        try:
            (staging / bundle.EVIDENCE).mkdir(parents=True)
            yield staging
            check_destination(place)
            if place.exists():
                place.rename(replaced)
            staging.rename(place)
        finally:
            tidy()


@contextmanager
def _only_writer(out: Path) -> Iterator[None]:
    """The lock lies beside the bundle, where runs in other containers see it too."""
    out.parent.mkdir(parents=True, exist_ok=True)
    file = out.with_name(f".{out.name}.lock")
    lock = FileLock(file, blocking=False)
    try:
        lock.acquire()
    except Timeout:
        raise InputError(
            f"Another run is writing to {out}. Wait for it, or name another folder with --out."
        ) from None
    try:
        yield
    finally:
        with suppress(OSError):  # Windows keeps an open file, and deletes it on release.
            file.unlink()
        lock.release()


@contextmanager
def _naming_the_disk(out: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if not is_disk_full(error):
            raise
        raise InputError(
            f"The bundle {out} was not written ({error}). Free some space on its disk and run the "
            "command again. Finished work is kept."
        ) from error


def write_spec(folder: Path, spec: Spec) -> None:
    """The spec is kept for good, so its absolute paths go into the annex."""
    places = Places(spec.folder.resolve())
    (folder / bundle.SPEC).write_bytes(spec_yaml(spec, places).encode())
    (folder / PLACES).write_bytes(json.dumps(places.real, indent=1).encode() + b"\n")


def write_record(folder: Path, record: Record, evidence: Evidence) -> None:
    (folder / bundle.EVIDENCE).mkdir(parents=True, exist_ok=True)
    for name, part in ((bundle.RECORD, record), (bundle.EVIDENCE_INDEX, evidence)):
        (folder / name).write_bytes(part.model_dump_json(indent=1).encode() + b"\n")
    (folder / bundle.DECISIONS).write_bytes(b"[]\n")


def replace_file(path: Path, content: bytes) -> None:
    """Write a file so that a reader sees the old content or the new, never a part."""
    partial = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.partial")
    try:
        write_through(partial, content)
        with suppress(OSError):  # Those who could read the old file can read the new one.
            shutil.copymode(path, partial)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_through(path: Path, content: bytes, mode: int = 0o666) -> None:
    """Write a new file all the way to the disk, so that a power cut cannot leave it empty."""
    with open(path, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())


def flush_folder(folder: Path) -> None:
    with suppress(OSError):  # Windows cannot open a folder.
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
