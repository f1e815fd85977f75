"""This model against the one in `previous`, on the same images. It outlasts both annexes."""

from typing import get_args

from pydantic import Field

from auditor.record.base import Estimate, Part
from auditor.record.groups import Metric
from auditor.record.performance import Case
from auditor.record.phrases import counted

BETWEEN_GROUPS: tuple[str, ...] = get_args(Metric)
OF_ALL_IMAGES = ("accuracy", "confidence")


class ChangedAnswers(Part):
    class_: str = Field(alias="class")
    n: int
    mended: int
    broken: int


class Change(Part):
    measure: str
    """The `check` of the rule that judges it, or `confidence` for that in the chosen class."""
    class_: str | None = Field(default=None, alias="class")
    """Null for all images or, with `mean`, for the mean over classes."""
    mean: bool = False
    attribute: str | None = None
    """A comparison of its groups, or else the group that worsened most. Tiny ones are left out."""
    worsening: Estimate
    """Its interval allows for the worst that the removed images could hide."""


class PairedImages(Part):
    """Two detectors' boxes differ, so their precision, F1 and AP are compared by image."""

    paired: int
    added: int
    removed: int
    relabelled: int
    """Pictures whose true boxes of any class have changed. They count as removed and as added."""
    false_boxes: tuple[int, int]
    """Of this class in the paired images, before and now."""


class Pairing(Part):
    case: Case = "image"
    """What it counts."""
    paired: int
    added: int
    removed: int
    """Images of the earlier audit that are gone, or have another label or group."""
    classes: list[ChangedAnswers]
    changes: list[Change]
    """Of accuracy and recall, and of every measure that a rule compares."""
    images: PairedImages | None = None

    @property
    def has_added(self) -> bool:
        return bool(self.added or (self.images and self.images.added))

    @property
    def is_unchanged(self) -> bool:
        same_boxes = not self.images or len({*self.images.false_boxes}) == 1
        answers = any(own.mended or own.broken for own in self.classes)
        return same_boxes and not (answers or self.added or self.removed)

    @property
    def summary(self) -> list[str]:
        mended, broken = (
            sum(getattr(c, key) for c in self.classes) for key in ("mended", "broken")
        )
        said = [
            f"Of the {counted(self.paired, self.case)} that both audits have, the new model fixes "
            f"{counted(mended, 'mistake')} and makes {counted(broken, 'new mistake')}."
        ]
        if self.images:
            before, now = self.images.false_boxes
            said.append(
                f"In {counted(self.images.paired, 'shared image')}, it draws "
                f"{counted(now, 'false box')} where the earlier model drew {before:,}."
            )
        if self.added:
            said.append(f"The comparison leaves out {counted(self.added, f'new {self.case}')}.")
        if self.removed:
            said.append(
                f"The earlier audit had {counted(self.removed, f'more {self.case}')}, now gone or "
                "with another label or group. The intervals allow for the worst result that the "
                "new model could have had there."
            )
        return said

    def worsening(
        self, measure: str, class_: str | None, attribute: str | None = None, *, mean: bool = False
    ) -> Estimate | None:
        place = measure, class_, attribute, mean
        same = (c for c in self.changes if (c.measure, c.class_, c.attribute, c.mean) == place)
        return next((change.worsening for change in same), None)


class Growth(Part):
    """Of an effect, since the model in `previous`."""

    before: float
    """That model's effect on the same two sets of images."""
    change: Estimate
    significant: bool
    smoothed: float | None = None
    """The largest change in smoothed answers. None unless both models give graded scores."""
