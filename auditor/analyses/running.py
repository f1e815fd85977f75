"""Runs the chosen analyses on each problem, in order."""

import numpy as np
from pydantic_core import to_json

from auditor.analyses.audit import Audit
from auditor.analyses.interface import Analysed, Analysis, Result, Sides, chosen_analyses
from auditor.analyses.joining import join
from auditor.analyses.services import Services
from auditor.analyses.shared.exemplars import FEW_KINDS_OF_ERROR
from auditor.models.outputs.plausibility import misreading_warning
from auditor.record.evidence import Evidence
from auditor.record.performance import FEWEST_IMAGES
from auditor.record.phrases import plural_of, quoted
from auditor.record.subject import AnalysisStatus
from auditor.runtime.journal import log, stage
from auditor.spec.settings import ANALYSES
from auditor.stats.within_classes import FEW_CLASSES
from auditor.tasks.interface import Problem

_PASSED_OVER = f"It is for the labels under `focus`, or else the {FEW_CLASSES} with most mistakes."
_OTHER_ERRORS = (
    f"It is for the errors under `focus`, or else the {FEW_KINDS_OF_ERROR} commonest kinds of "
    "missed object or false box."
)


def analyse(audit: Audit) -> Analysed:
    each = {problem.name: _analyse(audit, problem) for problem in audit.problems}
    joined = join(each, audit.with_subject(audit.data.summary), audit.spec)
    for name, analysis in chosen_analyses(audit.spec):
        if analysis.run_once and audit.needs(analysis) and audit.problems[0].is_one_sided:
            with stage(name):
                joined.parts.update(
                    Services(audit, audit.problems[0]).call(analysis.run_once).record
                )
            ran = AnalysisStatus(name=name, ran=True)
            joined.parts["analyses"] = [
                ran if s.name == name else s for s in joined.parts["analyses"]
            ]
    return joined


def _analyse(audit: Audit, problem: Problem) -> Analysed:
    if problem.name is not None:
        log.info("Label %s", quoted(problem.name))
    services, results = Services(audit, problem), dict[str, Result]()
    apart = services.without_near_copies
    left_out = "The spec's `analyses` leaves it out."
    if audit.spec.analyses is None:
        left_out = "No rule asks for it, and the spec's `analyses` does not list it."
    reasons: dict[str, str | None] = dict.fromkeys(ANALYSES, left_out)
    for name, analysis in chosen_analyses(audit.spec):
        if not audit.needs(analysis):
            reasons[name] = "No rule reads it, and the run was for the verdict only."
            continue
        own = services if analysis.counts_near_copies else apart
        if unfit := _why_unfit(analysis, own.problem):
            reasons[name] = unfit
            continue
        if analysis.needs_attention and services.attention != "close":
            reasons[name] = _OTHER_ERRORS if problem.is_one_sided else _PASSED_OVER
            continue
        with stage(name):
            results[name] = own.call(analysis.run, **results)
        reasons[name] = results[name].not_assessed

    parts = {key: part for result in results.values() for key, part in result.record.items()}
    parts["data"] = audit.with_subject(parts["data"])
    codes = {name: result.code for name, result in results.items()}
    parts["analyses"] = [
        AnalysisStatus(name=name, ran=not reason, reason=reason, code=codes.get(name))
        for name, reason in reasons.items()
        if name in ANALYSES  # Not `performance` and `pairing`, which always run.
    ]
    shown = {key: part for result in results.values() for key, part in result.evidence.items()}
    shown["values"] = audit.stand_ins.for_annex(to_json([parts, services.previous]).decode())
    sides, every = Sides(), np.arange(len(audit.data.audit))
    for finding, pair in (item for result in results.values() for item in result.sides.items()):
        having, lacking = (np.isin(every, apart.problem.images[side]) for side in pair)
        sides[finding] = having, lacking
    warnings = [*_input_warnings(apart.problem, audit), *services.warnings]
    kept = results.get("pairing", Result()).cases
    cases = {problem.name or "": kept} if kept else {}
    return Analysed(parts, Evidence(**shown), sides, warnings, cases)


def _why_unfit(analysis: Analysis, problem: Problem) -> str | None:
    if not problem.is_one_sided or analysis.needs == "nothing":
        return None
    if analysis.needs == "whole images":
        return (
            "It is about the whole images."
            if analysis.run_once
            else "It does not apply to a detector."
        )
    cases = plural_of(problem.readout.case)
    if analysis.needs == "many cases" and problem.is_too_small:
        return f"Fewer than {FEWEST_IMAGES} independent images have such {cases}."
    return None if len(problem.cases) else f"There are no such {cases}."


def _input_warnings(problem: Problem, audit: Audit) -> list[str]:
    """What the audit left out of its inputs or doubts, so that nothing is skipped in silence."""
    # These count images, which a one-sided problem's own summary does not.
    summary = (audit if problem.is_one_sided else problem).data.summary
    spec, warnings = audit.spec, list(problem.data.warnings)
    if summary.skipped:
        warnings.append(
            f"{summary.skipped} of {summary.listed} audit images were skipped because they cannot "
            "be read. The full report names each."
        )
    if summary.train_skipped:
        warnings.append(f"{summary.train_skipped} training images cannot be read and were skipped.")
    if summary.overlapping:
        warnings.append(
            f"{summary.overlapping} audit images were left out because they, a copy or their "
            "unit are in the training data too."
        )
    if summary.near_copies:
        warnings.append(
            f"{summary.near_copies} audit images are likely near copies of training images. They "
            "are in the figures, but a rule passes only if it also passes without them."
        )
    if summary.conflicting_duplicates:
        warnings.append(
            f"{summary.conflicting_duplicates} audit images have an identical copy with another "
            "label."
        )
    images = problem.answers
    if not problem.is_one_sided and (
        misread := misreading_warning(
            labels=images.labels, predictions=images.predictions, classes=problem.classes
        )
    ):
        warnings.append(misread)
    if (file := spec.groups.checked_labels) and not file.exists():
        warnings.append(f"{file.name} does not exist yet, so no probe is corrected.")
    return warnings
