"""Accuracy, then again without near copies, and with ambiguous pictures or ties read otherwise."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from auditor.analyses.groups.groupings import Groupings
from auditor.analyses.inputs import Inputs
from auditor.analyses.interface import Analysis, Result, Work
from auditor.analyses.performance.answered import Answered
from auditor.analyses.performance.curves import draw_curves
from auditor.analyses.performance.measures import measure_performance
from auditor.analyses.performance.operating_points import (
    operating_points,
    stated_prevalence,
    with_values_in_use,
)
from auditor.analyses.shared.gallery import Gallery
from auditor.analyses.shared.summing_up import worst
from auditor.data.dataset import AuditData, Dataset
from auditor.data.images.files import Reading, is_dicom
from auditor.data.images.inspection import inspect_images
from auditor.instruments.images import files_of
from auditor.models.interface import ImageModel
from auditor.record.evidence import NearCopy
from auditor.record.performance import MEASURES, Performance
from auditor.record.recounts import Recount, View
from auditor.record.schema import Results
from auditor.runtime.cache import Cache
from auditor.spec.model import Decision
from auditor.spec.schema import Spec
from auditor.tasks.classifying import classify
from auditor.tasks.interface import Problem
from auditor.tasks.scores import with_ties_lost

_PAIRS_SHOWN = 12
_DEPTH_SAMPLE = 50
_WORSE = {"calibration_error": max}


@dataclass(frozen=True)
class Performed(Result):
    views: dict[View, Answered]
    """The same cases with other answers, by the recount that has them."""


def run(
    problem: Problem,
    spec: Spec,
    inputs: Inputs,
    cache: Cache,
    gallery: Gallery,
    groupings: Groupings,
    groupings_without_near_copies: Groupings,
) -> Performed:
    data, cases, recounts = problem.data, Answered.of(problem), []
    views: dict[View, Answered] = {}
    if near := len(data.near_copies):
        apart = groupings_without_near_copies
        recounts.append(_recount(apart, "without_near_copies", near, Answered.of(apart.problem)))
    if not isinstance(inputs.model, ImageModel):
        # A table does not say which of two equal scores won, and the order of `classes` is a guess.
        given = problem.answers
        answers = with_ties_lost(scores=given.scores, labels=given.labels, classes=given.classes)
        views["ties_lost"] = replace(cases, predictions=answers)
    elif spec.data.decoding is None and problem.cases.two_readings:
        views["stored_pixels"] = _answered_as_stored(problem, inputs.model, cache)
    changed = {v: int(np.sum(own.predictions != cases.predictions)) for v, own in views.items()}
    views = {view: own for view, own in views.items() if changed[view]}
    recounts += [_recount(groupings, view, changed[view], own) for view, own in views.items()]
    return Performed(
        views=views,
        record={
            "performance": _with_curves(cases, problem.readout.decision, spec),
            "data": data.summary.model_copy(update={"losses": cases.losses()}),
            "recounts": recounts,
        },
        evidence={
            "left_out": data.left_out,
            "conflicts": data.conflicts,
            "near_copies": _show_near_copies(inputs.data, gallery),
            "scenes": gallery.scenes(problem.scenes()) if gallery.draws else {},
        },
    )


def _with_curves(cases: Answered, decision: Decision | None, spec: Spec) -> Performance:
    prevalence = stated_prevalence(spec.data.prevalence, cases.classes, decision)
    performance = with_values_in_use(measure_performance(cases), prevalence)
    if performance.hard_labels or len(performance.classes) < 2:
        return performance
    first = [*spec.focus, *prevalence, *([decision.positive] if decision else [])]
    curves = draw_curves(performance, cases, min_size=spec.groups.min_size, first=first)
    points = operating_points(cases, curves, decision, prevalence, min_size=spec.groups.min_size)
    return performance.model_copy(update={"curves": curves, "operating_points": points})


def _answered_as_stored(problem: Problem, model: ImageModel, cache: Cache) -> Answered:
    rows = problem.cases.two_readings
    stored = replace(problem.cases.take(rows), reading=_as_stored(problem.cases, cache))
    again = classify(model, problem.readout, stored, cache, "Classifying the pixels as stored")
    answers = problem.answers.predictions.copy()
    answers[rows] = again.predictions
    if (scores := problem.answers.soft_scores) is not None:
        scores = scores.copy()
        scores[rows] = again.log_probabilities
    return replace(Answered.of(problem), predictions=answers, log_probabilities=scores)


def _as_stored(data: Dataset, cache: Cache) -> Reading:
    """Without its window, a DICOM file of 16 bits does not say how many are in use. To take all
    would compare the model with pictures that are nearly black, which no loader gives it."""
    reading = data.reading._replace(stored=True)
    rows = sorted(data.two_readings, key=data.digests.__getitem__)[:_DEPTH_SAMPLE]
    paths = [data.paths[row] for row in rows if is_dicom(data.paths[row])]
    depths = [file.depth for file in inspect_images(paths, None, cache, reading).values()]
    peak = max((depth.peak for depth in depths if depth and depth.white > 255), default=0)
    return reading._replace(bits=reading.bits or int(peak).bit_length() or None)


def _recount(groupings: Groupings, view: View, images: int, cases: Answered) -> Recount:
    has_groups = groupings.spec.wants("groups") and groupings.every
    return Recount(
        view=view,
        images=images,
        performance=measure_performance(cases),
        attributes=groupings.measure(cases) if has_groups else [],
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


def _sum_up(problems: Mapping[str, Results]) -> dict[str, Any]:
    # A detector's rows are with its objects, and hold the figures of its boxes too.
    each = [own.performance for own in problems.values() if own.performance.case != "box"]
    rows = [own.classes[-1] for own in each]
    means = ("accuracy", "mean_recall", "mean_precision")
    joined = Performance.model_validate(
        {name: worst((getattr(own, name) for own in each), min) for name in means}
        | {
            "n": next(iter(problems.values())).data.n,
            "worst_recall": worst((row.recall for row in rows), min),
            "worst_precision": worst((row.precision for row in rows), min),
            "classes": rows,
            "hard_labels": each[0].hard_labels,
            "worst": {
                name: worst((getattr(row, name) for row in rows), _WORSE.get(name, min))
                for name in MEASURES
            },
            "confusion": [cell for own in each for cell in own.confusion],
        }
    )
    return {"performance": joined}


ANALYSIS = Analysis(
    run,
    work=lambda _, inputs: Work(classified=len(inputs.data.audit)),
    counts_near_copies=True,
    needs="nothing",
    is_judged=lambda *_: True,
    sum_up=_sum_up,
)
