"""`kind: transformers`, such as DETR."""

import json
from typing import Any

import transformers
from PIL.Image import Image

from auditor.arrays import Floats
from auditor.errors import InputError
from auditor.models.detectors.detector import names_of
from auditor.models.detectors.image_detector import Finder, ImageDetector, device_of
from auditor.models.detectors.mappings import mapping_reader
from auditor.models.errors import blamed_on_input
from auditor.models.kinds.transformers import (
    LOCAL,
    config_folder,
    load_network,
    processor_folder,
    quiet,
    read_config,
)
from auditor.spec.schema import Spec


def load(spec: Spec) -> ImageDetector:
    folder, where = config_folder(spec), spec.where("model")
    fix = "It must be a detector, as `save_pretrained` writes one."
    with quiet(), blamed_on_input(where, f"cannot load {folder}", fix):
        config = read_config(spec, folder)
    if type(config) not in transformers.MODEL_FOR_OBJECT_DETECTION_MAPPING:
        raise InputError(
            f"{spec.where('model', 'task')}: transformers has no detector of the type "
            f"{config.model_type}. For a classifier, remove this key. For a model that takes text "
            "too, use `kind: python`."
        )
    network, origin = load_network(spec, folder, config, transformers.AutoModelForObjectDetection)
    return ImageDetector(spec, finder(spec, network, str(folder.absolute())), origin)


def finder(spec: Spec, network: Any, source: str | None) -> Finder:
    """`source` is the folder or the hub model that has its processor."""
    where, fix = spec.where("model"), "Save it beside the model, with `save_pretrained`."
    if (folder := processor_folder(spec, source)) is None:
        raise InputError(f"{where}: the model has no image processor. {fix}")
    with quiet(), blamed_on_input(where, f"cannot use {folder}'s processor", fix):
        processor = transformers.AutoImageProcessor.from_pretrained(folder, **LOCAL)
    labels = {int(number): str(name) for number, name in network.config.id2label.items()}
    names = names_of(spec, [labels.get(number, "") for number in range(max(labels) + 1)])
    read = mapping_reader(spec, names)

    def call(network: Any, picture: Image) -> Floats:
        inputs = processor(images=picture, return_tensors="pt").to(device_of(network))
        # Its own cut is at 0.5, and average precision needs every score.
        found = processor.post_process_object_detection(
            network(**inputs), threshold=0, target_sizes=[picture.size[::-1]]
        )
        return read(found, picture.size)

    settings = processor.to_json_string()
    sides = (json.loads(settings).get("size") or {}).items()
    steps = {
        "processor": type(processor).__name__,
        "size": ", ".join(f"{side.replace('_', ' ')} {pixels}" for side, pixels in sides if pixels),
        "outputs": "the processor's own boxes, with no cut at a score",
    }
    return Finder(call, names, steps, network=network, settings=settings)
