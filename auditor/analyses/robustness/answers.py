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
from auditor.tasks.classifying import input_pixels, shipped_scores
from auditor.tasks.single_label import decide

_BATCH_SIZE = 16


class Answers(NamedTuple):
    predictions: Ints
    altered: Bools
    """Whether the change moved any pixel."""


def answers_after(
    steps: Sequence[Step], files: Sequence[ImageFile], model: ImageModel, cache: Cache
) -> list[Answers]:
    """Each picture is decoded once for as many steps as memory allows."""
    keys = [file.key for file in files]
    passes = []
    for step in steps:
        about = step.change, step.way.name, step.way.identity, float(step.strength), step.seed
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
    return [Answers(decide(shipped_scores(out, model.info)), altered) for out, altered in columns]


def _prepare(step: Step, model: ImageModel, image: Image) -> tuple[Any, bool]:
    changed = step(image)
    return model.prepare_image(changed), changed.tobytes() != image.tobytes()


def _run(model: ImageModel, batch: list[tuple[Any, bool]]) -> tuple[Floats, Bools]:
    prepared, altered = zip(*batch, strict=True)
    return model.run_prepared(prepared).log_probabilities, np.array(altered)
