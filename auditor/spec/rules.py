"""The keys of a policy."""

import datetime
from collections import Counter
from typing import Annotated, Literal, Self

from pydantic import Field, field_validator, model_validator

from auditor.spec.base import Fraction, Section
from auditor.spec.model import Finite
from auditor.spec.robustness import CHANGES

SKIPPED_RULE_ID = "max_skipped"
"""The id of the result that every policy gets when images are left out."""
OVERLAP_RULE_ID, DECODING_RULE_ID, UNKNOWN_RULE_ID = "data.train", "data.decoding", "data.audit"
"""The same for more doubts about the data. Each is the key of the spec that settles it."""


class BaseRule(Section):
    id: str = Field(min_length=1)
    reason: str | None = None
    """Why this number suits the purpose. The report prints it."""

    @field_validator("id")
    @classmethod
    def _not_reserved(cls, id: str) -> str:
        if id == SKIPPED_RULE_ID:
            raise ValueError("this id belongs to the policy's limit on skipped images. Rename it")
        if id in (OVERLAP_RULE_ID, DECODING_RULE_ID, UNKNOWN_RULE_ID):
            raise ValueError("this id belongs to a check of the data. Rename it")
        return id


class ClassRule(BaseRule):
    """A rule that judges the worst class, unless it names one or asks for the mean."""

    class_: str | None = Field(default=None, alias="class")
    over: Literal["worst", "mean"] = "worst"

    @model_validator(mode="after")
    def _one_scope(self) -> Self:
        if self.class_ is not None and self.over == "mean":
            raise ValueError("a rule takes `class` or `over: mean`, not both. Remove one")
        return self


class MeasureRule(BaseRule):
    """A rule on one measure, of all the images or of each group's."""

    attribute: str | None = Field(default=None, min_length=1)
    """It must hold in each group of this attribute, probe or intersection."""
    evidence: Literal["labelled", "model-labelled"] | None = None
    """With `attribute`: the group labels on which it may pass. Absent: `labelled`."""

    @model_validator(mode="after")
    def _evidence_is_about_groups(self) -> Self:
        if self.evidence is not None and self.attribute is None:
            raise ValueError("`evidence` is about the groups of an `attribute`. Name one")
        return self


class AccuracyRule(MeasureRule):
    check: Literal["accuracy"]
    min: Fraction


class ClassRateRule(MeasureRule, ClassRule):
    check: Literal["recall", "precision", "specificity", "npv", "f1", "auc", "average_precision"]
    min: Fraction


class CalibrationRule(MeasureRule, ClassRule):
    check: Literal["calibration"]
    max: Fraction


class NotConstantRule(BaseRule):
    check: Literal["not_constant"]


class GroupRule(ClassRule):
    """A rule that compares the groups of an attribute or a probe."""

    attribute: str | None = None
    """Absent: every attribute and probe of the audit."""
    intersections: bool = False
    """Without `attribute`: judge their intersections too."""
    if_declared: bool = False
    """Apply the rule only where the spec declares its attribute, or any when it names none."""
    evidence: Literal["labelled", "model-labelled"] = "labelled"


class GapRule(GroupRule):
    check: Literal["gap", "equalized_odds", "demographic_parity"]
    max: Fraction


class WorstGroupRule(GroupRule):
    check: Literal["worst_group"]
    min: Fraction


class FourFifthsRule(GroupRule):
    check: Literal["four_fifths"]
    min: Fraction = 0.8


AnyGroupRule = GapRule | WorstGroupRule | FourFifthsRule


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


class RegressionRule(ClassRule):
    """A figure against the same figure in the audit that the spec's `previous` names."""

    check: Literal["regression"]
    metric: Literal[
        "accuracy",
        "recall",
        "precision",
        "specificity",
        "npv",
        "f1",
        "auc",
        "average_precision",
        "calibration",
        "gap",
        "worst_group",
    ] = "accuracy"
    max: Fraction
    """How much worse the figure may have become."""
    attribute: str | None = None
    """For `gap` and `worst_group`. Absent: every attribute and probe of the earlier audit."""
    evidence: Literal["labelled", "model-labelled"] = "labelled"
    same_data: bool = True
    """Pass only if both audits used the same images and labels."""

    @model_validator(mode="after")
    def _keys_fit_the_metric(self) -> Self:
        if self.attribute is not None and self.metric not in ("gap", "worst_group"):
            raise ValueError("`attribute` needs `metric: gap` or `metric: worst_group`. Add one")
        return self


class RobustnessRule(ClassRule):
    """The largest fall in a class's recall when its pictures are changed."""

    check: Literal["robustness"]
    over: Literal["worst"] = "worst"
    changes: list[str] = []
    """Absent: all of them, the spec's own included."""
    max: Fraction
    strengths: dict[str, list[Finite]] = {}
    """By change, the strengths to judge in place of its three."""

    @model_validator(mode="after")
    def _strengths_fit(self) -> Self:
        for name, strengths in self.strengths.items():
            if self.changes and name not in self.changes:
                raise ValueError(f"`strengths` has {name!r}, and `changes` does not. Add it there")
            if not strengths:
                raise ValueError(f"`strengths` has no number for {name!r}. Add one")
            if (known := CHANGES.get(name)) and not all(0 < s <= known.most for s in strengths):
                raise ValueError(
                    f"the strengths of {name} are above 0 and at most {known.most}, such as "
                    f"{list(known.standard)}"
                )
        return self


Rule = Annotated[
    AccuracyRule
    | ClassRateRule
    | CalibrationRule
    | NotConstantRule
    | GapRule
    | WorstGroupRule
    | FourFifthsRule
    | ForbiddenRule
    | ShortcutsRule
    | KeywordsRule
    | RegressionRule
    | RobustnessRule,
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
    require_all_classes: bool = True
    """A rule on the worst class cannot pass while some class of the model has no images."""
    rules: list[Rule] = Field(min_length=1)

    @property
    def on_robustness(self) -> list[RobustnessRule]:
        return [rule for rule in self.rules if isinstance(rule, RobustnessRule)]

    @property
    def measured_by_group(self) -> list[str]:
        """The attributes in each of whose groups some measure must hold."""
        return [r.attribute for r in self.rules if isinstance(r, MeasureRule) and r.attribute]

    @field_validator("rules")
    @classmethod
    def _distinct_ids(cls, rules: list[Rule]) -> list[Rule]:
        """A waiver names a rule by its id, and must not reach a second one."""
        for id, count in Counter(rule.id for rule in rules).items():
            if count > 1:
                raise ValueError(f"{count} rules have the id {id!r}. Give each its own")
        return rules
