"""The spec's data section to datasets, with every listed image accounted for."""

import json
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from auditor.data.dataset import AuditData, Dataset, Lost
from auditor.data.images.dicom.columns import add_tags
from auditor.data.images.files import MAX_PIXELS, Reading, count_pixels, is_dicom
from auditor.data.images.inspection import Inspection, Track, inspect_images
from auditor.data.labels.label_sets import by_label_sets
from auditor.data.labels.repeated_rows import by_single_label
from auditor.data.labels.second_labels import require_one_truth
from auditor.data.listed_image import ListedImage, describe, read_attributes
from auditor.data.listing import Listing, list_class_folders
from auditor.data.metadata import Metadata, check_ignored, read_metadata
from auditor.data.overlap.settling import conflicting_duplicates, settle_overlap, stated_units
from auditor.data.tables.column_roles import table_readings
from auditor.data.tables.data_table import DataTable, codes_for, decode_value, is_class_folders
from auditor.data.unit_columns import require_named_unit
from auditor.errors import InputError
from auditor.record.digests import digest_bytes
from auditor.record.evidence import LeftOut
from auditor.record.subject import DataSummary
from auditor.spec.schema import Spec
from auditor.spec.text import loose, quoted
from auditor.spec.yaml_reader import raise_problems

if TYPE_CHECKING:
    from auditor.runtime.cache import Cache

_SLIVER = 0.25
"""Of a deep picture's range. Fourteen bits of sixteen stay under it."""


def load_data(
    spec: Spec, classes: list[str], *, track: Track | None = None, cache: "Cache | None" = None
) -> AuditData:
    """Return the readable audit and training images, and what was left out and why."""
    has_own_unit = spec.data.unit is not None
    spec, listings = _listings(spec, classes)
    tables = table_readings(listings, classes)
    label_sets = dict(sorted(pair for listing in listings for pair in listing.label_sets.items()))
    if spec.model.is_multi_label:  # From here on, each set of labels is a class.
        classes = list(label_sets)
    notes = [note for listing in listings for note in listing.notes]
    splits = describe(spec, listings, classes, notes)
    _inspect(spec, [image for images in splits for image in images], track, cache)
    splits = [_by_content(*pair, classes) for pair in zip(listings, splits, strict=True)]
    readable, *others = map(_readable, listings, splits)
    listed, listed_train, train = splits[0], splits[1] if others else [], next(iter(others), [])
    _check_depths(spec, [*readable, *train])

    overlap = settle_overlap(spec, readable, listed_train, cache)
    audit, train_rows = overlap.kept, {id(image): row for row, image in enumerate(train)}
    left_out = [
        LeftOut(name=image.entry.shown_name, split=split, reason=image.file.problem)
        for split, images in (("audit", listed), ("train", listed_train))
        for image in sorted(images, key=lambda image: image.row)
        if image.file.problem
    ]
    left_out += [
        LeftOut(name=image.entry.shown_name, split="audit", reason=reason)
        for image, reason in sorted(overlap.left_out, key=lambda pair: pair[0].row)
    ]
    lost = [Lost(image.label, image.groups, False) for image in listed if image.file.problem]
    lost += [Lost(image.label, image.groups, True) for image, _ in overlap.left_out]
    conflicts = conflicting_duplicates(audit, classes)
    notes += overlap.notes
    summary = DataSummary(
        n=len(audit),
        listed=len(listed),
        skipped=len(listed) - len(readable),
        overlapping=len(overlap.left_out),
        near_copies=len(overlap.near_copies),
        overlap_unchecked=listings[0].overlap_doubt
        or _why_overlap_is_unchecked(spec, readable, listed_train, is_declared=has_own_unit),
        overlap_unsettled=listings[0].patients_in_doubt or overlap.doubt,
        conflicting_duplicates=len(conflicts),
        units=len({image.unit for image in audit}),
        unit=spec.data.unit,
        digest=_digest(audit, classes),
        train_n=len(train) if train else None,
        train_skipped=len(listed_train) - len(train) if train else None,
        train_digest=_digest(train, classes) if train else None,
        provenance=spec.data.provenance,
        subject=spec.data.subject,
        ignore=spec.data.ignore,
        key_digests=_key_digests(spec),
        dicom=any(is_dicom(image.entry.path) for image in [*readable, *train]),
    )
    metadata = read_metadata(listings, [audit, *others])
    if truths := [*label_sets.values()]:
        lost = [i if i.label is None else i._replace(label=truths[i.label]) for i in lost]  # type: ignore[index]
    return AuditData(
        audit=_dataset(spec, audit, metadata[0], truths),
        train=_dataset(spec, train, metadata[1], truths) if train else None,
        summary=summary,
        left_out=left_out,
        warnings=list(dict.fromkeys(notes)),
        conflicts=conflicts,
        lost=lost,
        near_copies={row: train_rows[id(image)] for row, image in overlap.near_copies.items()},
        tables=tables,
    )


