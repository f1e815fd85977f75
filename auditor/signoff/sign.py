"""Signing a bundle off."""

import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from auditor.errors import InputError, VerificationError
from auditor.policy.judgement import Judgement
from auditor.record import bundle as layout
from auditor.record.bundle import Bundle, open_bundle
from auditor.record.copying import with_lf
from auditor.record.decisions import ReviewDecision
from auditor.record.digests import digest_bytes
from auditor.record.writing import replace_file
from auditor.report.pdf import missing_library
from auditor.report.render import render_reports
from auditor.report.states import word
from auditor.signoff.decisions import DecisionError, check_decision, now, read_decisions, today
from auditor.signoff.envelope import seal
from auditor.signoff.inspection import Inspection, Signature, compare_with_signatures, signed_pdf
from auditor.signoff.keys import SigningKey
from auditor.signoff.manifest import NOT_A_FILE
from auditor.signoff.outcome import signed_off
from auditor.signoff.pdf import sign_pdf
from auditor.signoff.permanent_files import refuse_lasting_pictures, refuse_private_text, what_lasts
from auditor.signoff.reviewed_verdict import ReviewedVerdict, reviewed_verdict
from auditor.signoff.statement import SignOffClaim, SignOffStatement, subjects
from auditor.signoff.text import one_line, printable, role_key, signers_reason
from auditor.signoff.writing import add_entry, new_claim, sole_writer

_PRIVATE_KEY = re.compile(rb"^-----BEGIN [A-Z ]*PRIVATE KEY-----", re.MULTILINE)


@dataclass(frozen=True)
class Signed:
    claim: SignOffClaim
    decisions: list[ReviewDecision]
    reviewed: ReviewedVerdict
    warnings: list[str]


def sign_bundle(
    folder: Path,
    key: SigningKey,
    *,
    role: str,
    decision: Literal["approve", "reject"],
    reason: str = "",
    templates: Path | None = None,
    timestamp_url: str | None = None,
    seen: dict[str, str] | None = None,
) -> Signed:
    """Add a signature, which covers every file and every earlier signature.

    The first one renders the final reports, and each renders its own PDF with the signers so far.
    `seen` holds the digests of files as the signer was shown them. If anything goes wrong, the
    bundle stays as it was. A repeat of the last signature adds nothing, so a signer who was cut
    off need not know whether it went through.
    """
    role = one_line(role, "the role in which you sign")
    why = signers_reason(reason)
    with sole_writer(folder):
        found = compare_with_signatures(folder)
        found.require_intact()
        if any(found.on_disk.get(name) != digest for name, digest in (seen or {}).items()):
            raise InputError(
                "The audit or its decisions changed after they were shown to you. "
                "Read them again before you sign."
            )
        bundle = open_bundle(folder)
        bundle.require_whole()
        record, own, time = bundle.record, read_decisions(bundle), now()
        judgement = Judgement(record)
        decisions, warnings = [*judgement.carried, *own], _role_warning(bundle, role)
        reviewed = reviewed_verdict(judgement, decisions, today())
        if repeated := _repeated(found, key, role, decision, why):
            warnings.append("This signature was already there, so nothing was added.")
            return Signed(repeated, decisions, reviewed, warnings)
        _check_signer(found, key, role, decision)
        if why:
            refuse_private_text(bundle, why, "The reason")
        first = not found.signatures
        if first:
            found = _with_lines_as_run(found)
            _check_fit_to_freeze(bundle, found, own)
        if cause := missing_library():
            raise InputError(f"Signing needs the PDF, so nothing was signed: {cause}")
        claim = SignOffClaim(
            **new_claim(found, record, key, role, time),
            role=role,
            decision=decision,
            reason=why,
            model=record.model.model_dump(mode="json"),
            decisions=json.loads((folder / layout.DECISIONS).read_bytes()),
        )
        signatures = [*found.signatures, Signature(key.fingerprint, claim)]
        signoff = signed_off(bundle, signatures, judgement=judgement)
        if decision == "approve" and signoff.outcome:
            warnings += _second_role_warning(role, signoff.outcome.missing_roles)
        reports, remarks = render_reports(
            bundle, templates=templates, signoff=signoff, record_only=not first
        )
        warnings += remarks + (what_lasts(bundle, found) if first else [])
        new = reports if first else {}
        new[signed_pdf(claim.file)] = sign_pdf(
            reports[layout.RECORD_PDF],
            key,
            reason=f"{word(decision).capitalize()} as {role}",
            time=time,
            timestamp_url=timestamp_url,
        )
        files = found.files | {name: digest_bytes(content) for name, content in new.items()}
        statement = SignOffStatement(subject=subjects(files), predicate=claim)
        add_entry(found, claim.file, new | {claim.file: seal(statement, key.private)})
    return Signed(claim, decisions, reviewed, warnings)


