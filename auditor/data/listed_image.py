"""Gives each listed image its class, groups and unit. What is wrong shows before any is opened."""

import re
from collections import Counter
from dataclasses import dataclass

from auditor.data.attributes import check_groups, read_groups, without_blanks
from auditor.data.images.inspection import Inspection
from auditor.data.labels.class_names import ClassMatcher, UnknownLabelError
from auditor.data.listing import Entry, Listing, multi_label_message
from auditor.errors import InputError
from auditor.spec.schema import Spec
from auditor.spec.text import loose, quoted
from auditor.spec.yaml_reader import raise_problems

_HANDFUL = 5


@dataclass(slots=True)
class ListedImage:
    entry: Entry
    label: int | None
    groups: dict[str, str | None]
    unit_name: str | None
    file: Inspection = Inspection(problem="it has no label")  # noqa: RUF009 - it is frozen
    unit: int = -1
    row: int = -1
    """Its position in the listing."""


def describe(
    spec: Spec, listings: list[Listing], classes: list[str], notes: list[str]
) -> list[list[ListedImage]]:
    matcher = ClassMatcher(classes)
    problems: list[str] = []
    splits = []
    for listing, split in zip(listings, ("audit", "training"), strict=False):
        positions = _match_labels(listing, matcher, problems, notes)
        units = _read_units(spec, listing, split, problems, notes)
        rows = enumerate(listing.entries)
        splits.append(
            [ListedImage(e, positions.get(e.label), {}, units[n], row=n) for n, e in rows]
        )
    for name, columns in read_attributes(spec, listings, problems, notes).items():
        for images, column in zip(splits, columns, strict=True):
            for image, group in zip(images, column, strict=False):  # Train may lack the column.
                image.groups[name] = group
    raise_problems(problems)
    return splits


def read_attributes(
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


def _read_units(
    spec: Spec, listing: Listing, split: str, problems: list[str], notes: list[str]
) -> list[str | None]:
    if spec.data.unit not in listing.columns:
        return [None] * len(listing.entries)
    units, name = without_blanks(listing.columns[spec.data.unit]), quoted(spec.data.unit)
    pairs = zip(listing.entries, units, strict=True)
    blank = [e for e, unit in pairs if e.label and not unit and not e.problem]
    if not any(units):
        if split == "audit":
            problems.append(f"{listing.source}: the column {name} of data.unit has no values.")
    elif len(blank) > max(_HANDFUL, spec.policy.max_skipped * len(units)):
        problems.append(
            f"{listing.where(blank[0])}: this is the first of {len(blank):,} {split} images, of "
            f"{len(units):,}, that have no {name}. Taken for independent, they would narrow every "
            "interval and hide any overlap with training. Give every image a value, or name "
            "another column as data.unit."
        )
    elif blank:
        notes.append(
            f"{len(blank):,} of the {len(units):,} {split} images have no {name}. Each counts as "
            "a unit of its own."
        )
    return units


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
            parts = re.split(r"[|;,+]" if re.search(r"[|;,+]", label) else r"\s", label)
            if len({matcher.find(part.strip(" []'\"")) for part in parts} - {None}) > 1:
                unknown.append(multi_label_message(listing.where(entry, ""), quoted(label)))
            elif without_blanks([label]) != [None]:
                unknown.append(f"{listing.where(entry, '')}: {error}")
        if len(unknown) == 10:
            break
    problems += unknown
    shared = Counter(positions.values())
    for position in (position for position, count in shared.items() if count > 1):
        names = sorted(quoted(label) for label, own in positions.items() if own == position)
        notes.append(f"The labels {' and '.join(names)} were read as one class.")
    return positions
