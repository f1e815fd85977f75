"""decisions.json: a list of reviewers' decisions, oldest first."""

import datetime
from typing import Literal, Self

from pydantic import model_validator

from auditor.record.base import Part

Choice = Literal["bias", "legitimate", "accepted"]


class ReviewDecision(Part):
    """One decision on a finding or a rule. A later one on the same subject supersedes it."""

    finding: str | None = None
    rule: str | None = None
    decision: Choice
    reason: str
    until: datetime.date | None = None
    """The last day of an accepted risk, in UTC."""
    reviewer: str
    time: datetime.datetime

    @model_validator(mode="after")
    def _one_subject(self) -> Self:
        if (self.finding is None) == (self.rule is None):
            raise ValueError("a decision is about either a finding or a rule")
        return self

    @property
    def subject(self) -> str:
        return f"finding {self.finding}" if self.rule is None else f"rule {self.rule}"

    def has_run_out(self, day: datetime.date) -> bool:
        """An accepted risk with no end date never held."""
        return self.decision == "accepted" and (self.until is None or self.until < day)
