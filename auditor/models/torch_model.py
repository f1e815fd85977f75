"""A torch network, with its layers and gradients open to the explanations."""

import copy
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, nullcontext
from typing import Any

import numpy as np
import torch
from PIL.Image import Image
from torch import Tensor, nn

from auditor.errors import InputError
from auditor.models.interface import Box, ImageModel, Outputs
from auditor.models.outputs import (
    Origin,
    as_rows,
    blamed_on_input,
    choose_reading,
    identify,
    listed,
    pick_output,
)
from auditor.models.preprocessing import Preprocessor, trial_pictures
from auditor.spec.schema import Spec

_RESHAPES = ("View", "Squeeze", "Unsqueeze", "Reshape", "Clone", "ToCopy", "Select", "Alias")
CHECK_INPUT = "Check that `model.preprocessing` gives the size and channels that it takes."


class TorchModel(ImageModel):
    """`borrowed` marks a module that is the user's: it is left exactly as it was found."""

    def __init__(
        self,
        spec: Spec,
        module: nn.Module,
        preprocessor: Preprocessor,
        origin: Origin,
        *,
        borrowed: bool = False,
    ) -> None:
        self._spec, self._preprocessor = spec, preprocessor
        self.module = _at_full_precision(module, borrowed=borrowed)
        weights = [p for p in self.module.parameters() if p.is_floating_point()]
        self._dtype = weights[0].dtype if weights else torch.float32
        self._device = weights[0].device if weights else torch.device("cpu")
        self._layout = torch.contiguous_format
        if not borrowed:
            self._device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
            self.module.to(self._device).eval().requires_grad_(False)
        broken = [name for name, p in self.module.named_parameters() if p.isnan().any()]
        if broken:
            raise InputError(
                f"{spec.where('model', 'weights')}: the weights hold NaN, in {listed(broken, 5)}. "
                "Training probably diverged; use an earlier checkpoint."
            )
        self._try_out()
        if not borrowed:
            self._prefer_channels_last()
        self.info, self.fingerprint = identify(spec, origin, self._reading, preprocessor.describe())

    def prepare(self, images: Sequence[Image]) -> Tensor:
        """Return the batch that the network takes: images by channels by height by width."""
        batch = torch.from_numpy(np.stack([self._preprocessor(image) for image in images]))
        return batch.to(self._device, self._dtype).contiguous(memory_format=self._layout)

    def crop_box(self, size: tuple[int, int]) -> Box:
        return self._preprocessor.crop_box(size)

    @property
    def heads(self) -> list[nn.Module]:
        """The last layer, or several where their outputs are averaged. Empty if none is found."""
        return self._heads

    def logits(self, pixels: Tensor, *, training: bool = False) -> Tensor:
        """Return images by classes, before any softmax. Gradients flow where they are enabled.

        With `training`, the layers' modes and the precision are the caller's.
        """
        with _calls(self._heads[-1:] if self._head_gives_logits else []) as calls:
            scores = self._forward(pixels, training=training)
        if calls:
            scores = calls[-1][2].reshape(scores.shape)
        elif self._reading.probabilities:
            scores = torch.logit(scores, 1e-7) if scores.shape[1] == 1 else (scores + 1e-30).log()
        return torch.cat([-scores / 2, scores / 2], dim=1) if scores.shape[1] == 1 else scores

    def run_images(self, images: Sequence[Image]) -> Outputs:
        with torch.no_grad(), _calls(self._heads) as calls:
            scores = self._forward(self.prepare(images))
        log_probabilities = self._reading(scores.cpu().numpy())
        if not calls:
            return Outputs(log_probabilities, None)
        last_inputs = {layer: given for layer, given, _ in calls}
        parts = [_pooled(layer, given) for layer, given in last_inputs.items()]
        latents = torch.cat(parts, dim=1).float().cpu().numpy()
        self._reading.require_finite(latents)
        return Outputs(log_probabilities, latents)

    def copy(self) -> "TorchModel":
        """Return the same model with a network of its own, which the caller may change."""
        twin = copy.copy(self)
        twin.module, twin._heads = copy.deepcopy((self.module, self._heads))
        twin.fingerprint = None
        return twin

    def _forward(self, pixels: Tensor, *, training: bool = False) -> Tensor:
        where = self._spec.where("model")
        what = f"the model failed on an input of shape {tuple(pixels.shape)}"
        mode = nullcontext() if training else _evaluating(self.module, self._device)
        with mode, blamed_on_input(where, what, CHECK_INPUT):
            result = self.module(pixels)
        scores: Tensor = as_rows(self._spec, pick_output(self._spec, result), len(pixels))
        return scores

    def _try_out(self) -> None:
        """Learn from one small batch what the outputs mean, and which layer gives them."""
        layers = [m for m in self.module.modules() if isinstance(m, nn.Linear | nn.Conv2d)]
        with torch.inference_mode(False), torch.enable_grad(), _calls(layers) as calls:
            scores = self._forward(self.prepare(trial_pictures()).requires_grad_().clone())
        self._trial = scores.detach()
        self._reading = choose_reading(
            self._spec, self._trial.cpu().numpy(), ends_in_sigmoid=ends_in_sigmoid(scores)
        )
        count, width = scores.shape
        # A distilled transformer averages two heads, so the last layer may be a run of them.
        heads = []
        for layer, given, result in reversed(calls):
            if layer.weight.shape[0] == width and len(given) == count:
                heads.append((layer, result.detach()))
            elif heads:
                break
        self._heads = [layer for layer, _ in reversed(heads)]
        self._head_gives_logits = False
        if heads and heads[0][1].numel() == scores.numel():
            before = heads[0][1].reshape(scores.shape)
            after = before.sigmoid() if width == 1 else before.softmax(dim=1)
            given = self._trial if self._reading.probabilities else self._trial.exp()
            # Gradients through a softmax, or its logarithm, vanish where the model is sure.
            self._head_gives_logits = torch.allclose(after, given, atol=1e-5)

    def _prefer_channels_last(self) -> None:
        """Convolutions run faster this way, but a network that calls `view` may refuse it."""
        if sum(isinstance(layer, nn.Conv2d) for layer in self.module.modules()) < 5:
            return
        for layout in (torch.channels_last, torch.contiguous_format):
            self._layout = layout
            self.module.to(memory_format=layout)
            try:
                with torch.no_grad():
                    scores = self._forward(self.prepare(trial_pictures()))
            except InputError:
                continue
            if torch.allclose(scores, self._trial, rtol=1e-3, atol=1e-3):
                return


