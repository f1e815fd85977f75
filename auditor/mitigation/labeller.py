"""Puts images into groups: by their side of a finding, or by how well the keywords fit them."""

from collections.abc import Mapping, Sequence

import numpy as np

from auditor.analyses.audit import Audit
from auditor.analyses.shared.appearance import Appearance
from auditor.analyses.shortcuts.metadata import concealed, propose_values
from auditor.analyses.shortcuts.presence import split_images
from auditor.analyses.shortcuts.shares import Scores, sort_alike
from auditor.arrays import Bools
from auditor.data.dataset import AuditData, Dataset
from auditor.mitigation.groups import FEWEST_IN_GROUP, Labelling, is_sure
from auditor.mitigation.keyword_fit import keyword_fit
from auditor.mitigation.targets import Target, word_target
from auditor.record.stand_ins import STAND_IN

_IMAGES_TO_COLLECT = 50
_NOT_SHOWN = (
    "the images have no column for it, and the scorer cannot see it. Add it to `data.train`"
)


class Labeller:
    """For one problem. The audited model plays no part."""

    def __init__(
        self,
        audit: Audit,
        data: AuditData,
        classes: list[str],
        targets: Sequence[Target],
        keywords: Mapping[str, Sequence[str]],
    ) -> None:
        """`targets` come strongest first."""
        self._audit, self._classes = audit, classes
        self._targets = [target for target in targets if target.class_name in classes]
        self._keywords = {name: words for name, words in keywords.items() if name in classes}
        if len(self._keywords) == 1:  # Zero-shot classification needs another class to choose.
            name, words = self._keywords.popitem()
            self._targets = [word_target(name, word) for word in words]
        searched = data.audit.take(data.rows_without_near_copies)
        appearance = Appearance(searched, audit.instruments, audit.cache)
        self._own = Scores(appearance, audit.inputs.concept_examples, audit.stand_ins)

    @property
    def has_work(self) -> bool:
        return bool(self._targets or self._keywords)

    def label(self, images: Dataset, notes: list[str], *, training: bool) -> list[Labelling]:
        other = self._own.for_others(images)
        if self._keywords:
            return [self._by_keywords(other)]
        labellings = []
        for concept in dict.fromkeys(target.concept for target in self._targets):
            same = [target for target in self._targets if target.concept == concept]
            why = self._why_not_sortable(same[0], other)
            if not why and (labelling := self._by_concept(same, other, training)):
                labellings.append(labelling)
            else:
                notes.append(f"“{concept}” is left alone: {why or _NOT_SHOWN}.")
        return labellings

    def _why_not_sortable(self, target: Target, other: Scores) -> str | None:
        """From the bundle and the tables alone."""
        pattern, skew = target.pattern, target.finding and target.finding.skew
        if pattern.direction:
            source = self._audit.instruments.scorer.source
            if pattern.key != f"{source.name}@{source.revision}":
                return f"it was found by another scorer, {pattern.key}. Audit with this spec first"
        elif pattern.source == "metadata":
            if self._is_unknown(pattern.key):
                return (
                    "the bundle's annex, which gave the value, is gone. Audit again, and give the "
                    "new bundle"
                )
            audit_failed = skew and skew.difference.value is None
            if not other.has_column(pattern) and (
                audit_failed or not self._own.has_column(pattern)
            ):
                return _NOT_SHOWN
        return None

    def _is_unknown(self, name: str) -> bool:
        """Without the annex, the same audit data still gives the same stand-ins."""
        stand_ins, images = self._audit.stand_ins, self._own.images
        if STAND_IN.search(stand_ins.reveal(name)):
            columns = {c: cells for c, cells in images.metadata.items() if name.startswith(c)}
            values, _ = propose_values(
                metadata=columns,
                labels=images.labels,
                classes=self._classes,
                units=images.units,
                unit=None,
                ignore=[],
                fewest=self._audit.spec.groups.min_size,
                always=[*columns],
                or_empty=columns,
            )
            concealed(values, stand_ins)
        return bool(STAND_IN.search(stand_ins.reveal(name)))

    def _audit_sides(self, target: Target) -> tuple[Bools, Bools]:
        """The audit images with it and without it, as the search parted them."""
        scores, labels = self._own.of(target.pattern), self._own.images.labels
        if target.pattern.source == "metadata":
            return scores > 0, scores < 0
        if target.finding and target.finding.tie and not target.finding.comparisons:
            own = labels == self._classes.index(target.class_name)
            shown = scores > (np.median(scores[own]) + np.median(scores[~own])) / 2
        elif (split := split_images(scores, labels)).by_presence:
            shown = split.shown
        else:
            shown = scores > np.quantile(scores, 1 - target.share)
        return shown, ~shown

    def _by_concept(
        self, targets: Sequence[Target], other: Scores, training: bool
    ) -> Labelling | None:
        (concept, pattern), labels = (targets[0].concept, targets[0].pattern), other.images.labels
        above = sort_alike(self._own, pattern, *self._audit_sides(targets[0]), other).above
        if np.isnan(above).all():
            return None
        sides = {"with": above > 0, "without": above <= 0}
        if training:
            named = [self._classes.index(target.class_name) for target in targets]
            sure = is_sure(above, labels, needed=[0, 1] if len(self._classes) == 2 else named)
            sides = {side: members & sure for side, members in sides.items()}
        missing = []
        for name in dict.fromkeys(target.class_name for target in targets):
            own, others = labels == self._classes.index(name), {*self._classes} - {name}
            rest = others.pop() if len(others) == 1 else f"classes other than {name}"
            missing += [
                _collect(f"of {whose} {side} “{concept}”")
                for side, members in sides.items()
                for whose, rows in ((name, own), (rest, ~own))
                if np.bincount(labels[rows & members], minlength=1).max() < FEWEST_IN_GROUP
            ]
        return Labelling(
            concept,
            np.select([*sides.values()], [*sides], "").tolist(),
            missing=[*dict.fromkeys(missing)],
            against=[*dict.fromkeys(f"{target.class_name}: {concept}" for target in targets)],
            source="labelled" if other.has_column(pattern) else "model-labelled",
            asked_for=any(target.asked_for for target in targets),
        )

    def _by_keywords(self, other: Scores) -> Labelling:
        keywords, labels = self._keywords, other.images.labels
        scores = np.column_stack(
            [np.mean([other.word(word) for word in words], axis=0) for words in keywords.values()]
        )
        columns = {self._classes.index(name): column for column, name in enumerate(keywords)}
        named = np.flatnonzero(np.isin(labels, list(columns)))
        own = np.array([columns[label] for label in labels[named].tolist()], dtype=int)
        fit = np.full(len(labels), "", dtype=object)
        fit[named] = keyword_fit(scores=scores[named], labels=own, fewest=FEWEST_IN_GROUP)
        missing = [
            _collect(f"of {name} without {' or '.join(f'“{word}”' for word in words)}")
            for name, words in keywords.items()
            if "conflicting" not in fit[labels == self._classes.index(name)]
        ]
        against = [f"{name}: {', '.join(words)}" for name, words in keywords.items()]
        return Labelling("keywords", fit.tolist(), missing, against, scores)


def _collect(which: str) -> str:
    return (
        f"Next to no training images were found {which}, and reweighting cannot help where "
        f"there is nothing to weigh. Collect about {_IMAGES_TO_COLLECT} such images."
    )
