"""Writes the weights and outputs of one step."""

import csv
import os
import re
import shutil
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors import SafetensorError
from safetensors.torch import save_file
from torch import nn

from auditor.errors import InputError
from auditor.models.checkpoints.weights import State, without_wrappers
from auditor.record import tracker_folder as layout
from auditor.tracking.window import Chunk

WRITE_ERRORS = (OSError, SafetensorError)


def network_of(module: Any) -> nn.Module:
    """Return the module inside any parallel or compiled wrappers."""
    if isinstance(module, nn.DataParallel | nn.parallel.DistributedDataParallel):
        return network_of(module.module)
    network: nn.Module = network_of(module._orig_mod) if hasattr(module, "_orig_mod") else module
    return network


def state_of(module: nn.Module) -> State:
    """Return tensors that safetensors takes: whole, contiguous, and sharing no memory."""
    state, seen = {}, set()
    for key, value in network_of(module).state_dict().items():
        if torch.is_tensor(value):
            tensor = value.full_tensor() if hasattr(value, "full_tensor") else value  # sharded
            tensor = tensor.detach().cpu().contiguous()
            memory = tensor.untyped_storage()
            alone = memory.data_ptr() not in seen and memory.nbytes() == tensor.nbytes
            state[key] = tensor if alone else tensor.clone()
            seen.add(memory.data_ptr())
    return without_wrappers(state)


def holds_nan(state: State) -> bool:
    return any(
        t.is_floating_point() and t.sum().isnan() and t.isnan().any() for t in state.values()
    )


def write_step(place: Path, state: State, chunks: Iterable[Chunk], count: int) -> None:
    if place.exists() and not _is_ours(place):
        raise InputError(
            f"{place} holds files that the tracker did not write, and this step is t*. Give the "
            "tracker a folder of its own, apart from your checkpoints."
        )
    place.mkdir(parents=True, exist_ok=True)
    logits_file, images_file = place / layout.LOGITS, place / layout.IMAGES
    logits_file.touch()
    save_file(state, place / layout.WEIGHTS, metadata={"format": "pt"})
    with (
        logits_file.open("wb") as logits,
        images_file.open("w", encoding="utf-8", errors="surrogateescape", newline="") as f,
    ):
        table = csv.writer(f)
        table.writerow(["id", "label"])
        for chunk in chunks:
            if not logits.tell():
                shape = (count, chunk.logits.shape[1])
                header = {"descr": "<f4", "fortran_order": False, "shape": shape}
                np.lib.format.write_array_header_1_0(logits, header)
            logits.write(chunk.logits.astype("<f4", copy=False).tobytes())
            table.writerows(zip(chunk.ids, chunk.labels.tolist(), strict=True))
    # On the disk before the index names them, since a rented machine may stop at any moment.
    for name in (layout.WEIGHTS, layout.LOGITS, layout.IMAGES):
        with (place / name).open("r+b") as file:
            os.fsync(file.fileno())


def remove_other_steps(folder: Path, keep: int | None) -> None:
    for place in folder.iterdir():
        is_other = re.fullmatch(r"step-\d+", place.name) and place.name != f"step-{keep}"
        if is_other and _is_ours(place):
            shutil.rmtree(place, ignore_errors=True)


def _is_ours(place: Path) -> bool:
    """A user's loop may save its own checkpoints under the same names, but not with our logits."""
    if not place.is_dir():
        return False
    # A killed write leaves safetensors' temporary file.
    names = {file.name for file in place.iterdir() if not file.name.startswith(".tmp")}
    ours = {layout.WEIGHTS, layout.LOGITS, layout.IMAGES}
    return not names or (layout.LOGITS in names and names <= ours)
