"""A CycloneDX 1.6 bill of materials whose one component is the model, with its model card."""

import json
import uuid
from collections.abc import Iterator
from typing import Any

from auditor.policy.judgement import Judgement
from auditor.record.base import Estimate
from auditor.record.groups import Attribute
from auditor.record.performance import Measures
from auditor.record.phrases import amount
from auditor.record.schema import Record
from auditor.record.tasks import problems_of, task_words
from auditor.report.boxes import ERROR_NAMES, Detector, detector_of
from auditor.report.cards import gist
from auditor.report.exports import phrases
from auditor.report.states import word
from auditor.report.tables import cell_estimate
from auditor.report.wording import DISCLAIMER, interval, utc
from auditor.version import __version__

_Json = dict[str, Any]
_LONGEST_VERSION = 1024
"""The schema's limit. A property has none."""


def to_cyclonedx(
    record: Record, record_digest: str, names: phrases.Names, rejected: str = ""
) -> str:
    system = record.system
    fits = len(system.version or "") <= _LONGEST_VERSION
    model = {
        "type": "machine-learning-model",
        "bom-ref": "model",
        "name": system.name,
        "version": system.version if fits else None,
        "description": system.purpose,
        "supplier": {"name": system.provider} if system.provider else None,
        "hashes": [{"alg": "SHA-256", "content": record.model.weights_digest}],
        "modelCard": _card(record, record_digest, names, rejected),
        "properties": [] if fits else [{"name": "auditor:version", "value": system.version}],
    }
    tool = {"type": "application", "name": "auditor", "version": __version__}
    bom = {
        "$schema": "http://cyclonedx.org/schema/bom-1.6.schema.json",
        "bomFormat": "CycloneDX",
        "specVersion": "1.6",
        # The same audit always gives the same file.
        "serialNumber": uuid.uuid5(uuid.NAMESPACE_URL, f"urn:auditor:record:{record_digest}").urn,
        "version": 1,
        "metadata": {
            "timestamp": f"{utc(record.run.finished):%Y-%m-%dT%H:%M:%SZ}",
            "tools": {"components": [tool]},
        },
        "components": [_stated(model)],
    }
    return json.dumps(bom, indent=1, ensure_ascii=False) + "\n"


def _stated(fields: _Json) -> _Json:
    return {key: value for key, value in fields.items() if value not in (None, [])}


def _card(record: Record, record_digest: str, names: phrases.Names, rejected: str) -> _Json:
    facts = {
        **({"outcome": rejected} if rejected else {}),
        "verdict-before-decisions": record.verdict,
        "confidence-level": "0.95",
        "images": str(record.performance.n),
        "record-sha256": record_digest,
        "policy-sha256": record.run.policy_digest,
        "data-sha256": record.data.digest,
        **{f"rule:{rule.id}": rule.status for rule in record.rules},
        "disclaimer": DISCLAIMER,
    }
    data = {"type": "dataset", "name": "Audit images", "description": record.data.provenance.source}
    parameters = {
        "task": task_words(record.model).purpose,
        "modelArchitecture": record.model.name,
        "datasets": [_stated(data)],
        "inputs": [{"format": "image"}],
    }
    findings = [
        f"{word(f.status).capitalize()}: {f.sentence} {gist(f)}".strip()
        for f in record.findings
        if f.is_open
    ]
    findings += phrases.reviewed(Judgement(record), names)
    considerations = {
        "useCases": [record.system.purpose] if record.system.purpose else None,
        "technicalLimitations": [*findings, *phrases.limits(record)],
        "fairnessAssessments": list(map(_assessment, record.attributes)),
    }
    return {
        "modelParameters": _stated(parameters),
        "quantitativeAnalysis": {"performanceMetrics": [_metric(*m) for m in _metrics(record)]},
        "considerations": _stated(considerations),
        "properties": [{"name": f"auditor:{key}", "value": value} for key, value in facts.items()],
    }


