"""Removing the annex under a signed entry."""

from dataclasses import replace
from pathlib import Path

from auditor.errors import InputError
from auditor.record.bundle import open_bundle
from auditor.signoff.decisions import now
from auditor.signoff.envelope import seal
from auditor.signoff.inspection import compare_with_signatures
from auditor.signoff.keys import SigningKey
from auditor.signoff.manifest import in_annex
from auditor.signoff.permanent_files import refuse_private_text, what_lasts
from auditor.signoff.statement import ErasureClaim, ErasureStatement, subjects
from auditor.signoff.text import one_line
from auditor.signoff.writing import add_entry, erase_on_leaving, new_claim, sole_writer


def erase_annex(folder: Path, key: SigningKey, *, reason: str) -> list[str]:
    """Sign an erasure entry, then remove the annex. Return warnings."""
    reason = one_line(reason, "the reason for the erasure")
    with sole_writer(folder):
        found = compare_with_signatures(folder)
        # Damage to the annex must not stand in the way of deleting it.
        lasting = [problem for problem in found.problems if not in_annex(problem.file)]
        replace(found, problems=lasting).require_intact()
        if not found.signatures:
            raise InputError(
                f"Nobody has signed {folder}, so there is no signed record to keep. "
                "Sign it first, or delete the whole folder."
            )
        bundle = open_bundle(folder)
        refuse_private_text(bundle, reason, "The reason")
        warnings = what_lasts(bundle, found)
        erase_on_leaving(folder)
        if all(erasure.key != key.fingerprint for erasure in found.erasures):
            claim = ErasureClaim(
                **new_claim(found, bundle.record, key, "erasure", now()), reason=reason
            )
            kept = {name: digest for name, digest in found.files.items() if not in_annex(name)}
            statement = ErasureStatement(subject=subjects(kept), predicate=claim)
            add_entry(found, claim.file, {claim.file: seal(statement, key.private)})
        if all(signature.key != key.fingerprint for signature in found.signatures):
            warnings.append("This key did not sign the audit. Verifiers must now trust it too.")
    return warnings
