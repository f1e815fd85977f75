"""What a checkpoint says about itself is used, or asked about."""

from argparse import Namespace

import numpy as np
import pytest
import timm
import torch
import torchvision
from hypothesis import given
from hypothesis import strategies as st
from safetensors.torch import save_file
from torchvision import transforms

from auditor.errors import InputError
from auditor.models.checkpoints.recorded import recorded_in
from tests.models.helpers import ANIMALS, direct, loaded, noise, probabilities

UNSET = dict.fromkeys(("img_size", "input_size", "in_chans", "mean", "std", "crop_pct", "gp"))
GREY = {"mean": [0.4], "std": [0.3]}


def build(name="test_resnet", **arguments):
    torch.manual_seed(0)
    network = timm.create_model(name, num_classes=3, **arguments).eval()
    torch.nn.init.normal_(network.get_classifier().weight, std=0.5)
    return network


def as_timm_trains(folder, network, model="test_resnet", **settings):
    """Save it with timm's own saver. Return timm's scores for the picture under some settings."""
    args = Namespace(**UNSET | {"model": model, "num_classes": 3, "interpolation": ""} | settings)
    optimizer = torch.optim.SGD(network.parameters(), 0.1)
    saver = timm.utils.CheckpointSaver(network, optimizer, args, checkpoint_dir=folder)
    saver.save_checkpoint(0, 50.0)

    def scores(**changes):
        config = timm.data.resolve_data_config(vars(args) | changes, model=network)
        picture = noise().convert("L" if config["input_size"][0] == 1 else "RGB")
        return direct(network, timm.data.create_transform(**config)(picture)[None])

    return scores


def agrees(model, expected):
    return np.allclose(probabilities(model, [noise()]), expected, atol=1e-5)


def timm_model(folder, **keys):
    keys = {"kind": "timm", "name": "test_resnet", "classes": ANIMALS} | keys
    return loaded(folder, **{"weights": "model_best.pth.tar"} | keys)


@pytest.mark.parametrize(
    ("settings", "arguments"),
    [
        ({}, {}),
        ({"img_size": 96, "mean": [0.2, 0.3, 0.4], "std": [0.1]}, {}),
        ({"input_size": [3, 48, 80], "crop_pct": 0.7, "interpolation": "nearest"}, {}),
        ({"img_size": 64, "crop_mode": "squash"}, {}),
        ({"input_size": [1, 64, 64], **GREY}, {"in_chans": 1}),
        ({"gp": "max"}, {"global_pool": "max"}),
        ({"model_kwargs": {"act_layer": "gelu"}}, {"act_layer": "gelu"}),
        ({"model": "test_vit", "img_size": 64}, {"name": "test_vit", "img_size": 64}),
    ],
)
def test_a_timm_checkpoint_is_run_as_timm_validated_it(tmp_path, settings, arguments):
    scores = as_timm_trains(tmp_path, build(**arguments), **settings)
    for name in (settings.get("model", "test_resnet"), None):
        assert agrees(timm_model(tmp_path, name=name), scores())


def test_the_spec_overrides_the_checkpoint_key_by_key(tmp_path):
    scores = as_timm_trains(tmp_path, build(), img_size=96, crop_pct=0.7, **GREY)
    assert not np.allclose(scores(), scores(img_size=64), atol=1e-4)
    assert agrees(timm_model(tmp_path, preprocessing={"size": 64}), scores(img_size=64))
    assert agrees(timm_model(tmp_path, preprocessing={"mean": 0.1}), scores(mean=[0.1]))


def test_the_settings_reach_a_network_that_the_users_code_builds(tmp_path):
    scores = as_timm_trains(tmp_path, build(), img_size=96, **GREY)
    keys = {
        "name": "timm:create_model",
        "arguments": {"model_name": "test_resnet", "num_classes": 3},
    }
    assert agrees(timm_model(tmp_path, kind="python", **keys), scores())


def test_the_settings_outlive_saving_as_safetensors(tmp_path):
    scores = as_timm_trains(tmp_path, network := build(global_pool="max"), img_size=96, gp="max")
    metadata = timm_model(tmp_path).recorded.as_metadata()
    save_file(network.state_dict(), tmp_path / "new.safetensors", metadata)
    assert agrees(timm_model(tmp_path, weights="new.safetensors"), scores())


def test_the_recorded_name_sets_the_preprocessing_and_bars_a_lookalike(tmp_path):
    scores = as_timm_trains(tmp_path, build("resnet18.tv_in1k"), "resnet18.tv_in1k")
    assert agrees(timm_model(tmp_path, name="resnet18"), scores())
    assert not agrees(timm_model(tmp_path, name="resnet18.a1_in1k"), scores())
    as_timm_trains(tmp_path, build(), "tf_efficientnet_b0")
    with pytest.raises(InputError, match=r"model\.name.*trained as tf_efficientnet_b0"):
        timm_model(tmp_path, name="efficientnet_b0")


