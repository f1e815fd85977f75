"""The instruments' encoder layers in ONNX Runtime and OpenVINO, for `instruments.py --runtimes`.

It needs `pip install onnx onnxruntime` and `pip install --no-deps openvino`, which leaves out
OpenVINO's usage reports.
"""

import tempfile
from pathlib import Path

import onnxruntime
import openvino
import torch
from onnxruntime.quantization import quantize_dynamic

from auditor.instruments.captioner import CaptionNetwork
from auditor.instruments.instruments import fastest_precision
from auditor.instruments.scorer_network import ScorerNetwork
from benchmarks.instruments import find, kernels, timed
from benchmarks.tables import print_table

ITEMS_IN_A_COLD_AUDIT = {"Captioner, pictures": 170, "Scorer, pictures": 800, "Scorer, words": 1600}


class Layers(torch.nn.Module):
    def __init__(self, tower):
        super().__init__()
        self.layers = tower.encoder.layers

    def forward(self, tokens):
        for layer in self.layers:
            tokens = layer(tokens, None)
        return tokens


def towers(precision, tuned, pictures, words):
    """Return each tower's layers, and the tokens that reach them from real input."""
    captioner = CaptionNetwork(find("captioner", precision), prompt="Describe.", tokens=1)
    scorer = ScorerNetwork(find("scorer", precision))
    with kernels(tuned):
        captioning, scoring = captioner._loaded[1], scorer._loaded[1]
    found = [captioning.model.vision_model, scoring.vision_model, scoring.text_model]
    tokens = []
    hooks = [
        tower.embeddings.register_forward_hook(lambda _, __, output: tokens.append(output))
        for tower in found
    ]
    captioner.run([captioner.prepare(pictures[0])])
    scorer.images([scorer.prepare(picture) for picture in pictures[:4]])
    scorer.texts(words[:16])
    for hook in hooks:
        hook.remove()
    return [(Layers(tower).eval(), one.clone()) for tower, one in zip(found, tokens, strict=True)]


def in_onnx_runtime(path):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(path, options)
    return lambda tokens: session.run(None, {session.get_inputs()[0].name: tokens.numpy()})[0]


def in_int8(path):
    smaller = path.with_stem("int8")
    quantize_dynamic(path, smaller, op_types_to_quantize=["MatMul"], per_channel=True)
    return in_onnx_runtime(smaller)


def in_openvino(path):
    hint = {"bfloat16": "bf16", "float32": "f32"}[fastest_precision()]
    options = {
        "INFERENCE_NUM_THREADS": 1,
        "INFERENCE_PRECISION_HINT": hint,
        "ENABLE_CPU_PINNING": False,
    }
    compiled = openvino.Core().compile_model(path, "CPU", options)
    return lambda tokens: compiled(tokens.numpy())[0]


def figures(run, tokens, truth, setup, items):
    found = torch.as_tensor(run(tokens)).float()
    seconds = min(timed(run, tokens)[1] for _ in range(2)) / len(tokens)
    cosine = torch.cosine_similarity(found, truth, dim=-1).mean()
    return [f"{seconds:.3f}", f"{setup:.0f}", f"{setup + items * seconds:.0f}", f"{cosine:.4f}"]


@torch.no_grad()
def compare_runtimes(pictures, words):
    precision = fastest_precision()
    runtimes = {
        f"OpenVINO, {precision}": in_openvino,
        "ONNX Runtime, float32": in_onnx_runtime,
        "ONNX Runtime, int8": in_int8,
    }
    rows = []
    for (name, items), (plain, tokens), ours in zip(
        ITEMS_IN_A_COLD_AUDIT.items(),
        towers("float32", False, pictures, words),
        towers(precision, True, pictures, words),
        strict=True,
    ):
        truth = plain(tokens)
        rows.append([name, f"auditor, {precision}", *figures(*ours, truth, 0, items)])
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "tower.onnx")
            _, export = timed(export_onnx, plain, tokens, path)
            for runtime, start in runtimes.items():
                run, setup = timed(start, path)
                rows.append(["", runtime, *figures(run, tokens, truth, export + setup, items)])
    print_table(["Tower", "Runtime", "One item", "Setup", "Cold audit", "Cosine"], rows)


def export_onnx(layers, tokens, path):
    torch.onnx.export(layers, (tokens,), path, dynamo=False)
