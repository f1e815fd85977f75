"""Signs that a detector's boxes were misread or cut. Its figures would blame the model for them."""

from collections.abc import Sequence
from typing import get_args

import numpy as np

from auditor.arrays import Floats
from auditor.data.boxes.types import Detections, Objects
from auditor.errors import InputError
from auditor.models.detectors.detector import Detector
from auditor.models.detectors.rows import as_bounds, as_written
from auditor.spec.model import BoxFormat
from auditor.tasks.detection.matching import overlaps

_MOST_IMAGES = 300
_FEWEST_BOXES = 5
_LIKELY_CUT = 0.1
"""Evaluations usually cut at 0.05 or lower, which changes AP little."""
_NEAR, _ON = 0.1, 0.5
_BETTER = 0.2
"""In mean overlap. A model that is merely poor gains nothing like this from another format."""
_STICKS_OUT = 0.1
"""Of the picture's side. Many detectors do not clip their boxes."""
_SUREST = "Of the model's most confident boxes"

_Pair = tuple[Objects, Detections]


def doubts(model: Detector, truth: Sequence[Objects], answers: Sequence[Detections]) -> list[str]:
    """Return warnings. Raise InputError where the boxes plainly have another format."""
    thresholds = np.array([*model.info.thresholds.values()])
    pairs = [
        (objects, _surest(own, thresholds, len(objects.classes)))
        for objects, own in [*zip(truth, answers, strict=True)][:: len(truth) // _MOST_IMAGES + 1]
    ]
    pairs = [pair for pair in pairs if len(pair[1].scores)]
    warnings = _cut(answers, thresholds.min())
    if sum(len(own.scores) for _, own in pairs) < _FEWEST_BOXES:
        return warnings
    return [*warnings, *_other_format(model, pairs), *_misplaced(pairs)]


def _surest(own: Detections, thresholds: Floats, count: int) -> Detections:
    rows = np.lexsort((*own.bounds.T, own.classes, -own.scores))
    rows = rows[(own.scores >= thresholds[own.classes])[rows]][:count]
    return Detections(own.bounds[rows], own.classes[rows], own.scores[rows])


def _cut(answers: Sequence[Detections], threshold: float) -> list[str]:
    scores = np.concatenate([own.scores for own in answers])
    if not len(scores) or scores.min() < min(_LIKELY_CUT, threshold) or not threshold:
        return []
    return [
        f"No box of the model has a score under {np.floor(scores.min() * 1000) / 1000:g}, so boxes "
        "with lower scores may have been removed before the audit. If they were, average precision "
        "is understated, and so is recall at any lower threshold. Ask the engineer to keep every "
        "box, however low its score."
    ]


def _other_format(model: Detector, pairs: list[_Pair]) -> list[str]:
    if (used := model.box_format) is None:
        return []

    def fit(form: BoxFormat) -> float:
        best = []
        for objects, own in pairs:
            size = objects.image_size
            bounds = as_bounds(as_written(own.bounds, used, size), form, size)
            bounds[:, 2:] = bounds[:, 2:].clip(0)
            best.append(overlaps(bounds, objects.bounds).max(axis=1))
        return float(np.concatenate(best).mean())

    fits = {form: fit(form) for form in get_args(BoxFormat)}
    other = max(fits, key=fits.__getitem__)
    if fits[other] < max(_ON, fits[used] + _BETTER):
        return []
    found = (
        f"boxes were read as `{used}`, and overlap the true ones by {fits[used]:.0%} on average. "
        f"Read as `{other}`, they would overlap by {fits[other]:.0%}."
    )
    if model.spec.model.boxes:
        return [
            f"The audit may have misread the format of the model's boxes. The {found} Ask the "
            "engineer to check `model.boxes`."
        ]
    raise InputError(
        f"{model.spec.where('model', 'boxes')}: the model's {found} Set this key to the format "
        "that they have."
    )


def _misplaced(pairs: list[_Pair]) -> list[str]:
    best, is_other, is_outside = [], [], []
    for objects, own in pairs:
        table, size = overlaps(own.bounds, objects.bounds), np.array(objects.image_size)
        same = own.classes[:, None] == objects.classes
        best += table.max(axis=1).tolist()
        is_other += ((table * same).max(axis=1) < _ON)[table.max(axis=1) >= _ON].tolist()
        start, end = own.bounds[:, :2] / size, (own.bounds[:, :2] + own.bounds[:, 2:]) / size
        is_outside += ((start < -_STICKS_OUT) | (end > 1 + _STICKS_OUT)).any(axis=1).tolist()
    check = (
        "The audit may have misread the boxes. Ask the engineer to check their format, that they "
        "belong to these images, and that they are measured on the original image and not on the "
        "model's resized copy."
    )
    warnings = []
    if (share := np.mean(is_outside)) > _STICKS_OUT:
        warnings.append(f"{_SUREST}, {share:.0%} reach well outside their image.")
    if (share := np.mean(np.less(best, _NEAR))) > _ON:
        warnings.append(f"{_SUREST}, {share:.0%} are far from every true object.")
    warnings = [" ".join([*warnings, check])] if warnings else []
    if len(is_other) >= _FEWEST_BOXES and (share := np.mean(is_other)) > _ON:
        warnings.append(
            f"{_SUREST} that lie on an object, {share:.0%} name another class. The classes may "
            "have been mixed up. Ask the engineer to check that each class number stands for the "
            "right name, as in `model.classes`."
        )
    return warnings
