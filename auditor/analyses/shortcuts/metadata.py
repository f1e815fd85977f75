"""Candidates from what the tables and the files say about each image."""

import math
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from auditor.analyses.groups.cover import digest_ranks, thirds
from auditor.analyses.shared.column_kinds import Column
from auditor.analyses.shared.stand_ins import StandIns, value_form
from auditor.arrays import Bools, Floats, Ints
from auditor.data.boxes.traits import TRAITS, End
from auditor.data.dataset import Dataset
from auditor.data.images.file_facts import FILE_FACTS, NO_CAMERA
from auditor.data.tables.reader import parse_number
from auditor.record.stand_ins import STAND_IN
from auditor.spec.schema import Spec
from auditor.spec.text import loose
from auditor.stats.within_classes import class_rows
from auditor.tasks.interface import Problem
from auditor.tasks.outcomes import Classified

Cells = Sequence[str | None]

_FEW_NUMBERS = 10
"""Up to so many different numbers are grades or settings, and each is tried beside the cut."""
_FEW_CODES = 30
"""Up to so many whole numbers may be codes, as of sites, so each is tried beside the cut."""
_TRAIT_CUTS = (0.2, 0.5, 0.8)
"""The shares of boxes near which a column of theirs is cut. Often only one end of it fails."""
_ANY = "(any value)"
_YES = {"yes", "y", "true", "t", "1", "+", "present", "positive", "with", "ja", "oui", "si"}
_NO = {"no", "n", "false", "0", "-1", "none", "absent", "negative", "without", NO_CAMERA}
_SIZE = re.compile(r"(\d{1,6}) x (\d{1,6})")
_DAY = re.compile(r"(\d{4})([-/:])(\d\d)\2(\d\d)(?:[ T].*)?")
_FROM = re.compile(r"(\S+)(?: megapixels)? and over")


@dataclass(frozen=True)
class Value:
    name: str
    """`COLUMN = VALUE`."""
    column: str
    text: str
    shown: Bools
    absent: Bools
    """Rows with no value are in neither."""
    ends: tuple[End, ...] = ()
    """For a box's own column: the words for the rows that are shown, then for the others."""


def searched_values(
    problem: Problem, spec: Spec, stand_ins: StandIns, earlier: Iterable[str] = ()
) -> tuple[list[Value], dict[str, str]]:
    """What the search tries, named as the record may name it, and the columns that are left out.

    A numeric column's cut moves as images are added, so `earlier` findings' names are tried too.
    """
    data, settings = problem.cases, spec.data
    traits = {k: v for k, v in data.metadata.items() if data.boxes and k in TRAITS}
    values, left_out = propose_values(
        metadata={k: v for k, v in data.metadata.items() if k not in traits},
        labels=data.labels,
        classes=problem.classes,
        units=data.units,
        unit=settings.unit,
        ignore=settings.ignore,
        fewest=spec.groups.min_size,
        always=data.other_labels,
        answered=problem.answers,
        or_empty=set(data.metadata) - {*data.attributes, *data.other_labels},
    )
    for name, cells in traits.items():
        cuts = [*_trait_values(name, cells, data.units, spec.groups.min_size)]
        values += cuts
        if not cuts:
            left_out[name] = _too_rare(spec.groups.min_size)
    again = [value_named(stand_ins.reveal(name), data.metadata) for name in earlier]
    tried = (value for value in (*again, *values) if value and value.column not in left_out)
    covered = (
        _covered(v, data, spec.groups.min_size) if v.column in data.attributes else v for v in tried
    )
    worded = (_with_ends(value) if value.column in traits else value for value in covered)
    return concealed(worded, stand_ins), left_out


def _trait_values(column: str, cells: Cells, units: Ints, fewest: int) -> Iterator[Value]:
    numbers = _numbers(cells)
    ranked = np.sort(numbers)
    steps = np.flatnonzero(np.diff(ranked)) + 1
    for share in _TRAIT_CUTS if len(steps) else ():
        away = np.abs(steps / len(ranked) - share)
        near = steps[away <= max(away.min(), 1 / 20)]
        above, best = ranked[near[0] - 1], ranked[steps[away.argmin()]]
        cut = _roundest(above=above, up_to=ranked[near[-1]], near=best)
        text = f"{cut:.12g} and over"
        value = Value(f"{column} = {text}", column, text, numbers >= cut, numbers < cut)
        if _is_common(value, units, fewest):
            yield value


