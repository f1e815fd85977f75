"""Finds a network's layers that keep the picture's layout, and takes gradients at one of them."""

import difflib
import math
from collections import Counter
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from auditor.errors import InputError
from auditor.models.preprocessing import trial_pictures
from auditor.models.torch_model import TorchModel, hooked
from auditor.runtime.batches import is_out_of_memory
from auditor.runtime.device import full_precision

MOST_EXTRA_TOKENS = 16
"""Class, distillation and register tokens, which come before the patches."""


class NotAvailableError(Exception):
    """This network cannot give the explanation. The message is a sentence for the report."""


@dataclass(frozen=True)
class Layer:
    name: str
    grid: tuple[int, int] | None
    """Rows and columns. None where the output has no layout, as after pooling."""
    channels_last: bool = False
    extra_tokens: int = 0
    reaches_output: bool = True
    """Whether the scores depend on its grid. A class-token model ignores its last patches."""
    varies: bool = True
    """Whether its gradient differs between images, which takes a nonlinearity after it."""
    automatic: bool = True
    """False for the insides of attention, and for layers that are used more than once."""
    is_norm: bool = False

    def as_grid(self, values: Tensor) -> Tensor:
        """Return activations or gradients as images by channels by rows by columns."""
        assert self.grid is not None
        if values.ndim == 3:
            values = values[:, self.extra_tokens :].unflatten(1, self.grid)
        return values.permute(0, 3, 1, 2) if self.channels_last else values


def trace_layers(model: TorchModel) -> list[Layer]:
    """Run two pictures through the network, and describe its layers in the order they finish."""
    names = {module: name for name, module in model.module.named_modules() if name}
    calls: list[tuple[nn.Module, Tensor]] = []

    def record(module: nn.Module, _: Any, result: Any) -> Any:
        output = _tensor_of(result)
        if output is None or not output.requires_grad:
            return None
        calls.append((module, output))
        return _with_tensor(result, output.clone())

    with torch.inference_mode(False), torch.enable_grad(), full_precision(model.device):
        pixels = model.prepare(trial_pictures())
        with hooked(list(names), record):
            logits = model.logits(pixels.requires_grad_().clone())
        if not calls or not logits.requires_grad:
            raise NotAvailableError(
                "The audit cannot look inside the model, because it shows no layer through which "
                "gradients pass."
            )
        # Unequal shares, because the two logits of a one-output model cancel.
        shares = torch.linspace(0.1, 1, logits.shape[1], device=logits.device)
        try:
            gradients = torch.autograd.grad(
                (logits * shares).sum(), [output for _, output in calls], allow_unused=True
            )
        except RuntimeError as error:  # a step with no derivative, or one that overwrites its input
            if is_out_of_memory(error):
                raise
            raise NotAvailableError(
                "The audit cannot look inside the model, because PyTorch cannot take gradients "
                "of this network."
            ) from error

    uses = Counter(module for module, _ in calls)
    layers: dict[nn.Module, Layer] = {}
    patches = (pixels.shape[2], pixels.shape[3])
    for (module, output), gradient in zip(calls, gradients, strict=True):
        if output.shape[:1] != pixels.shape[:1]:
            continue
        if isinstance(module, nn.Conv2d) and output.shape[2:].numel() > 1:
            patches = (output.shape[2], output.shape[3])
        layers.pop(module, None)
        layers[module] = _describe(names[module], module, output, gradient, patches, uses[module])
    return list(layers.values())


def named_layer(layers: list[Layer], name: str, where: str) -> Layer:
    for layer in layers:
        if layer.name == name:
            return layer
    known = [layer.name for layer in layers]
    near = difflib.get_close_matches(name, known) or [n for n in known if "." not in n][-6:]
    raise InputError(
        f"{where}: the network runs no layer {name!r} that gives a tensor for each image. "
        f"Remove the key to have one chosen, or try {', '.join(near or known[-6:])}."
    )


