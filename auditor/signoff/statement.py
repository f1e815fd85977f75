"""What a signer states: an in-toto statement whose subjects are the bundle's files."""

from typing import Annotated, Any, Literal

from pydantic import (
    AwareDatetime,
    Field,
    SerializerFunctionWrapHandler,
    TypeAdapter,
    model_serializer,
)

from auditor.record.base import Part

SIGN_OFF: Literal["urn:auditor:sign-off:v1"] = "urn:auditor:sign-off:v1"
ERASURE: Literal["urn:auditor:erasure:v1"] = "urn:auditor:erasure:v1"


class Digest(Part):
    sha256: str = Field(pattern="^[0-9a-f]{64}$")


class Subject(Part):
    name: str
    digest: Digest


class Claim(Part):
    name: str
    """As the signer gives it. A verifier uses the name that its own trust gives the key."""
    time: AwareDatetime
    public_key: str
    """In PEM. It shows that the envelope is whole, and nothing about who made it."""
    file: str
    """The envelope's own path in the bundle."""
    audit: str
    """The system and the time of its audit, in words."""


class SignOffClaim(Claim):
    role: str
    decision: Literal["approve", "reject"]
    # Copies of audit.json's `model` and of decisions.json, for readers without this product.
    # They stay untyped, so that no later change to the record can break an old signature.
    model: dict[str, Any]
    decisions: list[dict[str, Any]]
    reason: str | None = None
    """The signer's own words on why."""

    @model_serializer(mode="wrap")
    def _reason_only_if_given(self, fields: SerializerFunctionWrapHandler) -> dict[str, Any]:
        """So that a release which knows no reasons can still verify a statement without one."""
        return {k: v for k, v in fields(self).items() if k != "reason" or v is not None}


class ErasureClaim(Claim):
    reason: str


class _Statement(Part):
    type_: Literal["https://in-toto.io/Statement/v1"] = Field(
        default="https://in-toto.io/Statement/v1", alias="_type"
    )
    subject: list[Subject] = Field(min_length=1)

    @property
    def files(self) -> dict[str, str]:
        return {subject.name: subject.digest.sha256 for subject in self.subject}


class SignOffStatement(_Statement):
    predicateType: Literal["urn:auditor:sign-off:v1"] = SIGN_OFF
    predicate: SignOffClaim


class ErasureStatement(_Statement):
    predicateType: Literal["urn:auditor:erasure:v1"] = ERASURE
    predicate: ErasureClaim


Statement = SignOffStatement | ErasureStatement
STATEMENT: TypeAdapter[Statement] = TypeAdapter(
    Annotated[Statement, Field(discriminator="predicateType")]
)


def subjects(manifest: dict[str, str]) -> list[Subject]:
    return [
        Subject(name=name, digest=Digest(sha256=digest))
        for name, digest in sorted(manifest.items())
    ]
