"""Which traits go with a class in training, and in which the two sets differ."""

from collections.abc import Sequence
from typing import TypeVar

import numpy as np

from auditor.analyses.data_quality.traits import SMALLEST, Trait
from auditor.arrays import Bools, Ints
from auditor.record.base import Estimate
from auditor.record.data_quality import Difference, Link
from auditor.stats.association import correlations
from auditor.stats.intervals import difference_intervals
from auditor.stats.within_classes import centre

ALPHA = 0.05
"""The aim for a list's chance of any entry by luck. benchmarks/data_quality.md measures it."""
MOST_PATTERNS = 2
"""A pattern means nothing without its pictures, so those past this many go last."""
_ALIKE = 0.4
"""Patterns and measures that correlate this much with an entry are listed only as that entry."""

Entry = TypeVar("Entry", Link, Difference)


def find_links(
    traits: Sequence[Trait], *, classes: Sequence[str], fewest: int
) -> list[tuple[Trait, Link]]:
    """Each trait is listed once, with the class that stands out most."""
    found = ((t, _link(t, classes, fewest, ALPHA / len(traits))) for t in traits)
    return _ranked([(t, e) for t, e in found if e])


def find_differences(traits: Sequence[Trait], *, fewest: int) -> list[tuple[Trait, Difference]]:
    found = ((trait, _difference(trait, fewest, ALPHA / len(traits))) for trait in traits)
    return _ranked([(trait, entry) for trait, entry in found if entry])


def _difference(trait: Trait, fewest: int, alpha: float) -> Difference | None:
    images, known = trait.images, trait.known
    if _shares(trait, images.in_training, known, fewest) is None:
        return None
    # The sample of pictures has its own mix of classes, so those are compared class by class.
    strata = images.labels * (trait.source in ("patterns", "pixels"))
    cells, size = (2 * strata + images.in_training)[known], 2 * strata.max() + 2
    counts, having = (
        np.bincount(cells, w, size).reshape(-1, 2) for w in (None, trait.shown[known])
    )
    weights = counts.prod(axis=1) / counts.sum(axis=1).clip(1)
    audit, train = np.average(having / counts.clip(1), axis=0, weights=weights).tolist()
    if abs(train - audit) < SMALLEST:
        return None
    usual, strict = _intervals(trait, images.in_training, known, alpha, strata)
    if abs(train - audit) <= _margin(strict):
        return None
    return Difference(
        concept=trait.name, source=trait.source, train=train, audit=audit, difference=usual
    )


def _link(trait: Trait, classes: Sequence[str], fewest: int, alpha: float) -> Link | None:
    images = trait.images
    training, audited = trait.known & images.in_training, trait.known & ~images.in_training
    ranked = _classes_by_gap(trait.shown[training], images.labels[training], fewest)
    sides = ((label, _shares(trait, images.labels == label, training, fewest)) for label in ranked)
    label, train = next((pair for pair in sides if pair[1]), (0, None))
    if train is None:
        return None
    members, present = images.labels == label, np.count_nonzero(np.bincount(images.train.labels))
    alpha /= present if present > 2 else 1
    usual, strict = _intervals(trait, members, training, alpha)
    margin = _margin(strict)
    if trait.source == "patterns":  # Each class's cut comes from the audit, and has its own luck.
        assert trait.strength is not None
        # A pattern spreads wider on the images that it was fitted to, and so does that luck.
        here, there = (centre(trait.strength[r], images.labels[r]) for r in (audited, training))
        wider = max(1.0, float(here.std() / max(there.std(), 1e-9)))
        margin = np.hypot(margin, wider * _margin(_intervals(trait, members, audited, alpha)[1]))
    if abs(train[0] - train[1]) <= margin:
        return None
    return Link(
        concept=trait.name,
        source=trait.source,
        class_=classes[label],
        train=train,
        audit=_shares(trait, members, audited, fewest),
        difference=usual,
        by_halves=trait.by_halves,
    )


def _classes_by_gap(shown: Bools, labels: Ints, fewest: int) -> list[int]:
    """Those whose share is far enough from the others', the surest first. Of two that mirror each
    other, the one that has the trait leads."""
    sizes, having = np.bincount(labels), np.bincount(labels, shown)
    rest = len(labels) - sizes
    gaps = having / np.maximum(sizes, 1) - (shown.sum() - having) / np.maximum(rest, 1)
    order = np.lexsort((-gaps, -(np.abs(gaps) * np.sqrt(sizes * rest)).round(6)))
    far_enough = (np.abs(gaps) >= SMALLEST) & (np.minimum(sizes, rest) >= fewest)
    return list(order[far_enough[order]].tolist())


def _shares(trait: Trait, side: Bools, among: Bools, fewest: int) -> tuple[float, float] | None:
    first, second = side & among, ~side & among
    if any(len(np.unique(trait.images.units[rows])) < fewest for rows in (first, second)):
        return None
    return float(trait.shown[first].mean()), float(trait.shown[second].mean())


def _intervals(
    trait: Trait, side: Bools, among: Bools, alpha: float, strata: Ints | None = None
) -> list[Estimate]:
    """The 95% interval of the difference in shares, and the one that allows for all the tries."""
    return difference_intervals(
        hits=trait.shown[among],
        present=side[among],
        strata=np.zeros(among.sum(), dtype=np.int64) if strata is None else strata[among],
        units=trait.images.units[among],
        levels=[0.95, 1 - alpha],
    )


def _margin(estimate: Estimate) -> float:
    """On the side of zero."""
    value, low, high = estimate.value, estimate.low, estimate.high
    if value is None or low is None or high is None:
        return 1.0
    return value - low if value > 0 else high - value


def _ranked(found: list[tuple[Trait, Entry]]) -> list[tuple[Trait, Entry]]:
    """Metadata is the best name for a thing, so it leads, and no rougher trait repeats it."""
    sources = ("class", "metadata", "patterns", "pixels")
    found.sort(key=lambda e: (sources.index(e[0].source), -abs(e[1].difference.value or 0)))
    kept: list[tuple[Trait, Entry]] = []
    for trait, entry in found:
        if trait.source in sources[:2] or not any(_alike(trait, other) for other, _ in kept):
            kept.append((trait, entry))
    spare = [id(trait) for trait, _ in kept if trait.source == "patterns"][MOST_PATTERNS:]
    return sorted(kept, key=lambda pair: id(pair[0]) in spare)


def _alike(trait: Trait, other: Trait) -> bool:
    """Within the classes of the audit images, which all traits share."""
    labels = trait.images.audit.labels
    rows = np.flatnonzero(trait.known[: len(labels)] & other.known[: len(labels)])
    first, second = (centre(t.shown[rows].astype(float), labels[rows]) for t in (trait, other))
    return bool(abs(correlations(first, second)) >= _ALIKE)
