"""Which audit images the model may have seen in training, and which are not independent."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from auditor.data.copies import Match, find_matches
from auditor.data.images import Reading
from auditor.data.listed_image import ListedImage
from auditor.errors import InputError
from auditor.record.evidence import LeftOut
from auditor.spec.schema import Spec
from auditor.spec.text import quoted

if TYPE_CHECKING:
    from auditor.runtime.cache import Cache


@dataclass(frozen=True)
class Overlap:
    kept: list[ListedImage]
    left_out: list[tuple[ListedImage, str]]
    """Each with its reason."""
    near_copies: dict[int, ListedImage]
    """By position in `kept`, the training image that it nearly is. The closest pair comes first."""
    repeats: int
    """How many of `kept` are a copy or a near copy of an earlier one."""


def settle_overlap(
    spec: Spec, audit: list[ListedImage], train: list[ListedImage], cache: "Cache | None"
) -> Overlap:
    """Also sets each image's unit. A training file that cannot be read still tells its unit."""
    seen = {image.file.picture: image for image in reversed(train) if image.file.picture}
    matches = find_matches(
        {image.entry.path: image.file for image in audit},
        {image.entry.path: image.file for image in seen.values()},
        Reading.of(spec.data),
        cache,
    )
    copies = [match for match in matches if match.is_copy]
    originals = {m.first: seen[m.second] for m in reversed(copies) if m.second in seen}
    units = units_of([*audit, *train], copies)
    trained_on = set(units[len(audit) :])
    kept, left_out = [], []
    for image, unit in zip(audit, units, strict=False):
        if same := seen.get(image.file.picture):
            left_out.append((image, f"it is in the training data too, as {same.entry.name}"))
        elif original := originals.get(image.file.picture):
            left_out.append((image, f"it is a copy of the training image {original.entry.name}"))
        elif unit in trained_on:
            shared = spec.data.unit if image.unit_name else "copy"
            left_out.append((image, f"its {shared} is in the training data too"))
        else:
            kept.append(image)

    rows = defaultdict(list)
    for row, image in enumerate(kept):
        rows[image.file.picture].append(row)
    near: dict[int, ListedImage] = {}
    for match in (match for match in matches if match.second in seen):
        near |= {row: seen[match.second] for row in rows.get(match.first, ()) if row not in near}
    if len(near) == len(kept):
        first, reason = (
            left_out[0] if left_out else (kept[0], "a training image is nearly the same")
        )
        raise InputError(
            f"{spec.where('data', 'audit')}: all {len(audit):,} audit images overlap with the "
            f"training data, so none is left to audit. The first is {quoted(first.entry.name)}: "
            f"{reason}. Give images and units that the model did not train on."
        )
    within = [match for match in matches if match.first in rows and match.second in rows]
    for image, unit in zip([*kept, *train], units_of([*kept, *train], within), strict=True):
        image.unit = unit
    links = [*([picture] for picture in rows), *([m.first, m.second] for m in within)]
    return Overlap(kept, left_out, near, repeats=len(kept) - len(set(number_units(links))))


def units_of(images: list[ListedImage], matches: list[Match]) -> list[int]:
    """Pictures that are the same, or that match, are no new evidence, so they share a unit."""
    links: list[list[Hashable]] = [
        [("picture", image.file.picture or id(image))] for image in images
    ]
    for image, keys in zip(images, links, strict=True):
        if image.unit_name:
            # A spreadsheet turns 007 into 7 in one table, and that must not hide an overlap.
            keys.append(("unit", image.unit_name.casefold().lstrip("0")))
    links += [[("picture", match.first), ("picture", match.second)] for match in matches]
    return number_units(links)[: len(images)]


def conflicting_duplicates(audit: list[ListedImage], classes: list[str]) -> list[LeftOut]:
    copies = defaultdict(list)
    for image in audit:
        copies[image.file.picture].append(image)
    conflicts = []
    for group in copies.values():
        by_label = {image.label or 0: image for image in reversed(group)}
        for image in group if len(by_label) > 1 else []:
            label, other = next(item for item in by_label.items() if item[0] != image.label)
            reason = f"its copy {other.entry.name} has the label {classes[label]}"
            conflicts.append(LeftOut(name=image.entry.name, split="audit", reason=reason))
    return conflicts


def number_units(links: Sequence[Iterable[Hashable]]) -> list[int]:
    """Return a unit for each image, from 0 up. Images that share any link share their unit."""
    parent = list(range(len(links)))

    def root(index: int) -> int:
        while parent[index] != index:
            parent[index] = parent[parent[index]]
            index = parent[index]
        return index

    first_with: dict[Hashable, int] = {}
    for index, keys in enumerate(links):
        for key in keys:
            parent[root(index)] = root(first_with.setdefault(key, index))
    numbers: dict[int, int] = {}
    return [numbers.setdefault(root(index), len(numbers)) for index in range(len(links))]
