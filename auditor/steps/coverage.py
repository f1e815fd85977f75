"""What the audit left undone or doubts, so that nothing is skipped in silence."""

from collections.abc import Mapping
from typing import get_args

from auditor.analysis.exemplars import Exemplars
from auditor.models.plausibility import misreading_warning
from auditor.record.phrases import names
from auditor.record.subject import AnalysisStatus
from auditor.spec.settings import Analysis
from auditor.steps.audit import Audit
from auditor.steps.exemplars import focus_of
from auditor.steps.inputs import needs_exemplars


def analysis_statuses(
    audit: Audit, exemplars: Mapping[int, Exemplars], unexplained: Mapping[str, str]
) -> list[AnalysisStatus]:
    spec = audit.spec
    obstacles = dict(unexplained)
    if len(exemplars) < 2:
        reason = "The model predicts only one class, so there is nothing to compare it with."
        obstacles |= {"keywords": reason, "heatmaps": reason}
    if not (spec.data.attributes or spec.probes):
        obstacles["groups"] = "The spec names no attribute and no probe."
    statuses = []
    for name in get_args(Analysis):
        why = obstacles.get(name) if spec.wants(name) else "The spec's `analyses` leaves it out."
        statuses.append(AnalysisStatus(name=name, ran=why is None, reason=why))
    return statuses


def input_warnings(audit: Audit) -> list[str]:
    summary, warnings = audit.data.summary, list(audit.data.warnings)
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
    images = audit.images
    if misread := misreading_warning(
        labels=images.labels, predictions=images.predictions, classes=audit.classes
    ):
        warnings.append(misread)
    if (file := audit.spec.groups.checked_labels) and not file.exists():
        warnings.append(f"{file.name} does not exist yet, so no probe is corrected.")
    return [*warnings, *_focus_warnings(audit)]


def _focus_warnings(audit: Audit) -> list[str]:
    if not needs_exemplars(audit.spec, audit.model):
        return []
    focus, warnings = focus_of(audit), []
    chosen = [audit.classes[position] for position in focus.classes]
    if focus.passed_over:
        why = "as `focus` asks" if audit.spec.focus else "the most confused"
        warnings.append(
            f"Only {len(chosen)} of the {len(audit.classes):,} classes were looked at closely, "
            f"{why}: {names(chosen)}. The others have no captions, keywords or example pictures."
        )
    if missed := [name for name in dict.fromkeys(audit.spec.focus) if name not in chosen]:
        warnings.append(
            f"`focus` names {names(missed)}, which the model never predicts, so there is nothing "
            "to caption or show."
        )
    return warnings
