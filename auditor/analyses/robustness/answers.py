"""The model's answers for changed pictures."""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from PIL.Image import Image

from auditor.analyses.robustness.plan import Step
from auditor.arrays import Bools, Ints
from auditor.instruments.images import ImageFile, image_pass
from auditor.models.interface import ImageModel
from auditor.runtime.cache import Cache
from auditor.tasks.classifying import input_pixels
from auditor.tasks.interface import task_of
from auditor.tasks.outcomes import Readout

_BATCH_SIZE = 16


class Answers(NamedTuple):
    predictions: Ints
    altered: Bools
    """Whether the change moved any pixel."""


def answers_after(
    steps: Sequence[Step],
    files: Sequence[ImageFile],
    model: ImageModel,
    readout: Readout,
    cache: Cache,
) -> list[Answers]:
    """Each picture is decoded once for as many steps as memory allows."""
    keys, info = [file.key for file in files], model.info
    rule = repr((info.decision, info.thresholds))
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
        )
        cache.plan(work, keys=keys)
        passes.append(work)
    columns = (cache.run(work, files, keys=keys) for work in passes)
    return [Answers(given[:, readout.output or 0], altered) for given, altered in columns]


def _prepare(step: Step, model: ImageModel, image: Image) -> tuple[Any, bool]:
    changed = step(image)
    return model.prepare_image(changed), changed.tobytes() != image.tobytes()


def _run(model: ImageModel, batch: list[tuple[Any, bool]]) -> tuple[Ints, Bools]:
    """Only the answers are kept, since scores would fill the memory. Each problem has a column."""
    prepared, altered = zip(*batch, strict=True)
    outputs = model.run_prepared(prepared)
    return task_of(model.info).answers(outputs), np.array(altered)
