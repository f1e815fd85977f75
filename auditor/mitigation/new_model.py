"""Writes the retrained weights, and a spec that audits them."""

import os
from pathlib import Path
from typing import Any

import safetensors.torch

from auditor.mitigation import destination
from auditor.models.torch_model import TorchModel
from auditor.record.weights import CONFIG_FILES
from auditor.record.writing import replace_file
from auditor.spec.schema import Spec
from auditor.spec.writing import to_yaml

_LOADER_FILE = "load_network.py"
_PACKAGE_LOADER = """\
import importlib
import sys
from pathlib import Path

sys.path.append(str((Path(__file__).parent / {folder!r}).resolve()))
build = getattr(importlib.import_module({source!r}), {name!r})
"""


def write_model(spec: Spec, model: TorchModel, out: Path) -> Path:
    """Return the new spec's path."""
    state = {
        key: tensor.detach().cpu().contiguous().clone()
        for key, tensor in model.module.state_dict().items()
    }
    metadata = {"format": "pt"} | model.recorded.as_metadata()
    replace_file(out / destination.WEIGHTS, safetensors.torch.save(state, metadata))
    configs = _configs(model.spec)
    for config in configs:
        replace_file(out / config.name, config.read_bytes())

    keys = spec.model_dump(exclude_unset=True, exclude={"policy"})
    section = keys["model"]
    for outdated in ("checkpoints", "t_star_rule", "weights_key"):
        section.pop(outdated, None)
    was_folder = bool(configs and model.spec.model.weights and model.spec.model.weights.is_dir())
    section["weights"] = "." if was_folder else destination.WEIGHTS
    section["classes"] = model.output_names
    if spec.model.name:
        section["name"] = _located(spec, spec.model.name, out)
    for role, name in keys.get("instruments", {}).items():
        keys["instruments"][role] = Path(name) if Path(name).is_absolute() else name
    for number, own in enumerate(keys.get("robustness", {}).get("own", {}).values(), 1):
        loader = f"load_change_{number}.py"
        own["function"] = _function_from(out, own["function"], spec.folder, loader)
    # These describe the old weights: how they were trained, and their Grad-CAM maps.
    keys.get("naming", {}).pop("retrained_nulls", None)
    keys.get("explain", {}).pop("judgements", None)
    # The audit images named what was trained against, so the report must not deny it.
    if (provenance := keys["data"].get("provenance", {})).get("used_for_tuning") is False:
        del provenance["used_for_tuning"]
    keys = {**_relative(keys, out), "policy": spec.policy}
    replace_file(out / destination.SPEC, to_yaml(keys).encode())
    return out / destination.SPEC


def _configs(spec: Spec) -> list[Path]:
    """The files that describe the architecture, where they lie beside the old weights."""
    weights = spec.model.weights
    if weights is None or spec.model.kind not in ("timm", "transformers"):
        return []
    folder = weights if weights.is_dir() else weights.parent
    config = folder / "config.json"
    if not config.is_file():
        return []
    own_key = b'"model_type"' if spec.model.kind == "transformers" else b'"pretrained_cfg"'
    if weights.is_dir() or own_key in config.read_bytes():
        return [folder / name for name in CONFIG_FILES if (folder / name).is_file()]
    return []


def _located(spec: Spec, name: str, out: Path) -> str:
    """`model.name` may be a file, a package or a folder beside the old spec."""
    folder = spec.folder
    if spec.model.kind == "transformers" and (folder / name).is_dir():
        return str(_relative(folder / name, out))
    return _function_from(out, name, folder, _LOADER_FILE) if spec.model.kind == "python" else name


def _function_from(out: Path, name: str, folder: Path, loader: str) -> str:
    """`name` is found from `folder`. One in a package there needs a `loader` file in `out`."""
    source, _, function = name.rpartition(":")
    if (file := folder / f"{source.removesuffix('.py')}.py").is_file():
        return f"{_relative(file, out)}:{function}"
    if not (folder / source.partition(".")[0]).is_dir():
        return name
    code = _PACKAGE_LOADER.format(folder=str(_relative(folder, out)), source=source, name=function)
    replace_file(out / loader, code.encode())
    return f"{loader}:build"


def _relative(value: Any, out: Path) -> Any:
    if isinstance(value, dict):
        return {key: _relative(item, out) for key, item in value.items()}
    if isinstance(value, list):
        return [_relative(item, out) for item in value]
    if isinstance(value, Path) and value.drive == out.resolve().drive:
        return Path(os.path.relpath(value.parent.resolve() / value.name, out.resolve()))
    return value
