"""Tries a model on the audit's own images, for what made-up pictures cannot show."""

import math
import pickle
import random
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL.Image import Image

from auditor.arrays import Floats
from auditor.errors import InputError
from auditor.models.batch_dependence import SAVE_AGAIN
from auditor.models.detectors.image_detector import ImageDetector
from auditor.models.interface import AuditedModel, ImageModel
from auditor.models.preprocessing import trial_pictures
from auditor.runtime.batches import MOST_PIXELS, Batches, by_pixels

_BATCH = 6
_MOST_IMAGES = 300
_REPEATS_IF_IT_DRAWS = 20
# In log-probability. Batches of one size run in the same kernels, so little rounding differs.
_SAME_SIZE = 0.005
# In probability. A batch of another size may round otherwise, in as few as eight bits.
_OTHER_SIZE = 0.05
_UNSTEADY = (
    "the model's scores for the same images change from run to run, so no figure would hold. It "
    f"was probably saved in training mode, with dropout or random augmentation on. {SAVE_AGAIN}"
)


def try_on(model: AuditedModel, paths: Sequence[Path]) -> None:
    """Raise InputError if an image's score is not its own, or could be read in two ways."""
    if not isinstance(model, ImageModel):
        return
    if isinstance(model, ImageDetector):
        _require_same_boxes(model, paths[0])
        return
    sample = [paths[row] for row in np.random.default_rng(0).permutation(len(paths))[:_MOST_IMAGES]]
    batches, reading = Batches(_BATCH, "Trying the model"), model.output_reading
    _require_steady(model.with_every_output(), (sample * _BATCH)[:_BATCH], batches)
    if not reading.is_assumed:
        return
    # Logits nearly always show themselves in the first batch.
    outputs = (
        found
        for batch in by_pixels(sample, model.input_pixels)
        for found in batches.map(lambda part: model.raw([*map(model.prepare_file, part)]), batch)
    )
    if all(map(reading.could_be_probabilities, outputs)):
        question = reading.head.question(reading.width)
        raise InputError(f"{model.spec.where('model', 'outputs')}: {question}")


def _require_same_boxes(model: ImageDetector, path: Path) -> None:
    """A detector sees one picture at a time, so only chance can sway it."""
    before = _random_state()
    usual = model.run([path]).log_probabilities
    for _ in range(1 if _random_state() == before else _REPEATS_IF_IT_DRAWS):
        if not _same(model.run([path]).log_probabilities, usual):
            raise InputError(f"{model.spec.where('model')}: {_UNSTEADY}")


def _require_steady(model: ImageModel, paths: list[Path], batches: Batches) -> None:
    def run(batch: list[tuple[Path, Any]]) -> Floats:
        # The user's function may change what it is given.
        given = [prepared.copy() for _, prepared in batch]
        return model.run_named([path for path, _ in batch], given).log_probabilities

    def scores(batch: list[tuple[Path, Any]]) -> Floats:
        return np.vstack(list(batches.map(run, batch)))

    where, images = model.spec.where("model"), [(path, _for_a_batch(model, path)) for path in paths]
    before = _random_state()
    usual = scores(images)
    for _ in range(1 if _random_state() == before else _REPEATS_IF_IT_DRAWS):
        if not _same(scores(images), usual):
            raise InputError(f"{where}: {_UNSTEADY}")
    among_strangers = list(images)
    strangers = map(model.prepare_image, trial_pictures(_BATCH // 2))
    among_strangers[1::2] = [(Path("a made-up picture"), stranger) for stranger in strangers]
    if not _same(scores(among_strangers)[::2], usual[::2]) or not np.allclose(
        np.exp(scores(images[:-3:-1])), np.exp(usual[:-3:-1]), rtol=0, atol=_OTHER_SIZE
    ):
        raise InputError(
            f"{where}: the model's scores for an image depend on the other images in its batch. "
            f"It may have been saved in training mode. {SAVE_AGAIN} Otherwise look for a step "
            "that works across the batch, such as a softmax, a mean or a rescaling."
        )


def _for_a_batch(model: ImageModel, path: Path) -> Any:
    """Only a full batch shows one image swaying another, so large pictures shrink to fit in one."""
    prepared = model.prepare_file(path)
    if isinstance(prepared, Image):
        prepared.thumbnail((math.isqrt(MOST_PIXELS // _BATCH),) * 2)
    return prepared


def _same(scores: Floats, usual: Floats) -> bool:
    return bool(np.allclose(scores, usual, rtol=1e-4, atol=_SAME_SIZE))


def _random_state() -> bytes:
    """One draw for a whole batch, such as a flip, can take many runs to show."""
    return pickle.dumps([random.getstate(), np.random.get_state(), torch.get_rng_state().numpy()])
