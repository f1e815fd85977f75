"""Runs the chosen analyses on each problem, in order."""

import numpy as np
from pydantic_core import to_json

from auditor.analyses.audit import Audit
from auditor.analyses.input_warnings import input_warnings
from auditor.analyses.interface import Analysed, Result, Sides, chosen_analyses
from auditor.analyses.joining import join
from auditor.analyses.services import Services
from auditor.record.evidence import Evidence
from auditor.record.phrases import quoted
from auditor.record.subject import AnalysisStatus
from auditor.runtime.journal import log, stage
from auditor.spec.settings import ANALYSES
from auditor.stats.within_classes import FEW_CLASSES
from auditor.tasks.interface import Problem

_PASSED_OVER = f"It is for the labels under `focus`, or else the {FEW_CLASSES} with most mistakes."


def analyse(audit: Audit) -> Analysed:
    each = {problem.name: _analyse(audit, problem) for problem in audit.problems}
    return join(each, audit.with_subject(audit.data.summary), audit.spec)


def _analyse(audit: Audit, problem: Problem) -> Analysed:
    if problem.name is not None:
        log.info("Label %s", quoted(problem.name))
    services, results = Services(audit, problem), dict[str, Result]()
    apart = services.without_near_copies
    left_out = "The spec's `analyses` leaves it out."
    if audit.spec.analyses is None:
        left_out = "No rule asks for it, and the spec's `analyses` does not list it."
    reasons = dict[str, str | None].fromkeys(ANALYSES, left_out)
    for name, analysis in chosen_analyses(audit.spec):
        if analysis.needs_attention and services.attention != "close":
            reasons[name] = _PASSED_OVER
            continue
        with stage(name):
            own = services if analysis.counts_near_copies else apart
            results[name] = own.call(analysis.run, **results)
        reasons[name] = results[name].not_assessed

    parts = {key: part for result in results.values() for key, part in result.record.items()}
    parts["data"] = audit.with_subject(parts["data"])
    parts["analyses"] = [
        AnalysisStatus(name=name, ran=not reasons[name], reason=reasons[name]) for name in ANALYSES
    ]
    shown = {key: part for result in results.values() for key, part in result.evidence.items()}
    shown["values"] = audit.stand_ins.for_annex(to_json([parts, services.previous]).decode())
    sides, every = Sides(), np.arange(len(audit.data.audit))
    for finding, pair in (item for result in results.values() for item in result.sides.items()):
        having, lacking = (np.isin(every, apart.problem.images[side]) for side in pair)
        sides[finding] = having, lacking
    warnings = [*apart.call(input_warnings), *services.warnings]
    return Analysed(parts, Evidence(**shown), sides, warnings)
