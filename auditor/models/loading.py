"""From a spec to the model that it names."""

from importlib import import_module
from typing import TYPE_CHECKING

from auditor.errors import InputError
from auditor.models.interface import AuditedModel
from auditor.spec.schema import Spec

if TYPE_CHECKING:
    from torch import nn

_NETWORK = {"name", "weights", "weights_key", "arguments", "preprocessing", "outputs"}
_PROGRAM = {"name", "weights", "file", "preprocessing", "outputs", "output_name"}
# A key that a kind would ignore is refused: its author believes that it has an effect.
KEYS_BY_KIND = {
    "timm": _NETWORK | {"revision"},
    "torchvision": _NETWORK,
    "transformers": _NETWORK | {"revision", "output_name"},
    "python": _NETWORK | {"output_name"},
    "onnx": _PROGRAM,
    "exported": _PROGRAM,
    "predictions": {"name", "weights", "file", "outputs"},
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
    if module is not None:
        from auditor.models.live import adopt

        return adopt(spec, module)
    _check_keys(spec)
    # Each kind imports only its own library; some take seconds, and some are extras.
    model: AuditedModel = import_module(f"auditor.models.{spec.model.kind}_kind").load(spec)
    return model


def _check_keys(spec: Spec) -> None:
    model = spec.model
    allowed = KEYS_BY_KIND[model.kind] | {"kind", "classes", "decision"}
    for key, value in model:
        if value and key not in allowed:
            fix = "Call it `weights`." if key == "file" else "Remove it."
            raise InputError(f"{spec.where('model', key)}: kind {model.kind} takes no {key}. {fix}")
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
