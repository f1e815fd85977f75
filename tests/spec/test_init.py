import numpy as np
import pytest
import timm
import torch
from click.testing import CliRunner
from PIL import Image
from torchvision import models

from auditor.cli import main
from auditor.models.loading import load_model
from auditor.spec.loading import load_spec


def make_folders(root, names, count=3):
    noise = np.random.default_rng(len(str(root)))
    for name in names:
        (root / name).mkdir(parents=True)
        for number in range(count):
            pixels = noise.integers(0, 256, (32, 32, 3), dtype=np.uint8)
            Image.fromarray(pixels).save(root / name / f"{number}.png")


@pytest.fixture
def init(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda *arguments: CliRunner().invoke(main, ["init", *arguments])


@pytest.mark.parametrize(
    ("kind", "name"), [("timm", "resnet18"), ("torchvision", "mobilenet_v3_small")]
)
def test_a_checkpoint_and_a_folder_give_a_spec_that_loads(init, tmp_path, kind, name):
    build = timm.create_model if kind == "timm" else models.get_model
    torch.save({"state_dict": build(name, num_classes=2).state_dict()}, "model.ckpt")
    for split in ("train", "test"):
        make_folders(tmp_path / "data" / split, ["yes, #1", "no"])
    result = init("--model", "model.ckpt", "--data", "data")
    assert result.exit_code == 0, result.output
    assert "model.name is a guess" in result.output
    assert "model.classes is a guess" in result.output
    spec = load_spec("audit.yaml")
    assert (spec.model.kind, spec.model.name) == (kind, name)
    assert (spec.data.audit.name, spec.data.train.name) == ("test", "train")
    assert load_model(spec).info.classes == ["no", "yes, #1"]
    assert "default, high-risk, people" in (tmp_path / "audit.yaml").read_text("utf-8")
    assert str(tmp_path) not in (tmp_path / "audit.yaml").read_text("utf-8")


def test_a_table_gives_attributes_and_the_unit(init, tmp_path):
    make_folders(tmp_path, ["cat", "dog"], count=4)
    rows = [(f"{name}/{n}.png", name, n) for name in ("cat", "dog") for n in range(4)]
    data = "".join(f"{path},{name},{name[0]},site {n % 2},{n}\n" for path, name, n in rows)
    (tmp_path / "data.csv").write_text(f"path,label,code,site,Patient ID\n{data}")
    scores = "".join(
        f"{path},{int(name == 'dog')},{int(name == 'cat')}\n" for path, name, _ in rows
    )
    (tmp_path / "scores.csv").write_text(f"path,dog,cat\n{scores}")
    result = init("--model", "scores.csv", "--data", "data.csv", "--out", "specs/a.yaml")
    assert "right on 8 of 8" in result.output
    data = load_spec("specs/a.yaml").data
    assert (data.attributes, data.unit) == (["site"], "Patient ID")


def test_an_existing_spec_is_kept(init, tmp_path):
    (tmp_path / "audit.yaml").write_text("mine")
    assert init("--model", "resnet18", "--data", ".").exit_code == 2
    assert (tmp_path / "audit.yaml").read_text() == "mine"


def test_a_spec_that_does_not_run_is_kept_as_a_draft(init, tmp_path):
    torch.save(timm.create_model("resnet10t", num_classes=3).state_dict(), "model.pt")
    make_folders(tmp_path / "data", ["cat", "dog"])
    result = init("--model", "model.pt", "--name", "resnet10t", "--data", "data")
    assert result.exit_code == 2
    assert "does not run yet" in result.output
    assert "fc.weight" in result.output
    assert load_spec("audit.yaml").model.classes == ["cat", "dog"]


@pytest.mark.real_models
def test_a_published_model_takes_wordnet_folders(init, tmp_path):
    make_folders(tmp_path / "val", ["n02012849", "n03126707", "n02123045"], count=1)
    result = init("--model", "resnet18.a1_in1k", "--data", "val")
    assert result.exit_code == 0, result.output
    assert load_spec("audit.yaml").model.classes is None
