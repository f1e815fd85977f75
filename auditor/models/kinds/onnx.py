"""`kind: onnx`."""

import ast
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from auditor.arrays import Floats
from auditor.errors import InputError
from auditor.models.batch_dependence import SAVE_AGAIN
from auditor.models.black_box import BlackBoxModel, Program, require_raw_pixels, takes_channels_last
from auditor.models.checkpoints.recorded import Recorded, from_text, recorded_in
from auditor.models.checkpoints.unsupported import DETECTOR
from auditor.models.errors import blamed_on_input
from auditor.models.keys import model_file
from auditor.models.outputs.identity import Origin
from auditor.models.outputs.scores import pick_output, refuse_grid
from auditor.models.preprocessing import stated_recipe
from auditor.record.weights import weights_digest
from auditor.spec.schema import Spec

if TYPE_CHECKING:
    from auditor.models.kinds.onnx_graph import Graph

INPUT_TYPES = {
    "tensor(float)": np.float32,
    "tensor(float16)": np.float16,
    "tensor(double)": np.float64,
    "tensor(uint8)": np.uint8,
    "tensor(int8)": np.int8,
}
_DETECTOR_TASKS = ("detect", "segment", "pose", "obb")  # as Ultralytics names them
NO_GRADIENTS = (
    "The audit cannot look inside the model, because an ONNX file gives only scores, and no "
    "gradients."
)


def open_session(spec: Spec) -> tuple[Any, Callable[[], "Graph"], Origin]:
    """Reading the graph parses the file a second time, so that is left to those who need it."""
    path, where = model_file(spec), spec.where("model")
    try:
        import onnxruntime

        from auditor.models.kinds.onnx_graph import Graph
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
    problem = f"{path} cannot be read as ONNX", "Export the model again."
    with blamed_on_input(where, *problem):
        session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])

    def read_graph() -> Graph:
        with blamed_on_input(where, *problem):
            return Graph(path)

    libraries = [f"onnxruntime=={onnxruntime.__version__}"]
    recorded = _recorded(session.get_modelmeta().custom_metadata_map, f"{where}: {path}")
    return session, read_graph, Origin(digest, libraries=libraries, recorded=recorded)


def load(spec: Spec) -> BlackBoxModel:
    path, where = model_file(spec), spec.where("model")
    session, read_graph, origin = open_session(spec)
    metadata = session.get_modelmeta().custom_metadata_map
    if metadata.get("task") in _DETECTOR_TASKS:
        raise InputError(f"{where}: {path} is {DETECTOR}")
    output = pick_output(spec, {item.name: item for item in session.get_outputs()})
    refuse_grid(spec, output.shape)
    graph = read_graph()
    if graph.draws_random_numbers():
        raise InputError(
            f"{where}: {path} draws random numbers, so an image's scores would change from run to "
            f"run. It was probably saved in training mode. {SAVE_AGAIN}"
        )
    entry, recipe = image_input(where, path, session), stated_recipe(spec, None)
    last = takes_channels_last(spec, entry.shape, recipe)
    if entry.type.endswith("int8)"):
        require_raw_pixels(spec, recipe, signed=entry.type == "tensor(int8)")
    quantization = graph.quantization(output.name)

    def call(batch: Floats) -> Any:
        batch = batch.transpose(0, 2, 3, 1) if last else batch
        (scores,) = session.run([output.name], {entry.name: batch.astype(INPUT_TYPES[entry.type])})
        if quantization is None:
            return scores
        scale, zero = quantization
        return (scores.reshape(len(scores), -1).astype(np.float32) - zero) * scale

    fixed = entry.shape[0] if isinstance(entry.shape[0], int) and entry.shape[0] > 0 else None
    program = Program(
        call,
        recipe,
        NO_GRADIENTS,
        least_batch=fixed or 1,
        most_batch=fixed,
        activation=graph.activation(output.name),
        dependence=graph.dependence(),
    )
    return BlackBoxModel(spec, program, origin)


def image_input(where: str, path: Path, session: Any) -> Any:
    inputs = session.get_inputs()
    if len(inputs) != 1 or inputs[0].type not in INPUT_TYPES:
        takes = ", ".join(f"{item.name} ({item.type})" for item in inputs)
        raise InputError(f"{where}: {path} takes {takes}. Export it with one input, the images.")
    return inputs[0]


def _recorded(metadata: dict[str, str], where: str) -> Recorded:
    content = from_text(metadata)
    with suppress(ValueError, SyntaxError, KeyError, TypeError):
        content["names"] = ast.literal_eval(metadata["names"])  # `{0: 'cat', 1: 'dog'}`
    return recorded_in(content, where)
