"""The keys of a spec. After loading, every path is absolute."""

from pathlib import Path
from typing import Literal

from pydantic import Field, PrivateAttr

from auditor.spec.base import Section
from auditor.spec.model import ModelSpec
from auditor.spec.rules import Policy
from auditor.spec.settings import (
    Analysis,
    ExplainSettings,
    GroupSettings,
    Instruments,
    NamingSettings,
    SearchSettings,
)


class System(Section):
    name: str = Field(min_length=1)
    version: str | None = None
    provider: str | None = None
    purpose: str | None = None
    risk_class: str | None = None


class Provenance(Section):
    source: str | None = None
    labelling: str | None = None
    used_for_tuning: bool | None = None


class DataSpec(Section):
    audit: Path
    train: Path | None = None
    attributes: list[str] = []
    unit: str | None = None
    provenance: Provenance = Provenance()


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
    analyses: list[Analysis] | None = None
    policy: Policy
    """In YAML: a built-in name (`default` when absent), a file or a mapping."""
    previous: Previous | None = None
    seed: int = Field(default=0, ge=0)
    instruments: Instruments = Instruments()
    naming: NamingSettings = NamingSettings()
    search: SearchSettings = SearchSettings()
    groups: GroupSettings = GroupSettings()
    explain: ExplainSettings = ExplainSettings()

    _file: Path | None = PrivateAttr(default=None)
    _places: dict[tuple[str | int, ...], str] = PrivateAttr(default_factory=dict)

    def wants(self, analysis: Analysis) -> bool:
        return self.analyses is None or analysis in self.analyses

    def where(self, *keys: str | int) -> str:
        """Return a place for an error message, such as `audit.yaml, line 7 (model.weights)`."""
        dotted = ".".join(map(str, keys))
        for end in range(len(keys), 0, -1):
            if place := self._places.get(keys[:end]):
                return f"{place} ({dotted})"
        return f"{self._file or 'the spec'} ({dotted})"
