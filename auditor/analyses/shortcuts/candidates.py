"""What the search tries: each candidate's score on each image, and the images that it picks."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import get_args

import numpy as np
from numpy.typing import NDArray

from auditor.analyses.shortcuts.presence import Split, split_images
from auditor.analyses.shortcuts.thresholds import KINDRED, SAME
from auditor.arrays import Bools, Floats, Ints
from auditor.data.boxes.traits import End
from auditor.record.findings import Finding, Source
from auditor.stats.association import correlations
from auditor.stats.covariate import Covariate
from auditor.stats.within_classes import centre, centred, class_rows, squares

WORDS: tuple[Source, ...] = ("vocabulary", "captions", "examples")
_AT_ONCE = 128


@dataclass(frozen=True)
class Candidate:
    name: str
    """Empty for a pattern."""
    source: Source
    kind: str = ""
    """A word's heading in the vocabulary."""
    exact: Split | None = None
    """The images that metadata gives it to."""
    is_class_direction: bool = False
    """Whether it is the pattern that sets a class apart from the others."""
    earlier: Finding | None = None
    """The finding of the previous audit that it stands for."""
    ends: tuple[End, ...] = ()
    """For a box's own column: the words for its `exact` side, then those for the other."""
    is_size: bool = False
    in_captions: bool = False
    """For a word of the vocabulary: whether the captions have it too."""

    @property
    def end(self) -> End | None:
        return self.ends[0] if self.ends else None


@dataclass(frozen=True)
class Candidates:
    items: list[Candidate]
    scores: Floats
    """Images by candidates. A word's unit is the spread of the vocabulary on one image, and a pixel
    property's is that of ordinary photos."""
    vectors: Floats
    """Candidates by the scorer's features. Those that do not come from the scorer have zeros."""
    labels: Ints
    size: Covariate | None = None
    """Of each case. The candidates that are not `sizes` are tested with it allowed for."""
    pictures: Ints | None = None
    """Where cases share pictures: each one's, numbered from zero."""
    _splits: dict[int, tuple[NDArray[np.uint8], float]] = field(default_factory=dict)
    """The shown side as bits, and the separation. A thousand whole splits would be large."""
    _alike: dict[int, Bools] = field(default_factory=dict)

    def of(self, *sources: Source) -> Bools:
        return np.asarray(np.logical_or.reduce([self._sources[source] for source in sources]))

    @cached_property
    def sizes(self) -> Bools:
        return np.array([item.is_size for item in self.items])

    @cached_property
    def once_each(self) -> tuple["Candidates", Ints]:
        """With one case for each picture, and those cases' rows. A crowd is not many scenes."""
        assert self.pictures is not None
        rows = np.unique(self.pictures, return_index=True)[1]
        items = [replace(item, exact=item.exact and item.exact.take(rows)) for item in self.items]
        return Candidates(items, self.scores[rows], self.vectors, self.labels[rows]), rows

    def column(self, name: str) -> int | None:
        return self._columns.get(name)

    def split(self, column: int) -> Split:
        if exact := self.items[column].exact:
            return exact
        if self.pictures is not None:
            return self.once_each[0].split(column).take(self.pictures)
        if column not in self._splits:
            found = split_images(self.scores[:, column], self.labels)
            self._splits[column] = np.packbits(found.shown), found.separation
        bits, separation = self._splits[column]
        shown = np.unpackbits(bits, count=len(self.labels)).view(bool)
        return Split(shown, ~shown, separation, halves=not separation)

    def related(self, values: Floats) -> Floats:
        """Each candidate's correlation with some values, or with each column, within classes."""
        own = centre(values, self.labels)  # So the scores need no centred copy.
        lengths = np.multiply.outer(np.sqrt(squares(own)), self._lengths)
        return np.asarray(own.T @ self.scores / np.where(lengths > 0, lengths, np.inf))

    def alike(self, column: int) -> Bools:
        """Those that pick the same images. One pass over the scores serves many columns."""
        first = column - column % _AT_ONCE
        if first not in self._alike:
            related = self.related(self.scores[:, first : first + _AT_ONCE])
            self._alike[first] = np.abs(related) >= SAME
        return np.asarray(self._alike[first][column - first])

    def are_kindred(self, first: int, second: int) -> bool:
        """By two words' meanings, whatever the images show."""
        return float(correlations(self.vectors[first], self.vectors[second])) >= KINDRED

    @cached_property
    def _lengths(self) -> Floats:
        parts = (centred(self.scores[rows]) for rows in class_rows(self.labels).values())
        return np.asarray(np.sqrt(sum(map(squares, parts))))

    @cached_property
    def _sources(self) -> dict[Source, Bools]:
        sources = np.array([item.source for item in self.items], dtype=str)
        return {source: sources == source for source in get_args(Source)}

    @cached_property
    def _columns(self) -> dict[str, int]:
        return {item.name: i for i, item in reversed(list(enumerate(self.items))) if item.name}
