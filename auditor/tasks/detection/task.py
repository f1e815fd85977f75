"""Each class of a detector is two problems: its objects, found or missed, and the model's boxes,
right or false."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache, cached_property, partial
from typing import Any

import numpy as np

from auditor.arrays import Bools, Floats, Ints
from auditor.data.boxes.types import Detections
from auditor.data.dataset import AuditData, Dataset, Lost
from auditor.instruments.images import files_of
from auditor.models.interface import Outputs
from auditor.tasks.detection.cases import cases_of, with_groups, with_own_fields
from auditor.tasks.detection.changed import found_after
from auditor.tasks.detection.comparing import boxes_of, images_of
from auditor.tasks.detection.figures import Shipped
from auditor.tasks.detection.matching import Table, match
from auditor.tasks.detection.scenes import scenes_of
from auditor.tasks.interface import Problem, Task
from auditor.tasks.outcomes import Classified, Readout

_LEAST = 1e-12
_ANSWERS = np.log([[1, _LEAST], [_LEAST, 1]])


class Detection(Task):
    classes_in_words = "classes of object"
    is_ragged = True

    @property
    def problem_names(self) -> list[str]:
        return [*self.model.problems()]

    @property
    def after_retraining(self) -> list[str]:
        return []

    @property
    def readouts(self) -> list[Readout]:
        each = enumerate(self.model.problems().values())
        return [Readout(own.sides, None, n // 2, own.case, own.class_) for n, own in each]

    def data_of_problems(self, data: AuditData) -> list[AuditData]:
        """Until the model has run, its boxes are taken to be the objects."""
        perfect = [
            Detections(
                own.bounds[own.counted], own.classes[own.counted], np.ones(own.counted.sum())
            )
            for own in data.audit.objects
        ]
        return [problem.data for problem in self._problems(data, perfect)]

    def problems(self, data: AuditData, outputs: Outputs) -> list[Problem]:
        assert outputs.detections is not None
        return [*self._problems(data, outputs.detections)]

    def in_words(self, table: Ints) -> list[str]:
        """Such as `2 car|1 person`, from the count of each class."""
        order = np.argsort(self.model.classes)
        return [
            "|".join(f"{row[c]} {self.model.classes[c]}" for c in order[row[order] > 0])
            for row in table
        ]

    def class_scores(self, log_probabilities: Floats) -> Floats:
        return log_probabilities

    def answers(self, outputs: Outputs) -> Ints:
        """Images by classes: how many boxes ship."""
        each, classes = outputs.detections or [], len(self.model.classes)
        return np.array([np.bincount(o.classes[self._ships(o)], minlength=classes) for o in each])

    def shipped(self, outputs: Outputs) -> list[Floats]:
        each = outputs.detections or []
        return [np.c_[own.bounds, own.scores, own.classes][self._ships(own)] for own in each]

    def _ships(self, detections: Detections) -> Bools:
        return np.asarray(detections.scores >= self._thresholds[detections.classes])

    @cached_property
    def _thresholds(self) -> Floats:
        return np.array([self.model.thresholds[name] for name in self.model.classes])

    def _shipped(self, images: Dataset, answers: list[Detections], iou: float) -> list[Shipped]:
        each = match(images.objects, answers, len(self.model.classes), iou)
        return [
            Shipped(matches, threshold, iou, images.objects, images.units)
            for matches, threshold in zip(each, self._thresholds.tolist(), strict=True)
        ]

    def _problems(self, data: AuditData, answers: list[Detections]) -> Iterator[Problem]:
        images = _with_lost_groups(with_groups(data.audit), data.lost)
        iou, classes = data.summary.iou or 0, self.model.classes
        named = iter(zip(self.problem_names, self.readouts, strict=True))
        true = [own.bounds for own in images.objects]
        given = [own.bounds[self._ships(own)] for own in answers]

        @cache
        def without_near_copies() -> list[Shipped]:
            rows = data.rows_without_near_copies
            return self._shipped(images.take(rows), [answers[row] for row in rows], iou)

        each = self._shipped(images, answers, iou)
        identities = cache(partial(images_of, data, classes))
        for index, shipped in enumerate(each):

            def figures_apart(index: int = index) -> dict[str, Any]:
                return without_near_copies()[index].figures()

            matches = shipped.matches
            objects, boxes = matches.objects, matches.boxes.take(shipped.rows)
            cases = with_own_fields(cases_of(images, objects, true), images, objects)
            own = _data(data, cases, objects, _lost_objects(data.lost, index))
            problem = _problem(*next(named), own, objects, shipped.found, matches.found_from)
            if not index:
                problem = replace(problem, scenes=lambda: scenes_of(images, each, classes))
            problem = replace(
                problem,
                boxes=partial(boxes_of, shipped, identities),
                found_after=partial(found_after, index=index, iou=iou),
            )
            yield replace(problem, figures=shipped.figures, figures_apart=figures_apart)
            own = _data(data, cases_of(images, boxes, given), boxes, [])
            yield _problem(*next(named), own, boxes, shipped.right, matches.scores[shipped.rows])


def _with_lost_groups(images: Dataset, lost: list[Lost]) -> Dataset:
    """A group whose images were all left out is still one that every problem lacks."""
    groups = {}
    for name, kept in images.groups.items():
        more = {group for image in lost if (group := image.groups.get(name))}
        groups[name] = [*kept, *sorted(more.difference(kept))]
    return replace(images, groups=groups)


def _lost_objects(images: list[Lost], index: int) -> list[Lost]:
    """An image whose objects are not known may hold one."""
    return [
        image if image.label is None else image._replace(label=1)
        for image in images
        for _ in range(1 if image.label is None else np.take(image.label, index))
    ]


def _data(whole: AuditData, cases: Dataset, boxes: Table, lost: list[Lost]) -> AuditData:
    rows = enumerate(boxes.images.tolist())
    near = {case: whole.near_copies[row] for case, row in rows if row in whole.near_copies}
    counts = {"n": len(cases), "near_copies": len(near), "units": len(np.unique(cases.units))}
    return replace(
        whole,
        audit=cases,
        train=None,
        summary=whole.summary.model_copy(update=counts),
        lost=lost,
        near_copies=near,
    )


def _problem(
    name: str, readout: Readout, data: AuditData, boxes: Table, good: Bools, scores: Floats
) -> Problem:
    """The search explains the answers themselves. A box's score says how sure the model is of it,
    and among the objects that are found, that says little about which are missed."""
    cases, chances = data.audit, scores.clip(_LEAST, 1 - _LEAST)
    answers = Classified(
        classes=readout.classes,
        files=files_of(cases),
        names=cases.names,
        labels=cases.labels,
        log_probabilities=np.log(np.c_[1 - chances, chances]),
        scores=_ANSWERS[good.astype(int)],
        latents=None,
        case=readout.case,
    )
    return Problem(name, readout, data, answers, boxes.images)


TASK = Detection
