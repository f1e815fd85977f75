"""Groups: each class's images, parted by whether they show a concept."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from auditor.analyses.services import Services
from auditor.analyses.shortcuts.metadata import searched_values
from auditor.analyses.shortcuts.patterns import find_patterns, packed
from auditor.analyses.shortcuts.presence import class_separation
from auditor.analyses.shortcuts.shares import Scores
from auditor.analyses.shortcuts.thresholds import SEPARATES
from auditor.arrays import Bools, Floats, Ints
from auditor.data.dataset import Dataset
from auditor.mitigation.matching import Matcher, why_a_distraction
from auditor.mitigation.sorting import (
    FITS,
    FITS_LEAST,
    FITS_OTHER,
    chance_shown,
    clearly_in,
    keyword_fit,
)
from auditor.mitigation.targets import Target, word_target
from auditor.record.findings import Pattern
from auditor.record.stand_ins import STAND_IN
from auditor.stats.within_classes import centre

FEWEST_IN_GROUP = 3
_SURE = 0.8
_MOST_REPEATED = 16
_BY_MODEL = "model-labelled"
_IMAGES_TO_COLLECT = 50
_FIT_NAMES = {FITS: "aligned", FITS_LEAST: "weak", FITS_OTHER: "conflicting"}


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
    source: str = _BY_MODEL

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
    """Labels one set of images. Other images can say which of its patterns is meant, no more."""

    def __init__(self, services: Services, images: Dataset, notes: list[str]) -> None:
        self._services, self._images, self._notes = services, images, notes
        examples, own = (
            services.inputs.concept_examples,
            replace(services.appearance, images=images),
        )
        self._scores = Scores(own, examples, services.stand_ins)

    def by_concepts(self, targets: Sequence[Target]) -> list[Labelling]:
        """`targets` come strongest first."""
        labellings, kept, labels = [], dict[str, Floats](), self._images.labels
        for concept in dict.fromkeys(target.concept for target in targets):
            same = [target for target in targets if target.concept == concept]
            if (found := self._sorted(same[0])) is None:
                continue
            asked_for = any(target.asked_for for target in same)
            if not asked_for and (reason := why_a_distraction(found[0], kept, labels)):
                self._notes.append(
                    f"“{concept}” is left alone: {reason}. If the next audit still finds it, "
                    "call it a bias in the review."
                )
                continue
            labellings.append(self._labelling(same, *found))
            if labellings[-1].parts_a_class(labels):
                kept[concept] = found[0]
        return labellings

    def by_keywords(self, keywords: Mapping[str, Sequence[str]]) -> list[Labelling]:
        classes, labels = self._services.problem.classes, self._images.labels
        if len(keywords) == 1:  # Zero-shot classification needs another class to choose.
            ((name, words),) = keywords.items()
            return self.by_concepts([word_target(name, word) for word in words])
        scores = np.column_stack(
            [
                np.mean([self._scores.word(word) for word in words], axis=0)
                for words in keywords.values()
            ]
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

    def _sorted(self, target: Target) -> tuple[Floats, Floats, str] | None:
        """Return each image's chance of having it, the finding's own scores, and the source."""
        pattern, named = target.pattern, f"“{target.concept}”"
        if pattern.source == "metadata":
            if self._is_unknown(pattern.key):
                self._notes.append(
                    f"{named} is left alone: the bundle's annex, which gave the value, is gone. "
                    "Audit again, and give the new bundle."
                )
                return None
            if (exact := np.nan_to_num(self._scores.of(pattern))).any():
                return (exact + 1) / 2, exact, "labelled"
            visible = self._look_alike(pattern)
            self._notes.append(
                f"The training images have no column for {named}, "
                + (
                    "so the pattern that picks the same audit images stands for it."
                    if visible
                    else "and no pattern picks the same audit images. Add it to `data.train`."
                )
            )
            if visible is None:
                return None
            pattern = visible
        elif pattern.direction and pattern.key != self._scores.appearance.reader.scorer_name:
            self._notes.append(
                f"{named} was found by another scorer, {pattern.key}. Audit with this spec first."
            )
            return None
        scores = self._scores.of(pattern)
        if not pattern.direction and self._scores.is_measure(pattern.key):
            return chance_shown(scores=scores, labels=self._images.labels), scores, _BY_MODEL
        chance = self._matcher.sides(scores, fitted_elsewhere=bool(pattern.direction))
        if chance is None:
            self._notes.append(
                f"No pattern within the classes of the training images matches {named}. Collect "
                f"about {_IMAGES_TO_COLLECT} images of each class with it, and as many without."
            )
            return None
        return chance, scores, _BY_MODEL

    def _is_unknown(self, name: str) -> bool:
        """Without the annex, the same audit data still gives the same stand-ins."""
        stand_ins = self._services.stand_ins
        if STAND_IN.search(stand_ins.reveal(name)):
            self._services.without_near_copies.call(searched_values)
        return bool(STAND_IN.search(stand_ins.reveal(name)))

    def _look_alike(self, column: Pattern) -> Pattern | None:
        """The pattern of the audit images that picks those that a column's value does."""
        images = self._services.problem.cases
        exact = self._scores.for_others(images).of(column)
        known = ~np.isnan(exact)
        if not known.any():
            return None
        vectors, has = self._services.appearance.embeddings[known], exact[known] > 0
        patterns = find_patterns(vectors, images.labels[known])
        patterns = np.vstack([patterns, -patterns])
        scores = centre(vectors, images.labels[known]) @ patterns.T
        areas = [class_separation(scores=own, members=has) for own in scores.T]
        if max(areas, default=0) < SEPARATES:
            return None
        return Pattern(source="patterns", key="", direction=packed(patterns[np.argmax(areas)]))

    def _labelling(
        self, targets: Sequence[Target], chance: Floats, scores: Floats, source: str
    ) -> Labelling:
        concept = targets[0].concept
        sides = {"with": chance >= _SURE, "without": chance <= 1 - _SURE}
        missing = [
            _collect(f"of {whose} {side} “{concept}”")
            for target in targets
            for whose, side in self._lacking(target.class_name, scores, sides)
        ]
        values = np.select(list(sides.values()), list(sides), "").tolist()
        against = [*dict.fromkeys(f"{target.class_name}: {concept}" for target in targets)]
        return Labelling(concept, values, list(dict.fromkeys(missing)), against, source=source)

    def _lacking(
        self, class_name: str, scores: Floats, sides: Mapping[str, Bools]
    ) -> Iterator[tuple[str, str]]:
        """Yield the sides that the class lacks, and those that all the other classes do."""
        classes, labels = self._services.problem.classes, self._images.labels
        own = labels == classes.index(class_name)
        others = [name for name in classes if name != class_name]
        rest = others[0] if len(others) == 1 else f"classes other than {class_name}"
        for side, members in sides.items():
            clear = clearly_in(members, scores=scores)
            for whose, rows in ((class_name, own), (rest, ~own)):
                if np.bincount(labels[rows & clear], minlength=1).max() < FEWEST_IN_GROUP:
                    yield whose, side

    @cached_property
    def _matcher(self) -> Matcher:
        return Matcher(self._scores.appearance.embeddings, self._images.labels)


