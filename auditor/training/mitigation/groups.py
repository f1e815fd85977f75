"""Model-labelled groups: each class's images, parted by whether they show a concept."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations

import numpy as np

from auditor.analyses.audit import Audit
from auditor.analyses.shortcuts.thresholds import KINDRED
from auditor.arrays import Bools, Floats, Ints
from auditor.data.dataset import Dataset
from auditor.instruments.images import files_of
from auditor.instruments.pixels import PROPERTIES, measure_files, property_scores
from auditor.instruments.reader import Reader
from auditor.instruments.vocabulary import normal_form
from auditor.stats.association import correlations
from auditor.training.mitigation.sorting import (
    FITS,
    FITS_LEAST,
    FITS_OTHER,
    chance_shown,
    clearly_in,
    keyword_fit,
)
from auditor.training.mitigation.targets import Target

FEWEST_IN_GROUP = 3
_SURE = 0.8
_IMAGES_TO_COLLECT = 50
_FIT_NAMES = {FITS: "aligned", FITS_LEAST: "weak", FITS_OTHER: "conflicting"}
_PROPERTY_COLUMNS = {word: i for i, p in enumerate(PROPERTIES) for word in (p.name, *p.synonyms)}


@dataclass(frozen=True, eq=False)
class Labelling:
    name: str
    values: list[str]
    """Each image's group within its class. Empty where the scorer is unsure."""
    missing: list[str]
    """For each needed group that has next to no images, a sentence on what to collect."""
    against: list[str]
    """Each class, with its words."""
    keyword_scores: Floats | None = None
    """Images by classes: how well each class's keywords fit."""

    def groups(self, labels: Ints) -> Iterator[tuple[int, str, Bools]]:
        """Yield each class's groups that are large enough to train on."""
        values = np.array(self.values)
        for label in np.unique(labels).tolist():
            for value in sorted(set(values[labels == label].tolist()) - {""}):
                if (members := (labels == label) & (values == value)).sum() >= FEWEST_IN_GROUP:
                    yield label, value, members

    def parts_a_class(self, labels: Ints) -> bool:
        classes = [label for label, _, _ in self.groups(labels)]
        return len(classes) > len(set(classes))


