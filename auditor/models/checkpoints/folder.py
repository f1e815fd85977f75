"""What `model.checkpoints` names: a tracker's folder, or a plain folder of checkpoints."""

import re
from pathlib import Path
from typing import NamedTuple

from auditor.errors import InputError
from auditor.record import tracker_folder
from auditor.record.checkpoints import Checkpoint
from auditor.record.weights import PICKLED_SUFFIXES, TRAINER_STATE
from auditor.spec.schema import Spec

_SUFFIXES = (".safetensors", *PICKLED_SUFFIXES)
# These carry a number that is not a step: Lightning's last-v1.ckpt, and a final model's shards.
_NOT_A_STEP = re.compile(r"(last|best)-v\d+|.*-\d+-of-\d+")


class CheckpointList(NamedTuple):
    names: list[str]
    """Files or folders, in the order of their numbers."""
    unnumbered: list[str]
    """Such as last.ckpt, which has no place in that order."""


def is_untracked_folder(spec: Spec) -> bool:
    """Whether t* is still to be chosen."""
    folder = spec.model.checkpoints
    return folder is not None and not tracker_folder.is_tracker_folder(folder)


def list_checkpoints(spec: Spec) -> CheckpointList:
    folder, where = _folder(spec), spec.where("model", "checkpoints")
    try:
        found = [entry for entry in folder.iterdir() if _is_checkpoint(entry)]
    except OSError as error:
        raise InputError(
            f"{where}: {error.filename} cannot be listed ({error.strerror}). Name a folder of "
            "checkpoints. For one checkpoint, use `model.weights`."
        ) from error
    names = sorted((entry.name for entry in found if _is_numbered(entry)), key=natural_order)
    if len(names) < 2:
        raise InputError(
            f"{where}: t* is chosen among two or more numbered checkpoints, such as epoch-1.pt or "
            f"checkpoint-500/, and {folder} holds {len(names)}. Name the folder that holds them, "
            "or a BiasTracker's folder. For one checkpoint, use `model.weights`."
        )
    return CheckpointList(names, sorted({entry.name for entry in found} - {*names}))


def natural_order(name: str) -> tuple[list[str | int], str]:
    parts = re.split(r"(\d+)", name.casefold())
    return [int(part) if place % 2 else part for place, part in enumerate(parts)], name


def tracked_checkpoint(spec: Spec) -> Checkpoint:
    """Return what a tracker kept: its outputs for `kind: predictions`, and else its weights."""
    folder, where = _folder(spec), spec.where("model", "checkpoints")
    history = tracker_folder.read_history(folder)
    if history.t_star is None:
        why = "no step has a misclassified image" if history.steps else "it has recorded no step"
        raise InputError(
            f"{where}: the tracker in {folder} has no t*, because {why}. Call its `step` during "
            "training, and more often if the model learns within one epoch."
        )
    if spec.model.t_star_rule not in (None, history.rule):
        raise InputError(
            f"{spec.where('model', 't_star_rule')}: the tracker used the rule {history.rule}, and "
            "kept only that step. Remove this key."
        )
    name = tracker_folder.LOGITS if spec.model.kind == "predictions" else tracker_folder.WEIGHTS
    file = tracker_folder.step_folder(folder, history.t_star) / name
    if not file.is_file():
        raise InputError(f"{where}: {file} is missing. Copy the tracker's whole folder.")
    return Checkpoint(name=file.relative_to(folder).as_posix(), source="tracker", history=history)


def pinned(spec: Spec, name: str) -> Spec:
    """Return the spec with this one of its checkpoints as `model.weights`."""
    return spec.with_model(weights=_folder(spec) / name, checkpoints=None, t_star_rule=None)


def _folder(spec: Spec) -> Path:
    assert spec.model.checkpoints is not None
    return spec.model.checkpoints


def _is_checkpoint(entry: Path) -> bool:
    if entry.is_dir() and not entry.name.startswith("."):
        return any(_is_weights(file) for file in entry.iterdir())
    return _is_weights(entry)


def _is_weights(file: Path) -> bool:
    return file.suffix.lower() in _SUFFIXES and not file.name.startswith((".", *TRAINER_STATE))


def _is_numbered(entry: Path) -> bool:
    stem = entry.name if entry.is_dir() else entry.stem
    return bool(re.search(r"\d", stem)) and not _NOT_A_STEP.fullmatch(stem)
