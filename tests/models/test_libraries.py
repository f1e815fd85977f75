"""timm, torchvision and transformers, each against its own way of running a model."""

import json
import socket

import huggingface_hub
import numpy as np
import pytest
import timm
import torch
import torchvision
import transformers
from PIL import Image
from safetensors.torch import save_file
from skimage import data as photos

from auditor.errors import InputError
from auditor.models.kinds.image_processor import ImageProcessor
from auditor.record.weights import weights_digest
from tests.models.helpers import ANIMALS, direct, loaded, noise, probabilities, tiny_vit


def forbid_network(monkeypatch):
    attempts = []

    def refuse(*arguments, **_):
        attempts.append(arguments)
        raise OSError("no network")

    monkeypatch.setattr(socket.socket, "connect", refuse)
    monkeypatch.setattr(socket, "getaddrinfo", refuse)
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", refuse)
    monkeypatch.setattr(torch.hub, "download_url_to_file", refuse)
    return attempts


def timm_scores(network, image):
    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(network))
    return direct(network.eval(), transform(image)[None])


def test_timm_is_fed_as_timm_feeds_it(tmp_path):
    network = timm.create_model("vit_tiny_patch16_224", num_classes=3)
    torch.nn.init.normal_(network.head.weight, std=0.1)
    save_file(network.state_dict(), tmp_path / "w.safetensors")
    keys = {"kind": "timm", "name": "vit_tiny_patch16_224", "classes": ANIMALS}
    for model in (
        loaded(tmp_path, weights="w.safetensors", **keys),
        loaded(tmp_path, network, **keys),
    ):
        expected = timm_scores(network, noise())
        np.testing.assert_allclose(probabilities(model, [noise()]), expected, atol=1e-4)
    steps = model.info.preprocessing
    assert (steps["size"], steps["interpolation"]) == ("224 by 224 pixels", "bicubic")
    assert steps["crop"] == "the centre 224 by 224 pixels"
    assert steps["normalisation"] == "mean 0.5, 0.5, 0.5; deviation 0.5, 0.5, 0.5"


def test_timm_takes_another_size_a_binary_head_and_its_own_folder(tmp_path):
    network = timm.create_model("test_vit", num_classes=1, img_size=64).eval()
    torch.save(network.state_dict(), tmp_path / "w.pt")
    keys = {"kind": "timm", "name": "test_vit", "weights": "w.pt", "classes": ["no", "yes"]}
    with pytest.raises(InputError, match=r"(?s)pos_embed.*img_size"):
        loaded(tmp_path, **keys)
    first = loaded(tmp_path, arguments={"img_size": 64}, **keys)
    second = loaded(tmp_path, preprocessing={"size": 64}, **keys)
    yes = network(first.prepare([noise()])).sigmoid().item()
    for model in (first, second):
        assert probabilities(model, [noise()])[0, 1] == pytest.approx(yes, abs=1e-5)

    network = timm.create_model("test_resnet", num_classes=3)
    timm.models._hub.save_for_hf(network, tmp_path / "saved", {"label_names": ANIMALS})
    model = loaded(tmp_path, kind="timm", weights="saved")
    assert model.info.classes == ANIMALS
    expected = timm_scores(network, noise())
    np.testing.assert_allclose(probabilities(model, [noise()]), expected, atol=1e-5)


def test_torchvision_published_and_own_weights(tmp_path, monkeypatch):
    attempts = forbid_network(monkeypatch)
    monkeypatch.setenv("TORCH_HOME", str(tmp_path))
    keys = {"kind": "torchvision", "name": "squeezenet1_1"}
    with pytest.raises(InputError, match=r"could not be downloaded.*model\.weights"):
        loaded(tmp_path, **keys)
    attempts.clear()
    published = torchvision.models.SqueezeNet1_1_Weights.DEFAULT
    network = torchvision.models.squeezenet1_1().eval()
    cached = tmp_path / "hub" / "checkpoints" / published.url.rpartition("/")[2]
    torch.save(network.state_dict(), cached)
    expected = direct(network, published.transforms()(noise())[None])
    for model in (loaded(tmp_path, **keys), loaded(tmp_path, weights=str(cached), **keys)):
        np.testing.assert_allclose(probabilities(model, [noise()]), expected, rtol=1e-4)
        assert model.info.weights_digest == weights_digest(cached)
    assert (model.info.classes[0], attempts) == ("tench", [])


@pytest.mark.parametrize("form", ["folder", "shards", "file", "lightning", "live"])
def test_transformers_in_each_form(tmp_path, monkeypatch, form):
    attempts = forbid_network(monkeypatch)
    network, expected = tiny_vit(tmp_path / "m", shard="20KB" if form == "shards" else "1GB")
    weights = {"file": "m/model.safetensors", "lightning": "last.ckpt"}.get(form, "m")
    state = {f"model.{key}": value for key, value in network.state_dict().items()}
    torch.save({"state_dict": state}, tmp_path / "last.ckpt")
    module = network if form == "live" else None
    model = loaded(tmp_path, module, kind="transformers", name="m", weights=weights)
    np.testing.assert_allclose(probabilities(model, [noise()]), expected, atol=1e-5)
    assert (model.info.classes, attempts) == (ANIMALS, [])
    assert form == "live" or model.info.weights_digest == weights_digest(tmp_path / weights)


