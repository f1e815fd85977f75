"""Reading what an entry lists, checked against its digests."""

from auditor.archive.entry import Entry
from auditor.archive.index import damaged
from auditor.archive.interface import Store
from auditor.archive.packing import Files, unpack
from auditor.record.copying import as_digested
from auditor.record.digests import digest_bytes


def fetch_record(store: Store, entry: Entry) -> tuple[Files, list[str]]:
    """Return the entry's files that are as the index says, and a line on each that is not."""
    files, problems = {}, []
    for name, digest in entry.files.items():
        content = store.read(f"{entry.folder}/{name}")
        if content is not None and (archived := as_digested(content, digest)) is not None:
            files[name] = archived
        else:
            problems.append(f"{'missing' if content is None else 'changed'}: {entry.folder}/{name}")
    return files, problems


def fetch_annex(store: Store, entry: Entry) -> tuple[Files, list[str]]:
    if entry.annex is None:
        return {}, []
    content = store.read(entry.annex.file)
    if content is None:
        return {}, [f"missing: {entry.annex.file} (no signed entry erases it)"]
    if digest_bytes(content) != entry.annex.sha256:
        return {}, [f"changed: {entry.annex.file}"]
    return unpack(content, entry.annex.file), []


def fetch_bundle(store: Store, entry: Entry) -> Files:
    (record, problems), (annex, more) = fetch_record(store, entry), fetch_annex(store, entry)
    if problems or more:
        raise damaged(store, problems + more)
    return annex | record
