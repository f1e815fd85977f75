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

    @property
    def day(self) -> datetime.date:
        """The day on which accepted risks are judged: that of signing, or today for a draft."""
        time = max((signer.time for signer in self.signers), default=datetime.datetime.now())
        return time.astimezone(datetime.UTC).date()

    @property
    def standing(self) -> list[ReviewDecision]:
        """The decisions that are neither superseded nor run out."""
        latest = {decision.subject: decision for decision in self.decisions}
        return [decision for decision in latest.values() if not decision.has_run_out(self.day)]

    def on_finding(self, finding: str) -> ReviewDecision | None:
        """The latest decision on a finding, which supersedes the earlier ones."""
        return next((d for d in reversed(self.decisions) if d.finding == finding), None)

    def on_rule(self, rule: str) -> ReviewDecision | None:
        return next((d for d in reversed(self.decisions) if d.rule == rule), None)
