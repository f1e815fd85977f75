"""The audited model's published files, with errors that point into the spec."""

from collections.abc import Sequence
from pathlib import Path

from auditor.runtime.hub import model_file, resolve
from auditor.spec.schema import Spec
from auditor.spec.text import quoted

LOCAL_COPY = "For a model on disk, set `model.weights`."


def at_one_commit(spec: Spec, repository: str) -> tuple[Spec, list[str]]:
    """Return the spec with a commit in place of a branch or a tag, and any warning."""
    revision, where = spec.model.revision, spec.where("model", "revision")
    assert revision is not None
    commit, is_current = resolve(repository, revision, where=where, instead=LOCAL_COPY)
    warning = (
        f"The Hugging Face hub could not be asked what the revision {quoted(revision)} of "
        f"{repository} is now, so the cached commit {commit} was audited. It may be out of date."
    )
    model = spec.model.model_copy(update={"revision": commit})
    return spec.model_copy(update={"model": model}), [] if is_current else [warning]


def fetch(spec: Spec, repository: str, names: Sequence[str], revision: str | None) -> Path:
    where = spec.where("model", "name")
    return model_file(repository, names, revision=revision, where=where, instead=LOCAL_COPY)
