"""Signing a bundle off."""

import datetime
import json
import re
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal

from auditor.errors import InputError, VerificationError
from auditor.record import bundle as layout
from auditor.record.bundle import Bundle, open_bundle
from auditor.record.decisions import ReviewDecision
from auditor.record.digests import digest_bytes
from auditor.report.render import write_reports
from auditor.report.signoff_block import Signer, SignOff
from auditor.signoff.decisions import DecisionError, check_decision, now, read_decisions, today
from auditor.signoff.entries import new_claim, write_all
from auditor.signoff.envelope import seal
from auditor.signoff.erase import lasting_image_names
from auditor.signoff.keys import SigningKey, fingerprint
from auditor.signoff.lock import bundle_lock
from auditor.signoff.manifest import NOT_A_FILE, in_annex
from auditor.signoff.pdf import sign_pdf
from auditor.signoff.previous import with_inherited
from auditor.signoff.standing import Standing, stand
from auditor.signoff.statement import SignOffClaim, SignOffStatement, subjects
from auditor.signoff.text import one_line, printable, role_key
from auditor.signoff.verify import Inspection, inspect_bundle, signed_pdf

_REPORTS = (layout.REPORT_HTML, layout.REPORT_PDF, layout.RECORD_PDF)
_REPORT_COPY = re.compile(r"(?:^|/)[._]*report(?: copy| ?\(?\d+\)?)?\.(?:html|pdf)[^/]*$", re.I)
"""Also what a killed write, an editor or a file manager leaves of a report."""
_PRIVATE_KEY = re.compile(rb"^-----BEGIN [A-Z ]*PRIVATE KEY-----", re.MULTILINE)


@dataclass(frozen=True)
class Signed:
    claim: SignOffClaim
    decisions: list[ReviewDecision]
    standing: Standing
    warnings: list[str]


def sign_bundle(
    folder: Path,
    key: SigningKey,
    *,
    role: str,
    decision: Literal["approve", "reject"],
    templates: Path | None = None,
    timestamp_url: str | None = None,
    seen: dict[str, str] | None = None,
) -> Signed:
    """Add a signature, which covers every file and every earlier signature.

    The first one renders the final reports. `seen` holds the digests of files as the signer was
    shown them. If anything goes wrong, the bundle stays as it was.
    """
    role = one_line(role, "the role in which you sign")
    with bundle_lock(folder):
        found = inspect_bundle(folder)
        found.require_intact()
        if any(found.files.get(name) != digest for name, digest in (seen or {}).items()):
            raise InputError(
                "The audit or its decisions changed after they were shown to you. "
                "Read them again before you sign."
            )
        bundle = open_bundle(folder)
        record, own, time = bundle.record, read_decisions(bundle), now()
        _check_signer(found, key, role, decision)
        decisions, warnings = with_inherited(record, own), _role_warning(bundle, role)
        new: dict[str, bytes] = {}
        if not found.signatures:
            _check_fit_to_freeze(bundle, found, own)
            signer = Signer(key.name, role, decision, time.astimezone(datetime.UTC))
            new = _final_reports(bundle, SignOff(decisions, [signer]), templates, warnings)
            warnings += lasting_image_names(bundle, found)
        elif templates is not None:
            warnings.append("--templates was not used: the first signature froze the reports.")
        claim = SignOffClaim(
            **new_claim(found, record, key, role, time),
            role=role,
            decision=decision,
            model=record.model.model_dump(mode="json"),
            decisions=json.loads((folder / layout.DECISIONS).read_bytes()),
        )
        new[signed_pdf(claim.file)] = sign_pdf(
            new.get(layout.RECORD_PDF) or (folder / layout.RECORD_PDF).read_bytes(),
            key,
            reason=f"{'Approved' if decision == 'approve' else 'Rejected'} as {role}",
            time=time,
            timestamp_url=timestamp_url,
        )
        files = found.files | {name: digest_bytes(content) for name, content in new.items()}
        statement = SignOffStatement(subject=subjects(files), predicate=claim)
        write_all(folder, new | {claim.file: seal(statement, key.private)})
    return Signed(claim, decisions, stand(record, decisions, today()), warnings)


def _check_signer(found: Inspection, key: SigningKey, role: str, decision: str) -> None:
    own = fingerprint(key.private.public_key())
    for claim in (signature.claim for signature in found.signatures if signature.key == own):
        if claim.decision == "reject":
            raise InputError(
                f"This key rejected {found.folder} on {claim.time.date()}, and a rejection is "
                "final. Run the audit again to sign anew."
            )
        if decision == "approve" and role_key(claim.role) == role_key(role):
            raise InputError(f"This key has already approved {found.folder} as {role}.")


def _role_warning(bundle: Bundle, role: str) -> list[str]:
    demanded = bundle.record.policy.roles
    if not demanded or role_key(role) in map(role_key, demanded):
        return []
    return [f"The policy asks for {', '.join(demanded)}. A signature as {role} fills none of them."]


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
        if _REPORT_COPY.search(name) and not in_annex(name):
            raise InputError(
                f"{folder / name} is a copy of the report outside the annex. Once it is signed, "
                "`auditor erase` could not remove its pictures. Move it out of the bundle."
            )
        with (folder / name).open("rb") as file:
            if name.endswith((".p12", ".pfx")) or _PRIVATE_KEY.search(file.read(16384)):
                raise InputError(f"{folder / name} is a private key. Move it out of the bundle.")
    for decision in own:
        try:
            check_decision(bundle.record, decision)
        except DecisionError as error:
            raise InputError(f"{folder / layout.DECISIONS}: {error}") from error


def _final_reports(
    bundle: Bundle, signoff: SignOff, templates: Path | None, warnings: list[str]
) -> dict[str, bytes]:
    with TemporaryDirectory(prefix="auditor-") as name:
        out = Path(name)
        warnings += write_reports(bundle, out, templates=templates, signoff=signoff)
        if not (out / layout.RECORD_PDF).is_file():
            raise InputError(" ".join(["Signing needs the PDF, so nothing was signed.", *warnings]))
        return {report: (out / report).read_bytes() for report in _REPORTS}
