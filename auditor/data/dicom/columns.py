"""Adds the tags of DICOM files to their listings, as columns, and makes the patient the unit."""

from collections import defaultdict
from dataclasses import replace
from pathlib import Path

from auditor.data.dicom import tags
from auditor.data.dicom.files import NEEDS_EXTRA, is_installed
from auditor.data.dicom.tags import ACQUISITION, ATTRIBUTES, PATIENT, UNITS, Header, keyword_for
from auditor.data.file_facts import NO_CAMERA
from auditor.data.images import UnreadableImageError, count_pixels, is_dicom, open_image
from auditor.data.listing import Entry, Listing
from auditor.data.table_listing import codes_for, decode_value
from auditor.errors import InputError
from auditor.record.phrases import BURNED_IN_TEXT
from auditor.spec.schema import Spec
from auditor.spec.text import did_you_mean, listed, quoted
from auditor.spec.yaml_reader import raise_problems

_SERIES, _INSTANCE = "SeriesInstanceUID", "SOPInstanceUID"
_SHORTEST_ID = 4
"""A shorter one is in many file names by chance."""

Headers = dict[Path, Header]


def add_tags(spec: Spec, listings: list[Listing]) -> Spec:
    """Return the spec, with the unit that applies. A table's own column wins over a tag."""
    files = [e.path for listing in listings for e in listing.entries if is_dicom(e.path)]
    if not files:
        return spec
    if not is_installed():
        raise InputError(f"{files[0]} cannot be read: {NEEDS_EXTRA}.")
    audit, data = listings[0], spec.data
    declared = _declared_tags(spec, audit)
    wanted = {*ACQUISITION, *declared.values(), PATIENT, _SERIES, _INSTANCE}
    headers = {path: found for path in set(files) if (found := tags.read_header(path, wanted))}
    if not data.unit and _patients(audit, headers):
        declared[PATIENT] = PATIENT
        spec = spec.model_copy(update={"data": data.model_copy(update={"unit": PATIENT})})
    taken = {tags.squeezed(name) for each in listings for name in [*each.header, *declared]}
    given = {keyword for header in headers.values() for keyword in header.values}
    unasked = [name for name in ACQUISITION if name in given and tags.squeezed(name) not in taken]

    for listing in listings:
        _check_series(listing, headers)
        listing.entries = [e if e.path in headers else _with_problem(e) for e in listing.entries]
        for name, keyword in declared.items():
            if name not in listing.columns or (not data.unit and name == PATIENT):
                cells, codes = _cells(listing, headers, keyword), codes_for(spec, name)
                if listing is audit or any(cells):
                    listing.columns[name] = [decode_value(cell, codes) for cell in cells]
            if keyword in UNITS:
                listing.identifying.add(name)
        for keyword in unasked:
            listing.columns[keyword] = [c or NO_CAMERA for c in _cells(listing, headers, keyword)]
        listing.header = [*listing.header, *ATTRIBUTES, *UNITS]  # `data.ignore` may name any.
    audit.notes[:0] = _privacy_notes(listings, headers)
    if not data.unit and any(entry.path in headers for entry in audit.entries):
        audit.notes += _unit_notes(audit, headers)
    elif data.unit and declared.get(data.unit) != PATIENT:
        audit.overlap_doubt = _shared_patients(listings, headers)
    return spec


def _declared_tags(spec: Spec, audit: Listing) -> dict[str, str]:
    """By the spec's name, the keyword of each attribute and unit that is, or may be, a tag."""
    data, found, problems = spec.data, {}, []
    asked = [("attributes", name, ATTRIBUTES) for name in data.attributes]
    asked += [("unit", data.unit, UNITS + ATTRIBUTES)] if data.unit else []
    for key, name, allowed in asked:
        if keyword := keyword_for(name, allowed):
            found[name] = keyword
        elif name in audit.columns:
            continue
        elif tags.is_standard_tag(name):
            problems.append(
                f"{spec.where('data', key)}: the DICOM tag {quoted(name)} may identify a person, "
                f"so it is not read here. Use one of {listed(allowed, 50)}, or a table's column."
            )
        else:
            known = [*audit.header, *allowed]
            problems.append(
                f"{spec.where('data', key)}: {audit.source} has no column or DICOM tag "
                f"{quoted(name)}.{did_you_mean(name, known)} It can be {listed(known, 100)}."
            )
    raise_problems(problems)
    return found


