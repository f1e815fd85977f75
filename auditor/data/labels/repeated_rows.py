"""Several rows for one image, as boxes and readers give, to one entry."""

import os
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Hashable, Sequence
from dataclasses import replace
from functools import cache
from typing import TypeVar

from auditor.data.attributes import without_blanks
from auditor.data.labels.cells import mark_of, says_no_label
from auditor.data.labels.class_names import ClassMatcher, plain_number
from auditor.data.listing import Entry, Listing
from auditor.data.tables.data_table import codes_for
from auditor.errors import InputError
from auditor.spec.schema import Spec
from auditor.spec.text import listed, loose, quoted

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


def by_single_label(spec: Spec, listing: Listing, classes: list[str] | None) -> Listing:
    """Without `classes`, rows that disagree cannot be told from two names of a class."""
    images = rows_by_image(listing)
    if len(images) == len(listing.entries):
        return listing
    merged, find = merge_rows(spec, listing, images), cache(ClassMatcher(classes or []).find)
    for number, rows in enumerate(images):
        labels = sorted(label for row in rows if (label := listing.entries[row].label))
        # A label that fits no class is kept, so that it is refused by name.
        odd = [label for label in labels if find(label) is None and without_blanks([label])[0]]
        votes = [classes[n] for label in labels if classes and (n := find(label)) is not None]
        entry = replace(merged.entries[number], label=next(iter(odd or votes), ""))
        if not odd and len(set(votes)) > 1:
            entry = _settled(spec, listing, rows, votes, entry)
        elif not odd and votes:
            entry = replace(entry, label=next(x for x in labels if find(x) is not None))
        merged.entries[number] = entry
    return merged


def _settled(
    spec: Spec, listing: Listing, rows: list[int], votes: list[str], entry: Entry
) -> Entry:
    problem = disagreement(listing, rows, f"the label, which is {listed(sorted(set(votes)))}")
    positive = _positive(spec, set(votes))
    if spec.data.repeated == "any" and positive is None:
        raise InputError(
            f"{problem} `data.repeated: any` needs to know which class wins. Name it, as in "
            "model.decision: {positive: CLASS, threshold: 0.5}, or use `majority` or `unknown`."
        )
    hint = " If the model scores each label on its own, set `model.task: multi-label`."
    label = settle(spec, votes, positive=positive, place=lambda: problem + hint)
    if label is None:
        return replace(entry, label="", problem="its rows disagree on the label")
    return replace(entry, label=label)


def _positive(spec: Spec, classes: set[str]) -> str | None:
    """The class that the spec calls positive, or the only one whose name or code is no `no`."""
    if spec.model.decision and spec.model.decision.positive in classes:
        return spec.model.decision.positive
    codes = codes_for(spec, "label", spec.data.columns.label or "label")
    zero = {loose(name) for code, name in codes.items() if mark_of(code) == 0 and len(codes) == 2}
    negative = {name for name in classes if says_no_label(name) or mark_of(name) == 0}
    left = classes - (negative or {name for name in classes if loose(name) in zero})
    return left.pop() if len(left) == 1 else None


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
