"""An entry of the index. This format is kept for years: add a version, never change one."""

import datetime
import json
import re
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, AwareDatetime, Field

from auditor.archive.interface import LockMode
from auditor.record.base import Part, Verdict
from auditor.record.bundle import RECORD, Bundle
from auditor.report.signoff_block import State, qualifier
from auditor.report.states import word
from auditor.signoff.inspection import Inspection, signed_pdf
from auditor.signoff.outcome import signed_off
from auditor.signoff.trust import Trust

FORMAT = 1
ID_LENGTH = 16


def plain_name(name: str) -> str:
    """Refuse a name that would lead out of the folder that it is unpacked in."""
    if {"", ".", ".."} & set(name.split("/")) or re.search(r"[\\\x00-\x1f]|^\w:", name):
        raise ValueError(f"{name!r} is not a plain file name")
    return name


Digest = Annotated[str, Field(pattern="^[0-9a-f]{64}$")]
Name = Annotated[str, AfterValidator(plain_name)]
Id = Annotated[str, Field(pattern=f"^[0-9a-f]{{{ID_LENGTH}}}$")]


def audit_id(files: dict[str, str]) -> str:
    """The start of audit.json's digest, which review, signing and erasure all leave alone."""
    return files[RECORD][:ID_LENGTH]


class Summary(Part):
    system: str
    version: str | None
    finished: datetime.datetime
    verdict: Verdict
    """Before any reviewer's decision."""
    weights_digest: str

    @classmethod
    def of(cls, content: bytes) -> Self:
        """From these keys of audit.json alone, so that another release's record will do too."""
        record = json.loads(content)
        return cls(
            system=record["system"]["name"],
            version=record["system"].get("version"),
            finished=record["run"]["finished"],
            verdict=record["verdict"],
            weights_digest=record["model"]["weights_digest"],
        )

    @property
    def title(self) -> str:
        return " ".join(filter(None, (self.system, self.version)))


class Signer(Part):
    key: Digest
    name: str
    """From the trust of whoever archived it. For a key that they did not trust, its own claim."""
    trusted: bool
    act: Literal["approve", "reject", "erase"]
    role: str | None
    time: AwareDatetime

    @property
    def file(self) -> str:
        return f"keys/{self.key}.pub"

    @property
    def deed(self) -> str:
        if self.act == "erase":
            return "erased the pictures"
        return f"{word(self.act)} as {self.role}"


def signers_of(found: Inspection, trust: Trust) -> list[Signer]:
    return [
        Signer(
            key=signed.key,
            name=known[0].name if (known := signed.trusted_as(trust)) else signed.claim.name,
            trusted=bool(known),
            act=getattr(signed.claim, "decision", "erase"),
            role=getattr(signed.claim, "role", None),
            time=signed.claim.time,
        )
        for signed in found.entries
    ]


class Standing(Part):
    """The gate's answer when the entry was written, under the trust of whoever wrote it."""

    state: State
    until: datetime.date | None
    missing_roles: list[str]
    report: Name
    """In the entry's folder: the PDF of the last signature that counts."""

    @classmethod
    def of(cls, bundle: Bundle, found: Inspection, trust: Trust) -> Self:
        outcome = signed_off(bundle, found.signatures, trust).outcome
        assert outcome is not None
        counting = [
            s for s in found.signatures if s.trusted_as(trust) or s.claim.decision == "reject"
        ]
        return cls(
            state=outcome.state,
            until=outcome.until,
            missing_roles=outcome.missing_roles,
            report=signed_pdf(counting[-1].claim.file),
        )


class Annex(Part):
    file: Name
    sha256: Digest


class Entry(Part):
    """One state of one audit. A later entry with the same id supersedes it."""

    format: Literal[1, 2, 3] = 2
    number: int
    previous: Digest | None
    """SHA-256 of the entry before it."""
    time: AwareDatetime
    id: Id
    audit: Summary
    signers: list[Signer]
    outcome: Standing | None = None
    """From format 2 on."""
    retain_until: datetime.date | None
    lock: LockMode | None
    """The mode of S3 Object Lock. Null where nothing enforces the date."""
    folder: Name
    files: dict[Name, Digest]
    """All that is in `folder`: the bundle without its annex."""
    annex: Annex | None
    """Null once it is erased."""
    report: Annex | None = None
    """In format 3 only: the report with pictures and every signature. The annex's own has only the
    first. It is erased with the annex."""

    @property
    def file(self) -> str:
        return entry_file(self.number)

    def content(self) -> bytes:
        later = {"report"} if self.format < 3 else None
        return self.model_dump_json(indent=1, exclude=later).encode() + b"\n"

    @property
    def state(self) -> State | None:
        """A rejection is read from the signers, whom `verify` checks, in every format."""
        if any(signer.act == "reject" for signer in self.signers):
            return "rejected"
        return self.outcome.state if self.outcome else None

    @property
    def outcome_text(self) -> str:
        if self.state is None or self.outcome is None:
            return self.state or "outcome not recorded"
        more = qualifier(self.state, self.outcome.until, self.outcome.missing_roles)
        return f"{self.state} {more}".strip()


def entry_file(number: int) -> str:
    return f"index/{number:06}.json"
