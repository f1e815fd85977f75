"""The audited model's published files, with errors that point into the spec."""

from collections.abc import Sequence
from pathlib import Path

from auditor.runtime.hub import model_file
from auditor.spec.schema import Spec

LOCAL_COPY = "For a model on disk, set `model.weights`."


def fetch(spec: Spec, repository: str, names: Sequence[str], revision: str | None) -> Path:
    where = spec.where("model", "name")
    return model_file(repository, names, revision=revision, where=where, instead=LOCAL_COPY)
