"""What an image can have or lack, sorted in the same way in the audit and the training data."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from auditor.analyses.shared.stand_ins import StandIns
from auditor.analyses.shortcuts.metadata import concealed, propose_values
from auditor.analyses.shortcuts.patterns import find_patterns
from auditor.analyses.shortcuts.presence import split_images
from auditor.analyses.shortcuts.shares import cut_between
from auditor.analyses.shortcuts.thresholds import CLEAR_GAP
from auditor.arrays import Bools, Floats, Ints
from auditor.data.dataset import Dataset
from auditor.instruments.pixels import MEASURES
from auditor.record.data_quality import TraitSource
from auditor.stats.within_classes import centre, class_rows

SMALLEST = 0.1
"""Any two samples differ a little, and a large one shows it. Less than this is not listed."""
_MOST_COMPARED = 100_000
_MEASURE_NAMES = {"marks": "thin bright lines", "compression": "blockiness", "noise": "grain"}


@dataclass(frozen=True)
class Both:
    """Audit images, then training images."""

    audit: Dataset
    train: Dataset

    @cached_property
    def labels(self) -> Ints:
        return np.append(self.audit.labels, self.train.labels)

    @cached_property
    def units(self) -> Ints:
        return np.append(self.audit.units, self.train.units)

    @cached_property
    def in_training(self) -> Bools:
        return np.arange(len(self.labels)) >= len(self.audit)

    @cached_property
    def of_trained_classes(self) -> Bools:
        return np.isin(self.labels, self.train.labels)


@dataclass(frozen=True)
class Trait:
    name: str
    """Empty for a pattern."""
    source: TraitSource
    images: Both
    shown: Bools
    known: Bools
    by_halves: bool = False
    strength: Floats | None = None
    """For a pattern: how far each image is above the cut."""


def compared_sample(train: Dataset) -> Dataset:
    """Digests are in no order that matters, so the first ones are a fair sample."""
    return train.take(np.sort(np.argsort(train.digests, kind="stable")[:_MOST_COMPARED]).tolist())


def class_traits(images: Both, classes: Sequence[str]) -> list[Trait]:
    """The classes that are a large enough share of either set. Of two, one says it all."""
    present, known = np.unique(images.labels).tolist(), np.ones(len(images.labels), dtype=bool)
    sets = images.audit, images.train
    shares = [np.bincount(one.labels, minlength=len(classes)) / len(one) for one in sets]
    return [
        Trait(f"class = {classes[label]}", "class", images, images.labels == label, known)
        for label in present[len(present) == 2 :]
        if max(shares[0][label], shares[1][label]) >= SMALLEST
    ]


def metadata_traits(
    images: Both,
    *,
    classes: Sequence[str],
    unit: str | None,
    ignore: list[str],
    fewest: int,
    stand_ins: StandIns,
) -> tuple[list[Trait], list[str]]:
    """Return the traits, and the columns that give some and that the training data has."""
    # A rarer value cannot make a gap worth listing, and a large set has very many of them.
    sides = [images.train.units[rows] for rows in class_rows(images.train.labels).values()]
    sizes = [len(np.unique(units)) for units in (*sides, images.audit.units)]
    rarest = int(SMALLEST / 2 * min((size for size in sizes if size >= fewest), default=0))
    values, _ = propose_values(
        metadata={
            name: [*images.audit.metadata.get(name, [None] * len(images.audit)), *cells]
            for name, cells in images.train.metadata.items()
            if any(cells)
        },
        labels=images.labels,
        classes=classes,
        units=images.units,
        unit=unit,
        ignore=ignore,
        fewest=max(fewest, rarest),
    )
    values = concealed(values, stand_ins)
    traits = [Trait(v.name, "metadata", images, v.shown, v.shown | v.absent) for v in values]
    return traits, list(dict.fromkeys(value.column for value in values))


def pattern_traits(images: Both, vectors: Floats) -> list[Trait]:
    """Patterns are found, and cut, among the audit images. There a skew in training cannot make
    them a mere part of what a class looks like."""
    known = images.of_trained_classes
    audited = known & ~images.in_training
    own, labels, traits = vectors[audited], images.labels[audited], []
    for scores in find_patterns(own, labels).astype(np.float32) @ vectors.T:
        split = split_images(scores[audited], labels)
        if split.by_presence:
            # A component can fit a thing in one class only. The step between its sides fits all.
            step = centre(split.shown.astype(np.float32), labels) @ own / len(own)
            broad = vectors @ (step / (own @ step).std().clip(1e-9))
            again = split_images(broad[audited], labels)
            scores, split = (broad, again) if again.by_presence else (scores, split)
        if not (split.shown.any() and split.absent.any()):
            continue
        cuts = np.zeros(images.labels.max() + 1)
        for label in np.unique(labels):
            cuts[label] = cut_between(scores[audited], split.shown, split.absent, labels == label)
        above = scores - cuts[images.labels]
        traits.append(Trait("", "patterns", images, above > 0, known, not split.by_presence, above))
    return traits


def pixel_traits(images: Both, measures: Floats) -> list[Trait]:
    """A measure means the same in every class, so one cut serves them all.

    A step too small to see comes from what the images show, and the measure's name would be false.
    """
    known = images.of_trained_classes
    above = measures > np.median(measures[known], axis=0)
    return [
        Trait(f"more {_MEASURE_NAMES.get(name, name)} than the median", "pixels", images, up, known)
        for name, up, values in zip(MEASURES, above.T, measures.T, strict=True)
        if up.any() and values[up].mean() - values[~up].mean() >= CLEAR_GAP * MEASURES[name][1]
    ]
