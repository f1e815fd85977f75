"""`model.checkpoints`: a tracker's folder, or a plain one."""

import hashlib
import re
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image

from auditor import BiasTracker
from auditor.tracking import checkpoint_choice as t_star
from tests.end_to_end.project import GREEN, RED, colour_model, colour_network

CLASSES = ["ant", "bee"]
STORED = Path(__file__).parents[1] / "training" / "fixtures"
# The network answers to colour, and a gain makes it surer of its mistakes too.
GAINS = {1: 1, 2: 4, 10: 2}


def network(gain):
    built = colour_network(2)
    built[-1].weight.data *= gain / 5
    return built


@pytest.fixture
def keys(project):
    project.class_folders({"ant": RED, "bee": GREEN})
    for number in range(6):
        project.picture(f"train/ant/{number}.png", RED if number else GREEN)
        project.picture(f"train/bee/{number}.png", GREEN if number else RED)
    (project.folder / "run").mkdir()
    model = colour_model(CLASSES) | {"checkpoints": "run"}
    return {"model": model, "data": {"audit": "images", "train": "train"}}


def save_plain(project, pattern="epoch-{}.pt", gains=GAINS):
    for number, gain in gains.items():
        file = project.folder / "run" / pattern.format(number)
        file.parent.mkdir(exist_ok=True)
        state = network(gain).state_dict()
        if file.suffix == ".ckpt":
            state = {"state_dict": {f"net.{key}": value for key, value in state.items()}}
        torch.save(state, file)


def track(project, with_paths=True):
    paths = sorted((project.folder / "train").glob("*/*.png"))
    pixels = torch.tensor(np.stack([Image.open(path) for path in paths])).permute(0, 3, 1, 2) / 255
    labels = torch.tensor([CLASSES.index(path.parent.name) for path in paths])
    names = [path.relative_to(project.folder) for path in paths] if with_paths else None
    model = network(1)
    tracker = BiasTracker(model, project.folder / "run")
    for gain in GAINS.values():
        model.load_state_dict(network(gain).state_dict())
        tracker.update(model(pixels), labels, names)
        tracker.step()
    return tracker


def sha256(file):
    return hashlib.sha256(file.read_bytes()).hexdigest()


@pytest.mark.parametrize(
    "pattern", ["epoch-{}.pt", "epoch={}-step=7.ckpt", "checkpoint-{}/pytorch_model.bin"]
)
def test_t_star_is_chosen_in_a_plain_folder(project, keys, pattern):
    save_plain(project, pattern)
    save_plain(project, "last.ckpt", {0: 9})
    save_plain(project, "optimizer-{}.pt", {3: 9})
    outcome = project.run(**keys)
    chosen = outcome.record["model"]["checkpoint"]
    names = [pattern.format(number).split("/")[0] for number in GAINS]
    assert [step["name"] for step in chosen["history"]["steps"]] == names
    assert (chosen["name"], chosen["history"]["t_star"]) == (names[1], 2)
    for name, same in zip(names, (False, True, False), strict=True):
        gate = project.command("gate", project.out, "--model", project.folder / "run" / name)
        assert (gate.code != 4) == same
    assert "one checkpoint of a training run" in project.command("gate", project.out).console
    assert f"during training: “{names[1]}” (step 2 of 3)" in outcome.words.split("Contents")[0]
    assert "based on only 2 misclassified images" in outcome.words
    assert "with no step in their name: “last.ckpt”." in outcome.words


def test_the_spec_s_rule_decides_between_many_mistakes_and_few_surer_ones(project, keys):
    save_plain(project, gains={1: 1})
    state = network(2).state_dict()
    state["4.weight"][1] = 0  # Says "ant" to everything, and is surest on the one red bee.
    state["4.weight"][0, 1] = 0.1
    torch.save(state, project.folder / "run" / "epoch-2.pt")
    torch.save(network(1.2).state_dict(), project.folder / "run" / "epoch-3.pt")
    for rule, name in (("paper", "epoch-3.pt"), ("guarded", "epoch-2.pt")):
        outcome = project.run(**keys | {"model": keys["model"] | {"t_star_rule": rule}})
        assert outcome.record["model"]["checkpoint"]["name"] == name


