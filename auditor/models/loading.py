"""From a spec to the model that it names."""

from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING

from auditor.errors import InputError
from auditor.models.checkpoints.folder import is_plain, list_plain, pinned, tracked_checkpoint
from auditor.models.checkpoints.unsupported import refuse_foreign
from auditor.models.interface import AuditedModel, ImageModel, MultiLabelError
from auditor.spec.crosscheck import NO_T_STAR
from auditor.spec.schema import Spec

if TYPE_CHECKING:
    from torch import nn

_NETWORK = {"name", "weights", "weights_key", "arguments", "preprocessing", "outputs"}
_NETWORK |= {"checkpoints", "t_star_rule"}
_PROGRAM = {"name", "weights", "file", "preprocessing", "outputs", "output_name"}
# A key that a kind would ignore is refused: its author believes that it has an effect.
KEYS_BY_KIND = {
    "timm": _NETWORK | {"revision"},
    "torchvision": _NETWORK,
    "transformers": _NETWORK | {"revision", "output_name"},
    "python": _NETWORK | {"output_name"},
    "onnx": _PROGRAM,
    "exported": _PROGRAM,
    "predictions": {"name", "weights", "file", "outputs", "checkpoints", "t_star_rule"},
}
# These would swap the weights, or put a random head on them, behind the digest's back.
RESERVED_ARGUMENTS = {
    "checkpoint_path",
    "num_classes",
    "num_labels",
    "pretrained",
    "pretrained_cfg",
    "pretrained_cfg_overlay",
    "pretrained_strict",
    "weights",
}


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
        _check_keys(spec)
        if spec.model.checkpoints:
            return _tracked_model(spec, spec.model.checkpoints)
    warnings: list[str] = []
    is_published = spec.model.revision and "revision" in KEYS_BY_KIND[spec.model.kind]
    if is_published and (repository := _kind(spec).repository(spec)):
        from auditor.models.checkpoints.hub import at_one_commit

        spec, warnings = at_one_commit(spec, repository)
    model: AuditedModel
    if module is None:
        model = _kind(spec).load(spec)
    else:
        from auditor.models.kinds.live import adopt

        model = adopt(spec, module)
    if isinstance(model, ImageModel) and (unnamed := model.output_reading.unnamed):
        warnings.append(
            f"Of the model's {model.output_reading.width} outputs, those with no name were not "
            f"audited: {len(unnamed)}. Nothing in this report covers them."
        )
    model.warnings = warnings
    return model


def _kind(spec: Spec) -> ModuleType:
    # Each kind imports only its own library; some take seconds, and some are extras.
    return import_module(f"auditor.models.kinds.{spec.model.kind}")


def load_for_trial(spec: Spec) -> AuditedModel:
    """As `load_model`, but the last of a plain folder of checkpoints stands in for t*."""
    if not is_plain(spec):
        return load_model(spec)
    _check_keys(spec)
    return load_checkpoint(spec, list_plain(spec).names[-1])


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
    if is_plain(spec):
        raise InputError(
            f"{spec.where('model', 'checkpoints')}: {folder} is not a BiasTracker's folder, so t* "
            "is not known yet. Name the checkpoint that the audit chose as `model.weights`."
        )
    checkpoint = tracked_checkpoint(spec)
    model: AuditedModel
    if spec.model.kind == "predictions":
        from auditor.models.kinds import tracked_outputs

        model = tracked_outputs.load(spec, folder / checkpoint.name)
    else:
        model = load_checkpoint(spec, checkpoint.name)
    model.info = model.info.model_copy(update={"checkpoint": checkpoint})
    return model


def _check_checkpoints(spec: Spec) -> None:
    model, where = spec.model, spec.where("model", "checkpoints")
    if model.t_star_rule and not model.checkpoints:
        raise InputError(
            f"{spec.where('model', 't_star_rule')}: this chooses among `model.checkpoints`, which "
            "is not given. Give it, or remove this key."
        )
    if model.checkpoints and model.is_multi_label:
        raise InputError(f"{where}: {NO_T_STAR}")
    if model.checkpoints and (model.weights or model.file):
        other = "weights" if model.weights else "file"
        raise InputError(f"{where}: this takes the place of `model.{other}`. Keep one of the two.")
    if is_plain(spec) and model.kind == "predictions":
        raise InputError(
            f"{where}: kind predictions reads the outputs that a BiasTracker kept, and "
            f"{model.checkpoints} is not a tracker's folder. Name one, or set `kind` and `name` "
            "to the network that these checkpoints are of."
        )
    if is_plain(spec) and not (spec.data.train or (spec.data.split and spec.data.split.train)):
        list_plain(spec)  # A wrong folder is the likelier mistake, so it is named first.
        raise InputError(
            f"{where}: t* is chosen by the mistakes on the training images, and never on audit "
            "images. Give `data.train`, or name one checkpoint as `model.weights`."
        )


def _check_keys(spec: Spec) -> None:
    model = spec.model
    allowed = KEYS_BY_KIND[model.kind] | {"kind", "classes", "task", "decision", "thresholds"}
    for key, path in (("weights", model.weights), ("file", model.file)):
        if path and model.kind != "python":  # The user's own function may load anything.
            refuse_foreign(path, spec.where("model", key))
    for key, value in model:
        if value and key not in allowed:
            fix = "Call it `weights`." if key == "file" else "Remove it."
            raise InputError(f"{spec.where('model', key)}: kind {model.kind} takes no {key}. {fix}")
    _check_checkpoints(spec)
    for key, path in (("weights", model.weights), ("file", model.file)):
        if path and not path.exists():
            raise InputError(
                f"{spec.where('model', key)}: {path} does not exist. "
                "Paths are relative to the spec's folder."
            )
    if model.kind != "python" and (reserved := RESERVED_ARGUMENTS & model.arguments.keys()):
        raise InputError(
            f"{spec.where('model', 'arguments', min(reserved))}: remove this argument. "
            "`model.weights` gives the weights, and `model.classes` the number of outputs."
        )
