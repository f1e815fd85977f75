"""How each finding goes with each class in `data.train`, beside how it does in the audit."""

from collections.abc import Mapping
from functools import cached_property
from typing import NamedTuple

import numpy as np

from auditor.analyses.shared.appearance import Appearance
from auditor.analyses.shared.stand_ins import StandIns
from auditor.analyses.shortcuts.findings import Found
from auditor.analyses.shortcuts.metadata import value_named
from auditor.analyses.shortcuts.patterns import unpacked
from auditor.analyses.shortcuts.probe import Probe
from auditor.analyses.shortcuts.thresholds import NOTABLE, SEPARATES
from auditor.arrays import Bools, Floats, Ints
from auditor.data.dataset import Dataset
from auditor.instruments.images import ImageFile
from auditor.instruments.pixels import PROPERTIES, property_named, property_scores
from auditor.instruments.vocabulary import normal_form
from auditor.record.base import Estimate
from auditor.record.findings import Pattern, Share, Skew
from auditor.spec.schema import Spec
from auditor.stats.intervals import difference_interval
from auditor.tasks.interface import Problem

# The scorer is slow, and sixty images give a share to within about 12 points.
_PER_CLASS, _MOST_CLASSES = 60, 6
# The area under the ROC curve below which a probe does not show a column at all.
_VISIBLE = 0.75


class Sorted(NamedTuple):
    above: Floats
    """Above 0 with the thing, and NaN where unknown. The audit's sides average 1 and -1."""
    is_rough: bool = False
    """So many images are on the wrong side that a skew looks much smaller than it is."""


class Scores:
    """Scores any images for what sorted a finding's."""

    def __init__(
        self, appearance: Appearance, examples: Mapping[str, list[ImageFile]], stand_ins: StandIns
    ) -> None:
        self.appearance, self.images, self._stand_ins = appearance, appearance.images, stand_ins
        self._examples = {normal_form(word): files for word, files in examples.items()}

    @cached_property
    def probe(self) -> Probe:
        return Probe(self.appearance.embeddings, self.images.labels)

    def for_others(self, images: Dataset) -> "Scores":
        return Scores(self.appearance.of(images), self._examples, self._stand_ins)

    def of(self, pattern: Pattern) -> Floats:
        """High for the images that have it. NaN where metadata does not say."""
        scores: Floats
        if pattern.direction:
            scores = self.appearance.embeddings @ unpacked(pattern.direction)
        elif pattern.source != "metadata":
            scores = self.word(pattern.key)
        elif value := value_named(self._stand_ins.reveal(pattern.key), self.images.metadata):
            scores = np.select([value.shown, value.absent], [1.0, -1.0], np.nan)
        else:
            scores = np.full(len(self.images), np.nan)
        return np.asarray(pattern.sign * scores)

    def has_column(self, pattern: Pattern) -> bool:
        return pattern.source == "metadata" and not np.isnan(self.of(pattern)).all()

    def word(self, word: str) -> Floats:
        if word in self._examples:
            return np.asarray(
                self.appearance.embeddings @ self.appearance.reader.examples(self._examples[word])
            )
        if (measure := property_named(word)) is None:
            return np.asarray(self.appearance.embeddings @ self.appearance.reader.words([word])[0])
        measured = property_scores(self.appearance.measures)
        return measured[:, PROPERTIES.index(measure)]

    def is_measure(self, word: str) -> bool:
        return word not in self._examples and property_named(word) is not None


def most_scored(train: Dataset | None) -> int:
    if train is None:
        return 0
    counts = np.bincount(train.labels).clip(max=_PER_CLASS)
    return int(np.sort(counts)[-_MOST_CLASSES:].sum())


