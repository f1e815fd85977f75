"""How each rule of the policy came out."""

from typing import Literal

from auditor.record.base import Part

Status = Literal["pass", "fail", "inconclusive", "not_assessed"]


class RuleResult(Part):
    id: str
    check: str
    status: Status
    value: float | None
    low: float | None
    high: float | None
    limit: float | None
    demand: str
    """What the rule asks, as a plain sentence."""
    sentence: str
    """What was measured, and why that gives this status."""
    next_step: str | None = None
    more_images: int | None = None
    """About how many more images would settle an inconclusive rule."""
    model_labelled: bool = False
    findings: list[str] = []
    """Ids of the findings that block this rule."""