def ends_in_sigmoid(scores: Tensor) -> bool:
    step = scores.grad_fn
    while step is not None and step.name().startswith(_RESHAPES):
        step = step.next_functions[0][0]
    return step is not None and step.name().startswith("Sigmoid")


def _at_full_precision(module: nn.Module, *, borrowed: bool) -> nn.Module:
    if not any(p.dtype in (torch.float16, torch.bfloat16) for p in module.parameters()):
        return module
    return (copy.deepcopy(module) if borrowed else module).float()


def _pooled(layer: nn.Module, given: Tensor) -> Tensor:
    """Average a head's input over positions, where it is applied before the pooling."""
    if isinstance(layer, nn.Conv2d):
        return given.mean(dim=(2, 3))
    return given.reshape(len(given), -1, given.shape[-1]).mean(dim=1)


@contextmanager
def _calls(layers: Sequence[nn.Module]) -> Iterator[list[tuple[Any, Tensor, Tensor]]]:
    """Collect each call of these layers: the layer, its input and its output."""
    calls: list[tuple[Any, Tensor, Tensor]] = []

    def record(layer: nn.Module, given: tuple[Tensor, ...], result: Tensor) -> None:
        if given:
            calls.append((layer, given[0], result))

    with hooked(layers, record):
        yield calls


@contextmanager
def hooked(layers: Sequence[nn.Module], hook: Callable[..., Any]) -> Iterator[None]:
    with ExitStack() as stack:
        for layer in dict.fromkeys(layers):
            # TorchScript takes no hooks, so such a network shows no layers.
            if not isinstance(layer, torch.jit.ScriptModule):
                stack.callback(layer.register_forward_hook(hook).remove)
        yield


@contextmanager
def _evaluating(module: nn.Module, device: torch.device) -> Iterator[None]:
    """Run in evaluation mode and at full precision, then put each layer's mode back."""
    modes = [(layer, layer.training) for layer in module.modules()]
    with ExitStack() as stack:
        if device.type == "cuda":  # by default, convolutions there drop to TensorFloat-32
            stack.enter_context(
                torch.backends.cudnn.flags(enabled=True, deterministic=True, allow_tf32=False)
            )
        stack.enter_context(torch.autocast(device.type, enabled=False))
        try:
            if any(training for _, training in modes):
                module.eval()
            yield
        finally:
            for layer, training in modes:
                if layer.training != training:
                    layer.training = training
