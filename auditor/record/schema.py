"""audit.json: aggregates and digests, and nothing about a single image."""

from typing import Literal

from pydantic import Field

from auditor.record.base import Part, Verdict
from auditor.record.data_quality import DataQuality
from auditor.record.explanations import Explanation, GradCamSummary, Intervention
from auditor.record.findings import Finding, Search
from auditor.record.groups import Attribute
from auditor.record.naming import ClassNaming, Naming
from auditor.record.pairing import Pairing
from auditor.record.performance import Performance, has_too_few
from auditor.record.previous import PreviousAudit
from auditor.record.recounts import Recount
from auditor.record.robustness import ClassRobustness
from auditor.record.rules import RuleResult
from auditor.record.stated import Policy, System
from auditor.record.subject import AnalysisStatus, DataSummary, ModelInfo, Run
from auditor.record.tables import TableReading

SCHEMA_VERSION = 1


class _Terms(Part):
    schema_: Literal[1] = Field(default=1, alias="schema")
    system: System
    run: Run
    model: ModelInfo
    policy: Policy
    expected: dict[str, list[str]] = {}
    declared_attributes: list[str] = []
    """The attributes and probes that the spec names, whether or not they were measured."""
    methods: dict[str, str] = {}
    """By the spec's key: a digest of each setting that says how things are measured."""
    own_concepts: list[str] = []
    """A short digest of each word and each name of examples that the spec adds to the search."""
    warnings: list[str] = []
    tables: list[TableReading] = []
    """How each input table was read."""


class Results(Part):
    """What the analyses return. A multi-label model has them once for each label."""

    data: DataSummary
    analyses: list[AnalysisStatus] = []
    performance: Performance
    data_quality: DataQuality | None = None
    naming: Naming | None = None
    classes: list[ClassNaming] = []
    search: Search | None = None
    findings: list[Finding] = []
    attributes: list[Attribute] = []
    recounts: list[Recount] = []
    robustness: list[ClassRobustness] = []
    explanations: dict[str, Explanation] = {}
    gradcam: GradCamSummary | None = None
    interventions: list[Intervention] = []
    pairing: Pairing | None = None
    unpaired: str | None = None
    """Why there is no `pairing`, though the spec names a `previous` audit."""

    @property
    def is_one_sided(self) -> bool:
        return self.performance.case != "image"

    @property
    def is_too_small(self) -> bool:
        """Whether it is a one-sided problem that can be neither searched nor passed."""
        return has_too_few(self.performance.case, self.data.units)


class Measurements(Results, _Terms):
    """Everything that a verdict is worked out from."""

    previous: PreviousAudit | None = None
    labels: dict[str, Results] = {}
    """For a multi-label model: each label's two-class audit, which the rules judge. The fields
    above then hold every finding and each label's own row, and of other figures the worst label's.
    """


class Record(Measurements):
    """The measurements, with the verdict before any reviewer's decision."""

    verdict: Verdict
    rules: list[RuleResult]
    warning_codes: dict[int, Literal["rule_not_applied"]] = {}
    """By position in `warnings`, from 0: the kind of each one that a report words otherwise."""
    one_role_each: bool = False
    """Whether each of the policy's roles needs its own person and key. Older records did not."""