def _cells(listing: Listing, headers: Headers, keyword: str) -> list[str]:
    found = (headers.get(entry.path) for entry in listing.entries)
    return [header.values.get(keyword, "") if header else "" for header in found]


def _patients(listing: Listing, headers: Headers) -> set[str]:
    return set(_cells(listing, headers, PATIENT)) - {""}


def _with_problem(entry: Entry) -> Entry:
    """Say early that a file is missing or damaged, or it would seem only to lack its tags."""
    if not entry.problem and not count_pixels(entry.path):
        try:
            open_image(entry.path)
        except UnreadableImageError as error:
            return replace(entry, problem=error.reason)
    return entry


def _check_series(listing: Listing, headers: Headers) -> None:
    """A class folder labels a whole scan. Only a table can give each slice a label of its own."""
    series: dict[str, dict[str, Entry]] = defaultdict(dict)
    for entry in listing.entries:
        if (header := headers.get(entry.path)) and header.is_slice and _SERIES in header.values:
            series[header.values[_SERIES]][header.values.get(_INSTANCE, entry.name)] = entry
    stacks = [list(slices.values()) for slices in series.values() if len(slices) > 1]
    if stacks and stacks[0][0].line is None:
        raise InputError(
            f"{listing.where(stacks[0][0])} holds a DICOM series: {len(stacks[0]):,} slices of one "
            "volume. An audit takes single pictures, not volumes. If the model answers for each "
            "slice by itself, list the slices in a table, each with its own label."
        )
    if stacks:
        listing.notes.append(
            f"{listing.source.name} lists several slices of one DICOM series. Each is judged as a "
            "picture by itself, so the figures say nothing of whole volumes."
        )


def _unit_notes(audit: Listing, headers: Headers) -> list[str]:
    patients = len(_patients(audit, headers))
    if not patients:
        return [
            "No DICOM file of the audit has a patient id, so each image counts as its own unit. If "
            "a patient has several images, the intervals are too narrow, and an overlap with "
            "training may be missed. A table's column of patients can be `data.unit`."
        ]
    if patients == 1 and len(audit.entries) > 1:
        return [
            "All DICOM files of the audit have the same patient id, so they count as one unit. If "
            "that id is a placeholder, name another tag or a table's column as `data.unit`."
        ]
    return []


def _shared_patients(listings: list[Listing], headers: Headers) -> str | None:
    audit, *train = (_patients(listing, headers) for listing in listings)
    # One id for everyone is an anonymiser's, and says nothing.
    if not train or len(audit) == 1 or not (shared := audit & train[0]):
        return None
    return (
        f"DICOM patient ids that are in both the audit and the training files: {len(shared):,}. "
        "Overlap is judged by `data.unit`, so their images may be in the figures. Remove that "
        "key to judge by patient."
    )


def _privacy_notes(listings: list[Listing], headers: Headers) -> list[str]:
    marked = sum(header.has_burned_in_text for header in headers.values())
    notes = [
        BURNED_IN_TEXT + (f" Files that say they have such text: {marked:,}." if marked else "")
    ]
    named = sum(
        len(patient) >= _SHORTEST_ID and patient.casefold() in entry.name.casefold()
        for listing in listings
        for entry, patient in zip(listing.entries, _cells(listing, headers, PATIENT), strict=True)
    )
    if named:
        notes.append(
            f"Files whose name or folder holds their patient's id: {named:,}. The annex and the "
            "report with pictures show file names, so rename these if the ids must stay private."
        )
    return notes
