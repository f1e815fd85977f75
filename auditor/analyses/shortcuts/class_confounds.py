"""What is tied to a class.

If something separates classes and hardly varies within them, no comparison can show whether the
model follows it. That is the usual case when the audit images were cut from the training source,
and calling it clear would be a false pass. A class is held against the class that is least like
it, not against all the rest, because several classes can share a tie.
"""

from dataclasses import dataclass

import numpy as np

from auditor.analyses.shortcuts.candidates import WORDS, Candidates
from auditor.analyses.shortcuts.naming import Namer
from auditor.analyses.shortcuts.presence import Split, class_separation
from auditor.analyses.shortcuts.thresholds import CLEAR_GAP, FEWEST_EXCEPTIONS, HANDFUL, SEPARATES
from auditor.arrays import Floats
from auditor.stats.within_classes import centre, class_rows


@dataclass(frozen=True)
class Tie:
    class_index: int
    split: Split
    """That class's images, and those of the class that it is held against."""
    names: list[int]
    """Candidates that pass their check. With none, the difference has no name."""


class Ties:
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

    def of_class(self, class_index: int, own_words: dict[int, Floats]) -> Tie | None:
        """`own_words` holds the direction of each class's name."""
        lifts, exact = self._lifts[class_index], self._candidates.of("metadata")
        plain = np.where(exact, lifts >= 2 * SEPARATES - 1, lifts >= CLEAR_GAP / 2)
        columns = np.flatnonzero(
            plain & ~self._candidates.of("patterns") & ~self._namer.unfit
        ).tolist()
        tied = [column for column in columns if self._is_tied(column, class_index)]
        seen = [
            column
            for lowest in np.unique(self._lowest[tied])
            for column in self._namer.passing(
                [c for c in tied if self._lowest[c] == lowest],
                Split(self._labels == class_index, self._labels == lowest, 0.0),
                across=True,
            )
        ]
        if names := self.unexplained(seen, class_index, own_words[class_index][None]):
            return Tie(class_index, self.sides(class_index, names[0]), names)
        centre_of = self._centres
        other = max(centre_of, key=lambda c: np.linalg.norm(centre_of[c] - centre_of[class_index]))
        split = Split(self._labels == class_index, self._labels == other, 0.0)
        said = self._embeddings @ (own_words[class_index] - own_words[other])
        explained = said[split.shown].mean() - said[split.absent].mean() >= CLEAR_GAP
        if self._differ(class_index, other) and not (explained and _separates(said, split)):
            return Tie(class_index, split, [])
        return None

    def tied_to(self, column: int) -> int | None:
        """The class that has this candidate, with too few exceptions to compare."""
        highest = max(self.classes, key=lambda c: self._lifts[c][column], default=None)
        return highest if highest is not None and self._is_tied(column, highest) else None

    def strength(self, tie: Tie) -> Floats:
        if tie.names:
            return self._candidates.scores[:, tie.names[0]]
        shown, absent = (
            self._embeddings[s].mean(axis=0) for s in (tie.split.shown, tie.split.absent)
        )
        return np.asarray(self._embeddings @ (shown - absent))

    def sides(self, class_index: int, column: int) -> Split:
        return Split(self._labels == class_index, self._labels == self._lowest[column], 0.0)

    def unexplained(self, columns: list[int], class_index: int, anchors: Floats) -> list[int]:
        """Those that mark the class out beyond what the directions in `anchors` explain. Each word
        that is kept becomes an anchor too, so that its neighbours do not follow it."""
        items, vectors = self._candidates.items, self._candidates.vectors
        words = [column for column in columns if items[column].source in WORDS]
        found = []
        while words:
            steps = [self._centres[class_index] - self._centres[c] for c in self._lowest[words]]
            along = vectors[words] @ np.linalg.pinv(anchors, 1e-3) @ anchors
            left = self._lifts[class_index][words] - np.maximum((along * steps).sum(axis=1), 0)
            left *= left >= [self._namer.bar(word) for word in words]
            if not left.any():
                break
            found.append(words.pop(int(left.argmax())))
            anchors = np.vstack([anchors, vectors[found[-1]]])
        exact, measured = (
            [c for c in columns if items[c].source == s] for s in ("metadata", "pixels")
        )
        return [*exact, *found, *measured]

    def _is_tied(self, column: int, class_index: int) -> bool:
        scores, item = self._candidates.scores[:, column], self._candidates.items[column]
        if not _separates(scores, self.sides(class_index, column)):
            return False
        split, centred = self._candidates.split(column), centre(scores, self._labels)
        for rows in (self._rows[class_index], self._rows[int(self._lowest[column])]):
            shown, absent = rows[split.shown[rows]], rows[split.absent[rows]]
            needed = HANDFUL if item.exact else max(FEWEST_EXCEPTIONS * len(rows), 1)
            if split.by_presence and min(len(shown), len(absent)) >= needed:
                # Clusters that lie closer together than the classes do are about something else.
                gap = centred[shown].mean() - centred[absent].mean()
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
        members = np.arange(sum(map(len, leads))) < len(leads[0])
        return class_separation(scores=np.concatenate(leads), members=members) >= SEPARATES


def _separates(scores: Floats, split: Split) -> bool:
    rows = split.shown | split.absent
    return class_separation(scores=scores[rows], members=split.shown[rows]) >= SEPARATES
