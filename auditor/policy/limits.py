"""An interval against a tolerance: the three-valued judgement that most checks share."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import astuple, dataclass, replace
from typing import Any, Literal, Self

from auditor.record.base import Estimate
from auditor.record.phrases import Unit, amount, counted, limit_text, names, number, roughly
from auditor.record.rules import SEVERITY, RuleResult, Status
from auditor.record.schema import Measurements
from auditor.spec.rules import ClassRule, Rule

MATERIAL_SHARE = 0.1
"""Past this share of a class or a group, what is left out is more than a handful of mishaps."""

_CLOSEST = 0.01
"""No number of images settles a figure that sits on its limit, so plan as if it were this far."""


@dataclass(frozen=True)
class Figure:
    """An estimate that is defined."""

    value: float
    low: float
    high: float

    @classmethod
    def of(cls, estimate: Estimate | RuleResult | None) -> "Figure | None":
        if estimate is None or estimate.value is None:
            return None
        if estimate.low is None or estimate.high is None:
            return cls(estimate.value, min(estimate.value, 0.0), 1.0)
        return cls(estimate.value, estimate.low, estimate.high)

    @classmethod
    def joined(cls, figures: Iterable["Figure"], join: Callable[..., float]) -> "Figure | None":
        """The values are joined, and so is each end."""
        columns = list(zip(*map(astuple, figures), strict=True))
        return cls(*map(join, columns)) if columns else None


@dataclass(frozen=True)
class _Account:
    status: Status
    text: str | list[str]
    """One statement, or several with the main one first."""

    @property
    def sentences(self) -> list[str]:
        return [self.text] if isinstance(self.text, str) else self.text


@dataclass(frozen=True)
class Outcome(_Account):
    """What a check found, before it is labelled with its rule."""

    figure: Figure | None = None
    next_step: str | None = None
    more_images: int | None = None
    model_labelled: bool = False
    findings: Sequence[str] = ()

    def gravity(self) -> tuple[int, float]:
        """Under an upper limit, the larger this is, the worse."""
        return SEVERITY[self.status], self.figure.value if self.figure else 0

    def then(self, *sentences: str, **changes: Any) -> Self:
        return replace(self, text=[*self.sentences, *sentences], **changes)

    def result(self, rule: Rule | str, *, demand: str, limit: float | None = None) -> RuleResult:
        """A check that every policy gets has only a name."""
        return RuleResult(
            id=rule if isinstance(rule, str) else rule.id,
            check=rule if isinstance(rule, str) else rule.check,
            status=self.status,
            value=self.figure.value if self.figure else None,
            low=self.figure.low if self.figure else None,
            high=self.figure.high if self.figure else None,
            limit=limit,
            demand=demand,
            sentence=" ".join(self.sentences),
            sentences=self.sentences,
            next_step=self.next_step,
            more_images=self.more_images,
            model_labelled=self.model_labelled,
            findings=list(self.findings),
        )


@dataclass(frozen=True)
class Obstacle(_Account):
    """Something that a figure leaves out. The rule can still fail, but cannot pass."""

    status: Literal["inconclusive", "not_assessed"]
    next_step: str
    more_images: int | None = None


@dataclass(frozen=True)
class Limit:
    kind: Literal["min", "max"]
    at: float
    unit: Unit = "percent"

    def __str__(self) -> str:
        return limit_text(self.at, self.unit)

    def room(self, value: float) -> float:
        """Return how far inside the limit a value is; negative when it is outside."""
        return value - self.at if self.kind == "min" else self.at - value

    def status(self, figure: Figure) -> Status:
        rooms = self.room(figure.low), self.room(figure.high)
        return "pass" if min(rooms) >= 0 else "fail" if max(rooms) < 0 else "inconclusive"

    def describe(self, figure: Figure) -> str:
        value, high = (amount(n, self.unit, beside=self.at) for n in (figure.value, figure.high))
        low = number(figure.low, self.unit, beside=self.at) + "%" * (self.unit == "percent")
        return f"{value} (95% interval {low} to {high})"

    def images_to_settle(self, figure: Figure, images: int) -> float:
        """Return how many more images would shrink the interval clear of the limit."""
        reach = figure.high - figure.value if self.at > figure.value else figure.value - figure.low
        room = max(abs(self.room(figure.value)), _CLOSEST)
        if self.kind == "min" and figure.value in (0, 1) and max(reach, room) < 1:
            times = math.log1p(-reach) / math.log1p(-room)  # all hits or all misses: a faster law
        else:
            times = (reach / room) ** 2
        return images * max(times - 1, 0.1)


def sentences_of(accounts: Iterable[_Account | RuleResult]) -> list[str]:
    return [sentence for account in accounts for sentence in account.sentences]


def against(
    limit: Limit,
    figure: Figure | None,
    *,
    subject: str,
    images: int,
    parts: Iterable[tuple[Figure | None, int]] = (),
    obstacles: Sequence[Obstacle] = (),
    of: str = "like these",
) -> Outcome:
    """Judge a figure. `parts` are the classes, with their images, of which it is the worst."""
    if figure is None:
        return _held(obstacles, Outcome("inconclusive", f"{subject} cannot be computed."))
    status = limit.status(figure)
    measured = f"{subject} is {limit.describe(figure)}."
    if status == "fail":
        side = "below" if limit.kind == "min" else "above"
        return Outcome(
            status,
            [measured, f"The whole interval is {side} the limit of {limit}."],
            figure,
            "Improve the model and audit it again, or have a reviewer record why this is accepted.",
        )
    if status == "pass":
        if not obstacles:
            within = f"The whole interval is within the limit of {limit}."
            return Outcome(status, [measured, within], figure)
        outcome = Outcome("inconclusive", measured, figure)
    else:
        more = roughly(_images_needed(limit, figure, images, parts))
        step = f"Add about {counted(more, 'more image')} {of} and audit again."
        if abs(limit.room(figure.value)) < _CLOSEST:
            step += " The figure is so close to the limit that even these may not settle it."
        across = f"The interval lies on both sides of the limit of {limit}."
        outcome = Outcome(status, [measured, across], figure, step, more)
    if not obstacles:
        return outcome
    # What is left out could be as bad as can be.
    low, high = (0.0, figure.high) if limit.kind == "min" else (figure.low, 1.0)
    return _held(obstacles, outcome, Figure(figure.value, low, high))


def why_not_run(analysis: str, measurements: Measurements) -> list[str]:
    return [a.reason for a in measurements.analyses if a.name == analysis and a.reason]


def unknown_class(rule: ClassRule, measurements: Measurements) -> Outcome | None:
    known = [row.class_ for row in measurements.performance.classes]
    if rule.class_ is None or rule.class_ in known:
        return None
    return Outcome(
        "not_assessed",
        f"The model has no class {names([rule.class_])}.",
        next_step=f"Name one of its classes in the policy: {names(known, most=10, last='or')}.",
    )


def unseen_classes(rule: ClassRule, measurements: Measurements) -> tuple[list[Obstacle], list[str]]:
    """Return what classes without images mean for a rule: an obstacle, or a remark to append."""
    unseen = [
        row.class_
        for row in measurements.performance.classes
        if not row.n and rule.class_ in (None, row.class_)
    ]
    if not unseen:
        return [], []
    sentence = f"The audit has no image of {names(unseen, last='or')}"
    step = f"Add images of {names(unseen)}"
    if rule.class_ is not None:
        return [Obstacle("not_assessed", f"{sentence}.", f"{step}.")], []
    if rule.over == "mean" or not measurements.policy.require_all_classes:
        return [], [f"{sentence}, which this result does not cover."]
    step += ", or limit the policy to the classes with images (require_all_classes: false)."
    return [Obstacle("not_assessed", f"{sentence}, so the worst class is not known.", step)], []


def unsettled_classes(
    limit: Limit, worst: Figure | None, figures: Mapping[str, Figure | None]
) -> list[str]:
    """Return the classes whose images would settle a rule: all to pass it, or one to fail it."""
    rooms = {n: limit.room(f.value) for n, f in figures.items() if f and limit.status(f) != "pass"}
    ranked = sorted(rooms, key=rooms.__getitem__)
    return ranked[:1] if worst and limit.room(worst.value) < 0 else ranked


def _images_needed(
    limit: Limit, figure: Figure, images: int, parts: Iterable[tuple[Figure | None, int]]
) -> float:
    unsettled = [(part, n) for part, n in parts if part and limit.status(part) != "pass"]
    if not unsettled:
        return limit.images_to_settle(figure, images)
    if limit.room(figure.value) >= 0:  # to pass, every class must be settled
        return sum(limit.images_to_settle(part, n) for part, n in unsettled)
    return limit.images_to_settle(figure, min(unsettled, key=lambda p: limit.room(p[0].value))[1])


def _held(obstacles: Sequence[Obstacle], outcome: Outcome, figure: Figure | None = None) -> Outcome:
    statuses: list[Status] = [obstacle.status for obstacle in obstacles] or ["not_assessed"]
    steps = [*(obstacle.next_step for obstacle in obstacles), outcome.next_step]
    more = (outcome.more_images or 0) + sum(obstacle.more_images or 0 for obstacle in obstacles)
    return Outcome(
        max(statuses, key=SEVERITY.__getitem__),
        sentences_of([outcome, *obstacles]),
        figure,
        " ".join(step for step in steps if step) or None,
        roughly(more) if more else None,
    )
