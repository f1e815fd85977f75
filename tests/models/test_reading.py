"""How a network is fed, and how its outputs are read."""

import numpy as np
import pytest
import timm
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from safetensors.torch import save_file
from torch import nn

from auditor.errors import InputError
from auditor.models.outputs.plausibility import misreading_warning
from auditor.models.preprocessing import Recipe, timm_recipe
from auditor.record.weights import weights_digest
from tests.models.helpers import (
    ANIMALS,
    SMALL,
    direct,
    live,
    noise,
    pictures,
    probabilities,
    small_batch,
    small_cnn,
)

IMAGES = pictures()


@given(
    size=st.tuples(st.integers(8, 120), st.integers(8, 120)),
    sides=st.sampled_from([(32, 32), (24, 40)]),
    mode=st.sampled_from(["center", "squash", "border"]),
    share=st.sampled_from([0.875, 0.95, 1.0]),
)
def test_recipes_give_timms_pixels(size, sides, mode, share):
    config = {"input_size": (3, *sides), "crop_mode": mode, "crop_pct": share}
    config |= {"interpolation": "bicubic", "mean": (0.4, 0.5, 0.6), "std": (0.2, 0.3, 0.4)}
    expected = timm.data.create_transform(**config)(noise(size))
    np.testing.assert_allclose(timm_recipe(config)(noise(size)), expected, atol=1e-5)


def test_the_crop_box_is_the_part_that_the_model_sees():
    recipe = Recipe(size=(50, 50), resize=(100, 100), fit="cover", mean=(0,), std=(1,))
    assert recipe.crop_box((400, 200)) == (150, 50, 250, 150)
    assert recipe(Image.new("RGB", (60_000, 1), "white")).mean() == 1


def test_stated_channels_and_range(tmp_path):
    stated = SMALL | {"channels": "bgr", "white": 255, "mean": [104, 117, 123], "std": 1}
    model = live(tmp_path, small_cnn(), preprocessing=stated)
    red = model.prepare([Image.new("RGB", (9, 9), "red")])
    assert red[0, :, 0, 0].tolist() == [-104, -117, 132]
    with pytest.raises(InputError, match="white: 255"):
        live(tmp_path, small_cnn(), preprocessing=SMALL | {"mean": [104, 117, 123]})


def test_a_grey_file_scores_as_its_rgb_copy(tmp_path):
    grey = noise().convert("L")
    grey.save(tmp_path / "a.png")
    grey.convert("RGB").save(tmp_path / "b.png")
    outputs = live(tmp_path, small_cnn()).run([tmp_path / "a.png", tmp_path / "b.png"])
    np.testing.assert_allclose(*outputs.log_probabilities, atol=1e-6)


@pytest.mark.parametrize("ending", [nn.Identity(), nn.Softmax(1), nn.LogSoftmax(1)])
def test_softmax_is_applied_once(tmp_path, ending):
    model = live(tmp_path, nn.Sequential(small_cnn(), ending))
    batch = small_batch(IMAGES)
    np.testing.assert_allclose(probabilities(model, IMAGES), direct(small_cnn(), batch), atol=1e-6)
    latents = small_cnn()[:-1](batch).detach()
    np.testing.assert_allclose(model.run_images(IMAGES).latents, latents, atol=1e-6)
    np.testing.assert_allclose(model.logits(batch).detach(), small_cnn()(batch).detach(), atol=1e-5)


@pytest.mark.parametrize("ending", [[], [nn.Sigmoid()], [nn.Sigmoid(), nn.Flatten(0)]])
def test_one_output_is_the_second_class(tmp_path, ending):
    model = live(tmp_path, nn.Sequential(small_cnn(1), *ending), classes=["no", "yes"])
    yes = small_cnn(1)(small_batch(IMAGES)).sigmoid().detach().numpy()
    np.testing.assert_allclose(probabilities(model, IMAGES), np.hstack([1 - yes, yes]), atol=1e-6)


def test_what_cannot_be_read_as_one_class_is_refused(tmp_path):
    with pytest.raises(InputError, match="multi-label"):
        live(tmp_path, nn.Sequential(small_cnn(), nn.Sigmoid()), task="single-label")
    with pytest.raises(InputError, match="should be probabilities"):
        live(tmp_path, small_cnn(), outputs="probabilities")
    with pytest.raises(InputError, match="Only image classifiers"):
        live(tmp_path, small_cnn()[:4])
    with pytest.raises(InputError, match="2 classes are listed, but the model has 3"):
        live(tmp_path, small_cnn(), classes=["a", "b"])


def test_repeated_names_stay_apart_and_the_decision_is_checked(tmp_path):
    names = ["crane", "cat", "crane"]
    model = live(tmp_path, small_cnn(), classes=names)
    assert model.info.classes == ["crane (output 0)", "cat", "crane (output 2)"]
    for positive, hint in (("crane", r"\(output 0\), crane \(output 2\)"), ("dog", "cat")):
        decision = {"positive": positive, "threshold": 0.4}
        with pytest.raises(InputError, match=rf"line \d+ \(model.decision.positive\).*{hint}"):
            live(tmp_path, small_cnn(), classes=names, decision=decision)


def test_nan_names_the_image(tmp_path):
    class DividesByContrast(nn.Module):
        def forward(self, pixels):
            return pixels / pixels.std(dim=(1, 2, 3), keepdim=True)

    noise().save(tmp_path / "fine.png")
    Image.new("RGB", (9, 9)).save(tmp_path / "black.png")
    model = live(tmp_path, nn.Sequential(DividesByContrast(), small_cnn()))
    with pytest.raises(InputError, match=r"NaN.*black\.png"):
        model.run([tmp_path / "fine.png", tmp_path / "black.png"])


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16])
def test_a_live_network_is_left_as_found(tmp_path, dtype):
    network = small_cnn().train().to(dtype)
    network[3].eval().requires_grad_(False)

    def condition():
        save_file(network.state_dict(), tmp_path / "w.safetensors")
        return (
            weights_digest(tmp_path / "w.safetensors"),
            [(layer.training, len(layer._forward_hooks)) for layer in network.modules()],
            [(p.dtype, p.requires_grad, p.grad, p.stride()) for p in network.parameters()],
        )

    before = condition()
    model = live(tmp_path, network)
    expected = direct(small_cnn(), small_batch(IMAGES))
    np.testing.assert_allclose(probabilities(model, IMAGES), expected, atol=2e-3)
    assert condition() == before
    assert (model.info.weights_digest, model.fingerprint) == (before[0], None)


def test_a_misread_model_draws_a_warning():
    labels = np.arange(90) % 3

    def warning(predictions):
        return misreading_warning(labels=labels, predictions=predictions, classes=ANIMALS)

    assert warning(np.where(np.arange(90) < 50, labels, 0)) is None
    assert "“ant” as “bee” and “bee” as “ant”" in warning(np.array([1, 0, 2])[labels])
    assert "guessing gives 33%" in warning(np.zeros(90, int))
