"""What the record keeps of the earlier signed audit that the spec names."""

import datetime
from typing import Literal, Self

from pydantic import Field

from auditor.record.base import Part
from auditor.record.decisions import FindingName, ReviewDecision
from auditor.record.findings import Finding
from auditor.record.groups import Attribute
from auditor.record.performance import Performance
from auditor.record.recounts import Recount
from auditor.record.stated import Policy, System


class PreviousSigner(Part):
    """What a signature claims. The gate holds the key against its own trust."""

    key: str
    """The public key's fingerprint."""
    name: str
    role: str
    decision: Literal["approve", "reject"]
    time: datetime.datetime


class PreviousDecision(Part):
    """A decision that stood in the earlier audit, made there or inherited by it."""

    decision: ReviewDecision
    finding: Finding | None
    """The finding as the reviewer saw it, so that slow growth adds up. Null for a rule."""
    signers: list[PreviousSigner]
    """Those who signed the audit in which it was made."""


class PreviousLabel(Part):
    performance: Performance
    attributes: list[Attribute]
    recounts: list[Recount]


class PreviousSearch(Part):
    tolerance: float
    smallest_detectable_effect: float | None
    complete: bool
    columns: list[str] = []
    """Its `columns_tried`."""


class PreviousTrial(Part):
    change: str
    strength: float
    standard: bool


class PreviousAudit(Part):
    system: System
    finished: datetime.datetime
    record_digest: str
    weights_digest: str
    policy_digest: str
    data_digest: str
    signers: list[PreviousSigner]
    policy: Policy
    expected: dict[str, list[str]]
    ignore: list[str] = []
    """Its `data.ignore`."""
    performance: Performance
    attributes: list[Attribute]
    recounts: list[Recount] = []
    findings: list[Finding]
    decisions: list[PreviousDecision]
    names: list[FindingName] = []
    """Reviewers' names for findings, given there or inherited."""
    growth: Literal[5, 15] = 5
    """The points by which a legitimate feature may grow. A record keeps the rule of its day."""
    labels: dict[str, PreviousLabel] = {}
    follows_up: bool = Field(default=False, alias="lasting")
    """Whether what that audit found or compared must be measured again. Older records let it go."""
    train_digest: str | None = None
    unit: str | None = None
    iou: float | None = None
    key_digests: dict[str, str] | None = None
    search: PreviousSearch | None = None
    trials: list[PreviousTrial] = []
    """The changes that it made to the images."""
    methods: dict[str, str] = {}
    own_concepts: list[str] = []

    def biases(self) -> list[Finding]:
        """The findings that stand as a bias, as the reviewer saw them."""
        return [d.finding for d in self.decisions if d.finding and d.decision.decision == "bias"]

    def to_measure_again(self) -> list[Finding]:
        """Every bias, and each open finding, unless it was called legitimate with no figure."""
        settled = {
            made.finding.id
            for made in self.decisions
            if made.finding
            and made.decision.decision == "legitimate"
            and made.finding.effect.value is None
        }
        still_open = [
            finding for finding in self.findings if finding.is_open and finding.id not in settled
        ]
        return list({finding.id: finding for finding in (*still_open, *self.biases())}.values())

    def of_label(self, label: str, sides: list[str]) -> Self | None:
        """None if that audit did not have the label."""
        if label not in self.labels:
            return None
        own = {
            "findings": [finding for finding in self.findings if finding.class_ in sides],
            "decisions": [d for d in self.decisions if d.finding and d.finding.class_ in sides],
            "labels": {},
        }
        return self.model_copy(update=dict(self.labels[label]) | own)
