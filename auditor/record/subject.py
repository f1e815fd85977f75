"""What was audited, and with what."""

import datetime
from typing import Literal, NamedTuple, Self

from auditor.record.base import Part
from auditor.record.checkpoints import Checkpoint
from auditor.record.performance import Case, Loss
from auditor.record.stated import Decision, Provenance
from auditor.spec import model


class ProblemTerms(NamedTuple):
    """One of a model's yes-or-no problems."""

    class_: str
    """The model's class that it is about."""
    sides: list[str]
    """Its own two classes: no, then yes."""
    case: Case


class ModelInfo(Part):
    kind: str
    name: str | None
    revision: str | None
    """The hub commit of published weights."""
    weights_digest: str
    """SHA-256 of the weights file, or of a folder's sorted list of weight files and digests."""
    classes: list[str]
    """In output order, and distinct: a repeated name gets its position."""
    preprocessing: dict[str, str]
    """Each step in words, such as size, crop, interpolation and normalisation."""
    decision: Decision | None
    checkpoint: Checkpoint | None = None
    """Set where the audit is of one step of a training run."""
    task: model.Task = "single-label"
    thresholds: dict[str, float] = {}
    """Of a multi-label model or a detector, for every class."""

    def problems(self) -> dict[str, ProblemTerms]:
        """By name. Empty where the one problem is the whole audit."""
        each = {}
        for name in self.classes if self.task == "multi-label" else ():
            absent = self._apart(f"no {name}", f"{name} (absent)")
            each[name] = ProblemTerms(name, [absent, name], "image")
        for name in self.classes if self.task == "detection" else ():
            missed = self._apart(f"missed {name}", f"{name} (missed)")
            each[name] = ProblemTerms(name, [missed, name], "object")
            false, right = (
                self._apart(f"{kind} {name} box", f"{name} ({kind} box)")
                for kind in ("false", "right")
            )
            boxes = self._apart(f"{name} boxes", f"{name} (boxes)")
            each[boxes] = ProblemTerms(name, [false, right], "box")
        return each

    def _apart(self, usual: str, other: str) -> str:
        return other if usual in self.classes else usual

    def of_problem(self, terms: ProblemTerms) -> Self:
        """The two-class model that one of its problems is about."""
        decision = model.Decision(positive=terms.sides[1], threshold=self.thresholds[terms.class_])
        return self.model_copy(
            update={
                "classes": terms.sides,
                # A decision is between two true classes, and brings a clinician's words with it.
                "decision": decision if terms.case == "image" else None,
                "task": "single-label",
                "thresholds": {},
            }
        )


class DataSummary(Part):
    n: int
    """Audit images in the figures."""
    listed: int
    """Audit images named by the folder or the table."""
    skipped: int
    """Audit files that could not be read."""
    unknown: int = 0
    """For one label: images that are not in its figures, as the data does not say."""
    overlapping: int
    """Audit images left out because they, a resized or recompressed copy, or their unit are in
    the training data too."""
    near_copies: int = 0
    """Audit images in the figures that are likely near copies of a training image."""
    overlap_unchecked: str | None = None
    """Why the training data that was given cannot rule out an overlap."""
    overlap_unsettled: str | None = None
    """Why the audit's units may be in the training data, though none that is left matches."""
    losses: list[Loss] = []
    """The skipped and the overlapping images, by class."""
    conflicting_duplicates: int
    """Audit images whose identical copy has another label."""
    units: int
    unit: str | None
    digest: str
    train_n: int | None
    train_skipped: int | None
    train_digest: str | None
    provenance: Provenance
    subject: str | None = None
    """What the images are, such as "a chest X-ray"."""
    subject_guessed: bool = False
    ignore: list[str] = []
    """What the spec keeps the search from trying."""
    dicom: bool = False
    """Whether any picture is from a DICOM file, and so may show a patient's name."""
    key_digests: dict[str, str] | None = None
    """Of each key under `data` that is set and chooses, labels or groups the images."""
    iou: float | None = None
    """For a detector: the overlap from which a box finds an object."""


class Instrument(Part):
    role: str
    name: str
    revision: str
    precision: str


class Run(Part):
    started: datetime.datetime
    finished: datetime.datetime
    seed: int
    spec_digest: str
    """SHA-256 of the bundle's audit.yaml."""
    policy_digest: str
    """SHA-256 of the bundle's policy.yaml, taken before anything was measured."""
    versions: dict[str, str]
    instruments: list[Instrument]
    devices: dict[str, str] = {}
    """Where what the cache lacked was computed: for `model`, `instruments` and any `workers`."""
    verdict_only: bool = False
    """Only what the rules read was done. Such a bundle cannot be signed."""


NotRunCode = Literal["unknown_images", "does_not_apply"]


class AnalysisStatus(Part):
    name: str
    ran: bool
    reason: str | None = None
    """Why it did not run."""
    code: NotRunCode | None = None
    """That reason, where a rule acts on it. `unknown_images`: no caption fits its picture."""
