"""A model that takes pictures and gives scores, but shows no layers or gradients."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from PIL.Image import Image

from auditor.arrays import Floats
from auditor.data.images.files import count_pixels
from auditor.errors import InputError
from auditor.models.batch_dependence import BatchDependence, find_batch_dependence
from auditor.models.errors import blamed_on_input
from auditor.models.interface import Box, ImageModel, Outputs
from auditor.models.outputs.activation import Activation
from auditor.models.outputs.identity import Origin, identify
from auditor.models.outputs.reading import choose_reading
from auditor.models.outputs.scores import as_rows, pick_output
from auditor.models.preprocessing import Recipe, trial_pictures
from auditor.runtime.batches import batched
from auditor.spec.schema import Spec


@dataclass(frozen=True)
class Program:
    call: Callable[[Any], Any]
    """Takes a prepared batch or, with no recipe, a list of pictures."""
    recipe: Recipe | None
    why_no_gradients: str
    least_batch: int = 1
    most_batch: int | None = None
    activation: Activation = "unknown"
    dependence: BatchDependence | None = None
    """None: it is seen as the program runs."""


class BlackBoxModel(ImageModel):
    def __init__(self, spec: Spec, program: Program, origin: Origin) -> None:
        self.spec, self._program = spec, program
        self.why_no_gradients = program.why_no_gradients

        def run_trial() -> Floats:
            return self.raw([self.prepare_image(picture) for picture in trial_pictures()])

        trial = run_trial()
        dependence = program.dependence or find_batch_dependence(run_trial)
        dependence.require_evaluation_mode(spec.where("model"))
        if dependence.quantizes_by_batch:
            self._program = replace(program, most_batch=1)
        reading = choose_reading(spec, trial, program.activation)
        steps = program.recipe.describe() if program.recipe else {"all": "the model's own code"}
        # A quantized model's scores can differ widely between processors, and caches travel.
        origin = replace(origin, config=f"{origin.config}{(trial.round(2) + 0.0).tolist()}")
        self.output_reading, self.info, self.fingerprint = identify(spec, origin, reading, steps)

    def prepare_image(self, image: Image) -> Any:
        # The user's function gets a picture of its own, which it may change.
        return self._program.recipe(image) if self._program.recipe else image.copy()

    def input_pixels(self, path: Path) -> int:
        return super().input_pixels(path) if self._program.recipe else count_pixels(path)

    def run_prepared(self, prepared: Sequence[Any]) -> Outputs:
        return Outputs(self.output_reading(self.raw(prepared)), None)

    def raw(self, prepared: Sequence[Any]) -> Floats:
        parts = batched(prepared, self._program.most_batch or len(prepared))
        return np.vstack([self._batch(part) for part in parts])

    def crop_box(self, size: tuple[int, int]) -> Box:
        recipe = self._program.recipe
        return recipe.crop_box(size) if recipe else Box(0, 0, *size)

    def _batch(self, images: Sequence[Any]) -> Floats:
        program, spec = self._program, self.spec
        given = [*images, *[images[-1]] * (program.least_batch - len(images))]
        fix = "Check that it runs on its own, and that `model.preprocessing` is what it takes."
        with blamed_on_input(spec.where("model"), "the model failed", fix):
            result = program.call(np.stack(given) if program.recipe else given)
            scores = as_rows(spec, pick_output(spec, result), len(given))
            return np.array(scores.tolist(), dtype=np.float64)[: len(images)]


def require_raw_pixels(spec: Spec, recipe: Recipe, *, signed: bool) -> None:
    """For an input of whole numbers, which would cut normalised pixels down to 0, 1 and 2."""
    mean = 128 if signed else 0
    if (recipe.white, set(recipe.mean), set(recipe.std)) != (255, {mean}, {1}):
        raise InputError(
            f"{spec.where('model', 'preprocessing')}: the model takes raw pixels. "
            f"Set `white: 255`, `mean: {mean}` and `std: 1`."
        )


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
