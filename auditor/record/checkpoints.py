"""The margin over a training run, and the checkpoint that was chosen by it."""

from typing import Literal, Self

from pydantic import Field, model_validator

from auditor.record.base import Part
from auditor.spec.model import TStarRule


class MarginStep(Part):
    step: int
    n: int = Field(ge=0)
    """Training images in the figures."""
    misclassified: int = Field(ge=0)
    margin: float | None = Field(ge=0, le=1)
    """The mean, over misclassified images, of the predicted class's probability minus the true
    class's. Null where none is misclassified, or training had diverged."""
    fixed_weights: bool
    """False: the outputs were gathered while training moved the weights."""
    not_finite: int = Field(default=0, ge=0)
    """Images left out because their outputs were NaN or infinite."""
    name: str | None = None
    """The checkpoint's name, in a plain folder of checkpoints."""


class MarginHistory(Part):
    rule: TStarRule
    min_divisor: int = Field(ge=1)
    """t* has the largest sum of margins over the larger of this and `misclassified`."""
    t_star: int | None
    """Null while no step has a margin."""
    steps: list[MarginStep]

    @model_validator(mode="after")
    def _t_star_is_a_step(self) -> Self:
        if self.t_star not in (None, *(s.step for s in self.steps if s.margin is not None)):
            raise ValueError("t_star is not a step with a margin")
        return self

    @property
    def chosen(self) -> MarginStep | None:
        return next((step for step in self.steps if step.step == self.t_star), None)


class Checkpoint(Part):
    """The one that was audited, of a training run's."""

    name: str
    """Its path inside `model.checkpoints`. The weights digest is this file's or folder's."""
    source: Literal["tracker", "folder"]
    """Whether a tracker measured the margins during training, or the audit did."""
    history: MarginHistory
