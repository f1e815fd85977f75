"""Images, and what the audited model made of them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from auditor.arrays import Floats, Ints
from auditor.data.dataset import Dataset
from auditor.instruments.images import ImageFile, files_of
from auditor.models.interface import Outputs
from auditor.record.performance import Case
from auditor.spec.model import Decision
from auditor.stats.intervals import renumber
from auditor.tasks.scores import are_hard, decide, decision_scores


@dataclass(frozen=True)
class Classified:
    """Images and what the model made of them, row by row."""

    classes: list[str]
    files: list[ImageFile]
    names: list[str]
    labels: Ints
    log_probabilities: Floats
    scores: Floats
    """The largest in each row is the decision that ships. Without a threshold, it is the same
    table as `log_probabilities`."""
    latents: Floats | None
    case: Case = "image"

    @cached_property
    def predictions(self) -> Ints:
        return decide(self.scores)

    @property
    def kinds(self) -> Ints:
        """What its rows are compared by: their labels or, where all have one, their answers."""
        return self.labels if self.case == "image" else self.predictions

    @cached_property
    def soft_scores(self) -> Floats | None:
        """The log-probabilities, or None where the model gives hard labels only."""
        return None if are_hard(self.log_probabilities) else self.log_probabilities

    def take(self, rows: list[int]) -> "Classified":
        log_probabilities = self.log_probabilities[rows]
        return Classified(
            classes=self.classes,
            files=[self.files[row] for row in rows],
            names=[self.names[row] for row in rows],
            labels=self.labels[rows],
            log_probabilities=log_probabilities,
            scores=log_probabilities
            if self.scores is self.log_probabilities
            else self.scores[rows],
            latents=None if self.latents is None else self.latents[rows],
            case=self.case,
        )

    def followed_by(self, other: "Classified") -> "Classified":
        log_probabilities = np.concatenate([self.log_probabilities, other.log_probabilities])
        one_table = all(part.scores is part.log_probabilities for part in (self, other))
        return Classified(
            classes=self.classes,
            files=self.files + other.files,
            names=self.names + other.names,
            labels=np.concatenate([self.labels, other.labels]),
            log_probabilities=log_probabilities,
            scores=log_probabilities if one_table else np.concatenate([self.scores, other.scores]),
            latents=None
            if self.latents is None or other.latents is None
            else np.concatenate([self.latents, other.latents]),
            case=self.case,
        )


@dataclass(frozen=True)
class Readout:
    """How a model's outputs become one problem's scores and answers."""

    classes: list[str]
    decision: Decision | None
    output: int | None = None
    """The one output of the network that it reads, as two columns. None where it reads all."""
    case: Case = "image"
    class_: str = ""
    """Of objects and boxes: the model's class that they are of."""

    def column(self, class_index: int) -> int:
        return class_index + 2 * (self.output or 0)

    def classified(self, cases: Dataset, outputs: Outputs) -> Classified:
        own = self._own(outputs.log_probabilities)
        files, scores = files_of(cases), self._scores(own)
        return Classified(
            self.classes, files, cases.names, cases.labels, own, scores, outputs.latents, self.case
        )

    def answers(self, log_probabilities: Floats) -> Ints:
        return decide(self._scores(self._own(log_probabilities)))

    def _own(self, table: Floats) -> Floats:
        return table if self.output is None else table[:, self.column(0) : self.column(2)]

    def _scores(self, own: Floats) -> Floats:
        if self.decision is None:
            return own
        positive, threshold = self.classes.index(self.decision.positive), self.decision.threshold
        return decision_scores(log_probabilities=own, positive=positive, threshold=threshold)


@dataclass(frozen=True)
class Outcomes:
    """What the statistics need: the truth, the answer, and the unit that each image is from."""

    labels: Ints
    predictions: Ints
    units: Ints
    is_one_sided: bool = False
    """Every case is truly of class 1, and only the answer 0, a failure, is to be explained."""

    @cached_property
    def classes(self) -> Ints:
        """Those that have images or are predicted, or only the failure."""
        if self.is_one_sided:
            return np.zeros(1, dtype=np.int64)
        return np.union1d(self.labels, self.predictions)

    @cached_property
    def unit_count(self) -> int:
        return len(np.unique(self.units))

    @cached_property
    def class_units(self) -> Ints:
        """By class, how many units have an image of it."""
        return units_by_class(
            self.labels, self.units, max(int(self.classes[-1]), 1 * self.is_one_sided) + 1
        )


def units_by_class(labels: Ints, units: Ints, classes: int) -> Ints:
    pairs = np.unique(renumber(units).astype(np.int64) * classes + labels)
    return np.bincount(pairs % classes, minlength=classes)
