"""ONNX files, exported programs, functions and tables."""

import csv
import zipfile

import numpy as np
import onnxruntime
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
    Step,
    direct,
    loaded,
    pictures,
    probabilities,
    program,
    small_batch,
    small_cnn,
    spec_for,
    tried,
)

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")
IMAGES = pictures(5)


class ChannelsFirst(nn.Module):
    def forward(self, pixels):
        return pixels.permute(0, 3, 1, 2)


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


@pytest.mark.parametrize("device", ["cuda", "mps"])
def test_a_program_exported_on_a_gpu_runs_on_the_cpu(tmp_path, device, monkeypatch):
    shift = Step(lambda scores: scores + torch.arange(3, device=scores.device))
    network = nn.Sequential(small_cnn(), shift).eval()
    # With no GPU to export on, tag each tensor and each device in the file as torch would there.
    with monkeypatch.context() as patch:
        patch.setattr(torch.serialization, "location_tag", lambda _: f"{device}:0")
        torch.export.save(
            torch.export.export(network, (torch.zeros(2, 3, 32, 32),)), tmp_path / "cpu.pt2"
        )
    here, there = b'{"type": "cpu", "index": null}', b'{"type": "%s", "index": 0}' % device.encode()
    with zipfile.ZipFile(tmp_path / "cpu.pt2") as old, zipfile.ZipFile(tmp_path / "m", "w") as new:
        assert sum(old.read(name).count(here) for name in old.namelist()) > 10
        for name in old.namelist():
            new.writestr(name, old.read(name).replace(here, there))
    model = loaded(tmp_path, kind="exported", file="m", preprocessing=SMALL, classes=ANIMALS)
    expected = direct(network, small_batch(IMAGES))
    np.testing.assert_allclose(probabilities(model, IMAGES), expected, atol=1e-5)
    assert model.info.weights_digest == weights_digest(tmp_path / "m")


def test_a_program_takes_its_images_by_keyword_and_as_whole_numbers(tmp_path):
    network = nn.Sequential(Step(lambda pixels: pixels / 127.5 - 1), small_cnn()).eval()
    example = {"input": torch.zeros(1, 3, 32, 32, dtype=torch.uint8)}
    torch.export.save(torch.export.export(network, (), example), tmp_path / "m.pt2")
    keys = {"kind": "exported", "file": "m.pt2", "classes": ANIMALS}
    with pytest.raises(InputError, match="takes raw pixels"):
        loaded(tmp_path, preprocessing=SMALL, **keys)
    model = loaded(tmp_path, preprocessing=SMALL | {"white": 255, "mean": 0, "std": 1}, **keys)
    expected = direct(small_cnn(), small_batch(IMAGES))
    np.testing.assert_allclose(probabilities(model, IMAGES), expected, atol=1e-5)


def test_python_files_of_one_name_and_their_neighbours_stay_apart(tmp_path):
    for seed in (1, 2):
        (folder := tmp_path / str(seed)).mkdir()
        (folder / "settings_beside_net.py").write_text(f"SEED = {seed}")
        (folder / "net.py").write_text(
            "from tests.models.helpers import small_cnn\n"
            "from settings_beside_net import SEED\n"
            "def build(outputs): return small_cnn(outputs, seed=SEED)\n"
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
        tried(loaded(tmp_path, **keys))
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
        ("path,cat,dog,pred\ncat/a.png,0.25,0.75,0.75\nc.png,0.75,0.25,0.75\n", PETS),
        ("path,logit_dog\ncat/a.png,1.098612\n", PETS),
        ("path,dog,age,is_indoors,confidence\ncat/a.png,0.75,7.5,1,0.75\n", PETS),
        ("path,cat,dog,sharpness\ncat/a.png,0.25,0.75,0.4\n", PETS),
        ("path,cat,dog,prob_cat,prob_dog\ncat/a.png,1,0,0.25,0.75\n", PETS),
        ("path,cat,dog,prediction\ncat/a.png,0.25,0.75,Dog\n", {}),
        ("path,p_dog,logit_dog\ncat/a.png,0.75,1.098612\n", PETS | {"outputs": "logits"}),
        ("path,logit_cat,logit_dog,seconds\ncat/a.png,-1,0.098612,2.5\n", PETS),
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
        ("path,cat,dog\ncat/a.png,0.9,0.9\n", "line 2.*add up to 1.*multi-label"),
        ("path,cat,dogs,fox\ncat/a.png,0.1,0.1,0.8\n", "fit no class: 'dogs', 'fox'.*mean 'dogs'"),
        ("path,p_cat,p_fox\ncat/a.png,0.1,0.9\n", "fit no class: 'p_fox'"),
        ("path,cat,fox\ncat/a.png,0,1\n", "fit no class: 'fox'"),
        ("path,cat,fox\ncat/a.png,0.9,0.9\n", "fit no class: 'fox'"),
        ("path,cat,dog,fox\ncat/a.png,0.1,0.1,0.8\n", "fit no class: 'fox'"),
        ("path,cat,dog,fox\ncat/a.png,10,10,80\n", "fit no class: 'fox'"),
        ("path,logit_cat,logit_dog,logit_fox\ncat/a.png,-1.5,2.5,9.5\n", "class: 'logit_fox'"),
        ("path,cat,dog,cat_score,dog_score\ncat/a.png,1,0,0.2,0.8\n", "class: 'cat_score'"),
        ("path,dog,confidence\ncat/a.png,1,0.2\n", "fit no class: 'confidence'"),
        ("path,p_dog,score_dog\ncat/a.png,0.2,0.8\n", "two sets of scores"),
        ("path,cat,dog,prediction\ncat/a.png,0.6,0.4,dog\n", "model.decision.*line 2"),
        ("path,dog,y_pred\na,0.9,1\nb,0.8,1\nc,0.4,1\nd,0.1,0\n", "model.decision.*line 4"),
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


def test_a_table_of_logits_leaves_out_no_class_and_holds_no_probabilities(tmp_path):
    with pytest.raises(InputError, match="fit no class: 'fox'"):
        table(tmp_path, "path,cat,dog,fox\ncat/a.png,-1,2,9\n", outputs="logits", **PETS)
    decision = {"positive": "dog", "threshold": 0.3}
    text = "path,cat,dog,prediction\ncat/a.png,0.6,0.4,dog\n"
    with pytest.raises(InputError, match="already probabilities"):
        table(tmp_path, text, outputs="logits", decision=decision)
    assert table(tmp_path, text, decision=decision).info.decision.threshold == 0.3


def test_cached_scores_do_not_serve_a_processor_that_computes_others(tmp_path, monkeypatch):
    keys = {"kind": "onnx", "file": "m", "preprocessing": SMALL, "classes": ANIMALS}
    here = program(tmp_path, "onnx", small_cnn()).fingerprint
    assert loaded(tmp_path, **keys).fingerprint == here
    run = onnxruntime.InferenceSession.run
    monkeypatch.setattr(onnxruntime.InferenceSession, "run", lambda *given: [run(*given)[0] / 2])
    assert loaded(tmp_path, **keys).fingerprint != here
