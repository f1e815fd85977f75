"""Whose image each DICOM file is, and whether audit and training patients can be compared."""

import re
from dataclasses import replace

from auditor.data.cells import without_blanks
from auditor.data.images.dicom.tags import (
    NAME,
    PATIENT,
    SERIES,
    STUDY,
    Headers,
    cells_of,
    is_placeholder,
    keyword_for,
)
from auditor.data.listing import Listing
from auditor.record.phrases import counted
from auditor.spec.schema import DataSpec

_PEOPLE, _SCANS = (PATIENT, NAME), (STUDY, SERIES)
_HANDFUL = 5
_NAMESAKES = 0.1
"""More of the audit's files than this do not share a name with a training patient by chance."""

Ids = dict[str, list[str]]
"""By tag, the value for each entry of a listing. Empty where it tells nothing."""


def settle_units(
    data: DataSpec, listings: list[Listing], headers: Headers, *, share: float
) -> str | None:
    """Give each entry its ids, and return the name of the unit that applies.

    `share` of the files may lack a patient. A unit that the spec names is a column by now.
    """
    audit, train = listings[0], next(iter(listings[1:]), None)
    found = [
        {tag: cells_of(each.entries, headers, tag) for tag in _PEOPLE + _SCANS} for each in listings
    ]
    stated = audit.columns.get(data.unit or "", [])
    column = None if data.unit else _use_own_columns(listings, found)
    for ids in found:
        ids[NAME] = ["" if column else _plain_name(name) for name in ids[NAME]]
    _drop_placeholders(found, stated)

    doubt = None
    if train and data.unit:
        doubt = _doubt_about_unit(data.unit, train)
        if keyword_for(data.unit, (PATIENT,)) is None:
            audit.overlap_doubt = _shared_patients(*found)
    elif train:
        doubt = _doubt_about_patients(listings, found, share) or _shared_names(*found)
    audit.patients_in_doubt = doubt

    # Two patients can have one name, so it counts only where some file gives nothing better.
    needed = {name for ids in found for i, name in _people(ids) if not i}
    for listing, ids in zip(listings, found, strict=True):
        links = {tag: ids[tag] for tag in _SCANS}
        if not data.unit:
            links[PATIENT] = [
                cell and (cell.casefold().lstrip("0") or "0") for cell in ids[PATIENT]
            ]
            links[NAME] = [name if name in needed else "" for name in ids[NAME]]
        listing.entries = [
            replace(entry, ids=tuple((tag, c[row]) for tag, c in links.items() if c[row]))
            for row, entry in enumerate(listing.entries)
        ]
    if data.unit:
        return data.unit

    tag = next((tag for tag in _PEOPLE + _SCANS if any(found[0][tag])), None)
    unit = column if column and tag == PATIENT else tag
    for listing, ids in zip(listings, found, strict=True):
        if not unit or tag not in _PEOPLE:
            break
        cells = [i or name for i, name in _people(ids)]
        listing.identifying.add(unit)
        # Many blanks in this column stop the run, and a doubt says the same without stopping it.
        listing.columns[unit] = cells
        if doubt and _lacks(listing, cells, share):
            del listing.columns[unit]
    if any(entry.path in headers for entry in audit.entries):
        audit.notes += _notes(tag, found[0])
    return unit


def contradicts_tags(cells: list[str], tags: list[str]) -> bool:
    """Whether a table has ids of its own, which no tag of the other data can be compared with."""
    pairs = zip(without_blanks(cells), tags, strict=True)
    return any(a and b and a.casefold().lstrip("0") != b.casefold().lstrip("0") for a, b in pairs)


def _use_own_columns(listings: list[Listing], found: list[Ids]) -> str | None:
    """Put a table's column of patient ids in the tag's place. Return its name in the audit."""
    names, is_foreign = list[str | None](), False
    for listing, ids in zip(listings, found, strict=True):
        name = keyword_for(PATIENT, tuple(listing.columns))
        given = without_blanks(listing.columns[name]) if name else []
        cells = ["" if cell is None or is_placeholder(cell) else cell for cell in given]
        listing.identifying.update(filter(None, [name]))
        if not any(cells):
            name, cells = None, [""] * len(listing.entries) if is_foreign else ids[PATIENT]
        elif contradicts_tags(cells, ids[PATIENT]):
            is_foreign = True
            cells = ids[PATIENT] if names == [None] else cells  # The audit has only its tags.
        ids[PATIENT] = cells
        names.append(name)
    return names[0]


