"""The keys of a policy."""

import datetime
from typing import Annotated, Literal

from pydantic import Field

from auditor.spec.base import Fraction, Section


class BaseRule(Section):
    id: str = Field(min_length=1)
    reason: str | None = None
    """Why this number suits the purpose. The report prints it."""


class ClassRule(BaseRule):
    """A rule that judges the worst class, unless it names one or asks for the mean."""

    class_: str | None = Field(default=None, alias="class")
    over: Literal["worst", "mean"] = "worst"


class AccuracyRule(BaseRule):
    check: Literal["accuracy"]
    min: Fraction


class ClassRateRule(ClassRule):
    check: Literal["recall", "precision"]
    min: Fraction


class GapRule(ClassRule):
    check: Literal["gap"]
    attribute: str | None = None
    """Absent: every attribute and probe of the audit."""
    max: Fraction
    evidence: Literal["labelled", "model-labelled"] = "labelled"


class ForbiddenRule(BaseRule):
    check: Literal["forbidden"]
    concepts: list[str] = Field(min_length=1)
    max_effect: Fraction


class ShortcutsRule(BaseRule):
    check: Literal["shortcuts"]
    max_effect: Fraction


class KeywordsRule(BaseRule):
    check: Literal["keywords"]
    concepts: list[str] = Field(min_length=1)


Rule = Annotated[
    AccuracyRule | ClassRateRule | GapRule | ForbiddenRule | ShortcutsRule | KeywordsRule,
    Field(discriminator="check"),
]


class Policy(Section):
    name: str | None = None
    author: str | None = None
    date: datetime.date | None = None
    roles: list[str] = []
    """Roles that must approve before `gate --trust` passes."""
    max_skipped: Fraction = 0.02
    """The largest share of the listed audit images that may be left out."""
    rules: list[Rule] = Field(min_length=1)
