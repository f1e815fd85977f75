"""How each finding goes with each class in `data.train`, beside how it does in the audit."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from auditor.analyses.audit import Audit
from auditor.analyses.shortcuts.findings import Found
from auditor.analyses.shortcuts.metadata import value_named
from auditor.analyses.shortcuts.patterns import unpacked
from auditor.arrays import Bools, Floats, Ints
from auditor.data.dataset import Dataset
from auditor.instruments.images import files_of
from auditor.instruments.pixels import PROPERTIES, measure_files, property_named, property_scores
from auditor.instruments.reader import Reader
from auditor.instruments.vocabulary import normal_form
from auditor.record.findings import Pattern, Share

# The scorer is slow, and sixty images give a share to within about 12 points.
_PER_CLASS, _MOST_CLASSES = 60, 6


class Scores:
    """Scores any images for what sorted a finding's. Each network runs only if it is needed."""

    def __init__(self, audit: Audit, images: Dataset, reader: Reader | None = None) -> None:
        """With no `reader`, these images set the scale of words."""
        self.images, self._audit, self._reader = images, audit, reader
        self._examples = {normal_form(k): v for k, v in audit.inputs.concept_examples.items()}

    def of(self, pattern: Pattern) -> Floats:
        """High for the images that have it. NaN where metadata does not say."""
        scores: Floats
        if pattern.direction:
            scores = self.embeddings @ unpacked(pattern.direction)
        elif pattern.source != "metadata":
            scores = self.word(pattern.key)
        elif value := value_named(self._audit.stand_ins.reveal(pattern.key), self.images.metadata):
            scores = np.select([value.shown, value.absent], [1.0, -1.0], np.nan)
        else:
            scores = np.full(len(self.images), np.nan)
        return np.asarray(pattern.sign * scores)

    def word(self, word: str) -> Floats:
        if word in self._examples:
            return np.asarray(self.embeddings @ self.reader.examples(self._examples[word]))
        if (measure := property_named(word)) is None:
            return np.asarray(self.embeddings @ self.reader.words([word])[0])
        measured = property_scores(measure_files(files_of(self.images), self._audit.cache))
        return measured[:, PROPERTIES.index(measure)]

    def is_measure(self, word: str) -> bool:
        return word not in self._examples and property_named(word) is not None

    @cached_property
    def embeddings(self) -> Floats:
        return self._audit.instruments.scorer.embed_images(files_of(self.images))

    @cached_property
    def reader(self) -> Reader:
        return self._reader or Reader(self._audit.instruments.scorer, self.embeddings)


def most_scored(train: Dataset | None) -> int:
    if train is None:
        return 0
    counts = np.bincount(train.labels).clip(max=_PER_CLASS)
    return int(np.sort(counts)[-_MOST_CLASSES:].sum())


def with_shares(audit: Audit, found: list[Found]) -> list[Found]:
    """Of many classes, the first findings' are taken, and a finding of another gets no shares."""
    train, own = audit.data.train, Scores(audit, audit.data.audit, audit.reader)
    wanted = [one for one in found if one.finding.status != "cleared"]
    if train is None or not wanted:
        return found
    own.embeddings = audit.embeddings
    present = sorted(np.unique(own.images.labels).tolist(), key=audit.classes.__getitem__)
    ranked = [*(one.class_index for one in wanted), *present]
    classes = sorted([*dict.fromkeys(ranked)][:_MOST_CLASSES])
    sample = Scores(audit, training_sample(train, classes, audit.spec.seed), audit.reader)
    fewest = audit.spec.groups.min_size

    def shares(one: Found) -> list[Share]:
        """The audit's are counted from the finding's sides, and training images are cut alike."""
        pattern, (shown, absent), labels = one.finding.pattern, one.sides, own.images.labels
        assert pattern is not None
        is_exact = pattern.source == "metadata"
        other = Scores(audit, train) if is_exact else sample
        if not len(other.images):
            return []
        here, there = own.of(pattern), other.of(pattern)
        sides = np.select([shown, absent], [1.0, -1.0], np.nan)
        rows = []
        for c in (c for c in classes if (shown | absent)[labels == c].any()):
            cut = 0 if is_exact else cut_between(here, shown, absent, labels == c)
            rows.append(
                Share(
                    class_=audit.classes[c],
                    audit=None if one.split.halves else _share(sides, own.images, c, fewest),
                    train=_share(there - cut, other.images, c, fewest),
                )
            )
        return rows if any(row.train is not None for row in rows) else []

    return [
        replace(one, finding=one.finding.model_copy(update={"shares": shares(one)}))
        if one in wanted and one.class_index in classes
        else one
        for one in found
    ]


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
