"""Trains every layer of a network, and carries on where an interrupted run stopped."""

import math
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from auditor.arrays import Ints
from auditor.errors import InputError
from auditor.instruments.instruments import fastest_precision
from auditor.models.preprocessing import trial_pictures
from auditor.models.torch_model import TorchModel
from auditor.runtime.progress import progress
from auditor.spec.settings import TrainingRecipe
from auditor.training.objectives import MeanLoss
from auditor.training.pictures import Pictures, augmented

_SECONDS_BETWEEN_CHECKPOINTS = 120
_WARM_UP_SHARE = 0.1


def input_side(model: TorchModel) -> int:
    return max(model.prepare(trial_pictures(1)).shape[2:])


def fine_tune(
    model: TorchModel,
    pictures: Pictures,
    objective: MeanLoss,
    recipe: TrainingRecipe,
    *,
    seed: int,
    settle: bool = False,
    checkpoint: Path | None = None,
    after_batch: Callable[[Tensor, Ints], None] | None = None,
    after_epoch: Callable[[], object] | None = None,
) -> None:
    """Change the model's weights in place. A resumed run ends with the same weights.

    `settle` is for a network that is already trained: its normalisation statistics stay, and the
    learning rate rises and then falls to zero, so that no held-out set has to choose an epoch.
    """
    module = model.module.requires_grad_(True)
    optimizer = _optimizer(module, recipe)
    parts = {"network": module, "optimizer": optimizer, "objective": objective}
    per_epoch = math.ceil(len(pictures) / recipe.batch_size)
    total, first = per_epoch * recipe.epochs, _resume(checkpoint, parts)
    saved = time.monotonic()
    batches: list[Ints] = []
    with progress("Training", total=total - first) as advance, torch.random.fork_rng():
        for step in range(first, total):
            epoch, position = divmod(step, per_epoch)
            if position == 0 or not batches:
                order = objective.draw(np.random.default_rng([seed, 0, epoch]))
                batches = np.array_split(order, per_epoch)
            rows, rng = batches[position], np.random.default_rng([seed, 1, step])
            torch.manual_seed(int(rng.integers(2**31)))
            pixels = model.prepare([augmented(pictures[row], recipe.augment, rng) for row in rows])
            _set_training(module, keep_statistics=settle)
            with _fast_precision(pixels):
                logits = model.logits(pixels, training=True)
            loss = objective(logits, rows)
            if not loss.isfinite():
                if checkpoint:  # It leads here again, and would bar a run with other settings.
                    checkpoint.unlink(missing_ok=True)
                raise InputError(
                    f"Training diverged in epoch {epoch + 1}, at a learning rate of "
                    f"{recipe.learning_rate:g}. Use a smaller one."
                )
            for group in optimizer.param_groups:
                group["lr"] = recipe.learning_rate * (_rate_share(step, total) if settle else 1)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            if after_batch:
                after_batch(logits.detach(), rows)
            ends_epoch = position == per_epoch - 1
            if ends_epoch and after_epoch:
                after_epoch()
            is_due = ends_epoch or time.monotonic() - saved > _SECONDS_BETWEEN_CHECKPOINTS
            if checkpoint and is_due:
                _save(checkpoint, step + 1, parts)
                saved = time.monotonic()
            advance(1)
    optimizer.zero_grad()
    module.eval().requires_grad_(False)


def _optimizer(module: nn.Module, recipe: TrainingRecipe) -> torch.optim.Optimizer:
    shared: dict[str, Any] = {"lr": recipe.learning_rate, "weight_decay": recipe.weight_decay}
    if recipe.optimizer == "sgd":
        return torch.optim.SGD(module.parameters(), momentum=0.9, nesterov=True, **shared)
    return torch.optim.Adam(module.parameters(), fused=True, **shared)


def _rate_share(step: int, total: int) -> float:
    rising = (step + 1) / max(1.0, _WARM_UP_SHARE * total)
    return min(rising, 1.0) * (1 + math.cos(math.pi * step / total)) / 2


def _set_training(module: nn.Module, *, keep_statistics: bool) -> None:
    module.train()
    for layer in module.modules() if keep_statistics else ():
        if isinstance(layer, nn.modules.batchnorm._BatchNorm):
            layer.eval()


def _fast_precision(pixels: Tensor) -> torch.autocast:
    """The weights stay in full precision, and so does every audit of them."""
    native = fastest_precision(str(pixels.device)) == "bfloat16" and pixels.dtype == torch.float32
    return torch.autocast(pixels.device.type, torch.bfloat16, enabled=native)


def _save(file: Path, steps: int, parts: dict[str, Any]) -> None:
    partial = file.with_name(f".{file.name}.partial")
    with partial.open("wb") as opened:  # With a file object, a full disk raises OSError.
        torch.save({"steps": steps} | {k: part.state_dict() for k, part in parts.items()}, opened)
    partial.replace(file)


def _resume(file: Path | None, parts: dict[str, Any]) -> int:
    """Return the number of steps that are already done."""
    if file is None or not file.exists():
        return 0
    try:
        state = torch.load(file, map_location="cpu", weights_only=True)
        for name, part in parts.items():
            part.load_state_dict(state[name])
        return int(state["steps"])
    except Exception as error:  # A damaged file raises nearly anything.
        raise InputError(f"{file} is damaged. Delete it, and training starts again.") from error
