"""An interval against a tolerance: the three-valued judgement that most checks share."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import astuple, dataclass, replace
from statistics import NormalDist
from typing import Any, Literal, Self

from auditor.policy.counting import IMAGES, Counting
from auditor.policy.steps import ADD_OR_LEAVE_OUT, ASK
from auditor.record.base import Estimate
from auditor.record.phrases import Unit, amount, limit_text, names, number, roughly
from auditor.record.rules import SEVERITY, Breakdown, RuleResult, Status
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
    breakdown: Breakdown | None = None

    def gravity(self) -> tuple[int, float]:
        """Under an upper limit, the larger this is, the worse."""
        return SEVERITY[self.status], self.figure.value if self.figure else 0

    def then(self, *sentences: str, **changes: Any) -> Self:
        changes.setdefault("breakdown", self.breakdown and self.breakdown.framed(after=sentences))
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
            breakdown=self.breakdown,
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
    how_many: str = ""
    """The sentence with the step's number of images, which `joined_steps` may leave out."""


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
        threshold = " or move its decision threshold" * self.movable
        return f"{ASK} improve the model{threshold}, and run the audit again."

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


def joined_steps(obstacles: Iterable[Obstacle], *, has_number: bool = False) -> str:
    """A step gives one number of images: the largest, or none if the rest of it `has_number`."""
    obstacles = list(obstacles)
    with_number = [] if has_number else [one for one in obstacles if one.how_many]
    largest = max(with_number, key=lambda one: one.more_images or 0, default=None)
    steps = (f"{o.next_step} {o.how_many}" if o is largest else o.next_step for o in obstacles)
    return " ".join(dict.fromkeys(filter(None, steps)))


def against(
    limit: Limit,
    figure: Figure | None,
    *,
    subject: str,
    images: int,
    parts: Iterable[tuple[Figure | None, int]] = (),
    obstacles: Sequence[Obstacle] = (),
    of: str = "",
    skewed: bool = False,
    counting: Counting = IMAGES,
) -> Outcome:
    """Judge a figure. `parts` are the classes, with their images, of which it is the worst.

    A figure is `skewed` if chance alone makes it look worse, as it does a gap or the worst of many.
    `counting` says what `images` and the `parts` count, where that is not whole images.
    `of` says which cases are wanted, as in "of “cat”".
    """
    if figure is None:
        return _held(obstacles, Outcome("inconclusive", f"{subject} cannot be calculated."))
    status = limit.status(figure)
    measured = f"{subject} is {limit.describe(figure)}."
    bound = f"{'minimum' if limit.kind == 'min' else 'limit'} of {limit}"
    if status == "fail":
        side = "below" if limit.kind == "min" else "above"
        return Outcome(
            status,
            [measured, f"The whole interval is {side} the policy's {bound}."],
            figure,
            f"{limit.remedy} Until then, it can be released only if a reviewer accepts the risk.",
        )
    across = f"The true figure could be on either side of the policy's {bound}."
    if status == "pass":
        if not obstacles:
            within = f"The whole interval meets the policy's {bound}."
            return Outcome(status, [measured, within], figure)
        outcome = Outcome("inconclusive", measured, figure)
    elif limit.is_broken_by(figure.value):
        step = (
            f"{limit.remedy} The measured figure already misses the limit. If that figure is "
            "right, more images can only turn this result into a fail."
        )
        step += " With few images, chance alone can make a figure of this kind look worse." * skewed
        outcome = Outcome(status, [measured, across], figure, step, beyond=True)
    else:
        more = roughly(_images_needed(limit, figure, images, parts))
        step = f"{ASK} add {counting.more(more, of)}, and run the audit again."
        if abs(limit.room(figure.value)) < _CLOSEST:
            step += " The figure is so close to the limit that even these may not be enough."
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
        f"The rule is about {names([rule.class_])}, but the model has no class of that name.",
        next_step=f"{ASK} name one of the model's classes in the policy: "
        f"{names(known, most=10, last='or')}.",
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
    if rule.class_ is not None:
        return [
            Obstacle("not_assessed", f"{sentence}.", f"{ASK} add images of {names(unseen)}.")
        ], []
    if rule.over == "mean" or not measurements.policy.require_all_classes:
        return [], [f"{sentence}, which this result does not cover."]
    sentence += ", so it cannot show that every class meets the rule."
    return [Obstacle("not_assessed", sentence, ADD_OR_LEAVE_OUT)], []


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
    steps: list[str | None] = [joined_steps(obstacles, has_number=bool(outcome.more_images))]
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
