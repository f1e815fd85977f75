"""`kind: torchvision`."""

import difflib
from pathlib import Path
from typing import Any

import torch
from torch import nn
from torchvision import models

from auditor.errors import InputError
from auditor.models.checkpoints.recorded import NOTHING
from auditor.models.checkpoints.unsupported import DETECTOR
from auditor.models.checkpoints.weights import State, has_one_output, load_strictly, read_checkpoint
from auditor.models.errors import blamed_on_input
from auditor.models.outputs.identity import Origin
from auditor.models.preprocessing import Recipe, stated_recipe
from auditor.models.torch_model import TorchModel
from auditor.record.weights import weights_digest
from auditor.runtime.hub import LOCAL_COPY
from auditor.spec.schema import Spec
from auditor.spec.text import bare_list

# These have side heads for training, and rescale their input if they began from published weights.
INCEPTIONS = ("googlenet", "inception_v3")


def load(spec: Spec) -> TorchModel:
    name, published = _published(spec)
    weights, recorded = spec.model.weights, NOTHING
    if weights is None:
        weights = download(spec, published.url)
        module = build(spec, name, weights=published)
    else:
        state, recorded = read_checkpoint(spec, weights)
        count = len(spec.model.classes or recorded.classes or ()) or 1000
        module = _with_weights(spec, name, state, count)
    origin = Origin(
        digest=weights_digest(weights),
        revision=None if spec.model.weights else published.name,
        classes=published.meta["categories"],
        libraries=("torch", "torchvision"),
        recorded=recorded,
    )
    return TorchModel(spec, module, stated_recipe(spec, named_recipe(spec), recorded), origin)


def named_recipe(spec: Spec) -> Recipe:
    transform = _published(spec)[1].transforms()
    return Recipe(
        size=(transform.crop_size[0], transform.crop_size[-1]),
        resize=(transform.resize_size[0], transform.resize_size[-1]),
        fit="cover",
        mean=tuple(transform.mean),
        std=tuple(transform.std),
        interpolation=transform.interpolation.value,
    )


def _published(spec: Spec) -> tuple[str, Any]:
    """Split a name such as `resnet50.IMAGENET1K_V1` into the architecture and its weights."""
    where = spec.where("model", "name")
    name = (spec.model.name or "").lower().partition(".")[0]
    known = models.list_models(module=models)
    if any(name in models.list_models(part) for part in (models.detection, models.segmentation)):
        raise InputError(f"{where}: {name} is {DETECTOR}")
    if name not in known:
        near = difflib.get_close_matches(name, known) or ["resnet50"]
        raise InputError(
            f"{where}: torchvision has no classifier {name!r}. Try one such as {bare_list(near)}."
        )
    return published_weights(spec)


def published_weights(spec: Spec) -> tuple[str, Any]:
    where = spec.where("model", "name")
    name, _, tag = (spec.model.name or "").lower().partition(".")
    versions = models.get_model_weights(name).__members__
    if (tag := tag.upper() or "DEFAULT") not in versions:
        raise InputError(f"{where}: {name} has no weights {tag}. It has {bare_list(versions)}.")
    return name, versions[tag]


def download(spec: Spec, url: str) -> Path:
    """Put the file where torchvision looks for it."""
    path = Path(torch.hub.get_dir(), "checkpoints", url.rpartition("/")[2])
    if not path.is_file():
        what = f"the published weights are not in {path.parent} and could not be downloaded"
        fix = f"Check the network. With none, copy {path.name} into that folder. {LOCAL_COPY}"
        with blamed_on_input(spec.where("model", "name"), what, fix):
            path.parent.mkdir(parents=True, exist_ok=True)
            checksum = torch.hub.HASH_REGEX.search(path.name)
            torch.hub.download_url_to_file(url, str(path), checksum[1] if checksum else None)
    return path


def _with_weights(spec: Spec, name: str, state: State, count: int) -> nn.Module:
    options: dict[str, Any] = {}
    if name in INCEPTIONS:
        if "transform_input" not in spec.model.arguments:
            raise InputError(
                f"{spec.where('model', 'arguments')}: a checkpoint of {name} does not say whether "
                "it rescales its input. Add `arguments: {transform_input: true}` if training began "
                "from torchvision's weights, and false if it began from scratch."
            )
        options = {"aux_logits": False, "init_weights": False}
        side_heads = {"AuxLogits", "aux1", "aux2"}
        state = {key: value for key, value in state.items() if not side_heads & {*key.split(".")}}
    module = build(spec, name, num_classes=count, **options)
    if count == 2 and has_one_output(state, module):
        module = build(spec, name, num_classes=1, **options)
    load_strictly(spec, module, state)
    return module


def build(spec: Spec, name: str, **options: Any) -> nn.Module:
    fix = "Check `model.name` and `model.arguments`."
    with blamed_on_input(spec.where("model"), "torchvision cannot build this model", fix):
        module: nn.Module = models.get_model(name, **(spec.model.arguments | options))
    return module