def check_listings(spec: Spec) -> None:
    """Raise InputError for what is wrong with the data whatever the model's classes are."""
    if spec.model.is_multi_label and not spec.model.named_classes:
        return  # Only the model can say which columns are labels.
    spec, listings = _listings(
        spec, spec.model.named_classes if spec.model.is_multi_label else None
    )
    problems: list[str] = []
    read_attributes(spec, listings, problems, [])
    raise_problems(problems)
    for listing in listings:
        if not any(0 < count_pixels(entry.path) <= MAX_PIXELS for entry in listing.entries):
            images = [ListedImage(e, 0 if e.label else None, {}, None) for e in listing.entries]
            _inspect(spec, images, None)
            _readable(listing, images)


def _inspect(
    spec: Spec, images: list[ListedImage], track: Track | None, cache: "Cache | None" = None
) -> None:
    usable = [image for image in images if image.label is not None and not image.entry.problem]
    paths = (image.entry.path for image in usable)
    files = inspect_images(paths, track, cache, Reading.of(spec.data))
    for image in images:
        if image.entry.problem:
            image.file = Inspection(problem=image.entry.problem)
        elif image.label is not None:
            image.file = files[image.entry.path]


def _listings(spec: Spec, classes: list[str] | None) -> tuple[Spec, list[Listing]]:
    """The spec comes back with the unit that applies."""
    data = spec.data
    sources = {"audit": data.audit}
    train_rows = data.split.train if data.split else []
    if data.train or train_rows:
        sources["train"] = data.train or data.audit
        if not train_rows and sources["train"].resolve() == data.audit.resolve():
            raise InputError(
                f"{spec.where('data', 'train')}: data.train is the same as data.audit. An audit "
                "needs images that the model did not train on. Give held-out images as "
                "data.audit, or choose rows with data.split."
            )
    tables: dict[Path, DataTable] = {}
    listings = []
    for split, source in sources.items():
        if is_class_folders(source):
            listings.append(_folder_listing(spec, source, classes, split))
        else:
            tables[source] = tables.get(source) or DataTable(spec, source, classes)
            listings.append(tables[source].listing(split))
    spelling = {loose(name): name for name in listings[0].columns}
    for listing in listings[1:]:
        listing.columns = {
            name if name in listings[0].columns else spelling.get(loose(name), name): cells
            for name, cells in listing.columns.items()
        }
    if spec.model.is_multi_label and classes:
        listings = [by_label_sets(spec, listing, classes) for listing in listings]
    else:
        for listing in listings:
            require_one_truth(spec, listing, classes or [])
        listings = [by_single_label(spec, listing, classes) for listing in listings]
    spec = add_tags(spec, listings)
    check_ignored(spec, listings)
    require_named_unit(spec, listings)
    for listing in listings:  # The order of a table's columns must change no result.
        listing.columns = dict(sorted(listing.columns.items()))
    return spec, listings


def _folder_listing(spec: Spec, root: Path, classes: list[str] | None, split: str) -> Listing:
    listing = list_class_folders(root, classes)
    for key in ("attributes", "unit", "split", "join") if split == "audit" else ():
        if getattr(spec.data, key) and (key in ("split", "join") or not listing.has_dicom()):
            raise InputError(
                f"{spec.where('data', key)}: this needs columns, and {root} is a folder. Give "
                "data.audit as a table with the columns path, label and those that you name here."
            )
    if codes := codes_for(spec, "label", spec.data.columns.label or "label"):
        listing.entries = [replace(e, label=decode_value(e.label, codes)) for e in listing.entries]
    return listing


def _by_content(
    listing: Listing, images: list[ListedImage], classes: list[str]
) -> list[ListedImage]:
    """Seeded samples pick by position, so no position may follow from a name or a row's place."""

    def content(image: ListedImage) -> tuple[str, str, list[str]]:
        label = "" if image.label is None else classes[image.label]
        return image.file.digest, label, [cells[image.row] for cells in listing.columns.values()]

    return sorted(images, key=content)


def _readable(listing: Listing, images: list[ListedImage]) -> list[ListedImage]:
    if readable := [image for image in images if not image.file.problem]:
        return readable
    if not images:
        raise InputError(f"{listing.source}: no image can be read, because it holds none.")
    first = next((image for image in images if image.label is not None), None)
    if first is None:
        raise InputError(
            f"{listing.source}: no image can be read, because none has a label. Fill in the "
            "label column, or put the images in class folders."
        )
    fix = "Check the files."
    if first.entry.line is not None:
        fix += " Paths start from the table's folder, or from data.images."
    raise InputError(
        f"{listing.source}: no image can be read, of {len(images):,} listed. The first is "
        f"{first.entry.path}: {first.file.problem}. {fix}"
    )


