"""`kind: python`: a function from pictures to their boxes. This runs the user's code."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from PIL.Image import Image
from torch import nn

from auditor.arrays import Floats
from auditor.data.boxes.catalogue import catalogue
from auditor.errors import InputError
from auditor.models.detectors.image_detector import Finder, ImageDetector
from auditor.models.detectors.rows import as_bounds, box_rows
from auditor.models.kinds.python import build, require_digest
from auditor.models.outputs.identity import Origin
from auditor.spec.schema import Spec
from auditor.spec.text import bare_list, loose, quoted

_KEYS = ("boxes", "scores", "labels")


def load(spec: Spec) -> ImageDetector:
    model, digest, _ = build(spec)
    if isinstance(model, nn.Module):
        from auditor.models.detectors.live import adopt

        return adopt(spec, model, digest, live=False)
    names = spec.model.classes or catalogue(spec).classes
    finder = Finder(mapping_reader(spec, model, names), names, {"all": "the model's own code"})
    return ImageDetector(spec, finder, Origin(require_digest(spec, digest)))


def mapping_reader(
    spec: Spec, function: Callable[[list[Image]], Any], names: Sequence[str]
) -> Callable[[Image], Floats]:
    """For a function that gives each picture `boxes`, `scores` and `labels`, like torchvision."""
    outputs = {loose(name): n for n, name in enumerate(names)}
    outputs |= {name: n for n, name in enumerate(names)}

    def output_of(label: Any) -> float:
        where = spec.where("model", "classes")
        if not isinstance(label, str):
            if names is not spec.model.classes or label != int(label):
                raise InputError(
                    f"{where}: the model gives the label {label}. List the classes' names by their "
                    "numbers from 0, with '' for a number that is no class, or have it give names."
                )
            return float(label)
        if (output := outputs.get(label, outputs.get(loose(label)))) is None:
            raise InputError(
                f"{where}: the model gives the label {quoted(label)}, which is not one of "
                f"{bare_list(names)}. List all its classes here."
            )
        return output

    def call(picture: Image) -> Floats:
        size, result = picture.size, function([picture])
        found = result[0] if isinstance(result, Sequence) and len(result) == 1 else None
        if isinstance(found, Mapping) and all(key in found for key in _KEYS):
            boxes, scores, labels = (_as_list(found[key]) for key in _KEYS)
            if len(boxes) == len(scores) == len(labels) and all(len(box) == 4 for box in boxes):
                bounds = as_bounds(boxes, spec.model.boxes or "xyxy", size)
                return box_rows(bounds, scores, [*map(output_of, labels)])
        raise InputError(
            f"{spec.where('model')}: for a list of pictures, a detector must return a list with a "
            "dict for each. The dict has `boxes` (left, top, right and bottom, in pixels), "
            "`scores` and `labels`, with one entry for each box."
        )

    return call


def _as_list(values: Any) -> list[Any]:
    if hasattr(values, "tolist"):
        return list(values.tolist())
    return [value.tolist() if hasattr(value, "tolist") else value for value in values]
