"""The examples that train, on made-up folders in the published layouts, with tiny networks."""

import json
import runpy
import shlex
import sys
from pathlib import Path

import pytest
import timm
import torch
import transformers
import yaml
from safetensors.torch import load_file, save_file
from torchvision import models

from tests.end_to_end.project import GREEN, RED

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"
TINY = "shufflenet_v2_x0_5"


@pytest.fixture
def example(project, monkeypatch, capsys):
    def run(script, *arguments):
        monkeypatch.syspath_prepend(EXAMPLES / "training")
        command = [script, *arguments, "--out", project.folder / "out"]
        monkeypatch.setattr(sys, "argv", [*map(str, command)])
        torch.manual_seed(0)
        runpy.run_path(str(EXAMPLES / script), run_name="__main__")
        return capsys.readouterr().out

    return run


@pytest.fixture
def paper_example(project, example):
    """Runs with the example's own spec, but a small network, few epochs and no instruments."""
    torch.manual_seed(0)
    save_file(models.get_model(TINY).state_dict(), project.folder / "start.safetensors")

    def run(name, *arguments, **recipe):
        spec = yaml.safe_load((EXAMPLES / name / "audit.yaml").read_text(encoding="utf-8"))
        spec["model"]["name"], spec["analyses"] = TINY, ["groups"]
        spec["model"].setdefault("preprocessing", {}).update(resize=32, size=32)
        spec.get("training", {}).update({"epochs": 2} | recipe)
        file = project.folder / "small.yaml"
        file.write_text(yaml.safe_dump(spec), encoding="utf-8")
        options = ["--spec", file, "--start", project.folder / "start.safetensors"]
        console = example(f"{name}/run.py", project.folder / "data", *options, *arguments)
        return console, json.loads((project.folder / "out/bundle/audit.json").read_bytes())

    return run


def cells(record):
    return {(cell["class"], cell["group"]): cell["n"] for cell in record["attributes"][0]["cells"]}


