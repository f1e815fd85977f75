"""Probabilities stay probabilities, and nothing that could be one is taken for a logit unasked."""

import numpy as np
import onnx
import onnxruntime
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from onnx import helper, numpy_helper
from onnxruntime import quantization
from PIL import Image
from torch import nn

from auditor.errors import InputError
from auditor.models.outputs.reading import add_up
from tests.models.helpers import (
    ANIMALS,
    SMALL,
    Step,
    direct,
    function,
    live,
    loaded,
    pictures,
    probabilities,
    program,
    small_batch,
    small_cnn,
    tried,
)

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")
IMAGES = pictures(12)
FEEDS = [{"x": row[None].contiguous().numpy()} for row in small_batch(IMAGES)]
TWO = ["no", "yes"]


def in_kind(folder, kind, network, **keys):
    network.eval()
    return (
        live(folder, network, **keys) if kind == "live" else program(folder, kind, network, **keys)
    )


def by_runtime(file, feeds=FEEDS):
    session = onnxruntime.InferenceSession(file)
    return np.vstack([session.run(None, feed)[0] for feed in feeds])


@pytest.mark.parametrize("form", [quantization.QuantFormat.QDQ, quantization.QuantFormat.QOperator])
@pytest.mark.parametrize("width", [1, 3, 200])
def test_a_quantized_model_gives_the_probabilities_that_its_runtime_gives(tmp_path, form, width):
    class Feeds(quantization.CalibrationDataReader):
        left = iter(FEEDS)

        def get_next(self):
            return next(self.left, None)

    network = nn.Sequential(small_cnn(width), nn.Sigmoid() if width == 1 else nn.Softmax(1))
    classes = [f"class {n}" for n in range(max(width, 2))]
    program(tmp_path, "onnx", network.eval(), (1, 3, 32, 32), classes=classes)
    kind = quantization.QuantType.QUInt8
    quantization.quantize_static(
        tmp_path / "m", tmp_path / "q.onnx", Feeds(), form, activation_type=kind, weight_type=kind
    )
    keys = {"kind": "onnx", "file": "q.onnx", "preprocessing": SMALL, "classes": classes}
    found = probabilities(tried(loaded(tmp_path, **keys)), IMAGES)
    np.testing.assert_allclose(found[:, -width:], by_runtime(tmp_path / "q.onnx"), atol=1e-7)


@pytest.mark.parametrize("as_floats", [False, True])
@pytest.mark.parametrize(("whole", "zero"), [(np.uint8, 0), (np.int8, -128)])
@pytest.mark.parametrize("ending", ["Softmax", "Identity"])
def test_whole_numbers_are_read_with_the_last_scale(tmp_path, ending, whole, zero, as_floats):
    step = 1 / 256 if ending == "Softmax" else 1 / 32
    constants = {"grey": np.float32(1 / 32), "step": np.float32(step), "zero": whole(zero)}
    kind = helper.np_dtype_to_tensor_dtype(np.dtype(whole))
    given = onnx.TensorProto.FLOAT if as_floats else kind
    nodes = [
        helper.make_node("DequantizeLinear", ["x", "grey", "zero"], ["pixels"]),
        helper.make_node("GlobalAveragePool", ["pixels"], ["pooled"]),
        helper.make_node("Flatten", ["pooled"], ["logits"]),
        helper.make_node(ending, ["logits"], ["scores"]),
        helper.make_node("QuantizeLinear", ["scores", "step", "zero"], ["counted"]),
        helper.make_node("Cast", ["counted"], ["y"], to=given),
    ]
    graph = helper.make_graph(
        nodes,
        "colours",
        [helper.make_tensor_value_info("x", kind, ["n", 3, 32, 32])],
        [helper.make_tensor_value_info("y", given, ["n", 3])],
        [numpy_helper.from_array(np.array(value), name) for name, value in constants.items()],
    )
    opsets = [helper.make_opsetid("", 17)]
    onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=8), tmp_path / "m.onnx")
    raw = SMALL | {"white": 255, "mean": -zero, "std": 1}
    model = tried(loaded(tmp_path, kind="onnx", file="m.onnx", preprocessing=raw, classes=ANIMALS))
    expected = torch.tensor(np.stack(IMAGES).mean(axis=(1, 2)) / 32).softmax(1)
    np.testing.assert_allclose(probabilities(model, IMAGES), expected, atol=step / 2 + 1e-6)


