"""Signing on the page: choose a key, open it, read what will happen, and only then sign."""

import secrets
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from auditor.errors import InputError
from auditor.record.bundle import DECISIONS, RECORD
from auditor.signoff import keys
from auditor.signoff.decisions import now
from auditor.signoff.inspection import Signature
from auditor.signoff.permanent_files import refuse_private_text
from auditor.signoff.review.flow import Form, Review, State
from auditor.signoff.review.release import Release
from auditor.signoff.sign import Signed, sign_bundle
from auditor.signoff.statement import SignOffClaim
from auditor.signoff.text import one_line, person_key, signers_reason, slug

_OPEN_SECONDS = 600
"""How long an opened key waits for its owner's confirmation."""


@dataclass(frozen=True)
class KnownKey:
    file: Path
    name: str
    fingerprint: str


@dataclass(frozen=True)
class Intent:
    """A signature that waits to be confirmed. It lives in memory only."""

    id: str
    key: keys.SigningKey
    signature: Signature
    """Only who signs, as what and how."""
    state: State
    opened: float

    @property
    def after(self) -> Release:
        return self.state.release.after(self.signature)

    @property
    def leaves_undecided(self) -> bool:
        first = not self.state.release.signatures
        return first and self.signature.claim.decision == "approve" and bool(self.state.open_pages)

    @property
    def fills_no_role(self) -> bool:
        missing = self.state.release.outcome.missing_roles
        approves = self.signature.claim.decision == "approve"
        return approves and bool(missing) and missing == self.after.outcome.missing_roles


class Signing:
    def __init__(self, review: Review) -> None:
        self._review, self.key_folder = review, review.home / "keys"
        self._intent: Intent | None = None
        self.signed: Signed | None = None

    def known_keys(self) -> list[KnownKey]:
        known = []
        for file in sorted(self.key_folder.glob("*.key")):
            with suppress(InputError):  # Such a key can still be given by its path.
                given = keys.parse_public_key(keys.read_key_text(file.with_suffix(".pub")), "")
                known.append(KnownKey(file, given.name or file.stem, keys.fingerprint(given.key)))
        return known

    def unused_keys(self, state: State) -> list[KnownKey]:
        used = {signer.key for signer in state.release.signatures}
        return [key for key in self.known_keys() if key.fingerprint not in used]

    def form(self, state: State) -> dict[str, str]:
        """A key or a role is filled in only where just one is left."""
        unused = self.unused_keys(state)
        roles = state.release.outcome.missing_roles
        return {
            "owner": "" if state.release.signatures or unused else self._review.reviewer,
            "key": str(unused[0].file) if len(unused) == 1 else "",
            "key_file": "",
            "role": roles[0] if len(roles) == 1 else "",
            "other_role": "",
            "reason": "",
        } | self._review.drafts.of("sign")

    def make_key(self, form: Form) -> None:
        name = one_line(form.get("owner", ""), "your name")
        if form.get("passphrase") != form.get("again"):
            raise InputError("The two passphrases differ. Type them again.")
        if "replace" not in form and any(
            person_key(key.name) == person_key(name) for key in self.known_keys()
        ):
            raise InputError(
                f"No key was made: {name} already has one on this computer. Choose it under "
                "“Sign as”. If its passphrase is lost, tick the box to make another."
            )
        stem = slug(name) or "reviewer"
        prefix, number = self.key_folder / stem, 1
        while any(Path(f"{prefix}{suffix}").exists() for suffix in (".key", ".pub")):
            number += 1
            prefix = self.key_folder / f"{stem}-{number}"
        file, _ = keys.generate_key(name, prefix, form.get("passphrase", ""))
        self._review.drafts.keep("sign", {"key": str(file), "key_file": "", "owner": ""})

    def prepare(self, form: Form) -> None:
        self._intent = None
        state = self._unchanged(form.get("seen", ""))
        if (decision := form.get("decision", "")) not in ("approve", "reject"):
            raise InputError("Choose to approve or to reject.")
        role = form.get("other_role", "").strip() or form.get("role", "")
        role = one_line(role, "the role in which you sign")
        if reason := signers_reason(form.get("reason", "")):
            refuse_private_text(self._review.bundle, reason, "The reason")
        if not (path := form.get("key_file", "").strip() or form.get("key")):
            raise InputError("Choose your key under “Sign as”, or make one first.")
        # Windows puts quotes around a path that is copied from its file manager.
        file = Path(one_line(path, "your key file").strip('"')).expanduser()
        key = keys.load_signing_key(file, lambda: form.get("passphrase", ""))
        stated: dict[str, Any] = {"name": key.name, "role": role, "decision": decision}
        stated["reason"] = reason
        signature = Signature(key.fingerprint, SignOffClaim.model_construct(**stated, time=now()))
        self._intent = Intent(secrets.token_hex(8), key, signature, state, time.monotonic())

    def intent(self) -> Intent | None:
        if self._intent and time.monotonic() - self._intent.opened > _OPEN_SECONDS:
            self.cancel()
        return self._intent

    def cancel(self) -> None:
        self._intent = None

    def confirm(self, form: Form) -> Signed:
        review, intent = self._review, self.intent()
        if intent is None or intent.id != form.get("intent"):
            self.cancel()
            raise InputError(
                "Nothing was signed, because that confirmation was out of date. Sign again below."
            )
        if intent.leaves_undecided and "undecided" not in form:
            raise InputError(
                "Tick the box to sign without making these decisions, or go back and make them."
            )
        self.cancel()
        self._unchanged(intent.state.seen)
        self.signed = sign_bundle(
            review.bundle.path,
            intent.key,
            role=intent.signature.claim.role,
            decision=intent.signature.claim.decision,
            reason=intent.signature.claim.reason or "",
            templates=review.templates,
            seen={RECORD: review.record_digest, DECISIONS: intent.state.digest},
        )
        review.drafts.forget_all()
        return self.signed

    def _unchanged(self, seen: str) -> State:
        self._review.refuse_if_replaced()
        if (state := self._review.state()).seen != seen:
            raise InputError(
                "The decisions or signatures changed after they were shown to you, so nothing "
                "was signed. Read this page again."
            )
        return state