def _repeated(
    found: Inspection, key: SigningKey, role: str, decision: str, reason: str | None
) -> SignOffClaim | None:
    if not found.signatures:
        return None
    last = found.signatures[-1]
    said = (last.claim.name, last.claim.decision, role_key(last.claim.role), last.claim.reason)
    same = said == (key.name, decision, role_key(role), reason)
    return last.claim if same and last.key == key.fingerprint else None


def _with_lines_as_run(found: Inspection) -> Inspection:
    """Undo what git did to a draft: these files' digests are in the record, and in its id."""
    for name in (layout.RECORD, layout.SPEC, layout.POLICY):
        path = found.folder / name
        if found.files.get(name, NOT_A_FILE) != NOT_A_FILE and b"\r\n" in path.read_bytes():
            replace_file(path, with_lf(path.read_bytes()))
            found = compare_with_signatures(found.folder)
    return found


def _check_signer(found: Inspection, key: SigningKey, role: str, decision: str) -> None:
    for claim in (s.claim for s in found.signatures if s.key == key.fingerprint):
        if claim.decision == "reject":
            raise InputError(
                f"This key rejected {found.folder} on {claim.time.date()}, and a rejection is "
                "final. To approve the model, run the audit again and sign the new audit."
            )
        if (decision, claim.name, role_key(claim.role)) == ("approve", key.name, role_key(role)):
            raise InputError(f"This key has already approved {found.folder} as {role}.")


def _role_warning(bundle: Bundle, role: str) -> list[str]:
    demanded = bundle.record.policy.roles
    if not demanded or role_key(role) in map(role_key, demanded):
        return []
    return [
        f"The policy asks for approvals in these roles: {', '.join(demanded)}. A signature as "
        f"{role} fills none of them."
    ]


def _second_role_warning(role: str, missing: list[str]) -> list[str]:
    if role_key(role) not in map(role_key, missing):
        return []
    return [
        f"This key, or a signer with the same name, already fills another role. "
        f"Someone else must sign as {role}."
    ]


def _check_fit_to_freeze(bundle: Bundle, found: Inspection, own: list[ReviewDecision]) -> None:
    run, folder = bundle.record.run, bundle.path
    if found.erasures:
        raise VerificationError(f"{folder} has an erasure entry but no signature before it.")
    for name, digest in ((layout.SPEC, run.spec_digest), (layout.POLICY, run.policy_digest)):
        if found.files.get(name) != digest:
            raise VerificationError(
                f"{folder / name} is not the file that the audit ran with. A changed spec or "
                "policy needs a new run."
            )
    for name in (layout.LOG, layout.EVIDENCE_INDEX):
        if name not in found.files:
            raise InputError(f"{folder / name} is missing. Sign the whole bundle, as it was run.")
    for name, digest in found.files.items():
        if digest == NOT_A_FILE or printable(name) != name:
            raise InputError(f"{folder / name} is not a plain file with a plain name. Replace it.")
        with (folder / name).open("rb") as file:
            if name.endswith((".p12", ".pfx")) or _PRIVATE_KEY.search(file.read(16384)):
                raise InputError(f"{folder / name} is a private key. Move it out of the bundle.")
    refuse_lasting_pictures(bundle, found)
    for decision in own:
        try:
            check_decision(bundle.record, decision)
        except DecisionError as error:
            raise InputError(f"{folder / layout.DECISIONS}: {error}") from error
