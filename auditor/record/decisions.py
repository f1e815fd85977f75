"""decisions.json: reviewers' decisions, withdrawals and names for findings, oldest first."""

import datetime
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    Discriminator,
    SerializerFunctionWrapHandler,
    Tag,
    TypeAdapter,
    ValidationError,
    model_serializer,
    model_validator,
)

from auditor.errors import InputError
from auditor.record.base import Part
from auditor.record.phrases import quoted

Choice = Literal["bias", "legitimate", "accepted"]


class _OnSubject(Part):
    finding: str | None = None
    rule: str | None = None
    question: str | None = None
    """For a part that was not decided by itself: the finding with which it was."""

    @model_validator(mode="after")
    def _one_subject(self) -> Self:
        if (self.finding is None) == (self.rule is None):
            raise ValueError("a decision is about either a finding or a rule")
        return self

    @property
    def subject(self) -> str:
        return f"finding {self.finding}" if self.rule is None else f"rule {self.rule}"


class ReviewDecision(_OnSubject):
    """One decision on a finding or a rule. A later one on the same subject supersedes it."""

    decision: Choice
    reason: str
    until: datetime.date | None = None
    """The last day of an accepted risk, in UTC."""
    margin: float | None = None
    """For a waiver that also covers pull requests: how much worse the figure may become."""
    reviewer: str
    time: datetime.datetime

    @model_serializer(mode="wrap")
    def _margin_only_if_given(self, fields: SerializerFunctionWrapHandler) -> dict[str, Any]:
        """So that any other decision is written as it was before there were margins."""
        return {k: v for k, v in fields(self).items() if k != "margin" or v is not None}

    def has_run_out(self, day: datetime.date) -> bool:
        """An accepted risk with no end date never held."""
        return self.decision == "accepted" and (self.until is None or self.until < day)


class Withdrawal(_OnSubject):
    """Takes back every earlier decision on its subject in the same file."""

    withdrawn: Literal[True]
    reviewer: str
    time: datetime.datetime


class FindingName(Part):
    """What a reviewer calls a finding. No rule reads it. A later one supersedes it."""

    finding: str
    name: str
    """Empty: the earlier name is taken back."""
    reviewer: str
    time: datetime.datetime

    def __str__(self) -> str:
        return f"{quoted(self.name)}, named by {self.reviewer}"


def _kind(entry: object) -> str:
    keys = entry if isinstance(entry, dict) else getattr(entry, "__dict__", {})
    return next((key for key in ("name", "withdrawn") if key in keys), "decision")


Entry = Annotated[
    Annotated[ReviewDecision, Tag("decision")]
    | Annotated[Withdrawal, Tag("withdrawn")]
    | Annotated[FindingName, Tag("name")],
    Discriminator(_kind),
]
ENTRIES = TypeAdapter(list[Entry])


def read_entries(file: Path) -> list[Entry]:
    try:
        return ENTRIES.validate_json(file.read_bytes())
    except FileNotFoundError as error:
        raise InputError(f"{file} is missing. Restore the bundle from a copy.") from error
    except ValidationError as error:
        first = error.errors()[0]
        place = first["loc"][:1] + first["loc"][2:]  # Without the kind of entry.
        cause = ": ".join(filter(None, [".".join(map(str, place)), first["msg"]]))
        raise InputError(f"{file} is damaged ({cause}). Restore it from a copy.") from error


def not_withdrawn(entries: Iterable[Entry]) -> list[ReviewDecision]:
    decisions: list[ReviewDecision] = []
    for entry in entries:
        if isinstance(entry, ReviewDecision):
            decisions.append(entry)
        elif isinstance(entry, Withdrawal):
            decisions = [made for made in decisions if made.subject != entry.subject]
    return decisions


def latest(decisions: Iterable[ReviewDecision]) -> dict[str, ReviewDecision]:
    """The decision that stands on each subject."""
    return {decision.subject: decision for decision in decisions}


def names_in_force(entries: Iterable[Entry]) -> dict[str, FindingName]:
    """By finding id."""
    last = {entry.finding: entry for entry in entries if isinstance(entry, FindingName)}
    return {finding: given for finding, given in last.items() if given.name}
