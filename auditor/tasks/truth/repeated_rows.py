"""Several rows for one image, as boxes and readers give, to one entry."""

import os
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Hashable, Sequence
from dataclasses import replace
from typing import TypeVar

from auditor.data.cells import plain_number, without_blanks
from auditor.data.listing import Entry, Listing
from auditor.errors import InputError
from auditor.spec.schema import Spec
from auditor.spec.text import loose, quoted

Vote = TypeVar("Vote", bound=Hashable)


def rows_by_image(listing: Listing) -> list[list[int]]:
    rows: dict[str | int, list[int]] = defaultdict(list)
    for row, entry in enumerate(listing.entries):
        is_file = entry.path.suffix or not os.path.isdir(entry.path)  # noqa: PTH112
        rows[os.path.normpath(entry.path) if is_file else row].append(row)
    return list(rows.values())


def settle(
    spec: Spec, votes: Sequence[Vote], *, positive: Vote | None, place: Callable[[], str]
) -> Vote | None:
    """Return what holds where rows disagree, or None if that is unknown."""
    if spec.data.repeated is None:
        raise InputError(
            f"{place()} Correct the rows, or say what holds: `data.repeated: majority` takes what "
            "most rows say, `any` takes a label that any row gives, and `unknown` takes nothing."
        )
    if spec.data.repeated == "any":
        return positive
    vote, count = Counter(votes).most_common(1)[0]
    return vote if spec.data.repeated == "majority" and count > len(votes) / 2 else None


def disagreement(listing: Listing, rows: list[int], what: str) -> str:
    first, last = (listing.entries[row] for row in (rows[0], rows[-1]))
    return (
        f"{listing.where(last)}: the rows of {quoted(last.name)}, from line {first.line} on, "
        f"disagree in {what}."
    )


def merge_rows(
    spec: Spec, listing: Listing, images: list[list[int]], *, drop: Collection[str] = ()
) -> Listing:
    """Return the listing with one entry for each image. The caller gives it its label."""
    merged = replace(listing, entries=[_entry(listing, rows) for rows in images], columns={})
    for name, cells in listing.columns.items():
        if name in (*spec.data.attributes, spec.data.unit) or name not in drop:
            merged.columns[name] = [
                cells[rows[0]] if len(rows) == 1 else _cell(spec, listing, name, rows)
                for rows in images
            ]
    return merged


def _entry(listing: Listing, rows: list[int]) -> Entry:
    return min((listing.entries[row] for row in rows), key=lambda e: (bool(e.problem), e.name))


def _cell(spec: Spec, listing: Listing, name: str, rows: list[int]) -> str:
    cells = sorted(listing.columns[name][row] for row in rows)
    stated = [cell for cell, value in zip(cells, without_blanks(cells), strict=True) if value]
    votes = [loose(plain_number(cell)) for cell in stated]
    if len(set(votes)) < 2:
        return next(iter(stated), cells[-1])
    problem = disagreement(listing, rows, quoted(name))
    if name == spec.data.unit:
        raise InputError(f"{problem} An image has one unit, so correct them.")
    if name not in spec.data.attributes:
        return ""
    vote = settle(spec, votes, positive=None, place=lambda: problem)
    return "" if vote is None else stated[votes.index(vote)]
