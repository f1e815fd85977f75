"""A network that the user built: passed to the Python API, or returned by `kind: python`."""

from dataclasses import replace

from torch import nn

from auditor.errors import InputError
from auditor.models.checkpoints.recorded import NOTHING, Recorded
from auditor.models.checkpoints.weights import state_digest
from auditor.models.detectors.image_detector import ImageDetector
from auditor.models.kinds import kind_module
from auditor.models.kinds.live import unwrapped
from auditor.models.outputs.identity import Origin
from auditor.models.torch_model import at_full_precision
from auditor.spec.schema import Spec


def adopt(
    spec: Spec,
    module: nn.Module,
    digest: str | None = None,
    *,
    live: bool = True,
    recorded: Recorded = NOTHING,
) -> ImageDetector:
    """One that is not from transformers must be called as torchvision's detectors are."""
    if not isinstance(module, nn.Module):
        raise InputError(f"The model must be a torch.nn.Module, not {type(module).__name__}.")
    origin = Origin(digest or state_digest(unwrapped(module)))
    network = at_full_precision(unwrapped(module), borrowed=True)
    if hasattr(config := getattr(network, "config", None), "id2label"):
        finder = kind_module("transformers", detects=True).finder(
            spec, network, getattr(config, "name_or_path", None) or None
        )
    elif names := spec.model.classes or recorded.classes:
        finder = kind_module("torchvision", detects=True).finder(spec, network, names, is_set=True)
    else:
        raise InputError(
            f"{spec.where('model', 'classes')}: the model does not name its classes. List their "
            "names by their numbers from 0, with '' for the background."
        )
    return ImageDetector(spec, replace(finder, is_live=live), origin)
