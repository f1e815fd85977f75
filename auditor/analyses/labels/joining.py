"""The labels' two-class results as one record, and their pictures as one annex."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from auditor.record.base import Estimate
from auditor.record.evidence import Evidence
from auditor.record.findings import Finding, Search
from auditor.record.groups import Attribute
from auditor.record.performance import MEASURES, Performance
from auditor.record.phrases import names, quoted
from auditor.record.schema import Results
from auditor.record.subject import AnalysisStatus, DataSummary

_WORSE = {"calibration_error": max}
_STATUS_ORDER = ("confirmed", "inconclusive", "cleared")


def join_results(labels: Mapping[str, Results], data: DataSummary) -> dict[str, Any]:
    """Return fields of `Measurements`. What is about a finding or a class is stored only once."""
    each = list(labels.values())
    findings = [_over_all_labels(f, len(each)) for own in each for f in own.findings]
    findings.sort(key=lambda f: (_STATUS_ORDER.index(f.status), -(f.effect.low or 0)))
    moved: dict[str, Any] = {"findings": [], "interventions": [], "classes": []}
    return {
        "labels": {label: own.model_copy(update=moved) for label, own in labels.items()},
        "data": data,
        "analyses": [_status(same) for same in zip(*(own.analyses for own in each), strict=True)],
        "performance": _performance([own.performance for own in each], data.n),
        "attributes": _attributes([a for own in each for a in own.attributes]),
        "findings": findings,
        "interventions": [tried for own in each for tried in own.interventions],
        "classes": [naming for own in each for naming in own.classes],
        "search": _search({label: own.search for label, own in labels.items() if own.search}),
        "naming": _summed([own.naming for own in each], "captions", "withheld", "screens"),
        "gradcam": _summed([own.gradcam for own in each], "maps", "failed"),
    }


def join_warnings(labels: Mapping[str, list[str]]) -> list[str]:
    """One that is not about every label says which it is about."""
    warnings = []
    for warning in dict.fromkeys(warning for own in labels.values() for warning in own):
        about = [label for label, own in labels.items() if warning in own]
        warnings.append(warning if len(about) == len(labels) else f"{names(about)}: {warning}")
    return warnings


def join_evidence(labels: Mapping[str, Evidence]) -> Evidence:
    """What is kept by class or by finding is joined. The rest stays with its label."""
    first = next(iter(labels.values()))
    joined = {
        name: {key: part for own in labels.values() for key, part in getattr(own, name).items()}
        for name in ("classes", "findings", "interventions")
    }
    joined |= {k: getattr(first, k) for k in ("left_out", "conflicts", "near_copies", "probes")}
    joined["values"] = values = {}
    for own in labels.values():
        for column, given in own.values.items():
            values[column] = values.get(column, {}) | given
    blank = {name: type(part)() for name, part in joined.items()}
    rest = {label: own.model_copy(update=blank) for label, own in labels.items()}
    return Evidence.model_validate(joined | {"labels": rest})


def _over_all_labels(finding: Finding, labels: int) -> Finding:
    return finding.model_copy(update={"p": finding.p and min(1.0, finding.p * labels)})


def _status(same: Iterable[AnalysisStatus]) -> AnalysisStatus:
    return max(same, key=lambda status: status.ran)


def _worst(estimates: Iterable[Estimate | None], pick: Callable[..., Any]) -> Estimate | None:
    """One that cannot be computed could be the worst."""
    given = [estimate for estimate in estimates if estimate]
    undefined = next((estimate for estimate in given if estimate.value is None), None)
    if undefined or not given:
        return undefined
    return Estimate(
        **{end: pick(getattr(e, end) or 0 for e in given) for end in ("value", "low", "high")}
    )


def _performance(each: list[Performance], images: int) -> Performance:
    rows = [own.classes[1] for own in each]
    means = ("accuracy", "mean_recall", "mean_precision")
    return Performance.model_validate(
        {name: _worst((getattr(own, name) for own in each), min) for name in means}
        | {
            "n": images,
            "worst_recall": _worst((row.recall for row in rows), min),
            "worst_precision": _worst((row.precision for row in rows), min),
            "classes": rows,
            "worst": {
                name: _worst((getattr(row, name) for row in rows), _WORSE.get(name, min))
                for name in MEASURES
            },
            "confusion": [cell for own in each for cell in own.confusion],
        }
    )


def _attributes(every: list[Attribute]) -> list[Attribute]:
    picks = dict.fromkeys(("gap", "worst_gap", "equalized_odds", "demographic_parity"), max)
    picks |= dict.fromkeys(("worst_group", "four_fifths"), min)
    joined = []
    for name in dict.fromkeys(attribute.name for attribute in every):
        same = [attribute for attribute in every if attribute.name == name]
        update = {k: _worst((getattr(a, k) for a in same), pick) for k, pick in picks.items()} | {
            "classes": [row for attribute in same for row in attribute.classes],
            "cells": [cell for attribute in same for cell in attribute.cells],
            **{key: [] for key in ("groups", "losses", "notes")},
            **{key: {} for key in ("means", "partial")},
        }
        joined.append(max(same, key=lambda a: bool(a.not_assessed)).model_copy(update=update))
    return joined


def _search(labels: Mapping[str, Search]) -> Search | None:
    if not (each := list(labels.values())):
        return None

    def largest(effects: list[float | None]) -> float | None:
        return None if None in effects else max(effect or 0 for effect in effects)

    sources = dict.fromkeys(source for own in each for source in own.concepts_tried)
    kinds = dict.fromkeys(source for own in each for source in own.detectable_by_kind)
    tried = [*dict.fromkeys(column for own in each for column in own.columns_tried)]
    gaps = [f"{quoted(label)}: {own.incomplete}" for label, own in labels.items() if own.incomplete]
    return Search(
        alpha=round(sum(own.alpha for own in each), 12),
        permutations=min(own.permutations for own in each),
        tolerance=each[0].tolerance,
        concepts_tried={s: max(own.concepts_tried.get(s, 0) for own in each) for s in sources},
        small_effects=sum(own.small_effects for own in each),
        detectable=[entry for own in each for entry in own.detectable],
        smallest_detectable_effect=largest([own.smallest_detectable_effect for own in each]),
        detectable_by_kind={
            s: largest([own.detectable_by_kind.get(s, 0) for own in each]) for s in kinds
        },
        columns_tried=tried,
        columns_left_out={
            name: why
            for own in each
            for name, why in own.columns_left_out.items()
            if name not in tried
        },
        thin_classes=[name for own in each for name in own.thin_classes],
        images_for_power=max(own.images_for_power or 0 for own in each) or None,
        incomplete=" ".join(gaps) or None,
        forbidden=[test for own in each for test in own.forbidden],
    )


def _summed(each: list[Any], *fields: str) -> Any:
    if not (given := [part for part in each if part]):
        return None
    first, *rest = given
    return first.model_copy(
        update={k: sum((getattr(part, k) for part in rest), getattr(first, k)) for k in fields}
    )
