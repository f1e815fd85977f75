"""A table of rates with a row for each class and a column for each group."""

from collections.abc import Iterable
from dataclasses import dataclass, field, fields, replace
from typing import Self, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from auditor.arrays import Bools, Floats, Ints
from auditor.stats.binomial import exact_high, exact_low, margins_for_difference
from auditor.stats.correction import DOWN, UP, Doubt, Labels, correct
from auditor.stats.intervals import joint_margin
from auditor.stats.rates import Cells, Rates

Row = TypeVar("Row", Rates, Doubt)


@dataclass(frozen=True)
class Margins:
    """How far each rate's bounds lie from it, by chance and through doubtful labels."""

    down: Floats
    up: Floats
    normal: Floats
    label_down: Floats
    label_up: Floats


@dataclass(frozen=True)
class GroupRates:
    rates: Rates
    correlations: list[Floats | None]
    """For each row, between its groups; None when they share no unit."""
    doubt: Doubt | None
    _margins: dict[bytes, Margins] = field(default_factory=dict)

    @classmethod
    def measure(cls, outcomes: Iterable[tuple[Bools, Bools]], labels: Labels, units: Ints) -> Self:
        """Measure a row for each outcome, which is the hits and the images that count."""
        named = labels.best >= 0
        cells = Cells(cells=labels.best[named], units=units[named], count=labels.count)
        table, correlations, doubts = [], [], []
        for hits, rows in outcomes:
            rates, correlation = cells.compare(hits[named], rows[named])
            if labels.checked.any():
                value, images, doubt = correct(hits=hits, labels=labels, units=units, rows=rows)
                size = np.maximum(rates.size * images / np.maximum(rates.n, 1), 0.01)
                rates = replace(rates, value=np.where(images > 0, value, rates.value), size=size)
                doubts.append(doubt)
            table.append(rates)
            correlations.append(correlation)
        return cls(_stack(table), correlations, _stack(doubts) if doubts else None)

    @classmethod
    def by_class(
        cls, *, true: Ints, given: Ints, classes: Ints, labels: Labels, units: Ints
    ) -> list[Self]:
        """Measure how often each class is given: to its own images, to the others, and to all."""
        if labels.checked.any() or len(np.unique(units)) < len(units):
            everyone = np.ones(len(true), bool)
            return [
                cls.measure(((given == c, true == c) for c in classes), labels, units),
                cls.measure(((given == c, true != c) for c in classes), labels, units),
                cls.measure(((given == c, everyone) for c in classes), labels, units),
            ]
        # Independent images need only counts, and one pass gives those of all classes.
        named, rows = labels.best >= 0, int(max(true.max(), given.max())) + 1

        def tally(by: Ints, among: Bools) -> Ints:
            cells = by[among].astype(np.int64) * labels.count + labels.best[among]
            return np.bincount(cells, minlength=rows * labels.count).reshape(rows, -1)[classes]

        own, right, said = (
            tally(true, named),
            tally(true, named & (true == given)),
            tally(given, named),
        )
        total = np.broadcast_to(own.sum(axis=0), own.shape)
        return [
            cls(Rates.counted(hits=hits, n=n), [None] * len(classes), None)
            for hits, n in ((right, own), (said - right, total - own), (said, total))
        ]

    def bounds(self, tail: ArrayLike) -> tuple[Floats, Floats]:
        """Return the bounds of each rate by itself."""
        value, size = self.rates.value, self.rates.size
        down = np.hypot(value - exact_low(value, size, tail), self._doubt(DOWN, tail))
        up = np.hypot(exact_high(value, size, tail) - value, self._doubt(UP, tail))
        return np.maximum(value - down, 0), np.minimum(value + up, 1)

    def margins(self, tails: Floats) -> Margins:
        """Return the margins that go into comparisons, given a tail for each row."""
        key, tail = tails.tobytes(), tails[:, None]
        if key not in self._margins:
            value, size = self.rates.value, self.rates.size
            self._margins[key] = Margins(
                *margins_for_difference(value, size, tail),
                label_down=np.minimum(self._doubt(DOWN, tail), value),
                label_up=np.minimum(self._doubt(UP, tail), 1 - value),
            )
        return self._margins[key]

    def pair_terms(self, row: int, groups: Ints, margins: Margins) -> tuple[Floats, Floats, Floats]:
        """Return the terms of the squared lower margin of `a - r * b`, for each pair (a, b).

        They multiply 1, r and r squared. An image that leaves one group may join the other, so the
        margins for doubtful labels add in full.
        """
        down, label_down = margins.down[row, groups, None], margins.label_down[row, groups, None]
        up, label_up = margins.up[row, groups], margins.label_up[row, groups]
        cross = 2 * label_down * label_up
        if (correlation := self.correlations[row]) is not None:
            cross = cross - 2 * correlation[np.ix_(groups, groups)] * down * up
        return down**2 + label_down**2, cross, up**2 + label_up**2

    def pair_margins(self, row: int, groups: Ints, margins: Margins) -> Floats:
        """Return the lower margin of `a - b`, for each pair (a, b)."""
        first, cross, second = self.pair_terms(row, groups, margins)
        normal, shared = margins.normal[row, groups], self.correlations[row]
        correlation = np.zeros(1) if shared is None else shared[np.ix_(groups, groups)]
        least = joint_margin(normal[:, None], normal, correlation)
        return np.asarray(np.sqrt(np.maximum(first + cross + second, least**2)))

    def _doubt(self, direction: int, tail: ArrayLike) -> Floats:
        if self.doubt is None:
            return np.zeros_like(self.rates.value)
        return self.doubt.margin(direction, tail)


def _stack(rows: list[Row]) -> Row:
    return type(rows[0])(*(np.stack([getattr(r, f.name) for r in rows]) for f in fields(rows[0])))
