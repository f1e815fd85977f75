"""`kind: python`: a function of the user's that returns the model. This runs their code."""

import importlib
import importlib.util
import sys
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
from torch import nn

from auditor.errors import InputError
from auditor.models.black_box import BlackBoxModel, Program
from auditor.models.checkpoints.recorded import NOTHING, Recorded
from auditor.models.checkpoints.weights import load_strictly, read_checkpoint
from auditor.models.errors import blamed_on_input
from auditor.models.interface import ImageModel
from auditor.models.kinds.live import adopt
from auditor.models.outputs.identity import Origin
from auditor.models.preprocessing import stated_recipe
from auditor.record.digests import digest_bytes
from auditor.record.weights import weights_digest
from auditor.spec.schema import Spec

NO_GRADIENTS = (
    "The audit cannot look inside the model, because it was given as a function that returns "
    "only scores, and no gradients."
)
_folders_on_path: set[str] = set()


def load(spec: Spec) -> ImageModel:
    model, digest, recorded = build(spec)
    if isinstance(model, nn.Module):
        return adopt(spec, model, digest, live=False, recorded=recorded)
    origin = Origin(require_digest(spec, digest))
    recipe = stated_recipe(spec, None) if spec.model.preprocessing else None
    return BlackBoxModel(spec, Program(_as_array(model), recipe, NO_GRADIENTS), origin)


def build(spec: Spec) -> tuple[Callable[..., Any], str | None, Recorded]:
    """Return the user's model, the digest of its weights, and what their file records."""
    where, weights = spec.where("model", "name"), spec.model.weights
    source, _, function = (spec.model.name or "").rpartition(":")
    if not source or not function.isidentifier():
        raise InputError(
            f"{where}: name the function that returns the model, as `module:function` or "
            "`file.py:function`."
        )
    digest = weights_digest(weights) if weights else None
    fix = "The module is looked for beside the spec, then among installed packages."
    with blamed_on_input(where, f"{spec.model.name} failed", fix):
        model = getattr(import_beside(source, spec.folder), function)(**spec.model.arguments)
    recorded = NOTHING
    if isinstance(model, nn.Module) and weights:
        state, recorded = read_checkpoint(spec, weights)
        load_strictly(spec, model, state)
    if not callable(model):
        raise InputError(
            f"{where}: {spec.model.name} returned {type(model).__name__}. It must return a "
            "torch.nn.Module, or a function from a batch of images to their scores."
        )
    return model, digest, recorded


def require_digest(spec: Spec, digest: str | None) -> str:
    if digest is None:
        raise InputError(
            f"{spec.where('model', 'weights')}: name the file that {spec.model.name} loads, "
            "so that the report can say which weights were audited."
        )
    return digest


def import_beside(source: str, folder: Path) -> ModuleType:
    file = folder / (source if source.endswith(".py") else f"{source}.py")
    _put_on_path(str(file.parent))
    if not file.is_file() and not source.endswith(".py"):
        return importlib.import_module(source)
    # By its path, or a `model.py` that was imported for another spec would stand in for it.
    name = f"{file.stem}_{digest_bytes(bytes(file))[:12]}"
    found: Any = importlib.util.spec_from_file_location(name, file)
    module = sys.modules[name] = importlib.util.module_from_spec(found)
    found.loader.exec_module(module)
    return module


def _put_on_path(folder: str) -> None:
    """It stays there, because the user's code may import its neighbours at any later call.

    An earlier spec's folder goes behind it, and its modules of the same names are forgotten.
    """
    ours, others = {entry.stem for entry in Path(folder).glob("*")}, _folders_on_path - {folder}
    for name, module in list(sys.modules.items()):
        top = name.partition(".")[0]
        if top in ours and any(_lies_in(module, Path(other, top)) for other in others):
            del sys.modules[name]
    if folder in _folders_on_path or folder not in sys.path:
        _folders_on_path.add(folder)
        earlier = [place for place in sys.path if place in _folders_on_path and place != folder]
        sys.path[:] = [p for p in sys.path if p not in _folders_on_path] + [folder, *earlier]


def _lies_in(module: ModuleType, package: Path) -> bool:
    file = Path(getattr(module, "__file__", None) or "")
    return package in file.parents or file == package.with_name(f"{package.name}.py")


def _as_array(function: Callable[[Any], Any]) -> Callable[[Any], Any]:
    def call(batch: Any) -> Any:
        result = function(batch)
        if isinstance(result, list):  # A detector gives a mapping for each image.
            return result if result and isinstance(result[0], dict) else np.asarray(result)
        is_array = hasattr(result, "shape") and not hasattr(result, "detach")
        return np.asarray(result) if is_array else result

    return call