def _metrics(record: Record) -> Iterator[tuple[str, str, Estimate]]:
    if detector := detector_of(record):
        yield from _of_boxes(detector)
        return
    kind = task_words(record.model).problem
    for problem in problems_of(record):
        yield from _figures(problem.measurements, problem.name and f"{kind}={problem.name}, ")


def _of_boxes(detector: Detector) -> Iterator[tuple[str, str, Estimate]]:
    yield "mean average precision", "all", detector.mean_ap
    for own in detector.classes:
        row, errors = own.row, own.errors
        figures = {"recall": row.recall, "precision": row.precision, "F1": row.f1}
        figures |= {"average precision": row.average_precision}
        figures |= {"false boxes an image": errors.false_boxes.per_image}
        figures |= {f"{ERROR_NAMES[k]} an image": n.per_image for k, n in errors.errors.items()}
        for kind, estimate in figures.items():
            if estimate and estimate.value is not None:
                yield kind, f"class={own.name}", estimate
    for attribute in detector.record.attributes:
        for block in detector.groups(attribute.name):
            scope = f"class={block.name}, {_labelled(attribute)}"
            if not block.is_partial:
                yield "largest recall gap", scope, block.gap
            for cell in (cell for cell, _ in block.rows if cell.recall is not None):
                yield "recall", f"{scope}={cell.group}", cell_estimate(cell)


def _figures(record: Record, scope: str) -> Iterator[tuple[str, str, Estimate]]:
    """`scope` names the problem in each slice that names no class."""
    performance = record.performance
    yield "accuracy", f"{scope}all", performance.accuracy
    yield "balanced accuracy", f"{scope}all", performance.mean_recall
    for row in (row for row in performance.classes if row.n):
        share = Estimate(value=row.n / performance.n, low=None, high=None)
        figures = {"recall": row.recall, "precision": row.precision, "prevalence": share}
        for kind, estimate in (figures | _named(row)).items():
            yield kind, f"class={row.class_}", estimate
    for attribute in (a for a in record.attributes if not a.not_assessed):
        name, images = _labelled(attribute), {group.name: group.n for group in attribute.groups}
        yield "mean recall gap", scope + name, attribute.gap
        yield "largest recall gap", scope + name, attribute.worst_gap
        # Groups that are too small to judge are small enough to identify people.
        for cell in (cell for cell in attribute.cells if not (cell.too_small or cell.covers)):
            figures = {"recall": cell_estimate(cell)}
            if cell.measures:
                share = Estimate(value=cell.n / images[cell.group], low=None, high=None)
                figures |= {"precision": cell.measures.precision, "prevalence": share}
                figures |= _named(cell.measures)
            for kind, estimate in figures.items():
                yield kind, f"class={cell.class_}, {name}={cell.group}", estimate


def _named(measures: Measures) -> dict[str, Estimate]:
    return {name: estimate for name, estimate, _ in measures.measured()}


def _labelled(attribute: Attribute) -> str:
    return attribute.name + ("" if attribute.source == "labelled" else f" ({attribute.source})")


def _metric(kind: str, slice_: str, estimate: Estimate) -> _Json:
    metric: _Json = {"type": kind, "slice": slice_}
    if estimate.value is not None:
        metric["value"] = f"{estimate.value:.6g}"
    if estimate.low is not None and estimate.high is not None:
        bounds = {"lowerBound": f"{estimate.low:.6g}", "upperBound": f"{estimate.high:.6g}"}
        metric["confidenceInterval"] = bounds
    return metric


def _assessment(attribute: Attribute) -> _Json:
    gap = attribute.worst_gap
    harms = f"Not assessed. {attribute.not_assessed or gap.reason or ''}".strip()
    if gap.value is not None and not attribute.not_assessed:
        harms = (
            "Within a class, the share that the model gets right (recall) differs between groups "
            f"by up to {amount(gap.value, 'points')} (95% interval {interval(gap)})."
        )
        if any(cell.too_small for cell in attribute.cells):
            harms += " Groups that are too small to judge are left out."
    return {"groupAtRisk": _labelled(attribute), "harms": harms}
