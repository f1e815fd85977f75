"""Gives each listed image its truth, groups and unit. What is wrong shows before any is opened."""

import re
from dataclasses import dataclass

from auditor.data.attributes import check_groups, read_groups
from auditor.data.cells import without_blanks
from auditor.data.images.dicom.tags import is_placeholder, squeezed
from auditor.data.images.inspection import Inspection
from auditor.data.listing import Entry, Listing, Truth
from auditor.data.truth import TruthReader
from auditor.errors import InputError
from auditor.spec.schema import Spec
from auditor.spec.text import curly, loose, quoted
from auditor.spec.yaml_reader import raise_problems

_HANDFUL = 5
_UNIT_NAMES = (
    r"patient|(patient|subject|person|participant)(id|no|nr|number)",
    r"(lesion|study|series)(id|instanceuid)",
)
"""People first, since each may have several of the others."""


@dataclass(slots=True)
class ListedImage:
    entry: Entry
    truth: Truth | None
    groups: dict[str, str | None]
    unit_name: str | None
    file: Inspection = Inspection(problem="it has no label")  # noqa: RUF009 - it is frozen
    unit: int = -1
    row: int = -1
    """Its position in the listing."""

    @property
    def label(self) -> str:
        """Its truth in words. Empty where it has none."""
        return self.truth.text if self.truth else ""


def listed_images(
    spec: Spec, listings: list[Listing], reader: TruthReader, notes: list[str]
) -> list[list[ListedImage]]:
    problems: list[str] = []
    splits = []
    for listing, split in zip(listings, ("audit", "training"), strict=False):
        truths = reader.truths(listing, problems, notes)
        units = _read_units(spec, listing, split, problems, notes)
        rows = enumerate(listing.entries)
        splits.append([ListedImage(e, truths[n], {}, units[n], row=n) for n, e in rows])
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
    blank = [e for e, unit in pairs if e.is_labelled and not unit and not e.problem]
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
            f"The intervals may be slightly too narrow. The audit has no {curly(spec.data.unit)} "
            f"for {len(blank):,} of the {len(units):,} {split} images, and counts each of those "
            "as independent."
        )
    return units


def require_named_unit(spec: Spec, listings: list[Listing]) -> None:
    """Raise InputError if there is no unit, and images share a value in a column named as one."""
    for pattern in () if spec.data.unit else _UNIT_NAMES:
        for name in listings[0].columns:
            if is_declared(spec, name) or not re.fullmatch(pattern, squeezed(name)):
                continue
            own, *train = (_ids(listing.columns.get(name, [])) for listing in listings)
            if len(set(own)) < len(own) or any(set(own) & set(ids) for ids in train):
                raise InputError(
                    f"{listings[0].file_of(name)}: several images have the same {quoted(name)}, "
                    "and the spec names no unit. Taken for independent, they would narrow every "
                    f"interval and hide any overlap with training. Add data.unit: {name}. If they "
                    f"are independent, add data.ignore: [{name}]."
                )


def _ids(cells: list[str]) -> list[str]:
    given = (cell for cell in without_blanks(cells) if cell and not is_placeholder(cell))
    return [loose(cell).lstrip("0") for cell in given]


def is_declared(spec: Spec, column: str) -> bool:
    data = spec.data
    named = [*data.attributes, *data.ignore, *data.quote, *data.columns.scores.values()]
    return loose(column) in map(
        loose, [*named, data.unit or "", data.split.column if data.split else ""]
    )
