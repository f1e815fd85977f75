"""The spec's `model` section."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import yaml
from pydantic import BeforeValidator, Field, field_validator

from auditor.spec.base import Fraction, Section

Pixels = Annotated[int, Field(ge=1, le=8192)]
Finite = Annotated[float, Field(allow_inf_nan=False)]
Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]
_as_list = BeforeValidator(lambda value: value if isinstance(value, list | tuple) else [value])
Sides = Annotated[list[Pixels], Field(min_length=1, max_length=2), _as_list]
TStarRule = Literal["guarded", "paper"]
Task = Literal["single-label", "multi-label", "detection"]
BoxFormat = Literal[
    "xyxy", "xywh", "cxcywh", "xyxy-fractions", "xywh-fractions", "cxcywh-fractions", "yolo"
]
EVERY_CLASS = "*"
if TYPE_CHECKING:
    Thresholds = dict[str, float]
else:  # A user may write one number, and it is always a mapping once read.
    Thresholds = Annotated[
        dict[str, Fraction] | Fraction,
        BeforeValidator(lambda value: value if isinstance(value, dict) else {EVERY_CLASS: value}),
    ]


class Decision(Section):
    """Predict `positive` when its probability reaches `threshold`, else the largest other."""

    positive: str
    threshold: Fraction


class Preprocessing(Section):
    """How a picture becomes the model's input. Each key overrides the model's own setting."""

    size: Sides | None = None
    """The input: one side of a square, or [height, width]. It is cut from the centre."""
    resize: Sides | None = None
    """Before the cut: the shorter side, or [height, width] to stretch the whole picture."""
    interpolation: Literal["nearest", "bilinear", "bicubic", "lanczos", "box"] | None = None
    channels: Literal["rgb", "bgr", "grey"] | None = None
    white: Positive | None = None
    """The value of a white pixel before `mean` and `std` apply: 1 (the default) or 255."""
    mean: Annotated[list[Finite], Field(min_length=1, max_length=3), _as_list] | None = None
    std: Annotated[list[Positive], Field(min_length=1, max_length=3), _as_list] | None = None


class ModelSpec(Section):
    kind: Literal[
        "timm", "torchvision", "transformers", "onnx", "exported", "python", "predictions"
    ]
    name: str | None = None
    weights: Path | None = None
    file: Path | None = None
    checkpoints: Path | None = None
    """In place of `weights`: a BiasTracker's folder, or a folder of checkpoints. t* is audited."""
    t_star_rule: TStarRule | None = None
    """How t* is chosen in a folder of checkpoints. Absent: `guarded`."""
    classes: list[str] | None = None
    """In output order. An output whose name is empty is passed over."""
    task: Task | None = None
    """Absent: `single-label`, unless the model shows that it scores each class on its own."""
    decision: Decision | None = None
    thresholds: Thresholds = {}
    """For a multi-label model: the probability from which it gives each label. Absent: 0.5.
    For a detector: the score from which each class's boxes ship. One number, or the key `*`,
    stands for every class that is not named."""
    boxes: BoxFormat | None = None
    """How a detector's results file or function writes a box: corners, corner and size, or centre
    and size, in pixels or in fractions of the picture. Absent: `xywh` in COCO's results, and
    `xyxy` from a function. `yolo` is `cxcywh-fractions`, in lines that end in the score."""
    revision: str | None = None
    """A commit, tag or branch of a model on the Hugging Face hub."""
    weights_key: str | None = None
    """Which weights to take from a checkpoint that holds several, such as `state_dict_ema`."""
    arguments: dict[str, Any] = {}
    """Passed to what builds the architecture, such as `img_size: 224`."""
    preprocessing: Preprocessing | None = None
    outputs: Literal["logits", "probabilities"] | None = None
    """Absent: as the model shows. Where it could be either, the audit asks for this key."""
    output_name: str | None = None
    """Which output holds the class scores, where the model has several."""

    @property
    def is_multi_label(self) -> bool:
        return self.task == "multi-label"

    @property
    def is_detector(self) -> bool:
        return self.task == "detection"

    @property
    def named_classes(self) -> list[str] | None:
        return self.classes and [name for name in self.classes if name.strip()]

    @field_validator("arguments", mode="before")
    @classmethod
    def _type_arguments(cls, value: Any) -> Any:
        """Specs are read as text, and nothing else says which types an architecture takes."""
        if isinstance(value, dict):
            return {key: cls._type_arguments(item) for key, item in value.items()}
        if isinstance(value, list):
            return [cls._type_arguments(item) for item in value]
        if not isinstance(value, str):
            return value
        if value.lower() in ("true", "false", "null"):
            return yaml.safe_load(value.lower())
        for number in (int, float):
            try:
                return number(value) if any(map(str.isdigit, value)) else value
            except ValueError:
                continue
        return value
