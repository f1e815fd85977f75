"""ONNX files, exported programs, functions and tables."""

import csv

import numpy as np
import pytest
import timm
import torch
from safetensors.torch import save_file
from torch import nn

from auditor.errors import InputError
from auditor.models.interface import ImageModel
from auditor.models.loading import load_model
from auditor.record.weights import weights_digest
from tests.models.helpers import (
    ANIMALS,
    SMALL,
    direct,
    loaded,
    pictures,
    probabilities,
    small_batch,
    small_cnn,
    spec_for,
)

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")
IMAGES = pictures(5)


class ChannelsFirst(nn.Module):
    def forward(self, pixels):
        return pixels.permute(0, 3, 1, 2)


def program(folder, kind, network, shape=(2, 3, 32, 32), free=False, **keys):
    example = (torch.zeros(shape),)
    if kind == "onnx":
        axes = {"x": {0: "batch"}} if free else None
        torch.onnx.export(
            network, example, folder / "m", input_names=["x"], dynamic_axes=axes, dynamo=False
        )
    else:
        shapes = [{0: torch.export.Dim("batch", max=3)}] if free else None
        with (folder / "m").open("wb") as file:
            torch.export.save(torch.export.export(network, example, dynamic_shapes=shapes), file)
    keys = {"preprocessing": SMALL, "classes": ANIMALS} | keys
    return loaded(folder, kind=kind, file="m", **keys)


def test_one_network_in_four_kinds_gives_the_same_scores(tmp_path):
    torch.manual_seed(0)
    network = timm.create_model("test_resnet", num_classes=3).eval()
    network.fc.weight.data *= 20
    paths = [tmp_path / f"{index}.png" for index in range(12)]
    for path, image in zip(paths, pictures(12, (90, 60)), strict=True):
        image.save(path)
    keys = {"classes": ANIMALS, "preprocessing": SMALL | {"resize": 36, "interpolation": "bicubic"}}
    save_file(network.state_dict(), tmp_path / "w.safetensors")
    first = loaded(tmp_path, kind="timm", name="test_resnet", weights="w.safetensors", **keys)
    expected = np.exp(first.run(paths).log_probabilities)
    assert expected.std(axis=0).max() > 0.01
    with (tmp_path / "p.csv").open("w", newline="") as file:
        rows = [[path.name, *row] for path, row in zip(paths, expected, strict=True)]
        csv.writer(file).writerows([["path", *ANIMALS], *rows[::-1]])
    for kind in ("onnx", "exported", "predictions"):
        if kind == "predictions":
            model, file = loaded(tmp_path, kind=kind, file="p.csv"), "p.csv"
        else:
            model, file = program(tmp_path, kind, network, **keys), "m"
        outputs = model.run(paths)
        np.testing.assert_allclose(np.exp(outputs.log_probabilities), expected, atol=1e-5)
        assert model.info.weights_digest == weights_digest(tmp_path / file)
        assert (outputs.latents, model.info.classes) == (None, ANIMALS)
        assert model.why_no_gradients
        assert isinstance(model, ImageModel) == (model.why_no_pixels is None)


@pytest.mark.parametrize("kind", ["onnx", "exported"])
def test_programs_with_other_inputs_and_endings(tmp_path, kind):
    network = nn.Sequential(ChannelsFirst(), small_cnn(), nn.Softmax(1)).eval()
    model = program(tmp_path, kind, network, (2, 32, 32, 3), free=True)
    expected = direct(small_cnn(), small_batch(IMAGES))
    np.testing.assert_allclose(probabilities(model, IMAGES), expected, atol=1e-5)
    np.testing.assert_allclose(probabilities(model, IMAGES[:1]), expected[:1], atol=1e-5)

    network = nn.Sequential(small_cnn(1), nn.Sigmoid(), nn.Flatten(0)).eval()
    model = program(tmp_path, kind, network, (1, 3, 32, 32), classes=["no", "yes"])
    expected = network(small_batch(IMAGES)).detach()
    np.testing.assert_allclose(probabilities(model, IMAGES)[:, 1], expected, atol=1e-5)


@pytest.mark.parametrize("kind", ["onnx", "exported"])
def test_programs_are_never_fed_by_guess(tmp_path, kind):
    with pytest.raises(InputError, match="must give resize, size, mean, std"):
        program(tmp_path, kind, small_cnn(), preprocessing=None)
    keys = {"kind": kind, "file": "m", "classes": ANIMALS}
    with pytest.raises(InputError, match=r"takes the shape \[2, 3, 32, 32\]"):
        loaded(tmp_path, preprocessing=SMALL | {"size": 24}, **keys)
    torch.save(small_cnn().state_dict(), tmp_path / "m")
    with pytest.raises(InputError, match=r"as ONNX|not an exported program"):
        loaded(tmp_path, preprocessing=SMALL, **keys)


