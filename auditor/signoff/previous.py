"""The earlier signed audit: what is kept of it, and what has changed."""

from pathlib import Path

from auditor.data.quotable import quotable_columns
from auditor.errors import InputError, VerificationError
from auditor.policy.carry_over import GROWTH, same_system
from auditor.policy.terms import changed_terms
from auditor.policy.unmeasured import trials_of
from auditor.record.bundle import RECORD, is_signed, open_bundle
from auditor.record.decisions import latest
from auditor.record.phrases import led_by
from auditor.record.previous import (
    PreviousAudit,
    PreviousDecision,
    PreviousLabel,
    PreviousSearch,
    PreviousSigner,
)
from auditor.record.schema import Record
from auditor.record.stand_ins import PrivateValues
from auditor.record.tasks import problems_of
from auditor.signoff.decisions import read_decisions
from auditor.signoff.trust import load_trust
from auditor.signoff.unquoting import Unquoter
from auditor.signoff.verify import intact_bundle
from auditor.spec.schema import Previous, Spec


def named_previous(spec: Spec) -> Previous | None:
    return Previous(bundle=spec.previous) if isinstance(spec.previous, Path) else spec.previous


def load_previous(spec: Spec) -> PreviousAudit | None:
    return read_previous(spec)[0]


def read_previous(spec: Spec) -> tuple[PreviousAudit | None, PrivateValues]:
    """Check the bundle that the spec's `previous` names, and keep what the new record needs, and
    what its stand-ins stand for.

    The spec's own `trust` only catches a wrong bundle early. Each decision keeps its signers'
    keys, and the gate holds those against the verifier's trust.
    """
    if (named := named_previous(spec)) is None:
        return None, {}
    folder = named.bundle
    try:
        if not is_signed(folder):
            open_bundle(folder).require_whole()
        found = intact_bundle(folder, load_trust(named.trust) if named.trust else None)
        if not found.signatures:
            raise InputError(
                f"Nobody has signed {folder}. Name a signed bundle, or remove the key."
            )
        bundle = open_bundle(folder)
        bundle.require_whole()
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
        if earlier.finding is not None
        and (same_system(record) or earlier.decision.decision == "bias")
    }
    for subject, decision in decisions.items():
        finding = findings.get(decision.finding or "")
        kept[subject] = PreviousDecision(decision=decision, finding=finding, signers=signers)
    if any(signer.decision == "reject" for signer in signers):
        # The rejection may have been aimed at an inherited decision too.
        kept = {subject: k for subject, k in kept.items() if k.decision.decision == "bias"}
    known = [*record.findings, *(earlier.finding for earlier in kept.values())]
    recognisable = {finding.id for finding in known if finding and finding.recognisable}
    previous = PreviousAudit(
        system=record.system,
        finished=record.run.finished,
        record_digest=found.files[RECORD],
        weights_digest=record.model.weights_digest,
        policy_digest=record.run.policy_digest,
        data_digest=record.data.digest,
        signers=signers,
        policy=record.policy,
        expected=record.expected,
        ignore=record.data.ignore,
        performance=record.performance,
        attributes=record.attributes,
        recounts=record.recounts,
        findings=record.findings,
        decisions=list(kept.values()),
        names=[given for given in bundle.names().values() if given.finding in recognisable],
        growth=GROWTH,
        follows_up=True,
        train_digest=record.data.train_digest,
        unit=record.data.unit,
        iou=record.data.iou,
        key_digests=record.data.key_digests,
        search=record.search
        and PreviousSearch(
            tolerance=record.search.tolerance,
            smallest_detectable_effect=record.search.smallest_detectable_effect,
            complete=not record.search.incomplete,
            columns=record.search.columns_tried,
        ),
        trials=trials_of(record),
        methods=record.methods,
        own_concepts=record.own_concepts,
        labels={
            label: PreviousLabel(
                performance=own.performance, attributes=own.attributes, recounts=own.recounts
            )
            for label, own in record.labels.items()
        },
    )
    search = record.search
    columns = [*search.columns_tried, *search.columns_left_out] if search else []
    quotable = quotable_columns(spec, columns, record.data, record.labels)
    # The groups of a probe were typed into the spec, and come from no column.
    probes = [a.name for a in record.attributes if a.source != "labelled"]
    unquoter = Unquoter(previous, [*quotable, *probes], bundle.private_values)
    return unquoter.previous(spec.expected), unquoter.values


def changes_since(record: Record) -> list[str]:
    """What differs from the earlier signed audit, in sentences for the reviewer."""
    if (previous := record.previous) is None:
        return []
    changes = []
    if not same_system(record):
        changes.append(
            "The system's name or purpose has changed, so no decision but a bias carries over. "
            f"It was “{previous.system.name}”: {previous.system.purpose or 'no purpose stated'}."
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
    for own in problems_of(record):
        pairing = own.measurements.pairing
        # A detector has many classes, and the objects' lines count its boxes too.
        if pairing and (pairing.case == "image" or (pairing.images and not pairing.is_unchanged)):
            changes += led_by(f"For {own.title}:", pairing.summary) if own.name else pairing.summary
    return changes + changed_terms(record)
