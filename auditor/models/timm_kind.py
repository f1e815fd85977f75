"""`kind: timm`."""

import difflib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import timm
from timm.data import ImageNetInfo, infer_imagenet_subset
from torch import nn

from auditor.errors import InputError
from auditor.models import hub
from auditor.models.checkpoints import has_one_output, load_strictly, read_state
from auditor.models.outputs import Origin, blamed_on_input, listed
from auditor.models.preprocessing import Recipe, stated_recipe, timm_recipe
from auditor.models.torch_model import TorchModel
from auditor.record.weights import weights_digest
from auditor.spec.schema import Spec

WEIGHT_FILES = ("model.safetensors", "pytorch_model.bin")


def load(spec: Spec) -> TorchModel:
    weights, revision = spec.model.weights, None
    name, repository = _architecture(spec)
    if weights is None:
        if not repository:
            raise InputError(
                f"{spec.where('model', 'name')}: timm publishes no weights for {name} on the "
                "Hugging Face hub. Set `model.weights` to a checkpoint."
            )
        weights = hub.fetch(spec, repository, WEIGHT_FILES, spec.model.revision)
        revision = weights.parent.name
    digest = weights_digest(weights)
    if revision and not name.startswith("local-dir:"):
        # timm's own loader converts the older layouts in which some weights were published.
        overlay = {"file": str(weights), "custom_load": False}
        module = _build(spec, name, pretrained=True, pretrained_cfg_overlay=overlay)
    else:
        state = read_state(spec, weights)
        count = len(spec.model.classes or ()) or None
        module = _build(spec, name, num_classes=count)
        if count == 2 and has_one_output(state, module):
            module = _build(spec, name, num_classes=1)
        load_strictly(spec, module, state)
    if not module.num_classes:
        raise InputError(
            f"{spec.where('model', 'name')}: {spec.model.name} gives features and has no "
            "classifier. Set `model.weights` and `model.classes` to those of a fine-tuned model."
        )
    folder = Path(name.removeprefix("local-dir:"))
    config = (folder / "config.json").read_text("utf-8") if name.startswith("local-dir:") else ""
    origin = Origin(digest, revision, own_classes(module), ("torch", "timm"), config)
    return TorchModel(spec, module, stated_recipe(spec, own_recipe(module)), origin)


def own_recipe(module: Any) -> Recipe:
    # A transformer built for another size than its published weights keeps their configuration.
    config = module.pretrained_cfg
    size = getattr(getattr(module, "patch_embed", None), "img_size", None)
    return timm_recipe(config, size if config.get("fixed_input_size") else None)


def named_recipe(spec: Spec) -> Recipe:
    name, _ = _architecture(spec)
    if name.startswith("local-dir:"):
        config = json.loads(Path(name.removeprefix("local-dir:"), "config.json").read_bytes())
        return timm_recipe(config.get("pretrained_cfg", config))
    return timm_recipe(_published(spec, name))


def own_classes(module: Any) -> list[str] | None:
    if names := module.pretrained_cfg.get("label_names"):
        ordered = (
            [names[key] for key in sorted(names, key=int)] if isinstance(names, dict) else names
        )
        return [str(name) for name in ordered]
    if subset := infer_imagenet_subset(module):
        imagenet = ImageNetInfo(subset)
        return [imagenet.index_to_description(i) for i in range(imagenet.num_classes())]
    return None


def _architecture(spec: Spec) -> tuple[str, str | None]:
    """Return the name from which timm builds the network, and the repository of its weights."""
    weights = spec.model.weights
    if weights and (weights / "config.json").is_file():
        return f"local-dir:{weights}", None
    if not spec.model.name:
        raise InputError(
            f"{spec.where('model', 'name')}: name the architecture, such as resnet18.a1_in1k."
        )
    name = spec.model.name.removeprefix("hf-hub:").removeprefix("hf_hub:")
    if "/" in name and not (name.startswith("timm/") and timm.is_model(name[5:])):
        config = hub.fetch(spec, name, ["config.json"], spec.model.revision)
        return f"local-dir:{config.parent}", name
    name = name.removeprefix("timm/")
    return name, _published(spec, name).get("hf_hub_id")


def _published(spec: Spec, name: str) -> Mapping[str, Any]:
    if timm.is_model(name):
        try:
            config = timm.models.get_pretrained_cfg(name)
            return config.to_dict() if config else {}
        except RuntimeError:  # an unknown tag after the dot
            pass
    known = {*timm.list_models(), *timm.list_pretrained()}
    near = difflib.get_close_matches(name, sorted(known))
    raise InputError(
        f"{spec.where('model', 'name')}: timm has no model {name!r}. "
        + (f"The nearest are {listed(near)}." if near else "`timm.list_models()` lists them.")
    )


def _build(spec: Spec, name: str, **options: Any) -> nn.Module:
    arguments: dict[str, Any] = dict(spec.model.arguments)
    stated = spec.model.preprocessing
    if stated and not name.startswith("local-dir:"):
        if stated.size and _published(spec, name).get("fixed_input_size"):
            arguments.setdefault("img_size", (stated.size[0], stated.size[-1]))
        if stated.channels == "grey":
            arguments.setdefault("in_chans", 1)
    fix = "Check `model.name` and `model.arguments`."
    with blamed_on_input(spec.where("model"), "timm cannot build this model", fix):
        module: nn.Module = timm.create_model(name, **arguments, **options)
    return module
