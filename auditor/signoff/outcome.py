"""The gate's answer, in the form that reports and the archive show."""

import datetime
from collections.abc import Sequence

from auditor.policy.judgement import Judgement
from auditor.record.bundle import Bundle
from auditor.record.decisions import ReviewDecision
from auditor.record.schema import Record
from auditor.report.signoff_block import Outcome, Signer, SignOff
from auditor.signoff.decisions import read_decisions, today
from auditor.signoff.gate import weigh
from auditor.signoff.inspection import Signature
from auditor.signoff.trust import Trust, TrustedKey


def signed_off(
    bundle: Bundle,
    signatures: Sequence[Signature],
    trust: Trust | None = None,
    *,
    judgement: Judgement | None = None,
) -> SignOff:
    """Where the audit stands today. Without `trust`, each signer is taken at their word."""
    judgement, own = judgement or Judgement(bundle.record), read_decisions(bundle)
    keys = trust or _at_their_word(bundle.record, signatures)
    weighed = weigh(judgement, own, signatures, keys)
    reviewed, state = weighed.reviewed, weighed.state
    outcome = Outcome(
        state=state,
        day=today(),
        checked=trust is not None,
        until=_last_day(judgement, own, signatures, keys) if state == "approved" else None,
        missing_roles=weighed.missing_roles,
        rules=reviewed.rules,
        waived=frozenset(reviewed.waivers),
        run_out=reviewed.run_out,
    )
    return SignOff(weighed.decisions, [_signer(s, trust) for s in signatures], outcome, judgement)


def _last_day(
    judgement: Judgement, own: list[ReviewDecision], signatures: Sequence[Signature], trust: Trust
) -> datetime.date | None:
    """The first end date, of an accepted risk or of a key, after which the gate shuts."""
    ends = [decision.until for decision in weigh(judgement, own, signatures, trust).decisions]
    ends += [key.last_day for key in trust.keys]
    ends += [key.certified.end.date() for key in trust.keys if key.certified]
    for end in sorted({end for end in ends if end and today() <= end < datetime.date.max}):
        if weigh(judgement, own, signatures, trust, end + datetime.timedelta(1)).verdict != "pass":
            return end
    return None


def _at_their_word(record: Record, signatures: Sequence[Signature]) -> Trust:
    keys = {signature.key for signature in signatures}
    if previous := record.previous:
        keys |= {signer.key for signer in previous.signers}
        keys |= {signer.key for made in previous.decisions for signer in made.signers}
    return Trust(tuple(TrustedKey(key, "") for key in sorted(keys)))


def _signer(signature: Signature, trust: Trust | None) -> Signer:
    claim = signature.claim
    known = signature.trusted_as(trust) if trust else []
    return Signer(
        name=known[0].name if known else claim.name,
        role=claim.role,
        decision=claim.decision,
        time=claim.time.astimezone(datetime.UTC),
        key=signature.key,
        distrusted=trust is not None and not known,
        reason=claim.reason,
    )
