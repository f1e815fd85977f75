"""About how long a run will take on this machine."""

import time

import numpy as np
import torch

from auditor.analysis.many_classes import FEW_CLASSES
from auditor.models.checkpoint_folder import is_plain, list_plain
from auditor.probes.precision import fastest_precision
from auditor.probes.vocabulary import built_in_terms
from auditor.spec.schema import Spec
from auditor.steps.explain_inputs import MOST_EXAMPLES
from auditor.steps.features import MAPS_A_CELL, MOST_CLASSES
from auditor.steps.inputs import Inputs, instruments_needed
from auditor.steps.interventions import MOST_IMAGES
from auditor.steps.tcav import SCORED_A_CLASS

# Time for one item with the default instruments, as a multiple of the matrix product below.
_CAPTION_COST, _IMAGE_COST, _WORD_COST = 95.0, 9.0, 2.4
_FIXED_SECONDS = 30
_SAMPLE = 8
_USUAL_FINDINGS = 2


def estimate_seconds(spec: Spec, inputs: Inputs) -> float:
    """For an empty cache. It times the model on a few images, which also shows that it runs."""
    audit, train = inputs.data.audit, inputs.data.train
    started = time.perf_counter()
    inputs.model.run(audit.paths[:_SAMPLE])
    per_image = (time.perf_counter() - started) / min(_SAMPLE, len(audit))

    needed = instruments_needed(spec)
    everything = len(audit) + (len(train) if train and "captioner" in needed else 0)
    named = max(len(set(spec.focus)), 2) if spec.focus else FEW_CLASSES
    exemplars = 2 * spec.naming.k * min(len(np.unique(audit.labels)), named)
    passes, mapped = _explanation_work(spec, inputs, exemplars)
    if train and is_plain(spec):
        passes += len(list_plain(spec).names) * len(train)
    cost = _IMAGE_COST * mapped
    if "captioner" in needed:
        cost += _CAPTION_COST * min(everything, exemplars * (1.5 if spec.naming.null_draws else 1))
    if "scorer" in needed:
        cost += _IMAGE_COST * (len(audit) + 2 * exemplars) + _WORD_COST * len(built_in_terms())
    return _FIXED_SECONDS + per_image * (everything + passes) + cost * _product_seconds()


def _explanation_work(spec: Spec, inputs: Inputs, exemplars: int) -> tuple[int, int]:
    """Return about how many images pass through the model, and how many through the scorer."""
    model, images = inputs.model, len(inputs.data.audit)
    classes = min(len(np.unique(inputs.data.audit.labels)), MOST_CLASSES)
    attributes = len({*spec.data.attributes, *spec.probes, *spec.explain.concepts})
    passes = mapped = 0
    if spec.wants("gradcam") and not model.why_no_gradients:
        mapped = len(spec.features) * min(images, 2 * classes * MAPS_A_CELL)
        passes = mapped + 4 * min(images, exemplars + 12 * (attributes + _USUAL_FINDINGS))
    if spec.wants("tcav") and not model.why_no_gradients:
        passes += attributes * min(images, 2 * MOST_EXAMPLES + classes * SCORED_A_CLASS)
    if spec.wants("interventions") and spec.wants("shortcuts") and not model.why_no_pixels:
        changed = min(images, _USUAL_FINDINGS * MOST_IMAGES)
        passes, mapped = passes + 2 * changed, mapped + changed
    return passes, mapped


def _product_seconds() -> float:
    dtype = getattr(torch, fastest_precision())
    left, right = (torch.ones(n, 768, dtype=dtype) for n in (1024, 3072))
    times = []
    for _ in range(5):
        started = time.perf_counter()
        left @ right.T
        times.append(time.perf_counter() - started)
    return min(times)