@pytest.mark.parametrize("kind", ["live", "onnx", "exported"])
def test_one_output_between_0_and_1_is_asked_about(tmp_path, kind):
    network = nn.Sequential(small_cnn(1), Step(lambda logit: logit.sigmoid() ** 2))
    with pytest.raises(InputError, match=r"\(model\.outputs\).*could be a logit or a probability"):
        tried(in_kind(tmp_path, kind, network, classes=TWO))
    model = tried(in_kind(tmp_path, kind, network, classes=TWO, outputs="probabilities"))
    expected = network(small_batch(IMAGES)).detach()
    np.testing.assert_allclose(probabilities(model, IMAGES)[:, 1:], expected, atol=1e-6)


def test_one_negative_output_among_many_images_shows_a_logit(tmp_path):
    network = nn.Sequential(Step(lambda pixels: pixels.mean((1, 2, 3))[:, None] + 0.5))
    images = pictures(40)
    with pytest.raises(InputError, match="could be a logit"):
        tried(live(tmp_path, network, classes=TWO), images)
    model = tried(live(tmp_path, network, classes=TWO), [*images, Image.new("RGB", (32, 32))])
    assert model.info.preprocessing["outputs"].startswith("one logit")


@pytest.mark.parametrize("kind", ["live", "onnx", "exported"])
def test_independent_sigmoids_are_named_as_multi_label_however_they_end(tmp_path, kind):
    network = nn.Sequential(small_cnn(), Step(lambda logits: logits.sigmoid().clamp(0.01, 0.99)))
    for keys in ({}, {"outputs": "probabilities"}):
        with pytest.raises(InputError, match="multi-label"):
            tried(in_kind(tmp_path, kind, network, **keys))


def test_small_logits_are_asked_about_only_where_a_threshold_makes_it_matter(tmp_path):
    network = small_cnn()
    network[-1].weight.data /= 100
    network[-1].bias.data.fill_(0.5)
    model = tried(live(tmp_path, network))
    np.testing.assert_allclose(
        probabilities(model, IMAGES), direct(network, small_batch(IMAGES)), atol=1e-6
    )
    with pytest.raises(InputError, match="outputs: logits"):
        tried(live(tmp_path, network, decision={"positive": "bee", "threshold": 0.4}))


@pytest.mark.parametrize("ending", ["p * 100", "(p * 256).round() / 256", "p.half()"])
def test_a_functions_rounded_probabilities_and_percentages(tmp_path, ending):
    scores = "torch.tensor(x).flatten(1)[:, :40].softmax(1)"
    classes = [f"class {n}" for n in range(40)]
    model = tried(function(tmp_path, f"(lambda p: {ending})({scores})", classes=classes))
    expected = small_batch(IMAGES).flatten(1)[:, :40].softmax(1)
    np.testing.assert_allclose(probabilities(model, IMAGES), expected, atol=0.002)


def test_whole_numbers_with_no_scale_are_refused_for_that_cause(tmp_path):
    with pytest.raises(InputError, match="Quantized scores need their scale"):
        function(tmp_path, "(x.mean((2, 3)) * 99 + 99).astype('uint8')")
    with pytest.raises(InputError, match="not the chosen class"):
        function(tmp_path, "x.mean((2, 3)).argmax(1)")


@given(
    logits=st.lists(st.floats(-4, 4), min_size=2, max_size=60),
    steps=st.sampled_from([100, 127, 255, 256, 1000]),
)
def test_rounding_never_breaks_a_sum_and_a_second_label_always_does(logits, steps):
    rounded = (torch.tensor([logits]).double().softmax(1).numpy() * steps).round() / steps
    assert add_up(rounded)
    assert not add_up(np.hstack([rounded, [[0.9]]]))
