"""TCAV (Kim et al. 2018): does moving toward a concept raise a class's logit?"""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import torch
from PIL.Image import Image
from torch import Tensor

from auditor.analyses.shared.layers import (
    Layer,
    NotAvailableError,
    activations_and_gradients,
    named_layer,
    trace_layers,
)
from auditor.analyses.tcav.vectors import ConceptScore, score_concept
from auditor.arrays import Floats
from auditor.errors import InputError
from auditor.models.torch_model import TorchModel
from auditor.runtime.device import full_precision

LEAST_EXAMPLES = 10
RUNS = 10


def tcav_layer(
    model: TorchModel, name: str | None = None, *, where: str = "explain.tcav_layer"
) -> Layer:
    """Return the named layer, or a late one that has a nonlinearity after it.

    Without one, all images have the same gradient and every score is 0 or 1.
    Raise InputError for a name that will not do, and NotAvailableError if no layer will.
    """
    layers = trace_layers(model)
    chosen = _late_layer(layers)
    if name is None:
        if chosen is None:
            raise NotAvailableError("No layer of the network has a nonlinearity after it.")
        return chosen
    layer = named_layer(layers, name, where)
    if not layer.varies:
        raise InputError(
            f"{where}: no nonlinearity follows {name}, so every TCAV score would be 0 or 1. "
            f"{f'Use an earlier layer, such as {chosen.name}' if chosen else 'Remove the key'}."
        )
    return layer


def tcav(
    model: TorchModel,
    layer: Layer,
    *,
    concepts: Mapping[str, Sequence[Image]],
    images: Mapping[int, Sequence[Image]],
    seed: int,
    others: Sequence[Image] = (),
    runs: int = RUNS,
) -> dict[str, dict[int, ConceptScore]]:
    """Return a score for each concept and each class in `images`.

    A concept's counterexamples are `others` or, without any, the other concepts' examples.
    `images` should share no picture with either. Each picture passes through the network once.
    """
    sizes = {name: len(examples) for name, examples in concepts.items()}
    for name, size in sizes.items():
        against = len(others) or sum(sizes.values()) - size
        if min(size, against) < LEAST_EXAMPLES:
            raise NotAvailableError(
                f"The concept {name!r} has {size} examples and {against} counterexamples, "
                f"and needs {LEAST_EXAMPLES} of each."
            )
    if not all(len(pictures) for pictures in images.values()):
        raise ValueError("each class needs at least one image to score")
    groups = [*concepts.values(), others]
    examples = torch.cat([part for group in groups for part in _passes(model, layer, group, None)])
    examples -= examples.mean(dim=0)  # keeps the inner products accurate in single precision
    with full_precision("cpu"):
        gram = _array(examples @ examples.T)
        slopes = {
            index: np.vstack([_array(g @ examples.T) for g in _passes(model, layer, shown, index)])
            for index, shown in images.items()
        }
    owner = np.repeat(np.arange(len(groups)), [len(group) for group in groups])
    scores = {}
    for position, name in enumerate(concepts):
        used = np.flatnonzero(np.isin(owner, [position, len(concepts)]) | (len(others) == 0))
        scores[name] = score_concept(
            gram=gram[np.ix_(used, used)],
            is_concept=owner[used] == position,
            slopes={index: slope[:, used] for index, slope in slopes.items()},
            runs=runs,
            seed=seed,
        )
    return scores


def _passes(
    model: TorchModel, layer: Layer, images: Sequence[Image], index: int | None
) -> Iterator[Tensor]:
    """Yield flat activations by batch or, given a class, the gradients of its logit."""

    def flat(batch: Sequence[Image]) -> Tensor:
        classes = None if index is None else [int(index)] * len(batch)
        found, gradients = activations_and_gradients(model, layer, model.prepare(batch), classes)
        return (found if gradients is None else gradients).flatten(1)

    return model.gradient_batches.map(flat, images)


def _array(values: Tensor) -> Floats:
    if not values.isfinite().all():
        raise NotAvailableError("The network's gradients are not finite for these images.")
    return values.double().numpy()


def _late_layer(layers: list[Layer]) -> Layer | None:
    """Return the end of the last stage but one or, with one stage, three quarters along it."""
    usable = [layer for layer in layers if layer.varies and layer.automatic]
    spatial = [layer for layer in usable if layer.grid and layer.reaches_output]
    if not spatial:
        return usable[-1] if usable else None
    grids = list(dict.fromkeys(layer.grid for layer in layers if layer.grid and layer.automatic))
    before_last = [layer for layer in spatial if len(grids) > 1 and layer.grid == grids[-2]]
    if before_last:
        return _outermost(before_last)[-1]
    blocks = _outermost([b for b in spatial if b.name[-1].isdigit() and not b.is_norm] or spatial)
    return blocks[len(blocks) * 3 // 4]


def _outermost(layers: list[Layer]) -> list[Layer]:
    """Whole blocks carry all the signal; a layer inside one is bypassed by its shortcut."""
    depth = min(layer.name.count(".") for layer in layers)
    return [layer for layer in layers if layer.name.count(".") == depth]
