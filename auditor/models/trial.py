"""Tries a model on the audit's own images, for what made-up pictures cannot show."""

import pickle
import random
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL.Image import Image

from auditor.arrays import Floats
from auditor.errors import InputError
from auditor.models.habits import SAVE_AGAIN
from auditor.models.interface import AuditedModel, ImageModel
from auditor.models.preprocessing import trial_pictures
from auditor.runtime.batches import Batches, batched

_BATCH = 6
_MOST_IMAGES = 300
_REPEATS_IF_IT_DRAWS = 20
# In log-probability. Batches of one size run in the same kernels, so little rounding differs.
_SAME_SIZE = 0.005
# In probability. A batch of another size may round otherwise, in as few as eight bits.
_OTHER_SIZE = 0.05


def try_on(model: AuditedModel, paths: Sequence[Path], picture: Callable[[int], Image]) -> None:
    """Raise InputError if an image's score is not its own, or could be read in two ways.

    `picture` opens the image at a place in `paths`.
    """
    if not isinstance(model, ImageModel):
        return
    rows = np.random.default_rng(0).permutation(len(paths))[:_MOST_IMAGES].tolist()
    first = [model.prepare_image(picture(row)) for row in rows[:_BATCH]]
    _require_steady(model, [paths[row] for row in rows[:_BATCH]], first)
    if not model.output_reading.is_assumed:
        return
    batches = Batches(_BATCH, "Trying the model")
    for part in batched(rows, _BATCH):
        prepared = [model.prepare_image(picture(row)) for row in part]
        if not all(
            map(model.output_reading.could_be_probabilities, batches.map(model.raw, prepared))
        ):
            return
    raise InputError(f"{model.spec.where('model', 'outputs')}: {model.output_reading.question()}")


def _require_steady(model: ImageModel, paths: list[Path], prepared: list[Any]) -> None:
    where, batches = model.spec.where("model"), Batches(_BATCH, "Trying the model")

    def scores(inputs: list[Any]) -> Floats:
        def run(places: Sequence[int]) -> Floats:
            # The user's function may change what it is given.
            given = [inputs[place].copy() for place in places]
            return model.run_named([paths[p % len(paths)] for p in places], given).log_probabilities

        return np.vstack(list(batches.map(run, range(len(inputs)))))

    prepared = (prepared * _BATCH)[:_BATCH]
    before = _random_state()
    usual = scores(prepared)
    for _ in range(1 if _random_state() == before else _REPEATS_IF_IT_DRAWS):
        if not _same(scores(prepared), usual):
            raise InputError(
                f"{where}: the model's scores for the same images change from run to run, so no "
                "figure would hold. It was probably saved in training mode, with dropout or random "
                f"augmentation on. {SAVE_AGAIN}"
            )
    among_strangers = list(prepared)
    among_strangers[1::2] = map(model.prepare_image, trial_pictures(_BATCH // 2))
    if not _same(scores(among_strangers)[::2], usual[::2]) or not np.allclose(
        np.exp(scores(prepared[:-3:-1])), np.exp(usual[:-3:-1]), rtol=0, atol=_OTHER_SIZE
    ):
        raise InputError(
            f"{where}: the model's scores for an image depend on the other images in its batch. "
            f"It may have been saved in training mode. {SAVE_AGAIN} Otherwise look for a step "
            "that works across the batch, such as a softmax, a mean or a rescaling."
        )


def _same(scores: Floats, usual: Floats) -> bool:
    return bool(np.allclose(scores, usual, rtol=1e-4, atol=_SAME_SIZE))


def _random_state() -> bytes:
    """One draw for a whole batch, such as a flip, can take many runs to show."""
    return pickle.dumps([random.getstate(), np.random.get_state(), torch.get_rng_state().numpy()])
