"""index.html: the archive for a reader with a browser. The index is what counts, not the page."""

from functools import cache

from auditor.archive.index import PAGE, Index, read_index
from auditor.archive.interface import Store
from auditor.record.copying import with_lf
from auditor.record.digests import digest_bytes
from auditor.report.environment import BUILT_IN, make_environment
from auditor.report.signoff_block import GATE_VERDICTS
from auditor.version import __version__

_TEMPLATE = f"archive/{PAGE}"
EARLIER_EDITIONS = ("auditor 0.1.0 (73e5169d)", "auditor 0.1.0 (3b5f97fe)")
"""The template can still write them, so that the page of a stored archive can be checked."""


@cache
def edition() -> str:
    """Two pages of one edition and one head are the same, byte for byte."""
    return f"auditor {__version__} ({digest_bytes((BUILT_IN / _TEMPLATE).read_bytes())[:8]})"


def render_page(index: Index, as_edition: str | None = None) -> bytes:
    audits = sorted(index.audits.values(), key=lambda entry: -entry.number)
    keys = {s.key: s for entry in index.entries for s in entry.signers}
    keys |= {s.key: s for entry in index.entries for s in entry.signers if s.trusted}
    template = make_environment(None).get_template(_TEMPLATE)
    page = template.render(
        index=index,
        audits=audits,
        keys=keys,
        verdicts=GATE_VERDICTS,
        edition=as_edition or edition(),
        first_edition=EARLIER_EDITIONS[0],
        earlier_editions=EARLIER_EDITIONS,
    )
    return with_lf(page.encode())


def write_page(store: Store) -> Index:
    """Bring the page up to date, and return the index that it shows."""
    index = read_index(store)
    while True:
        if (page := render_page(index)) != store.read_latest(PAGE):
            store.replace(PAGE, page)
        # A slower writer must not leave its older page on top.
        shown, index = index, read_index(store)
        if shown.head == index.head:
            return index
