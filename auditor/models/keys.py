"""The keys of the spec's `model` section that each kind takes."""

from pathlib import Path

from auditor.errors import InputError
from auditor.models.checkpoints.folder import is_untracked_folder, list_checkpoints
from auditor.models.checkpoints.unsupported import refuse_unsupported_format
from auditor.models.outputs.heads import head_of
from auditor.spec.crosscheck import check_task
from auditor.spec.schema import Spec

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
_DETECTOR_NETWORK = {"name", "weights", "weights_key", "arguments"}
_DETECTOR_KEYS_BY_KIND = {
    "torchvision": _DETECTOR_NETWORK,
    "transformers": _DETECTOR_NETWORK | {"revision"},
    "python": _DETECTOR_NETWORK | {"boxes"},
    "onnx": {"name", "weights", "file", "arguments"},
    "predictions": {"name", "weights", "file", "boxes"},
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


def check_keys(spec: Spec) -> None:
    model = spec.model
    check_task(spec)
    by_kind = _DETECTOR_KEYS_BY_KIND if model.is_detector else KEYS_BY_KIND
    if model.kind not in by_kind:
        raise InputError(
            f"{spec.where('model', 'kind')}: a detector's kind is one of {', '.join(by_kind)}. "
            "Wrap any other in a function, and use `kind: python`."
        )
    allowed = by_kind[model.kind] | {"kind", "classes", "task", "decision", "thresholds"}
    for key, path in (("weights", model.weights), ("file", model.file)):
        if path and model.kind != "python":  # The user's own function may load anything.
            refuse_unsupported_format(path, spec.where("model", key))
    for key, value in model:
        if value and key not in allowed:
            fix = "Call it `weights`." if key == "file" else "Remove it."
            which = f"{'a detector of ' * model.is_detector}kind {model.kind}"
            raise InputError(f"{spec.where('model', key)}: {which} takes no {key}. {fix}")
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


def _check_checkpoints(spec: Spec) -> None:
    model, where = spec.model, spec.where("model", "checkpoints")
    if model.t_star_rule and not model.checkpoints:
        raise InputError(
            f"{spec.where('model', 't_star_rule')}: this chooses among `model.checkpoints`, which "
            "is not given. Give it, or remove this key."
        )
    if model.checkpoints and (why := head_of(spec).why_no_t_star):
        raise InputError(f"{where}: {why}")
    if model.checkpoints and (model.weights or model.file):
        other = "weights" if model.weights else "file"
        raise InputError(f"{where}: this takes the place of `model.{other}`. Keep one of the two.")
    if is_untracked_folder(spec) and model.kind == "predictions":
        raise InputError(
            f"{where}: kind predictions reads the outputs that a BiasTracker kept, and "
            f"{model.checkpoints} is not a tracker's folder. Name one, or set `kind` and `name` "
            "to the network that these checkpoints are of."
        )
    if is_untracked_folder(spec) and not (
        spec.data.train or (spec.data.split and spec.data.split.train)
    ):
        list_checkpoints(spec)  # A wrong folder is the likelier mistake, so it is named first.
        raise InputError(
            f"{where}: t* is chosen by the mistakes on the training images, and never on audit "
            "images. Give `data.train`, or name one checkpoint as `model.weights`."
        )


def model_file(spec: Spec) -> Path:
    """Return the one file of a kind that has nothing else. Either key may name it."""
    named = {path for path in (spec.model.file, spec.model.weights) if path}
    if len(named) != 1 or not min(named).is_file():
        raise InputError(
            f"{spec.where('model', 'file')}: kind {spec.model.kind} needs exactly one file. "
            "Give it as `file`."
        )
    return named.pop()