def test_a_program_exported_in_training_mode_is_refused(tmp_path):
    with pytest.raises(InputError, match="training mode"):
        program(tmp_path, "exported", small_cnn().train())


def test_python_files_of_one_name_stay_apart(tmp_path):
    for seed in (1, 2):
        (folder := tmp_path / str(seed)).mkdir()
        (folder / "net.py").write_text(
            "from tests.models.helpers import small_cnn\n"
            f"def build(outputs): return small_cnn(outputs, seed={seed})\n"
        )
        keys = {"arguments": {"outputs": 3}, "preprocessing": SMALL, "classes": ANIMALS}
        model = loaded(folder, kind="python", name="net:build", **keys)
        expected = direct(small_cnn(seed=seed), small_batch(IMAGES))
        np.testing.assert_allclose(probabilities(model, IMAGES), expected, atol=1e-6)
    with pytest.raises(InputError, match="no attribute 'make'"):
        loaded(folder, kind="python", name="net.py:make", **keys)


def test_a_plain_function_is_a_model(tmp_path):
    (tmp_path / "net.py").write_text(
        "def build(): return lambda images: [i.getpixel((0, 0))[0] / 255 for i in images]"
    )
    keys = {"kind": "python", "name": "net:build", "weights": "net.py", "classes": ["dark", "red"]}
    with pytest.raises(InputError, match="could be a logit or a probability"):
        loaded(tmp_path, **keys)
    model = loaded(tmp_path, outputs="probabilities", **keys)
    expected = [image.getpixel((0, 0))[0] / 255 for image in IMAGES]
    np.testing.assert_allclose(probabilities(model, IMAGES)[:, 1], expected, atol=1e-9)


def table(folder, text, **keys):
    (folder / "images/cat").mkdir(parents=True, exist_ok=True)
    for name in ("a", "b"):
        IMAGES[0].save(folder / f"images/cat/{name}.png")
    (folder / "p.csv").write_text(text, encoding="utf-8")
    return load_model(spec_for(folder, kind="predictions", file="p.csv", **keys))


PETS = {"classes": ["cat", "dog"]}


@pytest.mark.parametrize(
    ("text", "keys"),
    [
        ("path,cat,dog\nimages/cat/a.png,0.25,0.75\n", {}),
        (",Path,label,cat,dog\n0,cat\\a.png,1,25%,75%\n", {}),
        ("path;Dog;Cat;camera\ncat/a.png;0,75;0,25;7\n", PETS),
        ("path,prob_cat,prob_dog\ncat/a.png,25,75\n", PETS),
        ("path,cat,dog\ncat/a.png,0.25,0.75\nTotal,4,9\n", {}),
        ("path,dog\ncat/a.png,0.75\n", PETS),
        ("path,cat\ncat/a.png,0.25\n", PETS),
        ("path,cat,dog\ncat/a.png,-1,0.098612\n", {"outputs": "logits"}),
    ],
)
def test_tables_as_people_write_them(tmp_path, text, keys):
    model = table(tmp_path, text, **keys)
    scores = model.run([tmp_path / "images/cat/a.png"]).log_probabilities
    np.testing.assert_allclose(np.exp(scores), [[0.25, 0.75]], atol=1e-5)
    assert model.info.classes == ["cat", "dog"]
    assert not model.covers(tmp_path / "images/cat/b.png")
    with pytest.raises(InputError, match=r"no row for .*b\.png"):
        model.run([tmp_path / "images/cat/b.png"])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("path,cat,dog\ncat/a.png,0.9,0.9\n", "line 2.*add up to 1"),
        ("path,cat,dog\ncat/a.png,-1,2\n", "outputs: logits"),
        ("path,cat,dog\ncat/a.png,NaN,1\n", "line 2.*not a number"),
        ("path,cat,dog\ncat/a.png,,1\n", "line 2.*not a number"),
        ("path,cat,dog\ncat/a.png,0,1\ncat/a.png,1,0\n", "line 3.*earlier row"),
        ("path,score\ncat/a.png,0.3\n", "no column for 'cat', 'dog'"),
    ],
)
def test_doubtful_tables_are_refused(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        table(tmp_path, text, **PETS)
