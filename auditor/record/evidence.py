"""evidence/index.json: the annex's pictures, with their captions and names."""

from typing import Literal, NamedTuple

from pydantic import Field

from auditor.record.base import Part
from auditor.record.performance import BoxError, Case
from auditor.record.stand_ins import PrivateValues


class Picture(Part):
    file: str
    """A JPEG thumbnail in evidence/, under an opaque name."""
    name: str
    """The image as the user's folder or table names it."""
    label: str
    predicted: str
    confidence: float | None
    """Null where the case is no whole image."""
    case: Case = "image"
    """Of an object or a box, `predicted` is `label` unless it was missed or is false."""
    caption: str | None = None
    maps: dict[str, str] = {}
    """The same picture under a map, by kind: `bias`, `concept` or `gradcam`."""
    gradcam_passed: bool | None = None
    """Whether its `gradcam` map passed the weight-randomization check. Null: not checked."""


Role = BoxError | Literal["found", "right", "ignored"]
"""`missed`, `found` and `ignored` are true boxes. The others are the model's."""
SceneSet = BoxError | Literal["worst"]


class MarkStyle(NamedTuple):
    colour: str
    dashed: bool = False
    letter: str = ""


MARK_STYLES: dict[Role, MarkStyle] = {
    "found": MarkStyle("#ffffff"),
    "right": MarkStyle("#56c4ff", dashed=True),
    "ignored": MarkStyle("#8c8c8c"),
    "missed": MarkStyle("#ffe600", letter="M"),
    "wrong_class": MarkStyle("#ff7a59", dashed=True, letter="C"),
    "badly_placed": MarkStyle("#ff7a59", dashed=True, letter="P"),
    "duplicate": MarkStyle("#ff7a59", dashed=True, letter="D"),
    "background": MarkStyle("#ff7a59", dashed=True, letter="B"),
}
"""For the pictures and for the report's legend. Stored pictures depend on it."""


class Mark(Part):
    role: Role
    class_: str = Field(alias="class")
    bounds: tuple[float, float, float, float]
    """Left, top, width and height, as shares of the picture's."""
    score: float | None


class MarkedImage(Part):
    file: str
    name: str
    marks: list[Mark]
    """Those drawn. Where the picture is of one error, that is the first. Empty if it is hidden."""


class ClassEvidence(Part):
    correct: list[Picture]
    misclassified: list[Picture]
    """Images of other classes that the model took for this one."""
    heatmap_limit: float | None = None
    """The bias maps' colour scale runs from minus to plus this cosine similarity."""


class FindingEvidence(Part):
    with_concept: list[Picture]
    without_concept: list[Picture]
    more_with: list[Picture] = []
    more_without: list[Picture] = []
    """Shown on request, and without maps."""
    clearest: bool = False
    """They are each side's clearest images. A `concept` map may be on either side."""
    paired: bool = False
    """In annexes of 0.2.0 they are typical images instead, matched picture by picture."""
    placeless: bool = False
    """A map was sought, and no one place stands out."""


class ProbeEvidence(Part):
    groups: dict[str, list[Picture]]
    """A few random pictures of each model-labelled group."""
    to_check: list[Picture]
    """A random sample of the audit's images, whose groups a reviewer can check."""


class ToJudge(Part):
    """Grad-CAM maps for a reviewer to judge: does each fall on one of these features?"""

    features: list[str]
    pictures: list[Picture]
    """Each has a `gradcam` map."""


class Altered(Part):
    file: str
    predicted: str


class BeforeAndAfter(Part):
    before: Picture
    after: Altered
    control: Altered | None


class LeftOut(Part):
    name: str
    split: str
    """`audit` or `train`."""
    reason: str


class NearCopy(Part):
    name: str
    training_name: str
    files: tuple[str, str] | None = None
    """Thumbnails of both, for a sample that runs from the closest pair to the least close."""


class Noted(Part):
    """An audit or training image that the data section points to."""

    name: str
    split: str
    label: str
    suggested: str | None = None
    """The class that the scorer would give it."""
    file: str | None = None
    """A thumbnail, for the first few."""


class DataEvidence(Part):
    """Each list starts with the plainest case."""

    wrong_labels: list[Noted] = []
    odd_images: list[Noted] = []
    training_conflicts: list[Noted] = []
    """Training files whose identical copy has another label."""
    patterns: dict[str, tuple[list[Noted], list[Noted]]] = {}
    """By concept: images with it, and without."""


class ChangedImage(Part):
    """The model of `previous` answered it rightly and this one does not, or the other way round."""

    name: str
    label: str
    before: str
    now: str
    mended: bool


class Evidence(Part):
    classes: dict[str, ClassEvidence] = {}
    findings: dict[str, FindingEvidence] = {}
    """By finding id."""
    probes: dict[str, ProbeEvidence] = {}
    to_judge: dict[str, ToJudge] = {}
    """By attribute."""
    groups: dict[str, dict[str, list[Picture]]] = {}
    """By attribute and group: a few pictures with their Grad-CAM maps."""
    interventions: dict[str, list[BeforeAndAfter]] = {}
    """By finding id."""
    data_quality: DataEvidence = DataEvidence()
    robustness: dict[str, list[BeforeAndAfter]] = {}
    """By change: one picture at each strength."""
    left_out: list[LeftOut] = []
    conflicts: list[LeftOut] = []
    """Audit images whose identical copy has another label. They stay in the figures."""
    near_copies: list[NearCopy] = []
    """Audit images that are nearly a training image, the closest pair first."""
    changed: list[ChangedImage] = []
    scenes: dict[SceneSet, list[MarkedImage]] = {}
    """A detector's images with most errors, and examples of each kind of error."""
    values: PrivateValues = {}
    """By column: what each stand-in in the record stands for."""
    labels: dict[str, "Evidence"] = {}
    """For a multi-label model: what belongs to one label, and to no class or finding."""

    def of_label(self, label: str) -> "Evidence":
        own = {name: part for name, part in self.labels.get(label, Evidence()) if part}
        return self.model_copy(update=own | {"labels": {}})
