"""Reads checkpoints as trainers save them: weights only, and strictly."""

import argparse
import collections
import pathlib
import pickle
import re
import zipfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.torch
import torch

from auditor.errors import InputError
from auditor.models.checkpoints.recorded import NOTHING, Recorded, from_text, recorded_in
from auditor.models.checkpoints.unsupported import (
    DETECTOR,
    has_detector_weights,
    refuse_unsupported_format,
)
from auditor.models.errors import blamed_on_input, ordinal_advice
from auditor.record.digests import digest_bytes
from auditor.record.weights import weight_files
from auditor.spec.schema import Spec
from auditor.spec.text import bare_list

State = dict[str, torch.Tensor]

# Tensors that trainers keep beside the network, and that play no part in its outputs.
_TRAINING_ONLY = re.compile(
    r"optim|sched|rng|random_state|loss|criterion|metric|callbacks|loops|n_averaged|"
    r"hyper_param|history",
    re.IGNORECASE,
)
_WRAPPERS = re.compile(r"(?<![^.])(_orig_mod|_fsdp_wrapped_module|_checkpoint_wrapped_module)\.")
_HOW_TO_SAVE = "Save the weights alone, with `torch.save(model.state_dict(), 'model.pt')`."


def _plain_types() -> list[Any]:
    """Return the data types that a checkpoint may hold beside tensors. None of them runs code."""
    scalar, array = np.float64(0).__reduce__()[0], np.zeros(0).__reduce__()[0]
    return [
        argparse.Namespace,
        collections.defaultdict,
        dict,
        list,
        np.dtype,
        np.ndarray,
        *{type(np.dtype(code)) for code in "?bhilqBHILQefdU"},
        *((scalar, f"numpy.{core}.multiarray.scalar") for core in ("core", "_core")),
        *((array, f"numpy.{core}.multiarray._reconstruct") for core in ("core", "_core")),
        *(
            (pathlib.PurePath, f"{module}.{name}")
            for module in ("pathlib", "pathlib._local")
            for name in ("PosixPath", "WindowsPath")
        ),
    ]


def read_checkpoint(spec: Spec, path: Path) -> tuple[State, Recorded]:
    """Return the network's tensors from a file or a folder of shards, and what it says of them."""
    refuse_unsupported_format(path, spec.where("model", "weights"))
    where = f"{spec.where('model', 'weights')}: {path}"
    files = weight_files(path) if path.is_dir() else [path]
    if len(files) > 1 and not any(path.glob("*.index.json")):
        raise InputError(
            f"{where} holds several weight files ({bare_list([file.name for file in files])}) "
            "and no index of shards. Name the one to audit."
        )
    state: State = {}
    recorded = NOTHING
    for file in files:
        content, settings = _read_file(where, file)
        state |= _choose(spec, where, content)
        recorded = recorded_in(settings, where)
    return without_wrappers(state), recorded


def without_wrappers(state: State) -> State:
    """Remove what compiling and sharding add to the names of the tensors."""
    return {_WRAPPERS.sub("", key): tensor for key, tensor in state.items()}


def _read_file(where: str, path: Path) -> tuple[Any, Any]:
    """Return what holds the tensors, and what holds any settings."""
    fix = "Check that it is a whole safetensors or PyTorch file."
    with blamed_on_input(where, "cannot be read as weights", fix):
        with path.open("rb") as file:
            start = file.read(64)
        if start[8:9] == b"{":
            with safetensors.safe_open(path, "pt") as opened:
                return safetensors.torch.load_file(path), from_text(opened.metadata() or {})
        if start.startswith(b"PK"):
            with zipfile.ZipFile(path) as archive:
                names = {Path(name).name for name in archive.namelist()}
            if "archive_format" in names:
                raise InputError(f"{where} is an exported program. Use `kind: exported`.")
        elif not start.startswith(b"\x80"):
            raise InputError(f"{where} is not a checkpoint. {fix} For ONNX, use `kind: onnx`.")
        try:
            with torch.serialization.safe_globals(_plain_types()), path.open("rb") as file:
                content = torch.load(file, map_location="cpu", weights_only=True)
        except pickle.UnpicklingError as error:
            found = re.search(r"GLOBAL (\S+)", str(error))
            raise InputError(
                f"{where} holds {f'an object of the class {found[1]}' if found else 'an object'}, "
                f"and loading that could run code. {_HOW_TO_SAVE}"
            ) from error
    return content, content


def _states(content: Any, trail: str = "", depth: int = 0) -> Iterator[tuple[str, State]]:
    """Yield each mapping of names to tensors in a checkpoint, with the keys that lead to it."""
    if not isinstance(content, Mapping) or depth > 4:
        return
    tensors = {k: v for k, v in content.items() if isinstance(k, str) and torch.is_tensor(v)}
    if any(key.endswith("weight") for key in tensors):
        yield trail, tensors
    for key, value in content.items():
        if isinstance(key, str) and not _TRAINING_ONLY.search(key):
            yield from _states(value, f"{trail}.{key}".lstrip("."), depth + 1)


