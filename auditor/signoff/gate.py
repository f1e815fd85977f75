"""The release gate."""

import datetime
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from auditor.errors import InputError, VerificationError
from auditor.policy.carry_over import inherited
from auditor.policy.judgement import Judgement
from auditor.record.base import Verdict
from auditor.record.bundle import DECISIONS, is_signed, open_bundle
from auditor.record.decisions import ReviewDecision, latest
from auditor.record.previous import PreviousSigner
from auditor.record.schema import Record
from auditor.record.weights import weights_digest
from auditor.report.signoff_block import State
from auditor.signoff.decisions import now, read_decisions, today
from auditor.signoff.inspection import Inspection, Signature
from auditor.signoff.reviewed_verdict import ReviewedVerdict, reviewed_verdict
from auditor.signoff.roles import Approver, missing_roles, why_missing
from auditor.signoff.text import printable, role_key
from auditor.signoff.trust import Trust, signing_day
from auditor.signoff.verify import describe_all, intact_bundle, verify_bundle
from auditor.version import __version__


@dataclass(frozen=True)
class GateResult:
    verdict: Verdict
    reviewed: ReviewedVerdict
    notes: list[str]
    """Who signed, and whatever holds the release beside the rules."""
    as_measured: bool = False
    """No decision and no signature went into the verdict."""
    state: State | None = None
    """The outcome, as page one names it. None where there is only the measured verdict."""
    measured: Verdict | None = None
    """The record's verdict, to go with `state`."""


@dataclass(frozen=True)
class Approval:
    """A bundle's signatures under the verifier's trust. It is approved if both lists are empty."""

    found: Inspection
    missing: list[str]
    rejections: list[str]


@dataclass(frozen=True)
class Weighed:
    """What decisions and signatures amount to. The gate, reports and the archive all show this."""

    verdict: Verdict
    reviewed: ReviewedVerdict
    decisions: list[ReviewDecision]
    """Those that count, oldest first."""
    missing_roles: list[str]
    doubts: list[str]
    unfounded: list[str]
    state: State


def gate(
    folder: Path,
    *,
    trust: Trust | None = None,
    weights: Path | None = None,
    as_of: datetime.date | None = None,
) -> GateResult:
    """Work the verdict out again. Without `trust`, a signature or decision can only hold it.

    Raise VerificationError for a changed file, no trusted signature or other weights.
    """
    if not is_signed(folder):  # `sign` refuses it too.
        open_bundle(folder).require_whole()
    if trust is None:
        return _without_trust(folder, weights, as_of or today())
    # A user east of Greenwich may name a day that has not begun in UTC.
    if weights is None and not (as_of and as_of <= max(today(), now().date())):
        raise InputError(
            "--trust needs --model, or a signature would release any weights. Give the weights "
            "that will ship. To ask about a release of today or earlier, give its day with --as-of."
        )

    signed = approval(folder, trust, as_of)
    bundle = open_bundle(folder)
    judgement = Judgement(bundle.record)
    notes = describe_all(signed.found, trust) + _check_weights(bundle.record, weights)
    notes += _cautions(judgement)
    weighed = weigh(judgement, read_decisions(bundle), signed.found.signatures, trust, as_of)
    notes += weighed.doubts + signed.missing + weighed.unfounded + signed.rejections
    return GateResult(
        weighed.verdict,
        weighed.reviewed,
        notes,
        state=weighed.state,
        measured=bundle.record.verdict,
    )


def weigh(
    judgement: Judgement,
    own: Sequence[ReviewDecision],
    signatures: Sequence[Signature],
    trust: Trust,
    as_of: datetime.date | None = None,
) -> Weighed:
    """The verdict of a bundle whose files are known to be as these signatures have them."""
    record = judgement.record
    carried, doubts = inherited_under(record, own, trust)
    reviewed = reviewed_verdict(judgement, [*carried, *own], as_of or today())
    unfounded = unfounded_comparisons(record, reviewed, trust)
    approvals = _approvals(signatures, trust, as_of)
    missing = missing_roles(record, approvals)
    verdict = reviewed.verdict
    if rejected := any(signature.claim.decision == "reject" for signature in signatures):
        verdict = "fail"
    elif (missing or unfounded or not approvals) and verdict == "pass":
        verdict = "undecided"
    state = _state(verdict, rejected=rejected, settled=reviewed.verdict == "pass" and not unfounded)
    return Weighed(verdict, reviewed, [*carried, *own], missing, doubts, unfounded, state)


