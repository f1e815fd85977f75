"""Checking a whole archive: the chain, every file, every signature and the page."""

import re
from contextlib import suppress

from auditor.archive.entry import Entry, Summary, audit_id, signers_of
from auditor.archive.get import check_signatures
from auditor.archive.index import (
    PAGE,
    Index,
    damaged,
    fetch_annex,
    fetch_record,
    page_head,
    read_index,
)
from auditor.archive.interface import Store
from auditor.archive.open_store import MARKER
from auditor.archive.packing import Files
from auditor.archive.page import EARLIER_EDITIONS, edition, render_page
from auditor.archive.put import annex_folder, public_keys
from auditor.errors import InputError, VerificationError
from auditor.record.bundle import RECORD
from auditor.record.copying import as_digested
from auditor.record.phrases import listing
from auditor.signoff.trust import Trust, TrustedKey


def verify_archive(
    store: Store, *, trust: Trust | None, head: str | None
) -> tuple[Index, list[str]]:
    """Return the index and warnings, or raise VerificationError, which lists each problem.

    Without `trust`, the keys are those that the index marks as trusted.
    """
    head = head if head is None else head.strip().lower()
    if head is not None and not re.fullmatch("[0-9a-f]{64}", head):
        raise InputError("--head takes the 64 characters that `put` printed after `head=`.")
    page = store.read_latest(PAGE)
    index, names = read_index(store), store.names()
    problems, warnings = _check_page(page, index)
    if head and head not in index.digests:
        problems.append(f"changed or missing: no entry has the head {head}")
    problems += [
        f"covered: {name} (a later version or a delete marker lies over the original)"
        for name in store.covered()
        if name != PAGE and not name.startswith("pending/")
    ]
    earlier: dict[str, Entry] = {}
    latest = index.audits
    for entry in index.entries:
        record, lacking = fetch_record(store, entry)
        problems += lacking
        if (before := earlier.get(entry.id)) and not before.files.items() <= entry.files.items():
            problems.append(f"changed: {entry.file} drops part of {before.file}")
        earlier[entry.id] = entry
        if entry is latest[entry.id]:
            annex, more = fetch_annex(store, entry)
            problems += more + _check_report(store, entry)
            if not (lacking or more):
                problems += _check_bundle(store, entry, annex | record, trust or _own_trust(entry))
    added, loose = _check_strays(index, names)
    if problems or added:
        raise damaged(store, problems + added)
    return index, warnings + loose


def _check_report(store: Store, entry: Entry) -> list[str]:
    if entry.report is None:
        return []
    if (content := store.read(entry.report.file)) is None:
        return [f"missing: {entry.report.file}"]
    return [] if as_digested(content, entry.report.sha256) else [f"changed: {entry.report.file}"]


def _own_trust(entry: Entry) -> Trust:
    return Trust(tuple(TrustedKey(s.key, s.name) for s in entry.signers if s.trusted))


def _check_bundle(store: Store, entry: Entry, files: Files, trust: Trust) -> list[str]:
    try:
        found = check_signatures(store, entry, files, trust)
    except VerificationError as error:
        return [" ".join(str(error).split())]
    problems = []
    for name, key in public_keys(found).items():
        if (kept := store.read(name)) != key:
            problems.append(f"{'missing' if kept is None else 'changed'}: {name}")
    summary = None
    with suppress(ValueError, LookupError, TypeError, RecursionError):
        summary = Summary.of(files[RECORD])
    stated, signed = (
        [(signer.key, signer.act, signer.role, signer.time) for signer in signers]
        for signers in (entry.signers, signers_of(found, trust))
    )
    if (entry.id, entry.audit, stated) != (audit_id(found.files), summary, signed):
        problems.append(f"changed: {entry.file} (it does not describe the bundle that it lists)")
    return problems


def _check_page(page: bytes | None, index: Index) -> tuple[list[str], list[str]]:
    again = "The next `put` writes it again, even of a bundle that is already here."
    if page is None:
        return [], [f"{PAGE} is missing. {again}"] if index.entries else []
    head = page_head(page)
    known = next((name for name in (edition(), *EARLIER_EDITIONS) if name.encode() in page), None)
    if head and not known:
        return [], [f"{PAGE} is from another version of auditor, and was not checked. {again}"]
    if not head or head not in index.digests or page != render_page(index.up_to(head), known):
        return [f"changed: {PAGE}"], []
    return [], [f"{PAGE} lacks the latest entries. {again}"] if head != index.head else []


def _check_strays(index: Index, names: list[str]) -> tuple[list[str], list[str]]:
    """Files that no entry lists. They are problems where they could pass for archived ones."""
    known = {MARKER, PAGE}
    for entry in index.entries:
        known |= {entry.file, *(f"{entry.folder}/{name}" for name in entry.files)}
        known |= {signer.file for signer in entry.signers}
        if entry.report and index.audits[entry.id].annex:
            known.add(entry.report.file)
    known |= {entry.annex.file for entry in index.audits.values() if entry.annex}
    folders = tuple(f"{entry.folder}/" for entry in index.entries)
    erased = tuple(annex_folder(id_) for id_, entry in index.audits.items() if not entry.annex)
    problems, loose = [], []
    for name in (name for name in names if name not in known and not name.startswith("pending/")):
        if name.startswith(erased):
            problems.append(f"not erased: {name} (run `auditor archive erase` again)")
        elif name.startswith(folders):
            problems.append(f"added: {name}")
        else:
            loose.append("/".join(name.split("/")[:2]))
    if not loose:
        return problems, []
    return problems, [
        f"No entry lists {listing(sorted(set(loose)))}. A `put` that was cut short leaves such "
        "files, and so does removing the last entries; --head tells the two apart."
    ]
