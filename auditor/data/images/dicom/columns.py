"""Adds the tags of DICOM files to their listings, as columns, and makes the patient the unit."""

from collections import defaultdict
from dataclasses import replace

from auditor.data.cells import codes_for, decode_value
from auditor.data.images.dicom import tags
from auditor.data.images.dicom.files import NEEDS_EXTRA, is_installed
from auditor.data.images.dicom.identifying import hide_identifying
from auditor.data.images.dicom.patients import contradicts_tags, settle_units
from auditor.data.images.dicom.tags import ACQUISITION, ATTRIBUTES, UNITS, cells_of, keyword_for
from auditor.data.images.file_facts import NO_CAMERA
from auditor.data.images.files import UnreadableImageError, count_pixels, is_dicom, open_image
from auditor.data.listing import Entry, Listing
from auditor.errors import InputError
from auditor.spec.schema import Spec
from auditor.spec.text import did_you_mean, listed, quoted
from auditor.spec.yaml_reader import raise_problems


def add_tags(spec: Spec, listings: list[Listing]) -> Spec:
    """Return the spec, with the unit that applies. A table's own column wins over a tag."""
    files = [e.path for listing in listings for e in listing.entries if is_dicom(e.path)]
    if not files:
        return spec
    if not is_installed():
        raise InputError(f"{files[0]} cannot be read: {NEEDS_EXTRA}.")
    audit, data = listings[0], spec.data
    declared = _declared_tags(spec, audit)
    wanted = {*ACQUISITION, *declared.values(), *UNITS}
    headers = {path: found for path in set(files) if (found := tags.read_header(path, wanted))}
    own_columns = {
        name
        for listing in listings
        for name in listing.columns
        if name == data.unit or keyword_for(name, (tags.PATIENT, tags.NAME))
    }
    if data.unit in audit.columns and declared.get(data.unit) in UNITS:
        tagged = cells_of(audit.entries, headers, declared[data.unit])
        if contradicts_tags(audit.columns[data.unit], tagged):
            del declared[data.unit]  # The training files' tags would be ids of another kind.
    taken = {tags.squeezed(name) for each in listings for name in [*each.header, *declared]}
    given = {keyword for header in headers.values() for keyword in header.values}
    unasked = [name for name in ACQUISITION if name in given and tags.squeezed(name) not in taken]

    for listing in listings:
        _check_series(listing, headers)
        listing.entries = [e if e.path in headers else _with_problem(e) for e in listing.entries]
    note = hide_identifying(listings, headers, columns=own_columns, show=data.show_identifying)
    for listing in listings:
        for name, keyword in declared.items():
            if name not in listing.columns:
                cells, codes = cells_of(listing.entries, headers, keyword), codes_for(spec, name)
                if listing is audit or any(cells):
                    listing.columns[name] = [decode_value(cell, codes) for cell in cells]
        listing.identifying |= {n for n in [data.unit] if n and keyword_for(n, UNITS)}
        for keyword in unasked:
            cells = cells_of(listing.entries, headers, keyword)
            listing.columns[keyword] = [cell or NO_CAMERA for cell in cells]
        listing.header = [*listing.header, *ATTRIBUTES, *UNITS]  # `data.ignore` may name any.
    audit.notes.insert(0, note)
    unit = settle_units(data, listings, headers, share=spec.policy.max_skipped)
    return spec.model_copy(update={"data": data.model_copy(update={"unit": unit})})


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


def _with_problem(entry: Entry) -> Entry:
    """Say early that a file is missing or damaged, or it would seem only to lack its tags."""
    if not entry.problem and not count_pixels(entry.path):
        try:
            open_image(entry.path)
        except UnreadableImageError as error:
            return replace(entry, problem=error.reason)
    return entry


def _check_series(listing: Listing, headers: tags.Headers) -> None:
    """A class folder labels a whole scan. Only a table can give each slice a label of its own."""
    series: dict[str, dict[str, Entry]] = defaultdict(dict)
    for entry in listing.entries:
        header = headers.get(entry.path)
        if header and header.is_slice and (uid := header.values.get(tags.SERIES)):
            series[uid][header.values.get(tags.INSTANCE, entry.name)] = entry
    stacks = [list(slices.values()) for slices in series.values() if len(slices) > 1]
    if stacks and stacks[0][0].line is None:
        raise InputError(
            f"{listing.where(stacks[0][0])} holds a DICOM series: {len(stacks[0]):,} slices of one "
            "volume. An audit takes single pictures, not volumes. If the model answers for each "
            "slice by itself, list the slices in a table, each with its own label."
        )
    if stacks:
        listing.notes.append(
            "The figures say nothing about whole volumes, such as a whole CT scan. "
            f"{listing.source.name} lists several slices of one DICOM series, and the audit "
            "judged each slice as a separate image."
        )