def _check_depths(spec: Spec, images: list[ListedImage]) -> None:
    """Ask what the values of deep pictures mean, where taking their whole range is a guess."""
    deep = [(image, depth) for image in images if (depth := image.file.depth) and depth.peak]
    usual = max((depth.white for _, depth in deep), default=0)
    odd = [pair for pair in deep if not pair[1].white]
    dark = [] if spec.data.bits else [pair for pair in deep if pair[1].peak <= _SLIVER * usual]
    # One dark frame among many bright ones is a dark frame.
    if len(dark) == len(deep) or len(dark) > max(1, spec.policy.max_skipped * len(deep)):
        odd += dark
    if not odd:
        return
    image, depth = odd[0]
    bits = int(max(depth.peak for _, depth in odd)).bit_length()
    if depth.white:
        problem = f"uses a sliver of its range: its values reach {depth.peak:g} of {usual:g}"
        fix = f"Say how many bits are in use, as in data.bits: {max(bits, 8)}, or give"
    else:
        problem = f"has values outside {'data.bits' if spec.data.bits else 'every usual range'}"
        fix = "Correct data.bits, or give" if spec.data.bits else "Give"
    raise InputError(
        f"{image.entry.path} {problem}, and the file does not say which value is white. Such "
        f"pictures: {len(odd):,}. {fix} the values of black and white, as in data.window: "
        "{low: 0, high: 4095}. Use what the shipped model's own loader does."
    )


def _why_overlap_is_unchecked(
    spec: Spec, audit: list[ListedImage], train: list[ListedImage], *, is_declared: bool
) -> str | None:
    """`is_declared` says that the user named the unit."""
    labelled = [image for image in train if image.label is not None]
    unread = sum(bool(image.file.problem) for image in labelled)
    if train and spec.data.unit and not any(image.unit_name for image in train):
        return (
            f"The training data does not give {quoted(spec.data.unit)}, so the same one may be in "
            "both the training and the audit data."
        )
    if train and is_declared and (lacking := sum(not i.unit_name for i in [*audit, *labelled])):
        return (
            f"Images that have no {quoted(spec.data.unit or '')}: {lacking:,}. Theirs may be in "
            "both the training and the audit data."
        )
    if unread > max(1, spec.policy.max_skipped * len(labelled)):
        return (
            f"{unread:,} of the {len(labelled):,} training images cannot be read, so their copies "
            "may be among the audit images."
        )
    return None


def _dataset(
    spec: Spec, images: list[ListedImage], metadata: Metadata, truths: list[tuple[int, ...]]
) -> Dataset:
    return Dataset(
        paths=[image.entry.path for image in images],
        names=[image.entry.shown_name for image in images],
        digests=[image.file.digest for image in images],
        labels=np.array(
            [truths[i.label or 0] if truths else i.label for i in images], dtype=np.int64
        ),
        units=np.array([image.unit for image in images], dtype=np.int64),
        attributes={name: [image.groups[name] for image in images] for name in images[0].groups},
        reading=Reading.of(spec.data),
        two_readings=[row for row, image in enumerate(images) if image.file.two_readings],
        metadata=metadata,
        hidden=frozenset(image.file.digest for image in images if image.entry.hidden),
        listed_names={image.entry.alias: image.entry.name for image in images if image.entry.alias},
        places=[image.row for image in images],
    )


def _key_digests(spec: Spec) -> dict[str, str]:
    data = spec.data
    keys = {
        "columns.label": data.columns.label,
        "values": data.values,
        "ranges": data.ranges,
        "repeated": data.repeated,
        "split": data.split and [data.split.column, sorted(data.split.audit)],
    }
    return {k: digest_bytes(json.dumps(v, sort_keys=True).encode()) for k, v in keys.items() if v}


def _digest(images: list[ListedImage], classes: list[str]) -> str:
    """Digest what the data says. File names, row order and unit names are no part of it, and nor
    are the near copies that a given release finds."""
    units, digests = stated_units(images), defaultdict(list)
    for image, unit in zip(images, units, strict=True):
        digests[unit].append(image.file.digest)
    first = {unit: min(found) for unit, found in digests.items()}
    rows = (
        [image.file.digest, classes[image.label or 0], first[unit], image.groups]
        for image, unit in zip(images, units, strict=True)
    )
    return digest_bytes("\n".join(sorted(json.dumps(row, sort_keys=True) for row in rows)).encode())
