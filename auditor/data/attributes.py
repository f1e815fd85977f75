"""A column's cells to groups."""

import bisect
import re
from collections import Counter
from collections.abc import Sequence

from auditor.data.cells import without_blanks
from auditor.data.listing import Listing
from auditor.data.tables.reader import parse_number
from auditor.errors import InputError
from auditor.record.phrases import counted
from auditor.spec.text import curly, loose, quoted

MAX_GROUPS = 500


def read_groups(
    listings: Sequence[Listing], name: str, edges: list[float] | None, notes: list[str]
) -> list[list[str | None]]:
    """Return each listing's groups. They are read together, so that a group has one name."""
    columns = [without_blanks(listing.columns.get(name, [])) for listing in listings]
    written = Counter(
        cell
        for cell, value in zip(listings[0].columns.get(name, []), columns[0], strict=True)
        if cell and value is None
    )
    for cell, count in written.items():
        notes.append(
            f"In the column {curly(name)}, the audit read {curly(cell)} as a missing value, in "
            f"{counted(count, 'cell')}."
        )
    if edges:
        return [
            _in_ranges(listing, name, column, edges) if column else []
            for listing, column in zip(listings, columns, strict=True)
        ]
    counts = Counter(value for column in columns for value in column if value is not None)
    usual: dict[str, str] = {}
    for value in sorted(counts, key=lambda value: (-counts[value], value)):
        if usual.setdefault(_form(value), value) != value and len(counts) <= MAX_GROUPS:
            notes.append(
                f"In the column {curly(name)}, the audit read {curly(value)} as another spelling "
                f"of {curly(usual[_form(value)])}."
            )
    spelling = {value: usual[_form(value)] for value in counts}
    return [[value and spelling[value] for value in column] for column in columns]


def check_groups(listing: Listing, name: str, groups: list[str | None], *, ranged: bool) -> None:
    """Raise InputError for a column that cannot give groups to compare."""
    present = [group for group in groups if group is not None]
    distinct = set(present)
    place = f"{listing.file_of(name)}: the column {quoted(name)}"
    if not present:
        raise InputError(f"{place} has no values. Fill it in, or take it out of data.attributes.")
    numeric = all(parse_number(group) is not None for group in distinct)
    # Ages in whole years repeat, but still make groups that are each too small to judge.
    scattered = len(distinct) > 20 and len(distinct) > len(present) / (10 if numeric else 2)
    if ranged or not (scattered or len(distinct) > MAX_GROUPS):
        return
    if len(distinct) > len(present) / 2:
        problem = "nearly every value is unique"
    elif scattered:
        problem = "the groups are too small to compare"
    else:
        problem = f"the limit is {MAX_GROUPS} groups"
    fix = (
        f"Put the values into ranges, as in data.ranges: {{{name}: [30, 50, 65]}}."
        if numeric
        else "Put the values into ranges or broader groups, with data.ranges or data.values."
    )
    raise InputError(
        f"{place} has {len(distinct):,} different values in {len(present):,} rows: {problem}. {fix}"
    )


def _form(value: str) -> str:
    return loose(value) if parse_number(value) is None else value


def _in_ranges(
    listing: Listing, name: str, values: list[str | None], edges: list[float]
) -> list[str | None]:
    shown = [f"{edge:.12g}" for edge in edges]
    middle = [f"{shown[n]} to under {shown[n + 1]}" for n in range(len(shown) - 1)]
    names = [f"under {shown[0]}", *middle, f"{shown[-1]} and over"]
    # 1,250 may be a thousand or one. Only another cell, such as 0,5 or 12,75, can settle that.
    with_comma = [value for value in values if value and "," in value]
    settled = any(not re.fullmatch(r"[+-]?[1-9]\d{0,2},\d{3}", value) for value in with_comma)
    groups: list[str | None] = []
    for entry, value in zip(listing.entries, values, strict=True):
        if value is None:
            groups.append(None)
            continue
        number = parse_number(value)
        if number is None or ("," in value and not settled):
            problem = "is not a number" if number is None else "can be read in two ways"
            raise InputError(
                f"{listing.where(entry, name)}, column {quoted(name)}: {quoted(value)} {problem}. "
                "data.ranges needs plain numbers, such as 1250 or 1.25, or empty cells."
            )
        groups.append(names[bisect.bisect_right(edges, number)])
    return groups
