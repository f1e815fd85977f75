"""What is tied to a class.

If something separates classes and hardly varies within them, no comparison can show whether the
model follows it. That is the usual case when the audit images were cut from the training source,
and calling it clear would be a false pass. A class is held against the class that is least like
it, not against all the rest, because several classes can share a tie.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from auditor.analyses.shortcuts.candidates import WORDS, Candidates
from auditor.analyses.shortcuts.naming import GUESSES, SYMPTOMS, Namer, Names
from auditor.analyses.shortcuts.presence import Split, class_separation
from auditor.analyses.shortcuts.thresholds import (
    CLEAR_GAP,
    FEWEST_EXCEPTIONS,
    HANDFUL,
    KINDRED,
    PARTIAL,
    RIVAL,
    SEPARATES,
    TIED_COLUMN,
)
from auditor.arrays import Bools, Floats, Ints
from auditor.stats.association import correlations
from auditor.stats.within_classes import centre, class_rows


@dataclass(frozen=True)
class ClassConfound:
    class_index: int
    split: Split
    """That class's images, and those of the class that it is held against."""
    names: Names
    step: Floats
    """From the other class's mean vector to this one's."""
    strength: Floats


class ClassConfounds:
    def __init__(self, candidates: Candidates, embeddings: Floats, namer: Namer) -> None:
        self._candidates, self._embeddings, self._namer = candidates, embeddings, namer
        self._labels = candidates.labels
        self._rows = {c: r for c, r in class_rows(self._labels).items() if len(r) >= HANDFUL}
        self.classes = list(self._rows) if len(self._rows) > 1 else []
        if self.classes:
            means = np.stack([candidates.scores[r].mean(axis=0) for r in self._rows.values()])
            self._lowest = np.array(self.classes)[means.argmin(axis=0)]
            self._lifts = dict(zip(self.classes, means - means.min(axis=0), strict=True))
            self._centres = {c: embeddings[rows].mean(axis=0) for c, rows in self._rows.items()}
            self._all_centres = np.stack([*self._centres.values()])
            self._total = embeddings.sum(axis=0, dtype=np.float64)

    def of_class(
        self, class_index: int, anchors: Mapping[int, Floats], measured: Sequence[Split]
    ) -> ClassConfound | None:
        """`anchors` are the directions of each class's name, then of its `expected` words.
        `measured` are the findings' images."""
        candidates, centres = self._candidates, self._centres
        least = np.where(candidates.of("metadata"), TIED_COLUMN, CLEAR_GAP)
        plain = (self._lifts[class_index] >= least) & ~candidates.of("patterns")
        tied = [c for c in np.flatnonzero(plain).tolist() if self._is_tied(c, class_index)]
        seen = []
        for lowest in np.unique(self._lowest[tied]):
            columns = [column for column in tied if self._lowest[column] == lowest]
            seen += self._namer.passing(columns, self.sides(class_index, columns[0]), across=True)
        if left := self._unexplained(seen, class_index, anchors[class_index], measured):
            other, names = int(self._lowest[left[0]]), self._names(class_index, left, anchors)
        else:
            distances = np.linalg.norm(self._all_centres - centres[class_index], axis=1)
            other, names = self.classes[distances.argmax()], Names()
        split = Split(self._labels == class_index, self._labels == other, 0.0)
        if not left and (
            not self._differ(class_index, other)
            or self._shows_own_words(anchors, class_index, other)
        ):
            return None
        step = centres[class_index] - centres[other]
        strength = (
            candidates.scores[:, names.checked[0]] if names.checked else self._embeddings @ step
        )
        return ClassConfound(class_index, split, names, step, strength)

    def tied_to(self, column: int) -> int | None:
        """The class that has this candidate, with too few exceptions to compare."""
        highest = max(self.classes, key=lambda c: self._lifts[c][column], default=None)
        return highest if highest is not None and self._is_tied(column, highest) else None

    def sides(self, class_index: int, column: int) -> Split:
        return Split(self._labels == class_index, self._labels == self._lowest[column], 0.0)

    def _unexplained(
        self, columns: list[int], class_index: int, anchors: Floats, measured: Sequence[Split]
    ) -> list[int]:
        """Those that mark the class out beyond what the anchors and the findings explain, the
        plainest first."""
        candidates, centres = self._candidates, self._centres
        columns = [column for column in columns if not self._namer.unfit[column]]
        steps = np.array([centres[class_index] - centres[c] for c in self._lowest[columns]])
        along = candidates.vectors[columns] @ np.linalg.pinv(anchors, 1e-3) @ anchors
        explained = np.maximum((along * steps.reshape(along.shape)).sum(axis=1), 0)
        lifts = self._lifts[class_index]
        for split in (split for split in measured if split.by_presence):
            shares = np.bincount(self._labels, split.shown) / np.bincount(self._labels).clip(1)
            leans = shares[class_index] - shares[self._lowest[columns]]
            side = centre(split.shown.astype(float), self._labels)
            gaps = side @ candidates.scores[:, columns] / max(float(side @ side), 1.0)
            # One that is itself tied explains nothing.
            explained += np.maximum(gaps * leans, 0) * (np.abs(leans) < TIED_COLUMN)
        left = [
            column
            for column, part in zip(columns, explained, strict=True)
            if candidates.items[column].exact or lifts[column] - part >= PARTIAL * CLEAR_GAP
        ]
        return sorted(left, key=lambda c: (not candidates.items[c].exact, -lifts[c]))

    def _names(self, class_index: int, left: list[int], anchors: Mapping[int, Floats]) -> Names:
        """Words that are akin to a class score high on all of it, whether or not they are there.
        So a word names a tie only if it is foreign to the class, as plain as anything in it, and
        fits most of its images."""
        candidates, lifts = self._candidates, self._lifts[class_index]
        words = [c for c in left if candidates.items[c].source in WORDS]
        own, mean = self._rows[class_index], self._centres[class_index]
        steps = mean - (self._total - len(own) * mean) / (len(self._labels) - len(own))
        gaps = candidates.vectors @ steps * candidates.of(*WORDS)
        foreign = [
            column
            for column in sorted(words, key=gaps.__getitem__, reverse=True)
            if gaps[column] >= RIVAL * gaps.max()
            and correlations(candidates.vectors[column], anchors[class_index][0]) < KINDRED
            and np.quantile(candidates.scores[own, column], 1 / 4) >= CLEAR_GAP
        ]
        exact, measured = (
            [c for c in left if candidates.items[c].source == source]
            for source in ("metadata", "pixels")
        )
        # Of a measure's two ends, only the one that is further from ordinary.
        level = candidates.scores[self._rows[class_index]].mean(axis=0)
        measured = [c for c in measured if level[c] >= lifts[c] / 2]
        measured = [c for c in measured if candidates.items[c].name not in SYMPTOMS] or measured
        true = [*exact, *foreign[:1], *measured]
        return Names(true, [] if foreign else words[:GUESSES], also=true[1:])

    def _shows_own_words(self, anchors: Mapping[int, Floats], first: int, second: int) -> bool:
        """Whether the scorer plainly sees the two classes' own words in them."""
        rows, members = self._pair(first, second)
        own, other = ((self._embeddings[rows] @ anchors[c].T).max(axis=1) for c in (first, second))
        said = own - other
        gap = said[members].mean() - said[~members].mean()
        return bool(gap >= CLEAR_GAP) and _tells_apart(said, members)

    def _is_tied(self, column: int, class_index: int) -> bool:
        scores, item = self._candidates.scores[:, column], self._candidates.items[column]
        both, members = self._pair(class_index, lowest := int(self._lowest[column]))
        if not _tells_apart(scores[both], members):
            return False
        split = self._candidates.split(column)
        for rows in (self._rows[class_index], self._rows[lowest]):
            shown, absent = rows[split.shown[rows]], rows[split.absent[rows]]
            needed = HANDFUL if item.exact else max(FEWEST_EXCEPTIONS * len(rows), 1)
            if split.by_presence and min(len(shown), len(absent)) >= needed:
                # Clusters that lie closer together than the classes do are about something else.
                gap = scores[shown].mean() - scores[absent].mean()
                if gap >= SEPARATES * self._lifts[class_index][column]:
                    return False
        return True

    def _differ(self, first: int, second: int) -> bool:
        """Whether the scorer tells two classes apart, each image left out of its class's mean."""
        step, leads = self._centres[first] - self._centres[second], []
        for index, sign in ((first, 1), (second, -1)):
            own = self._embeddings[self._rows[index]] - self._centres[index]
            apart = np.square(own).sum(axis=1) / (len(own) - 1)
            leads.append(own @ step + sign * (step @ step / 2 - apart))
        return _tells_apart(np.concatenate(leads), self._pair(first, second)[1])

    def _pair(self, first: int, second: int) -> tuple[Ints, Bools]:
        """The rows of two classes, and which of those are the first's."""
        rows = np.concatenate([self._rows[first], self._rows[second]])
        return rows, self._labels[rows] == first


def separates(scores: Floats, split: Split) -> bool:
    rows = split.shown | split.absent
    return _tells_apart(scores[rows], split.shown[rows])


def _tells_apart(scores: Floats, members: Bools) -> bool:
    return class_separation(scores=scores, members=members) >= SEPARATES
