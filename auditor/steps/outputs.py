"""The audited model's outputs for a set of images."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from auditor.analysis.margins import decision_scores
from auditor.arrays import Floats, Ints
from auditor.data.dataset import Dataset
from auditor.models.interface import AuditedModel
from auditor.probes.images import ImageFile, files_of
from auditor.record.subject import ModelInfo
from auditor.runtime.cache import Cache


@dataclass(frozen=True)
class Classified:
    """Images and what the model made of them, row by row."""

    files: list[ImageFile]
    names: list[str]
    labels: Ints
    log_probabilities: Floats
    scores: Floats
    """The largest in each row is the decision that ships."""
    latents: Floats | None

    @cached_property
    def predictions(self) -> Ints:
        predictions: Ints = self.scores.argmax(axis=1)
        return predictions

    def followed_by(self, other: "Classified") -> "Classified":
        return Classified(
            files=self.files + other.files,
            names=self.names + other.names,
            labels=np.concatenate([self.labels, other.labels]),
            log_probabilities=np.concatenate([self.log_probabilities, other.log_probabilities]),
            scores=np.concatenate([self.scores, other.scores]),
            latents=None
            if self.latents is None or other.latents is None
            else np.concatenate([self.latents, other.latents]),
        )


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
