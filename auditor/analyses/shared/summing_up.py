"""One figure from those of several problems."""

from collections.abc import Callable, Iterable
from typing import Any

from auditor.record.base import Estimate


def worst(estimates: Iterable[Estimate | None], pick: Callable[..., Any]) -> Estimate | None:
    """One that cannot be computed could be the worst."""
    given = [estimate for estimate in estimates if estimate]
    undefined = next((estimate for estimate in given if estimate.value is None), None)
    if undefined or not given:
        return undefined
    return Estimate(
        **{end: pick(getattr(e, end) or 0 for e in given) for end in ("value", "low", "high")}
    )


def summed(each: list[Any], *fields: str) -> Any:
    if not (given := [part for part in each if part]):
        return None
    first, *rest = given
    return first.model_copy(
        update={k: sum((getattr(part, k) for part in rest), getattr(first, k)) for k in fields}
    )
