"""The spec's `model` keys, as far as a file or a name shows them."""

import json
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from auditor.errors import InputError
from auditor.models.checkpoints.unsupported import (
    DETECTOR,
    has_detector_weights,
    refuse_unsupported_format,
)
from auditor.spec.schema import Spec
from auditor.spec.text import quoted

_KIND_BY_SUFFIX = {
    ".onnx": "onnx",
    ".pt2": "exported",
    **dict.fromkeys((".csv", ".tsv", ".xlsx", ".parquet", ".jsonl", ".json"), "predictions"),
}
# Tried in this order on a checkpoint with no --name. Both libraries name a ResNet's weights alike.
_COMMON = {
    "timm": (
        *("resnet18", "resnet34", "resnet50", "resnet101", "resnet152", "resnext50_32x4d"),
        *("efficientnet_b0", "efficientnet_b1", "efficientnet_b2", "efficientnet_b3"),
        *("mobilenetv2_100", "mobilenetv3_small_100", "mobilenetv3_large_100", "densenet121"),
        *("convnext_tiny", "convnext_small", "convnext_base", "swin_tiny_patch4_window7_224"),
        *("vit_tiny_patch16_224", "vit_small_patch16_224", "vit_base_patch16_224"),
    ),
    "torchvision": (
        *("resnet18", "resnet34", "resnet50", "resnet101", "resnet152", "resnext50_32x4d"),
        *("efficientnet_b0", "efficientnet_v2_s", "mobilenet_v2", "mobilenet_v3_small"),
        *("mobilenet_v3_large", "densenet121", "convnext_tiny", "vgg16", "vit_b_16"),
    ),
}


def model_keys(model: str, name: str | None, kind: str | None) -> dict[str, Any]:
    """Return `kind`, `name`, and `weights` or `file`. A checkpoint's name may still be None."""
    if not os.path.exists(model):  # noqa: PTH110
        return _published(model, kind)
    path = Path(model).absolute()
    if kind != "python" and ":" not in (name or "").removeprefix("hf-hub:"):
        refuse_unsupported_format(path, "--model")
    kind = kind or _KIND_BY_SUFFIX.get(path.suffix.lower()) or _folder_kind(path)
    if kind is None and name:
        kind = _published(name, None)["kind"]
    key = "file" if kind in _KIND_BY_SUFFIX.values() else "weights"
    return {"kind": kind, "name": name, key: path}


def _published(name: str, kind: str | None) -> dict[str, Any]:
    if re.search(r"\.(safetensors|pth?|pt2|ckpt|bin|onnx|csv|keras|h5)$|^[./~]", name):
        raise InputError(f"{name} does not exist. Give --model a file, a folder or a model's name.")
    if kind is None:
        import timm

        if name.startswith(("timm/", "hf-hub:", "hf_hub:")) or timm.is_model(name):
            kind = "torchvision" if ".IMAGENET1K" in name.upper() else "timm"
        elif ":" in name:
            kind = "python"
        elif "/" in name:
            kind = "transformers"
        else:
            from torchvision import models

            kind = "torchvision" if name.split(".")[0] in models.list_models() else "timm"
    return {"kind": kind, "name": name}


def _folder_kind(path: Path) -> str | None:
    if not (config := path / "config.json").is_file():
        suffixes = {file.suffix.lower() for file in path.glob("[!.]*")}
        return "predictions" if suffixes == {".txt"} else None
    try:
        return "transformers" if "model_type" in json.loads(config.read_bytes()) else "timm"
    except (ValueError, TypeError) as error:
        raise InputError(f"{config} is not a model's configuration ({error}).") from None


def architecture(spec: Spec, kind: str | None) -> tuple[str, str]:
    """Return the kind and name that the checkpoint records, or else the first that it fits."""
    from auditor.models.checkpoints.weights import read_checkpoint, unwrap
    from auditor.models.kinds.timm import trained_architecture

    assert spec.model.weights is not None
    state, recorded = read_checkpoint(spec, spec.model.weights)
    if spec.model.is_detector:
        return "torchvision", _detector_architecture(spec, state)
    if has_detector_weights(state):
        raise InputError(f"--model: {spec.model.weights} is {DETECTOR}")
    kind = kind or recorded.library
    if kind == "timm" and (trained := trained_architecture(recorded)):
        return kind, trained
    if kind == recorded.library == "torchvision" and recorded.architecture:
        return kind, recorded.architecture
    for library, name, expected in _skeletons(kind):
        found = unwrap(state, expected)
        needed = [key for key in expected if not key.endswith("num_batches_tracked")]
        same_keys = set(needed) <= found.keys() <= expected.keys()
        # The last weight and bias are the head, whose size depends on the classes.
        if same_keys and all(found[key].shape == expected[key].shape for key in needed[:-2]):
            return library, name
    raise InputError(
        f"{quoted(spec.model.weights.name)} does not fit one of the commonest architectures. Name "
        "its own with --name: a timm or torchvision name, or module:function for your own code."
    )


def _detector_architecture(spec: Spec, state: dict[str, Any]) -> str:
    import torch
    from torchvision import models

    from auditor.models.checkpoints.weights import unwrap

    fitting: list[str] = []
    for name in models.list_models(models.detection):
        with torch.device("meta"):
            expected = models.get_model(name, weights_backbone=None).state_dict()
        needed = {key for key in expected if not key.endswith("num_batches_tracked")}
        if needed <= unwrap(state, expected).keys() <= expected.keys():
            fitting.append(name)
    if len(fitting) != 1:  # Two of them differ only in the size of their input.
        raise InputError(
            f"{spec.model.weights} fits {' and '.join(fitting) or 'none'} of torchvision's "
            "detectors. Name its architecture with --name: a torchvision or transformers name, or "
            "module:function for your own code."
        )
    return fitting[0]


def _skeletons(kind: str | None) -> Iterator[tuple[str, str, dict[str, Any]]]:
    import timm
    import torch
    from torchvision import models

    for library, names in _COMMON.items():
        for name in names if kind in (None, library) else ():
            with torch.device("meta"):  # Shapes only: no memory, and no time spent on values.
                module = timm.create_model(name) if library == "timm" else models.get_model(name)
            yield library, name, module.state_dict()
