"""A torch network, with its layers and gradients open to the explanations."""

import copy
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from typing import Any

import numpy as np
import torch
from PIL.Image import Image
from torch import Tensor, nn

from auditor.arrays import Floats
from auditor.errors import InputError
from auditor.models.batch_dependence import find_batch_dependence
from auditor.models.errors import blamed_on_input
from auditor.models.interface import Box, ImageModel, Outputs
from auditor.models.outputs.activation import torch_activation
from auditor.models.outputs.identity import Origin, identify
from auditor.models.outputs.reading import choose_reading
from auditor.models.outputs.scores import as_rows, pick_output
from auditor.models.preprocessing import Preprocessor, trial_pictures
from auditor.runtime.batches import Batches, batched
from auditor.runtime.device import full_precision
from auditor.spec.schema import Spec
from auditor.spec.text import bare_list

# More are no faster on a processor, and their tensors are too large for the allocator to reuse.
_CPU_PIXELS_AT_ONCE = 16 * 224 * 224
GRADIENT_BATCH_SIZE = 8
CHECK_INPUT = "Check that `model.preprocessing` gives the size and channels that it takes."


class TorchModel(ImageModel):
    """`borrowed` marks a module that is the user's: it is left exactly as it was found.

    `live` marks one that the spec cannot build again.
    """

    def __init__(
        self,
        spec: Spec,
        module: nn.Module,
        preprocessor: Preprocessor,
        origin: Origin,
        *,
        borrowed: bool = False,
        live: bool = False,
    ) -> None:
        self.spec, self._preprocessor, self.recorded = spec, preprocessor, origin.recorded
        self._is_users, self._live = borrowed, live
        self.heads: list[nn.Module] = []
        """The last layer, or several where their outputs are averaged. Empty if none is found."""
        self.gradient_batches = Batches(GRADIENT_BATCH_SIZE, "Taking gradients")
        self.module = at_full_precision(module, borrowed=borrowed)
        weights = [p for p in self.module.parameters() if p.is_floating_point()]
        self._dtype = weights[0].dtype if weights else torch.float32
        self.precision = str(self._dtype).removeprefix("torch.")
        self.device = str(weights[0].device).replace("mps:0", "mps") if weights else "cpu"
        self._layout = torch.contiguous_format
        if not borrowed:
            self.module.eval().requires_grad_(False)
        broken = [name for name, p in self.module.named_parameters() if p.isnan().any()]
        if broken:
            raise InputError(
                f"{spec.where('model', 'weights')}: the weights hold NaN, in "
                f"{bare_list(broken, most=5)}. "
                "Training probably diverged; use an earlier checkpoint."
            )
        self._try_out()
        self.output_reading, self.info, self.fingerprint = identify(
            spec, origin, self.output_reading, preprocessor.describe()
        )
        if not borrowed:
            self._prefer_channels_last()

    def move_to(self, device: str) -> None:
        # Apple's GPUs have no float64, and a model never runs below its own precision.
        if device == self.device or (device == "mps" and self._dtype == torch.float64):
            return
        where, fix = self.spec.where("model"), f"Use --device {self.device}."
        with blamed_on_input(where, f"the model cannot be moved to {device}", fix):
            if self._is_users:
                self.module, self.heads = copy.deepcopy((self.module, self.heads))
                self._is_users = False
            self.module.to(device)
        self.device = device
        if device == "mps":  # Its kernels gain nothing from channels last, and some refuse it.
            self._layout = torch.contiguous_format
            self.module.to(memory_format=self._layout)
        with torch.no_grad():
            scores = self._forward(self.prepare(trial_pictures()), fix=fix).cpu()
        if not torch.allclose(scores, self._trial, rtol=1e-3, atol=1e-3):
            raise InputError(f"{where}: the model gives other scores on {device}. {fix}")

    def live_module(self) -> nn.Module | None:
        if not self._live:
            return None
        return self.module if self.device == "cpu" else copy.deepcopy(self.module).cpu()

    def prepare(self, images: Sequence[Image]) -> Tensor:
        """Return the batch that the network takes: images by channels by height by width."""
        return self.batch([self.prepare_image(image) for image in images])

    def prepare_image(self, image: Image) -> Floats:
        return self._preprocessor(image)

    def crop_box(self, size: tuple[int, int]) -> Box:
        return self._preprocessor.crop_box(size)

    def logits(self, pixels: Tensor, *, training: bool = False) -> Tensor:
        """Return images by classes, before any softmax. Gradients flow where they are enabled.

        With `training`, the layers' modes and the precision are the caller's.
        """
        with _calls(self.heads[-1:] if self._head_gives_logits else []) as calls:
            scores = self._forward(pixels, training=training)
        paired = self.output_reading.is_paired
        if calls:
            scores = calls[-1][2].reshape(scores.shape)
        elif self.output_reading.probabilities:
            scores = torch.logit(scores, 1e-7) if paired else (scores + 1e-30).log()
        if self.output_reading.unnamed:
            scores = scores[:, self.output_reading.named]
        if paired:
            scores = torch.stack([-scores / 2, scores / 2], dim=2).flatten(1)
        return scores

    def run_prepared(self, prepared: Sequence[Floats]) -> Outputs:
        scores, latents = zip(*map(self._scores_and_latents, self._parts(prepared)), strict=True)
        log_probabilities = self.output_reading(np.vstack(scores))
        if latents[0] is None:
            return Outputs(log_probabilities, None)
        self.output_reading.require_finite(features := np.vstack(latents))
        return Outputs(log_probabilities, features)

    def raw(self, prepared: Sequence[Floats]) -> Floats:
        return np.vstack([self._scores_and_latents(part)[0] for part in self._parts(prepared)])

    def copy(self) -> "TorchModel":
        """Return the same model with a network of its own, which the caller may change."""
        twin = copy.copy(self)
        twin.module, twin.heads = copy.deepcopy((self.module, self.heads))
        twin.fingerprint, twin._is_users, twin._live = None, False, True
        return twin

    def batch(self, prepared: Sequence[Floats]) -> Tensor:
        batch = torch.from_numpy(np.stack(prepared))
        return batch.to(self.device, self._dtype).contiguous(memory_format=self._layout)

    def _parts(self, prepared: Sequence[Floats]) -> Iterator[list[Floats]]:
        size = len(prepared)
        if self.device == "cpu":  # At least two, or the trial could not see one sway another.
            size = max(2, _CPU_PIXELS_AT_ONCE // prepared[0][0].size)
        return batched(prepared, 1 if self._dependence.quantizes_by_batch else size)

    def _scores_and_latents(self, prepared: Sequence[Floats]) -> tuple[Floats, Floats | None]:
        with torch.no_grad(), _calls(self.heads) as calls:
            scores = self._forward(self.batch(prepared)).cpu().numpy()
        last_inputs = {layer: given for layer, given, _ in calls}
        parts = [_pooled(layer, given) for layer, given in last_inputs.items()]
        return scores, torch.cat(parts, dim=1).float().cpu().numpy() if parts else None

    def _forward(self, pixels: Tensor, *, training: bool = False, fix: str = CHECK_INPUT) -> Tensor:
        where = self.spec.where("model")
        what = f"the model failed on an input of shape {tuple(pixels.shape)}"
        mode = nullcontext() if training else evaluating(self.module, self.device)
        with mode, blamed_on_input(where, what, fix):
            result = self.module(pixels)
        scores: Tensor = as_rows(self.spec, pick_output(self.spec, result), len(pixels))
        return scores

    def _try_out(self) -> None:
        """Learn from one small batch what the outputs mean, and which layer gives them."""
        layers = [m for m in self.module.modules() if isinstance(m, nn.Linear | nn.Conv2d)]
        with torch.inference_mode(False), torch.enable_grad(), _calls(layers) as calls:
            scores = self._forward(self.prepare(trial_pictures()).requires_grad_().clone())
        self._trial = scores.detach().cpu()
        with torch.no_grad():
            self._dependence = find_batch_dependence(
                lambda: self._forward(self.prepare(trial_pictures()))
            )
        self._dependence.require_evaluation_mode(self.spec.where("model"))
        self.output_reading = choose_reading(
            self.spec, self._trial.numpy(), torch_activation(scores)
        )
        count, width = scores.shape
        # A distilled transformer averages two heads, so the last layer may be a run of them.
        heads = []
        for layer, given, result in reversed(calls):
            if layer.weight.shape[0] == width and len(given) == count:
                heads.append((layer, result.detach()))
            elif heads:
                break
        self.heads = [layer for layer, _ in reversed(heads)]
        self._head_gives_logits = False
        if heads and heads[0][1].numel() == scores.numel():
            before = heads[0][1].reshape(scores.shape).cpu()
            after = before.sigmoid() if self.output_reading.is_paired else before.softmax(dim=1)
            given = self._trial if self.output_reading.probabilities else self._trial.exp()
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


def at_full_precision(module: nn.Module, *, borrowed: bool) -> nn.Module:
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
def evaluating(module: nn.Module, device: str) -> Iterator[None]:
    """Run in evaluation mode and at full precision, then put each layer's mode back."""
    modes = [(layer, layer.training) for layer in module.modules()]
    with full_precision(device):
        try:
            if any(training for _, training in modes):
                with suppress(NotImplementedError):  # An exported program's mode is fixed.
                    module.eval()
            yield
        finally:
            for layer, training in modes:
                if layer.training != training:
                    layer.training = training
