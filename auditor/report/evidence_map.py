"""Which provisions this report is evidence for, worked out from what it holds."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from jinja2 import Environment

from auditor.record.schema import Record
from auditor.report.signoff_block import SignOff
from auditor.report.wording import utc
from auditor.spec.base import Section
from auditor.spec.yaml_reader import read_yaml_as

Holding = Literal[
    "method",
    "policy",
    "prior_policy",
    "reasons",
    "verdict",
    "performance",
    "data_quality",
    "groups",
    "robustness",
    "findings",
    "keywords",
    "pictures",
    "controls",
    "decisions",
    "signatures",
]
_NAMES: dict[Holding, str] = {
    "method": "the method and what was audited",
    "policy": "the policy",
    "prior_policy": "a policy dated before the audit",
    "reasons": "the policy's reasons for its rules",
    "verdict": "rules and verdict",
    "performance": "{figures} with intervals",
    "data_quality": "the examination of the data",
    "groups": "results by group",
    "robustness": "results on altered images (robustness)",
    "findings": "the search for shortcuts",
    "keywords": "words that describe classes",
    "pictures": "example pictures",
    "controls": "checks of the audit's own methods",
    "decisions": "reviewers' decisions on findings or rules",
    "signatures": "signatures",
}


class Provision(Section):
    id: str
    asks: str
    checked: bool = True
    """False marks a row that was not checked against the provision's full text."""
    evidence: list[Holding] = []
    """With none of these in the report, the coverage is none."""
    direct_with: list[Holding] = []
    """With all of these, it is direct. A provision that lists none is partial at most."""
    remains: str


class Framework(Section):
    name: str
    note: str
    provisions: list[Provision]


@dataclass(frozen=True)
class Row:
    provision: Provision
    coverage: Literal["direct", "partial", "none"]
    present: list[str]
    absent: list[str]


def holdings(record: Record, signoff: SignOff, *, pictures: bool) -> set[Holding]:
    dated = record.policy.date
    held: dict[Holding, object] = {
        "method": True,
        "policy": True,
        "prior_policy": dated and dated <= utc(record.run.started).date(),
        "reasons": any(rule.reason for rule in record.policy.rules),
        "verdict": True,
        "performance": record.performance.accuracy.value is not None,
        "data_quality": record.data_quality,
        "groups": any(not a.not_assessed and a.gap.value is not None for a in record.attributes),
        "robustness": any(trial.altered for row in record.robustness for trial in row.trials),
        "findings": record.search,
        "keywords": any(naming.keywords for naming in record.classes),
        "pictures": pictures,
        "controls": any(naming.null_maxima for naming in record.classes)
        or any(attribute.agreement for attribute in record.attributes),
        "decisions": signoff.decisions,
        "signatures": signoff.signers,
    }
    return {holding for holding, present in held.items() if present}


def rate(provision: Provision, held: set[Holding], figures: str = "accuracy") -> Row:
    wanted = {
        holding: _NAMES[holding].format(figures=figures)
        for holding in provision.evidence + provision.direct_with
    }
    absent = [name for holding, name in wanted.items() if holding not in held]
    if held.isdisjoint(provision.evidence):
        return Row(provision, "none", [], absent)
    direct = provision.direct_with and held.issuperset(provision.direct_with)
    present = [name for holding, name in wanted.items() if holding in held]
    return Row(provision, "direct" if direct else "partial", present, absent)


def load_frameworks(environment: Environment) -> list[Framework]:
    """Find frameworks/*.yaml through the templates' loader, so users can replace or add one."""
    names = environment.list_templates(filter_func=_is_framework)
    assert environment.loader
    files = [environment.loader.get_source(environment, name)[1] for name in names]
    return [read_yaml_as(Path(str(file)), Framework) for file in files]


def _is_framework(name: str) -> bool:
    return name.startswith("frameworks/") and name.endswith((".yaml", ".yml")) and "/." not in name
