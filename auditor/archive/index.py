"""The hash-chained index. Writing its next entry is what makes a `put` happen."""

import re
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from pydantic import ValidationError

from auditor.archive.entry import Entry, entry_file
from auditor.archive.interface import Store
from auditor.archive.open_store import require_archive
from auditor.archive.packing import Files, unpack
from auditor.errors import VerificationError
from auditor.record.copying import as_digested
from auditor.record.digests import digest_bytes
from auditor.signoff.text import printable

PAGE = "index.html"
_PAGE_HEAD = re.compile(rb'<meta name="archive-head" content="([0-9a-f]{64})">')
_ENTRY = re.compile(r"index/\d{6,}\.json")


@dataclass(frozen=True)
class Index:
    entries: list[Entry]
    digests: list[str]

    @property
    def head(self) -> str | None:
        """It stands for every entry so far, and through them for every file."""
        return self.digests[-1] if self.digests else None

    @property
    def audits(self) -> dict[str, Entry]:
        """The latest entry of each audit, by id."""
        return {entry.id: entry for entry in self.entries}

    def up_to(self, head: str) -> "Index":
        count = self.digests.index(head) + 1
        return Index(self.entries[:count], self.digests[:count])


def read_index(store: Store) -> Index:
    """Return the index, or raise VerificationError if its chain is broken."""
    require_archive(store)
    # The page comes first, because a writer updates it last.
    seen = page_head(store.read_latest(PAGE))
    listed = [name for name in store.names("index/") if _ENTRY.fullmatch(name)]
    last = max((int(name[len("index/") : -len(".json")]) for name in listed), default=0)
    # A listing can miss an entry that is being written, so ask for each number, up to a gap.
    names = [entry_file(number) for number in range(1, min(last, 2 * len(listed) + 8) + 1)]
    with ThreadPoolExecutor(8) as pool:
        contents = list(pool.map(store.read, names))
    index = Index([], [])
    for name, content in zip(names, contents, strict=True):
        if content is None:
            raise damaged(store, [f"missing: {name}"])
        try:
            entry = Entry.model_validate_json(content)
        except ValidationError as error:
            problem = f"changed: {name} (it is damaged, or a newer auditor wrote it)"
            raise damaged(store, [problem]) from error
        if entry.file != name:
            raise damaged(store, [f"swapped: {name} was written as {entry.file}"])
        if entry.previous != index.head:
            raise damaged(store, [f"changed: {name}, or the entry before it (the chain breaks)"])
        index.entries.append(entry)
        index.digests.append(digest_bytes(content))
    if seen and seen not in index.digests:
        problem = f"changed or missing: the last entries ({PAGE} was written for the head {seen})"
        raise damaged(store, [problem])
    return index


def page_head(page: bytes | None) -> str | None:
    match = _PAGE_HEAD.search(page or b"")
    return match[1].decode() if match else None


def damaged(store: Store, problems: list[str]) -> VerificationError:
    lines = "".join(f"\n  {printable(problem)}" for problem in dict.fromkeys(problems))
    return VerificationError(
        f"{store.place} is not as it was archived:{lines}\nRestore it from a copy."
    )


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
