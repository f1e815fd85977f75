"""A model that takes pictures and gives scores, but shows no layers or gradients."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from PIL.Image import Image

from auditor.arrays import Floats
from auditor.errors import InputError
from auditor.models.interface import Box, ImageModel, Outputs
from auditor.models.outputs import (
    Origin,
    as_rows,
    blamed_on_input,
    choose_reading,
    identify,
    pick_output,
)
from auditor.models.preprocessing import Recipe, trial_pictures
from auditor.spec.schema import Spec


@dataclass(frozen=True)
class Program:
    call: Callable[[Any], Any]
    """Takes a prepared batch or, with no recipe, a list of pictures."""
    recipe: Recipe | None
    why_no_gradients: str
    least_batch: int = 1
    most_batch: int | None = None
    ends_in_sigmoid: bool | None = None
    """None: we cannot see."""


class SealedModel(ImageModel):
    def __init__(self, spec: Spec, program: Program, origin: Origin) -> None:
        self.spec, self._program = spec, program
        self.why_no_gradients = program.why_no_gradients
        first, second, third = map(self.prepare_image, trial_pictures(3))
        trial = self._scores([first, second])
        self._reading = choose_reading(spec, trial, ends_in_sigmoid=bool(program.ends_in_sigmoid))
        either = trial.shape[1] == 1 and ((trial >= 0) & (trial <= 1)).all()
        if either and program.ends_in_sigmoid is None and not spec.model.outputs:
            raise InputError(
                f"{spec.where('model', 'outputs')}: the model's one output could be a logit or a "
                "probability. Add `outputs: logits` or `outputs: probabilities`."
            )
        if not np.allclose(self._scores([first, third])[0], trial[0], rtol=1e-2, atol=1e-2):
            raise InputError(
                f"{spec.where('model')}: the model's scores for one picture change from batch to "
                "batch. It was probably saved in training mode: call `eval()` and save it again."
            )
        steps = program.recipe.describe() if program.recipe else {"all": "the model's own code"}
        self.info, self.fingerprint = identify(spec, origin, self._reading, steps)

    def prepare_image(self, image: Image) -> Any:
        # The user's function gets a picture of its own, which it may change.
        return self._program.recipe(image) if self._program.recipe else image.copy()

    def run_prepared(self, prepared: Sequence[Any]) -> Outputs:
        return Outputs(self._reading(self._scores(prepared)), None)

    def crop_box(self, size: tuple[int, int]) -> Box:
        recipe = self._program.recipe
        return recipe.crop_box(size) if recipe else Box(0, 0, *size)

    def _scores(self, images: Sequence[Any]) -> Floats:
        step = self._program.most_batch or len(images)
        return np.vstack([self._batch(images[i : i + step]) for i in range(0, len(images), step)])

    def _batch(self, images: Sequence[Any]) -> Floats:
        program, spec = self._program, self.spec
        given = [*images, *[images[-1]] * (program.least_batch - len(images))]
        fix = "Check that it runs on its own, and that `model.preprocessing` is what it takes."
        with blamed_on_input(spec.where("model"), "the model failed", fix):
            result = program.call(np.stack(given) if program.recipe else given)
            scores = as_rows(spec, pick_output(spec, result), len(given))
            return np.array(scores.tolist(), dtype=np.float64)[: len(images)]


def takes_channels_last(spec: Spec, shape: Sequence[object], recipe: Recipe) -> bool:
    """Compare a program's declared input, in which a free side is no number, with the recipe."""
    channels = 1 if recipe.channels == "grey" else 3
    for last, ours in ((False, (channels, *recipe.size)), (True, (*recipe.size, channels))):
        if len(shape) == 4 and all(
            not isinstance(theirs, int) or theirs == side
            for theirs, side in zip(shape[1:], ours, strict=True)
        ):
            return last
    raise InputError(
        f"{spec.where('model', 'preprocessing')}: the model takes the shape {list(shape)}, and "
        f"these settings give {channels} channels of {list(recipe.size)}. "
        "Correct `size` or `channels`."
    )
