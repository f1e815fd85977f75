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
from auditor.models.checkpoints.recorded import NOTHING, Recorded
from auditor.models.checkpoints.weights import has_one_output, load_strictly, read_checkpoint
from auditor.models.errors import blamed_on_input
from auditor.models.keys import RESERVED_ARGUMENTS
from auditor.models.outputs.identity import Origin
from auditor.models.preprocessing import Recipe, stated_recipe, timm_recipe
from auditor.models.torch_model import TorchModel
from auditor.record.weights import weights_digest
from auditor.runtime import hub
from auditor.spec.schema import Spec
from auditor.spec.text import bare_list

WEIGHT_FILES = ("model.safetensors", "pytorch_model.bin")


def load(spec: Spec) -> TorchModel:
    weights, revision, recorded = spec.model.weights, None, NOTHING
    if weights:
        state, recorded = read_checkpoint(spec, weights)
    name, published = _architecture(spec, recorded)
    if weights is None:
        if not published:
            raise InputError(
                f"{spec.where('model', 'name')}: timm publishes no weights for {name} on the "
                "Hugging Face hub. Set `model.weights` to a checkpoint."
            )
        weights = hub.fetch(spec, published, WEIGHT_FILES)
        revision = weights.parent.name
        state = read_checkpoint(spec, weights)[0] if name.startswith("local-dir:") else {}
    digest = weights_digest(weights)
    if revision and not name.startswith("local-dir:"):
        # timm's own loader converts the older layouts in which some weights were published.
        overlay = {"file": str(weights), "custom_load": False}
        module = _build(spec, name, recorded, pretrained=True, pretrained_cfg_overlay=overlay)
    else:
        count = len(spec.model.classes or recorded.classes or ()) or recorded.class_count
        module = _build(spec, name, recorded, num_classes=count)
        if count == 2 and has_one_output(state, module):
            module = _build(spec, name, recorded, num_classes=1)
        load_strictly(spec, module, state)
    if not module.num_classes:
        raise InputError(
            f"{spec.where('model', 'name')}: {spec.model.name} gives features and has no "
            "classifier. Set `model.weights` and `model.classes` to those of a fine-tuned model."
        )
    folder = Path(name.removeprefix("local-dir:"))
    config = (folder / "config.json").read_text("utf-8") if name.startswith("local-dir:") else ""
    if config:
        recorded = recorded.with_rule_from(json.loads(config), str(folder / "config.json"))
    origin = Origin(digest, revision, own_classes(module), ("torch", "timm"), config, recorded)
    return TorchModel(spec, module, stated_recipe(spec, own_recipe(module), recorded), origin)


def repository(spec: Spec) -> str | None:
    """Return the repository on the hub from which this spec's model takes any file."""
    name = _bare(spec.model.name or "")
    if not name or _own_folder(spec):
        return None
    if "/" in name:
        return name
    return None if spec.model.weights else _published(spec, name).get("hf_hub_id")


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


def _architecture(spec: Spec, recorded: Recorded = NOTHING) -> tuple[str, str | None]:
    """Return the name from which timm builds the network, and the repository of its weights."""
    if folder := _own_folder(spec):
        return f"local-dir:{folder}", None
    name = _bare(spec.model.name or "")
    if "/" in name:
        config = hub.fetch(spec, name, ["config.json"])
        return f"local-dir:{config.parent}", name
    if trained := trained_architecture(recorded):
        if name and timm.is_model(name) and _network(name) != _network(trained):
            raise InputError(
                f"{spec.where('model', 'name')}: the checkpoint was trained as {trained}, and "
                f"{name} is another network. Correct this key, or remove it."
            )
        # The part after the dot sets the preprocessing.
        name = trained if name in ("", trained.partition(".")[0]) else name
    if not name:
        raise InputError(
            f"{spec.where('model', 'name')}: name the architecture, such as resnet18.a1_in1k."
        )
    return name, _published(spec, name).get("hf_hub_id")


def trained_architecture(recorded: Recorded) -> str | None:
    name = _bare(recorded.architecture or "")
    return name if recorded.library == "timm" and timm.is_model(name) else None


def _network(name: str) -> str:
    renamed: str = timm.models.get_deprecated_models().get(name, name)
    return renamed.partition(".")[0]


def _bare(name: str) -> str:
    """Return timm's own name for a model, or else its repository's."""
    name = name.removeprefix("hf-hub:").removeprefix("hf_hub:")
    return name[5:] if name.startswith("timm/") and timm.is_model(name[5:]) else name


def _own_folder(spec: Spec) -> Path | None:
    """Return the folder in which timm saved these weights with their configuration."""
    if (weights := spec.model.weights) is None:
        return None
    if (weights / "config.json").is_file():
        return weights
    config = weights.with_name("config.json")
    is_saved = weights.name in WEIGHT_FILES and config.is_file()
    return weights.parent if is_saved and b'"pretrained_cfg"' in config.read_bytes() else None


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
        + (f"The nearest are {bare_list(near)}." if near else "`timm.list_models()` lists them.")
    )


def _build(spec: Spec, name: str, recorded: Recorded, **options: Any) -> nn.Module:
    trained = {k: v for k, v in recorded.arguments.items() if k not in RESERVED_ARGUMENTS}
    arguments: dict[str, Any] = trained | spec.model.arguments
    for settings in filter(None, (spec.model.preprocessing, recorded.preprocessing)):
        if name.startswith("local-dir:"):
            break
        is_fixed = _published(spec, name).get("fixed_input_size")
        if settings.size and is_fixed and not trained.get("dynamic_img_size"):
            arguments.setdefault("img_size", (settings.size[0], settings.size[-1]))
        if settings.channels == "grey":
            arguments.setdefault("in_chans", 1)
    fix = "Check `model.name` and `model.arguments`."
    with blamed_on_input(spec.where("model"), "timm cannot build this model", fix):
        module: nn.Module = timm.create_model(name, **arguments, **options)
    return module
