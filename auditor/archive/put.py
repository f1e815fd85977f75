"""Adding a signed bundle. Files go first and the entry last, so a stop at any point is safe."""

import datetime
import json
from dataclasses import dataclass
from pathlib import Path

from auditor.archive.entry import Annex, Entry, Standing, Summary, audit_id, signers_of
from auditor.archive.index import Index, damaged, fetch_bundle, read_index
from auditor.archive.interface import LockMode, Retention, Store
from auditor.archive.open_store import MARKER, prepare_archive
from auditor.archive.packing import Files, pack, read_files
from auditor.archive.page import write_page
from auditor.archive.pending import pending_folder
from auditor.errors import InputError
from auditor.record.bundle import RECORD, Bundle, open_bundle
from auditor.record.copying import as_digested
from auditor.record.digests import digest_bytes
from auditor.report.render import render_html
from auditor.signoff.decisions import now, today
from auditor.signoff.inspection import Inspection
from auditor.signoff.keys import parse_public_key, public_pem
from auditor.signoff.manifest import in_annex
from auditor.signoff.outcome import signed_off
from auditor.signoff.trust import Trust
from auditor.signoff.verify import verify_bundle

_LONGEST_YEARS = 100


@dataclass(frozen=True)
class Kept:
    entry: Entry
    head: str
    added: bool
    """False when the archive already held all that this copy has."""


def annex_folder(id_: str) -> str:
    return f"annexes/{id_}/"


def put_bundle(
    store: Store,
    folder: Path,
    trust: Trust,
    *,
    retain_until: datetime.date | None = None,
    mode: LockMode | None = None,
    erasing: bool = False,
) -> Kept:
    """Keep a bundle that verifies, or a copy of a kept one with more signatures."""
    _check_date(retain_until)
    found = verify_bundle(folder, trust)
    if found.erasures and not found.erased:
        raise InputError(f"The erasure of {folder} was cut short. Run `auditor erase` again.")
    files = read_files(folder, found.files)
    digests = {name: digest for name, digest in found.files.items() if not in_annex(name)}
    bundle = open_bundle(folder)
    id_, summary = audit_id(digests), Summary.of(files[RECORD])
    outcome = Standing.of(bundle, found, trust)
    place = f"records/{id_}-{digest_bytes(json.dumps(digests, sort_keys=True).encode())[:12]}"
    lasting = {f"{place}/{name}": files[name] for name in digests} | public_keys(found)
    in_the_annex = {name: content for name, content in files.items() if in_annex(name)}
    current = _current_report(bundle, found, trust)
    prepare_archive(store, locking=retain_until is not None, erasable=not found.erased)

    while True:  # Another writer may take the next number first.
        index = read_index(store)
        kept = index.audits.get(id_)
        if kept and kept.lock and mode not in (None, kept.lock):
            raise InputError(f"The audit {id_} has a {kept.lock} lock, which stays. Omit --lock.")
        if kept and not _supersedes(store, kept, found, digests, retain_until, erasing=erasing):
            fetch_bundle(store, kept)  # On hearing that it is kept, people delete their copy.
            return _finish(store, id_, added=False)
        until = retain_until or (kept.retain_until if kept else None)
        lock_mode = mode or (kept and kept.lock) or "compliance"
        retention = Retention(until, lock_mode) if until and until >= today() else None
        annex = None if found.erased else _keep_in_annex(store, id_, pack(in_the_annex), "zip")
        report = _keep_in_annex(store, id_, current, "html") if current else None
        for name, content in lasting.items():
            _keep(store, name, content, retention)
        if retention:
            _hold_history(store, index, id_, retention)
        entry = Entry(
            format=3 if report else 2,
            number=len(index.entries) + 1,
            previous=index.head,
            time=now().astimezone(datetime.UTC),
            id=id_,
            audit=summary,
            signers=signers_of(found, trust),
            outcome=outcome,
            retain_until=until,
            lock=lock_mode if retention and store.can_lock else None,
            folder=place,
            files=digests,
            annex=annex,
            report=report,
        )
        if store.create(entry.file, entry.content(), retention):
            return _finish(store, id_, added=True)
        if store.read(entry.file) is None:
            raise damaged(store, [f"added: {entry.file} (it is not a plain file)"])


