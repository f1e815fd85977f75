"""Runs the analyses on each label of a multi-label model."""

from pathlib import Path

import numpy as np

from auditor.analyses.audit import Audit
from auditor.analyses.image_rows import write_rows
from auditor.analyses.interface import Sides
from auditor.analyses.labels.joining import join_evidence, join_results, join_warnings
from auditor.analyses.labels.views import LabelView, answers_of, truths_of
from auditor.analyses.running import Analysed, analyse
from auditor.data.labels.label_sets import name_of_set
from auditor.record.phrases import quoted
from auditor.record.schema import Results
from auditor.runtime.journal import log
from auditor.spec.settings import ANALYSES
from auditor.stats.within_classes import FEW_CLASSES

_COSTLY = ("keywords", "heatmaps")
_PASSED_OVER = f"It is for the labels under `focus`, or else the {FEW_CLASSES} with most mistakes."
_DISPLACED = (
    "`focus` took this label's captions, so the words that they suggest were not tried. Add the "
    "label to `focus`, or remove that key."
)


def analyse_labels(audit: Audit) -> Analysed:
    spec, each, sides = audit.spec, dict[str, Analysed](), Sides()
    mistakes = (truths_of(audit) == 1 - answers_of(audit)).sum(axis=0)
    usual = [audit.classes[n] for n in np.argsort(-mistakes, kind="stable")[:FEW_CLASSES]]
    for label in audit.classes:
        log.info("Label %s", quoted(label))
        view = LabelView(audit, label)
        is_described = not {*view.classes}.isdisjoint(spec.focus or usual)
        skipped = {name: _PASSED_OVER for name in _COSTLY if spec.wants(name) and not is_described}
        each[label] = own = analyse(view, skipped)
        # Otherwise a spec could steer the captions away from a label and lose its findings.
        if "keywords" in skipped and label in usual and (search := own.parts.get("search")):
            incomplete = " ".join(filter(None, [search.incomplete, _DISPLACED]))
            own.parts["search"] = search.model_copy(update={"incomplete": incomplete})
        searched = np.array(view.rows)[view.data.rows_without_near_copies]
        for finding, pair in own.sides.items():
            shown, absent = (np.isin(range(len(audit.data.audit)), searched[s]) for s in pair)
            sides[finding] = shown, absent

    results = {label: Results(**own.parts) for label, own in each.items()}
    parts = join_results(results, audit.data.summary.model_copy(update=audit.subject_for_record()))
    ran = {status.name for status in parts["analyses"] if status.ran}
    for own in each.values():
        own.warnings.extend(
            f"Not run: {ANALYSES[status.name]}. {status.reason}"
            for status in own.parts["analyses"]
            if status.name in ran and not status.ran
        )
    evidence = join_evidence({label: own.evidence for label, own in each.items()})
    warnings = join_warnings({label: own.warnings for label, own in each.items()})
    return Analysed(parts, evidence, sides, warnings)


def write_label_rows(file: Path, audit: Audit, sides: Sides) -> None:
    """The annex's table of images, with each one's labels joined in a cell."""
    images, labels = audit.images, audit.classes
    answers = [
        [name_of_set(tuple(marks), labels) for marks in table.tolist()]
        for table in (truths_of(audit), answers_of(audit))
    ]
    rows = list(range(len(images.names)))
    write_rows(
        file,
        images.names,
        answers,
        images.log_probabilities[:, 1::2],
        labels,
        sides,
        rows,
        order=audit.data.audit.rows_as_listed,
    )
