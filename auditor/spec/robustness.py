"""The changes that the robustness analysis can make to a picture, and their keys."""

from typing import NamedTuple

from pydantic import Field, field_validator

from auditor.spec.base import Section
from auditor.spec.model import Finite


class Strengths(NamedTuple):
    standard: tuple[float, float, float]
    """From the mildest to the strongest."""
    most: float
    """The largest number that a policy may state."""


CHANGES = {
    "blur": Strengths((1, 2, 3), 50),
    "noise": Strengths((5, 10, 20), 255),
    "compression": Strengths((50, 25, 10), 100),
    "resolution": Strengths((160, 112, 64), 10_000),
    "brightness": Strengths((0.15, 0.3, 0.5), 1),
    "contrast": Strengths((0.2, 0.4, 0.6), 1),
    "colour": Strengths((0.3, 0.6, 0.9), 1),
    "rotation": Strengths((5, 10, 20), 180),
    "shift": Strengths((0.05, 0.1, 0.2), 1),
    "occlusion": Strengths((0.2, 0.3, 0.4), 1),
}
USUAL_TOLERANCE = 0.1
"""The fall up to which a model is said to hold, where no rule sets one."""


class OwnChange(Section):
    function: str
    """`module:function` or `file.py:function`, from a Pillow image and a strength to an image."""
    strengths: list[Finite] = Field(min_length=1)
    """From the mildest to the strongest."""

    @field_validator("strengths")
    @classmethod
    def _in_order(cls, strengths: list[float]) -> list[float]:
        if sorted(set(strengths)) not in (strengths, strengths[::-1]):
            raise ValueError("list each once, from the mildest to the strongest")
        return strengths


class RobustnessSettings(Section):
    changes: list[str] = []
    """Changes to make, beside those that rules judge. With none of either, all are made."""
    own: dict[str, OwnChange] = {}
    """More changes, by name."""
    images: int | None = Field(default=None, ge=1)
    """How many pictures of each class to change. Absent: enough for the tightest rule."""

    @field_validator("own")
    @classmethod
    def _new_names(cls, own: dict[str, OwnChange]) -> dict[str, OwnChange]:
        if taken := [name for name in own if name.casefold() in CHANGES]:
            raise ValueError(f"{taken[0]!r} is a built-in change. Give yours another name")
        return own
