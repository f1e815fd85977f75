"""How each class's recall holds up when its pictures are changed."""

from pydantic import Field

from auditor.record.base import Estimate, Part


class Fall(Part):
    """The same pictures, before and after a change."""

    n: int
    units: int
    recall_before: float
    recall_after: float
    fall: Estimate
    changed: Estimate
    """The share of the answers that change."""


class GroupFall(Fall):
    attribute: str
    group: str
    model_labelled: bool


class Trial(Fall):
    """One change at one strength."""

    change: str
    way: str
    """Such as `darker`, for a change that is made in several ways. Otherwise it is empty."""
    strength: float
    done: str
    """Completes "The images are ..."."""
    standard: bool
    """False for a strength that only a rule states."""
    altered: int
    """Pictures whose pixels it changed. Colour leaves grey ones as they are."""
    sampled: int | None = None
    """Pictures that it was tried on. The figures are of the altered ones among them. If it altered
    none, `n` and the recalls are of them all, and `fall` is undefined.
    Null: the figures are of all that it was tried on, altered or not."""
    out_of_sight: int = 0
    """For a detector, the counts are of objects. Over half of each of these was moved out of the
    picture or covered, so they are not among the `altered`."""
    at_least: float
    """The fall's lower bound, allowing for the number of trials and classes."""
    groups: list[GroupFall]
    """Those with enough altered pictures to judge."""

    @property
    def has_fall(self) -> bool:
        return self.fall.value is not None

    @property
    def title(self) -> str:
        return f"{self.change} ({self.way})" if self.way else self.change


class SmallGroup(Part):
    attribute: str
    group: str
    n: int


class ClassRobustness(Part):
    class_: str = Field(alias="class")
    available: int
    """The class's images that the sample was drawn from."""
    trials: list[Trial]
    """By change and way, each from the mildest to the strongest."""
    too_small: list[SmallGroup]
    """Too small to judge, and small enough to identify people, so they have no figures."""


def pictures_key(change: str, way: str) -> str:
    """Where `Evidence.robustness` has a change's pictures."""
    return f"change {change} {way}".rstrip()


def trial_key(change: str, way: str, strength: float) -> str:
    """Where the annex's cases have the answers after a change."""
    return f"{pictures_key(change, way)} at {strength:g}"
