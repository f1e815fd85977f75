"""What an ONNX graph says about its scores."""

from pathlib import Path
from typing import Any

import onnx

from auditor.arrays import Floats
from auditor.models.batch_dependence import BatchDependence
from auditor.models.outputs.activation import RESHAPES, Activation, find_activation, operation

_RANDOM = ("Random", "Bernoulli", "Multinomial")
_SCALE_INPUTS = {"QLinearConcat": 0, "QuantizeLinear": 1, "QGemm": 7}
"""Which input of an operation is its output's scale. The next is its zero."""
_SCALE_INPUTS |= dict.fromkeys(("QLinearConv", "QLinearMatMul", "QLinearAdd", "QLinearMul"), 6)


class Graph:
    def __init__(self, path: Path) -> None:
        model = onnx.load(path, format="protobuf", load_external_data=False)
        self._folder = str(path.parent)
        self._makers = {name: node for node in model.graph.node for name in node.output}
        self._constants = {tensor.name: tensor for tensor in model.graph.initializer}
        self._nodes = [node for part in (model.graph, *model.functions) for node in _nodes(part)]

    def activation(self, output: str) -> Activation:
        makers = self._makers
        return find_activation(
            output,
            lambda name: makers[name].op_type if name in makers else "",
            lambda name: list(makers[name].input) if name in makers else [],
        )

    def dependence(self) -> BatchDependence:
        return BatchDependence(
            # Only in training mode does it also give out the statistics that it updates.
            uses_batch_statistics=any(
                node.op_type == "BatchNormalization" and sum(map(bool, node.output)) > 1
                for node in self._nodes
            ),
            quantizes_by_batch=any(
                node.op_type.startswith("DynamicQuantize") for node in self._nodes
            ),
        )

    def draws_random_numbers(self) -> bool:
        return any(node.op_type.startswith(_RANDOM) for node in self._nodes)

    def quantization(self, output: str) -> tuple[Floats, Floats | int] | None:
        """Return the scale and the zero of an output that counts in whole steps."""
        while (node := self._makers.get(output)) and operation(node.op_type) in RESHAPES:
            output = node.input[0]
        if node is None:
            return None
        place = _SCALE_INPUTS.get(node.op_type, 3 if node.op_type.startswith("QLinear") else None)
        if place is None:
            return None
        # A QGemm may lack both, and then gives floats.
        scale, zero = [*node.input, "", "", ""][place : place + 2]
        step, offset = self._constant(scale), self._constant(zero) if zero else 0
        return None if step is None or offset is None else (step, offset)

    def _constant(self, name: str) -> Floats | None:
        tensor = self._constants.get(name)
        if (node := self._makers.get(name)) and node.op_type == "Constant":
            tensor = next((item.t for item in node.attribute if item.name == "value"), None)
        if tensor is None:
            return None
        values: Floats = onnx.numpy_helper.to_array(tensor, self._folder).astype("float32").ravel()
        return values


def _nodes(graph: Any) -> list[Any]:
    """With those inside branches and loops."""
    inner = (item.g for node in graph.node for item in node.attribute if item.HasField("g"))
    return [*graph.node, *(node for part in inner for node in _nodes(part))]
