"""Changes a sample of the pictures as use would, and measures how far each class's recall falls."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from PIL.Image import Image

from auditor.analyses.groups.grouping import Grouping, labelled_groupings, with_no_value_group
from auditor.analyses.groups.groupings import Groupings
from auditor.analyses.inputs import Inputs
from auditor.analyses.interface import Analysis, Attention, Result, Work
from auditor.analyses.robustness.answers import Answers, Changed, answers_after
from auditor.analyses.robustness.measures import measure_robustness
from auditor.analyses.robustness.plan import Sample, Step, draw, images_per_class, plan_steps
from auditor.analyses.shared.gallery import Gallery
from auditor.arrays import Ints
from auditor.data.dataset import Dataset
from auditor.instruments.images import ImageFile, open_checked
from auditor.models.errors import BadOutputError
from auditor.models.interface import ImageModel
from auditor.pairing.cases import NO_ANSWER
from auditor.record.evidence import Altered, BeforeAndAfter
from auditor.record.phrases import quoted
from auditor.record.robustness import pictures_key, trial_key
from auditor.runtime.cache import Cache
from auditor.spec.schema import Spec
from auditor.tasks.interface import Problem, task_of
from auditor.tasks.outcomes import Classified


@dataclass(frozen=True)
class Tried(Result):
    trials: dict[str, Ints]
    """By change and strength: each case's answer after it, if it was sampled and altered."""


def run(
    problem: Problem,
    spec: Spec,
    inputs: Inputs,
    groupings: Groupings,
    cache: Cache,
    gallery: Gallery,
    changed: Changed,
    attention: Attention,
) -> Result:
    model, data = inputs.model, problem.cases
    if not isinstance(model, ImageModel):
        return Result(not_assessed=model.why_no_pixels or "The model cannot be shown new images.")
    if problem.is_one_sided and not problem.found_after:
        reason = "Robustness is measured on the true objects, and not on the model's boxes."
        return Result(not_assessed=reason, code="does_not_apply")
    judged = [
        with_no_value_group(grouping, units=data.units, min_size=spec.groups.min_size)
        for grouping in groupings.every
        if not grouping.not_assessed
    ]
    sample = _sample(spec, data, judged)
    rows = sample.rows
    changed = changed if problem.name else {}  # A lone problem has nobody to keep them for.
    tried, pictures = list[tuple[Step, Answers]](), {}
    for steps in _steps(spec, inputs):
        try:
            found = answers_after(steps, problem, rows, model, cache, changed)
        except BadOutputError:
            reason = f"The model gave no usable scores after the change {quoted(steps[0].change)}."
            return Result(not_assessed=reason)
        tried += (series := list(zip(steps, found, strict=True)))
        key = pictures_key(steps[0].change, steps[0].way.name)
        if attention == "close" or not problem.is_one_sided:  # A detector has many classes.
            pictures[key] = _show(series, rows, problem.answers, gallery)
    measured = measure_robustness(
        tried=tried,
        sample=sample,
        outcomes=problem.outcomes,
        classes=problem.classes,
        groupings=judged,
        min_size=spec.groups.min_size,
    )
    trials = {}
    for step, answers in tried:
        counted = answers.altered & np.isin(rows, sample.of_classes)
        said = trials[trial_key(step.change, step.way.name, step.strength)] = np.full(
            len(data), NO_ANSWER
        )
        said[rows[counted]] = answers.predictions[counted]
    return Tried(record={"robustness": measured}, evidence={"robustness": pictures}, trials=trials)


def _steps(spec: Spec, inputs: Inputs) -> list[list[Step]]:
    return plan_steps(spec.robustness, spec.policy.on_robustness, inputs.own_changes, spec.seed)


def _sample(spec: Spec, data: Dataset, groupings: Sequence[Grouping]) -> Sample:
    return draw(
        digests=data.digests,
        labels=data.labels,
        groups=[grouping.labels().best for grouping in groupings],
        per_class=images_per_class(spec.robustness.images, spec.policy.on_robustness, data.labels),
        min_size=spec.groups.min_size,
        seed=spec.seed,
        by_picture=bool(data.boxes),
    )


def _show(
    series: Sequence[tuple[Step, Answers]],
    rows: Ints,
    images: Classified,
    gallery: Gallery,
) -> list[BeforeAndAfter]:
    """One picture at each strength: one that the model gets wrong only at the end, if any."""
    last = series[-1][1]
    right = images.predictions[rows] == images.labels[rows]
    wrong = np.array([answers.predictions != images.labels[rows] for _, answers in series])
    files = [images.files[row] for row in rows]
    ties: list[Any] = [[file.digest for file in files], -wrong.sum(axis=0), wrong[-1]]
    visible = [not file.hidden for file in files]
    ties += [visible, wrong.any(axis=0), right, last.altered]
    at = int(np.lexsort(ties)[-1])
    before = gallery.picture(images, rows[at])
    image = open_checked(files[at]._replace(box=None))
    return [
        BeforeAndAfter(
            before=before,
            after=Altered(
                file=gallery.altered(_part(step, image, files[at]), made_from=[files[at]]),
                predicted=images.classes[found.predictions[at]],
            ),
            control=None,
        )
        for step, found in series
    ]


def _part(step: Step, image: Image, file: ImageFile) -> Image:
    """The changed picture or, of a case that is a part of it, where that part has gone."""
    changed = step(image)
    if file.box is None:
        return changed
    bounds = np.array([[*file.box[:2], *np.subtract(file.box[2:], file.box[:2])]], dtype=float)
    left, top, width, height = step.placement(image, changed).moved(bounds)[0].tolist()
    return changed.crop((left, top, left + max(width, 1), top + max(height, 1)))


def _work(spec: Spec, inputs: Inputs) -> Work:
    if inputs.model.why_no_pixels:
        return Work()
    task, pictures = task_of(inputs.model.info), set[str]()
    each = [inputs.data]  # Problems of whole images are planned one for all.
    if inputs.data.audit.objects:
        problems = zip(task.readouts, task.data_of_problems(inputs.data), strict=True)
        each = [data for readout, data in problems if readout.case == "object" and len(data.audit)]
    for data in each:
        rows = _sample(spec, data.audit, labelled_groupings(data)).rows
        pictures.update(data.audit.digests[row] for row in rows)
    return Work(classified=len(pictures) * sum(map(len, _steps(spec, inputs))))


ANALYSIS = Analysis(
    run,
    needs="a case",
    instruments=lambda spec: ["scorer"] if spec.probes else [],
    work=_work,
    is_judged=lambda checks, _: "robustness" in checks,
)
