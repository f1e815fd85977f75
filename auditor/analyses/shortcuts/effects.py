"""How much more often a class is predicted with a concept than without it."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from auditor.analyses.shortcuts.presence import Split
from auditor.analyses.shortcuts.thresholds import FEWEST_UNITS, NEGLIGIBLE
from auditor.arrays import Ints
from auditor.record.base import Estimate
from auditor.record.findings import Comparison
from auditor.stats.differences import differences
from auditor.stats.intervals import bounded, renumber
from auditor.tasks.outcomes import Outcomes

UNVARIED = "Nearly all of a class's images have it, or nearly none, so there is nothing to compare."
_PARTLY_VARIED = (
    "In some classes nearly all images have it or nearly none, so the difference there could be "
    "of any size."
)
_TOO_FEW = "Where the answers differ most, too few images have it or lack it to give a figure."


@dataclass(frozen=True)
class Effect:
    estimate: Estimate
    comparisons: list[Comparison]

    @property
    def complete(self) -> bool:
        return all(c.difference.value is not None for c in self.comparisons)

    @property
    def size(self) -> float:
        """The estimate or, where too few images give none, the largest difference in them."""
        if self.estimate.value is not None:
            return self.estimate.value
        return max(map(_seen, self.comparisons), default=0.0)

    @property
    def low(self) -> float:
        return -1.0 if self.estimate.low is None else self.estimate.low

    @property
    def high(self) -> float:
        return 1.0 if self.estimate.high is None else self.estimate.high

    def up_to(self, high: float, reason: str) -> "Effect":
        """With an upper end that its own comparisons do not give, and the reason for that."""
        if self.estimate.value is None or high <= self.high + 1e-9:
            return self
        update = {"high": high, "reason": reason}
        return replace(self, estimate=self.estimate.model_copy(update=update))


class Raised(NamedTuple):
    """The class that one side of a split raises."""

    class_index: int
    effect: Effect
    lacking: bool
    """Whether that side is the one without the thing."""
    others: list[int]
    """More classes that it is shown to raise."""


UNMEASURABLE = Effect(Estimate.undefined(UNVARIED), [])


def measure_effect(
    *, split: Split, class_index: int, outcomes: Outcomes, within: Ints | None = None
) -> Effect:
    return effects_on(split, np.array([class_index]), outcomes, within=within)[class_index]


def effects_on(
    split: Split, classes: Ints, outcomes: Outcomes, *, rivals: int = 1, within: Ints | None = None
) -> dict[int, Effect]:
    """For each class, the larger of two comparisons: among its own images, and among the others.

    The largest of several lower bounds is too high too often, so that side is widened for the two
    comparisons, and for the `rivals` among which the caller will pick the largest.
    `within` parts each class further, so that only images with the same value are compared.
    """
    return _both_ways(split, classes, outcomes, rivals, within)[0]


def _both_ways(
    split: Split, classes: Ints, outcomes: Outcomes, rivals: int = 1, within: Ints | None = None
) -> list[dict[int, Effect]]:
    """The effects of the shown side, then those of the absent side, from one count."""
    cells = outcomes.labels if within is None else outcomes.labels * (within.max() + 1) + within
    rows = np.flatnonzero((split.shown | split.absent) & split.varies(cells))
    labels, said, units = (t[rows] for t in (outcomes.labels, outcomes.predictions, outcomes.units))
    shown, strata = split.shown[rows], renumber(cells[rows])
    size = max(len(outcomes.class_units), classes.max() + 1)
    rivals *= 1 if outcomes.is_one_sided else 2

    # Comparisons are numbered: each class among its own images, then each among the others.
    images = [_own_and_others(labels[side], classes, size) for side in (shown, ~shown)]
    fewest = np.minimum(*(_units(labels[s], units[s], classes, size) for s in (shown, ~shown)))
    exists, filled = _own_and_others(outcomes.labels, classes, size) > 0, np.flatnonzero(fewest)
    figures: list[dict[int, list[float]]] = [{}, {}]
    if len(filled):
        own = np.zeros((strata.max() + 1, size), dtype=bool)
        own[strata, labels] = True
        column = np.full(2 * size, -1)
        column[np.append(classes, size + classes)[filled]] = np.arange(len(filled))
        found = differences(
            hit_in=column[said + size * (said != labels)],
            counted=np.hstack([own[:, classes], ~own[:, classes]])[:, filled],
            present=shown,
            strata=strata,
            units=units,
            levels=(0.95, 1 - 0.05 / rivals),
        )
        tables = (
            np.vstack([found.rates, found.highs[0], found.lows]),
            np.vstack([found.rates[::-1], -found.lows[0], -found.highs]),
        )
        figures = [dict(zip(filled.tolist(), t.T.tolist(), strict=True)) for t in tables]

    def compare(side: int, number: int) -> tuple[Comparison, float]:
        """With the widened lower bound."""
        rate_with = rate_without = None
        difference, wider = UNMEASURABLE.estimate, -1.0
        if number in figures[side]:
            rate_with, rate_without, high, *lows = figures[side][number]
            if fewest[number] >= FEWEST_UNITS:
                difference = bounded(rate_with - rate_without, lows[0], high, floor=-1.0)
                wider = lows[1]
        comparison = Comparison(
            among="own" if number < len(classes) else "others",
            n_with=int(images[side][number]),
            n_without=int(images[1 - side][number]),
            rate_with=rate_with,
            rate_without=rate_without,
            difference=difference,
        )
        return comparison, wider

    return [
        {
            index: _larger([compare(side, n) for n in (at, len(classes) + at) if exists[n]])
            for at, index in enumerate(classes.tolist())
        }
        for side in (0, 1)
    ]


def largest_effect(effects: dict[int, Effect], least: float = NEGLIGIBLE) -> tuple[int, Effect]:
    """The class that is most surely raised by more than `least` or, if none is, raised most."""
    return max(effects.items(), key=lambda item: (max(item[1].low, least), item[1].size))


def raised_by(split: Split, classes: Ints, outcomes: Outcomes, least: float) -> Raised:
    """Its interval reaches as high as any class's on either side, so none is cleared unseen."""
    effects = _both_ways(split, classes, outcomes)
    (_, usual), (_, without) = largest = [largest_effect(side, least) for side in effects]
    # What one class gains the others lose, so an absence must be the clearly larger effect.
    lacking = without.low > usual.size or usual.size <= least < without.size
    if outcomes.is_one_sided:  # Only the failure is told, so it is the side with more of those.
        lacking = without.size > usual.size
    index, effect = largest[lacking]
    rivals = [e for side in effects for e in side.values() if e.size > 0]
    reach = max(rival.high for rival in (effect, usual, without, *rivals))
    reason = (
        "The interval also covers a possibly larger difference for another class, or in the other "
        "direction."
    )
    others = [c for c, own in effects[lacking].items() if c != index and own.low > least]
    return Raised(index, effect.up_to(reach, reason), lacking, others)


