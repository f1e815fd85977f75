"""decisions.json: a list of reviewers' decisions, oldest first."""

import datetime
from typing import Literal

from auditor.record.base import Part


class ReviewDecision(Part):
    """One decision on a finding or a rule. A later one on the same subject supersedes it."""

    finding: str | None = None
    rule: str | None = None
    decision: Literal["bias", "legitimate", "accepted"]
    reason: str
    until: datetime.date | None = None
    reviewer: str
    time: datetime.datetime
