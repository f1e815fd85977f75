"""What a report shows of its review: the decisions, and who signed."""

import datetime
from dataclasses import dataclass, field

from auditor.record.decisions import ReviewDecision


@dataclass(frozen=True)
class Signer:
    name: str
    role: str
    decision: str
    """`approve` or `reject`."""
    time: datetime.datetime


@dataclass(frozen=True)
class SignOff:
    """With no signer, the report is a draft."""

    decisions: list[ReviewDecision] = field(default_factory=list)
    signers: list[Signer] = field(default_factory=list)

    def on_finding(self, finding: str) -> ReviewDecision | None:
        """The latest decision on a finding, which supersedes the earlier ones."""
        return next((d for d in reversed(self.decisions) if d.finding == finding), None)

    def on_rule(self, rule: str) -> ReviewDecision | None:
        return next((d for d in reversed(self.decisions) if d.rule == rule), None)
