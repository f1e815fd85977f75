"""The audited model's outputs for a set of images."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from auditor.arrays import Floats
from auditor.data.dataset import Dataset
from auditor.instruments.images import Decoded, ImageFile, file_pass, files_of
from auditor.models.detectors.detector import Detector
from auditor.models.detectors.image_detector import ImageDetector
from auditor.models.interface import AuditedModel, ImageModel, Outputs
from auditor.models.worker_loader import Loader
from auditor.runtime.cache import Cache
from auditor.runtime.passes import Pass
from auditor.tasks.outcomes import Classified, Readout

BATCH_SIZE = 32
_MOST_IN_DOUBLE_PRECISION = 256
"""Outputs. A wider table is the largest that an audit holds, and a network's own are no finer."""


def classify(
    model: AuditedModel, readout: Readout, cases: Dataset, cache: Cache, description: str
) -> Classified:
    outputs = run_model(model_pass(model, description), files_of(cases), cache)
    return readout.classified(cases, outputs)


def model_pass(model: AuditedModel, description: str) -> Pass:
    fields: dict[str, Any] = {
        "description": description,
        "scope": ("outputs", model.fingerprint) if model.fingerprint else None,
        "batch_size": BATCH_SIZE,
        "model": model,
        "is_ragged": isinstance(model, Detector),
    }
    if isinstance(model, ImageModel):
        return file_pass(
            load=Loader(model), prepare=_prepare, pixels=input_pixels, run=_run_prepared, **fields
        )
    return Pass(run=_run_files, **fields)


def run_model(work: Pass, files: list[ImageFile], cache: Cache) -> Outputs:
    """`work` is from `model_pass`, and may have been planned."""
    first, *latents = run_pass(work, files, cache)
    if isinstance(work.model, Detector):
        return work.model.outputs(first)
    return Outputs(first, latents[0] if latents else None)


def run_pass(work: Pass, files: list[ImageFile], cache: Cache) -> list[Floats]:
    """Return the columns as the cache keeps them. A detector's one has each image's `box_rows`."""
    # A table of predictions can give two copies of one picture different answers.
    by_content = isinstance(work.model, ImageModel) or work.model.fingerprint
    keys = [file.key if by_content else str(file.path) for file in files]
    return cache.run(work, files, keys=keys)


def input_pixels(model: ImageModel, file: ImageFile) -> int:
    return model.input_pixels(file.path)


def _prepare(model: ImageModel, decoded: Decoded) -> tuple[Path, Any]:
    return decoded.path, model.prepare_image(decoded.image)


def _run_prepared(model: ImageModel, batch: list[tuple[Path, Any]]) -> Sequence[Floats]:
    if isinstance(model, ImageDetector):
        return [model.find_in(picture, path) for path, picture in batch]
    return _columns(model.run_named(*zip(*batch, strict=True)))


def _run_files(model: AuditedModel, files: list[ImageFile]) -> Sequence[Floats]:
    paths = [file.path for file in files]
    return model.find(paths) if isinstance(model, Detector) else _columns(model.run(paths))


def _columns(outputs: Outputs) -> tuple[Floats, ...]:
    table = outputs.log_probabilities
    if table.shape[1] > _MOST_IN_DOUBLE_PRECISION:
        table = table.astype(np.float32)
    return (table,) if outputs.latents is None else (table, outputs.latents)
