"""Feeds the data's examination from the audit, and says what could not be examined."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from auditor.analyses.data_quality.comparisons import (
    MOST_PATTERNS,
    find_differences,
    find_links,
)
from auditor.analyses.data_quality.description import conflicting_rows, describe
from auditor.analyses.data_quality.suggestions import (
    ODD_DISTANCE,
    WRONG_ODDS,
    doubt_labels,
    oddness,
)
from auditor.analyses.data_quality.traits import (
    Both,
    Trait,
    class_traits,
    compared_sample,
    metadata_traits,
    pattern_traits,
    pixel_traits,
)
from auditor.analyses.data_quality.with_objects import NO_TRAINING_DATA, examine_objects
from auditor.analyses.interface import Analysis, Result
from auditor.analyses.shared.appearance import Appearance
from auditor.analyses.shared.gallery import Gallery
from auditor.analyses.shared.stand_ins import StandIns
from auditor.analyses.shortcuts.shares import training_sample
from auditor.analyses.shortcuts.thresholds import HANDFUL
from auditor.arrays import Floats, Ints
from auditor.data.dataset import Dataset
from auditor.instruments.images import ImageFile, files_of
from auditor.record.data_quality import DataQuality, Split, Suggestions
from auditor.record.evidence import DataEvidence, Noted
from auditor.record.phrases import names
from auditor.spec.schema import Spec
from auditor.stats.sampling import in_turn
from auditor.stats.within_classes import class_rows
from auditor.tasks.interface import Problem

_MOST_SCORED, _MOST_CLASSES = 180, 6
"""Of the training data. The scorer is slow, and more would add over a tenth to a small audit."""
_PICTURES = 6
_AGREES = 2 / 3
"""Where the scorer agrees with less of a class, its silence about a label means little."""


class Looks(NamedTuple):
    """What the scorer and the pixel measures make of the audit images, then of the sample."""

    sample: Dataset
    vectors: Floats
    measures: Floats


def run(
    problem: Problem, spec: Spec, appearance: Appearance, stand_ins: StandIns, gallery: Gallery
) -> Result:
    data, looks = problem.data, None
    if spec.wants("shortcuts"):  # Nothing else needs the scorer for every image.
        sample = sample_of(data.audit, data.train, spec.seed)
        vectors, measures = appearance.embeddings, np.empty(0)
        if len(sample):
            vectors = np.vstack([vectors, (trained := appearance.of(sample)).embeddings])
            measures = np.vstack([appearance.measures, trained.measures])
        looks = Looks(sample, vectors, measures)
    record, evidence = examine(
        data.audit,
        data.train,
        looks,
        classes=problem.classes,
        unit=spec.data.unit,
        ignore=spec.data.ignore,
        fewest=spec.groups.min_size,
        stand_ins=stand_ins,
        thumbnail=gallery.thumbnail_of,
    )
    return Result(record={"data_quality": record}, evidence={"data_quality": evidence})


def sample_of(audit: Dataset, train: Dataset | None, seed: int) -> Dataset:
    """The search's own sample, or the start of it, from the largest classes that both sets have."""
    if train is None:
        return audit.take([])
    sizes = Counter(train.labels.tolist())
    shared = sorted(sizes.keys() & _large_classes(audit.labels, audit.units))
    if not (classes := sorted(sorted(shared, key=lambda c: -sizes[c])[:_MOST_CLASSES])):
        return train.take([])
    sample = training_sample(train, classes, seed)
    rows = in_turn(rows=np.arange(len(sample)), by=sample.labels)[:_MOST_SCORED]
    return sample.take(sorted(rows.tolist()))


def examine(
    audit: Dataset,
    train: Dataset | None,
    looks: Looks | None,
    *,
    classes: Sequence[str],
    unit: str | None,
    ignore: list[str],
    fewest: int,
    stand_ins: StandIns,
    thumbnail: Callable[[ImageFile], str],
) -> tuple[DataQuality, DataEvidence]:
    found, shown = dict[str, object](), dict[str, object]()
    notes = _Notes(Both(audit, looks.sample if looks else audit.take([])), classes, thumbnail)
    if train is not None:
        whole = Both(audit, compared_sample(train))
        traits, columns = metadata_traits(
            whole, classes=classes, unit=unit, ignore=ignore, fewest=fewest, stand_ins=stand_ins
        )
        if looks and len(looks.sample):
            traits += pattern_traits(notes.images, looks.vectors)
            traits += pixel_traits(notes.images, looks.measures)
        links = find_links(traits, classes=classes, fewest=fewest)
        differences = find_differences([*class_traits(whole, classes), *traits], fewest=fewest)
        lists = [[t for t, _ in each if t.source == "patterns"] for each in (links, differences)]
        pictured = {id(t): t for each in lists for t in each[:MOST_PATTERNS]}
        patterns = pictured | {id(t): t for each in lists for t in each}
        called = {key: f"unnamed pattern {chr(ord('A') + n)}" for n, key in enumerate(patterns)}
        for key, entries in (("links", links), ("differences", differences)):
            found[key] = [
                entry.model_copy(update={"concept": called.get(id(trait), trait.name)})
                for trait, entry in entries
            ]
        found |= {
            "train": describe(train, classes=classes, fewest=fewest),
            "columns_compared": columns,
            "train_compared": len(whole.train),
            "train_scored": Counter(classes[c] for c in notes.images.train.labels),
        }
        shown["patterns"] = {called[key]: notes.sides(trait) for key, trait in pictured.items()}
        shown["training_conflicts"] = [
            Noted(name=train.names[row], split="train", label=classes[train.labels[row]])
            for row in conflicting_rows(train)
        ]
    if looks:
        for key, summary, noted in _suggest(notes, looks.vectors):
            found[key], shown[key] = summary, noted
    found |= {"min_size": fewest, "audit": describe(audit, classes=classes, fewest=fewest)}
    found["not_assessed"] = list(_gaps(audit, train, looks, done=set(found)))
    return DataQuality.model_validate(found), DataEvidence.model_validate(shown)


