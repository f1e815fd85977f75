"""Two detectors give different boxes, so their precision, F1 and AP are paired by image."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from auditor.arrays import Bools, Ints
from auditor.record.base import Estimate
from auditor.record.pairing import Change, PairedImages
from auditor.stats.influence import Sample, Statistic
from auditor.stats.paired import rise

BY_IMAGE = ("precision", "f1", "average_precision")
_TOO_FEW = Estimate.undefined("A group has too few boxes to compare.")


@dataclass(frozen=True)
class Images:
    """All of an audit's, with or without an object. Every class has the same."""

    files: NDArray[np.bytes_]
    truths: NDArray[np.bytes_]
    """Digests of the file with all its true boxes, crowds too."""
    units: Ints
    near_copies: Bools


@dataclass(frozen=True)
class Boxes:
    """A detector's boxes of one class, from the highest score down."""

    images: Ints
    """Rows of `Images`, like `objects`."""
    ships: Bools
    hits: Bools
    """By COCO's overlaps and then the audit's own, and by box. So is `counted`."""
    counted: Bools
    objects: Ints
    found: Bools


@dataclass(frozen=True, eq=False)
class BoxPairs:
    """Each tuple has the earlier audit's, and then this one's."""

    images: tuple[Images, Images]
    boxes: tuple[Boxes, Boxes]
    groups: dict[str, Ints]
    """By attribute: the group of each of this audit's images, or -1."""
    min_size: int
    without_near_copies: bool = False

    def counted(self) -> PairedImages:
        (earlier, now), paired = self.images, len(self._matched[1])
        files = [Counter(own.files.tolist()) for own in self.images]
        false = [
            int(np.sum(self._shipped(side) & ~own.hits[-1])) for side, own in enumerate(self.boxes)
        ]
        return PairedImages(
            paired=len(self._rows[1]),
            added=len(now.files) - paired,
            removed=len(earlier.files) - paired,
            relabelled=(files[0] & files[1]).total() - paired,
            false_boxes=(false[0], false[1]),
        )

    def changes(self, measure: str, class_: str, attribute: str | None) -> list[Change]:
        """In groups there is only precision, by the images' own attributes."""
        if 2 * len(self._matched[0]) < min(len(own.files) for own in self.images):
            return []
        found: Estimate | None = None
        if attribute is None:
            found = self._worsening(measure, np.ones(len(self._units), dtype=bool))
        elif measure == "precision" and attribute in self.groups:
            found = self._of_the_worst_group(self.groups[attribute][self._rows[1]])
        about = {"measure": measure, "class_": class_, "attribute": attribute}
        return [Change(**about, worsening=found)] if found else []

    def _of_the_worst_group(self, groups: Ints) -> Estimate | None:
        """One group beside tiny ones has no figure, since theirs would follow from it."""
        boxed = np.concatenate([self._places(s)[self._shipped(s)] for s in (0, 1)])
        pieces = np.unique(np.c_[groups[boxed], self._units[boxed]], axis=0)[:, 0]
        sizes = Counter(pieces.tolist())
        large = [group for group, size in sizes.items() if size >= self.min_size]
        each = [self._worsening("precision", groups == group) for group in large]
        if None in each or len(large) == 1 < len(sizes):
            return _TOO_FEW
        ends = [(one.value, one.low, one.high) for one in each if one]
        if not ends:
            return None
        value, low, high = np.max(np.array(ends, dtype=float), axis=0).tolist()
        return Estimate(value=value, low=low, high=high)

    def _worsening(self, measure: str, among: Bools) -> Estimate | None:
        """Each removed image could have moved the figure by a step, either way."""
        before, after = (self._figure(side, measure, among) for side in (0, 1))
        if before is None or after is None:
            return None
        found, removed = rise(-before, -after), len(self.images[0].files) - len(self._matched[0])
        unseen = removed * max(before.step, after.step)
        ends = np.array([found.value, found.low, found.high]) + np.array([0, -unseen, unseen])
        value, low, high = ends.clip(-1, 1).tolist()
        return Estimate(value=value, low=low, high=high)

    def _figure(self, side: int, measure: str, among: Bools) -> Statistic | None:
        """The sample's rows are the boxes, then the objects."""
        own = self.boxes[side]
        places = self._place_of[side][np.append(own.images, own.objects)]
        sample = Sample(np.append(self._units, 0)[places], int(self._units.max(initial=0)) + 1)
        kept, is_box = np.append(among, False)[places], np.arange(len(places)) < len(own.images)
        if measure == "average_precision":
            counted = own.counted[:-1] & kept[is_box]
            return sample.average_precision(own.hits[:-1], counted, kept & ~is_box)
        said = np.append(own.ships & own.counted[-1], np.zeros_like(own.found))
        truth = np.append(own.hits[-1] & said[is_box], ~own.found)
        return sample.f1(truth, said, kept) if measure == "f1" else sample.rate(truth, said & kept)

    def _places(self, side: int) -> Ints:
        return self._place_of[side][self.boxes[side].images]

    def _shipped(self, side: int) -> Bools:
        own = self.boxes[side]
        return np.asarray(own.ships & own.counted[-1] & (self._places(side) >= 0))

    @cached_property
    def _matched(self) -> Ints:
        """Sides by pairs: the rows of the images with the same picture and the same true boxes."""
        earlier, now = ({key: n for n, key in enumerate(_in_turn(i.truths))} for i in self.images)
        both = [(earlier[key], row) for key, row in now.items() if key in earlier]
        return np.array(both, dtype=np.int64).reshape(-1, 2).T

    @cached_property
    def _rows(self) -> Ints:
        left_out = self.images[1].near_copies[self._matched[1]] & self.without_near_copies
        return self._matched[:, ~left_out]

    @cached_property
    def _place_of(self) -> list[Ints]:
        """For each side's images: which pair it is in, or -1."""
        places = [np.full(len(own.files), -1) for own in self.images]
        for own, rows in zip(places, self._rows, strict=True):
            own[rows] = np.arange(len(rows))
        return places

    @cached_property
    def _units(self) -> Ints:
        """The coarser of the two audits', so that a lost unit narrows nothing."""
        both = (own.units[rows] for own, rows in zip(self.images, self._rows, strict=True))
        numbered = [np.unique(units, return_inverse=True)[1] for units in both]
        return min(numbered, key=lambda units: units.max(initial=0))


def _in_turn(keys: NDArray[np.bytes_]) -> list[tuple[bytes, int]]:
    """Copies of one file are paired in turn."""
    seen, numbered = Counter[bytes](), []
    for key in keys.tolist():
        seen[key] += 1
        numbered.append((key, seen[key]))
    return numbered
