"""Candidates from what the tables and the files say about each image."""

import math
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from auditor.analyses.column_kinds import Column
from auditor.arrays import Bools, Floats, Ints
from auditor.data.file_facts import NO_CAMERA
from auditor.data.tables import parse_number
from auditor.spec.text import loose

Cells = Sequence[str | None]

_FEW_NUMBERS = 10
"""Up to so many different numbers are grades or settings, and each is a value of its own."""
_YES = {"yes", "y", "true", "t", "1", "+", "present", "positive", "with", "ja", "oui", "si"}
_NO = {"no", "n", "false", "0", "-1", "none", "absent", "negative", "without", NO_CAMERA}
_SIZE = re.compile(r"(\d{1,6}) x (\d{1,6})")
_FROM = re.compile(r"(\S+)(?: megapixels)? and over")


@dataclass(frozen=True)
class Value:
    name: str
    """`COLUMN = VALUE`."""
    column: str
    shown: Bools
    absent: Bools
    """Rows with no value are in neither."""


def propose_values(
    *,
    metadata: Mapping[str, Cells],
    labels: Ints,
    classes: Sequence[str],
    units: Ints,
    unit: str | None,
    ignore: list[str],
    fewest: int,
    always: Sequence[str] = (),
) -> tuple[list[Value], dict[str, str]]:
    """Return the candidates, and why each column without one was left out.

    The record is kept for good, so neither quotes a value that fewer than `fewest` units hold.
    The columns in `always` are tried whatever they are called.
    """
    candidates, left_out = [], {}
    for name, cells in metadata.items():
        column = Column(name, cells, labels.tolist(), classes)
        if name not in always and loose(name) in map(loose, ignore):
            left_out[name] = "The spec lists it in `data.ignore`."
        elif unit and loose(name) == loose(unit):
            left_out[name] = "It is the unit."
        elif name not in always and (reason := column.why_not_tried()):
            left_out[name] = reason
        else:
            numbers = None if column.holds_codes else _measurements(cells)
            values = [
                value
                for value in _values(name, cells, numbers, labels, fewest)
                if min(len(set(units[value.shown])), len(set(units[value.absent]))) >= fewest
            ]
            candidates += values
            if not values:
                left_out[name] = f"No value has {fewest} units with it and {fewest} without."
    return candidates, left_out


def value_named(name: str, metadata: Mapping[str, Cells]) -> Value | None:
    """Sort other images as a candidate sorted the audit's. None if they lack its column."""
    for at in reversed([found.start() for found in re.finditer(" = ", name)]):
        own, text = name[:at], name[at + 3 :]
        column = own if own in metadata else {loose(c): c for c in metadata}.get(loose(own))
        if column is None or not any(cells := metadata[column]):
            continue
        start = _FROM.fullmatch(text)
        if start and text not in cells and (cut := parse_number(start[1])) is not None:
            numbers = _numbers(cells)
            if not np.isnan(numbers).all():
                return Value(name, column, numbers >= cut, numbers < cut)
        return _equal_to(text, name, column, cells)
    return None


def _values(
    column: str, cells: Cells, numbers: Floats | None, labels: Ints, fewest: int
) -> Iterator[Value]:
    counts = Counter(cell for cell in cells if cell is not None)
    are_sizes = all(map(_SIZE.fullmatch, counts))
    if numbers is not None:
        cut = _cut(numbers, labels)
        name = f"{column} = {cut:.12g}{' megapixels' if are_sizes else ''} and over"
        yield Value(name, column, numbers >= cut, numbers < cut)
    if numbers is None or are_sizes:
        order = sorted(counts, key=lambda v: (v.lower() in _NO, v.lower() not in _YES, _form(v)))
        for text in order[:1] if len(order) == 2 else order:
            if counts[text] >= fewest:
                yield _equal_to(text, f"{column} = {text}", column, cells)


def _equal_to(text: str, name: str, column: str, cells: Cells) -> Value:
    chosen = {cell for cell in set(cells) if cell and _form(cell) == _form(text)}
    shown = np.array([cell in chosen for cell in cells], dtype=bool)
    return Value(name, column, shown, ~shown & np.array([cell is not None for cell in cells]))


def _form(value: str) -> str:
    return loose(value) if (number := parse_number(value)) is None else repr(number)


def _numbers(cells: Cells) -> Floats:
    """A size counts as its megapixels, and what is no number as NaN."""

    def number(cell: str) -> float | None:
        size = _SIZE.fullmatch(cell)
        return int(size[1]) * int(size[2]) / 1e6 if size else parse_number(cell)

    known = {cell: cell and number(cell) for cell in set(cells)}
    return np.array([known[cell] if cell else None for cell in cells], dtype=float)


def _measurements(cells: Cells) -> Floats | None:
    """Return a column of many different numbers. A few cells may say `unknown` or `90+`."""
    numbers = _numbers(cells)
    given = numbers[~np.isnan(numbers)]
    mostly = len(given) > sum(cell is not None for cell in cells) / 2
    return numbers if mostly and len(np.unique(given)) > _FEW_NUMBERS else None


def _cut(numbers: Floats, labels: Ints) -> float:
    """A round number near the median. But where a cut leaves every class whole, it is the one:
    any other would make a column that is tied to the class look as though it could be tested."""
    given = ~np.isnan(numbers)
    order = np.argsort(numbers[given], kind="stable")
    ranked, owners = numbers[given][order], labels[given][order]
    steps = np.flatnonzero(np.diff(ranked)) + 1
    last = np.zeros(owners.max() + 1, dtype=int)
    np.maximum.at(last, owners, np.arange(len(owners)))
    between_classes = steps[np.maximum.accumulate(last[owners])[steps - 1] < steps]
    choices = between_classes if len(between_classes) else steps
    best = choices[np.abs(choices - len(ranked) / 2).argmin()]
    near = steps[np.abs(steps / len(ranked) - 1 / 2) <= 1 / 8]
    if len(between_classes) or not len(near):
        near = np.array([best])
    return _roundest(above=ranked[near[0] - 1], up_to=ranked[near[-1]], near=ranked[best])


def _roundest(*, above: float, up_to: float, near: float) -> float:
    largest = math.ceil(math.log10(max(abs(above), abs(up_to))))
    for power in range(largest, largest - 12, -1):
        for step in (10.0**power, 10.0**power / 2):
            around = (float(f"{way(near / step) * step:.12g}") for way in (math.floor, math.ceil))
            if fitting := [cut for cut in around if above < cut <= up_to]:
                return min(fitting, key=lambda cut: abs(cut - near))
    return float(f"{up_to:.12g}")
