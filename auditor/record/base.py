"""What all parts of the record share."""

from typing import Literal, Self

from pydantic import BaseModel, ConfigDict

Verdict = Literal["pass", "fail", "undecided"]


class Part(BaseModel):
    """A part of audit.json: immutable, and never NaN."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        populate_by_name=True,
        serialize_by_alias=True,
        use_attribute_docstrings=True,
    )


class Estimate(Part):
    """A fraction with its 95% interval. What is undefined is null, with a reason."""

    value: float | None
    low: float | None
    high: float | None
    reason: str | None = None

    @classmethod
    def undefined(cls, reason: str) -> Self:
        return cls(value=None, low=None, high=None, reason=reason)