def _people(ids: Ids) -> list[tuple[str, str]]:
    return list(zip(ids[PATIENT], ids[NAME], strict=True))


def _plain_name(name: str) -> str:
    return " ".join(sorted(re.findall(r"[^\W_]+", name.casefold())))


def _sole_value(cells: list[str]) -> str | None:
    given = list(filter(None, cells))
    return given[0] if len(given) > 1 and len(set(given)) == 1 else None


def _drop_placeholders(found: list[Ids], stated: list[str]) -> None:
    """One value for the whole audit is an anonymiser's, if something else tells patients apart, or
    if the whole training data has it too. Otherwise it may be true, and makes one unit."""
    audit, *train = found
    told_apart = any(len(set(cells) - {""}) > 1 for cells in (stated, audit[PATIENT], audit[NAME]))
    for tag, cells in audit.items():
        value = _sole_value(cells)
        if value and (told_apart or any(set(ids[tag]) - {""} == {value} for ids in train)):
            for ids in found:
                ids[tag] = ["" if cell == value else cell for cell in ids[tag]]


def _lacks(listing: Listing, cells: list[str], share: float) -> bool:
    usable = [cell for e, cell in zip(listing.entries, cells, strict=True) if not e.problem]
    return not any(usable) or usable.count("") > max(_HANDFUL, share * len(cells))


def _doubt_about_patients(listings: list[Listing], found: list[Ids], share: float) -> str | None:
    """Both sides must give the same tag, for nearly every file."""
    sides = list(zip(listings, found, strict=True))
    for tag in _PEOPLE:
        if not any(_lacks(each, ids[tag], share) or _sole_value(ids[tag]) for each, ids in sides):
            return None
    return (
        "A patient may be in both the audit data and the training data. The audit cannot check, "
        "because the patients' ids and names are missing, or are the same for everyone."
    )


def _doubt_about_unit(unit: str, train: Listing) -> str | None:
    cells = [cell or "" for cell in without_blanks(train.columns.get(unit, []))]
    if any(cells) and not (keyword_for(unit, _PEOPLE) and _sole_value(cells)):
        return None
    return (
        "A patient may be in both the audit data and the training data. The audit cannot check, "
        "because the training data gives no ids of the same kind, or one id for everyone."
    )


def _shared_names(audit: Ids, train: Ids) -> str | None:
    """Each export can give a patient a new id."""
    names = {name for i, name in _people(train) if i and name}
    known = {"", *train[PATIENT]}
    count = sum(name in names and i not in known for i, name in _people(audit))
    if count <= max(1, _NAMESAKES * len(audit[PATIENT])):
        return None
    return (
        "A patient may be in both the audit data and the training data. For "
        f"{counted(count, 'audit file')}, the patient's name is in the training data under "
        "another id."
    )


def _shared_patients(audit: Ids, train: Ids) -> str | None:
    if not (shared := set(audit[PATIENT]) & set(train[PATIENT]) - {""}):
        return None
    return (
        "The figures may include patients that the model was trained on. The audit and training "
        f"files share {counted(len(shared), 'DICOM patient id')}, but overlap is judged by "
        "`data.unit`. To judge it by patient, ask the engineer to remove that setting."
    )


def _notes(tag: str | None, audit: Ids) -> list[str]:
    if tag not in _PEOPLE:
        each = {STUDY: "study", SERIES: "series", None: "image"}[tag]
        return [
            "The intervals are too narrow if a patient appears more than once. No DICOM file has "
            f"a patient id or name of its own, so each {each} counts as independent. Ask the "
            "engineer to name a table's column of patients as `data.unit`."
        ]
    if _sole_value(audit[tag]):
        return [
            "All the audit's images count as one independent image, because every DICOM file "
            "names the same patient. If that is a placeholder, ask the engineer to name another "
            "tag or a table's column as `data.unit`."
        ]
    return []