def test_a_tracker_s_weights_are_audited_and_its_margins_match_the_audit_s(project, keys):
    tracker = track(project)
    outcome = project.run(**keys | {"data": {"audit": "images"}})
    model = outcome.record["model"]
    assert model["checkpoint"]["name"] == "step-2/model.safetensors"
    assert model["weights_digest"] == sha256(tracker.weights)
    assert "gathered while the model was still learning" in outcome.words
    plot = re.search(r'aria-label="The margin at each.*?</svg>', outcome.read("report.html"))[0]
    heights = [float(y) for y in re.findall(r'<circle [^>]*cy="([\d.]+)"', plot)]
    assert heights[1] < heights[2] < heights[0]
    assert ">t*<" in plot

    (project.folder / "run").rename(project.folder / "tracked")
    save_plain(project)
    steps = project.run(**keys).record["model"]["checkpoint"]["history"]["steps"]
    margins = [step.margin for step in tracker.history]
    assert [step["margin"] for step in steps] == pytest.approx(margins, abs=1e-5)


def test_a_tracker_s_outputs_serve_as_predictions(project, keys):
    track(project)
    model = {"kind": "predictions", "checkpoints": "run", "classes": CLASSES}
    outcome = project.run(model=model, data={"audit": "train"})
    assert outcome.accuracy == pytest.approx(10 / 12)
    assert "do not show how the finished model does" in outcome.words
    project.run("other", model=model).assert_refused("has no row for")


def test_outputs_without_paths_are_refused_as_predictions(project, keys):
    track(project, with_paths=False)
    model = {"kind": "predictions", "checkpoints": "run", "classes": CLASSES}
    project.run(model=model, data={"audit": "train"}).assert_refused("not given the images' paths")


def test_check_runs_no_checkpoint_on_the_training_images(project, keys, monkeypatch):
    save_plain(project)
    monkeypatch.delattr(t_star, "run_model")
    assert project.command("check", project.spec(**keys)).code == 0


def test_bad_plain_folders_are_refused(project, keys):
    def refused(*phrases, data=keys["data"], **model):
        project.run(model=keys["model"] | model, data=data).assert_refused(*phrases)

    refused("two or more numbered checkpoints")
    save_plain(project)
    refused("Give `data.train`", data={"audit": "images"})
    refused("Keep one of the two", weights="run/epoch-1.pt")
    refused("For one checkpoint, use `model.weights`", checkpoints="run/epoch-1.pt")
    refused("chooses among `model.checkpoints`", checkpoints=None, t_star_rule="paper")
    for name in ("ant", "bee"):
        (project.folder / "train" / name / "0.png").unlink()
    refused("no checkpoint misclassifies")
    (project.folder / "run" / "epoch-3.pt").write_bytes(b"PK cut short")
    refused("the checkpoint epoch-3.pt cannot be used")


def test_bad_tracker_folders_are_refused(project, keys):
    BiasTracker(network(1), project.folder / "run")
    project.run(**keys).assert_refused("recorded no step")
    tracker = track(project)
    other_rule = keys | {"model": keys["model"] | {"t_star_rule": "paper"}}
    project.run(**other_rule).assert_refused("used the rule guarded")
    tracker.weights.unlink()
    project.run(**keys).assert_refused("model.safetensors is missing")
    (project.folder / "run" / "tracker.json").write_text("{}")
    project.run(**keys).assert_refused("tracker.json cannot be read")


@pytest.mark.parametrize("stored", sorted(STORED.glob("format-*")), ids=lambda path: path.name)
def test_a_tracker_s_folder_of_each_released_format_is_still_audited(project, keys, stored):
    """Each was written by `track`. Never replace one."""
    outcome = project.run(**keys | {"model": keys["model"] | {"checkpoints": str(stored)}})
    assert outcome.record["model"]["weights_digest"] == sha256(stored / "step-2/model.safetensors")
    model = {"kind": "predictions", "checkpoints": str(stored), "classes": CLASSES}
    assert project.run(model=model, data={"audit": "train"}).accuracy == pytest.approx(10 / 12)