@dataclass(frozen=True)
class _Notes:
    """Turns rows of the audit images and the training sample into entries of the annex."""

    images: Both
    classes: Sequence[str]
    thumbnail: Callable[[ImageFile], str]

    def of(self, rows: Ints, suggested: Ints | None = None) -> list[Noted]:
        noted, audit = [], self.images.audit
        for rank, row in enumerate(rows.tolist()):
            data, own = (audit, row) if row < len(audit) else (self.images.train, row - len(audit))
            noted.append(
                Noted(
                    name=data.names[own],
                    split="audit" if data is audit else "train",
                    label=self.classes[data.labels[own]],
                    suggested=None if suggested is None else self.classes[suggested[rank]],
                    file=self.thumbnail(*files_of(data, [own])) if rank < _PICTURES else None,
                )
            )
        return noted

    def sides(self, pattern: Trait) -> tuple[list[Noted], list[Noted]]:
        """From each class in turn, so that the pictures show the pattern and not a class."""
        assert pattern.strength is not None
        ends = []
        for strength in (pattern.strength, -pattern.strength):
            rows = np.flatnonzero(pattern.known & (strength > 0))
            rows = rows[np.argsort(-strength[rows], kind="stable")]
            ends.append(self.of(in_turn(rows=rows, by=self.images.labels)[: _PICTURES // 2]))
        return ends[0], ends[1]

    def counts(self, rows: Ints) -> dict[Split, dict[str, int]]:
        labels, training = self.images.labels[rows], self.images.in_training[rows]
        parts: dict[Split, Ints] = {"audit": labels[~training], "train": labels[training]}
        return {k: Counter(self.classes[c] for c in np.sort(part)) for k, part in parts.items()}


def _suggest(notes: _Notes, vectors: Floats) -> Iterator[tuple[str, Suggestions, list[Noted]]]:
    images = notes.images
    large = _large_classes(images.labels, images.units)
    if not large:
        return
    # In the digests' order, so that sorting the table changes nothing.
    rows = np.argsort([*images.audit.digests, *images.train.digests], kind="stable")
    rows = rows[np.isin(images.labels[rows], large)]
    vectors, labels, units = vectors[rows], images.labels[rows], images.units[rows]
    small = [notes.classes[c] for c in np.setdiff1d(images.labels, large)]
    judged = {split: sum(counts.values()) for split, counts in notes.counts(rows).items()}

    def summary(chosen: Ints, unclear: list[str]) -> Suggestions:
        counts = notes.counts(rows[chosen])
        return Suggestions(judged=judged, suggested=counts, not_judged=small, unclear=unclear)

    wrong: Ints = np.zeros(0, dtype=np.int64)
    if len(large) > 1:
        odds, likeliest = doubt_labels(vectors=vectors, labels=labels, units=units)
        wrong = _past(odds, WRONG_ODDS)
        unclear = [
            notes.classes[label]
            for label, own in class_rows(labels).items()
            if np.mean(likeliest[own] == label) < _AGREES
        ]
        yield "wrong_labels", summary(wrong, unclear), notes.of(rows[wrong], likeliest[wrong])
    odd = _past(oddness(vectors=vectors, labels=labels, units=units), ODD_DISTANCE)
    odd = odd[~np.isin(odd, wrong)]  # Under its right label it may be ordinary.
    yield "odd_images", summary(odd, []), notes.of(rows[odd])


def _past(scores: Floats, limit: float) -> Ints:
    return np.argsort(-scores, kind="stable")[: np.count_nonzero(scores > limit)]


def _large_classes(labels: Ints, units: Ints) -> list[int]:
    return [c for c, rows in class_rows(labels).items() if len(np.unique(units[rows])) >= HANDFUL]


def _gaps(
    audit: Dataset, train: Dataset | None, looks: Looks | None, *, done: set[str]
) -> Iterator[str]:
    few = f"{HANDFUL} independent images"
    if train is None:
        yield NO_TRAINING_DATA
    elif lacking := [k for k in audit.attributes if not any(train.metadata.get(k, ()))]:
        yield f"The training data does not give {names(lacking)}, so its groups are not known."
    if looks is None:
        yield (
            "The audit did not look for patterns, unusual images or wrong labels. It makes those "
            "checks only together with the search for shortcuts (`shortcuts` in `analyses`)."
        )
        return
    if train is not None and len(set(looks.sample.labels.tolist())) < 2:
        yield (
            "This section does not compare patterns in the training data. That needs two classes "
            f"with at least {few} each in the audit data."
        )
    if "odd_images" not in done:
        yield (
            "The audit did not look for unusual images or wrong labels, because no class has "
            f"{few}."
        )
    elif "wrong_labels" not in done:
        yield (
            f"The audit did not look for wrong labels. That needs two classes with at least {few} "
            "each."
        )


# The search's estimate already counts the audit images' vectors, and a training sample's.
ANALYSIS = Analysis(run, needs="whole images", run_once=examine_objects, counts_near_copies=True)
