"""The earlier signed audit: what is kept of it, what carries over and what has changed."""

from collections.abc import Mapping, Sequence

from auditor.errors import InputError, VerificationError
from auditor.record.bundle import RECORD, open_bundle
from auditor.record.decisions import ReviewDecision
from auditor.record.findings import UNNAMED, Finding
from auditor.record.previous import PreviousAudit, PreviousDecision, PreviousSigner
from auditor.record.schema import Record
from auditor.signoff.decisions import latest, read_decisions
from auditor.signoff.trust import load_trust
from auditor.signoff.verify import inspect_bundle, verify_bundle
from auditor.spec.schema import Previous, Spec

GROWTH = 0.05
"""A finding has grown when its effect, or the top of its interval, rises by more than this."""


def load_previous(spec: Spec) -> PreviousAudit | None:
    """Check the bundle that the spec's `previous` names, and keep what the new record needs.

    The spec's own `trust` only catches a wrong bundle early. Each decision keeps its signers'
    keys, and the gate holds those against the verifier's trust.
    """
    if spec.previous is None:
        return None
    named = spec.previous if isinstance(spec.previous, Previous) else Previous(bundle=spec.previous)
    folder = named.bundle
    try:
        if named.trust:
            found = verify_bundle(folder, load_trust(named.trust))
        else:
            found = inspect_bundle(folder)
            found.require_intact()
        if not found.signatures:
            raise InputError(
                f"Nobody has signed {folder}. Name a signed bundle, or remove the key."
            )
        bundle = open_bundle(folder)
        decisions = latest(read_decisions(bundle))
    except (InputError, VerificationError) as error:
        raise type(error)(f"{spec.where('previous')}: {error}") from error
    record = bundle.record
    signers = [
        PreviousSigner(
            key=s.key, **s.claim.model_dump(include={"name", "role", "decision", "time"})
        )
        for s in found.signatures
    ]
    findings = {finding.id: finding for finding in record.findings}
    kept = {
        earlier.decision.subject: earlier
        for earlier in (record.previous.decisions if record.previous else [])
        if earlier.finding is not None and _same_system(record)
    }
    for subject, decision in decisions.items():
        finding = findings.get(decision.finding or "")
        kept[subject] = PreviousDecision(decision=decision, finding=finding, signers=signers)
    if any(signer.decision == "reject" for signer in signers):
        # The rejection may have been aimed at an inherited decision too.
        kept = {subject: k for subject, k in kept.items() if k.decision.decision == "bias"}
    return PreviousAudit(
        system=record.system,
        finished=record.run.finished,
        record_digest=found.files[RECORD],
        weights_digest=record.model.weights_digest,
        policy_digest=record.run.policy_digest,
        data_digest=record.data.digest,
        signers=signers,
        policy=record.policy,
        expected=record.expected,
        performance=record.performance,
        attributes=record.attributes,
        recounts=record.recounts,
        findings=record.findings,
        decisions=list(kept.values()),
    )


def inherited(record: Record) -> list[PreviousDecision]:
    """Earlier decisions on findings that are here again and have not grown.

    A waiver of a rule was given for other weights, and never carries over.
    """
    if record.previous is None or not _same_system(record):
        return []
    holding = {id_ for rule in record.rules for id_ in rule.findings}
    findings = {f.id: f for f in record.findings if f.status != "cleared" or f.id in holding}
    carried = []
    for earlier in record.previous.decisions:
        finding = findings.get(earlier.decision.finding or "")
        if finding is None or earlier.finding is None:
            continue
        if earlier.decision.decision == "bias" or not (
            # With no name, the same id can stand for another pattern this time.
            finding.withheld
            or finding.concept == UNNAMED
            or has_grown(earlier.finding, finding)
            or earlier.decision.has_run_out(record.run.finished.date())
        ):
            carried.append(earlier)
    return carried


def with_inherited(record: Record, own: Sequence[ReviewDecision]) -> list[ReviewDecision]:
    """The decisions as a signer sees them: inherited ones first, so that new ones win."""
    return [*(earlier.decision for earlier in inherited(record)), *own]


def has_grown(before: Finding, now: Finding) -> bool:
    if now.status == "confirmed" and before.status != "confirmed":
        return True
    for old, new in (
        (before.effect.value, now.effect.value),
        (before.effect.high, now.effect.high),
    ):
        if old is None or new is None:
            if old != new:
                return True
        elif round(new - old, 9) > GROWTH:
            return True
    return False


def _same_system(record: Record) -> bool:
    """What is legitimate for one purpose need not be for another."""
    return record.previous is not None and all(
        getattr(record.previous.system, key) == getattr(record.system, key)
        for key in ("name", "purpose")
    )


def changes_since(record: Record) -> list[str]:
    """What differs from the earlier signed audit, in sentences for the reviewer."""
    if (previous := record.previous) is None:
        return []
    changes = []
    if not _same_system(record):
        changes.append(
            f"The system's name or purpose has changed, so no decision carries over. It was "
            f"“{previous.system.name}”: {previous.system.purpose or 'no purpose stated'}."
        )
    if any(signer.decision == "reject" for signer in previous.signers):
        changes.append("The earlier audit was rejected.")
    if previous.weights_digest != record.model.weights_digest:
        changes.append("The model's weights are different.")
    if previous.data_digest != record.data.digest:
        changes.append(
            f"The audit's data is different: {previous.performance.n:,} images before, "
            f"{record.performance.n:,} now."
        )
    before = {rule.id: rule.model_dump() for rule in previous.policy.rules}
    after = {rule.id: rule.model_dump() for rule in record.policy.rules}
    changes += [f"The policy no longer has the rule “{id_}”." for id_ in before if id_ not in after]
    changes += [f"The policy has a new rule, “{id_}”." for id_ in after if id_ not in before]
    for id_ in (id_ for id_ in after if id_ in before):
        changes += _differences(f"the rule “{id_}”", before[id_], after[id_])
    policies = (policy.model_dump(exclude={"rules"}) for policy in (previous.policy, record.policy))
    changes += _differences("the policy", *policies)
    return changes + _differences("the expected features", previous.expected, record.expected)


def _differences(
    place: str, before: Mapping[str, object], after: Mapping[str, object]
) -> list[str]:
    return [
        f"In {place}, “{key}” was {_shown(before.get(key))} and is now {_shown(after.get(key))}."
        for key in {**before, **after}
        if before.get(key) != after.get(key)
    ]


def _shown(value: object) -> str:
    if isinstance(value, list):
        return ", ".join(map(str, value)) or "empty"
    return "not set" if value is None else str(value)
