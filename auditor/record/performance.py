"""How often the model is right."""

from pydantic import Field

from auditor.record.base import Estimate, Part


class ClassPerformance(Part):
    class_: str = Field(alias="class")
    n: int
    units: int
    predicted: int
    recall: Estimate
    precision: Estimate


class ConfusionCell(Part):
    true: str
    predicted: str
    n: int


class Performance(Part):
    n: int
    accuracy: Estimate
    mean_recall: Estimate
    """Balanced accuracy, over the classes that have images."""
    mean_precision: Estimate
    worst_recall: Estimate | None = None
    """The lowest of the classes that have images. Its interval allows for their number."""
    worst_precision: Estimate | None = None
    """The same, over those of them that the model gave at least once."""
    classes: list[ClassPerformance]
    """Every class of the model, those without images too."""
    confusion: list[ConfusionCell]
    """Cells that are not empty."""


class Loss(Part):
    class_: str | None = Field(alias="class")
    """Null for images with no label."""
    group: str | None = None
    skipped: int
    overlapping: int