def _state(verdict: Verdict, *, rejected: bool, settled: bool) -> State:
    """`settled` means that nothing but a signature can be missing."""
    if verdict == "pass":
        return "approved"
    if verdict == "fail":
        return "rejected" if rejected else "blocked"
    return "waiting" if settled else "held"


def approval(folder: Path, trust: Trust, as_of: datetime.date | None = None) -> Approval:
    """Raise VerificationError for a changed file, or if no trusted signature holds on that day."""
    found = verify_bundle(folder, trust)
    refused = rejections(found.signatures)
    approvals = _approvals(found.signatures, trust, as_of)
    if not approvals and not refused:
        periods = [key.certified for s in found.signatures for key in s.trusted_as(trust)]
        dates = "".join(f" A certificate is valid {period}." for period in periods if period)
        raise VerificationError(
            f"{folder} has no trusted signature as of {as_of or today()}: each approval was made "
            f"later, or its key's dates have run out.{dates} To check a past release, give "
            "`gate` its date with --as-of."
        )
    missing = _missing(open_bundle(folder).record, approvals, "trusted approval")
    return Approval(found, missing, refused)


def _without_trust(folder: Path, weights: Path | None, day: datetime.date) -> GateResult:
    """Forgetting --trust must not open what the bundle itself says is shut."""
    found = intact_bundle(folder, None)
    bundle = open_bundle(folder)
    record, judgement = bundle.record, Judgement(bundle.record)
    reviewed = reviewed_verdict(judgement, [], day)
    notes = _check_weights(record, weights) if weights is not None or found.signatures else []
    verdict = measured = reviewed.verdict
    if verdict != record.verdict:
        notes.append(f"The record says {record.verdict}, which its own figures do not give.")
    notes += _cautions(judgement)
    if found.signatures:
        notes.append("The files match the bundle's own signatures. --trust checks whose they are.")
    if measured != "fail":
        own = read_decisions(bundle) if DECISIONS in found.files else []
        decided = reviewed_verdict(judgement, [*judgement.carried, *own], day)
        approvers = [Approver(signature, listed=True) for signature in found.signatures]
        if decided.verdict not in ("pass", measured):
            verdict, reviewed = decided.verdict, decided
        elif (
            measured == "pass"
            and approvers
            and (missing := _missing(record, approvers, "approval"))
        ):
            verdict = "undecided"
            notes += missing
    if refused := rejections(found.signatures):
        verdict = "fail"
    if verdict == measured and not refused:
        return GateResult(verdict, reviewed, notes, as_measured=True)
    state = _state(verdict, rejected=bool(refused), settled=reviewed.verdict == "pass")
    return GateResult(verdict, reviewed, notes + refused, state=state, measured=record.verdict)


def _missing(record: Record, approvers: list[Approver], kind: str) -> list[str]:
    roles = missing_roles(record, approvers)
    return [printable(why_missing(role, approvers, kind)) for role in roles]


def rejections(signatures: Sequence[Signature]) -> list[str]:
    """A key that is missing from the trust list must not silence its owner."""
    return [
        printable(
            f"rejected: key {signature.key[:16]}, which signed as {signature.claim.name!r}, "
            f"rejected this audit on {signature.claim.time.date()}. A rejection is final, whoever "
            "signed it: run the audit again."
        )
        for signature in signatures
        if signature.claim.decision == "reject"
    ]


