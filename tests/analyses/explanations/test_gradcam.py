import numpy as np
import pytest
import timm
import torch
import torchvision
import transformers
from PIL import Image
from pytorch_grad_cam import GradCAM
from pytorch_grad_cam.utils.model_targets import ClassifierOutputTarget
from skimage import data as photos
from torch import nn

from auditor.analyses.gradcam.algorithm import (
    gradcam,
    gradcam_layer,
    over_whole_picture,
    sanity_check,
)
from auditor.analyses.shared.layers import NotAvailableError
from auditor.errors import InputError
from auditor.models.interface import Box
from tests.models.helpers import SMALL, live, loaded, pictures, small_cnn

IMAGES = pictures(10)
CLASSES = [index % 3 for index in range(10)]
PHOTOS = [Image.fromarray(photo()) for photo in (photos.chelsea, photos.coffee, photos.rocket)]
TINY = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2}


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


class Logits(nn.Module):
    def __init__(self, network):
        super().__init__()
        self.network = network

    def forward(self, pixels):
        result = self.network(pixels)
        return getattr(result, "logits", result)


def maps_of(folder, network):
    model = live(folder, network)
    return gradcam(model, gradcam_layer(model), IMAGES, CLASSES)


def correlations_with_the_package(model, images, reshape):
    layer = gradcam_layer(model)
    classes = model.run_images(images).log_probabilities.argmax(axis=1)
    maps = torch.from_numpy(gradcam(model, layer, images, classes))
    ours = nn.functional.interpolate(maps[:, None], size=224, mode="bilinear")[:, 0]
    target = model.module.get_submodule(layer.name)
    with GradCAM(Logits(model.module), [target], reshape_transform=reshape) as package:
        pixels = model.prepare(images).requires_grad_()
        theirs = package(pixels, [ClassifierOutputTarget(index) for index in classes])
    return [np.corrcoef(a.ravel(), b.ravel())[0, 1] for a, b in zip(ours, theirs, strict=True)]


@pytest.mark.real_models
def test_a_resnet_agrees_with_the_grad_cam_package(tmp_path):
    model = loaded(tmp_path, kind="timm", name="resnet18.a1_in1k")
    assert gradcam_layer(model).name == "layer4"
    assert min(correlations_with_the_package(model, PHOTOS, None)) >= 0.99


@pytest.mark.real_models
def test_a_vit_agrees_with_the_grad_cam_package(tmp_path):
    def patches(tokens):
        return tokens[:, 1:].unflatten(1, (14, 14)).permute(0, 3, 1, 2)

    model = loaded(tmp_path, kind="transformers", name="google/vit-base-patch16-224")
    assert gradcam_layer(model).name.endswith("11.layernorm_before")
    assert min(correlations_with_the_package(model, PHOTOS[:2], patches)) >= 0.99


@pytest.mark.parametrize(
    ("name", "arguments", "side", "extra"),
    [
        ("vit_tiny_patch16_384", {"depth": 2}, 24, 1),
        ("deit_tiny_distilled_patch16_224", {"depth": 2}, 14, 2),
        ("vit_small_patch14_reg4_dinov2", {"depth": 2, "img_size": 224}, 16, 5),
        ("vit_tiny_patch16_224", {"depth": 2, "global_pool": "avg"}, 14, 1),
        ("swin_tiny_patch4_window7_224", {"depths": (1, 1, 1, 1)}, 7, 0),
        ("convnext_atto", {}, 7, 0),
    ],
)
def test_timm_grids_hold_patches_alone(tmp_path, name, arguments, side, extra):
    network = timm.create_model(name, num_classes=2, **arguments)
    model = loaded(tmp_path, network, kind="timm", name=name, classes=["a", "b"])
    layer = gradcam_layer(model)
    maps = gradcam(model, layer, PHOTOS[:1] * 2, [0, 1])
    assert (maps.shape, layer.extra_tokens, maps.max()) == ((2, side, side), extra, 1)


@pytest.mark.parametrize(
    ("network", "config", "grid"),
    [
        ("DeiTForImageClassificationWithTeacher", {"image_size": (64, 96), **TINY}, (4, 6)),
        ("SwinForImageClassification", {"depths": [1, 1], "num_heads": [1, 1]}, (8, 12)),
        ("ResNetForImageClassification", {"depths": [1, 1], "hidden_sizes": [8, 8]}, (8, 12)),
    ],
)
def test_transformers_grids_follow_an_oblong_input(tmp_path, network, config, grid):
    build = getattr(transformers, network)
    stated = SMALL | {"size": [64, 96], "resize": [64, 96]}
    model = live(tmp_path, build(build.config_class(num_labels=3, **config)), preprocessing=stated)
    maps = gradcam(model, gradcam_layer(model), IMAGES[:3], CLASSES[:3])
    assert (maps.shape[1:], maps.max()) == (grid, 1)