def activations_and_gradients(
    model: TorchModel, layer: Layer, pixels: Tensor, classes: list[int] | None
) -> tuple[Tensor, Tensor | None]:
    """Return the layer's output, and the gradient there of each image's class logit.

    Both are on the CPU, which has float64 and the room to hold many.
    """
    taps: list[Tensor] = []

    def tap(_: nn.Module, __: Any, result: Any) -> Any:
        output = _tensor_of(result)
        assert output is not None
        # The graph starts here: the layers before cost no memory, and frozen weights do not matter.
        torch.set_grad_enabled(classes is not None)
        taps.append(output.detach().requires_grad_(classes is not None))
        # A copy goes on, so that an in-place ReLU cannot overwrite what we keep.
        return _with_tensor(result, taps[-1].clone())

    module = model.module.get_submodule(layer.name)
    exact = full_precision(model.device)  # The backward pass is outside the model's own guard.
    with torch.inference_mode(False), torch.no_grad(), exact, hooked([module], tap):
        logits = model.logits(pixels.clone())
        if classes is None:
            return taps[-1].cpu(), None
        chosen = logits[range(len(classes)), classes].sum()
        return taps[-1].detach().cpu(), torch.autograd.grad(chosen, taps[-1])[0].cpu()


def _describe(
    name: str,
    module: nn.Module,
    output: Tensor,
    gradient: Tensor | None,
    patches: tuple[int, int],
    uses: int,
) -> Layer:
    gradient = torch.zeros_like(output) if gradient is None else gradient
    grid, last, extra = _layout(module, tuple(output.shape[1:]), patches)
    on_grid = gradient[:, extra:] if output.ndim == 3 else gradient
    difference = (gradient[0] - gradient[1]).norm()
    return Layer(
        name=name,
        grid=grid,
        channels_last=last,
        extra_tokens=extra,
        reaches_output=bool(on_grid.any()),
        varies=bool(difference > 1e-3 * gradient[0].norm()),
        automatic=uses == 1 and not any(word in name.lower() for word in ("attn", "attention")),
        is_norm="norm" in type(module).__name__.lower(),
    )


def _layout(
    module: nn.Module, shape: tuple[int, ...], patches: tuple[int, int]
) -> tuple[tuple[int, int] | None, bool, int]:
    """Return the grid, whether channels come last, and the number of tokens before the patches.

    `patches` is the grid of the latest convolution. Later grids keep its proportions.
    """

    def skew(rows: int, columns: int) -> float:
        return abs(math.log(rows * patches[1] / (columns * patches[0])))

    if len(shape) == 3:
        first, last = skew(shape[1], shape[2]), skew(shape[0], shape[1])
        is_last = last < first or (last == first and type(module) is nn.LayerNorm)
        if isinstance(module, nn.Conv2d) or shape[1:] in (patches, (1, 1)):
            is_last = False
        grid = (shape[0], shape[1]) if is_last else (shape[1], shape[2])
        return (grid if grid != (1, 1) else None), is_last, 0
    if len(shape) == 2 and shape[1] > 1:
        rows, columns = patches
        while rows * columns > 1:  # each merging of patches halves both sides
            if 0 <= (extra := shape[0] - rows * columns) <= MOST_EXTRA_TOKENS:
                return (rows, columns), True, extra
            rows, columns = (rows + 1) // 2, (columns + 1) // 2
        if (side := math.isqrt(shape[0])) > 1 and patches[0] == patches[1]:
            extra = shape[0] - side * side  # patches that were cut without a convolution
            return ((side, side), True, extra) if extra <= 2 else (None, False, 0)
    return None, False, 0


def _tensor_of(result: Any) -> Tensor | None:
    first = result[0] if type(result) is tuple and result else result
    return first if isinstance(first, Tensor) and first.is_floating_point() else None


def _with_tensor(result: Any, tensor: Tensor) -> Any:
    return (tensor, *result[1:]) if isinstance(result, tuple) else tensor
