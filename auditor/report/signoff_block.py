"""What a report shows of its review: the decisions, and who signed."""

import datetime
from dataclasses import dataclass, field
from typing import Literal

from auditor.policy.judgement import Judgement
from auditor.record.base import Verdict
from auditor.record.decisions import ReviewDecision, latest
from auditor.record.phrases import listing
from auditor.record.rules import RuleResult
from auditor.report.wording import day

State = Literal["approved", "waiting", "held", "blocked", "rejected"]
"""`waiting` lacks only a signature. `held` has an open rule, and `blocked` a failed one."""

GATE_VERDICTS: dict[State, Verdict] = {
    "approved": "pass",
    "waiting": "undecided",
    "held": "undecided",
    "blocked": "fail",
    "rejected": "fail",
}


def qualifier(state: State, until: datetime.date | None, missing_roles: list[str]) -> str:
    """What follows the state's name, as in "Approved until 1 March 2027"."""
    if state == "waiting":
        return f"for {listing(missing_roles, 3) if missing_roles else 'a trusted approval'}"
    return f"until {day(until)}" if until else ""


@dataclass(frozen=True)
class Outcome:
    """The gate's answer on one day, after decisions and signatures."""

    state: State
    day: datetime.date
    checked: bool
    """Against a verifier's keys. Otherwise each signer is taken at their word."""
    until: datetime.date | None
    """The last day of an approval."""
    missing_roles: list[str]
    rules: list[RuleResult]
    """Worked out again with the decisions. A waived rule keeps its status."""
    waived: frozenset[str]
    run_out: list[ReviewDecision]

    @property
    def open_rules(self) -> list[RuleResult]:
        return [r for r in self.rules if r.status != "pass" and r.id not in self.waived]

    @property
    def verdict(self) -> Verdict:
        return GATE_VERDICTS[self.state]

    @property
    def qualifier(self) -> str:
        return qualifier(self.state, self.until, self.missing_roles)

    @property
    def headline(self) -> str:
        """On page one of a signed report, on the review page and at the console."""
        if self.verdict == "pass":
            return f"The release may go {self.qualifier}".strip()
        return "The release is blocked" if self.verdict == "fail" else "The release is held"

    @property
    def expiry(self) -> str:
        """Empty unless an accepted risk has run out."""
        ends = [made.until for made in self.run_out if made.until]
        when = f" on {day(min(ends))}" if ends else ""
        return f"An accepted risk ran out{when}." if self.run_out else ""


@dataclass(frozen=True)
class Signer:
    name: str
    role: str
    decision: str
    """`approve` or `reject`."""
    time: datetime.datetime
    key: str = ""
    distrusted: bool = False
    """The verifier's keys were consulted, and do not vouch for this signature."""
    reason: str | None = None


@dataclass(frozen=True)
class SignOff:
    """With no signer, the report is a draft."""

    decisions: list[ReviewDecision] = field(default_factory=list)
    signers: list[Signer] = field(default_factory=list)
    outcome: Outcome | None = None
    judgement: Judgement | None = None
    """What the outcome was worked out from, so that the report need not do it again."""

    @property
    def day(self) -> datetime.date:
        """The day on which accepted risks are judged: that of signing, or today for a draft."""
        if self.outcome:
            return self.outcome.day
        time = max((signer.time for signer in self.signers), default=datetime.datetime.now())
        return time.astimezone(datetime.UTC).date()

    @property
    def standing(self) -> list[ReviewDecision]:
        """The decisions that are neither superseded nor run out."""
        return [made for made in latest(self.decisions).values() if not made.has_run_out(self.day)]

    def on_finding(self, finding: str) -> ReviewDecision | None:
        """The latest decision on a finding, which supersedes the earlier ones."""
        return next((d for d in reversed(self.decisions) if d.finding == finding), None)

    def on_rule(self, rule: str) -> ReviewDecision | None:
        return next((d for d in reversed(self.decisions) if d.rule == rule), None)
