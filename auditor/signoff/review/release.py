"""Whether the release may go, if the gate trusts every key. The page has no trust list."""

import datetime
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

from auditor.record.base import Verdict
from auditor.record.bundle import Bundle
from auditor.record.phrases import listed
from auditor.signoff.gate import missing_roles
from auditor.signoff.reviewed_verdict import ReviewedVerdict
from auditor.signoff.text import role_key
from auditor.signoff.trust import TrustedKey
from auditor.signoff.verify import inspect_bundle


@dataclass(frozen=True)
class Signer:
    key: str
    name: str
    role: str
    decision: str
    day: datetime.date

    def __str__(self) -> str:
        verb = "approved" if self.decision == "approve" else "rejected"
        return f"{self.name} {verb} as {self.role} on {self.day}."


def signatures_of(bundle: Bundle) -> list[Signer]:
    """Raise VerificationError if a signed file has changed."""
    if not bundle.signed:
        return []
    found = inspect_bundle(bundle.path)
    found.require_intact()
    return [
        Signer(s.key, s.claim.name, s.claim.role, s.claim.decision, s.claim.time.date())
        for s in found.signatures
    ]


@dataclass(frozen=True)
class Release:
    signatures: list[Signer]
    roles: Sequence[str]
    reviewed: ReviewedVerdict
    until: datetime.date | None
    """The earliest end date of an accepted risk."""

    def after(self, signer: Signer) -> Self:
        return replace(self, signatures=[*self.signatures, signer])

    @property
    def rejected_by(self) -> list[str]:
        return [signer.name for signer in self.signatures if signer.decision == "reject"]

    @property
    def missing_roles(self) -> list[str]:
        approvals = [
            (role_key(signer.role), TrustedKey(signer.key, signer.name, ""))
            for signer in self.signatures
            if signer.decision == "approve"
        ]
        return missing_roles(self.roles, approvals)

    @property
    def verdict(self) -> Verdict:
        if self.rejected_by:
            return "fail"
        waiting = self.missing_roles or not self.signatures
        return "undecided" if waiting and self.reviewed.verdict == "pass" else self.reviewed.verdict

    @property
    def headline(self) -> str:
        if self.verdict == "pass":
            return "The release may go" + (f" until {self.until}" if self.until else "")
        return "The release is blocked" if self.verdict == "fail" else "The release is held"

    @property
    def reason(self) -> str:
        anew = " No signature can change that: it takes a new audit." if self.signatures else ""
        if self.rejected_by:
            return f"{listed(self.rejected_by)} rejected this audit, and a rejection is final."
        if self.reviewed.run_out:
            return f"An accepted risk ran out on {self.until}.{anew}"
        if self.reviewed.verdict == "fail":
            return f"A rule fails with no waiver, or a finding is called a bias.{anew}"
        if self.reviewed.verdict == "undecided":
            return f"A finding or a rule has no decision.{anew}"
        if self.missing_roles:
            return f"It waits for approval as {listed(self.missing_roles, len(self.roles))}."
        if not self.signatures:
            return "It waits for a signature."
        return "The gate lets it through if your company trusts each signer's key in that role."

    def lines(self) -> list[str]:
        return [*map(str, self.signatures), f"{self.headline}. {self.reason}"]
