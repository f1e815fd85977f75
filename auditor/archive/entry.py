"""An entry of the index. This format is kept for years: add a version, never change one."""

import datetime
import json
import re
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, AwareDatetime, Field

from auditor.archive.interface import LockMode
from auditor.record.base import Part, Verdict
from auditor.record.bundle import RECORD
from auditor.record.schema import Record
from auditor.signoff.inspection import Erasure, Inspection, Signature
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
    def of(cls, record: Record) -> Self:
        return cls(
            system=record.system.name,
            version=record.system.version,
            finished=record.run.finished,
            verdict=record.verdict,
            weights_digest=record.model.weights_digest,
        )

    @classmethod
    def read(cls, content: bytes) -> Self | None:
        """From these keys of audit.json alone, so that another release's record will do too."""
        try:
            record = json.loads(content)
            return cls(
                system=record["system"]["name"],
                version=record["system"].get("version"),
                finished=record["run"]["finished"],
                verdict=record["verdict"],
                weights_digest=record["model"]["weights_digest"],
            )
        except (ValueError, LookupError, TypeError, RecursionError):
            return None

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
        return f"{'approved' if self.act == 'approve' else 'rejected'} as {self.role}"


def acts(found: Inspection) -> list[Signature | Erasure]:
    return [*found.signatures, *found.erasures]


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
        for signed in acts(found)
    ]


class Annex(Part):
    file: Name
    sha256: Digest


class Entry(Part):
    """One state of one audit. A later entry with the same id supersedes it."""

    format: Literal[1] = 1
    number: int
    previous: Digest | None
    """SHA-256 of the entry before it."""
    time: AwareDatetime
    id: Id
    audit: Summary
    signers: list[Signer]
    retain_until: datetime.date | None
    lock: LockMode | None
    """The mode of S3 Object Lock. Null where nothing enforces the date."""
    folder: Name
    files: dict[Name, Digest]
    """All that is in `folder`: the bundle without its annex."""
    annex: Annex | None
    """Null once it is erased."""

    @property
    def file(self) -> str:
        return entry_file(self.number)


def entry_file(number: int) -> str:
    return f"index/{number:06}.json"
