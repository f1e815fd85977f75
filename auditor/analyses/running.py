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
from auditor.record.phrases import counted, plural_of, quoted
from auditor.record.subject import AnalysisStatus
from auditor.runtime.journal import log, stage
from auditor.spec.settings import ANALYSES
from auditor.stats.within_classes import FEW_CLASSES
from auditor.tasks.interface import Problem

_PASSED_OVER = (
    f"To save time, the audit does this only for the {FEW_CLASSES} labels with the most mistakes, "
    "or for those that its settings name under `focus`."
)
_OTHER_ERRORS = (
    f"To save time, the audit does this only for the {FEW_KINDS_OF_ERROR} most common kinds of "
    "error among the classes with enough images, or for those that its settings name under `focus`."
)


def analyse(audit: Audit) -> Analysed:
    each = {problem.name: _analyse(audit, problem) for problem in audit.problems}
    joined = join(each, audit.with_subject(audit.data.summary), audit.spec)
    for name, analysis in chosen_analyses(audit.spec):
        if analysis.run_once and audit.needs(analysis) and audit.problems[0].is_one_sided:
            with stage(name):
                joined.parts.update(Services(audit, audit.problems[0]).call(analysis.run_once))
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
    left_out = "The audit's settings (the spec) leave this out of `analyses`."
    if audit.spec.analyses is None:
        left_out = (
            "No rule needs this, and the audit's settings (the spec) do not ask for it in "
            "`analyses`."
        )
    reasons: dict[str, str | None] = dict.fromkeys(ANALYSES, left_out)
    for name, analysis in chosen_analyses(audit.spec):
        if not audit.needs(analysis):
            reasons[name] = "No rule needs this, and the audit was run for the verdict only."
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
            "This is done once for the whole images, and not for each class."
            if analysis.run_once
            else "This does not apply to a detector."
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
            f"The figures leave out {summary.skipped:,} of the {summary.listed:,} audit images, "
            "because the files cannot be read. The report with pictures names them under “What "
            "was audited”."
        )
    if summary.train_skipped:
        warnings.append(
            f"The audit skipped {counted(summary.train_skipped, 'training image')} that cannot be "
            "read."
        )
    if summary.overlapping:
        warnings.append(
            f"The figures leave out {counted(summary.overlapping, 'audit image')} that the model "
            "may know from training. The training data has the same picture, a copy, or an image "
            "from the same source, such as the same patient."
        )
    if summary.near_copies:
        warnings.append(
            "The figures may be too good, because they include "
            f"{counted(summary.near_copies, 'likely near copy', 'likely near copies')} of "
            "training images. A rule passes only if it also passes without near copies. Findings "
            "leave them out, so their counts can differ a little."
        )
    if summary.conflicting_duplicates:
        warnings.append(
            "Some labels must be wrong. The figures include "
            f"{counted(summary.conflicting_duplicates, 'audit image')} with an identical copy "
            "under another label."
        )
    images = problem.answers
    if not problem.is_one_sided and (
        misread := misreading_warning(
            labels=images.labels, predictions=images.predictions, classes=problem.classes
        )
    ):
        warnings.append(misread)
    if (file := spec.groups.checked_labels) and not file.exists():
        warnings.append(
            "The model-labelled groups were not corrected by a person's checks, because the file "
            f"for those checks, {file.name}, does not exist yet."
        )
    return warnings
