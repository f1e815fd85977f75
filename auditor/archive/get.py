"""Finding an audit, fetching it, and erasing its annex."""

from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from auditor.archive.entry import Entry
from auditor.archive.index import damaged, fetch_annex, fetch_bundle, fetch_record, read_index
from auditor.archive.interface import Store
from auditor.archive.packing import Files, check_new_folder, in_scratch, write_folder
from auditor.archive.pending import pending_files, pending_folder, pending_ids
from auditor.archive.put import Kept, put_bundle
from auditor.errors import InputError, VerificationError
from auditor.signoff.erase import erase_annex
from auditor.signoff.inspection import Inspection
from auditor.signoff.keys import SigningKey
from auditor.signoff.trust import Trust
from auditor.signoff.verify import intact_bundle

_SHORTEST_ID = 4


def _match(store: Store, typed: str, ids: Collection[str]) -> str | None:
    start = typed.strip().lower()
    matches = [id_ for id_ in ids if id_.startswith(start)]
    if len(start) < _SHORTEST_ID or len(matches) > 1:
        raise InputError(f"{typed!r} is too short for an id in {store.place}. Give all of it.")
    return matches[0] if matches else None


def find_entry(store: Store, typed: str) -> Entry:
    audits = read_index(store).audits
    if id_ := _match(store, typed, audits):
        return audits[id_]
    if id_ := _match(store, typed, pending_ids(store)):
        raise VerificationError(
            f"The audit {id_} is still pending: no signed copy has been archived. "
            f"A reviewer fetches it with `auditor archive get {id_} --pending`."
        )
    raise InputError(f"{store.place} has no audit {typed!r}. `auditor archive list` gives the ids.")


def find_pending(store: Store, typed: str) -> str:
    if id_ := _match(store, typed, read_index(store).audits):
        raise InputError(f"The audit {id_} is signed and archived, so it is no longer pending.")
    if id_ := _match(store, typed, pending_ids(store)):
        return id_
    raise InputError(f"{store.place} has no pending audit {typed!r}. See `auditor archive list`.")


def get_bundle(store: Store, typed: str, out: Path, trust: Trust | None) -> Entry:
    check_new_folder(out)
    entry = find_entry(store, typed)
    files = fetch_bundle(store, entry)
    check_signatures(store, entry, files, trust)
    write_folder(out, files)
    return entry


def check_signatures(store: Store, entry: Entry, files: Files, trust: Trust | None) -> Inspection:
    with in_scratch(files) as folder:
        try:
            return intact_bundle(folder, trust)
        except (VerificationError, InputError) as error:
            name = f"{entry.audit.title} ({entry.id}) in {store.place}"
            raise VerificationError(str(error).replace(str(folder), name)) from error


def get_pending(store: Store, typed: str, out: Path) -> None:
    check_new_folder(out)
    write_folder(out, pending_files(store, find_pending(store, typed)))


def discard_pending(store: Store, typed: str) -> str:
    id_ = find_pending(store, typed)
    store.remove(pending_folder(id_))
    return id_


def erase_archived(
    store: Store, typed: str, key: SigningKey, trust: Trust, *, reason: str
) -> tuple[Kept, list[str]]:
    """Archive a signed erasure entry, then destroy the annex. Return warnings too."""
    if not trust.entries(key.fingerprint):
        raise VerificationError(
            "This key is not trusted, so the audit would no longer verify after its erasure. "
            "Use a trusted key, or add its public key with --trust. Nothing was erased."
        )
    entry = find_entry(store, typed)
    record, problems = fetch_record(store, entry)
    if problems:
        raise damaged(store, problems)
    annex: Files = {}
    # An annex that is damaged, or in cold storage, can still be deleted.
    with suppress(InputError, VerificationError):
        annex, _ = fetch_annex(store, entry)
    with in_scratch(annex | record) as folder:
        try:
            warnings = erase_annex(folder, key, reason=reason) if entry.annex else []
            return put_bundle(store, folder, trust, erasing=True), warnings
        except VerificationError as error:
            raise VerificationError(str(error).replace(str(folder), entry.id)) from error
