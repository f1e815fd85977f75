"""The cases that two audits share, with both models' answers."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from auditor.arrays import Bools, Ints
from auditor.pairing.boxes import BoxPairs
from auditor.pairing.cases import AS_MEASURED, Answers, Cases, renumbered
from auditor.record.evidence import ChangedImage
from auditor.record.pairing import Change, ChangedAnswers, Pairing
from auditor.stats.influence import Sample

ERASED = (
    "The earlier model's answer for each image is not available. That audit's annex was erased, "
    "or does not have the answers."
)
OTHER_IMAGES = "Most of the images could not be matched with those of the earlier audit."
OTHER_BOXES = "The two models draw different boxes, so false boxes cannot be compared one by one."


class Side(NamedTuple):
    """One model's answers for the shared cases."""

    answers: Answers
    trials: dict[str, Ints]


@dataclass(frozen=True, eq=False)
class Pairs:
    earlier: Cases
    now: Cases
    earlier_rows: Ints
    rows: Ints
    view: str = AS_MEASURED
    as_measured: "Pairs | None" = None
    """In another view: the pairs that it was taken from."""

    @classmethod
    def of(cls, earlier: Cases, now: Cases) -> "Pairs | None":
        """A case with another label or group is another case. None if most of both are others.

        A model chooses its own boxes, so those are paired only if it has kept every one.
        """
        attributes = sorted(earlier.groups.keys() & now.groups.keys())
        places = {key: row for row, key in enumerate(_identities(earlier, attributes))}
        found = np.array([places.get(key, -1) for key in _identities(now, attributes)])
        rows = np.flatnonzero(found >= 0)
        if 2 * len(rows) < min(len(earlier.keys), len(now.keys)):
            return None
        if now.case == "box" and len(rows) < len(earlier.keys):
            return None
        return cls(earlier, now, found[rows], rows)

    def in_view(self, view: str) -> "Pairs":
        kept = ~self.now.near_copies[self.rows] if view == "without_near_copies" else slice(None)
        return Pairs(self.earlier, self.now, self.earlier_rows[kept], self.rows[kept], view, self)

    @cached_property
    def boxes(self) -> BoxPairs | None:
        old, new = self.earlier, self.now
        if not (old.images and old.boxes and new.images and new.boxes):
            return None
        images, boxes = (old.images, new.images), (old.boxes, new.boxes)
        apart = self.view == "without_near_copies"
        return BoxPairs(images, boxes, new.image_groups, new.min_size, apart)

    @cached_property
    def removed(self) -> int:
        return len(self.earlier.keys) - len(self._whole.rows)

    @cached_property
    def has_every_class(self) -> bool:
        """Whether each class that has images in either audit has some in both."""
        shared = {self.now.classes[label] for label in np.unique(self.labels)}
        both = self.earlier, self.now
        return all(own.classes[label] in shared for own in both for label in np.unique(own.labels))

    @cached_property
    def labels(self) -> Ints:
        return self.now.labels[self.rows]

    @cached_property
    def sample(self) -> Sample:
        """With the coarser of the two audits' units, so that a lost unit narrows nothing."""
        both = self.earlier.units[self.earlier_rows], self.now.units[self.rows]
        return Sample(min((np.unique(u, return_inverse=True)[1] for u in both), key=_last))

    @cached_property
    def sides(self) -> tuple[Side, Side]:
        """The earlier model's and the new one's, both by position in the new model's classes."""
        classes = self.earlier.classes, self.now.classes
        old, new = (
            cases.answers.get(self.view, cases.answers[AS_MEASURED]).take(rows)
            for cases, rows in ((self.earlier, self.earlier_rows), (self.now, self.rows))
        )
        trials = [name for name in self.now.trials if name in self.earlier.trials]
        earlier = {
            n: renumbered(self.earlier.trials[n][self.earlier_rows], *classes) for n in trials
        }
        return (
            Side(old.renumbered(*classes), earlier),
            Side(new, {name: self.now.trials[name][self.rows] for name in trials}),
        )

    def groups(self, attribute: str, label: int) -> list[Bools] | None:
        """The cases of each group that has enough of this class to judge.

        None if either audit judges a group that has too few pairs. None too for one group beside
        tiny ones, whose change would follow from its own and the class's.
        """
        codes, own = self._codes[attribute], self.labels == label
        pieces = np.unique(np.c_[codes[own], self.sample.units[own]], axis=0)[:, 0]
        sizes = Counter(pieces[pieces >= 0].tolist())
        large = [codes == code for code, size in sizes.items() if size >= self.now.min_size]
        if self.now.classes[label] in self._whole._unpaired_classes[attribute]:
            return None
        return None if len(large) == 1 and (own & ~large[0] & (codes >= 0)).any() else large

    def earlier_answers(self) -> Ints:
        """For every case of the new audit. The earlier model counts as right on an added one, so
        that whatever goes wrong there counts as new."""
        answers = self.now.labels.copy()
        answers[self.rows] = self.sides[0].answers.said
        return answers

    def counted(self, changes: list[Change]) -> Pairing:
        was, is_ = (side.answers.said == self.labels for side in self.sides)
        tallies = (
            np.bincount(self.labels[rows], minlength=len(self.now.classes))
            for rows in (was | ~was, is_ & ~was, was & ~is_)
        )
        classes = [
            ChangedAnswers(class_=name, n=n, mended=mended, broken=broken)
            for name, n, mended, broken in zip(self.now.classes, *tallies, strict=True)
            if n
        ]
        return Pairing(
            case=self.now.case,
            images=self.boxes.counted() if self.boxes else None,
            paired=len(self.rows),
            added=len(self.now.keys) - len(self.earlier.keys) + self.removed,
            removed=self.removed,
            classes=classes,
            changes=changes,
        )

    def changed(self) -> list[ChangedImage]:
        """Those that were broken, then those that were mended."""
        names, earlier = self.now.classes, self.earlier
        before = earlier.answers[AS_MEASURED].said[self.earlier_rows]
        was, is_ = (side.answers.said == self.labels for side in self.sides)
        images = [
            ChangedImage(
                name=self.now.names[self.rows[at]],
                label=names[self.labels[at]],
                before=earlier.classes[before[at]],
                now=names[self.sides[1].answers.said[at]],
                mended=bool(is_[at]),
            )
            for at in np.flatnonzero(was != is_)
        ]
        return sorted(images, key=lambda image: (image.mended, image.label, image.name))

    @property
    def _whole(self) -> "Pairs":
        return self.as_measured or self

    @cached_property
    def _unpaired_classes(self) -> dict[str, set[str]]:
        """By attribute: those with a group that an audit judges, and the pairs cannot."""
        both, classes = (self.earlier, self.now), {}
        for name in self.now.groups:
            judged = (_large(own, name, np.arange(len(own.keys)), own.units) for own in both)
            shared = _large(self.now, name, self.rows, self.sample.units)
            classes[name] = {class_ for cells in judged for class_, _ in cells - shared}
        return classes

    @cached_property
    def _codes(self) -> dict[str, Ints]:
        codes = {}
        for name, values in self.now.groups.items():
            known = {None: -1} | {g: n for n, g in enumerate(sorted(filter(None, {*values})))}
            codes[name] = np.array([known[value] for value in values])[self.rows]
        return codes


def _large(cases: Cases, attribute: str, rows: Ints, units: Ints) -> set[tuple[str, str]]:
    """Each class and group that has enough units among these rows."""
    if (groups := cases.groups.get(attribute)) is None:
        return set()
    own = map(groups.__getitem__, rows.tolist())
    pieces = {*zip(cases.labels[rows].tolist(), own, units.tolist(), strict=True)}
    sizes = Counter((cases.classes[label], group) for label, group, _ in pieces if group)
    return {cell for cell, size in sizes.items() if size >= cases.min_size}


def _last(units: Ints) -> int:
    return int(units.max(initial=0))


def _identities(cases: Cases, attributes: list[str]) -> Iterator[tuple[object, int]]:
    """Copies of one file are paired in turn."""
    seen, labels = Counter[object](), map(cases.classes.__getitem__, cases.labels.tolist())
    for key in zip(
        cases.keys.tolist(), labels, *map(cases.groups.__getitem__, attributes), strict=True
    ):
        seen[key] += 1
        yield key, seen[key]
