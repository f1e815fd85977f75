"""An interval against a tolerance: the three-valued judgement that most checks share."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import astuple, dataclass, replace
from statistics import NormalDist
from typing import Any, Literal, Self

from auditor.policy.counting import IMAGES, Counting
from auditor.record.base import Estimate
from auditor.record.phrases import Unit, amount, counted, limit_text, names, number, roughly
from auditor.record.rules import SEVERITY, RuleResult, Status
from auditor.record.schema import Measurements
from auditor.spec.rules import ClassRule, MeasureRule, Rule

MATERIAL_SHARE = 0.1
"""Past this share of a class or a group, what is left out is more than a handful of mishaps."""

_CLOSEST = 0.01
"""No number of images settles a figure that sits on its limit, so plan as if it were this far."""
_DUST = 1e-9
_MOVE_WITH_A_THRESHOLD = (
    "accuracy", "recall", "precision", "specificity", "npv", "f1", "worst_group"
)  # fmt: skip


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

    def among(self, count: int) -> "Figure":
        """As one of several: widened as Bonferroni's bound would widen a normal interval."""
        wider = NormalDist().inv_cdf(0.025 / count) / NormalDist().inv_cdf(0.025)
        low, high = (self.value + wider * (end - self.value) for end in (self.low, self.high))
        return Figure(self.value, low, high)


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
    beyond: bool = False
    """The rule is open, and its estimate is on the wrong side of the limit."""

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
            in_each_group=isinstance(rule, MeasureRule) and rule.attribute is not None,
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
    movable: bool = False
    """Another decision threshold could bring the figure within it."""

    def __str__(self) -> str:
        return limit_text(self.at, self.unit)

    def room(self, value: float) -> float:
        """Return how far inside the limit a value is; negative when it is outside."""
        return value - self.at if self.kind == "min" else self.at - value

    def is_broken_by(self, value: float | None) -> bool:
        return value is not None and self.room(value) < -_DUST

    @property
    def remedy(self) -> str:
        if not self.movable:
            return "Improve the model and audit it again"
        return "Improve the model or move its threshold, and audit it again"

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


def floor(check: str, at: float, measurements: Measurements) -> Limit:
    """A minimum. A threshold applies where the model has one, or scores two classes."""
    model = measurements.model
    has_threshold = model.decision is not None or len(model.classes) == 2
    movable = has_threshold and not measurements.performance.hard_labels
    return Limit("min", at, movable=movable and check in _MOVE_WITH_A_THRESHOLD)


def is_beyond(result: RuleResult, rule: Rule | None) -> bool:
    """Whether a rule is open although its estimate is on the wrong side of its limit."""
    if result.status in ("pass", "fail") or result.limit is None:
        return False
    if rule is None or rule.check == "shortcuts":  # A large finding waits for a person.
        return False
    return Limit("min" if hasattr(rule, "min") else "max", result.limit).is_broken_by(result.value)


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
    skewed: bool = False,
    counting: Counting = IMAGES,
) -> Outcome:
    """Judge a figure. `parts` are the classes, with their images, of which it is the worst.

    A figure is `skewed` if chance alone makes it look worse, as it does a gap or the worst of many.
    `counting` says what `images` and the `parts` count, where that is not whole images.
    """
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
            f"{limit.remedy}, or have a reviewer record why this is accepted.",
        )
    across = f"The interval lies on both sides of the limit of {limit}."
    if status == "pass":
        if not obstacles:
            within = f"The whole interval is within the limit of {limit}."
            return Outcome(status, [measured, within], figure)
        outcome = Outcome("inconclusive", measured, figure)
    elif limit.is_broken_by(figure.value):
        step = (
            f"{limit.remedy}. The estimate is already beyond the limit: if it is right, more "
            "images can only turn this into a fail."
        )
        step += " On few images, chance alone makes such a figure look worse." * skewed
        outcome = Outcome(status, [measured, across], figure, step, beyond=True)
    else:
        more = roughly(_images_needed(limit, figure, images, parts))
        cases = counted(more, f"more {counting.noun}")
        step = f"Add about {cases} {of} and audit again.{counting.in_images(more)}"
        if abs(limit.room(figure.value)) < _CLOSEST:
            step += " The figure is so close to the limit that even these may not settle it."
        outcome = Outcome(status, [measured, across], figure, step, counting.images(more))
    if not obstacles:
        return outcome
    return _held(obstacles, outcome, at_worst(limit, figure))


def at_worst(limit: Limit, figure: Figure) -> Figure:
    """What is left out could be as bad as can be."""
    return replace(figure, low=0.0) if limit.kind == "min" else replace(figure, high=1.0)


def advised_by_any(worst: Outcome, outcomes: Iterable[Outcome]) -> Outcome:
    """Images that would settle one part of a rule do not help while another is beyond the limit."""
    beyond = next((outcome for outcome in outcomes if outcome.beyond), None)
    if beyond is None or worst.beyond or worst.status == "fail":
        return worst
    steps = [beyond.next_step, worst.next_step if worst.status == "not_assessed" else None]
    return replace(worst, next_step=" ".join(filter(None, steps)), more_images=None, beyond=True)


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
    sentence = f"The audit has no {measurements.performance.case} of {names(unseen, last='or')}"
    step = f"Add images of {names(unseen)}"
    if rule.class_ is not None:
        return [Obstacle("not_assessed", f"{sentence}.", f"{step}.")], []
    if rule.over == "mean" or not measurements.policy.require_all_classes:
        return [], [f"{sentence}, which this result does not cover."]
    step += ", or limit the policy to the classes with images (require_all_classes: false)."
    return [Obstacle("not_assessed", f"{sentence}, so the worst class is not known.", step)], []


def unsettled_parts(limit: Limit, figures: Mapping[str, Figure | None]) -> list[str]:
    """Return the classes or groups that need more images to pass a rule, the worst first."""
    rooms = {n: limit.room(f.value) for n, f in figures.items() if f and limit.status(f) != "pass"}
    return sorted(rooms, key=rooms.__getitem__)


def _images_needed(
    limit: Limit, figure: Figure, images: int, parts: Iterable[tuple[Figure | None, int]]
) -> float:
    unsettled = [(part, n) for part, n in parts if part and limit.status(part) != "pass"]
    if not unsettled:
        return limit.images_to_settle(figure, images)
    return sum(limit.images_to_settle(part, n) for part, n in unsettled)


def _held(obstacles: Sequence[Obstacle], outcome: Outcome, figure: Figure | None = None) -> Outcome:
    statuses: list[Status] = [obstacle.status for obstacle in obstacles] or ["not_assessed"]
    steps: list[str | None] = [obstacle.next_step for obstacle in obstacles]
    steps.insert(0 if outcome.beyond else len(steps), outcome.next_step)
    more = (outcome.more_images or 0) + sum(obstacle.more_images or 0 for obstacle in obstacles)
    return Outcome(
        max(statuses, key=SEVERITY.__getitem__),
        sentences_of([outcome, *obstacles]),
        figure,
        " ".join(step for step in steps if step) or None,
        roughly(more) if more and not outcome.beyond else None,
        beyond=outcome.beyond,
    )
