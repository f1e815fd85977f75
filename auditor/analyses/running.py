"""Runs the chosen analyses on one audit, in order."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from pydantic_core import to_json

from auditor.analyses.audit import Audit
from auditor.analyses.input_warnings import input_warnings
from auditor.analyses.interface import Result, Sides, chosen_analyses
from auditor.record.evidence import Evidence
from auditor.record.subject import AnalysisStatus
from auditor.runtime.journal import stage
from auditor.spec.settings import ANALYSES


class Analysed(NamedTuple):
    parts: dict[str, Any]
    """Fields of `Measurements`."""
    evidence: Evidence
    sides: Sides
    warnings: list[str]


def analyse(audit: Audit, skipped: Mapping[str, str] = {}) -> Analysed:
    """`skipped` gives the reason for each analysis that is not to run."""
    results = dict[str, Result]()
    for name, analysis in chosen_analyses(audit.spec):
        if name not in skipped:
            with stage(name):
                seen = audit if analysis.counts_near_copies else audit.without_near_copies
                results[name] = analysis.run(seen, **{k: results.get(k) for k in analysis.after})

    left_out = "The spec's `analyses` leaves it out."
    if audit.spec.analyses is None:
        left_out = "No rule asks for it, and the spec's `analyses` does not list it."
    reasons = {
        name: results[name].not_assessed if name in results else skipped.get(name, left_out)
        for name in ANALYSES
    }
    parts = {key: part for result in results.values() for key, part in result.record.items()}
    parts["data"] = parts["data"].model_copy(update=audit.subject_for_record())
    parts["analyses"] = [AnalysisStatus(name=k, ran=not v, reason=v) for k, v in reasons.items()]
    shown = {key: part for result in results.values() for key, part in result.evidence.items()}
    shown["values"] = audit.stand_ins.for_annex(to_json([parts, audit.inputs.previous]).decode())
    sides = {key: pair for result in results.values() for key, pair in result.sides.items()}
    warnings = [*input_warnings(audit.without_near_copies), *audit.warnings]
    return Analysed(parts, Evidence(**shown), sides, warnings)
