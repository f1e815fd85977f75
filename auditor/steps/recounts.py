"""Measures again without near copies, and with the other reading of ambiguous pictures."""

from dataclasses import replace

import numpy as np

from auditor.analysis.performance import measure_performance
from auditor.arrays import Ints
from auditor.models.interface import ImageModel
from auditor.probes.images import files_of
from auditor.record.evidence import NearCopy
from auditor.record.recounts import Recount, View
from auditor.steps.audit import Audit
from auditor.steps.groups import attributes_of, groupings_of
from auditor.steps.outputs import classify

_PAIRS_SHOWN = 12


def recount(audit: Audit, apart: Audit) -> list[Recount]:
    """`apart` is the audit without its near copies."""
    recounts = []
    if near := len(audit.data.near_copies):
        recounts.append(_measure(apart, "without_near_copies", near, apart.images.predictions))
    data = audit.data.audit
    if (
        data.two_readings
        and audit.spec.data.decoding is None
        and isinstance(audit.model, ImageModel)
    ):
        stored = replace(data, reading=data.reading._replace(stored=True))
        title = "Classifying the pixels as stored"
        again = classify(audit.model, stored, data.two_readings, audit.cache, description=title)
        answers = audit.images.predictions.copy()
        answers[data.two_readings] = again.predictions
        if changed := int(np.sum(answers != audit.images.predictions)):
            recounts.append(_measure(audit, "stored_pixels", changed, answers))
    return recounts


def _measure(audit: Audit, view: View, images: int, predictions: Ints) -> Recount:
    data = audit.data.audit
    groupings = groupings_of(audit) if audit.spec.wants("groups") else None
    return Recount(
        view=view,
        images=images,
        performance=measure_performance(
            labels=data.labels, predictions=predictions, units=data.units, classes=audit.classes
        ),
        attributes=attributes_of(audit, groupings, predictions) if groupings else [],
    )


def show_near_copies(audit: Audit) -> list[NearCopy]:
    data, pairs = audit.data, list(audit.data.near_copies.items())
    shown = set(np.linspace(0, len(pairs) - 1, _PAIRS_SHOWN).round().tolist())
    near_copies = []
    for position, (row, original) in enumerate(pairs):
        assert data.train is not None
        files = None
        if position in shown:
            first, second = files_of(data.audit, [row]) + files_of(data.train, [original])
            files = audit.gallery.thumbnail_of(first), audit.gallery.thumbnail_of(second)
        names = data.audit.names[row], data.train.names[original]
        near_copies.append(NearCopy(name=names[0], training_name=names[1], files=files))
    return near_copies