def _with_ends(value: Value) -> Value:
    cut = value.text.removesuffix(" and over")
    low, high = (end._replace(clause=end.clause.format(cut)) for end in TRAITS[value.column])
    return replace(value, ends=(high, low))


def _is_common(value: Value, units: Ints, fewest: int) -> bool:
    return min(len(set(units[value.shown])), len(set(units[value.absent]))) >= fewest


def _too_rare(fewest: int) -> str:
    return f"No value is found in {fewest} independent images and missing from {fewest} others."


def _covered(value: Value, data: Dataset, fewest: int) -> Value:
    """With some rows on neither side, or a finding's rates would give a tiny group's result away.

    They are a class's few rows of other groups, and a random few of its largest group. A tiny
    group that is a side on its own stays, since leaving it out could hide a shortcut.
    """
    cells = data.attributes[value.column]
    groups = np.unique([cell or "" for cell in cells], return_inverse=True)[1]
    given = np.array([cell is not None for cell in cells])
    is_side = np.zeros(len(data), dtype=bool)
    for side in (value.shown, value.absent):
        is_side |= side & (len(np.unique(groups[side])) == 1)
    kept = np.ones(len(data), dtype=bool)
    for rows in class_rows(data.labels).values():
        rows = rows[given[rows]]
        holders = np.bincount(np.unique(np.c_[groups[rows], data.units[rows]], axis=0)[:, 0])
        is_tiny = holders[groups[rows]] < fewest
        rare, common = rows[is_tiny & ~is_side[rows]], rows[~is_tiny]
        if len(common) and 0 < len(set(data.units[rare])) < fewest:
            largest = common[groups[common] == np.bincount(groups[common]).argmax()]
            order = digest_ranks([data.digests[row] for row in largest])
            kept[rare] = False
            kept[largest[thirds(np.arange(len(largest)), order=order, most=fewest)[0]]] = False
    return replace(value, shown=value.shown & kept, absent=value.absent & kept)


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
    answered: Classified | None = None,
    or_empty: Collection[str] = (),
) -> tuple[list[Value], dict[str, str]]:
    """Return the candidates, and why each column without one was left out.

    No value that fewer than `fewest` units hold is one. The record takes them `concealed`.
    The columns in `always` are tried whatever they are called. Those in `or_empty` are also tried
    as filled against empty, since a table often marks only the images that have a thing.
    """
    candidates, left_out = [], {}
    # By name, so that where two columns pick the same images, their order chooses nothing.
    for name, cells in sorted(
        metadata.items(), key=lambda item: (item[0] not in always, item[0] in FILE_FACTS, item[0])
    ):
        column = Column(name, cells, labels.tolist(), classes, answered)
        marks = list(_marks(name, cells, labels, fewest)) if name in or_empty else []
        if name not in always and loose(name) in map(loose, ignore):
            left_out[name] = "The audit's settings leave it out, under `data.ignore`."
        elif unit and loose(name) == loose(unit):
            left_out[name] = (
                "It only says which images belong together, such as those of one patient."
            )
        elif name not in always and (reason := column.why_not_tried(or_empty=bool(marks))):
            left_out[name] = reason
        else:
            numbers = None if column.holds_codes else _measurements(cells)
            both = answered is not None and answered.case != "image"
            values = [
                value
                for value in (*_values(name, cells, numbers, labels, fewest, both), *marks)
                if _is_common(value, units, fewest)
            ]
            candidates += values
            if not values:
                left_out[name] = _too_rare(fewest)
    return candidates, left_out


def concealed(values: Iterable[Value], stand_ins: StandIns) -> list[Value]:
    """Under the names that the permanent record may hold, each once."""
    named = {v.name.removesuffix(v.text) + stand_ins.of(v.column, v.text): v for v in values}
    return [replace(value, name=name) for name, value in named.items()]


