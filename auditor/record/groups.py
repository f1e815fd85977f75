"""How the model does for each group."""

from typing import Literal

from pydantic import Field

from auditor.record.base import Estimate, Part
from auditor.record.performance import Loss, Measures

Metric = Literal["gap", "worst_group", "equalized_odds", "demographic_parity", "four_fifths"]

CROSS = " \N{MULTIPLICATION SIGN} "
"""Joins the names in an intersection."""
NO_VALUE = "(no value)"
"""The group of the images with no value, where there are enough of them to judge."""
COVERS = "Withheld, so that nobody can work out a very small group's result from the totals."


def has_no_value(group: str) -> bool:
    return NO_VALUE in group.split(CROSS)


class CellMeasures(Measures):
    """A class against the others, among one group's images."""

    precision: Estimate
    predicted: int | None = None
    """The group's images that were given the class."""
    confidence_error: Estimate | None = None
    """Of those images. Only where a rule names the attribute, and with three or more classes."""


class Cell(Part):
    class_: str = Field(alias="class")
    group: str
    n: int
    units: int
    recall: float | None
    low: float | None
    high: float | None
    too_small: bool
    """Too small to judge, and small enough to identify people. Gaps leave it out."""
    reason: str | None = None
    measures: CellMeasures | None = None
    """Null where the cell or the rest of its group is too small to judge, for a corrected probe,
    where the group's accuracy is withheld, and past 12 classes unless a rule names the attribute.
    """
    covers: bool = False
    """Its result is withheld, or that of a tiny cell would follow from the totals."""


class GroupSummary(Part):
    name: str
    n: int
    units: int
    accuracy: Estimate
    too_small: bool
    covers: bool = False
    """Its accuracy is withheld, or that of a tiny cell would follow from it."""
    confidence_error: Estimate | None = None
    """Only where a rule names the attribute, with three or more classes, and unless withheld."""


class ClassGroups(Part):
    """One class's comparisons between groups."""

    class_: str = Field(alias="class")
    gap: Estimate
    worst_group: Estimate
    equalized_odds: Estimate
    demographic_parity: Estimate
    four_fifths: Estimate | None
    partial: dict[Metric, Estimate] = {}
    """For a null figure: the same among the groups that can be judged. It can only fail a rule."""


class Attribute(Part):
    name: str
    source: Literal["labelled", "model-labelled", "corrected"]
    crosses: list[str] = []
    """For an intersection, the attributes that it crosses."""
    not_assessed: str | None = None
    """Why, when a probe cannot tell its groups apart on these images."""
    of_objects: bool = False
    """It is not assessed because it is the true objects' own, and these cases are a model's boxes.
    """
    boxes_withheld: bool = False
    """It is not assessed because a detector's boxes would give a tiny group's result away."""
    missing: int
    """Images with no value. They are in no figure here, unless `groups` has `(no value)`."""
    losses: list[Loss] = []
    """The skipped and the overlapping images, by class and group."""
    checked: int = 0
    """Labels that a person checked, for a corrected probe."""
    agreement: Estimate | None = None
    """The share of those that the probe had right."""
    gap: Estimate
    """The mean over classes of the largest difference in recall between groups."""
    worst_gap: Estimate
    worst_group: Estimate
    """The lowest recall of any class and group."""
    equalized_odds: Estimate
    demographic_parity: Estimate
    four_fifths: Estimate | None
    means: dict[Metric, Estimate] = {}
    """The mean over classes of each figure but the gap, whose mean is `gap`."""
    partial: dict[Metric, Estimate] = {}
    """For a null worst-class figure: the same over what can be judged. It can only fail a rule."""
    min_size: int = 10
    """A group needs this many units in a class to be judged there."""
    groups: list[GroupSummary]
    classes: list[ClassGroups]
    cells: list[Cell]
    notes: list[str] = []
    """Plain sentences for the summary, such as which groups the gap leaves out."""
