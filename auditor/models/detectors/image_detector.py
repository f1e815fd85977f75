"""A detector that we can show any picture."""

import copy
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from PIL.Image import Image
from torch import nn

from auditor.arrays import Floats
from auditor.data.images.files import count_pixels
from auditor.errors import InputError
from auditor.models.detectors.detector import Detector
from auditor.models.detectors.rows import first_fault
from auditor.models.errors import blamed_on_input
from auditor.models.interface import Box, ImageModel, Outputs
from auditor.models.outputs.identity import Origin
from auditor.models.torch_model import evaluating
from auditor.spec.schema import Spec


@dataclass(frozen=True)
class Finder:
    call: Callable[[Any, Image], Floats]
    """From `network` and one picture to its `box_rows`. Padding a batch would change the answers
    of some models."""
    names: Sequence[str]
    steps: dict[str, str]
    threshold: float | None = None
    """The one that the model's file records."""
    network: nn.Module | None = None
    is_live: bool = False
    settings: str = ""
    """Anything that changes the boxes, beyond `steps`."""


def device_of(network: nn.Module) -> str:
    return next((str(weights.device) for weights in network.parameters()), "cpu")


class ImageDetector(Detector, ImageModel):
    def __init__(self, spec: Spec, finder: Finder, origin: Origin) -> None:
        origin = replace(origin, config=origin.config + finder.settings)
        super().__init__(spec, origin, finder.names, finder.steps, finder.threshold)
        self._finder = finder
        if finder.network is not None:
            self.device = device_of(finder.network).replace("mps:0", "mps")

    def prepare_image(self, image: Image) -> Image:
        return image.copy()  # The user's function may change it.

    def input_pixels(self, path: Path) -> int:
        return count_pixels(path)

    def find(self, paths: Sequence[Path]) -> list[Floats]:
        return [self.find_in(self.prepare_file(path), path) for path in paths]

    def find_in(self, picture: Image, path: Path | None = None) -> Floats:
        where, which = self.spec.where("model"), f" The image was {path}." if path else ""
        with blamed_on_input(where, "the model failed", f"Check that it runs on its own.{which}"):
            if (network := self._finder.network) is None:
                rows = self._finder.call(None, picture)
            else:
                with torch.no_grad(), evaluating(network, self.device):
                    rows = self._finder.call(network, picture)
        if fault := first_fault(rows):
            raise InputError(f"{where}: {fault[1]}{which}")
        return rows

    def run_prepared(self, prepared: Sequence[Image]) -> Outputs:
        return self.outputs(map(self.find_in, prepared))

    def raw(self, prepared: Sequence[Image]) -> Floats:
        return np.exp(self.run_prepared(prepared).log_probabilities)

    def with_every_output(self) -> Self:
        return self

    def crop_box(self, size: tuple[int, int]) -> Box:
        return Box(0, 0, *size)

    def move_to(self, device: str) -> None:
        if (network := self._finder.network) is not None and device != self.device:
            # One that was handed to us stays where its owner has it.
            network = copy.deepcopy(network) if self._finder.is_live else network
            self._finder, self.device = replace(self._finder, network=network.to(device)), device

    def live_module(self) -> Any:
        network = self._finder.network if self._finder.is_live else None
        return network if network is None or self.device == "cpu" else copy.deepcopy(network).cpu()