def test_transformers_refusals(tmp_path):
    keys = {"kind": "transformers", "weights": "m"}
    network, _ = tiny_vit(tmp_path / "m", problem_type="multi_label_classification")
    assert loaded(tmp_path, None, **keys).info.task == "multi-label"
    for module in (None, network):
        with pytest.raises(InputError, match=r"model\.task: multi-label"):
            loaded(tmp_path, module, **keys, task="single-label")
    tiny_vit(tmp_path / "m", problem_type="regression", id2label={0: "score"})
    with pytest.raises(InputError, match=r"model\.outputs.*regression"):
        loaded(tmp_path, classes=["no", "yes"], **keys)
    assert loaded(tmp_path, classes=["no", "yes"], outputs="logits", **keys).info.classes
    network, _ = tiny_vit(tmp_path / "m")
    for classes in (["bee", "ant", "cat"], ["Bee", "Ant", "kitten"], ["cat", "wasp", "termite"]):
        with pytest.raises(InputError, match="own order is ant, bee, cat"):
            loaded(tmp_path, classes=classes, **keys)
    assert loaded(tmp_path, classes=["Ant", "wasp", "cat"], **keys).info.classes[1] == "wasp"
    config = json.loads((tmp_path / "m/config.json").read_text())
    config |= {"id2label": {"0": "a", "1": "b"}, "label2id": {"a": 0, "b": 1}}
    (tmp_path / "m/config.json").write_text(json.dumps(config))
    with pytest.raises(
        InputError, match=r"classifier\.weight is \[3, 16\] but should be \[2, 16\]"
    ):
        loaded(tmp_path, **keys)
    network.vit.save_pretrained(tmp_path / "m")
    with pytest.raises(InputError, match=r"missing: classifier\.bias, classifier\.weight"):
        loaded(tmp_path, **keys)
    network.save_pretrained(tmp_path / "m")
    (tmp_path / "m/preprocessor_config.json").unlink()
    with pytest.raises(InputError, match="must give resize, size, mean, std"):
        loaded(tmp_path, **keys)


def test_an_unusual_processors_crop_is_measured():
    processor = ImageProcessor(transformers.LevitImageProcessor())
    assert processor.recipe is None
    assert processor.crop_box((512, 256)) == pytest.approx((144, 16, 368, 240), abs=1.5)


def test_the_fingerprint_follows_what_changes_the_outputs(tmp_path):
    def fingerprint(**keys):
        return loaded(tmp_path, kind="transformers", weights="m", **keys).fingerprint

    tiny_vit(tmp_path / "m")
    first = fingerprint()
    assert fingerprint(decision={"positive": "bee", "threshold": 0.3}) == first
    assert fingerprint(preprocessing={"mean": 0.4}) != first
    tiny_vit(tmp_path / "m", hidden_act="relu")
    assert fingerprint() != first


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"kind": "timm", "name": "resnet18.a1_in1k"}, "could not be downloaded.*model.weights"),
        ({"kind": "transformers", "name": "microsoft/resnet-50"}, "could not be downloaded"),
        ({"kind": "timm", "name": "resnet_18"}, "nearest are resnet18"),
        ({"kind": "torchvision", "name": "resnet_18"}, "such as resnet18"),
        ({"kind": "torchvision", "name": "resnet18", "revision": "v1"}, "takes no revision"),
        ({"kind": "timm", "name": "resnet18", "arguments": {"num_classes": 2}}, "remove this"),
    ],
)
def test_bad_specs_say_where_and_what_to_do(tmp_path, monkeypatch, keys, message):
    forbid_network(monkeypatch)
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path / "empty"))
    with pytest.raises(InputError, match=rf"audit\.yaml, line \d+.*{message}"):
        loaded(tmp_path, **keys)


@pytest.mark.real_models
@pytest.mark.parametrize(
    ("kind", "name"), [("timm", "resnet18.a1_in1k"), ("transformers", "microsoft/resnet-50")]
)
def test_published_models_know_a_cat_and_then_need_no_network(tmp_path, monkeypatch, kind, name):
    first = loaded(tmp_path, kind=kind, name=name)
    attempts = forbid_network(monkeypatch)
    model = loaded(tmp_path, kind=kind, name=name, revision=first.info.revision)
    scores = probabilities(model, [Image.fromarray(photos.chelsea())])
    assert "cat" in model.info.classes[scores.argmax()]
    assert loaded(tmp_path, kind=kind, name=name).info == first.info
    assert attempts == []
    repository = name if "/" in name else f"timm/{name}"
    file = tmp_path / huggingface_hub.try_to_load_from_cache(repository, "model.safetensors")
    assert model.info.weights_digest == weights_digest(file if kind == "timm" else file.parent)
