"""How each rule of the policy came out."""

from collections.abc import Sequence
from typing import Literal, Self

from auditor.record.base import Part

Status = Literal["pass", "fail", "inconclusive", "not_assessed"]
SEVERITY: dict[Status, int] = {"pass": 0, "inconclusive": 1, "not_assessed": 2, "fail": 3}


class Subresult(Part):
    """A rule's result for one label, class or attribute, or for several that came out alike."""

    title: str
    status: Status
    findings: list[str] = []
    sentences: list[str] = []
    """Empty where the status is all that is told, or where there is a `breakdown`."""
    breakdown: "Breakdown | None" = None
    """Such as a label's results for several attributes."""


class Breakdown(Part):
    """A result as a lead sentence and a list."""

    before: list[str] = []
    lead: str
    entries: list[Subresult]
    after: list[str] = []

    def framed(self, *, before: Sequence[str] = (), after: Sequence[str] = ()) -> Self:
        around = {"before": [*before, *self.before], "after": [*self.after, *after]}
        return self.model_copy(update=around)


class RuleResult(Part):
    id: str
    check: str
    status: Status
    value: float | None
    low: float | None
    high: float | None
    limit: float | None
    demand: str
    """What the rule asks, as a plain sentence."""
    sentence: str
    """What was measured, and why that gives this status."""
    sentences: list[str] = []
    """The same, one statement at a time. Page one shows the first few."""
    breakdown: Breakdown | None = None
    """The same as a list, where the rule is judged for several labels, classes or attributes."""
    next_step: str | None = None
    more_images: int | None = None
    """About how many more images would settle an inconclusive rule. Null where they would not
    help, as when the estimate is already beyond the limit."""
    topic: str | None = None
    """What the rule is about, where the name of its check would mislead a clinician."""
    in_each_group: bool = False
    """It is a measure's rule with an `attribute`, so its figure is one group's."""
    model_labelled: bool = False
    findings: list[str] = []
    """Ids of the findings that block this rule."""

    def saying(self, sentences: list[str], **changes: object) -> Self:
        said = {"sentence": " ".join(sentences), "sentences": sentences, "breakdown": None}
        return self.model_copy(update=said | changes)

    def then(self, *sentences: str, **changes: object) -> Self:
        breakdown = self.breakdown and self.breakdown.framed(after=sentences)
        return self.saying([*self.sentences, *sentences], breakdown=breakdown, **changes)
