"""Why the release may go or not, in the page's words. The page has no trust list."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

from auditor.policy.judgement import Judgement
from auditor.record.bundle import Bundle
from auditor.record.phrases import listing
from auditor.record.rules import RuleResult
from auditor.report.reasons import refusals
from auditor.report.signoff_block import Outcome, SignOff
from auditor.report.states import rule_state, word
from auditor.report.wording import topic
from auditor.signoff.inspection import Signature
from auditor.signoff.outcome import signed_off
from auditor.signoff.verify import inspect_bundle

_NOT_WAIVED = "and no reviewer has allowed an exception (a waiver)"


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
    def _signoff(self) -> SignOff:
        return signed_off(self.bundle, self.signatures, judgement=self.judgement)

    @property
    def outcome(self) -> Outcome:
        outcome = self._signoff.outcome
        assert outcome is not None
        return outcome

    @property
    def reason(self) -> str:
        outcome = self.outcome
        anew = " A signed audit cannot change, so a release needs a new audit."
        anew *= bool(self.signatures)
        match outcome.state:
            case "rejected":
                names = [s.claim.name for s in self.signatures if s.claim.decision == "reject"]
                return f"{listing(names)} rejected this audit, and a rejection is final."
            case "blocked" if outcome.run_out:
                return outcome.expiry + anew
            case "blocked":
                return self._why_blocked() + anew
            case "held" if outcome.open_rules:
                return self._why_held() + anew
            case "held":
                return (
                    "A rule compares the model with an earlier audit, but that audit lacks the "
                    "approval that the policy requires."
                )
            case "waiting" if roles := outcome.missing_roles:
                return f"The audit still needs an approval as {listing(roles, len(roles))}."
            case "waiting":
                return "The audit still needs a signature that approves it."
        return "This is true only if your company trusts each signer's key for their role."

    def _why_blocked(self) -> str:
        biases = [made for made in self._signoff.standing if made.decision == "bias"]
        refused, has_bias = {made.rule for made in biases}, any(made.finding for made in biases)
        said = [refusals(self.bundle.record, self._signoff, most=4)] if biases else []
        if failed := [
            rule
            for rule in self.outcome.open_rules
            if rule.status == "fail" and rule.id not in refused
            if not (has_bias and rule.check == "shortcuts")
        ]:
            said.append(f"The results fail {_rules_on(failed)}, {_NOT_WAIVED}.")
        return " ".join(said)

    def _why_held(self) -> str:
        rules = self.outcome.open_rules
        unproven = [r for r in rules if r.check != "shortcuts" or rule_state(r) != "open"]
        said = ["At least one finding has no decision."] if unproven != rules else []
        if unproven:
            said.append(
                f"The audit could not show that the results meet {_rules_on(unproven)}, "
                f"{_NOT_WAIVED}."
            )
        return " ".join(said)

    @staticmethod
    def act(signature: Signature) -> str:
        claim = signature.claim
        return f"{claim.name} {word(claim.decision)} as {claim.role} on {claim.time.date()}."

    def lines(self) -> list[str]:
        return [*map(self.act, self.signatures), f"{self.outcome.headline}. {self.reason}"]


def _rules_on(rules: list[RuleResult]) -> str:
    return f"the rule{'s' * (len(rules) > 1)} on {listing(dict.fromkeys(map(topic, rules)), 4)}"
