"""The spec's data section to datasets, with every listed image accounted for."""

import json
from collections import Counter, defaultdict
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from auditor.data.attributes import check_groups, read_groups, without_blanks
from auditor.data.dataset import AuditData, Dataset
from auditor.data.images import MAX_PIXELS, count_pixels
from auditor.data.inspection import Inspection, Track, inspect_images
from auditor.data.labels import ClassMatcher, UnknownLabelError
from auditor.data.listing import Entry, Listing, list_class_folders, metadata_table
from auditor.data.table_listing import DataTable, codes_for, decode_value
from auditor.data.units import number_units
from auditor.errors import InputError
from auditor.record.digests import digest_bytes
from auditor.record.evidence import LeftOut
from auditor.record.subject import DataSummary
from auditor.spec.schema import Spec
from auditor.spec.text import loose, quoted
from auditor.spec.yaml_reader import raise_problems

if TYPE_CHECKING:
    from auditor.runtime.cache import Cache

_NO_LABEL = Inspection(problem="it has no label")


@dataclass(slots=True)
class _Image:
    entry: Entry
    label: int | None
    groups: dict[str, str | None]
    unit_name: str | None
    file: Inspection = _NO_LABEL
    unit: int = -1


def load_data(
    spec: Spec, classes: list[str], *, track: Track | None = None, cache: "Cache | None" = None
) -> AuditData:
    """Return the readable audit and training images, and what was left out and why."""
    listings = _listings(spec, classes)
    notes = [note for listing in listings for note in listing.notes]
    splits = _describe(spec, listings, classes, notes)
    _inspect([image for images in splits for image in images], track, cache)

    left_out = [
        LeftOut(name=image.entry.name, split=split, reason=image.file.problem)
        for split, images in zip(("audit", "train"), splits, strict=False)
        for image in images
        if image.file.problem
    ]
    readable, *others = map(_readable, listings, splits)
    train = others[0] if others else []
    _assign_units([*readable, *train])
    audit, overlapping = _without_overlap(spec, readable, train)
    conflicts = _conflicting_duplicates(audit, classes, notes)

    audit_set = _dataset(audit)
    train_set = _dataset(train) if train else None
    summary = DataSummary(
        n=len(audit),
        listed=len(splits[0]),
        skipped=len(splits[0]) - len(readable),
        overlapping=len(overlapping),
        conflicting_duplicates=len(conflicts),
        units=len({image.unit for image in audit}),
        unit=spec.data.unit,
        digest=_digest(audit_set, classes),
        train_n=len(train) if train else None,
        train_skipped=len(splits[1]) - len(train) if train else None,
        train_digest=_digest(train_set, classes) if train_set else None,
        provenance=spec.data.provenance,
    )
    warnings = list(dict.fromkeys(notes))
    return AuditData(audit_set, train_set, summary, left_out + overlapping, warnings, conflicts)


def check_listings(spec: Spec) -> None:
    """Raise InputError for what is wrong with the data whatever the model's classes are."""
    listings = _listings(spec, None)
    problems: list[str] = []
    _read_attributes(spec, listings, problems, [])
    raise_problems(problems)
    for listing in listings:
        if not any(0 < count_pixels(entry.path) <= MAX_PIXELS for entry in listing.entries):
            images = [_Image(e, 0 if e.label else None, {}, None) for e in listing.entries]
            _inspect(images, None)
            _readable(listing, images)


def _inspect(images: list[_Image], track: Track | None, cache: "Cache | None" = None) -> None:
    labelled = [image for image in images if image.label is not None]
    files = inspect_images((image.entry.path for image in labelled), track, cache)
    for image in labelled:
        image.file = files[image.entry.path]


def _listings(spec: Spec, classes: list[str] | None) -> list[Listing]:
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
        if source.is_dir() and not metadata_table(source):
            listings.append(_folder_listing(spec, source, classes, split))
        else:
            tables[source] = tables.get(source) or DataTable(spec, source)
            listings.append(tables[source].listing(split))
    return listings


def _folder_listing(spec: Spec, root: Path, classes: list[str] | None, split: str) -> Listing:
    for key in ("attributes", "unit", "split", "join") if split == "audit" else ():
        if getattr(spec.data, key):
            raise InputError(
                f"{spec.where('data', key)}: this needs columns, and {root} is a folder. Give "
                "data.audit as a table with the columns path, label and those that you name here."
            )
    listing = list_class_folders(root, classes)
    if codes := codes_for(spec, "label", spec.data.columns.label or "label"):
        listing.entries = [replace(e, label=decode_value(e.label, codes)) for e in listing.entries]
    return listing


def _describe(
    spec: Spec, listings: list[Listing], classes: list[str], notes: list[str]
) -> list[list[_Image]]:
    """Give each entry its class, groups and unit. What is wrong shows before any image opens."""
    matcher = ClassMatcher(classes)
    problems: list[str] = []
    splits = []
    for listing in listings:
        positions = _match_labels(listing, matcher, problems, notes)
        units = without_blanks(
            listing.columns.get(spec.data.unit or "", [""] * len(listing.entries))
        )
        pairs = zip(listing.entries, units, strict=True)
        splits.append(
            [_Image(entry, positions.get(entry.label), {}, unit) for entry, unit in pairs]
        )
    for name, columns in _read_attributes(spec, listings, problems, notes).items():
        for images, column in zip(splits, columns, strict=True):
            for image, group in zip(images, column, strict=False):  # Train may lack the column.
                image.groups[name] = group
    for listing, images, split in zip(listings, splits, ("audit", "training"), strict=False):
        blank = sum(image.unit_name is None for image in images) if spec.data.unit else 0
        unit = quoted(spec.data.unit or "")
        if blank and blank == len(images) and split == "audit":
            problems.append(f"{listing.source}: the column {unit} of data.unit has no values.")
        elif blank:
            notes.append(
                f"{blank:,} of the {len(images):,} {split} images have no {unit}. Each counts "
                "as a unit of its own, so a unit that is in both training and audit data can go "
                "unnoticed."
            )
    raise_problems(problems)
    return splits


