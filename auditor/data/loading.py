"""The spec's data section to datasets, with every listed image accounted for."""

import json
from collections import defaultdict

import numpy as np

from auditor.data.dataset import AuditData, Dataset, Lost
from auditor.data.images.dicom.columns import add_tags
from auditor.data.images.files import MAX_PIXELS, Reading, count_pixels, is_dicom
from auditor.data.images.inspection import Inspection, Track, inspect_images
from auditor.data.listed_image import (
    ListedImage,
    listed_images,
    read_attributes,
    require_named_unit,
)
from auditor.data.listing import Listing, Truth
from auditor.data.metadata import Metadata, check_ignored, read_metadata
from auditor.data.overlap.settling import conflicting_duplicates, settle_overlap, stated_units
from auditor.data.tables.column_roles import table_readings
from auditor.data.truth import TruthReader
from auditor.errors import InputError
from auditor.record.digests import digest_bytes
from auditor.record.evidence import LeftOut
from auditor.record.phrases import counted
from auditor.record.subject import DataSummary
from auditor.runtime.cache import Cache
from auditor.spec.schema import Spec
from auditor.spec.text import curly
from auditor.spec.yaml_reader import raise_problems

_SLIVER = 0.25
"""Of a deep picture's range. Fourteen bits of sixteen stay under it."""


def load_data(
    reader: TruthReader, *, track: Track | None = None, cache: Cache | None = None
) -> AuditData:
    """Return the readable audit and training images, and what was left out and why."""
    spec, listings = _listings(reader)
    tables = table_readings(listings, reader)
    notes = [note for listing in listings for note in listing.notes]
    splits = listed_images(spec, listings, reader, notes)
    _inspect(spec, [image for images in splits for image in images], track, cache)
    splits = [*map(_by_content, listings, splits)]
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
    left_out += [
        LeftOut(name=image.entry.shown_name, split="audit", reason=image.entry.remark)
        for image in sorted(audit, key=lambda image: image.row)
        if image.entry.remark
    ]
    gone = [image for image in listed if image.file.problem] + [i for i, _ in overlap.left_out]
    lost = [Lost(i.truth.labels if i.truth else None, i.groups, not i.file.problem) for i in gone]
    conflicts = conflicting_duplicates(audit)
    notes += overlap.notes
    summary = DataSummary(
        n=len(audit),
        listed=len(listed),
        skipped=len(listed) - len(readable),
        overlapping=len(overlap.left_out),
        near_copies=len(overlap.near_copies),
        overlap_unchecked=listings[0].overlap_doubt
        or _why_overlap_is_unchecked(
            spec, readable, listed_train, is_declared=bool(reader.spec.data.unit)
        ),
        overlap_unsettled=listings[0].patients_in_doubt or overlap.doubt,
        conflicting_duplicates=len(conflicts),
        units=len({image.unit for image in audit}),
        unit=spec.data.unit,
        digest=_digest(audit),
        train_n=len(train) if train else None,
        train_skipped=len(listed_train) - len(train) if train else None,
        train_digest=_digest(train) if train else None,
        provenance=spec.data.provenance,
        subject=spec.data.subject,
        ignore=spec.data.ignore,
        key_digests=_key_digests(spec),
        iou=spec.data.iou if any(image.truth and image.truth.objects for image in audit) else None,
        dicom=any(is_dicom(image.entry.path) for image in [*readable, *train]),
    )
    metadata = read_metadata(listings, [audit, *others])
    return AuditData(
        audit=_dataset(spec, audit, metadata[0]),
        train=_dataset(spec, train, metadata[1]) if train else None,
        summary=summary,
        left_out=left_out,
        warnings=list(dict.fromkeys(notes)),
        conflicts=conflicts,
        lost=lost,
        near_copies={row: train_rows[id(image)] for row, image in overlap.near_copies.items()},
        tables=tables,
    )


def check_listings(reader: TruthReader) -> None:
    """Raise InputError for what is wrong with the data whatever the model's classes are."""
    spec, listings = _listings(reader)
    problems: list[str] = []
    read_attributes(spec, listings, problems, [])
    raise_problems(problems)
    for listing in listings:
        if not any(0 < count_pixels(entry.path) <= MAX_PIXELS for entry in listing.entries):
            images = [ListedImage(e, None, {}, None) for e in listing.entries]
            for image in (image for image in images if image.entry.is_labelled):
                image.truth = Truth(0, image.entry.label)  # Only a labelled image is opened.
            _inspect(spec, images, None)
            _readable(listing, images)


def _inspect(
    spec: Spec, images: list[ListedImage], track: Track | None, cache: Cache | None = None
) -> None:
    usable = [image for image in images if image.truth and not image.entry.problem]
    paths = (image.entry.path for image in usable)
    files = inspect_images(paths, track, cache, Reading.of(spec.data))
    for image in images:
        if image.entry.problem:
            image.file = Inspection(problem=image.entry.problem)
        elif image.truth:
            image.file = files[image.entry.path]


