import argparse

import numpy as np
import pytest
import timm
import torch
import transformers
from PIL import Image
from safetensors.torch import save_file

import auditor
from auditor.models.loading import load_model
from tests.end_to_end.project import (
    ANIMALS,
    BLUE,
    COLOURS,
    GREEN,
    RAW,
    RED,
    Outcome,
    colour_model,
    colour_network,
)

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")
FEW = {"k": 2, "null_draws": 10}


def in_four_kinds(project, names):
    """Save one network in each kind. Return the specs' `model`s, and its own answers."""
    torch.manual_seed(0)
    network = timm.create_model("test_resnet", num_classes=3).eval()
    images = [Image.open(project.folder / name).convert("RGB") for name in names]
    batch = torch.tensor(np.stack(images)).permute(0, 3, 1, 2) / 255
    with torch.no_grad():
        network.fc.weight *= 100
        network.fc.bias -= network(batch).mean(dim=0)  # Untrained, it would give one class.
        scores = network(batch).softmax(dim=1).numpy()
    save_file(network.state_dict(), project.folder / "m.safetensors")
    torch.onnx.export(network, (batch[:4],), project.folder / "m.onnx", dynamo=False)
    torch.export.save(torch.export.export(network, (batch[:4],)), project.folder / "m.pt2")
    rows = [[name, *row] for name, row in zip(names, scores, strict=True)]
    project.table("scores.csv", [["path", *ANIMALS], *rows[::-1]])
    fed = {"classes": ANIMALS, "preprocessing": RAW}
    return [
        {"kind": "timm", "name": "test_resnet", "weights": "m.safetensors"} | fed,
        {"kind": "onnx", "file": "m.onnx"} | fed,
        {"kind": "exported", "file": "m.pt2"} | fed,
        {"kind": "predictions", "file": "scores.csv"},
    ], scores


def leaves(value):
    if isinstance(value, dict | list):
        for part in (*value, *value.values()) if isinstance(value, dict) else value:
            yield from leaves(part)
    else:
        yield value


def test_one_network_in_four_kinds_gives_one_audit(project, stand_ins):
    random = np.random.default_rng(0)
    labels, sites = np.arange(120) % 3, np.arange(120) % 2
    colours = random.integers(20, 236, (120, 3))
    rows = zip(np.array(ANIMALS)[labels], colours, np.array(["a", "b"])[sites], strict=True)
    data = project.grouped(rows, "site")
    grey = Image.open(project.folder / "images/shot-0.png").convert("L")
    project.save("images/shot-0.png", grey)
    models, scores = in_four_kinds(project, [f"images/shot-{n}.png" for n in range(120)])
    hits = scores.argmax(axis=1) == labels
    recalls = [[hits[(labels == c) & (sites == s)].mean() for s in (0, 1)] for c in range(3)]
    gaps = np.ptp(recalls, axis=1)
    assert gaps.max() > gaps.mean() > 0

    records = []
    for model in models:
        outcome = project.run(model=model, data=data, analyses=None, naming=FEW)
        record, kind = outcome.record, model["kind"]
        assert outcome.accuracy == pytest.approx(hits.mean())
        assert record["attributes"][0]["gap"]["value"] == pytest.approx(gaps.mean())
        assert record["attributes"][0]["worst_gap"]["value"] == pytest.approx(gaps.max())
        assert record["naming"]["latent_space"] == ("model" if kind == "timm" else "scorer")
        left = {status["name"]: status["reason"] for status in record["analyses"]}
        unavailable = {"timm": [], "predictions": ["gradcam", "tcav", "interventions"]}
        for name in unavailable.get(kind, ["gradcam", "tcav"]):
            assert left[name], (kind, name)
            assert left[name] in outcome.words
        records.append(list(leaves([record["performance"], record["attributes"]])))
    # The kinds' scores differ in their last digits, and calibration is measured from them.
    for record in records:
        assert record == pytest.approx(records[0], abs=1e-5)


def test_a_live_module_is_audited_and_left_as_it_was(project, stand_ins):
    project.class_folders()
    network = colour_network().train().requires_grad_(False)
    spec = project.spec(analyses=None, naming=FEW)
    before = auditor.run_audit(auditor.load_spec(spec), project.out, model=network)
    assert before.record.performance.accuracy.value == 1
    assert network.training
    assert not any(weight.requires_grad for weight in network.parameters())
    network[-1].weight.data = network[-1].weight.data.roll(1, dims=0)  # As more training would.
    after = auditor.run_audit(spec, project.out, model=network)
    assert (after.record.performance.accuracy.value, after.verdict) == (0, "fail")
    assert after.record.model.weights_digest != before.record.model.weights_digest


def test_init_writes_a_spec_that_checks_and_runs(project, stand_ins):
    project.grouped([(n, c, site) for n, c in COLOURS.items() for site in "aabb"], "site")
    network = timm.create_model("test_resnet", num_classes=3)
    state = {f"model.{key}": value for key, value in network.state_dict().items()}
    extras = {"epoch": np.int64(3), "optimizer_states": [], "args": argparse.Namespace(rate=0.1)}
    weights, spec = project.folder / "last.ckpt", project.folder / "specs" / "first.yaml"
    torch.save({"state_dict": state} | extras, weights)
    given = ["--model", weights, "--name", "test_resnet", "--data", project.folder / "audit.csv"]
    assert project.command("init", *given, "--out", spec).code == 0
    assert "is valid" in project.command("check", spec).console
    outcome = project.command("run", spec, "--out", project.out)
    assert outcome.record["model"]["classes"] == ANIMALS
    assert [attribute["name"] for attribute in outcome.record["attributes"]] == ["site"]
    gate = project.command("gate", project.out, "--model", weights)
    assert gate.code == outcome.code


