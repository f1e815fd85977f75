"""Marks the DICOM files whose picture or name identifies a patient, so that no bundle holds it."""

import re
from contextlib import suppress
from dataclasses import replace

from auditor.data.cells import without_blanks
from auditor.data.images.dicom.tags import (
    ACCESSION,
    NAME,
    PATIENT,
    Headers,
    is_placeholder,
    squeezed,
)
from auditor.data.images.files import count_pixels, is_dicom
from auditor.data.listing import Entry, Listing
from auditor.record.digests import digest_file
from auditor.record.phrases import BURNED_IN_TEXT, counted

_LONG_ID = 4
"""A shorter one is inside many words and numbers by chance."""


def hide_identifying(
    listings: list[Listing], headers: Headers, *, columns: set[str], show: bool
) -> str:
    """Return the note for the report. `columns` are the tables' own columns of patients."""
    entries = [entry for listing in listings for entry in listing.entries]
    ids = [own for listing in listings for own in _ids(listing, headers, columns)]
    named = [any(_holds(e.name, one) for one in own) for e, own in zip(entries, ids, strict=True)]
    # A small number in one name is chance. In most names, it is how the files are named.
    numbered = [
        any(_has_number(e.name, n) for n in own) for e, own in zip(entries, ids, strict=True)
    ]
    if 2 * sum(numbered) > sum(map(bool, ids)):
        named = [a or b for a, b in zip(named, numbered, strict=True)]
    burned = [e.path in headers and headers[e.path].shows_patient for e in entries]
    hidden = [a or b for a, b in zip(named, burned, strict=True)]
    notes = [BURNED_IN_TEXT]
    if any(burned):
        notes.append(f"A face or such text is declared in {counted(sum(burned), 'file')}.")
    if any(named):
        notes.append(
            f"The patient's id or name is in the name or folder of {counted(sum(named), 'file')}."
        )
        # A file with no tags to read is likely to be named as the others are.
        lost = (not own and _is_lost(e) for e, own in zip(entries, ids, strict=True))
        named = [a or b for a, b in zip(named, lost, strict=True)]
    if not any(hidden):
        return BURNED_IN_TEXT
    if show:
        return " ".join([*notes, "`data.show_identifying` lets the report show these files."])

    marks = zip(hidden, named, strict=True)
    for listing in listings:
        listing.entries = [
            replace(entry, hidden=is_hidden, alias=_alias(entry) if is_named else "")
            for entry, (is_hidden, is_named) in zip(listing.entries, marks, strict=False)
        ]
    notes.append(
        f"The report hides the pictures of {counted(sum(hidden), 'file')}, their copies, and any "
        "file name that contains an id. The figures still include them. To show them, ask the "
        "engineer to set `data.show_identifying: true`."
    )
    return " ".join(notes)


def _ids(listing: Listing, headers: Headers, columns: set[str]) -> list[list[str]]:
    """For each entry, all that names its patient. Only DICOM files have any."""
    cells = [without_blanks(listing.columns[name]) for name in columns & listing.columns.keys()]
    found = []
    for row, entry in enumerate(listing.entries):
        tags = header.values if (header := headers.get(entry.path)) else {}
        words = re.findall(r"[^\W_]+", tags.get(NAME, ""))
        own = [tags.get(PATIENT), tags.get(ACCESSION), *(column[row] for column in cells)]
        own += [*words, "".join(words), "".join(reversed(words))]
        is_scan = header or _is_lost(entry)
        found.append([one for one in own if is_scan and one and not is_placeholder(one)])
    return found


def _holds(name: str, identifier: str) -> bool:
    plain = squeezed(identifier)
    if len(plain) >= _LONG_ID or (len(plain) > 1 and not plain.isascii()):
        return plain in squeezed(name)
    word = r"[\W_]?".join(plain)
    is_word = len(plain) > 1 and not plain.isdigit()
    return is_word and bool(re.search(rf"(?<![a-z]){word}(?![a-z\d])", name.casefold()))


def _has_number(name: str, identifier: str) -> bool:
    numbers = (number.lstrip("0") for number in re.findall(r"\d+", name))
    return identifier.isdigit() and identifier.lstrip("0") in numbers


def _is_lost(entry: Entry) -> bool:
    """Missing or damaged, so that its tags may be too."""
    return bool(entry.problem) or (is_dicom(entry.path) and not count_pixels(entry.path))


def _alias(entry: Entry) -> str:
    """Whoever has the files can find this one, and nobody else learns anything from it."""
    with suppress(OSError, ValueError):
        if entry.path.is_file():
            return f"hidden-{digest_file(entry.path)[:16]}"
    return "hidden" if entry.line is None else f"hidden-on-line-{entry.line}"
