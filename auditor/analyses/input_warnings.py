"""What the audit left out of its inputs or doubts, so that nothing is skipped in silence."""

from auditor.models.outputs.plausibility import misreading_warning
from auditor.spec.schema import Spec
from auditor.tasks.interface import Problem


def input_warnings(problem: Problem, spec: Spec) -> list[str]:
    summary, warnings = problem.data.summary, list(problem.data.warnings)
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
    if misread := misreading_warning(
        labels=images.labels, predictions=images.predictions, classes=problem.classes
    ):
        warnings.append(misread)
    if (file := spec.groups.checked_labels) and not file.exists():
        warnings.append(f"{file.name} does not exist yet, so no probe is corrected.")
    return warnings