def _choose(spec: Spec, where: str, content: Any) -> State:
    states = dict(_states(content))
    if not states and isinstance(content, Mapping) and all(map(torch.is_tensor, content.values())):
        states = {"": dict(content)} if content else {}
    if not states:
        raise InputError(f"{where} holds no state dict. {_HOW_TO_SAVE}")
    if wanted := spec.model.weights_key:
        whole = {f"{t}.{k}".lstrip("."): v for t, state in states.items() for k, v in state.items()}
        if chosen := states.get(wanted) or _under(whole, f"{wanted}."):
            return chosen
        choices = sorted({trail or key.split(".")[0] for trail in states for key in states[trail]})
        raise InputError(
            f"{spec.where('model', 'weights_key')}: the checkpoint has no {wanted!r}. "
            f"It has {bare_list(choices)}."
        )
    if len(states) > 1:
        raise InputError(
            f"{where} holds several sets of weights: {bare_list(states)}. "
            "Set `model.weights_key` to the one that ships."
        )
    return next(iter(states.values()))


def _under(state: State, prefix: str) -> State:
    return {key.removeprefix(prefix): v for key, v in state.items() if key.startswith(prefix)}


def unwrap(state: State, expected: Mapping[str, Any]) -> State:
    """Remove a wrapper's prefix, such as `module.`. Other keys stay, to be reported as misfits."""
    votes = collections.Counter({"": 0})
    for key in state:
        starts = [0, *(dot.end() for dot in re.finditer(r"\.", key))]
        votes.update(key[:start] for start in starts if key[start:] in expected)
    prefix = max(votes, key=lambda candidate: (votes[candidate], -len(candidate)))
    inner = _under(state, prefix)
    outer = {f"{k} (outside {prefix})": v for k, v in state.items() if not k.startswith(prefix)}
    return {
        key: tensor
        for key, tensor in (inner | outer).items()
        if key in expected or not _TRAINING_ONLY.search(key.split(".")[0])
    }


def has_one_output(state: State, module: torch.nn.Module) -> bool:
    """Whether the checkpoint has one output where the module has two."""
    expected = module.state_dict()
    return any(
        key in expected and (tensor.shape[:1], expected[key].shape[:1]) == ((1,), (2,))
        for key, tensor in unwrap(state, expected).items()
    )


def load_strictly(spec: Spec, module: torch.nn.Module, state: State) -> None:
    """Fill every weight of the module from the checkpoint, or say what does not fit."""
    expected = module.state_dict()
    state = unwrap(state, expected)
    # safetensors stores tied weights once.
    filled = {expected[key].data_ptr() for key in state if key in expected}
    missing = [
        key
        for key, tensor in expected.items()
        if torch.is_tensor(tensor)
        and tensor.data_ptr() not in filled
        and not key.endswith("num_batches_tracked")
    ]
    derived = dict(module.named_buffers())  # older versions saved some that are now computed
    require_fit(
        spec,
        missing=missing,
        unexpected=[key for key in state if key not in expected and key not in derived],
        mismatched=[
            (key, tensor.shape, expected[key].shape)
            for key, tensor in state.items()
            if key in expected and tensor.shape != expected[key].shape
        ],
    )
    if any(t.dtype == torch.float64 and t.ndim > 1 for t in state.values()):
        module.double()
    module.load_state_dict(state, strict=False)


def require_fit(
    spec: Spec, *, missing: list[str], unexpected: list[str], mismatched: list[tuple[str, Any, Any]]
) -> None:
    if has_detector_weights(unexpected) and not spec.model.is_detector:
        raise InputError(f"{spec.where('model', 'weights')}: {spec.model.weights} is {DETECTOR}")
    shapes = [f"{k} is {list(got)} but should be {list(need)}" for k, got, need in mismatched]
    kinds = {"missing": missing, "not in the model": unexpected, "wrong shape": shapes}
    if problems := "".join(
        f"\n  {kind}: {bare_list(keys)}" for kind, keys in kinds.items() if keys
    ):
        is_one_short = bool(mismatched) and all(
            len(got) and len(need) and 1 < got[0] == need[0] - 1 for _, got, need in mismatched
        )
        raise InputError(
            f"{spec.where('model', 'weights')}: {spec.model.weights or 'the published weights'} "
            f"does not fit {spec.model.name or 'the model'}:{problems}\n"
            "Check `name`, that `classes` lists every output, and `arguments` such as img_size. "
            "If the file holds several networks, set `weights_key`. For a changed architecture, "
            "use `kind: python`." + (ordinal_advice(spec) if is_one_short else "")
        )


def state_digest(module: torch.nn.Module) -> str:
    """Return the digest of the file that `safetensors.torch.save_file` writes for these weights."""
    state = {
        key: tensor.detach().cpu().clone(memory_format=torch.contiguous_format)
        for key, tensor in module.state_dict().items()
        if torch.is_tensor(tensor)
    }
    return digest_bytes(safetensors.torch.save(state))
