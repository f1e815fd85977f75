"""Ahead of a run: about how long it will take on this machine, and the models to fetch."""

import time
from dataclasses import replace
from pathlib import Path

import torch
from huggingface_hub import constants

from auditor.analyses.inputs import Inputs
from auditor.analyses.interface import Analysis, Work, chosen_analyses
from auditor.analyses.shared.exemplars import FEW_KINDS_OF_ERROR
from auditor.data.dataset import AuditData
from auditor.instruments.instruments import fastest_precision
from auditor.models.checkpoints.folder import is_untracked_folder, list_checkpoints
from auditor.models.loading import load_for_trial
from auditor.record.performance import has_too_few
from auditor.runtime.hub import model_folder
from auditor.spec.schema import Spec
from auditor.spec.settings import Instruments
from auditor.stats.within_classes import FEW_CLASSES
from auditor.tasks.interface import task_of
from auditor.training.head import Backbone

# Time for one item with the default instruments, as a multiple of the matrix product below.
_CAPTION_COST, _IMAGE_COST, _WORD_COST = 95.0, 9.0, 2.4
_FIXED_SECONDS = 30
_SAMPLE = 8


def estimate_seconds(spec: Spec, inputs: Inputs) -> dict[str, float]:
    """By analysis, for an empty cache.

    It times the model on a few images, which also shows that it runs.
    """
    audit, train = inputs.data.audit, inputs.data.train
    # A detector takes one picture at a time, and can take seconds for it.
    sample = audit.paths[: 2 if audit.objects else _SAMPLE]
    started = time.perf_counter()
    inputs.model.run(sample)
    per_image = (time.perf_counter() - started) / len(sample)

    problems = task_of(inputs.model.info).data_of_problems(inputs.data)
    few = FEW_KINDS_OF_ERROR if audit.objects else FEW_CLASSES
    seconds, product = dict[str, float](), _product_seconds()
    if train and is_untracked_folder(spec):
        seconds["choosing t*"] = per_image * len(list_checkpoints(spec).names) * len(train)
    for name, analysis in chosen_analyses(spec):
        work = _work(spec, analysis, inputs, problems)
        captioned = work.captioned * min(len(problems), len(spec.focus) or few)
        cost = _CAPTION_COST * captioned + _IMAGE_COST * work.scored + _WORD_COST * work.words
        seconds[name] = per_image * work.classified + cost * product
    return seconds | {"loading and reports": _FIXED_SECONDS}


def _work(spec: Spec, analysis: Analysis, inputs: Inputs, problems: list[AuditData]) -> Work:
    """Problems whose cases are whole images share every pass but that for captions."""
    if not any(own.audit.boxes for own in problems):
        return analysis.work(spec, replace(inputs, data=problems[0]))
    if analysis.needs == "whole images":
        return Work()
    if analysis.needs != "many cases":
        return analysis.work(spec, inputs)
    large = [own for own in problems if not has_too_few("object", own.summary.units)]
    each = [analysis.work(spec, replace(inputs, data=own)) for own in large] or [Work()]
    return Work(
        captioned=sum(own.captioned for own in each) // len(each),
        scored=sum(own.scored for own in each),
        words=each[0].words,
    )


def _product_seconds() -> float:
    dtype = getattr(torch, fastest_precision())
    left, right = (torch.ones(n, 768, dtype=dtype) for n in (1024, 3072))
    times = []
    for _ in range(5):
        started = time.perf_counter()
        left @ right.T
        times.append(time.perf_counter() - started)
    return min(times)


def download(spec: Spec | None) -> Path:
    """Return the folder that now holds them."""
    for role, name in spec.instruments if spec else Instruments():
        if not Path(name).is_dir():
            model_folder(name, where=spec.where("instruments", role) if spec else f"The {role}")
    if spec:
        load_for_trial(spec)
    else:
        Backbone()
    return Path(constants.HF_HUB_CACHE)
