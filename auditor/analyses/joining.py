"""The results of an audit's problems as one record, and their pictures as one annex."""

from collections.abc import Mapping
from typing import Any

from auditor.analyses.interface import Analysed, chosen_analyses
from auditor.record.evidence import Evidence
from auditor.record.phrases import listing
from auditor.record.schema import Results
from auditor.record.subject import DataSummary
from auditor.record.tasks import problem_titles
from auditor.spec.schema import Spec
from auditor.spec.settings import ANALYSES

_STORED_ONCE = ("findings", "interventions", "classes")
"""These are kept by finding or by class, so they show their problem wherever they stand."""
_OF_THE_AUDIT = ("left_out", "conflicts", "near_copies", "probes", "scenes")


def join(each: Mapping[str | None, Analysed], data: DataSummary, spec: Spec) -> Analysed:
    if None in each:
        return each[None]
    named = {str(name): own for name, own in each.items()}
    results = {name: Results(**own.parts) for name, own in named.items()}
    largest_first = sorted(results.values(), key=lambda own: own.is_too_small)
    statuses = zip(*(own.analyses for own in largest_first), strict=True)
    blank: dict[str, Any] = {key: [] for key in _STORED_ONCE}
    parts = {key: [x for own in results.values() for x in getattr(own, key)] for key in blank} | {
        "labels": {name: own.model_copy(update=blank) for name, own in results.items()},
        "data": data,
        "analyses": (best := [max(same, key=lambda status: status.ran) for same in statuses]),
    }
    whole = {name: own.model_copy(update={"data": data}) for name, own in results.items()}
    for _, analysis in chosen_analyses(spec):
        parts |= analysis.sum_up(whole)
    warnings = {
        name: own.warnings
        + [
            f"Not run: {ANALYSES[status.name]}. {status.reason}"
            for status, anywhere in zip(own.parts["analyses"], best, strict=True)
            # Reports name all the problems that are too small at once.
            if anywhere.ran and not (status.ran or results[name].is_too_small)
            if status.code != "does_not_apply"
        ]
        for name, own in named.items()
    }
    evidence = _evidence({name: own.evidence for name, own in named.items()})
    sides = {finding: pair for own in named.values() for finding, pair in own.sides.items()}
    cases = {name: kept for own in named.values() for name, kept in own.cases.items()}
    return Analysed(parts, evidence, sides, _warnings(warnings, problem_titles(results)), cases)


def _warnings(labels: Mapping[str, list[str]], titles: Mapping[str, str]) -> list[str]:
    """One that is not about every label says which it is about."""
    warnings = []
    for warning in dict.fromkeys(warning for own in labels.values() for warning in own):
        about = [titles[label] for label, own in labels.items() if warning in own]
        warnings.append(f"For {listing(about)}: " * (len(about) < len(labels)) + warning)
    return warnings


def _evidence(labels: Mapping[str, Evidence]) -> Evidence:
    """What is kept by class or by finding is joined. The rest stays with its label."""
    first = next(iter(labels.values()))
    joined = {
        name: {key: part for own in labels.values() for key, part in getattr(own, name).items()}
        for name in _STORED_ONCE
    }
    joined |= {name: getattr(first, name) for name in _OF_THE_AUDIT}
    joined["values"] = values = dict[str, dict[str, str]]()
    for own in labels.values():
        for column, given in own.values.items():
            values[column] = values.get(column, {}) | given
    blank = {name: type(part)() for name, part in joined.items()}
    rest = {label: own.model_copy(update=blank) for label, own in labels.items()}
    return Evidence.model_validate(joined | {"labels": rest})