def public_keys(found: Inspection) -> Files:
    given = {s.key: parse_public_key(s.claim.public_key, "A signer's key") for s in found.entries}
    return {f"keys/{name}.pub": public_pem(one.key).encode() for name, one in given.items()}


def _check_date(until: datetime.date | None) -> None:
    if until and until < today():
        raise InputError(f"--retain-until {until} has passed. Give a later day, or leave it out.")
    if until and until.year > today().year + _LONGEST_YEARS:
        raise InputError(
            f"--retain-until {until} is over {_LONGEST_YEARS} years away, and a lock cannot be "
            "shortened. Check the year."
        )


def _supersedes(
    store: Store,
    kept: Entry,
    found: Inspection,
    digests: dict[str, str],
    until: datetime.date | None,
    *,
    erasing: bool,
) -> bool:
    """Whether this copy adds a signature or a later retention date. Raise if it conflicts."""
    longer = until is not None and until > (kept.retain_until or datetime.date.min)
    start = f"{store.place} holds the audit {kept.id}"
    fetch = f"Fetch it with `auditor archive get {kept.id}`"
    if until and kept.retain_until and until < kept.retain_until:
        raise InputError(
            f"{start} until {kept.retain_until}, and that cannot be shortened. "
            "Leave out --retain-until, or give a later day."
        )
    if digests == kept.files:
        return longer
    if digests.items() < kept.files.items():
        if longer:
            raise InputError(f"{start} with more signatures. {fetch}, and put that copy.")
        return False
    if not digests.items() > kept.files.items():
        raise InputError(
            f"{start} with other signatures than this copy, and nothing is overwritten. "
            f"{fetch}, sign that copy, and put it back."
        )
    if found.erased and kept.annex and not erasing:
        raise InputError(
            f"{start} with its pictures, and this copy is erased. To erase them there too, run "
            f"`auditor archive erase {kept.id}`."
        )
    return True


def _current_report(bundle: Bundle, found: Inspection, trust: Trust) -> bytes | None:
    """The bundle's own report was frozen at the first signature, and a later one may reject."""
    if found.erased or len(found.signatures) < 2:
        return None
    return render_html(bundle, signoff=signed_off(bundle, found.signatures, trust)).encode()


def _keep_in_annex(store: Store, id_: str, content: bytes, suffix: str) -> Annex:
    digest = digest_bytes(content)
    kept = Annex(file=f"{annex_folder(id_)}{digest[:12]}.{suffix}", sha256=digest)
    _keep(store, kept.file, content, None)
    return kept


def _keep(store: Store, name: str, content: bytes, retention: Retention | None) -> None:
    if store.create(name, content, retention):
        return
    if as_digested(store.read(name) or b"", digest_bytes(content)) is None:
        raise damaged(store, [f"changed: {name}"])
    if retention:
        store.extend(name, retention)


def _hold_history(store: Store, index: Index, id_: str, retention: Retention) -> None:
    """This audit's earlier entries, with their files, last as long as its latest."""
    names = [MARKER]
    for entry in (entry for entry in index.entries if entry.id == id_):
        names += [entry.file, *(f"{entry.folder}/{name}" for name in entry.files)]
    for name in dict.fromkeys(names):
        store.extend(name, retention)


def _finish(store: Store, id_: str, *, added: bool) -> Kept:
    """What follows the entry. It is done on every put, so that a second try completes the first."""
    index = write_page(store)
    entry = index.audits[id_]
    store.remove(pending_folder(id_))
    if entry.annex is None:
        store.remove(annex_folder(id_))
    return Kept(entry, index.digests[-1], added)
