"""Writing a bundle so that it appears whole or not at all."""

import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from auditor.errors import InputError
from auditor.record import bundle
from auditor.record.evidence import Evidence
from auditor.record.schema import Record

_RUN_FILES = {bundle.RECORD, bundle.RECORD_PDF, bundle.SPEC, bundle.POLICY, bundle.LOG}
_REPLACEABLE = _RUN_FILES | {*bundle.ANNEX, bundle.DECISIONS, ".DS_Store", "Thumbs.db"}


def check_destination(out: Path) -> None:
    """Refuse any place but a new folder, an empty one or an earlier run that nobody reviewed."""
    blocker = next((p for p in (out, *out.parents) if p.exists() and not p.is_dir()), None)
    if blocker:
        raise InputError(f"{blocker} is a file. Name a new folder with --out.")
    if out.resolve() == Path.cwd():
        raise InputError("The bundle needs a folder of its own. Name a new one with --out.")
    names = {path.name for path in out.iterdir()} if out.exists() else set()
    if not names:
        return
    if bundle.SIGNATURES in names or _holds_decisions(out / bundle.DECISIONS):
        raise InputError(f"{out} holds a reviewed or signed audit. Name a new folder with --out.")
    if bundle.RECORD not in names or names - _REPLACEABLE:
        raise InputError(f"{out} holds other files. Name a new or empty folder with --out.")


def _holds_decisions(file: Path) -> bool:
    return file.is_file() and file.read_bytes().strip() != b"[]"


@contextmanager
def staged_bundle(out: Path) -> Iterator[Path]:
    """Yield a hidden folder beside `out`, which becomes `out` if the block ends well."""
    check_destination(out)
    out = out.resolve()
    staging = out.with_name(f".{out.name}.{uuid.uuid4().hex[:8]}.partial")
    (staging / bundle.EVIDENCE).mkdir(parents=True)
    replaced = staging.with_suffix(".replaced")
    try:
        yield staging
        check_destination(out)
        if out.exists():
            out.rename(replaced)
        staging.rename(out)
    finally:
        if replaced.exists() and not out.exists():
            replaced.rename(out)
        for folder in (staging, replaced):
            shutil.rmtree(folder, ignore_errors=True)


def write_record(folder: Path, record: Record, evidence: Evidence) -> None:
    (folder / bundle.EVIDENCE).mkdir(parents=True, exist_ok=True)
    for name, part in ((bundle.RECORD, record), (bundle.EVIDENCE_INDEX, evidence)):
        (folder / name).write_bytes(part.model_dump_json(indent=1).encode() + b"\n")
    (folder / bundle.DECISIONS).write_bytes(b"[]\n")


def replace_file(path: Path, content: bytes) -> None:
    """Write a file so that a reader sees the old content or the new, never a part."""
    partial = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.partial")
    try:
        partial.write_bytes(content)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