ODD_DATA = {
    "one class": [("ant", RED)] * 11 + [("ant", GREEN)],
    "one answer": [("ant", RED), ("bee", RED), ("cat", RED)] * 4,
    "two images": [("ant", RED), ("bee", GREEN)],
    "one image": [("ant", RED)],
    "one unit": [("ant", RED), ("bee", GREEN), ("cat", BLUE)] * 20,
}


@pytest.mark.parametrize("case", ODD_DATA)
def test_odd_data_gives_a_report_and_never_a_pass(project, stand_ins, case):
    data = project.grouped([(*row, "someone") for row in ODD_DATA[case]], "person")
    outcome = project.run(
        data={"audit": data["audit"], "unit": "person" if case == "one unit" else None},
        probes={"light": {"day": "a photo by day", "night": "a photo at night"}},
        features={"light": ["sky"]},
        analyses=None,
        naming=FEW,
    )
    assert outcome.code in (1, 3), outcome.console
    assert outcome.record["performance"]["n"] == len(ODD_DATA[case])
    assert all(status["ran"] or status["reason"] for status in outcome.record["analyses"])
    if case == "one unit":
        assert outcome.rule("accuracy")["status"] == "inconclusive"


def test_the_report_states_a_vits_own_preprocessing(project):
    project.class_folders(each=1)
    network = timm.create_model("vit_tiny_patch16_224", num_classes=3, depth=1)
    spec = project.spec(model={"kind": "timm", "name": "vit_tiny_patch16_224", "classes": ANIMALS})
    auditor.run_audit(spec, project.out, model=network)
    stated = Outcome(0, "", project.out).words.rpartition("How scores become answers")[2][:400]
    for setting in ("224", "centre", "bicubic", "0.5"):
        assert setting in stated


@pytest.mark.parametrize(
    ("change", "phrases"),
    [
        (lambda state: {k: v for k, v in state.items() if k != "4.weight"}, ["4.weight"]),
        (lambda state: state | {"4.weight": torch.ones(5, 3)}, ["4.weight", "5, 3", "3, 3"]),
        (lambda state: colour_network(), ["Sequential", "state_dict()"]),
    ],
    ids=["missing", "misshapen", "pickled"],
)
def test_checkpoints_that_do_not_fit(project, change, phrases):
    project.class_folders(each=1)
    torch.save(change(colour_network().state_dict()), project.folder / "m.pt")
    project.run(model=colour_model() | {"weights": "m.pt"}).assert_refused(*phrases)


def test_an_onnx_file_with_no_preprocessing(project):
    project.class_folders(each=1)
    example = (torch.zeros(1, 3, 16, 16),)
    torch.onnx.export(colour_network(), example, project.folder / "m.onnx", dynamo=False)
    outcome = project.run(model={"kind": "onnx", "file": "m.onnx", "classes": ANIMALS})
    outcome.assert_refused("preprocessing", *RAW)


def test_a_multi_label_model_that_is_stated_to_be_single_label(project):
    project.class_folders(each=1)
    config = transformers.ViTConfig(num_labels=3, problem_type="multi_label_classification")
    config.save_pretrained(project.folder / "m")
    save_file({"unread": torch.zeros(1)}, project.folder / "m/model.safetensors")
    outcome = project.run(model={"kind": "transformers", "weights": "m", "task": "single-label"})
    outcome.assert_refused("`model.task: multi-label`")


def test_classes_in_the_wrong_order_draw_a_warning(project):
    project.class_folders(each=8)
    outcome = project.run(model=colour_model(["bee", "ant", "cat"]))
    assert outcome.code == 1
    for text in (outcome.console, outcome.words):
        assert "may have the classes in the wrong order" in text


@pytest.mark.parametrize(
    ("scores", "phrase"),
    [
        ("x[:, 1].mean((1, 2))", "model.outputs"),
        ("(x - x.mean(0)).mean((2, 3))[:, :2]", "other images in its batch"),
    ],
)
def test_check_and_run_try_the_model_on_the_audits_own_images(project, scores, phrase):
    project.class_folders({"ant": RED, "bee": GREEN})
    (project.folder / "scores.py").write_text(f"def build(): return lambda x: {scores}")
    model = {"kind": "python", "name": "scores:build", "weights": "scores.py"}
    model |= {"classes": ["ant", "bee"], "preprocessing": RAW}
    project.command("check", project.spec(model=model)).assert_refused(phrase)
    project.run(model=model).assert_refused(phrase)
    if phrase == "model.outputs":
        assert project.run(model=model | {"outputs": "probabilities"}).accuracy == 1


def test_init_takes_the_architecture_and_the_classes_that_a_checkpoint_records(project):
    project.class_folders()
    state = timm.create_model("test_resnet", num_classes=3).state_dict()
    args = argparse.Namespace(model="test_resnet", img_size=48, crop_pct=None)
    torch.save(
        {"state_dict": state, "args": args, "classes": ANIMALS[::-1]}, project.folder / "m.pt"
    )
    given = ["--model", project.folder / "m.pt", "--data", project.folder / "images"]
    assert project.command("init", *given, "--out", project.folder / "first.yaml").code == 0
    model = load_model(auditor.load_spec(project.folder / "first.yaml")).info
    assert (model.name, model.classes) == ("test_resnet", ANIMALS[::-1])
    assert model.preprocessing["size"] == "48 by 48 pixels"
