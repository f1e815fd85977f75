"""The folder that `BiasTracker` writes. Reading it needs no torch."""

from pathlib import Path
from typing import Literal

from pydantic import ValidationError

from auditor.errors import InputError
from auditor.record.base import Part
from auditor.record.checkpoints import MarginHistory
from auditor.record.writing import replace_file

INDEX = "tracker.json"
WEIGHTS = "model.safetensors"
LOGITS = "logits.npy"
IMAGES = "images.csv"


class _Index(Part):
    format: Literal[1]
    history: MarginHistory


def is_tracker_folder(folder: Path) -> bool:
    return (folder / INDEX).is_file()


def step_folder(folder: Path, step: int) -> Path:
    return folder / f"step-{step}"


def read_history(folder: Path) -> MarginHistory:
    try:
        return _Index.model_validate_json((folder / INDEX).read_bytes()).history
    except (OSError, ValidationError) as error:
        raise InputError(
            f"{folder / INDEX} cannot be read: it is damaged, or from a newer auditor. "
            "Restore it, upgrade auditor, or track into a new folder."
        ) from error


def write_history(folder: Path, history: MarginHistory) -> None:
    """Write this last: it is what makes a step's files the current ones."""
    index = _Index(format=1, history=history)
    replace_file(folder / INDEX, index.model_dump_json(indent=1).encode() + b"\n")
