"""Images, and what the audited model made of them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from auditor.arrays import Floats, Ints
from auditor.instruments.images import ImageFile
from auditor.stats.intervals import renumber
from auditor.tasks.single_label import are_hard, decide


@dataclass(frozen=True)
class Classified:
    """Images and what the model made of them, row by row."""

    files: list[ImageFile]
    names: list[str]
    labels: Ints
    log_probabilities: Floats
    scores: Floats
    """The largest in each row is the decision that ships. Without a threshold, it is the same
    table as `log_probabilities`."""
    latents: Floats | None

    @cached_property
    def predictions(self) -> Ints:
        return decide(self.scores)

    @cached_property
    def soft_scores(self) -> Floats | None:
        """The log-probabilities, or None where the model gives hard labels only."""
        return None if are_hard(self.log_probabilities) else self.log_probabilities

    def take(self, rows: list[int]) -> "Classified":
        log_probabilities = self.log_probabilities[rows]
        return Classified(
            files=[self.files[row] for row in rows],
            names=[self.names[row] for row in rows],
            labels=self.labels[rows],
            log_probabilities=log_probabilities,
            scores=log_probabilities
            if self.scores is self.log_probabilities
            else self.scores[rows],
            latents=None if self.latents is None else self.latents[rows],
        )

    def followed_by(self, other: "Classified") -> "Classified":
        log_probabilities = np.concatenate([self.log_probabilities, other.log_probabilities])
        one_table = all(part.scores is part.log_probabilities for part in (self, other))
        return Classified(
            files=self.files + other.files,
            names=self.names + other.names,
            labels=np.concatenate([self.labels, other.labels]),
            log_probabilities=log_probabilities,
            scores=log_probabilities if one_table else np.concatenate([self.scores, other.scores]),
            latents=None
            if self.latents is None or other.latents is None
            else np.concatenate([self.latents, other.latents]),
        )


@dataclass(frozen=True)
class Outcomes:
    """What the statistics need: the truth, the answer, and the unit that each image is from."""

    labels: Ints
    predictions: Ints
    units: Ints

    @cached_property
    def classes(self) -> Ints:
        """Those that have images or are predicted."""
        return np.union1d(self.labels, self.predictions)

    @cached_property
    def unit_count(self) -> int:
        return len(np.unique(self.units))

    @cached_property
    def class_units(self) -> Ints:
        """By class, how many units have an image of it."""
        pairs = np.unique(self.labels.astype(np.int64) * self.unit_count + renumber(self.units))
        return np.bincount(pairs // self.unit_count, minlength=self.classes[-1] + 1)