def _listings(reader: TruthReader) -> tuple[Spec, list[Listing]]:
    """The spec comes back with the unit that applies, and with the images' attributes only."""
    spec, data = reader.spec, reader.spec.data
    sources = {"audit": data.audit}
    train_rows = data.split.train if data.split else []
    if data.train or train_rows:
        sources["train"] = data.train or data.audit
        is_same = sources["train"].resolve() == data.audit.resolve()
        if is_same and not train_rows and not reader.has_own_split(data.audit):
            raise InputError(
                f"{spec.where('data', 'train')}: data.train is the same as data.audit. An audit "
                "needs images that the model did not train on. Give held-out images as "
                "data.audit, or choose rows with data.split."
            )
    listings = reader.listings(sources)
    if of_objects := listings[0].object_attributes:
        spec = spec.with_data(attributes=[n for n in data.attributes if n not in of_objects])
    spec = add_tags(spec, listings)
    check_ignored(spec, listings)
    require_named_unit(spec, listings)
    for listing in listings:  # The order of a table's columns must change no result.
        listing.columns = dict(sorted(listing.columns.items()))
    return spec, listings


def _by_content(listing: Listing, images: list[ListedImage]) -> list[ListedImage]:
    """Seeded samples pick by position, so no position may follow from a name or a row's place."""

    def content(image: ListedImage) -> tuple[str, str, list[str]]:
        cells = [column[image.row] for column in listing.columns.values()]
        return image.file.digest, image.label, cells

    return sorted(images, key=content)


def _readable(listing: Listing, images: list[ListedImage]) -> list[ListedImage]:
    if readable := [image for image in images if not image.file.problem]:
        return readable
    if not images:
        raise InputError(f"{listing.source}: no image can be read, because it holds none.")
    first = next((image for image in images if image.truth), None)
    if first is None:
        raise InputError(
            f"{listing.source}: no image can be read, because none has a label. Fill in the "
            "label column, or put the images in class folders."
        )
    fix = "Check the files."
    if first.entry.truth and first.entry.truth.objects:
        fix += " Give their folder as data.images."
    elif first.entry.line is not None:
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
    labelled = [image for image in train if image.truth]
    unread = sum(bool(image.file.problem) for image in labelled)
    if train and spec.data.unit and not any(image.unit_name for image in train):
        return (
            f"The same {curly(spec.data.unit)} may be in both the training and the audit data. "
            "The audit cannot check, because the training data does not give it."
        )
    if train and is_declared and (lacking := sum(not i.unit_name for i in [*audit, *labelled])):
        return (
            f"The same {curly(spec.data.unit or '')} may be in both the training and the audit "
            f"data. The audit cannot check, because it is missing for {counted(lacking, 'image')}."
        )
    if unread > max(1, spec.policy.max_skipped * len(labelled)):
        return (
            "The audit images may include copies of training images. The audit cannot check, "
            f"because {unread:,} of the {len(labelled):,} training images cannot be read."
        )
    return None


def _dataset(spec: Spec, images: list[ListedImage], metadata: Metadata) -> Dataset:
    return Dataset(
        paths=[image.entry.path for image in images],
        names=[image.entry.shown_name for image in images],
        digests=[image.file.digest for image in images],
        labels=np.array([image.truth.labels for image in images if image.truth], dtype=np.int64),
        units=np.array([image.unit for image in images], dtype=np.int64),
        attributes={name: [image.groups[name] for image in images] for name in images[0].groups},
        reading=Reading.of(spec.data),
        two_readings=[row for row, image in enumerate(images) if image.file.two_readings],
        metadata=metadata,
        objects=[image.truth.objects for image in images if image.truth and image.truth.objects],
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
        "unaudited_classes": sorted(data.unaudited_classes),
        "split": data.split and [data.split.column, sorted(data.split.audit)],
    }
    return {k: digest_bytes(json.dumps(v, sort_keys=True).encode()) for k, v in keys.items() if v}


def _digest(images: list[ListedImage]) -> str:
    """Digest what the data says. File names, row order and unit names are no part of it, and nor
    are the near copies that a given release finds."""
    units, digests = stated_units(images), defaultdict(list)
    for image, unit in zip(images, units, strict=True):
        digests[unit].append(image.file.digest)
    first = {unit: min(found) for unit, found in digests.items()}
    rows = (
        [image.file.digest, image.label, first[unit], image.groups]
        for image, unit in zip(images, units, strict=True)
    )
    return digest_bytes("\n".join(sorted(json.dumps(row, sort_keys=True) for row in rows)).encode())
