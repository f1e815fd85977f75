"""`kind: torchvision`, such as Faster R-CNN."""

from collections.abc import Sequence
from typing import Any

import torch
from PIL.Image import Image
from torch import nn
from torchvision import models
from torchvision.transforms.functional import to_tensor

from auditor.arrays import Floats
from auditor.errors import InputError
from auditor.models.checkpoints.weights import State, load_strictly, read_checkpoint, unwrap
from auditor.models.detectors.detector import is_class, names_of
from auditor.models.detectors.image_detector import Finder, ImageDetector, device_of
from auditor.models.detectors.mappings import mapping_reader
from auditor.models.kinds.torchvision import build, download, published_weights
from auditor.models.outputs.identity import Origin
from auditor.record.weights import weights_digest
from auditor.spec.schema import Spec
from auditor.spec.text import bare_list


def load(spec: Spec) -> ImageDetector:
    known = models.list_models(models.detection)
    if (spec.model.name or "").lower().partition(".")[0] not in known:
        raise InputError(
            f"{spec.where('model', 'name')}: torchvision has no detector {spec.model.name!r}. "
            f"It has {bare_list(known)}."
        )
    name, published = published_weights(spec)
    weights, own = spec.model.weights, published.meta["categories"]
    if weights is None:
        weights = download(spec, published.url)
        network, names = build(spec, name, weights=published), names_of(spec, own)
    else:
        state, recorded = read_checkpoint(spec, weights)
        names = spec.model.classes or recorded.classes or own
        if is_class(names[0]) and fits(spec, name, state, len(names) + 1):
            names = ["", *names]  # Output 0 is the background.
        network = build(spec, name, num_classes=len(names), weights_backbone=None)
        load_strictly(spec, network, state)
    revision = None if spec.model.weights else published.name
    origin = Origin(weights_digest(weights), revision, libraries=("torch", "torchvision"))
    is_set = any(key.endswith("score_thresh") for key in spec.model.arguments)
    return ImageDetector(spec, finder(spec, network, names, is_set=is_set), origin)


def fits(spec: Spec, name: str, state: State, outputs: int) -> bool:
    with torch.device("meta"):
        expected = build(spec, name, num_classes=outputs, weights_backbone=None).state_dict()
    found = unwrap(state, expected)
    return all(key in expected and found[key].shape == expected[key].shape for key in found)


def finder(spec: Spec, network: nn.Module, names: Sequence[str], *, is_set: bool) -> Finder:
    """With `is_set`, the score at which the network cuts its boxes is the user's choice."""
    cut = getattr(_cutter(network), "score_thresh", None)
    if is_set and cut and min(spec.model.thresholds.values(), default=1) < cut:
        raise InputError(
            f"{spec.where('model', 'thresholds')}: the network itself drops every box under "
            f"{cut:g}, so no lower threshold can ship. Raise this, or lower its `score_thresh`."
        )
    read = mapping_reader(spec, names)

    def call(network: nn.Module, picture: Image) -> Floats:
        pixels, cutter = to_tensor(picture).to(device_of(network)), _cutter(network)
        if cut is None:
            return read(network([pixels]), picture.size)
        # Average precision needs every score. A lower box never displaces a higher one.
        cutter.score_thresh = 0.0
        try:
            return read(network([pixels]), picture.size)
        finally:
            cutter.score_thresh = cut

    steps = {"input": "RGB from 0 to 1, which the network resizes and normalises itself"}
    if most := getattr(_cutter(network), "detections_per_img", None):
        steps["outputs"] = f"the network's best {most} boxes, with no cut at a score"
    return Finder(call, names, steps, network=network)


def _cutter(network: nn.Module) -> Any:
    return getattr(network, "roi_heads", network)