def _read_attributes(
    spec: Spec, listings: list[Listing], problems: list[str], notes: list[str]
) -> dict[str, list[list[str | None]]]:
    ranges = {loose(name): edges for name, edges in spec.data.ranges.items()}
    attributes = {}
    for name in spec.data.attributes:
        try:
            columns = read_groups(listings, name, ranges.get(loose(name)), notes)
            check_groups(listings[0], name, columns[0], ranged=loose(name) in ranges)
            attributes[name] = columns
        except InputError as error:
            problems.append(str(error))
    return attributes


def _match_labels(
    listing: Listing, matcher: ClassMatcher, problems: list[str], notes: list[str]
) -> dict[str, int]:
    positions = {}
    first = {entry.label: entry for entry in reversed(listing.entries) if entry.label}
    unknown = []
    for label, entry in sorted(first.items(), key=lambda item: (item[1].line or 0, item[0])):
        try:
            positions[label] = matcher.position(label)
        except UnknownLabelError as error:
            if without_blanks([label]) != [None]:
                unknown.append(f"{listing.where(entry)}: {error}")
        if len(unknown) == 10:
            break
    problems += unknown
    shared = Counter(positions.values())
    for position in (position for position, count in shared.items() if count > 1):
        names = [quoted(label) for label, own in positions.items() if own == position]
        notes.append(f"The labels {' and '.join(names)} were read as one class.")
    return positions


def _readable(listing: Listing, images: list[_Image]) -> list[_Image]:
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


def _assign_units(images: list[_Image]) -> None:
    # Copies of a picture are no new evidence, so they share a unit and do not narrow intervals.
    ties = [[("picture", image.file.picture)] for image in images]
    for image, keys in zip(images, ties, strict=True):
        if image.unit_name:
            # A spreadsheet turns 007 into 7 in one table, and that must not hide an overlap.
            keys.append(("unit", image.unit_name.casefold().lstrip("0")))
    for image, unit in zip(images, number_units(ties), strict=True):
        image.unit = unit


def _without_overlap(
    spec: Spec, audit: list[_Image], train: list[_Image]
) -> tuple[list[_Image], list[LeftOut]]:
    pictures = {image.file.picture: image.entry.name for image in reversed(train)}
    units = {image.unit for image in train}
    kept, left_out = [], []
    for image in audit:
        if image.unit not in units:
            kept.append(image)
            continue
        if image.file.picture in pictures:
            reason = f"it is in the training data too, as {pictures[image.file.picture]}"
        else:
            reason = f"its {spec.data.unit} is in the training data too"
        left_out.append(LeftOut(name=image.entry.name, split="audit", reason=reason))
    if not kept:
        raise InputError(
            f"{spec.where('data', 'audit')}: all {len(audit):,} audit images overlap with the "
            f"training data, so none is left to audit. The first is {quoted(left_out[0].name)}: "
            f"{left_out[0].reason}. Give images and units that the model did not train on."
        )
    return kept, left_out


def _conflicting_duplicates(
    audit: list[_Image], classes: list[str], notes: list[str]
) -> list[LeftOut]:
    copies = defaultdict(list)
    for image in audit:
        copies[image.file.picture].append(image)
    if repeats := len(audit) - len(copies):
        notes.append(
            f"Audit images that are copies of another: {repeats:,}. They stay in the figures, "
            "but a picture and its copies count as one unit in the intervals."
        )
    conflicts = []
    for group in copies.values():
        by_label = {image.label or 0: image for image in reversed(group)}
        for image in group if len(by_label) > 1 else []:
            label, other = next(item for item in by_label.items() if item[0] != image.label)
            reason = f"its copy {other.entry.name} has the label {classes[label]}"
            conflicts.append(LeftOut(name=image.entry.name, split="audit", reason=reason))
    return conflicts


def _dataset(images: list[_Image]) -> Dataset:
    return Dataset(
        paths=[image.entry.path for image in images],
        names=[image.entry.name for image in images],
        digests=[image.file.digest for image in images],
        labels=np.array([image.label for image in images], dtype=np.int64),
        units=np.array([image.unit for image in images], dtype=np.int64),
        attributes={name: [image.groups[name] for image in images] for name in images[0].groups},
    )


def _digest(dataset: Dataset, classes: list[str]) -> str:
    """Digest what the figures rest on. File names, row order and unit names are no part of it."""
    first_in_unit: dict[int, str] = {}
    for digest, unit in sorted(zip(dataset.digests, dataset.units.tolist(), strict=True)):
        first_in_unit.setdefault(unit, digest)
    rows = (
        [
            digest,
            classes[dataset.labels[index]],
            first_in_unit[int(dataset.units[index])],
            {name: groups[index] for name, groups in dataset.attributes.items()},
        ]
        for index, digest in enumerate(dataset.digests)
    )
    return digest_bytes("\n".join(sorted(json.dumps(row, sort_keys=True) for row in rows)).encode())
