"""Grad-CAM (Selvaraju et al. 2017), and its weight-randomization check (Adebayo et al. 2018)."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from PIL.Image import Image
from scipy.stats import rankdata

from auditor.analyses.shared.layers import (
    Layer,
    NotAvailableError,
    activations_and_gradients,
    named_layer,
    trace_layers,
)
from auditor.arrays import Bools, Floats
from auditor.errors import InputError
from auditor.models.interface import Box
from auditor.models.torch_model import TorchModel
from auditor.runtime.batches import is_out_of_memory

MOST_SIMILARITY = 0.5
"""A map that correlates more than this with those of random weights says little about the model."""
_DRAWS = 3


@dataclass(frozen=True)
class SanityCheck:
    similarity: Floats
    """For each map, its mean rank correlation with the maps of randomized networks."""
    passed: Bools
    """False too for a blank map, which points nowhere."""


def gradcam_layer(
    model: TorchModel, name: str | None = None, *, where: str = "explain.gradcam_layer"
) -> Layer:
    """Return the named layer, or the last one whose grid reaches the scores.

    Raise InputError for a name that will not do, and NotAvailableError if no layer will.
    """
    layers = trace_layers(model)
    # In a transformer, that is the normalisation before the last mixing of patches.
    usable = [
        layer
        for layer in layers
        if layer.grid and layer.reaches_output and layer.automatic
        if layer.is_norm or not layer.channels_last
    ]
    if name is None:
        if not usable:
            raise NotAvailableError(
                "The audit cannot draw maps, because no layer of the network keeps the layout of "
                "the picture."
            )
        return usable[-1]
    layer = named_layer(layers, name, where)
    if not (layer.grid and layer.reaches_output):
        raise InputError(
            f"{where}: {name} has no grid of positions that the scores depend on, so its maps "
            f"would be blank. {f'Use {usable[-1].name}' if usable else 'Remove the key'}."
        )
    return layer


def gradcam(
    model: TorchModel, layer: Layer, images: Iterable[Image], classes: Sequence[int]
) -> Floats:
    """Return images by rows by columns: where each image supports its class, from 0 to 1.

    A map covers `model.crop_box(image.size)`. It is all zero where nothing supports the class.
    """
    return _maps(model, layer, [model.prepare_image(image) for image in images], classes)


def sanity_check(
    model: TorchModel,
    layer: Layer,
    images: Iterable[Image],
    classes: Sequence[int],
    maps: Floats,
    *,
    seed: int,
) -> SanityCheck:
    """Compare `maps` with those of copies of the network whose learned weights are shuffled.

    Two coarse maps often correlate by chance, so the similarity is a mean over several copies.
    """
    generator = torch.Generator().manual_seed(seed)
    try:
        twin = model.copy()
    except (RuntimeError, TypeError) as error:
        if is_out_of_memory(error):
            raise
        raise NotAvailableError(
            "The audit cannot check the maps against a scrambled copy of the model, because the "
            "network cannot be copied."
        ) from error
    prepared = [model.prepare_image(image) for image in images]
    similarity = np.zeros(len(prepared))
    for _ in range(_DRAWS):
        _shuffle_weights(twin.module, generator)
        similarity += _rank_correlation(maps, _maps(twin, layer, prepared, classes)) / _DRAWS
    has_shape = maps.max(axis=(1, 2)) > maps.min(axis=(1, 2))
    return SanityCheck(similarity, has_shape & (similarity <= MOST_SIMILARITY))


def over_whole_picture(grid: Floats, box: Box, size: tuple[int, int], side: int = 56) -> Floats:
    """Lay a map of `box` on a `side` by `side` grid of the whole picture; zero where unseen."""

    def weights(length: int, start: float, end: float, cells: int) -> Floats:
        at = ((np.arange(side) + 0.5) / side * length - start) / (end - start)
        between = np.clip(at * cells - 0.5, 0, cells - 1)
        linear = np.clip(1 - abs(between[:, None] - np.arange(cells)), 0, None)
        return np.asarray(linear * ((at >= 0) & (at <= 1))[:, None])

    rows = weights(size[1], box.top, box.bottom, grid.shape[0])
    columns = weights(size[0], box.left, box.right, grid.shape[1])
    return rows @ grid @ columns.T


def _maps(
    model: TorchModel, layer: Layer, prepared: list[Floats], classes: Sequence[int]
) -> Floats:
    if len(prepared) != len(classes):
        raise ValueError(f"{len(prepared)} images need as many classes, not {len(classes)}")

    def draw(rows: range) -> Floats:
        pixels = model.batch([prepared[row] for row in rows])
        wanted = [int(classes[row]) for row in rows]
        found, gradients = activations_and_gradients(model, layer, pixels, wanted)
        assert gradients is not None
        weights = layer.as_grid(gradients).double().mean(dim=(2, 3), keepdim=True)
        support = (weights * layer.as_grid(found)).sum(dim=1).relu()
        if not support.isfinite().all():
            raise NotAvailableError("The network's gradients are not finite for these images.")
        peak = support.amax(dim=(1, 2), keepdim=True)
        return torch.where(peak > 0, support / peak, 0).numpy()

    assert layer.grid is not None
    batches = model.gradient_batches.map(draw, range(len(prepared)))
    return np.concatenate([np.empty((0, *layer.grid)), *batches], dtype=np.float32)


def _shuffle_weights(module: torch.nn.Module, generator: torch.Generator) -> None:
    """Shuffling within each layer destroys what it learned and keeps its scale."""
    with torch.no_grad():
        for weight in module.parameters():
            if weight.ndim > 1:
                order = torch.randperm(weight.numel(), generator=generator).to(weight.device)
                weight.copy_(weight.flatten()[order].view(weight.shape))


def _rank_correlation(first: Floats, second: Floats) -> Floats:
    """Spearman's correlation for each pair of maps; zero where either is flat."""
    a, b = (rankdata(maps.reshape(len(maps), -1), axis=1) for maps in (first, second))
    a, b = a - a.mean(axis=1, keepdims=True), b - b.mean(axis=1, keepdims=True)
    scale = np.sqrt((a * a).sum(axis=1) * (b * b).sum(axis=1))
    return np.asarray((a * b).sum(axis=1) / np.where(scale > 0, scale, 1))
