"""Unsigned bundles on their way from CI to a reviewer. They are neither indexed nor locked."""

from pathlib import Path

from pydantic import ValidationError

from auditor.archive.entry import Summary, audit_id
from auditor.archive.index import read_index
from auditor.archive.interface import Store
from auditor.archive.open_store import prepare_archive
from auditor.archive.packing import Files, pack, read_files, unpack
from auditor.errors import InputError, VerificationError
from auditor.record.bundle import RECORD, open_bundle
from auditor.record.digests import digest_bytes
from auditor.signoff.manifest import read_manifest

_BUNDLE, _SUMMARY = "bundle.zip", "summary.json"


def pending_folder(id_: str) -> str:
    return f"pending/{id_}/"


def hold(store: Store, folder: Path) -> tuple[str, bool]:
    """Return the audit's id, and whether a signed copy is already archived."""
    bundle = open_bundle(folder)
    bundle.require_whole()
    if bundle.signed:
        raise InputError(f"{folder} is signed. Archive it with --trust in place of --pending.")
    digests = read_manifest(folder) | {RECORD: digest_bytes(bundle.record_bytes)}
    id_, content = audit_id(digests), pack(read_files(folder, digests))
    prepare_archive(store, locking=False, erasable=True)
    if id_ not in read_index(store).audits:
        place = pending_folder(id_)
        summary = Summary.of(bundle.record_bytes).model_dump_json(indent=1).encode()
        store.create(place + _SUMMARY, summary + b"\n")
        if not store.create(place + _BUNDLE, content) and store.read(place + _BUNDLE) != content:
            raise InputError(
                f"Another copy of the audit {id_} is pending in {store.place}, and nothing is "
                f"overwritten. To replace it, run `auditor archive discard {id_}` first."
            )
    signed = id_ in read_index(store).audits  # It may have been signed meanwhile.
    if signed:
        store.remove(pending_folder(id_))
    return id_, signed


def pending_ids(store: Store) -> list[str]:
    return [name.split("/")[1] for name in store.names("pending/") if name.endswith(f"/{_BUNDLE}")]


def pending_summary(store: Store, id_: str) -> Summary | None:
    try:
        return Summary.model_validate_json(store.read(pending_folder(id_) + _SUMMARY) or b"")
    except ValidationError:
        return None


def pending_files(store: Store, id_: str) -> Files:
    name = pending_folder(id_) + _BUNDLE
    where = f"{name} in {store.place}"
    files = unpack(store.read(name) or b"", where)
    if audit_id({RECORD: digest_bytes(files.get(RECORD, b""))}) != id_:
        raise VerificationError(f"{where} holds another audit than {id_}. Run the audit again.")
    return files
