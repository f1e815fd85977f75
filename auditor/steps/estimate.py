"""About how long a run will take on this machine."""

import time

import numpy as np
import torch

from auditor.probes.source import fastest_dtype
from auditor.probes.vocabulary import built_in_terms
from auditor.spec.schema import Spec
from auditor.steps.exemplars import MOST_NAMED_CLASSES
from auditor.steps.inputs import Inputs, instruments_needed

# Time for one item with the default instruments, as a multiple of the matrix product below.
_CAPTION_COST, _IMAGE_COST, _WORD_COST = 110.0, 9.0, 2.4
_FIXED_SECONDS = 30
_SAMPLE = 8


def estimate_seconds(spec: Spec, inputs: Inputs) -> float:
    """For an empty cache. It times the model on a few images, which also shows that it runs."""
    audit, train = inputs.data.audit, inputs.data.train
    started = time.perf_counter()
    inputs.model.run(audit.paths[:_SAMPLE])
    per_image = (time.perf_counter() - started) / min(_SAMPLE, len(audit))

    needed = instruments_needed(spec)
    everything = len(audit) + (len(train) if train and "captioner" in needed else 0)
    exemplars = 2 * spec.naming.k * min(len(np.unique(audit.labels)), MOST_NAMED_CLASSES)
    cost = 0.0
    if "captioner" in needed:
        cost += _CAPTION_COST * min(everything, exemplars * (1.5 if spec.naming.null_draws else 1))
    if "scorer" in needed:
        cost += _IMAGE_COST * (len(audit) + 2 * exemplars) + _WORD_COST * len(built_in_terms())
    return _FIXED_SECONDS + per_image * everything + cost * _product_seconds()


def _product_seconds() -> float:
    left, right = (torch.ones(n, 768, dtype=fastest_dtype()) for n in (1024, 3072))
    times = []
    for _ in range(5):
        started = time.perf_counter()
        left @ right.T
        times.append(time.perf_counter() - started)
    return min(times)
