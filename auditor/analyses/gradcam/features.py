"""Whether Grad-CAM maps fall on an attribute's features: Tong and Kagal's M1 to M3."""

from collections.abc import Sequence

import numpy as np

from auditor.analyses.gradcam.maps import GradCam
from auditor.analyses.groups.grouping import Grouping
from auditor.analyses.groups.groupings import Groupings
from auditor.analyses.shared.appearance import Appearance
from auditor.analyses.shared.gallery import Gallery
from auditor.analyses.shortcuts.thresholds import SEEN
from auditor.arrays import Bools, Floats, Ints
from auditor.data.dataset import Dataset
from auditor.record.evidence import ToJudge
from auditor.record.explanations import GradCamMetrics, MapCell
from auditor.record.phrases import counted, names
from auditor.stats.explanation_metrics import count_maps, gradcam_metrics, overlap
from auditor.stats.sampling import commonest, in_turn

MAPS_A_CELL = 50
MOST_CLASSES = 12
MOST_GROUPS = 8
_HIGHLIGHT = 0.5
"""The part of a map that a reader takes for its highlight, as a share of its peak."""
_RARELY = 0.05


def no_metrics(reason: str) -> GradCamMetrics:
    return GradCamMetrics(m1=None, m2=None, m3=None, reason=reason)


def stable_order(data: Dataset) -> Ints:
    """Rows in an order that no label, model or seed steers, with each unit's first in front."""
    return in_turn(rows=np.argsort(data.digests, kind="stable"), by=data.units)


def limits_note(labels: Ints, groups: Ints) -> list[str]:
    counts = [
        (len(np.unique(labels)), MOST_CLASSES, "classes"),
        (len(np.unique(groups[groups >= 0])), MOST_GROUPS, "groups"),
    ]
    return [
        f"Only the {most} largest of the {count:,} {what} are covered."
        for count, most, what in counts
        if count > most
    ]


def feature_regions(appearance: Appearance, features: list[str], rows: Sequence[int]) -> Bools:
    """Return features by images by a region's grid. One level holds for every group."""
    directions = appearance.reader.words(features)
    return appearance.patch_maps(rows, directions) >= SEEN


def measure_maps(
    groupings: Groupings, maps: GradCam, grouping: Grouping, gallery: Gallery
) -> tuple[GradCamMetrics, ToJudge | None]:
    problem, spec = groupings.problem, groupings.spec
    features = spec.features.get(grouping.name)
    groups, labels = grouping.labels().best, problem.answers.labels
    if not features:
        return no_metrics(
            "The audit's settings (the spec) do not say, under `features`, which parts of an "
            "image show this attribute."
        ), None
    judged = problem.by_case(groupings.inputs.explain.judgements.get(grouping.name, {}))
    rows = _sample(problem.cases, groups, list(judged))
    if not len(rows):
        return no_metrics("No image has a group of this attribute."), None

    maps.compute(rows.tolist())
    regions = feature_regions(groupings.appearance, features, rows.tolist())
    threshold = spec.explain.overlap
    guessed = np.array(
        [
            falls_on(maps.heat(row), region, threshold)
            for row, region in zip(rows.tolist(), np.asarray(regions.any(axis=0)), strict=True)
        ]
    )
    by_person = np.isin(rows, list(judged))
    on_features = np.array([judged.get(r, guess) for r, guess in zip(rows, guessed, strict=True)])
    counts = count_maps(
        labels=labels[rows],
        groups=groups[rows],
        on_features=on_features,
        wrong=problem.answers.predictions[rows] != labels[rows],
        shape=(len(problem.classes), len(grouping.names())),
    )
    found = np.asarray(regions.any(axis=(2, 3)))
    cells = []
    for class_index, group in np.argwhere(counts.examined):
        inside = (labels[rows] == class_index) & (groups[rows] == group)
        units = len(np.unique(problem.cases.units[rows[inside]]))
        cells.append(
            MapCell(
                class_=problem.classes[class_index],
                group=grouping.names()[group],
                examined=counts.examined[class_index, group],
                on_features=counts.on_features[class_index, group],
                wrong_on_features=counts.wrong_on_features[class_index, group],
                features_found=found[:, inside].any(axis=0).sum(),
                too_small=units < min(spec.groups.min_size, MAPS_A_CELL),
            )
        )

    metrics, notes = gradcam_metrics(counts=counts), limits_note(labels, groups)
    unseen = [word for word, seen in zip(features, found, strict=True) if seen.mean() < _RARELY]
    if unseen and not by_person.all():
        notes.append(f"The image-text model finds {names(unseen)} in hardly any of these images.")
    if unused := len(judged) - by_person.sum():
        notes.append(
            f"The figures leave out {counted(unused, 'judgement')} by a person, because the audit "
            "examines only a sample of the maps."
        )
    if len(unseen) == len(features) and not by_person.all():
        metrics = no_metrics(
            "The image-text model could not find the features in the images, so a person must "
            "judge the maps."
        )
        cells = []
    elif metrics.m3 is None:
        reason = "No class has maps on the features in two groups."
        metrics = metrics.model_copy(update={"reason": reason})
    details = {
        "features": features,
        "overlap": threshold,
        "judged": int(by_person.sum()),
        "agreed": int((by_person & (guessed == on_features)).sum()),
        "cells": cells,
        "notes": notes,
    }
    pictures = [maps.added_to(gallery.picture(problem.answers, r), r) for r in rows.tolist()]
    return metrics.model_copy(update=details), ToJudge(features=features, pictures=pictures)


def falls_on(heat: Floats, region: Bools, threshold: float) -> bool:
    share = overlap(heat=heat * (heat >= _HIGHLIGHT * heat.max()), region=region)
    return share is not None and share > 0 and share >= threshold


def _sample(data: Dataset, groups: Ints, judged: list[int]) -> Ints:
    """A person's judgements are taken first, so that their work is not passed over."""
    labels, order = data.labels, stable_order(data)
    queue = order[np.argsort(~np.isin(order, judged), kind="stable")]
    chosen = [
        row
        for class_index in commonest(values=labels, most=MOST_CLASSES)
        for group in commonest(values=groups, most=MOST_GROUPS)
        for row in queue[(labels[queue] == class_index) & (groups[queue] == group)][:MAPS_A_CELL]
    ]
    return order[np.isin(order, chosen)]