def test_a_file_in_a_folder_that_timm_saved_gets_the_folders_settings(tmp_path):
    network = build()
    network.pretrained_cfg |= {"mean": (0.1, 0.2, 0.3)}
    timm.models._hub.save_for_hf(network, tmp_path / "saved", safe_serialization=True)
    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(network))
    model = timm_model(tmp_path, weights="saved/model.safetensors")
    assert agrees(model, direct(network, transform(noise())[None]))


def test_a_checkpoint_of_torchvisions_script(tmp_path):
    network = torchvision.models.squeezenet1_1(num_classes=3).eval()
    network.classifier[1].weight.data *= 30
    args = Namespace(val_resize_size=80, val_crop_size=64, interpolation="bicubic")
    torch.save({"model": network.state_dict(), "args": args}, tmp_path / "w.pth")
    model = loaded(
        tmp_path, kind="torchvision", name="squeezenet1_1", weights="w.pth", classes=ANIMALS
    )
    published = torchvision.models.SqueezeNet1_1_Weights.DEFAULT.transforms
    bicubic = transforms.InterpolationMode.BICUBIC
    transform = published(crop_size=64, resize_size=80, interpolation=bicubic)
    assert agrees(model, direct(network, transform(noise())[None]))


def beside(folder, extras, outputs=3, **keys):
    state = timm.create_model("test_resnet", num_classes=outputs).state_dict()
    torch.save({"state_dict": state} | extras, folder / "w.ckpt")
    return timm_model(folder, weights="w.ckpt", **keys)


def test_an_unknown_trainers_settings_are_asked_about_where_they_differ(tmp_path):
    extras = {"hyper_parameters": {"image_size": 96, "norm_mean": [0.1] * 3, "norm_std": 0.5}}
    with pytest.raises(InputError, match=r"model\.preprocessing.*records size 96; mean 0\.1"):
        beside(tmp_path, extras)
    stated = {"resize": [96, 96], "size": 96, "mean": 0.1, "std": 0.5}
    assert beside(tmp_path, extras, preprocessing=stated).prepare([noise()]).shape[-1] == 96
    usual = {"args": Namespace(img_size=168, crop_size=160), "scores": {"mean": 0.9}}
    assert beside(tmp_path, usual).prepare([noise()]).shape[-1] == 160


@pytest.mark.parametrize(
    "extras",
    [
        {"class_to_idx": {"cat": 0, "bee": 2, "ant": 1}},
        {"classes": ("cat", "ant", "bee")},
        {"meta": {"dataset_meta": {"classes": np.array(["cat", "ant", "bee"])}}},
        {"hyper_parameters": {"id2label": {"1": "ant", "0": "cat", "2": "bee"}}},
    ],
)
def test_the_recorded_class_order_is_used_and_never_contradicted(tmp_path, extras):
    assert beside(tmp_path, extras, classes=None).info.classes == ["cat", "ant", "bee"]
    with pytest.raises(InputError, match="own order is cat, ant, bee"):
        beside(tmp_path, extras)


def test_a_recorded_threshold_is_asked_about(tmp_path):
    keys = {"outputs": 1, "classes": ["no", "yes"]}
    with pytest.raises(InputError, match=r"model\.decision.*threshold of 0\.31"):
        beside(tmp_path, {"best_threshold": np.float64(0.31)}, **keys)
    decision = {"positive": "yes", "threshold": 0.31}
    assert beside(tmp_path, {"best_threshold": 0.31}, decision=decision, **keys).info.decision
    assert beside(tmp_path, {"lr_scheduler": {"threshold": 1e-4}}, **keys).info.decision is None


KEYS = st.sampled_from(
    [*UNSET, "args", "model", "model_kwargs", "classes", "class_to_idx", "val_crop_size", 7]
)
LEAVES = st.one_of(
    st.none(), st.integers(), st.floats(), st.text(max_size=3), st.just(torch.ones(3, 1, 1))
)


@given(
    st.dictionaries(
        KEYS,
        st.recursive(LEAVES, lambda v: st.lists(v) | st.dictionaries(KEYS, v), max_leaves=6),
        max_size=6,
    )
)
def test_whatever_lies_beside_the_weights_is_read_or_refused(content):
    try:
        recorded = recorded_in(content, "w.pt")
    except InputError:
        return
    assert recorded.classes is None or all(isinstance(name, str) for name in recorded.classes)
