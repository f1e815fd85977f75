"""Why the release may go or not, in the page's words. The page has no trust list."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

from auditor.policy.judgement import Judgement
from auditor.record.bundle import Bundle
from auditor.record.phrases import listing
from auditor.report.signoff_block import Outcome
from auditor.report.states import word
from auditor.signoff.inspection import Signature
from auditor.signoff.outcome import signed_off
from auditor.signoff.verify import inspect_bundle


def signatures_of(bundle: Bundle) -> list[Signature]:
    """Raise VerificationError if a signed file has changed."""
    if not bundle.signed:
        return []
    found = inspect_bundle(bundle.path)
    found.require_intact()
    return found.signatures


@dataclass(frozen=True)
class Release:
    bundle: Bundle
    judgement: Judgement
    signatures: list[Signature]

    def after(self, signature: Signature) -> Self:
        return replace(self, signatures=[*self.signatures, signature])

    @cached_property
    def outcome(self) -> Outcome:
        outcome = signed_off(self.bundle, self.signatures, judgement=self.judgement).outcome
        assert outcome is not None
        return outcome

    @property
    def reason(self) -> str:
        outcome = self.outcome
        anew = " No signature can change that: it takes a new audit." if self.signatures else ""
        match outcome.state:
            case "rejected":
                names = [s.claim.name for s in self.signatures if s.claim.decision == "reject"]
                return f"{listing(names)} rejected this audit, and a rejection is final."
            case "blocked" if outcome.run_out:
                return outcome.expiry + anew
            case "blocked":
                return f"A rule fails with no waiver, or a finding is called a bias.{anew}"
            case "held" if outcome.open_rules:
                return f"A finding or a rule has no decision.{anew}"
            case "held":
                return "It is compared with an earlier audit that no required role approved."
            case "waiting" if roles := outcome.missing_roles:
                return f"It waits for approval as {listing(roles, len(roles))}."
            case "waiting":
                return "It waits for an approval."
        return "The gate lets it through if your company trusts each signer's key in that role."

    @staticmethod
    def act(signature: Signature) -> str:
        claim = signature.claim
        return f"{claim.name} {word(claim.decision)} as {claim.role} on {claim.time.date()}."

    def lines(self) -> list[str]:
        return [*map(self.act, self.signatures), f"{self.outcome.headline}. {self.reason}"]
