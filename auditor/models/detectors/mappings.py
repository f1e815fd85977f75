"""Reads a dict of `boxes`, `scores` and `labels`, as torchvision and transformers give one."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from auditor.arrays import Floats
from auditor.errors import InputError
from auditor.models.detectors.rows import as_bounds, box_rows
from auditor.spec.schema import Spec
from auditor.spec.text import bare_list, loose, quoted

_KEYS = ("boxes", "scores", "labels")


def mapping_reader(
    spec: Spec, names: Sequence[str], *, are_numbered: bool = True
) -> Callable[[Any, tuple[int, int]], Floats]:
    """It takes what the model gave for a list of one picture, and that picture's size.

    Without `are_numbered`, the order of `names` is not the model's, so labels must be names.
    """
    where = spec.where("model", "classes")
    outputs = {loose(name): n for n, name in enumerate(names)}
    outputs |= {name: n for n, name in enumerate(names)}

    def output_of(label: Any) -> int:
        if not isinstance(label, str):
            if not are_numbered or label != int(label):
                raise InputError(
                    f"{where}: the model gives the label {label}. List the classes' names by their "
                    "numbers from 0, with '' for a number that is no class, or have it give names."
                )
            return int(label)
        if (output := outputs.get(label, outputs.get(loose(label)))) is None:
            raise InputError(
                f"{where}: the model gives the label {quoted(label)}, which is not one of "
                f"{bare_list(names)}. List all its classes here."
            )
        return output

    def read(result: Any, size: tuple[int, int]) -> Floats:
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

    return read


def _as_list(values: Any) -> list[Any]:
    if hasattr(values, "tolist"):
        return list(values.tolist())
    return [value.tolist() if hasattr(value, "tolist") else value for value in values]
