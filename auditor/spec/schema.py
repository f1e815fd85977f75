"""The keys of a spec. After loading, every path is absolute."""

from pathlib import Path
from typing import Literal, Self

from pydantic import Field, PrivateAttr, field_validator, model_validator

from auditor.spec.base import Fraction, Section
from auditor.spec.model import Finite, ModelSpec, Positive, Task
from auditor.spec.robustness import RobustnessSettings
from auditor.spec.rules import Policy
from auditor.spec.settings import (
    AnalysisName,
    ExplainSettings,
    GroupSettings,
    Instruments,
    NamingSettings,
    SearchSettings,
    TrainingRecipe,
)


class System(Section):
    name: str = Field(min_length=1)
    version: str | None = None
    provider: str | None = None
    purpose: str | None = None
    risk_class: str | None = None

    @property
    def title(self) -> str:
        return " ".join(filter(None, (self.name, self.version)))


class Provenance(Section):
    source: str | None = None
    labelling: str | None = None
    used_for_tuning: bool | None = None


class Columns(Section):
    """The table's own names for the columns that an audit needs."""

    path: str | None = None
    label: str | None = None
    scores: dict[str, str] = {}
    """For a table of predictions: by class, the column of its score."""


class Join(Section):
    """A table whose rows are about something other than an image, such as a study."""

    table: Path
    on: str | None = Field(default=None, min_length=1)
    """A column that both tables have. Absent: the image's path."""


class Split(Section):
    """The rows to take, where one table lists both training and audit images."""

    column: str
    audit: list[str] = Field(min_length=1)
    train: list[str] = []
    """Rows of `data.train`, or without it, of the audit's table."""


class Window(Section):
    """The values of a deep picture that run from black to white: two ends, or as DICOM has it."""

    low: Finite | None = None
    high: Finite | None = None
    center: Finite | None = None
    width: Positive | None = None

    @model_validator(mode="after")
    def _one_pair(self) -> Self:
        given = {name for name, value in self if value is not None}
        if given not in ({"low", "high"}, {"center", "width"}):
            raise ValueError("give either `low` and `high`, or `center` and `width`")
        if self.ends[0] >= self.ends[1]:
            raise ValueError("`low` must be under `high`")
        return self

    @property
    def ends(self) -> tuple[float, float]:
        if self.center is None or self.width is None:
            return self.low or 0, self.high or 0
        # DICOM's linear window, PS3.3 C.11.2.1.2.1. It is made for whole numbers.
        whole = self.width > 2
        return self.center - self.width / 2, self.center + self.width / 2 - whole


class DataSpec(Section):
    audit: Path
    """Class folders, or a table of images and labels. For a detector: a COCO file, a YOLO
    `data.yaml` or a VOC folder."""
    iou: float = Field(default=0.5, gt=0, lt=1)
    """For a detector: the overlap from which a box finds an object."""
    subset: str | None = None
    """The subset of a YOLO or VOC dataset to audit. Absent: `test`, or else `val`."""
    first_pixel: int | None = Field(default=None, ge=0, le=1)
    """The number of the first pixel in VOC files. Absent: 1, unless a box starts at 0."""
    unaudited_classes: list[str] = []
    """Classes of true objects that the detector is not meant to find."""
    train: Path | None = None
    attributes: list[str] = []
    """Columns or DICOM tags that hold labelled groups."""
    subject: str | None = None
    """What the images are, such as `a chest X-ray`. Absent: guessed, and shown as a guess."""
    ignore: list[str] = []
    """Columns and tags that the search must not try."""
    quote: list[str] = []
    """Columns, beyond the attributes, whose values the permanent record may hold."""
    show_identifying: bool = False
    """Allows pictures and file names that identify a patient into the annex."""
    unit: str | None = None
    """A column or a DICOM tag. Images that share its value are not independent.
    Absent: the patient, where DICOM files name one."""
    provenance: Provenance = Provenance()
    prevalence: dict[str, Fraction] = {}
    """How common a class is in use, for predictive values. No rule reads it."""
    images: Path | None = None
    """The folder that the tables' paths start from. Absent: each table's own folder."""
    columns: Columns = Columns()
    values: dict[str, dict[str, str]] = {}
    """By column, what each code stands for, such as `y: {0: landbird, 1: waterbird}`."""
    ranges: dict[str, list[float]] = {}
    """By numeric attribute, the values at which a new group starts."""
    split: Split | None = None
    join: list[Join | Path] = []
    """More tables about the same images, whose columns are added by path or by another column."""
    repeated: Literal["majority", "any", "unknown"] | None = None
    """What holds where several rows for one image disagree. Absent: that is an error."""
    sheet: str | None = None
    encoding: str | None = None
    """For the text tables that are not Unicode, such as `shift_jis`."""
    decoding: Literal["viewer", "stored"] | None = None
    """Whether the shipped model gets orientation, colour profile and transparency applied.
    Absent: `viewer`, checked against `stored`."""
    bits: int | None = Field(default=None, ge=1, le=32)
    """How many bits are in use, in deep pictures whose files do not say."""
    window: Window | None = None

    @field_validator("ranges")
    @classmethod
    def _rising(cls, ranges: dict[str, list[float]]) -> dict[str, list[float]]:
        for name, edges in ranges.items():
            if not edges or edges != sorted(set(edges)):
                raise ValueError(f"the numbers for {name!r} must rise, such as [30, 50, 65]")
        return ranges

    @field_validator("prevalence")
    @classmethod
    def _neither_none_nor_all(cls, shares: dict[str, float]) -> dict[str, float]:
        for name, share in shares.items():
            if not 0 < share < 1:
                raise ValueError(f"the share of {name!r} must be above 0 and under 1, such as 2%")
        return shares

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, encoding: str | None) -> str | None:
        try:
            "a".encode(encoding or "utf-8")
        except (LookupError, ValueError):
            raise ValueError(f"{encoding!r} is not an encoding, such as cp1251 or gbk") from None
        return encoding


