"""What the audit needs from a model of any kind."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from auditor.arrays import Floats
from auditor.record.subject import ModelInfo


@dataclass(frozen=True)
class Outputs:
    log_probabilities: Floats
    """Images by classes. Logarithms keep confident outputs apart, where probabilities tie at 1."""
    latents: Floats | None
    """Images by features: the input of the last layer, where the kind shows it."""


class AuditedModel(ABC):
    info: ModelInfo
    fingerprint: str | None
    """Changes with anything that changes the outputs. None: never cache them."""

    @abstractmethod
    def run(self, paths: Sequence[Path]) -> Outputs:
        """Return finite outputs for one batch of image files, or raise InputError."""
