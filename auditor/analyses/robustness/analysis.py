"""Changes a sample of the pictures as use would, and measures how far each class's recall falls."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from auditor.analyses.groups.grouping import Grouping, with_no_value_group
from auditor.analyses.groups.groupings import Groupings
from auditor.analyses.inputs import Inputs
from auditor.analyses.interface import Analysis, Result, Work
from auditor.analyses.robustness.answers import Answers, answers_after
from auditor.analyses.robustness.measures import measure_robustness
from auditor.analyses.robustness.plan import Sample, Step, draw, images_per_class, plan_steps
from auditor.analyses.shared.gallery import Gallery
from auditor.arrays import Ints
from auditor.data.dataset import Dataset
from auditor.instruments.images import open_checked
from auditor.models.errors import BadOutputError
from auditor.models.interface import ImageModel
from auditor.pairing.cases import NO_ANSWER
from auditor.record.evidence import Altered, BeforeAndAfter
from auditor.record.robustness import pictures_key, trial_key
from auditor.runtime.cache import Cache
from auditor.spec.schema import Spec
from auditor.tasks.interface import Problem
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
) -> Result:
    model, data = inputs.model, problem.cases
    if not isinstance(model, ImageModel):
        return Result(not_assessed=model.why_no_pixels or "The model cannot be shown new pictures.")
    judged = [
        with_no_value_group(grouping, units=data.units, min_size=spec.groups.min_size)
        for grouping in groupings.every
        if not grouping.not_assessed
    ]
    sample = _sample(spec, data, judged)
    rows = sample.rows
    files = [problem.answers.files[row] for row in rows]
    tried, pictures = list[tuple[Step, Answers]](), {}
    for steps in _steps(spec, inputs):
        try:
            found = answers_after(steps, files, model, problem.readout, cache)
        except BadOutputError:
            change = steps[0].change
            return Result(not_assessed=f"The model gives no scores for a picture under {change}.")
        tried += (series := list(zip(steps, found, strict=True)))
        key = pictures_key(steps[0].change, steps[0].way.name)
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
    before, image = gallery.picture(images, rows[at]), open_checked(files[at])
    return [
        BeforeAndAfter(
            before=before,
            after=Altered(
                file=gallery.altered(step(image), made_from=[files[at]]),
                predicted=images.classes[found.predictions[at]],
            ),
            control=None,
        )
        for step, found in series
    ]


def _work(spec: Spec, inputs: Inputs) -> Work:
    if inputs.model.why_no_pixels:
        return Work()
    data = inputs.data.audit
    sample = _sample(spec, data, [Grouping(*column) for column in data.attributes.items()])
    return Work(classified=len(sample.rows) * sum(map(len, _steps(spec, inputs))))


ANALYSIS = Analysis(
    run,
    needs="whole images",
    instruments=lambda spec: ["scorer"] if spec.probes else [],
    work=_work,
    is_judged=lambda checks, _: "robustness" in checks,
)