class Labeller:
    """Labels one set of images from words. Of other images, only `search.examples` count."""

    def __init__(self, audit: Audit, images: Dataset) -> None:
        self._audit, self._images = audit, images
        self._examples = {normal_form(k): v for k, v in audit.inputs.concept_examples.items()}

    def by_concepts(self, targets: Sequence[Target]) -> list[Labelling]:
        targets = self._paired(targets) if len(self._audit.classes) == 2 else targets
        concepts = dict.fromkeys(target.concept for target in targets)
        return [self._by_concept([t for t in targets if t.concept == c]) for c in concepts]

    def by_keywords(self, keywords: Mapping[str, Sequence[str]]) -> list[Labelling]:
        classes, labels = self._audit.classes, self._images.labels
        if len(keywords) == 1:  # Zero-shot classification needs another class to choose.
            ((name, words),) = keywords.items()
            return self.by_concepts([Target(name, word) for word in words])
        scores = np.column_stack(
            [np.mean([self._scores(word) for word in words], axis=0) for words in keywords.values()]
        )
        columns = {classes.index(name): column for column, name in enumerate(keywords)}
        named = np.flatnonzero(np.isin(labels, list(columns)))
        own = np.array([columns[label] for label in labels[named].tolist()], dtype=int)
        fit = np.full(len(labels), -1)
        fit[named] = keyword_fit(scores=scores[named], labels=own, fewest=FEWEST_IN_GROUP)
        missing = [
            _collect(f"of {name} without {_quoted(words)}")
            for name, words in keywords.items()
            if FITS_OTHER not in fit[labels == classes.index(name)]
        ]
        against = [f"{name}: {', '.join(words)}" for name, words in keywords.items()]
        values = [_FIT_NAMES.get(each, "") for each in fit.tolist()]
        return [Labelling("keywords", values, missing, against, scores)]

    def _paired(self, targets: Sequence[Target]) -> list[Target]:
        """Kindred words on opposite sides, such as woman and man, are two ends of one cause. The
        difference of their scores sorts images better than either does."""
        words = [t for t in targets if self._is_word(t.concept) and not t.contrast]
        pairs = [
            (
                float(correlations(*self._reader.words([first.concept, second.concept]))),
                first,
                second,
            )
            for first, second in combinations(words, 2)
            if first.class_name != second.class_name and first.concept != second.concept
        ]
        paired = list(targets)
        for likeness, first, second in sorted(pairs, key=lambda pair: -pair[0]):
            if likeness >= KINDRED and first in paired and second in paired:
                paired[paired.index(first)] = replace(first, contrast=second.concept)
                paired.remove(second)
        return paired

    def _by_concept(self, targets: Sequence[Target]) -> Labelling:
        labels, concept = self._images.labels, targets[0].concept
        scores = self._scores(concept)
        contrast = next((t.contrast for t in targets if t.contrast), None)
        described = concept
        if contrast and self._is_word(concept) and self._is_word(contrast):
            scores, described = scores - self._scores(contrast), f"{concept} (against {contrast})"
        chance = chance_shown(scores=scores, labels=labels)
        sides = {"with": chance >= _SURE, "without": chance <= 1 - _SURE}
        missing = [
            _collect(f"of {whose} {side} “{concept}”")
            for target in targets
            for whose, side in self._lacking(target.class_name, scores, sides)
        ]
        values = np.select(list(sides.values()), list(sides), "").tolist()
        against = [f"{target.class_name}: {described}" for target in targets]
        return Labelling(concept, values, list(dict.fromkeys(missing)), against)

    def _lacking(
        self, class_name: str, scores: Floats, sides: Mapping[str, Bools]
    ) -> Iterator[tuple[str, str]]:
        """Yield the sides that the class lacks, and those that all the other classes do."""
        classes, labels = self._audit.classes, self._images.labels
        own = labels == classes.index(class_name)
        others = [name for name in classes if name != class_name]
        rest = others[0] if len(others) == 1 else f"classes other than {class_name}"
        for side, members in sides.items():
            clear = clearly_in(members, scores=scores)
            for whose, rows in ((class_name, own), (rest, ~own)):
                if np.bincount(labels[rows & clear], minlength=1).max() < FEWEST_IN_GROUP:
                    yield whose, side

    def _is_word(self, concept: str) -> bool:
        return concept in self._examples or concept not in _PROPERTY_COLUMNS

    def _scores(self, concept: str) -> Floats:
        if concept in self._examples:
            return np.asarray(self._embeddings @ self._reader.examples(self._examples[concept]))
        if self._is_word(concept):
            return np.asarray(self._embeddings @ self._reader.words([concept])[0])
        measured = property_scores(measure_files(files_of(self._images), self._audit.cache))
        return measured[:, _PROPERTY_COLUMNS[concept]]

    @cached_property
    def _embeddings(self) -> Floats:
        return self._audit.instruments.scorer.embed_images(files_of(self._images))

    @cached_property
    def _reader(self) -> Reader:
        return Reader(self._audit.instruments.scorer, self._embeddings)


def membership(labellings: Sequence[Labelling], labels: Ints) -> Bools:
    """Return images by groups. A class that no labelling parts is one group, so it is not lost."""
    groups = [group for labelling in labellings for group in labelling.groups(labels)]
    ungrouped = sorted(set(labels.tolist()) - {label for label, _, _ in groups})
    columns = [*(members for _, _, members in groups), *(labels == label for label in ungrouped)]
    return np.unique(np.column_stack(columns), axis=1)


def _collect(which: str) -> str:
    return (
        f"The scorer finds next to no training images {which}, and reweighting cannot help where "
        f"there is nothing to weigh. Collect about {_IMAGES_TO_COLLECT} such images."
    )


def _quoted(words: Sequence[str]) -> str:
    return " or ".join(f"“{word}”" for word in words)
