"""Where a spec's model lies on disk."""

from pathlib import Path

from auditor.errors import InputError
from auditor.spec.schema import Spec


def model_file(spec: Spec) -> Path:
    """Return the one file of a kind that has nothing else. Either key may name it."""
    named = {path for path in (spec.model.file, spec.model.weights) if path}
    if len(named) != 1 or not min(named).is_file():
        raise InputError(
            f"{spec.where('model', 'file')}: kind {spec.model.kind} needs exactly one file. "
            "Give it as `file`."
        )
    return named.pop()


def spec_folder(spec: Spec) -> Path:
    return spec._file.parent if spec._file else Path.cwd()