def test_waterbirds(project, paper_example):
    rows = [["img_id", "img_filename", "y", "split", "place", "place_filename"]]
    for n, split in enumerate([0] * 10 + [1] * 8 + [2] * 3):
        name = f"00{n % 2 + 1}.Some_Bird/Some_Bird_{n:04}_18.jpg"
        project.picture(f"data/{name}", GREEN if n % 2 else RED)
        rows.append([n + 1, name, n % 2, split, n // 2 % 2, "/o/ocean/00002178.jpg"])
    project.table("data/metadata.csv", rows)
    console, record = paper_example("waterbirds")
    assert (record["data"]["n"], record["data"]["train_n"]) == (8, 10)
    assert cells(record)["waterbird", "land"] == 2
    steps = record["model"]["checkpoint"]["history"]["steps"]
    assert [(step["n"], step["fixed_weights"]) for step in steps] == [(10, True)] * 2
    out = project.folder / "out"
    assert shlex.split(console.split("Next: ")[1]) == [
        *("auditor", "mitigate", str(out / "audit.yaml"), "--bundle", str(out / "bundle")),
        *("--out", str(out / "mitigated"), "--from", "keywords"),
    ]

    console, record = paper_example("waterbirds", epochs=3)
    assert console.startswith("Epoch 3:")
    assert record["model"]["checkpoint"]["history"]["steps"][:2] == steps
    with pytest.raises(SystemExit, match="other settings"):
        paper_example("waterbirds", learning_rate=0.5)


@pytest.mark.parametrize("authors", [True, False])
def test_celeba(project, paper_example, authors):
    """As its authors publish it, or flat and with no identities."""
    anno, splits, images = ("Anno/", "Eval/", "Img/") if authors else ("", "", "")
    attributes, partition, identities = ["21", "5_o_Clock_Shadow Blond_Hair Male Young "], [], []
    for n, split in enumerate([0] * 10 + [1] * 8 + [2] * 3):
        name = f"{n + 1:06}.jpg"
        project.picture(f"data/{images}img_align_celeba/{name}", GREEN if n % 2 else RED)
        attributes.append(f"{name} -1 {n % 2 * 2 - 1:2} {n // 2 % 2 * 2 - 1:2}  1")
        partition.append(f"{name} {split}")
        identities.append(f"{name} {2880 + n // 2}")
    files = {f"{anno}list_attr_celeba": attributes, f"{splits}list_eval_partition": partition}
    for name, lines in (files | ({"Anno/identity_CelebA": identities} if authors else {})).items():
        file = project.folder / "data" / f"{name}.txt"
        file.parent.mkdir(exist_ok=True)
        file.write_bytes("".join(f"{line}\r\n" for line in lines).encode())
    _, record = paper_example("celeba", epochs=1)
    data = record["data"]
    assert (data["n"], data["train_n"], data["units"]) == (8, 10, 4 if authors else 8)
    assert cells(record)["blond", "male"] == 2
    trained_on = next((project.folder / "out/t-star").glob("*/images.csv")).read_text()
    assert [line[-1] for line in trained_on.splitlines()[1:]] == ["0", "1"] * 5


def test_imagenet_a(project, paper_example):
    outputs = {"n01498041": 6, "n01985128": 124, "n02174001": 306}
    outputs |= {"n02231487": 313, "n02233338": 314}
    for wnid in outputs:
        project.picture(f"data/{wnid}/0.000116_digital clock _ digital clock_0.865662.jpg")
    (project.folder / "data/README.txt").write_text("n01498041 stingray")
    for n, wnid in enumerate([*outputs, "n01440764"]):
        project.picture(f"val/{wnid}/ILSVRC2012_val_{n:08}.JPEG")
    _, record = paper_example("imagenet-a", "--imagenet-val", project.folder / "val")
    assert record["data"]["n"] == 10
    names = ["stingray", "crayfish", "rhinoceros beetle", "walking stick", "cockroach"]
    assert record["model"]["classes"] == names
    start, cut = (load_file(project.folder / f"{n}.safetensors") for n in ("start", "out/model"))
    assert torch.equal(cut["fc.weight"], start["fc.weight"][list(outputs.values())])
    with pytest.raises(SystemExit, match="holds no images"):
        paper_example("imagenet-a", "--imagenet-val", project.folder)


@pytest.fixture
def trained(project, example):
    """Runs a training example, then the audit that it prints."""
    project.class_folders({"ant": RED, "bee": GREEN})
    for n in range(8):  # The colours do not follow the labels, so some are always wrong.
        project.picture(f"train/{('ant', 'bee')[n % 2]}/{n}.png", RED if n < 4 else GREEN)

    def run(script, *options):
        folders = project.folder / "train", project.folder / "images"
        console = example(f"training/{script}", *folders, "--epochs", 2, *options)
        command = shlex.split(console.split("Next: ")[1])
        with Path(command[2]).open("a", encoding="utf-8") as spec:
            spec.write("analyses: []\n")
        record = project.command(*command[1:], bundle=Path(command[-1])).record
        steps = record["model"]["checkpoint"]["history"]["steps"]
        assert [step["n"] for step in steps] == [8, 8]
        return record

    return run


@pytest.mark.real_models
def test_the_plain_loop_with_its_own_resnet(trained):
    assert trained("plain_loop.py")["model"]["name"] == "resnet18.a1_in1k"


def test_lightning(trained, monkeypatch):
    create = timm.create_model
    monkeypatch.setattr(
        timm, "create_model", lambda name, pretrained=False, **keys: create(name, **keys)
    )
    trained("with_lightning.py", "--model", "test_resnet")


def test_transformers_trainer(project, trained):
    sizes = {"hidden_size": 8, "intermediate_size": 8, "image_size": 16, "patch_size": 8}
    config = transformers.ViTConfig(
        **sizes, num_hidden_layers=1, num_attention_heads=1, num_labels=5
    )
    folder = project.folder / "tiny"
    transformers.ViTForImageClassification(config).save_pretrained(folder)
    transformers.ViTImageProcessor(size={"height": 16, "width": 16}).save_pretrained(folder)
    trained("with_transformers.py", "--model", folder)

    model = {"kind": "transformers", "checkpoints": "out/trainer"}
    record = project.run(model=model, data={"audit": "images", "train": "train"}).record
    steps = record["model"]["checkpoint"]["history"]["steps"]
    assert [step["name"] for step in steps] == ["checkpoint-1", "checkpoint-2"]
