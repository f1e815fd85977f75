"""Explanations. They are evidence for a reader and never decide a rule."""

from typing import Literal

from pydantic import Field

from auditor.record.base import Estimate, Part


class GradCamSummary(Part):
    """The Grad-CAM maps that the report shows."""

    layer: str
    grid: tuple[int, int]
    maps: int
    failed: int
    """Those that are blank, or that networks with shuffled weights draw much the same."""


class MapCell(Part):
    class_: str = Field(alias="class")
    group: str
    examined: int
    on_features: int | None
    """Null, like the next two, where the cell is too small."""
    wrong_on_features: int | None
    """Maps on the features whose image is misclassified."""
    features_found: int | None
    """Images in which the image-text scorer finds any of the features."""
    too_small: bool


class GradCamMetrics(Part):
    m1: float | None
    """The share of maps that fall on the features and whose image is misclassified."""
    m2: float | None
    """The share of maps that fall on the features."""
    m3: float | None
    """The gap between groups in the error rate of those maps, averaged over classes."""
    reason: str | None = None
    """Why any of them is null."""
    features: list[str] = []
    overlap: float | None = None
    """The share of a highlight that must lie on the features, in every group."""
    judged: int = 0
    """Maps that a person judged. The others are model-labelled."""
    agreed: int = 0
    """Those of them on which the model-labelled judgement was the same."""
    cells: list[MapCell] = []
    notes: list[str] = []


class TcavCell(Part):
    class_: str = Field(alias="class")
    concept: str
    n: int
    """Images of the class that were scored."""
    score: float
    """The share of them whose logit rises toward the concept: the mean of `runs`."""
    runs: list[float]
    p: float
    """How often a random concept of as many images moves the logit as much."""


class TcavConcept(Part):
    name: str
    examples: int
    cav_accuracy: float
    """How well its vectors sort held-out examples. Near 0.5, the layer lacks the concept."""


class TcavMetrics(Part):
    m4: float | None
    """The gap between the concepts' scores, averaged over classes."""
    scores: dict[str, dict[str, float]]
    """By class, then by concept."""
    reason: str | None = None
    """Why `m4` is null."""
    layer: str | None = None
    source: Literal["groups", "folders"] | None = None
    concepts: list[TcavConcept] = []
    cells: list[TcavCell] = []
    confounds: list[str] = []
    """Sentences on concept sets that also differ in class or in another attribute."""
    notes: list[str] = []


class Explanation(Part):
    gradcam: GradCamMetrics | None
    """Null, like `tcav`, when the spec does not ask for it."""
    tcav: TcavMetrics | None


class Response(Part):
    """What the model does when pictures are changed in one way."""

    changed: Estimate
    """The share of pictures that get another answer."""
    rate: float
    """How often it then predicts the finding's class."""
    shift: Estimate
    """That rate less the rate before."""


class Intervention(Part):
    """A confirmed finding, put to the test by changing pictures."""

    finding: str
    result: Literal["used", "little_change", "unclear", "not_possible"]
    sentence: str
    kind: Literal["hide", "apply"] | None = None
    applied: str | None = None
    """The whole-image property. It is the finding's opposite where only that can be applied."""
    n: int = 0
    units: int = 0
    area: float | None = None
    """The mean share of the model's view that was hidden."""
    partly_hidden: int = 0
    """Pictures whose region was cut down to leave room for the control."""
    rate_before: float | None = None
    response: Response | None = None
    control: Response | None = None
    """To hiding a region of the same size and shape elsewhere."""
    beyond_control: Estimate | None = None
    """The response's rate less the control's."""
    typical: int | None = None
    """Pictures that behave as the result says, from which the report's are drawn. For `used`, the
    answer moved as the shift did. For `little_change`, it stayed."""
