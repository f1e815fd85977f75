"""The audited model's outputs for a set of images."""

from pathlib import Path
from typing import Any

import numpy as np

from auditor.arrays import Floats, Ints
from auditor.data.dataset import Dataset
from auditor.instruments.images import Decoded, ImageFile, file_pass, files_of
from auditor.models.interface import AuditedModel, ImageModel, Outputs, own_columns
from auditor.models.worker_loader import Loader
from auditor.record.subject import ModelInfo
from auditor.runtime.cache import Cache
from auditor.runtime.passes import Pass
from auditor.tasks.outcomes import Classified
from auditor.tasks.single_label import decide, decision_scores

BATCH_SIZE = 32
_MOST_IN_DOUBLE_PRECISION = 256
"""Outputs. A wider table is the largest that an audit holds, and a network's own are no finer."""


def classify(
    model: AuditedModel, dataset: Dataset, rows: list[int], cache: Cache, *, description: str
) -> Classified:
    return classify_by(model_pass(model, description), dataset, rows, cache)


def model_pass(model: AuditedModel, description: str) -> Pass:
    fields: dict[str, Any] = {
        "description": description,
        "scope": ("outputs", model.fingerprint) if model.fingerprint else None,
        "batch_size": BATCH_SIZE,
        "model": model,
    }
    if isinstance(model, ImageModel):
        return file_pass(
            load=Loader(model), prepare=_prepare, pixels=input_pixels, run=_run_prepared, **fields
        )
    return Pass(run=_run_files, **fields)


def classify_by(work: Pass, dataset: Dataset, rows: list[int], cache: Cache) -> Classified:
    """`work` is from `model_pass`, and may have been planned."""
    files = files_of(dataset, rows)
    # A table of predictions can give two copies of one picture different answers.
    by_content = isinstance(work.model, ImageModel) or work.model.fingerprint
    keys = [file.key if by_content else str(file.path) for file in files]
    log_probabilities, *latents = cache.run(work, files, keys=keys)
    return Classified(
        files=files,
        names=[dataset.names[row] for row in rows],
        labels=dataset.labels[rows],
        log_probabilities=own_columns(log_probabilities, work.model.info),
        scores=shipped_scores(log_probabilities, work.model.info),
        latents=latents[0] if latents else None,
    )


def shipped_scores(log_probabilities: Floats, info: ModelInfo) -> Floats:
    """Apply the spec's decision threshold, if it has one, to all that the model gave."""
    log_probabilities = own_columns(log_probabilities, info)
    if info.decision is None:
        return decision_scores(log_probabilities=log_probabilities)
    return decision_scores(
        log_probabilities=log_probabilities,
        positive=info.classes.index(info.decision.positive),
        threshold=info.decision.threshold,
    )


def label_answers(log_probabilities: Floats, info: ModelInfo) -> Ints:
    """For a multi-label model, images by labels: 1 where it gives the label."""
    each = (shipped_scores(log_probabilities, info.of_label(label)) for label in info.classes)
    return np.column_stack([decide(scores) for scores in each])


def input_pixels(model: ImageModel, file: ImageFile) -> int:
    return model.input_pixels(file.path)


def _prepare(model: ImageModel, decoded: Decoded) -> tuple[Path, Any]:
    return decoded.path, model.prepare_image(decoded.image)


def _run_prepared(model: ImageModel, batch: list[tuple[Path, Any]]) -> tuple[Floats, ...]:
    return _columns(model.run_named(*zip(*batch, strict=True)))


def _run_files(model: AuditedModel, files: list[ImageFile]) -> tuple[Floats, ...]:
    return _columns(model.run([file.path for file in files]))


def _columns(outputs: Outputs) -> tuple[Floats, ...]:
    table = outputs.log_probabilities
    if table.shape[1] > _MOST_IN_DOUBLE_PRECISION:
        table = table.astype(np.float32)
    return (table,) if outputs.latents is None else (table, outputs.latents)
