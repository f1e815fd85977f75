"""A network that the user built: passed to the Python API, or returned by `kind: python`."""

from typing import Any

from torch import nn

from auditor.errors import InputError
from auditor.models.checkpoints import state_digest
from auditor.models.outputs import Origin
from auditor.models.preprocessing import Preprocessor, stated_recipe
from auditor.models.torch_model import TorchModel
from auditor.spec.schema import Spec


def adopt(
    spec: Spec, module: nn.Module, digest: str | None = None, *, live: bool = True
) -> TorchModel:
    if not isinstance(module, nn.Module):
        raise InputError(f"The model must be a torch.nn.Module, not {type(module).__name__}.")
    module = _unwrapped(module)
    preprocessor, classes = _own_settings(spec, module)
    origin = Origin(digest or state_digest(module), classes=classes)
    return TorchModel(spec, module, preprocessor, origin, borrowed=True, live=live)


def _unwrapped(module: Any) -> Any:
    """Compiled and parallel wrappers hide the layers, and add nothing to the outputs."""
    if isinstance(module, nn.DataParallel | nn.parallel.DistributedDataParallel):
        return _unwrapped(module.module)
    return _unwrapped(module._orig_mod) if hasattr(module, "_orig_mod") else module


def _own_settings(spec: Spec, module: Any) -> tuple[Preprocessor, list[str] | None]:
    kind, name = spec.model.kind, spec.model.name
    config = getattr(module, "config", None)
    if config is not None and hasattr(config, "id2label"):
        from auditor.models import transformers_kind

        transformers_kind.require_single_label(spec, config)
        hub_name = name if kind == "transformers" else None
        processor = transformers_kind.preprocessor(spec, hub_name or config.name_or_path)
        return processor, transformers_kind.own_classes(config)
    if getattr(module, "pretrained_cfg", None):
        from auditor.models import timm_kind

        return stated_recipe(spec, timm_kind.own_recipe(module)), timm_kind.own_classes(module)
    if name and kind == "timm":
        from auditor.models import timm_kind

        return stated_recipe(spec, timm_kind.named_recipe(spec)), None
    if name and kind == "torchvision":
        from auditor.models import torchvision_kind

        return stated_recipe(spec, torchvision_kind.named_recipe(spec)), None
    if name and kind == "transformers":
        from auditor.models import transformers_kind

        return transformers_kind.preprocessor(spec, name), None
    return stated_recipe(spec, None), None
