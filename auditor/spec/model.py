"""The spec's `model` section."""

from pathlib import Path
from typing import Literal

from auditor.spec.base import Fraction, Section


class Decision(Section):
    """Predict `positive` when its probability reaches `threshold`, else the largest other."""

    positive: str
    threshold: Fraction


class ModelSpec(Section):
    kind: Literal[
        "timm", "torchvision", "transformers", "onnx", "exported", "python", "predictions"
    ]
    name: str | None = None
    weights: Path | None = None
    file: Path | None = None
    classes: list[str] | None = None
    decision: Decision | None = None