def membership(labellings: Sequence[Labelling], labels: Ints) -> Bools:
    """Return images by groups. Each class starts as one, and each labelling parts those before.

    Groups that overlapped would take the weight from the few images against the first finding. For
    the same reason, one that is too small to part is listed twice, and so keeps its share.
    """
    by_class = {label: [labels == label] for label in np.unique(labels).tolist()}
    for labelling in labellings:
        found = [*labelling.groups(labels)]
        for label, groups in by_class.items():
            sides = [members for own, _, members in found if own == label]
            parts = [[g & s for s in sides if (g & s).sum() >= FEWEST_IN_GROUP] for g in groups]
            if any(len(each) > 1 for each in parts):
                times = 2 if len(groups) < _MOST_REPEATED else 1
                by_class[label] = [
                    part
                    for whole, each in zip(groups, parts, strict=True)
                    for part in (each if len(each) > 1 else [whole] * times)
                ]
    return np.column_stack([group for groups in by_class.values() for group in groups])


def _collect(which: str) -> str:
    return (
        f"Next to no training images were found {which}, and reweighting cannot help where "
        f"there is nothing to weigh. Collect about {_IMAGES_TO_COLLECT} such images."
    )


def _quoted(words: Sequence[str]) -> str:
    return " or ".join(f"“{word}”" for word in words)
