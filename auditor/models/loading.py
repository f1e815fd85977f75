"""From a spec to the model that it names."""

from pathlib import Path
from typing import TYPE_CHECKING

from auditor.errors import InputError
from auditor.models.checkpoints.folder import (
    is_untracked_folder,
    list_checkpoints,
    pinned,
    tracked_checkpoint,
)
from auditor.models.errors import MultiLabelError
from auditor.models.interface import AuditedModel, ImageModel
from auditor.models.keys import KEYS_BY_KIND, check_keys
from auditor.models.kinds import kind_module
from auditor.spec.schema import Spec

if TYPE_CHECKING:
    from torch import nn


def load_model(spec: Spec, module: "nn.Module | None" = None) -> AuditedModel:
    """Load and try the spec's model, or take `module` in its place. Bad input raises InputError."""
    try:
        return _load(spec, module)
    except MultiLabelError:
        if spec.model.task:
            raise
    return _load(spec.with_task("multi-label"), module)


def _load(spec: Spec, module: "nn.Module | None") -> AuditedModel:
    if module is None:
        check_keys(spec)
        if spec.model.checkpoints:
            return _tracked_model(spec, spec.model.checkpoints)
    kind, warnings = spec.model.kind, list[str]()
    is_published = spec.model.revision and "revision" in KEYS_BY_KIND[kind]
    if is_published and (repository := kind_module(kind).repository(spec)):
        from auditor.runtime.hub import resolve

        commit, warnings = resolve(spec, repository)
        spec = spec.with_model(revision=commit)
    source = kind_module(kind if module is None else "live", detects=spec.model.is_detector)
    model: AuditedModel = source.load(spec) if module is None else source.adopt(spec, module)
    classifies = not spec.model.is_detector
    if classifies and isinstance(model, ImageModel) and (reading := model.output_reading).unnamed:
        warnings.append(
            f"Nothing in this report covers {len(reading.unnamed):,} of the model's "
            f"{reading.width:,} outputs. The audit left out every output that has no name."
        )
    model.warnings = [*warnings, *model.warnings]
    return model


def load_for_trial(spec: Spec) -> AuditedModel:
    """As `load_model`, but the last of a plain folder of checkpoints stands in for t*."""
    if not is_untracked_folder(spec):
        return load_model(spec)
    check_keys(spec)
    return load_checkpoint(spec, list_checkpoints(spec).names[-1])


def load_checkpoint(spec: Spec, name: str) -> AuditedModel:
    from auditor.models.torch_model import TorchModel

    where = spec.where("model", "checkpoints")
    try:
        model = load_model(pinned(spec, name))
    except InputError as error:
        raise InputError(f"{where}: the checkpoint {name} cannot be used.\n{error}") from error
    if not isinstance(model, TorchModel):
        raise InputError(
            f"{where}: {spec.model.name} must return a torch.nn.Module, so that each checkpoint "
            "can be loaded into it."
        )
    return model


def _tracked_model(spec: Spec, folder: Path) -> AuditedModel:
    if is_untracked_folder(spec):
        raise InputError(
            f"{spec.where('model', 'checkpoints')}: {folder} is not a BiasTracker's folder, so t* "
            "is not known yet. Name the checkpoint that the audit chose as `model.weights`."
        )
    checkpoint = tracked_checkpoint(spec)
    model: AuditedModel
    if spec.model.kind == "predictions":
        model = kind_module("predictions").load_tracked(spec, folder / checkpoint.name)
    else:
        model = load_checkpoint(spec, checkpoint.name)
    model.info = model.info.model_copy(update={"checkpoint": checkpoint})
    return model
