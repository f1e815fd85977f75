"""Checking a bundle against its signatures, and its signatures against the verifier's trust."""

from dataclasses import replace
from pathlib import Path

from auditor.errors import VerificationError
from auditor.record.bundle import require_bundle
from auditor.record.phrases import listing
from auditor.signoff.inspection import Erasure, Inspection, Signature, compare_with_signatures
from auditor.signoff.statement import SignOffClaim
from auditor.signoff.text import printable
from auditor.signoff.trust import Trust, signing_day
from auditor.signoff.writing import finish_interrupted


def verify_bundle(folder: Path, trust: Trust) -> Inspection:
    """Raise VerificationError unless a trusted key signed exactly these files.

    A trusted rejection verifies too. Whether a release may go ahead is for `gate` to say.
    """
    found = intact_bundle(folder, None)
    if not any(signature.trusted_as(trust) for signature in found.signatures):
        lines = "".join(f"\n  {describe(signature, trust)}" for signature in found.signatures)
        raise VerificationError(
            f"{folder} has no trusted signature"
            + (f":{lines}" if lines else ": it is an unsigned draft. Have it reviewed and signed.")
        )
    if found.erased and not any(erasure.trusted_as(trust) for erasure in found.erasures):
        lines = "".join(f"\n  {describe(erasure, trust)}" for erasure in found.erasures)
        raise VerificationError(
            f"The annex of {folder} is missing, with no trusted erasure entry:{lines}"
        )
    return found


def intact_bundle(folder: Path, trust: Trust | None) -> Inspection:
    """With `trust`, as `verify_bundle`. Without it, the signatures may be anyone's, or absent."""
    if trust:
        return verify_bundle(folder, trust)
    found = inspect_bundle(folder)
    found.require_intact()
    return found


def inspect_bundle(folder: Path) -> Inspection:
    """Compare the files with every signature, whoever made it. This alone proves no origin."""
    require_bundle(folder)
    just_finished = finish_interrupted(folder)
    return replace(compare_with_signatures(folder), just_finished=just_finished)


def describe_all(found: Inspection, trust: Trust) -> list[str]:
    lines = [describe(entry, trust) for entry in found.entries]
    if found.erased:
        lines.append("The annex (pictures, captions and image names) has been erased.")
    elif found.erasures:
        lines.append("The annex is still here in spite of that entry. Run `auditor erase` again.")
    if found.just_finished:
        lines.append(
            "A signing was cut short, and the signed reports have only now been put in place. "
            "If you have one open, open it again."
        )
    if found.left_out:
        lines.append(printable(f"Not signed, and ignored: {listing(found.left_out)}."))
    if converted := [name for name, digest in found.on_disk.items() if found.files[name] != digest]:
        lines.append(printable(f"As signed but for their line ends: {listing(converted)}."))
    return lines


def describe(entry: Signature | Erasure, trust: Trust) -> str:
    """One line on an entry. A trusted key's name is the verifier's, never the bundle's."""
    claim = entry.claim
    if isinstance(claim, SignOffClaim):
        verb = "approved" if claim.decision == "approve" else "rejected"
        act = f"{verb} as {claim.role} at {claim.time.isoformat(' ')}"
        act += f" (reason: {claim.reason!r})" if claim.reason else ""
    else:
        act = f"erased the annex at {claim.time.isoformat(' ')}: {claim.reason}"
    key = f"key {entry.key[:16]}"
    if trusted := entry.trusted_as(trust):
        return printable(f"trusted: {trusted[0].name} ({key}) {act}")
    if not (known := trust.entries(entry.key)):
        return printable(f"not trusted: unknown {key}, which claims to be {claim.name!r}, {act}")
    why = "the trust list does not give them that role"
    if not trust.find(entry.key, claim.time):
        why = f"the trust list does not cover {signing_day(claim.time)} for this key"
        if (period := known[0].certified) and claim.time not in period:
            why = f"its certificate is valid only {period}"
    return printable(f"not trusted: {known[0].name} ({key}) {act}, but {why}")
