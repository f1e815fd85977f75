"""`kind: onnx`."""

import ast
from pathlib import Path
from typing import Any

import numpy as np

from auditor.arrays import Floats
from auditor.errors import InputError
from auditor.models.files import model_file
from auditor.models.outputs import Origin, blamed_on_input, pick_output
from auditor.models.preprocessing import stated_recipe
from auditor.models.sealed import Program, SealedModel, takes_channels_last
from auditor.record.weights import weights_digest
from auditor.spec.schema import Spec

INPUT_TYPES = {
    "tensor(float)": np.float32,
    "tensor(float16)": np.float16,
    "tensor(double)": np.float64,
    "tensor(uint8)": np.uint8,
}
_RESHAPES = {"Identity", "Reshape", "Squeeze", "Unsqueeze", "Flatten", "Cast", "Gather"}
NO_GRADIENTS = "An ONNX file is run for its scores alone, and gives no gradients."


def load(spec: Spec) -> SealedModel:
    path, where = model_file(spec), spec.where("model")
    recipe = stated_recipe(spec, None)
    try:
        import onnx
        import onnxruntime
    except ImportError as error:
        raise InputError(
            f"{where}: ONNX files need the extra `onnx`. "
            "In auditor's repository, run: pip install '.[onnx]'"
        ) from error
    digest = weights_digest(path)
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4  # its errors reach the user through ours
    # Idle threads that spin would slow the other models of the audit.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    with blamed_on_input(where, f"{path} cannot be read as ONNX", "Export the model again."):
        session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
        graph = onnx.load(path, format="protobuf", load_external_data=False).graph
    entry = _image_input(where, path, session)
    last = takes_channels_last(spec, entry.shape, recipe)
    whole_numbers = entry.type == "tensor(uint8)"
    if whole_numbers and (recipe.white, max(recipe.mean), set(recipe.std)) != (255, 0, {1}):
        raise InputError(
            f"{spec.where('model', 'preprocessing')}: the model takes raw pixels. "
            "Set `white: 255`, `mean: 0` and `std: 1`."
        )
    output = pick_output(spec, {item.name: item.name for item in session.get_outputs()})

    def call(batch: Floats) -> Any:
        batch = batch.transpose(0, 2, 3, 1) if last else batch
        return session.run([output], {entry.name: batch.astype(INPUT_TYPES[entry.type])})[0]

    fixed = entry.shape[0] if isinstance(entry.shape[0], int) and entry.shape[0] > 0 else None
    program = Program(
        call,
        recipe,
        NO_GRADIENTS,
        least_batch=fixed or 1,
        most_batch=fixed,
        ends_in_sigmoid=_ends_in_sigmoid(graph, output),
    )
    names = _own_classes(session.get_modelmeta().custom_metadata_map.get("names", ""))
    origin = Origin(digest, classes=names, libraries=[f"onnxruntime=={onnxruntime.__version__}"])
    return SealedModel(spec, program, origin)


def _image_input(where: str, path: Path, session: Any) -> Any:
    inputs = session.get_inputs()
    if len(inputs) != 1 or inputs[0].type not in INPUT_TYPES:
        takes = ", ".join(f"{item.name} ({item.type})" for item in inputs)
        raise InputError(f"{where}: {path} takes {takes}. Export it with one input, the images.")
    return inputs[0]


def _ends_in_sigmoid(graph: Any, output: str) -> bool:
    makers = {name: node for node in graph.node for name in node.output}
    while (node := makers.get(output)) is not None and node.op_type in _RESHAPES:
        output = node.input[0]
    return node is not None and node.op_type == "Sigmoid"


def _own_classes(text: str) -> list[str] | None:
    """Read the names that some exporters leave in the metadata, as `{0: 'cat', 1: 'dog'}`."""
    try:
        names = ast.literal_eval(text)
        return [str(names[i]) for i in range(len(names))] if type(names) in (dict, list) else None
    except (ValueError, SyntaxError, KeyError, TypeError):
        return None