def with_shares(problem: Problem, spec: Spec, own: Scores, found: list[Found]) -> list[Found]:
    """Of many classes, the first findings' are taken, and a finding of another gets no shares."""
    train = problem.data.train
    wanted = [one for one in found if one.finding.status != "cleared"]
    if train is None or not wanted:
        return found
    present = sorted(np.unique(own.images.labels).tolist(), key=problem.classes.__getitem__)
    ranked = [*(one.class_index for one in wanted), *present]
    classes = sorted([*dict.fromkeys(ranked)][:_MOST_CLASSES])
    sample = own.for_others(training_sample(train, classes, spec.seed))
    whole, fewest = own.for_others(train), spec.groups.min_size

    def counted(one: Found) -> Found:
        """The audit's shares are counted from the finding's sides."""
        pattern, (shown, absent), labels = one.finding.pattern, one.sides, own.images.labels
        assert pattern is not None
        other = whole if whole.has_column(pattern) else sample
        if not len(other.images):
            return one
        there = sort_alike(own, pattern, *one.sides_by_one_cut, other)
        here = np.select([shown, absent], [1.0, -1.0], np.nan)
        shares = [
            Share(
                class_=problem.classes[c],
                audit=None if one.split.halves else _share(here, own.images, c, fewest),
                train=None if there.is_rough else _share(there.above, other.images, c, fewest),
            )
            for c in classes
            if (shown | absent)[labels == c].any()
        ]
        update = {
            "shares": shares if any(row.train is not None for row in shares) else [],
            "skew": _skew(there, other.images, one.class_index, model_labelled=other is sample),
        }
        return one.with_fields(update)

    return [counted(one) if one in wanted and one.class_index in classes else one for one in found]


def sort_alike(own: Scores, pattern: Pattern, shown: Bools, absent: Bools, other: Scores) -> Sorted:
    """Sort other images as the audit's were. The audit's shares and `mitigate` both use this.

    A probe that is fitted on the audit's two sides sees more of a thing than one word or pattern
    does. It also stands in for a column that the other images lack.
    """
    if other.has_column(pattern):
        return Sorted(other.of(pattern))
    unknown = Sorted(np.full(len(other.images), np.nan))
    if not (shown.any() and absent.any()):
        return unknown
    is_column = pattern.source == "metadata"
    is_measure = not (is_column or pattern.direction) and own.is_measure(pattern.key)
    direction = None if is_measure else own.probe.direction(shown, absent)
    area = own.probe.separation(shown, absent, own.images.units) if is_column else 1.0
    if is_column and (direction is None or area < _VISIBLE):
        return unknown
    here, there = (
        each.of(pattern) if direction is None else each.appearance.embeddings @ direction
        for each in (own, other)
    )
    # A class is cut where its audit images are parted in the finding's proportion.
    labels, size = own.images.labels, max(own.images.labels.max(), other.images.labels.max()) + 1
    cuts = np.full(size, cut_between(here, shown, absent, np.zeros_like(shown)))
    for label in np.intersect1d(labels[shown], labels[absent]):
        rows = (labels == label) & (shown | absent)
        cuts[label] = np.quantile(here[rows], absent[rows].mean(), method="hazen")
    here, there = here - cuts[labels], there - cuts[other.images.labels]
    usual = np.where(there > 0, here[shown].mean(), -here[absent].mean())
    return Sorted(there / usual.clip(1e-9), is_rough=area < SEPARATES)


def _skew(there: Sorted, images: Dataset, label: int, *, model_labelled: bool) -> Skew:
    above = there.above
    known = ~np.isnan(above)
    difference = Estimate.undefined("The audit could not tell which training images have it.")
    if len(np.unique(images.labels[known] == label)) == 2:
        difference = difference_interval(
            hits=above[known] > 0,
            present=images.labels[known] == label,
            strata=np.zeros(known.sum(), dtype=np.int64),
            units=images.units[known],
        )
    is_skewed = (difference.low or 0) > 0 and (difference.value or 0) >= NOTABLE
    is_even = difference.high is not None and difference.high < 2 * NOTABLE
    answer = "yes" if is_skewed else "no" if is_even and not there.is_rough else "unknown"
    return Skew(answer=answer, difference=difference, model_labelled=model_labelled)


def training_sample(train: Dataset, classes: list[int], seed: int) -> Dataset:
    # From the digests' order, so that sorting the table changes nothing.
    order: Ints = np.random.default_rng(seed).permutation(np.argsort(train.digests, kind="stable"))
    rows = [order[train.labels[order] == c][:_PER_CLASS] for c in classes]
    return train.take(np.concatenate(rows).tolist())


def cut_between(scores: Floats, shown: Bools, absent: Bools, in_class: Bools) -> float:
    """Where the finding parted this class's images or, if it did not, midway between its sides."""
    if (shown & in_class).any() and (absent & in_class).any():
        return float(scores[shown & in_class].min() + scores[absent & in_class].max()) / 2
    return float(np.median(scores[shown]) + np.median(scores[absent])) / 2


def _share(above: Floats, images: Dataset, label: int, fewest: int) -> float | None:
    rows = (images.labels == label) & ~np.isnan(above)
    return float((above[rows] > 0).mean()) if len(set(images.units[rows])) >= fewest else None
