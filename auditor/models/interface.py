"""What the audit needs from a model of any kind."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
from PIL.Image import Image, new

from auditor.arrays import Floats
from auditor.data.boxes.types import Detections
from auditor.data.images.files import Reading, open_image
from auditor.errors import InputError
from auditor.models.errors import BadOutputError
from auditor.models.outputs.reading import OutputReading
from auditor.record.subject import ModelInfo
from auditor.runtime.batches import by_pixels
from auditor.spec.schema import Spec


@dataclass(frozen=True)
class Outputs:
    log_probabilities: Floats
    """Images by classes. Logarithms keep confident outputs apart, where probabilities tie at 1.
    A multi-label model has two columns for each label: without it, then with it."""
    latents: Floats | None
    """Images by features: the input of the last layer, where the kind shows it."""
    detections: list[Detections] | None = None
    """A detector's, for each image. Its `log_probabilities` are those of each class's best box."""

    def take(self, rows: list[int]) -> "Outputs":
        latents = None if self.latents is None else self.latents[rows]
        detections = self.detections and [self.detections[row] for row in rows]
        return Outputs(self.log_probabilities[rows], latents, detections)

    @classmethod
    def joined(cls, parts: Iterable[Self]) -> Self:
        scores, latents, boxes = zip(*(vars(part).values() for part in parts), strict=True)
        return cls(
            np.vstack(scores),
            None if latents[0] is None else np.vstack(latents),
            None if boxes[0] is None else [own for part in boxes for own in part],
        )


class Box(NamedTuple):
    """Part of a picture, in its pixels. It reaches outside where the model's input is padded."""

    left: float
    top: float
    right: float
    bottom: float


class AuditedModel(ABC):
    info: ModelInfo
    fingerprint: str | None
    """Changes with anything that changes the outputs. None: never cache them."""
    why_no_pixels: str | None = None
    """For the report: why it cannot be shown changed pictures. None for an ImageModel."""
    why_no_gradients: str | None = None
    """For the report: why Grad-CAM and TCAV are not available. None for a TorchModel."""
    device: str = "cpu"
    warnings: Sequence[str] = ()
    """For the report: doubts about which model this is."""

    @abstractmethod
    def run(self, paths: Sequence[Path]) -> Outputs:
        """Return finite outputs for one batch of image files, or raise InputError."""

    def covers(self, path: Path) -> bool:
        """Whether `run` has an answer for this file. A table may leave out training images."""
        return True

    def move_to(self, device: str) -> None:  # noqa: B027
        """Run there from now on, if this kind can. `device` says where it then runs."""


class ImageModel(AuditedModel):
    """A model that we can show any picture."""

    spec: Spec
    """`load_model` gives this model again from it, with `live_module()`."""
    output_reading: OutputReading
    precision: str = "its own"

    @property
    def output_names(self) -> list[str]:
        """As a spec's `classes`: with an empty name for each output that is passed over."""
        names = list(self.info.classes)
        for output in self.output_reading.unnamed:
            names.insert(output, "")
        return names

    def with_every_output(self) -> Self:
        """For made-up pictures, which may well be given to an output with no name."""
        twin = copy.copy(self)
        twin.output_reading = replace(self.output_reading, unnamed=())
        return twin

    @abstractmethod
    def prepare_image(self, image: Image) -> Any:
        """Return the model's input for one RGB picture. Several threads may call this at once."""

    @abstractmethod
    def run_prepared(self, prepared: Sequence[Any]) -> Outputs:
        """Return finite outputs for one batch of such inputs, or raise InputError."""

    @abstractmethod
    def raw(self, prepared: Sequence[Any]) -> Floats:
        """Return images by outputs, as the model gives them."""

    @abstractmethod
    def crop_box(self, size: tuple[int, int]) -> Box:
        """Return the part that the model sees of a picture of this (width, height)."""

    def live_module(self) -> Any:
        """Return the network on the CPU, if it was handed to us and no file holds it."""
        return None

    def input_pixels(self, path: Path) -> int:
        """Return the size of this file's input, without decoding it."""
        return self._usual_pixels

    @cached_property
    def _usual_pixels(self) -> int:
        return _pixels_in(self.prepare_image(new("RGB", (224, 224))))

    def run_images(self, images: Iterable[Image]) -> Outputs:
        batches = by_pixels(map(self.prepare_image, images), _pixels_in)
        return Outputs.joined(map(self.run_prepared, batches))

    def prepare_file(self, path: Path) -> Any:
        return self.prepare_image(open_image(path, Reading.of(self.spec.data)))

    def run(self, paths: Sequence[Path]) -> Outputs:
        return Outputs.joined(
            self.run_named(batch, [self.prepare_file(path) for path in batch])
            for batch in by_pixels(paths, self.input_pixels)
        )

    def run_named(self, paths: Sequence[Path], prepared: Sequence[Any]) -> Outputs:
        """As `run_prepared`, but an error names the file."""
        try:
            return self.run_prepared(prepared)
        except BadOutputError as error:
            raise InputError(f"{error} The image was {paths[error.row]}.") from error


def _pixels_in(prepared: Any) -> int:
    """Three of an array's numbers count as one."""
    return prepared.width * prepared.height if isinstance(prepared, Image) else prepared.size // 3
