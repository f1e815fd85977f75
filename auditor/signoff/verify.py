"""Checking a bundle against its signatures, and its signatures against the verifier's trust."""

from dataclasses import dataclass
from pathlib import Path

from auditor.errors import InputError, VerificationError
from auditor.record.bundle import RECORD, SIGNATURES
from auditor.signoff.envelope import SUFFIX, unseal
from auditor.signoff.manifest import NOT_A_FILE, in_annex, in_signatures, read_manifest
from auditor.signoff.statement import ErasureClaim, SignOffClaim, Statement
from auditor.signoff.text import printable
from auditor.signoff.trust import Trust, TrustedKey, signing_day


@dataclass(frozen=True)
class Signature:
    """A sign-off whose envelope is whole. That says nothing of whose key it is."""

    key: str
    claim: SignOffClaim

    def trusted_as(self, trust: Trust) -> list[TrustedKey]:
        # A wrong role must not silence a rejection.
        role = self.claim.role if self.claim.decision == "approve" else None
        return trust.find(self.key, self.claim.time, role)


@dataclass(frozen=True)
class Erasure:
    key: str
    claim: ErasureClaim

    def trusted_as(self, trust: Trust) -> list[TrustedKey]:
        return trust.find(self.key, self.claim.time)


@dataclass(frozen=True)
class Problem:
    kind: str
    """`changed`, `missing`, `added` or `foreign`."""
    file: str
    detail: str = ""

    def __str__(self) -> str:
        return printable(f"{self.kind}: {self.file}" + (f" ({self.detail})" if self.detail else ""))


@dataclass(frozen=True)
class Inspection:
    folder: Path
    files: dict[str, str]
    """The digest of every file that is there now."""
    signatures: list[Signature]
    erasures: list[Erasure]
    problems: list[Problem]

    @property
    def erased(self) -> bool:
        return bool(self.erasures) and not any(map(in_annex, self.files))

    def require_intact(self) -> None:
        if self.problems:
            lines = "".join(f"\n  {problem}" for problem in self.problems)
            raise VerificationError(
                f"{self.folder} is not as it was signed:{lines}\nRestore it from a copy."
            )


def verify_bundle(folder: Path, trust: Trust) -> Inspection:
    """Raise VerificationError unless a trusted key signed exactly these files.

    A trusted rejection verifies too. Whether a release may go ahead is for `gate` to say.
    """
    found = inspect_bundle(folder)
    found.require_intact()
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


def inspect_bundle(folder: Path) -> Inspection:
    """Compare the files with every signature, whoever made it. This alone proves no origin."""
    if not (folder / RECORD).exists() and not (folder / SIGNATURES).exists():
        raise InputError(
            f"{folder} is not a bundle: it has no {RECORD}. "
            "Name the folder that `auditor run --out` wrote."
        )
    files = read_manifest(folder)
    signatures, erasures, statements, problems = [], [], [], []
    accounted_for = set()
    for name in files:
        if not (in_signatures(name) and name.endswith(SUFFIX)) or files[name] == NOT_A_FILE:
            continue
        accounted_for |= {name, signed_pdf(name)}
        try:
            statement, key = unseal((folder / name).read_bytes())
        except VerificationError as error:
            problems.append(Problem("changed", name, str(error)))
            continue
        statements.append((name, statement))
        if isinstance(statement.predicate, SignOffClaim):
            signatures.append(Signature(key, statement.predicate))
        else:
            erasures.append(Erasure(key, statement.predicate))
            accounted_for.remove(signed_pdf(name))
    erased = bool(erasures) and not any(map(in_annex, files))
    for name, statement in statements:
        problems += _compare(name, statement, files, erased=erased)
    problems += [
        Problem("added", name, "no envelope goes with it; is one missing?")
        for name in files
        if (in_signatures(name) or name == SIGNATURES) and name not in accounted_for
    ]
    return Inspection(folder, files, signatures, erasures, list(dict.fromkeys(problems)))


def signed_pdf(envelope: str) -> str:
    return envelope.removesuffix(SUFFIX) + ".pdf"


def _compare(
    envelope: str, statement: Statement, files: dict[str, str], *, erased: bool
) -> list[Problem]:
    signed, claim = statement.files, statement.predicate
    problems = []
    if claim.file != envelope:
        problems.append(Problem("changed", envelope, f"it was signed as {claim.file}"))
    for name, digest in signed.items():
        if name not in files:
            if not (erased and in_annex(name)):
                problems.append(Problem("missing", name))
        elif files[name] != digest:
            detail = NOT_A_FILE if files[name] == NOT_A_FILE else ""
            problems.append(Problem("changed", name, detail))
    for name in files:
        # Later signatures are checked in their own right. An erasure does not list the annex.
        free = in_signatures(name) or (isinstance(claim, ErasureClaim) and in_annex(name))
        if name not in signed and not free:
            problems.append(Problem("added", name))
    if sum(problem.kind == "changed" for problem in problems) > 1 and (
        Problem("changed", RECORD) in problems
    ):
        detail = f"made for another bundle, or this one was rewritten; it signs {claim.audit}"
        problems.insert(0, Problem("foreign", envelope, detail))
    return problems


def describe_all(found: Inspection, trust: Trust) -> list[str]:
    lines = [describe(signature, trust) for signature in found.signatures]
    lines += [describe(erasure, trust) for erasure in found.erasures]
    if found.erased:
        lines.append("The annex (pictures, captions and image names) has been erased.")
    elif found.erasures:
        lines.append("The annex is still here in spite of that entry. Run `auditor erase` again.")
    return lines


def describe(entry: Signature | Erasure, trust: Trust) -> str:
    """One line on an entry. A trusted key's name is the verifier's, never the bundle's."""
    claim = entry.claim
    if isinstance(claim, SignOffClaim):
        verb = "approved" if claim.decision == "approve" else "rejected"
        act = f"{verb} as {claim.role} at {claim.time.isoformat(' ')}"
    else:
        act = f"erased the annex at {claim.time.isoformat(' ')}: {claim.reason}"
    key = f"key {entry.key[:16]}"
    if trusted := entry.trusted_as(trust):
        return printable(f"trusted: {trusted[0].name} ({key}) {act}")
    if not (known := trust.entries(entry.key)):
        return printable(f"not trusted: unknown {key}, which claims to be {claim.name!r}, {act}")
    why = "does not give them that role"
    if not trust.find(entry.key, claim.time):
        why = f"does not cover {signing_day(claim.time)} for this key"
    return printable(f"not trusted: {known[0].name} ({key}) {act}, but the trust list {why}")
