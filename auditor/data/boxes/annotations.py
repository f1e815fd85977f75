"""What an annotation file says, in one form for every format, before any image is opened."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from auditor.data.cells import mark_of
from auditor.data.tables.image_paths import ImageFinder
from auditor.errors import InputError
from auditor.spec.text import listed, quoted

MAX_BYTES = 2**30
MAX_BYTES_AN_IMAGE = 16 * 2**20
HELD_OUT = ("test", "val")
"""The subsets that are audited where the spec names none, best first."""

Id = int | str


class Box(NamedTuple):
    name: str
    bounds: Sequence[float]
    """Left, top, width and height, counted from 0."""
    place: str
    """In its file, such as `line 3`."""
    fields: dict[str, str]
    is_crowd: bool = False
    is_difficult: bool = False


@dataclass(frozen=True, slots=True)
class Annotated:
    """One image."""

    id: Id
    path: Path
    name: str
    file: Path
    """The one that holds its boxes."""
    boxes: list[Box] | None
    """None where nobody has said what is in it."""
    size: tuple[float, float] | None = None
    """As that file states it."""
    fields: dict[str, str] = field(default_factory=dict)
    problem: str | None = None
    remark: str | None = None


@dataclass(frozen=True)
class Annotations:
    source: Path
    categories: dict[int, str]
    """By the number that the format gives each class, in that order."""
    images: list[Annotated]
    notes: list[str] = field(default_factory=list)
    fix: str = "Correct the boxes."
    """Recalls the format's rule, where the boxes do not fit their images."""
    rounding: float | None = None
    """Where the bounds are fractions of the image: how far each may be off."""


def id_of(value: Any) -> Id:
    """One form for 7, 7.0 and "007"."""
    if isinstance(value, int) or (isinstance(value, float) and value.is_integer()):
        return int(value)
    text = str(value).strip()
    return int(text) if text.isdecimal() and len(text) < 100 else text


def numbers(values: Iterable[Any], file: Path, place: str) -> list[float]:
    found = []
    for value in values:
        try:
            found.append(float(value))
        except (TypeError, ValueError, OverflowError):
            found.append(math.nan)
        if not abs(found[-1]) < 1e9:
            raise InputError(
                f"{file}, {place}: {quoted(str(value))} is not a usable number. Write it with a "
                "point, such as 12.5."
            )
    return found


def is_marked(fields: dict[str, str], key: str, file: Path, place: str) -> bool:
    """Take a flag out of an object's fields."""
    text = fields.pop(key, "")
    if text in ("", "0") or text.lower() == "unspecified":
        return False
    if (mark := mark_of(text)) not in (0, 1):
        raise InputError(f"{file}, {place}: {key} is {quoted(text)}. Write 0 or 1.")
    return bool(mark)


def finder_for(names: Sequence[str], folders: Sequence[Path]) -> ImageFinder:
    """For the first of the folders that holds some of these images."""
    some = names[:: len(names) // 20 + 1]
    finders = [ImageFinder(folder) for folder in folders if folder.is_dir()]
    holding = (own for own in finders if any(own.holds(name) for name in some))
    return next(holding, ImageFinder(folders[-1]))


def why_not_found(finder: ImageFinder, name: str) -> str | None:
    several = "several files have this name, so give their folder as data.images"
    return several if name in finder.ambiguous else None


def choose_subset(source: Path, present: Sequence[str], wanted: Sequence[str]) -> str:
    if chosen := next((name for name in wanted if name in present), None):
        return chosen
    raise InputError(
        f"{source} has no subset {listed(wanted, last='or')}. Its subsets are {listed(present)}. "
        "Name the one to audit in data.subset. Give data.train only if it has a training subset."
    )