def value_named(name: str, metadata: Mapping[str, Cells]) -> Value | None:
    """Sort other images as a candidate sorted the audit's. None if they lack its column, or
    if the name has a stand-in that could not be revealed."""
    if STAND_IN.search(name):
        return None
    for at in reversed([found.start() for found in re.finditer(" = ", name)]):
        own, text = name[:at], name[at + 3 :]
        column = own if own in metadata else {loose(c): c for c in metadata}.get(loose(own))
        if column is None or not any(cells := metadata[column]):
            continue
        if text == _ANY:
            return _filled(name, column, cells)
        start = _FROM.fullmatch(text)
        if start and text not in cells and (cut := parse_number(start[1])) is not None:
            numbers = _numbers(cells)
            if not np.isnan(numbers).all():
                return Value(name, column, text, numbers >= cut, numbers < cut)
        return _equal_to(text, name, column, cells)
    return None


def _values(
    column: str, cells: Cells, numbers: Floats | None, labels: Ints, fewest: int, both: bool
) -> Iterator[Value]:
    """Of two values one says all, unless `both` are wanted: no other class can tell its absence."""
    counts = Counter(cell for cell in cells if cell is not None)
    are_sizes = all(map(_SIZE.fullmatch, counts))
    is_graded = numbers is not None and len(np.unique(numbers[~np.isnan(numbers)])) <= _FEW_NUMBERS
    if numbers is not None:
        cut = _cut(numbers, labels)
        text = f"{cut:.12g}{' megapixels' if are_sizes else ''} and over"
        yield Value(f"{column} = {text}", column, text, numbers >= cut, numbers < cut)
    are_codes = len(counts) <= _FEW_CODES and all(map(str.isdecimal, counts))
    if numbers is None or is_graded or are_sizes or are_codes or all(map(_DAY.fullmatch, counts)):
        order = sorted(
            counts, key=lambda v: (v.lower() in _NO, v.lower() not in _YES, value_form(v))
        )
        for text in order[:1] if len(order) == 2 and not both else order:
            if counts[text] >= fewest:
                yield _equal_to(text, f"{column} = {text}", column, cells)


def _marks(column: str, cells: Cells, labels: Ints, fewest: int) -> Iterator[Value]:
    """Not where only some classes have the column, as a box's size: that says the label again."""
    value = _filled(f"{column} = {_ANY}", column, cells)
    filled, every = np.bincount(labels, weights=value.shown), np.bincount(labels)
    if np.minimum(filled, every - filled).sum() >= fewest:
        yield value


def _filled(name: str, column: str, cells: Cells) -> Value:
    given = np.array([cell is not None for cell in cells])
    return Value(name, column, _ANY, given, ~given)


def _equal_to(text: str, name: str, column: str, cells: Cells) -> Value:
    chosen = {cell for cell in set(cells) if cell and value_form(cell) == value_form(text)}
    shown = np.array([cell in chosen for cell in cells], dtype=bool)
    given = np.array([cell is not None for cell in cells])
    return Value(name, column, text, shown, ~shown & given)


def _numbers(cells: Cells) -> Floats:
    """A size counts as its megapixels, a day as a point in its year, and other text as NaN."""

    def number(cell: str) -> float | None:
        if day := _DAY.fullmatch(cell):
            return int(day[1]) + (int(day[3]) - 1 + (int(day[4]) - 1) / 31) / 12
        size = _SIZE.fullmatch(cell)
        return int(size[1]) * int(size[2]) / 1e6 if size else parse_number(cell)

    known = {cell: cell and number(cell) for cell in set(cells)}
    return np.array([known[cell] if cell else None for cell in cells], dtype=float)


def _measurements(cells: Cells) -> Floats | None:
    """Return a column of over three different numbers. A few cells may say `unknown` or `90+`."""
    numbers = _numbers(cells)
    given = numbers[~np.isnan(numbers)]
    mostly = len(given) > sum(cell is not None for cell in cells) / 2
    return numbers if mostly and len(np.unique(given)) > 3 else None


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
