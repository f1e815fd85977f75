"""A network that the user built: passed to the Python API, or returned by `kind: python`."""

from typing import Any

from torch import nn

from auditor.errors import InputError
from auditor.models.checkpoints.recorded import NOTHING, Recorded
from auditor.models.checkpoints.unsupported import DETECTOR, is_detector_architecture
from auditor.models.checkpoints.weights import state_digest
from auditor.models.kinds import kind_module
from auditor.models.outputs.identity import Origin
from auditor.models.preprocessing import Preprocessor, stated_recipe
from auditor.models.torch_model import TorchModel
from auditor.spec.schema import Spec


def adopt(
    spec: Spec,
    module: nn.Module,
    digest: str | None = None,
    *,
    live: bool = True,
    recorded: Recorded = NOTHING,
) -> TorchModel:
    if not isinstance(module, nn.Module):
        raise InputError(f"The model must be a torch.nn.Module, not {type(module).__name__}.")
    module = unwrapped(module)
    if is_detector_architecture([f"{type(module).__module__}.{type(module).__name__}"]):
        raise InputError(f"{spec.where('model')}: {type(module).__name__} is {DETECTOR}")
    preprocessor, classes = _own_settings(spec, module, recorded)
    origin = Origin(digest or state_digest(module), classes=classes, recorded=recorded)
    return TorchModel(spec, module, preprocessor, origin, borrowed=True, live=live)


def unwrapped(module: Any) -> Any:
    """Compiled and parallel wrappers hide the layers, and add nothing to the outputs."""
    if isinstance(module, nn.DataParallel | nn.parallel.DistributedDataParallel):
        return unwrapped(module.module)
    return unwrapped(module._orig_mod) if hasattr(module, "_orig_mod") else module


def _own_settings(
    spec: Spec, module: Any, recorded: Recorded
) -> tuple[Preprocessor, list[str] | None]:
    kind, name = spec.model.kind, spec.model.name
    config = getattr(module, "config", None)
    if config is not None and hasattr(config, "id2label"):
        library = kind_module("transformers")
        library.require_classifier(spec, config)
        source = name if name and kind == "transformers" else config.name_or_path
        return library.preprocessor(spec, source, recorded), library.own_classes(config)
    if getattr(module, "pretrained_cfg", None):
        library = kind_module("timm")
        recipe = stated_recipe(spec, library.own_recipe(module), recorded)
        return recipe, library.own_classes(module)
    if name and kind in ("timm", "torchvision"):
        return stated_recipe(spec, kind_module(kind).named_recipe(spec)), None
    if name and kind == "transformers":
        return kind_module(kind).preprocessor(spec, name), None
    return stated_recipe(spec, None, recorded), None