def _seen(comparison: Comparison) -> float:
    return (comparison.rate_with or 0.0) - (comparison.rate_without or 0.0)


def _larger(compared: list[tuple[Comparison, float]]) -> Effect:
    comparisons = [comparison for comparison, _ in compared]
    known = [c.difference for c in comparisons if c.difference.value is not None]
    if not known:
        return Effect(Estimate.undefined(UNVARIED), comparisons)
    value, high = max(d.value or 0.0 for d in known), max(d.high or 0.0 for d in known)
    effect = Effect(bounded(value, max(low for _, low in compared), high, floor=-1.0), comparisons)
    unmeasured = [abs(_seen(c)) for c in comparisons if c.difference.value is None]
    if effect.low <= NEGLIGIBLE and max(unmeasured, default=0) > max(abs(value), NEGLIGIBLE):
        return Effect(Estimate.undefined(_TOO_FEW), comparisons)
    return effect.up_to(1.0, _PARTLY_VARIED) if unmeasured else effect


def _own_and_others(labels: Ints, classes: Ints, size: int) -> Ints:
    own = np.bincount(labels, minlength=size)[classes]
    return np.append(own, len(labels) - own)


def _units(labels: Ints, units: Ints, classes: Ints, size: int) -> Ints:
    """How many units each comparison has. One that spans classes is among the others for all."""
    pairs = np.unique(renumber(units).astype(np.int64) * size + labels, return_counts=True)[0]
    unit, label = np.divmod(pairs, size)
    spans = np.bincount(unit)
    own, only = (np.bincount(c, minlength=size)[classes] for c in (label, label[spans[unit] == 1]))
    return np.append(own, len(spans) - only)