def _check_weights(record: Record, weights: Path | None) -> list[str]:
    if weights is None:
        return ["The weights were not checked: give them with --model."]
    if (digest := weights_digest(weights)) != record.model.weights_digest:
        raise VerificationError(
            f"{weights} holds other weights than those audited: its digest is {digest}, and the "
            f"record's is {printable(record.model.weights_digest)}. Audit these weights."
        )
    return [f"{weights} holds the audited weights."]


def _cautions(judgement: Judgement) -> list[str]:
    notes = _judged_otherwise(judgement)
    if checkpoint := judgement.record.model.checkpoint:
        notes.append(
            printable(
                f"This is an audit of {checkpoint.name}, one checkpoint of a training run. It says "
                "nothing about other weights; check those that ship with --model."
            )
        )
    return notes


def _judged_otherwise(judgement: Judgement) -> list[str]:
    """After an upgrade, a release that once passed must not be held without a word of why."""
    recorded = {rule.id: rule.status for rule in judgement.record.rules}
    writer = judgement.record.run.versions.get("auditor", "of unknown version")
    return [
        printable(
            f"not as recorded: auditor {__version__} works {rule.id} out as {rule.status}, and "
            f"the record, from auditor {writer}, says {recorded.get(rule.id, 'nothing')}. "
            "The worse result stands."
        )
        for rule in judgement.rules()
        if rule.status != recorded.get(rule.id, "pass")
    ]


def _approvals(
    signatures: Sequence[Signature], trust: Trust, as_of: datetime.date | None
) -> list[Approver]:
    """Each approval that was made by that day, with a key that is still trusted on it.

    A signature's time is the signer's own word, so a key that has run out could backdate one.
    """
    day, moment = as_of or today(), now().astimezone(datetime.UTC)
    return [
        Approver(signature, entry.name, listed=entry.roles is not None)
        for signature in signatures
        if signature.claim.decision == "approve"
        and signature.trusted_as(trust)
        and signing_day(signature.claim.time) <= day
        for entry in trust.entries(signature.key)
        if (entry.covers(day) if as_of else entry.holds_at(moment))
        and entry.allows(signature.claim.role)
    ]


def inherited_under(
    record: Record, own: Sequence[ReviewDecision], trust: Trust, *, pull_request: bool = False
) -> tuple[list[ReviewDecision], list[str]]:
    """The inherited decisions that count, and a note on each that does not."""
    counted, notes, decided = [], [], latest(own)
    for earlier in inherited(record, pull_request=pull_request):
        decision = earlier.decision
        if decision.decision == "bias" or vouched_for(earlier.signers, record, trust):
            counted.append(decision)
        elif decision.subject not in decided:
            keys = ", ".join(signer.key[:16] for signer in earlier.signers)
            notes.append(
                printable(
                    f"not counted: the inherited decision on {decision.subject}, because no "
                    f"trusted key approved it{_in_a_role(record)} (signed by {keys})."
                )
            )
    return counted, notes


def unfounded_comparisons(record: Record, reviewed: ReviewedVerdict, trust: Trust) -> list[str]:
    """Anyone can sign a poor audit and name it as the one to beat."""
    if record.previous is None or vouched_for(record.previous.signers, record, trust):
        return []
    return [
        printable(
            f"not counted: the pass of {rule.id}; no trusted key approved the earlier "
            f"audit{_in_a_role(record)}."
        )
        for rule in reviewed.rules
        if rule.check == "regression" and rule.status == "pass"
    ]


def vouched_for(signers: Sequence[PreviousSigner], record: Record, trust: Trust) -> bool:
    """Whether a trusted key approved an earlier audit, in a role that this one's policy demands.

    The earlier policy's roles would not do: whoever signed that audit could have chosen them.
    """
    demanded = set(map(role_key, record.policy.roles))
    return any(
        signer.decision == "approve" and trust.find(signer.key, signer.time, signer.role)
        for signer in signers
        if not demanded or role_key(signer.role) in demanded
    )


def _in_a_role(record: Record) -> str:
    return f" as {' or '.join(record.policy.roles)}" if record.policy.roles else ""
