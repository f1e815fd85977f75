"""Writes the retrained weights, and a spec that audits them."""

import os
from pathlib import Path
from typing import Any

import safetensors.torch

from auditor.mitigation import destination
from auditor.models.files import spec_folder
from auditor.models.torch_model import TorchModel
from auditor.record.weights import CONFIG_FILES
from auditor.record.writing import replace_file
from auditor.spec.schema import Spec
from auditor.spec.writing import to_yaml


def write_model(spec: Spec, model: TorchModel, out: Path) -> Path:
    """Return the new spec's path."""
    state = {
        key: tensor.detach().cpu().contiguous().clone()
        for key, tensor in model.module.state_dict().items()
    }
    replace_file(out / destination.WEIGHTS, safetensors.torch.save(state, {"format": "pt"}))
    configs = _configs(model.spec)
    for config in configs:
        replace_file(out / config.name, config.read_bytes())

    keys = spec.model_dump(exclude_defaults=True, exclude={"policy"})
    section = keys["model"]
    for outdated in ("checkpoints", "t_star_rule", "weights_key"):
        section.pop(outdated, None)
    section["weights"] = "." if configs else destination.WEIGHTS
    section["classes"] = model.info.classes
    if spec.model.name:
        section["name"] = _located(spec, spec.model.name)
    # That recipe is not how the new weights were made.
    keys.get("naming", {}).pop("retrained_nulls", None)
    keys = {**_relative(keys, out.resolve()), "policy": spec.policy}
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
    if weights.is_dir() or (
        spec.model.kind == "transformers" and b'"model_type"' in config.read_bytes()
    ):
        return [folder / name for name in CONFIG_FILES if (folder / name).is_file()]
    return []


def _located(spec: Spec, name: str) -> str:
    """`model.name` may be a file or a folder beside the old spec."""
    folder = spec_folder(spec)
    if spec.model.kind == "python":
        source, _, function = name.rpartition(":")
        stem = source.removesuffix(".py")
        files = [folder / f"{stem}.py", folder.joinpath(*stem.split(".")).with_suffix(".py")]
        return next((f"{file}:{function}" for file in files if file.is_file()), name)
    is_folder = spec.model.kind == "transformers" and (folder / name).is_dir()
    return str(folder / name) if is_folder else name


def _relative(value: Any, out: Path) -> Any:
    if isinstance(value, dict):
        return {key: _relative(item, out) for key, item in value.items()}
    if isinstance(value, list):
        return [_relative(item, out) for item in value]
    if isinstance(value, Path) and value.drive == out.drive:
        return Path(os.path.relpath(value.parent.resolve() / value.name, out))
    return value
