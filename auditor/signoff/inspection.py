"""Comparing a bundle's files with its signatures, whoever made them."""

from dataclasses import dataclass
from pathlib import Path

from auditor.errors import VerificationError
from auditor.record.bundle import RECORD, SIGNATURES, STAGED
from auditor.record.copying import as_digested, with_lf
from auditor.record.digests import digest_bytes, digest_file
from auditor.signoff.envelope import SUFFIX, unseal
from auditor.signoff.manifest import NOT_A_FILE, in_annex, in_signatures, survey
from auditor.signoff.statement import ErasureClaim, SignOffClaim, Statement
from auditor.signoff.text import printable
from auditor.signoff.trust import Trust, TrustedKey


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
    """The digest of every file that is there now, with its line ends as they were signed."""
    on_disk: dict[str, str]
    """The manifest, byte for byte."""
    signed: dict[str, str]
    """The digests that the envelopes give."""
    left_out: list[str]
    """Litter and unfinished writes, which nobody signed."""
    signatures: list[Signature]
    erasures: list[Erasure]
    problems: list[Problem]
    just_finished: bool = False
    """A signing was cut short, and its files were put in place a moment ago."""

    @property
    def entries(self) -> list[Signature | Erasure]:
        return [*self.signatures, *self.erasures]

    @property
    def erased(self) -> bool:
        return bool(self.erasures) and not any(map(in_annex, self.files))

    def require_intact(self) -> None:
        if self.problems:
            lines = "".join(f"\n  {problem}" for problem in self.problems)
            fix = "Restore it from a copy."
            if any(name.endswith(STAGED) for name in self.left_out):
                fix = "If `sign` or `erase` was cut short, run it again. Otherwise restore a copy."
            raise VerificationError(f"{self.folder} is not as it was signed:{lines}\n{fix}")


def compare_with_signatures(folder: Path) -> Inspection:
    on_disk, left_out = survey(folder)
    files = dict(on_disk)
    signatures, erasures, statements, problems = [], [], [], []
    accounted_for = set()
    for name in on_disk:
        if not (in_signatures(name) and name.endswith(SUFFIX)) or files[name] == NOT_A_FILE:
            continue
        accounted_for |= {name, signed_pdf(name)}
        envelope = with_lf((folder / name).read_bytes())
        files[name] = digest_bytes(envelope)
        try:
            statement, key = unseal(envelope)
        except VerificationError as error:
            problems.append(Problem("changed", name, str(error)))
            continue
        statements.append((name, statement))
        if isinstance(statement.predicate, SignOffClaim):
            signatures.append(Signature(key, statement.predicate))
        else:
            erasures.append(Erasure(key, statement.predicate))
            accounted_for.remove(signed_pdf(name))
    signed = {n: digest for _, statement in statements for n, digest in statement.files.items()}
    # Litter that a signature lists is a signed file like any other.
    files |= {name: digest_file(folder / name) for name in left_out if name in signed}
    for name, digest in signed.items():
        differs = files.get(name) not in (None, NOT_A_FILE, digest)
        if differs and as_digested((folder / name).read_bytes(), digest) is not None:
            files[name] = digest
    erased = bool(erasures) and not any(map(in_annex, files))
    for name, statement in statements:
        problems += _compare(name, statement, files, erased=erased)
    problems += [
        Problem("added", name, "no envelope goes with it; is one missing?")
        for name in files
        if (in_signatures(name) or name == SIGNATURES) and name not in accounted_for
    ]
    return Inspection(
        folder=folder,
        files=files,
        on_disk=on_disk,
        signed=signed,
        left_out=[name for name in left_out if name not in signed],
        signatures=signatures,
        erasures=erasures,
        problems=list(dict.fromkeys(problems)),
    )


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
