"""Accuracy, then again without near copies, and with ambiguous pictures or ties read otherwise."""

from dataclasses import replace

import numpy as np

from auditor.analyses.audit import Audit
from auditor.analyses.groups.analysis import attributes_of, groupings_of, lost_images
from auditor.analyses.interface import Analysis, Result, Work
from auditor.analyses.performance.curves import draw_curves
from auditor.analyses.performance.measures import count_losses, measure_performance
from auditor.analyses.shared.gallery import Gallery
from auditor.arrays import Floats, Ints
from auditor.data.dataset import AuditData, Dataset
from auditor.data.images.files import Reading, is_dicom
from auditor.data.images.inspection import inspect_images
from auditor.instruments.images import files_of
from auditor.models.interface import ImageModel
from auditor.record.evidence import NearCopy
from auditor.record.performance import Performance
from auditor.record.recounts import Recount, View
from auditor.runtime.cache import Cache
from auditor.tasks.classifying import classify
from auditor.tasks.single_label import with_ties_lost

_PAIRS_SHOWN = 12
_DEPTH_SAMPLE = 50


def run(audit: Audit) -> Result:
    losses = count_losses((image, None) for image in lost_images(audit.data, audit.classes))
    return Result(
        record={
            "performance": _with_curves(audit),
            "data": audit.data.summary.model_copy(update={"losses": losses}),
            "recounts": _recounts(audit),
        },
        evidence={
            "left_out": audit.data.left_out,
            "conflicts": audit.data.conflicts,
            "near_copies": _show_near_copies(audit.whole.data, audit.gallery),
        },
    )


def _performance(audit: Audit, predictions: Ints, scores: Floats | None) -> Performance:
    data = audit.data.audit
    return measure_performance(
        labels=data.labels,
        predictions=predictions,
        units=data.units,
        classes=audit.classes,
        log_probabilities=scores,
    )


def _with_curves(audit: Audit) -> Performance:
    scores, decision = audit.images.soft_scores, audit.model.info.decision
    performance = _performance(audit, audit.images.predictions, scores)
    if scores is None:
        return performance
    curves = draw_curves(
        performance,
        labels=audit.data.audit.labels,
        units=audit.data.audit.units,
        log_probabilities=scores,
        min_size=audit.spec.groups.min_size,
        first=[*audit.spec.focus, *([decision.positive] if decision else [])],
    )
    return performance.model_copy(update={"curves": curves})


def _recounts(audit: Audit) -> list[Recount]:
    apart, recounts = audit.without_near_copies, []
    if near := len(audit.data.near_copies):
        answers, scores = apart.images.predictions, apart.images.soft_scores
        recounts.append(_measure(apart, "without_near_copies", near, answers, scores))
    data = audit.data.audit
    if (
        data.two_readings
        and audit.spec.data.decoding is None
        and isinstance(audit.model, ImageModel)
    ):
        stored = replace(data, reading=_as_stored(data, audit.cache))
        title = "Classifying the pixels as stored"
        again = classify(audit.model, stored, data.two_readings, audit.cache, description=title)
        answers = audit.images.predictions.copy()
        answers[data.two_readings] = again.predictions
        if changed := int(np.sum(answers != audit.images.predictions)):
            if (scores := audit.images.soft_scores) is not None:
                scores = scores.copy()
                scores[data.two_readings] = again.log_probabilities
            recounts.append(_measure(audit, "stored_pixels", changed, answers, scores))
    if not isinstance(audit.model, ImageModel):
        # A table does not say which of two equal scores won, and the order of `classes` is a guess.
        images = audit.images
        answers = with_ties_lost(scores=images.scores, labels=data.labels, classes=audit.classes)
        if changed := int(np.sum(answers != images.predictions)):
            recounts.append(_measure(audit, "ties_lost", changed, answers, images.soft_scores))
    return recounts


def _as_stored(data: Dataset, cache: Cache) -> Reading:
    """Without its window, a DICOM file of 16 bits does not say how many are in use. To take all
    would compare the model with pictures that are nearly black, which no loader gives it."""
    reading = data.reading._replace(stored=True)
    rows = sorted(data.two_readings, key=data.digests.__getitem__)[:_DEPTH_SAMPLE]
    paths = [data.paths[row] for row in rows if is_dicom(data.paths[row])]
    depths = [file.depth for file in inspect_images(paths, None, cache, reading).values()]
    peak = max((depth.peak for depth in depths if depth and depth.white > 255), default=0)
    return reading._replace(bits=reading.bits or int(peak).bit_length() or None)


def _measure(
    audit: Audit, view: View, images: int, predictions: Ints, scores: Floats | None
) -> Recount:
    groupings = groupings_of(audit) if audit.spec.wants("groups") else None
    return Recount(
        view=view,
        images=images,
        performance=_performance(audit, predictions, scores),
        attributes=attributes_of(audit, groupings, predictions, scores) if groupings else [],
    )


def _show_near_copies(data: AuditData, gallery: Gallery) -> list[NearCopy]:
    pairs = list(data.near_copies.items())
    shown = set(np.linspace(0, len(pairs) - 1, _PAIRS_SHOWN).round().tolist())
    near_copies = []
    for position, (row, original) in enumerate(pairs):
        assert data.train is not None
        files = None
        if position in shown:
            first, second = files_of(data.audit, [row]) + files_of(data.train, [original])
            files = gallery.thumbnail_of(first), gallery.thumbnail_of(second)
        names = data.audit.names[row], data.train.names[original]
        near_copies.append(NearCopy(name=names[0], training_name=names[1], files=files))
    return near_copies


ANALYSIS = Analysis(
    run, work=lambda _, inputs: Work(classified=len(inputs.data.audit)), counts_near_copies=True
)