class Examples(Section):
    """A probe's group that is given by pictures, not words."""

    examples: Path


class Previous(Section):
    """An earlier signed bundle, and the keys or trust lists that vouch for it."""

    bundle: Path
    trust: list[Path] = []


class Spec(Section):
    version: Literal[1]
    system: System
    model: ModelSpec
    data: DataSpec
    probes: dict[str, dict[str, str | Examples]] = {}
    features: dict[str, list[str]] = {}
    expected: dict[str, list[str]] = {}
    focus: list[str] = []
    """The classes that get captions and pictures. Absent: the most confused."""
    analyses: list[AnalysisName] | None = None
    policy: Policy
    """In YAML: a built-in name (`default` when absent), a file or a mapping."""
    previous: Previous | Path | None = None
    """A bare path is a bundle that no key is named for."""
    seed: int = Field(default=0, ge=0)
    training: TrainingRecipe | None = None
    instruments: Instruments = Instruments()
    naming: NamingSettings = NamingSettings()
    search: SearchSettings = SearchSettings()
    groups: GroupSettings = GroupSettings()
    explain: ExplainSettings = ExplainSettings()
    robustness: RobustnessSettings = RobustnessSettings()

    _file: Path | None = PrivateAttr(default=None)
    _places: dict[tuple[str | int, ...], str] = PrivateAttr(default_factory=dict)

    def __eq__(self, other: object) -> bool:
        # Where a spec was read from is no part of what it says.
        return isinstance(other, Spec) and self.__dict__ == other.__dict__

    def wants(self, analysis: AnalysisName) -> bool:
        if analysis == "robustness":  # It runs the model many times over, so it must be asked for.
            set_up = self.analyses is None and self.robustness != RobustnessSettings()
            return set_up or bool(self.policy.on_robustness) or analysis in (self.analyses or ())
        return self.analyses is None or analysis in self.analyses

    @property
    def folder(self) -> Path:
        """The one that its relative paths start from."""
        return self._file.parent if self._file else Path.cwd()

    def with_model(self, **keys: object) -> Self:
        return self.model_copy(update={"model": self.model.model_copy(update=keys)})

    def with_data(self, **keys: object) -> Self:
        return self.model_copy(update={"data": self.data.model_copy(update=keys)})

    def with_task(self, task: Task) -> Self:
        return self.with_model(task=task)

    def where(self, *keys: str | int) -> str:
        """Return a place for an error message, such as `audit.yaml, line 7 (model.weights)`."""
        dotted = ".".join(map(str, keys))
        for end in range(len(keys), 0, -1):
            if place := self._places.get(keys[:end]):
                return f"{place} ({dotted})"
        return f"{self._file or 'the spec'} ({dotted})"
