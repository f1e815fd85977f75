"""An image's score depends neither on its batch nor on chance."""

import numpy as np
import onnxruntime
import pytest
import torch
from onnxruntime.quantization import QuantType, quantize_dynamic
from torch import nn

from auditor.errors import InputError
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

pytestmark = pytest.mark.filterwarnings("ignore")
IMAGES = pictures(12)
ONE = (1, 3, 32, 32)


@pytest.mark.parametrize("batch", [1, 2])
@pytest.mark.parametrize("kind", ["exported", "onnx"])
def test_a_file_saved_in_training_mode_is_refused_whatever_its_batch(tmp_path, kind, batch):
    with pytest.raises(InputError, match="saved in training mode"):
        program(tmp_path, kind, small_cnn().train(), (batch, *ONE[1:]))
    model = tried(program(tmp_path, kind, small_cnn(), (batch, *ONE[1:])))
    expected = direct(small_cnn(), small_batch(IMAGES))
    np.testing.assert_allclose(probabilities(model, IMAGES), expected, atol=1e-5)


def test_training_mode_is_seen_inside_other_code(tmp_path):
    example = torch.zeros(2, *ONE[1:])
    shapes = [{0: torch.export.Dim.AUTO}]
    for freeze in (
        lambda network: torch.jit.trace(network, example, check_trace=False),
        lambda network: torch.export.export(network, (example,), dynamic_shapes=shapes).module(),
    ):
        with pytest.raises(InputError, match="saved in training mode"):
            live(tmp_path, freeze(small_cnn().train()))
        tried(live(tmp_path, freeze(small_cnn())))
    with pytest.raises(InputError, match="saved in training mode"):
        function(tmp_path, "torch.cat([network(torch.tensor(one[None])) for one in x])")


@pytest.mark.parametrize("kind", ["exported", "onnx"])
def test_instance_normalisation_is_not_training_mode(tmp_path, kind):
    tried(program(tmp_path, kind, nn.Sequential(nn.InstanceNorm2d(3), small_cnn()).eval(), ONE))


UNSTEADY = {
    "dropout": (lambda x: nn.functional.dropout(x, 0.2, training=True), "from run to run"),
    "noise": (lambda x: x + 0.2 * torch.randn_like(x), "from run to run"),
    "the batch's mean": (lambda x: x - x.mean(0), "other images in its batch"),
    "the images before": (lambda x: x.cumsum(0), "other images in its batch"),
    "the batch's size": (lambda x: x * 20 / x.shape[0], "other images in its batch"),
}


@pytest.mark.parametrize("case", UNSTEADY)
def test_a_network_that_is_unsteady_in_evaluation_mode(tmp_path, case):
    change, message = UNSTEADY[case]
    with pytest.raises(InputError, match=message):
        tried(live(tmp_path, nn.Sequential(small_cnn(), Step(change))))


@pytest.mark.parametrize("kind", ["exported", "onnx"])
def test_a_file_that_draws_random_numbers_with_a_batch_of_one(tmp_path, kind):
    network = nn.Sequential(small_cnn(), Step(UNSTEADY["noise"][0])).eval()
    with pytest.raises(InputError, match="from run to run"):
        tried(program(tmp_path, kind, network, ONE))


def test_a_program_with_dropout_and_no_normalisation(tmp_path):
    network = nn.Sequential(small_cnn(), nn.Dropout(0.1))
    with pytest.raises(InputError, match="saved in training mode"):
        tried(program(tmp_path, "exported", network, ONE))


def test_a_function_that_flips_a_coin_for_each_batch(tmp_path):
    for _ in range(8):
        with pytest.raises(InputError, match="from run to run"):
            tried(function(tmp_path, "9 * (x if random.random() < 0.5 else -x).mean((2, 3))"))
    tried(function(tmp_path, "9 * x.mean((2, 3)) + 0 * random.random()"))
    tried(function(tmp_path, "9 * np.subtract(x, 0.1, out=x).mean((2, 3))"), IMAGES[:1])


def test_a_model_that_quantizes_each_batch_sees_one_image_at_a_time(tmp_path):
    batch = small_batch(IMAGES).contiguous()
    program(tmp_path, "onnx", small_cnn(), free=True)
    quantize_dynamic(tmp_path / "m", tmp_path / "q.onnx", weight_type=QuantType.QUInt8)
    session = onnxruntime.InferenceSession(tmp_path / "q.onnx")
    network = torch.ao.quantization.quantize_dynamic(small_cnn(), {nn.Linear})
    keys = {"kind": "onnx", "file": "q.onnx", "preprocessing": SMALL, "classes": ANIMALS}
    for model, run in (
        (loaded(tmp_path, **keys), lambda x: torch.tensor(session.run(None, {"x": x.numpy()})[0])),
        (live(tmp_path, network), network),
    ):
        alone = np.vstack([direct(run, one[None]) for one in batch])
        assert abs(direct(run, batch) - alone).max() > 1e-4
        np.testing.assert_allclose(probabilities(tried(model), IMAGES), alone, atol=1e-6)
