"""What all parts of the record share."""

from collections.abc import Callable
from typing import Any, Literal, Self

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


def rewritten(value: Any, change: Callable[[Any], Any]) -> Any:
    """Change every part, however deep it lies. `change` sees it, and then what its result holds.

    What the user typed into the spec, such as the policy, is no Part and stays as typed.
    """
    match value := change(value):
        case list():
            return [rewritten(item, change) for item in value]
        case dict():
            return {key: rewritten(item, change) for key, item in value.items()}
        case Part():
            return value.model_copy(update={key: rewritten(item, change) for key, item in value})
    return value
