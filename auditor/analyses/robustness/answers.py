"""The model's answers for changed pictures."""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from PIL.Image import Image

from auditor.analyses.robustness.plan import Step
from auditor.arrays import Bools, Floats, Ints
from auditor.instruments.images import ImageFile, image_pass
from auditor.models.interface import ImageModel
from auditor.runtime.cache import Cache
from auditor.tasks.classifying import input_pixels
from auditor.tasks.interface import Problem, task_of

_BATCH_SIZE = 16

Changed = dict[tuple[str, str, float], dict[str, tuple[Any, bool, Floats]]]
"""By step and picture: what the model shipped, whether a pixel moved, and the `Placement`. An
audit's problems share it, so that a model with no cache also sees each changed picture once."""


class Answers(NamedTuple):
    predictions: Ints
    altered: Bools
    """Whether the change moved any pixel, and left the case in sight."""
    out_of_sight: Bools | None = None


def answers_after(
    steps: Sequence[Step],
    problem: Problem,
    rows: Ints,
    model: ImageModel,
    cache: Cache,
    changed: Changed,
) -> list[Answers]:
    """The whole picture is changed, also where a case is only a part of it."""
    files = [problem.answers.files[row]._replace(box=None) for row in rows]
    known = [changed.setdefault((s.change, s.way.name, s.strength), {}) for s in steps]
    if new := {file.key: file for file in files if file.key not in known[-1]}:
        for own, columns in zip(known, _columns(steps, [*new.values()], model, cache), strict=True):
            own.update(zip(new, zip(*columns, strict=True), strict=True))
    found, keys = [], [file.key for file in files]
    for own in known:
        shipped, altered, placements = zip(*map(own.__getitem__, keys), strict=True)
        answers, in_sight = problem.after_change(rows, shipped, placements)
        found.append(Answers(answers, np.array(altered, dtype=bool) & in_sight, ~in_sight))
    return found


def _columns(
    steps: Sequence[Step], files: Sequence[ImageFile], model: ImageModel, cache: Cache
) -> list[list[Any]]:
    """Each picture is decoded once for as many steps as memory allows."""
    keys, info = [file.key for file in files], model.info
    rule = repr((info.decision, info.thresholds, "placed"))
    passes = []
    for step in steps:
        about = step.change, step.way.name, step.way.identity, float(step.strength), step.seed, rule
        work = image_pass(
            description=f"{step.change} {step.strength:g}",
            scope=("robustness", model.fingerprint, *about) if model.fingerprint else None,
            batch_size=_BATCH_SIZE,
            model=model,
            prepare=partial(_prepare, step),
            pixels=input_pixels,
            run=_run,
            is_ragged=task_of(info).is_ragged,
        )
        cache.plan(work, keys=keys)
        passes.append(work)
    return [cache.run(work, files, keys=keys) for work in passes]


def _prepare(step: Step, model: ImageModel, image: Image) -> tuple[Any, bool, Floats]:
    changed = step(image)
    placement = step.placement(image, changed).packed()
    return model.prepare_image(changed), changed.tobytes() != image.tobytes(), placement


def _run(model: ImageModel, batch: list[tuple[Any, bool, Floats]]) -> tuple[Any, Bools, Floats]:
    """Only what ships is kept, since all the scores would fill the memory."""
    prepared, altered, placements = zip(*batch, strict=True)
    shipped = task_of(model.info).shipped(model.run_prepared(prepared))
    return shipped, np.array(altered), np.array(placements)
