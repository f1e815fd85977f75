"""A linear head trained on a frozen, pretrained timm network."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors.torch import save_file

from auditor.arrays import Floats, Ints
from auditor.data.images.files import open_image
from auditor.record.digests import digest_file
from auditor.runtime.cache import Cache
from auditor.runtime.hub import model_folder

BACKBONE = "resnet18.a1_in1k"


class Backbone:
    def __init__(self, name: str = BACKBONE) -> None:
        self.name = name
        self._folder = model_folder(f"timm/{name}", where="The pretrained network")

    @cached_property
    def _network(self) -> Any:
        import timm

        weights = {"file": str(self._folder / "model.safetensors")}
        network = timm.create_model(
            self.name, pretrained=True, pretrained_cfg_overlay=weights, num_classes=0
        )
        return network.eval()

    def features(self, paths: Sequence[Path]) -> Floats:
        rows = Cache().map(
            self._forward,
            paths,
            keys=[digest_file(path) for path in paths],
            scope=("backbone", self.name, self._folder.name),
            batch_size=32,
            description="Reading features",
        )
        return np.stack(rows)

    @torch.inference_mode()
    def _forward(self, paths: list[Path]) -> Floats:
        from timm.data import create_transform, resolve_model_data_config

        prepare = create_transform(**resolve_model_data_config(self._network))
        pixels = torch.stack([prepare(open_image(path)) for path in paths])
        features: Floats = self._network(pixels.to(memory_format=torch.channels_last)).numpy()
        return features

    def save_with(self, head: torch.nn.Linear, file: Path) -> None:
        """Write the whole network, as `kind: timm` loads it."""
        prefix = self._network.pretrained_cfg["classifier"]
        weights = dict(self._network.state_dict())
        weights |= {f"{prefix}.{name}": value for name, value in head.state_dict().items()}
        save_file({name: value.contiguous() for name, value in weights.items()}, file)


def fit_label_head(*, features: Floats, marks: Ints, penalty: float = 0.002) -> torch.nn.Linear:
    """One logit for each column of `marks`, which are images by labels, 1 or 0."""
    pairs = [fit_head(features=features, labels=column, penalty=penalty) for column in marks.T]
    head = torch.nn.Linear(features.shape[1], len(pairs)).requires_grad_(False)
    head.weight[:] = torch.stack([pair.weight[1] - pair.weight[0] for pair in pairs])
    head.bias[:] = torch.stack([pair.bias[1] - pair.bias[0] for pair in pairs])
    return head


def fit_head(*, features: Floats, labels: Ints, penalty: float = 0.002) -> torch.nn.Linear:
    """Fit softmax regression with an L2 penalty. The problem is convex, so there is no seed."""
    inputs, targets = torch.tensor(features, dtype=torch.float64), torch.tensor(labels).long()
    head = torch.nn.Linear(inputs.shape[1], int(targets.max()) + 1, dtype=torch.float64)
    for parameter in head.parameters():
        torch.nn.init.zeros_(parameter)
    optimizer = torch.optim.LBFGS(head.parameters(), max_iter=300, line_search_fn="strong_wolfe")

    def loss() -> torch.Tensor:
        optimizer.zero_grad()
        value = torch.nn.functional.cross_entropy(head(inputs), targets)
        value = value + penalty * head.weight.square().sum()
        value.backward()
        return value

    optimizer.step(loss)
    return head.float().requires_grad_(False)
