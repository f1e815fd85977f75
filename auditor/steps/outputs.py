"""The audited model's outputs for a set of images."""

from pathlib import Path

import numpy as np

from auditor.analysis.margins import decision_scores
from auditor.arrays import Floats
from auditor.data.dataset import Dataset
from auditor.models.interface import AuditedModel
from auditor.probes.images import files_of
from auditor.record.subject import ModelInfo
from auditor.runtime.cache import Cache
from auditor.steps.classified import Classified


def classify(
    model: AuditedModel, dataset: Dataset, rows: list[int], cache: Cache, *, description: str
) -> Classified:
    def run(paths: list[Path]) -> Floats:
        outputs = model.run(paths)
        if outputs.latents is None:
            return outputs.log_probabilities
        return np.hstack([outputs.log_probabilities, outputs.latents])

    files = files_of(dataset, rows)
    table = np.stack(
        cache.map(
            run,
            [file.path for file in files],
            # A table of predictions can give two copies of one picture different answers.
            keys=[file.digest if model.fingerprint else str(file.path) for file in files],
            scope=("audited model", model.fingerprint) if model.fingerprint else None,
            batch_size=32,
            description=description,
        )
    )
    log_probabilities, latents = np.hsplit(table, [len(model.info.classes)])
    return Classified(
        files=files,
        names=[dataset.names[row] for row in rows],
        labels=dataset.labels[rows],
        log_probabilities=log_probabilities,
        scores=shipped_scores(log_probabilities, model.info),
        latents=latents if latents.shape[1] else None,
    )


def shipped_scores(log_probabilities: Floats, info: ModelInfo) -> Floats:
    """Apply the spec's decision threshold, if it has one."""
    if info.decision is None:
        return decision_scores(log_probabilities=log_probabilities)
    return decision_scores(
        log_probabilities=log_probabilities,
        positive=info.classes.index(info.decision.positive),
        threshold=info.decision.threshold,
    )
