"""How often the model is right."""

from typing import Literal, get_args

from pydantic import Field

from auditor.record.base import Estimate, Part
from auditor.record.phrases import Unit

Case = Literal["image", "object", "box"]
"""What a problem counts. Objects and a detector's boxes are one-sided: each should get the second
of two answers, found or right, and the first answer is the model's failure."""
FEWEST_IMAGES = 20
"""A one-sided problem needs cases in so many independent images to be searched, or to pass."""
FEWEST_FOR_A_CURVE = 20
"""Objects that a detector's class needs for its figures at other thresholds."""
BoxError = Literal["missed", "wrong_class", "badly_placed", "duplicate", "background"]
BOX_ERRORS: tuple[BoxError, ...] = get_args(BoxError)
Measure = Literal["specificity", "npv", "f1", "auc", "calibration_error"]
MEASURES: tuple[Measure, ...] = get_args(Measure)


def has_too_few(case: Case, units: int) -> bool:
    """Whether a problem with cases in so many independent images is too small to search or pass."""
    return case != "image" and units < FEWEST_IMAGES


NAMES = {
    "specificity": "specificity",
    "npv": "negative predictive value",
    "f1": "F1",
    "auc": "AUC",
    "calibration_error": "calibration error",
}


class Measures(Part):
    """One class against all the others. Null in records from before these were measured."""

    specificity: Estimate | None = None
    npv: Estimate | None = None
    """Negative predictive value. Like precision and F1, it rests on the class's prevalence."""
    f1: Estimate | None = None
    auc: Estimate | None = None
    """The area under the ROC curve of the class's probability."""
    calibration_error: Estimate | None = None
    """The expected calibration error of that probability, in ten bins of equal width."""

    def measured(self) -> list[tuple[str, Estimate, Unit]]:
        """Return those that were measured, each with its name in words and its unit."""
        return [
            (name, estimate, "points" if measure == "calibration_error" else "percent")
            for measure, name in NAMES.items()
            if (estimate := getattr(self, measure))
        ]


class InUse(Part):
    """Predictive values where the class is as common as the spec's `data.prevalence` says."""

    prevalence: float
    ppv: Estimate
    npv: Estimate


class ErrorCount(Part):
    n: int
    per_image: Estimate


class BoxPoint(Part):
    """A detector's results for one class, if its boxes shipped from another score."""

    threshold: float
    recall: Estimate
    precision: Estimate
    false_boxes: Estimate
    """For each image."""


class BoxFigures(Part):
    """A detector's errors for one class, at its threshold."""

    threshold: float
    images: int
    false_boxes: ErrorCount
    errors: dict[BoxError, ErrorCount]
    """`missed` are objects. The others are the false boxes, by kind."""
    curve: list[tuple[float, float]]
    """Recall and the best precision from there on, over all thresholds. Empty with few objects."""
    other_thresholds: list[BoxPoint] = []
    """Likewise empty. None is below the lowest score, where the model's boxes may have been cut."""


class ClassPerformance(Measures):
    class_: str = Field(alias="class")
    n: int
    units: int
    predicted: int
    recall: Estimate
    """Also called sensitivity."""
    precision: Estimate
    """Also called positive predictive value."""
    confidence_error: Estimate | None = None
    """As `Performance.confidence_error`, on the images that were given this class."""
    in_use: InUse | None = None
    average_precision: Estimate | None = None
    """For a detector: COCO's AP, over overlaps from 0.5 to 0.95."""
    boxes: BoxFigures | None = None

    def has_cases_for(self, measure: str) -> bool:
        """A detector's false boxes count even where their class has no object."""
        return bool(self.n or (self.boxes and self.predicted and measure in ("precision", "f1")))


class ReliabilityBin(Part):
    up_to: float
    """The highest probability that it holds."""
    n: int
    probability: float | None
    """The mean that the model gave. Null, like `observed`, in a bin that is too small to judge."""
    observed: Estimate | None
    """The share of its images that are of the class."""


class ClassCurves(Part):
    class_: str = Field(alias="class")
    roc: list[tuple[float, float]]
    """False alarm rate and sensitivity, in steps of several images."""
    reliability: list[ReliabilityBin]
    """Bins that are not empty."""


class OperatingPoint(Part):
    """The results if a class were given whenever its probability reaches a threshold."""

    class_: str = Field(alias="class")
    threshold: float
    shipped: bool
    sensitivity: Estimate
    specificity: Estimate
    ppv: Estimate
    npv: Estimate
    in_use: InUse | None = None


class ConfusionCell(Part):
    true: str
    predicted: str
    n: int


class Performance(Part):
    case: Case = "image"
    n: int
    accuracy: Estimate
    mean_recall: Estimate
    """Balanced accuracy, over the classes that have images."""
    mean_precision: Estimate
    worst_recall: Estimate | None = None
    """The lowest of the classes that have images. Its interval allows for their number."""
    worst_precision: Estimate | None = None
    """The same, over those of them that the model gave at least once."""
    confidence_error: Estimate | None = None
    """The calibration error of the chosen class's probability against how often it is right. Null
    with two classes, whose own `calibration_error` covers it, and with hard labels."""
    means: Measures = Measures()
    """Over the classes that have images."""
    worst: Measures = Measures()
    """Of those classes where the figure is defined."""
    classes: list[ClassPerformance]
    """Every class of the model, those without images too. In a one-sided problem, the true one."""
    confusion: list[ConfusionCell]
    """Cells that are not empty."""
    curves: list[ClassCurves] = []
    """For up to 12 classes that are large enough to judge."""
    operating_points: list[OperatingPoint] | None = None
    """At the steps of `curves` and at the shipped threshold. Null in a recount, with hard labels,
    over several labels, and in records from before these were measured."""
    hard_labels: bool = False
    """The model gives no scores, so there is no AUC and no calibration error."""

    def confidence_error_of(self, class_: str | None) -> Estimate | None:
        """Return that of one answer, or with None that of all."""
        if class_ is None:
            return self.confidence_error
        return next((row.confidence_error for row in self.classes if row.class_ == class_), None)

    def over_classes(self, over: Literal["worst", "mean"], field: str) -> Estimate | None:
        """Return the worst or the mean of a field of `classes`."""
        found: Estimate | None
        if len(self.classes) == 1:
            found = getattr(self.classes[0], field)
        elif field in MEASURES:
            found = getattr(self.means if over == "mean" else self.worst, field)
        else:
            found = getattr(self, f"{over}_{field}", None)
        return found


class Loss(Part):
    class_: str | None = Field(alias="class")
    """Null for images with no label."""
    group: str | None = None
    skipped: int
    overlapping: int
