"""Removing the annex under a signed entry."""

import json
import shutil
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from auditor.errors import InputError
from auditor.record import bundle as layout
from auditor.record.bundle import Bundle, open_bundle
from auditor.signoff.decisions import now
from auditor.signoff.entries import new_claim, write_all
from auditor.signoff.envelope import seal
from auditor.signoff.keys import SigningKey, fingerprint
from auditor.signoff.lock import bundle_lock
from auditor.signoff.manifest import IGNORED, in_annex, in_signatures
from auditor.signoff.statement import ErasureClaim, ErasureStatement, subjects
from auditor.signoff.text import one_line
from auditor.signoff.verify import Inspection, inspect_bundle

_TEXTS = (layout.RECORD, layout.SPEC, layout.POLICY, layout.LOG, layout.DECISIONS)


def erase_annex(folder: Path, key: SigningKey, *, reason: str) -> list[str]:
    """Sign an erasure entry, then remove the annex. Return warnings.

    The entry comes first, so that an interrupted erasure is finished by running it again.
    """
    reason = one_line(reason, "the reason for the erasure")
    with bundle_lock(folder):
        found = inspect_bundle(folder)
        # Damage to the annex must not stand in the way of deleting it.
        replace(
            found, problems=[p for p in found.problems if not in_annex(p.file)]
        ).require_intact()
        if not found.signatures:
            raise InputError(
                f"Nobody has signed {folder}, so there is no signed record to keep. "
                "Sign it first, or delete the whole folder."
            )
        bundle = open_bundle(folder)
        warnings = lasting_image_names(bundle, found)
        own = fingerprint(key.private.public_key())
        if all(erasure.key != own for erasure in found.erasures):
            claim = ErasureClaim(
                **new_claim(found, bundle.record, key, "erasure", now()), reason=reason
            )
            kept = {name: digest for name, digest in found.files.items() if not in_annex(name)}
            statement = ErasureStatement(subject=subjects(kept), predicate=claim)
            write_all(folder, {claim.file: seal(statement, key.private)})
        if all(signature.key != own for signature in found.signatures):
            warnings.append("This key did not sign the audit. Verifiers must now trust it too.")
        _remove_annex(folder)
    return warnings


def _remove_annex(folder: Path) -> None:
    for path in (folder / name for name in layout.ANNEX):
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        else:
            path.unlink(missing_ok=True)
    # File managers keep names and thumbnails in these.
    for path in [path for name in IGNORED for path in folder.rglob(name) if path.is_file()]:
        path.unlink()


def lasting_image_names(bundle: Bundle, found: Inspection) -> list[str]:
    """Warn of what an erasure cannot remove, because it is signed and outside the annex."""
    known = {*_TEXTS, layout.RECORD_PDF}
    warnings = [
        f"{name} is not part of the annex, so `auditor erase` leaves it in the bundle."
        for name in found.files
        if not (name in known or in_annex(name) or in_signatures(name))
    ]
    try:
        index = json.loads((bundle.path / layout.EVIDENCE_INDEX).read_bytes())
    except (OSError, ValueError):
        return warnings
    names = {name for name in _image_names(index) if Path(name).suffix}
    for file in (name for name in _TEXTS if name in found.files):
        text = (bundle.path / file).read_text(encoding="utf-8", errors="replace")
        if quoted := sorted(name for name in names if name in text):
            warnings.append(f"{file} names the image {quoted[0]}, and `auditor erase` keeps that.")
    return warnings


def _image_names(node: object) -> Iterator[str]:
    if isinstance(node, dict):
        if isinstance(name := node.get("name"), str):
            yield name
        node = list(node.values())
    if isinstance(node, list):
        for child in node:
            yield from _image_names(child)
