"""Finds a model's last activation, in an ONNX graph or in torch's."""

import re
from collections.abc import Callable, Sequence
from typing import Any, Literal

Activation = Literal["sigmoid", "softmax", "linear", "unknown"]
"""`linear`: nothing after the last weighted layer could have turned logits into probabilities."""


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


RESHAPES = _names(
    "alias cast clone dropout expand flatten gather identity index indexselect permute reshape "
    "reshapealias select slice squeeze t tocopy transpose unsafeview unsqueeze view"
)
_SAME_VALUES = RESHAPES | _names(
    "dequantizelinear quantizelinear fakequantizepertensoraffinecachemask "
    "fakequantizepertensoraffinecachemasktensorqparams fusedmovingavgobsfqhelper"
)
_UNBOUNDED = _names(
    "add sub rsub mul div neg cat concat stack relu sum reducesum mean reducemean amax reducemax "
    "averagepool globalaveragepool globalmaxpool avgpool2d adaptiveavgpool2d adaptivemaxpool2d "
    "batchnormalization nativebatchnorm"
)
_WEIGHTED = _names("addmm bmm conv convolution gemm linear matmul matmulinteger mm mv qgemm")


def operation(name: str) -> str:
    """One spelling for `Sigmoid`, `QLinearSigmoid` and `SigmoidBackward0`."""
    return re.sub(r"^QLinear|Backward\d*$", "", name).lower()


def find_activation(
    last: Any, name_of: Callable[[Any], str], inputs_of: Callable[[Any], Sequence[Any]]
) -> Activation:
    """Walk back from a graph's last step. A step with no inputs is a constant, or the images."""
    while (name := operation(name_of(last))) in _SAME_VALUES and inputs_of(last):
        last = inputs_of(last)[0]
    if name == "sigmoid":
        return "sigmoid"
    if name == "softmax":
        return "softmax"
    waiting, seen = [last], {last}
    while waiting:
        step = waiting.pop()
        name, inputs = operation(name_of(step)), inputs_of(step)
        if name in _WEIGHTED or not inputs:
            continue
        if name not in _SAME_VALUES | _UNBOUNDED:
            return "unknown"
        earlier = set(inputs[:1] if name in _SAME_VALUES else inputs) - seen
        waiting += earlier
        seen |= earlier
    return "linear"


def torch_activation(scores: Any) -> Activation:
    """`scores` were computed with gradients, from an input that asks for them."""
    if getattr(scores, "grad_fn", None) is None:
        return "unknown"
    return find_activation(
        scores.grad_fn,
        lambda step: step.name(),
        lambda step: [earlier for earlier, _ in step.next_functions if earlier is not None],
    )
