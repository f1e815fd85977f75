"""Gathers TCAV's concept sets from the audit's images, and finds what else they differ in."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
from scipy.stats import fisher_exact

from auditor.arrays import Bools, Floats, Ints
from auditor.stats.sampling import in_turn

_CONFOUNDING_GAP = 0.2
_ALPHA = 0.05


@dataclass(frozen=True)
class Confound:
    value: int
    among_examples: float
    among_others: float


def set_aside(*, order: Ints, cells: Ints, units: Ints) -> Bools:
    """Mark about two thirds of each cell as possible examples. A unit is never divided."""
    sizes = Counter(units.tolist())
    lead: Counter[int] = Counter()
    chosen: dict[int, bool] = {}
    for row in order.tolist():
        unit, cell = int(units[row]), int(cells[row])
        if unit not in chosen:
            chosen[unit] = lead[cell] > 0
            lead[cell] += -sizes[unit] if chosen[unit] else 2 * sizes[unit]
    return np.isin(units, [unit for unit, aside in chosen.items() if aside])


def gather_examples(
    *, rows: Ints, labels: Ints, groups: Ints, wanted: list[int], most: int, fewest: int
) -> dict[int, Ints]:
    """Return each group's examples, with the same mix of classes in all.

    Where the groups share too few classes for that, each takes what it has.
    """
    own = {group: in_turn(rows=rows[groups[rows] == group], by=labels) for group in wanted}
    counts = [np.bincount(labels[found], minlength=labels.max() + 1) for found in own.values()]
    shared = np.min(counts, axis=0)
    if shared.sum() < fewest:
        return {group: found[:most] for group, found in own.items()}
    slots = np.repeat(np.arange(len(shared)), shared)
    quota = np.bincount(slots[in_turn(rows=np.arange(len(slots)), by=slots)[:most]])
    return {
        group: np.concatenate([found[labels[found] == c][:n] for c, n in enumerate(quota)])
        for group, found in own.items()
    }


def find_confound(*, examples: Ints, others: Ints) -> Confound | None:
    """Return the value that is most over-represented among the examples, if any clearly is.

    Each array holds its images' class, or their group of another attribute; negative if unknown.
    """
    examples, others = examples[examples >= 0], others[others >= 0]
    if not (len(examples) and len(others)):
        return None
    size = max(examples.max(), others.max()) + 1
    here, there = (np.bincount(side, minlength=size) for side in (examples, others))
    gaps = here / len(examples) - there / len(others)
    top = int(gaps.argmax())
    table = [[here[top], len(examples) - here[top]], [there[top], len(others) - there[top]]]
    tried = np.count_nonzero(here + there)
    if gaps[top] < _CONFOUNDING_GAP or fisher_exact(table, "greater").pvalue * tried > _ALPHA:
        return None
    return Confound(top, here[top] / len(examples), there[top] / len(others))


def nearest_value(*, vectors: Floats, known: Floats, values: Ints) -> Ints:
    """Label each vector with the value whose `known` vectors have the nearest mean."""
    present = np.unique(values[values >= 0])
    if not len(present):
        return np.full(len(vectors), -1)
    means = np.stack([known[values == value].mean(axis=0) for value in present])
    return np.asarray(present[(vectors @ means.T - (means**2).sum(axis=1) / 2).argmax(axis=1)])