def test_densenet_with_its_functional_in_place_relu(tmp_path):
    network = torchvision.models.densenet121(num_classes=3)
    model = live(tmp_path, network, preprocessing=SMALL | {"size": 64, "resize": 64})
    maps = gradcam(model, gradcam_layer(model), IMAGES[:3], CLASSES[:3])
    assert (maps.shape, maps.max()) == ((3, 2, 2), 1)


@pytest.mark.parametrize("name", [None, "3"])
def test_an_in_place_relu_changes_nothing(tmp_path, name):
    models = [live(tmp_path, small_cnn(inplace=inplace)) for inplace in (True, False)]
    first, second = (gradcam(m, gradcam_layer(m, name), IMAGES, CLASSES) for m in models)
    assert first.max() == 1
    np.testing.assert_array_equal(first, second)


def test_frozen_half_and_softmax_copies_give_the_same_maps(tmp_path):
    expected = maps_of(tmp_path, small_cnn())
    frozen = small_cnn().requires_grad_(False)
    with torch.no_grad():
        np.testing.assert_array_equal(maps_of(tmp_path, frozen), expected)
        assert not torch.is_grad_enabled()
    assert not any(weight.requires_grad for weight in frozen.parameters())
    np.testing.assert_allclose(maps_of(tmp_path, small_cnn().half()), expected, atol=0.03)
    with_softmax = nn.Sequential(small_cnn(), nn.Softmax(1))
    np.testing.assert_allclose(maps_of(tmp_path, with_softmax), expected, atol=1e-6)


def test_a_map_does_not_depend_on_its_batch(tmp_path):
    model = live(tmp_path, small_cnn().train())
    layer = gradcam_layer(model)
    alone = [gradcam(model, layer, [i], [c])[0] for i, c in zip(IMAGES, CLASSES, strict=True)]
    np.testing.assert_allclose(gradcam(model, layer, IMAGES, CLASSES), alone, atol=1e-4)


def test_layers_that_will_not_do(tmp_path):
    network = timm.create_model("test_vit", num_classes=3, img_size=32, global_pool="token")
    model = live(tmp_path, network)
    with pytest.raises(InputError, match=r"would be blank\. Use blocks\.5\.norm1"):
        gradcam_layer(model, "blocks.5")
    with pytest.raises(InputError, match=r"line 9: .*try blocks\.\d"):
        gradcam_layer(model, "block.4", where="line 9")
    with pytest.raises(NotAvailableError):
        gradcam_layer(live(tmp_path, nn.Sequential(nn.Flatten(), nn.Linear(3072, 3))))


def test_maps_that_ignore_the_weights_fail_the_sanity_check(tmp_path):
    class Brightness(nn.Module):
        def forward(self, pixels):
            return pixels.mean(dim=1, keepdim=True) + 1

    head = nn.Linear(1, 3)
    nn.init.uniform_(head.weight, 1, 2)
    network = nn.Sequential(Brightness(), nn.AdaptiveAvgPool2d(1), nn.Flatten(), head)
    model = live(tmp_path, network)
    layer, weights = gradcam_layer(model), head.weight.clone()
    maps = gradcam(model, layer, IMAGES, CLASSES)
    check = sanity_check(model, layer, IMAGES, CLASSES, maps, seed=0)
    assert not check.passed.any()
    assert check.similarity.min() > 0.99
    assert not sanity_check(model, layer, IMAGES, CLASSES, maps * 0, seed=0).passed.any()
    assert torch.equal(head.weight, weights)


@pytest.mark.real_models
def test_a_trained_resnets_maps_pass_the_sanity_check(tmp_path):
    model = loaded(tmp_path, kind="timm", name="resnet18.a1_in1k")
    layer = gradcam_layer(model)
    classes = model.run_images(PHOTOS).log_probabilities.argmax(axis=1)
    maps = gradcam(model, layer, PHOTOS, classes)
    assert sanity_check(model, layer, PHOTOS, classes, maps, seed=0).passed.sum() >= 2


def test_a_map_lands_on_its_part_of_the_whole_picture():
    whole = over_whole_picture(np.array([[1.0, 0], [0, 0]]), Box(100, 0, 300, 200), (400, 200), 8)
    assert whole[0].tolist() == [0, 0, 1, 0.75, 0.25, 0, 0, 0]
    assert not whole[6:].any()
