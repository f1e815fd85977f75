"""What every task gives: problems, each with its cases, their truth and the model's answers."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from importlib import import_module
from typing import Any, ClassVar, NamedTuple, TypeVar

import numpy as np

from auditor.arrays import Bools, Floats, Ints
from auditor.data.dataset import AuditData, Dataset
from auditor.instruments.images import ImageFile
from auditor.models.interface import Outputs
from auditor.pairing.boxes import Boxes, Images
from auditor.record.evidence import Mark, SceneSet
from auditor.record.performance import has_too_few
from auditor.record.subject import ModelInfo
from auditor.spec.schema import Spec
from auditor.tasks.outcomes import Classified, Outcomes, Readout

T = TypeVar("T")


class Scene(NamedTuple):
    """A whole image that shows errors, with the boxes to draw on it."""

    group: SceneSet
    file: ImageFile
    name: str
    marks: tuple[Mark, ...]


@dataclass(frozen=True, eq=False)
class Problem:
    """Each row is a case with one true class and one answer: an image, or a box in one."""

    name: str | None
    """None where it is the whole audit."""
    readout: Readout
    data: AuditData
    """Its own cases, with labels that are positions in `classes`."""
    answers: Classified
    images: Ints
    """For each case, its image's row in the whole audit's data."""
    figures: Callable[[], dict[str, Any]] = dict
    """Fields of its class's `ClassPerformance` that its own cases do not give."""
    figures_apart: Callable[[], dict[str, Any]] = dict
    """The same, without near copies of training images."""
    boxes: Callable[[], tuple[Images, Boxes]] | None = None
    """What those figures rest on, so that a later model's can be compared with them."""
    found_after: Callable[..., tuple[Bools, Bools]] | None = None
    """Where its cases are true boxes: how `after_change` matches them."""
    scenes: Callable[[], Iterable[Scene]] = list
    """For the annex. They are of the whole audit, so only its first problem has them."""

    @property
    def is_one_sided(self) -> bool:
        """Whether every case is truly of its second class, and the first is the model's failure."""
        return self.readout.case != "image"

    @cached_property
    def is_too_small(self) -> bool:
        """A detector has many rare classes. They cost no search, and no share of its bound."""
        return has_too_few(self.readout.case, len(np.unique(self.cases.units)))

    @property
    def classes(self) -> list[str]:
        return self.readout.classes

    @property
    def cases(self) -> Dataset:
        return self.data.audit

    @cached_property
    def outcomes(self) -> Outcomes:
        return Outcomes(self.answers.labels, self.answers.predictions, self.cases.units)

    @cached_property
    def mistakes(self) -> int:
        return int(np.sum(self.answers.labels != self.answers.predictions))

    @cached_property
    def without_near_copies(self) -> "Problem":
        """A model can answer for a near copy from memory, which hides what it relies on."""
        if not self.data.near_copies:
            return self
        rows = self.data.rows_without_near_copies
        data = replace(self.data, audit=self.cases.take(rows), near_copies={})
        answers, images = self.answers.take(rows), self.images[rows]
        return replace(self, data=data, answers=answers, images=images, figures=self.figures_apart)

    def after_change(
        self, rows: Ints, shipped: Sequence[Any], placements: Sequence[Floats]
    ) -> tuple[Ints, Bools]:
        """These cases' answers in changed pictures, and whether each case is still in sight.

        For each row, give its picture's entry of `Task.shipped` and its packed `Placement`.
        """
        if self.found_after is None:
            return np.array(shipped)[:, self.readout.output or 0], np.ones(len(rows), dtype=bool)
        # An object that was not sampled still takes the box that is its own.
        place = dict(zip(self.images[rows].tolist(), range(len(rows)), strict=True))
        rivals = np.flatnonzero(np.isin(self.images, self.images[rows]))
        images = np.array([place[image] for image in self.images[rivals].tolist()])
        bounds = np.array([self.cases.bounds[row] for row in rivals])
        found, in_sight = self.found_after(bounds, images, shipped, placements)
        at = np.searchsorted(rivals, rows)
        return found[at].astype(np.int64), in_sight[at]

    def by_case(self, by_image: Mapping[int, T]) -> dict[int, T]:
        return {n: by_image[row] for n, row in enumerate(self.images.tolist()) if row in by_image}


@dataclass(frozen=True)
class Task(ABC):
    """What follows once the model has run. The truth is read by the task's `TruthReader`."""

    model: ModelInfo
    classes_in_words: ClassVar[str] = "classes"
    """Follows their number, where `auditor check` describes the model."""
    is_ragged: ClassVar[bool] = False
    """Whether `shipped` differs in shape from image to image."""
    why_last_layer_only: ClassVar[str | None] = None
    """Why a mitigation cannot retrain every layer, if it cannot."""

    @property
    def problem_names(self) -> list[str]:
        """Empty where the one problem is the whole audit."""
        return []

    @property
    @abstractmethod
    def after_retraining(self) -> list[str]:
        """What a mitigation tells the user about the rule that ships."""

    def check_truth(self, spec: Spec, data: AuditData) -> None:  # noqa: B027
        """Raise InputError if some problem would have no case."""

    @property
    @abstractmethod
    def readouts(self) -> list[Readout]:
        """One for each problem."""

    def data_of_problems(self, data: AuditData) -> list[AuditData]:
        """Each problem's `data`, which is known before the model runs."""
        return [data]

    @abstractmethod
    def problems(self, data: AuditData, outputs: Outputs) -> list[Problem]:
        """`outputs` are the model's for each audit image."""

    @abstractmethod
    def in_words(self, table: Ints) -> list[str]:
        """Each image's cell in the annex's table, from its truth or its answers."""

    @abstractmethod
    def class_scores(self, log_probabilities: Floats) -> Floats:
        """Of all the model's outputs, one column for each name in its `classes`."""

    def answers(self, outputs: Outputs) -> Ints:
        """For each image, in the form of its truth."""
        return np.column_stack([own.answers(outputs.log_probabilities) for own in self.readouts])

    def shipped(self, outputs: Outputs) -> Sequence[Any] | Ints:
        """For each image, an array with no more than its problems' answers need."""
        return self.answers(outputs)


def task_of(model: ModelInfo) -> Task:
    """Each is the `TASK` in the module `task` of the package that is named after it."""
    task: Task = import_module(f"auditor.tasks.{model.task.replace('-', '_')}.task").TASK(model)
    return task
