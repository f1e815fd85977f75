"""Which of a model's numbers are the class scores."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from auditor.errors import InputError
from auditor.models.checkpoints.unsupported import DETECTOR, has_boxes
from auditor.spec.schema import Spec
from auditor.spec.text import bare_list


def pick_output(spec: Spec, result: Any) -> Any:
    """Return the class scores from whatever a model returns."""
    name = spec.model.output_name
    if hasattr(result, "_asdict"):
        result = result._asdict()
    if isinstance(result, list | tuple):
        if result and all(isinstance(item, Mapping) and has_boxes(item) for item in result):
            raise InputError(f"{spec.where('model')}: the model is {DETECTOR}")
        result = {str(position): item for position, item in enumerate(result)}
    if not isinstance(result, Mapping):
        return result
    # A classifier may give a box too, but not a score for each box.
    if has_boxes(result) and any("score" in str(key).lower() for key in result) and len(result) > 2:
        raise InputError(f"{spec.where('model')}: the model is {DETECTOR}")
    if name is None and len(result) == 1:
        return next(iter(result.values()))
    if (name or "logits") not in result:
        raise InputError(
            f"{spec.where('model', 'output_name')}: the model's outputs are {bare_list(result)}."
            " Set `output_name` to the one that holds the class scores."
            + (f" If none does, the model is {DETECTOR}" if has_boxes(result) else "")
        )
    return result[name or "logits"]


def refuse_grid(spec: Spec, shape: Sequence[object]) -> None:
    """`shape` is that of the scores. A side that is not a number is free."""
    if sum(isinstance(side, int) and side > 1 for side in shape[1:]) > 1:
        raise InputError(
            f"{spec.where('model')}: the model's output has the shape {list(shape)}, not a row of "
            "class scores for each image. Only image classifiers can be audited. This may be a "
            f"backbone with no classifier, or {DETECTOR}"
        )


def as_rows(spec: Spec, scores: Any, count: int) -> Any:
    """Return an array or a tensor as images by outputs."""
    refuse_grid(spec, shape := tuple(getattr(scores, "shape", ())))
    squeezed = count == 1 and hasattr(scores, "shape") and len(shape) <= 1
    if not squeezed and shape[:1] != (count,):
        raise InputError(
            f"{spec.where('model')}: for {count} images the model returned "
            f"{f'the shape {shape}' if shape else type(scores).__name__}, not a row of class "
            "scores for each. Only image classifiers can be audited."
        )
    if "float" not in str(scores.dtype):
        raise InputError(
            f"{spec.where('model')}: the model returned {scores.dtype} values. "
            + (
                "It must return a score for each class as a float, not the chosen class."
                if math.prod(shape) == count
                else "Quantized scores need their scale, so have it return them as floats."
            )
        )
    return scores.reshape(count, -1)
