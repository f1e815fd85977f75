"""`kind: predictions` from the outputs that a tracker kept at t*."""

import csv
import os
from pathlib import Path

import numpy as np
from scipy.special import log_softmax

from auditor.errors import InputError
from auditor.models.errors import blamed_on_input
from auditor.models.kinds.predictions import PredictionsModel
from auditor.models.outputs.identity import distinct_names, output_names
from auditor.record.subject import ModelInfo
from auditor.record.tracker_folder import IMAGES
from auditor.record.weights import weights_digest
from auditor.spec.schema import Spec

_MASKED = -1e6
"""Stands for a logit of minus infinity. A higher floor would tie real scores."""


def load(spec: Spec, file: Path) -> PredictionsModel:
    where, table = spec.where("model", "checkpoints"), file.with_name(IMAGES)
    if spec.model.outputs == "probabilities":
        raise InputError(f"{spec.where('model', 'outputs')}: a tracker keeps logits. Remove this.")
    with blamed_on_input(where, f"{file.parent} is damaged", "Copy the tracker's folder again."):
        scores = log_softmax(np.load(file, allow_pickle=False).astype(np.float64), axis=1)
        scores = np.maximum(scores, _MASKED)
        with table.open(encoding="utf-8", errors="surrogateescape", newline="") as lines:
            # An image that was drawn twice in a step counts as it was last seen.
            rows = dict(zip((row["id"] for row in csv.DictReader(lines)), scores, strict=True))
    if all(name.isdigit() or not name for name in rows):
        raise InputError(
            f"{where}: the tracker was not given the images' paths, so its outputs cannot be "
            "matched to files. Set `kind` and `name` to audit its weights, or train with "
            "`update(logits, labels, paths)`."
        )
    root = _root(spec, list(rows))
    info = ModelInfo(
        kind="predictions",
        name=spec.model.name,
        revision=None,
        weights_digest=weights_digest(file),
        classes=distinct_names(spec, output_names(spec, None, scores.shape[1])),
        preprocessing={"outputs": "logits, as a tracker kept them during training"},
        decision=spec.model.decision,
    )
    by_file = {os.path.realpath(root / name): row for name, row in rows.items()}
    return PredictionsModel(info, table, by_file)


def _root(spec: Spec, names: list[str]) -> Path:
    """Return the folder that relative paths start from: the one under which most are found."""
    audit, sample = spec.data.audit, names[:: max(1, len(names) // 200)]
    roots = [spec.data.images or audit, audit.parent, spec.folder, Path.cwd()]
    return max(roots, key=lambda root: sum(os.path.isfile(root / name) for name in sample))  # noqa: PTH113
