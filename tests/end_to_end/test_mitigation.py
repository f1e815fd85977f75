"""The weights and the spec that `auditor mitigate` hands over, and what it refuses."""

import sys

import numpy as np
import pytest
import torch
import yaml
from safetensors.torch import load_file

from auditor import load_spec
from auditor.analyses.inputs import read_inputs
from auditor.instruments.scorer import Scorer
from auditor.mitigation.recipe import fine_tuning_recipe
from auditor.record.base import Estimate
from auditor.record.digests import digest_file
from auditor.record.findings import Skew
from auditor.record.naming import WITHHELD
from auditor.training import fine_tuning
from tests.end_to_end.shady import (
    CLASSES,
    NETWORK,
    audited,
    by_column,
    drop_the_training_column,
    figures,
    mitigate,
    read,
    unnamed,
    write_images,
    write_spec,
)
from tests.factories import around, make_finding, make_policy, make_search
from tests.models.test_libraries import tiny_vit


def test_the_new_spec_finds_the_users_own_changes(project):
    (project.folder / "weather").mkdir()
    for file in ("own.py", "weather/fog.py"):
        (project.folder / file).write_text("def same(image, strength): return image")
    names = {"in a file": "own.py:same", "in a package": "weather.fog:same"}
    own = {name: {"function": function, "strengths": [1]} for name, function in names.items()}
    write_spec(project, robustness={"own": own}, analyses=["robustness"])
    audited(project)
    new = load_spec(mitigate(project).bundle / "audit.yaml")
    assert new.robustness.own["in a file"].function == "../own.py:same"
    assert set(read_inputs(new).own_changes) == set(names)


@pytest.mark.parametrize("outputs", [2, 1])
def test_the_last_layer_closes_the_gap_and_the_new_spec_audits_it(project, outputs):
    write_spec(project, outputs=outputs)
    audited(project)
    old = digest_file(project.folder / "old.safetensors")
    done = mitigate(project)

    assert figures(done)["light"] == ("1.0", "0.0")
    assert figures(done)["balanced_accuracy"] == ("0.5", "1.0")
    assert digest_file(project.folder / "old.safetensors") == old
    assert "cannot help" not in done.console
    assert {path.name for path in done.bundle.iterdir()} == {
        *("model.safetensors", "audit.yaml", "groups.csv", "before-and-after.csv")
    }
    assert torch.equal(
        load_file(done.bundle / "model.safetensors")["0.weight"][..., 0, 0], torch.eye(3)
    )
    groups, truth = read(done.bundle / "groups.csv"), read(project.folder / "train.csv")
    assert [row["darkness (model-labelled)"] == "with" for row in groups] == [
        row["light"] == "dark" for row in truth
    ]
    assert groups[-1]["label"] == "'=bee"
    again = project.command("run", done.bundle / "audit.yaml", "--out", project.out)
    assert again.accuracy == 1
    assert again.record["model"]["weights_digest"] == digest_file(done.bundle / "model.safetensors")

    kept = digest_file(done.bundle / "model.safetensors")
    assert "no weights are ever overwritten" in mitigate(project).console
    assert "no weights are ever overwritten" in mitigate(project, out=".").console
    assert digest_file(done.bundle / "model.safetensors") == kept


def test_refusals_wait_for_neither_the_scorer_nor_the_models_pass(project, stand_ins, monkeypatch):
    monkeypatch.setattr(Scorer, "embed_images", None)
    monkeypatch.setattr("auditor.analyses.audit.Audit.outputs", None)
    write_spec(project, against=0)
    audited(project, [by_column()])
    mitigate(project).assert_refused("reweighting cannot help")
    audited(project, [unnamed(scorer="other@1")])
    mitigate(project).assert_refused("another scorer")

    drop_the_training_column(project)
    unseen = Skew(answer="unknown", difference=Estimate.undefined("Unseen"), model_labelled=True)
    audited(project, [by_column(skew=unseen)])
    mitigate(project).assert_refused("Add it to `data.train`")
    write_spec(project, bias=False)
    audited(project, [unnamed()])
    mitigate(project).assert_refused("--layers all")


def test_worse_weights_are_not_handed_over_as_better(project):
    write_spec(project)
    audited(project)
    assert "An improvement: no accuracy fell." in mitigate(project, out="better").console
    # Here the colours mean the opposite, so the old model's half is better than the new one's none.
    write_images(project, "held", 24, 12, CLASSES[::-1])
    done = mitigate(project)
    assert done.code == 1
    said = "Not an improvement: accuracy fell from 50.0% to 0.0%"
    assert said in done.console
    assert "auditor run" not in done.console
    assert done.read("NOT-BETTER.txt").startswith(said)
    assert (done.bundle / "model.safetensors").exists()


def test_a_closed_gap_does_not_make_up_for_a_significant_loss(project):
    write_spec(project)
    audited(project, [by_column()])
    # The light nearly always gives the class away here, and a third have the other's colour.
    write_images(project, "held", 150, 12)
    rows = read(project.folder / "held.csv")
    for row in rows[::3]:
        colour = np.full(3, 70 if row["light"] == "dark" else 170)
        colour[1 - CLASSES.index(row["label"])] += 30
        project.picture(row["path"], colour)
    done = mitigate(project)
    assert (done.code, "beyond chance" in done.console) == (1, True), done.console
    assert "balanced accuracy fell from 92.0% to 66.7%" in done.read("NOT-BETTER.txt")


def test_an_interrupted_fine_tuning_ends_with_the_same_weights(project, monkeypatch):
    write_spec(project)
    audited(project)
    flags = ["--layers", "all", "--epochs", "20", "--batch-size", "16", "--learning-rate", "0.2"]
    whole = mitigate(project, *flags, out="whole")
    assert float(figures(whole)["light"][1]) < 1 / 3

    save, steps = fine_tuning._save, []

    def save_then_stop(file, step, parts):
        save(file, step, parts)
        if steps.append(step) or len(steps) == 7:
            raise KeyboardInterrupt

    monkeypatch.setattr(fine_tuning, "_save", save_then_stop)
    monkeypatch.setattr(fine_tuning, "_SECONDS_BETWEEN_CHECKPOINTS", -1)
    assert mitigate(project, *flags).code == 130
    assert "other weights, images, groups or settings" in mitigate(project, *flags[:-2]).console
    resumed = mitigate(project, *flags)
    assert steps == list(range(1, 101))
    assert len({digest_file(done.bundle / "model.safetensors") for done in (whole, resumed)}) == 1


def test_a_transformers_folder_keeps_its_configuration(project):
    animals = ["ant", "bee", "cat"]
    tiny_vit(project.folder / "vit")
    data = {s: write_images(project, f"{s}s", 12, 4, animals) for s in ("audit", "train")}
    project.spec(model={"kind": "transformers", "weights": "vit"}, data=data)
    audited(project, classes=animals)
    done = mitigate(project)
    before, after = map(float, figures(done)["accuracy"])
    assert after > before
    again = project.command("run", done.bundle / "audit.yaml", "--out", project.out)
    assert again.accuracy == pytest.approx(after, abs=1e-4)


def test_a_forbidden_concept_is_trained_against_in_a_model_from_a_package(project):
    keys = yaml.safe_load(write_spec(project).read_text(encoding="utf-8"))
    (package := project.folder / "shady_package").mkdir()
    (package / "layers.py").write_text(NETWORK, encoding="utf-8")
    (package / "__init__.py").write_text("from .layers import build", encoding="utf-8")
    keys["model"]["name"] = "shady_package:build"
    keys["data"]["provenance"] = {"used_for_tuning": False}
    recipe = {"epochs": 1, "batch_size": 2, "learning_rate": 1, "augment": []}
    project.spec(**keys, training=recipe, explain={"judgements": "seen.csv"})
    rule = {"id": "dark", "check": "forbidden", "concepts": ["Dark"], "max_effect": 0.1}
    test = {"concept": "Dark", "not_assessed": None, "class": "ant", "sentence": "It does."}
    search = make_search(CLASSES, forbidden=[test | {"effect": around(0.5)}])
    audited(project, [], policy=make_policy(rule), search=search)
    done = mitigate(project)
    assert figures(done)["light"] == ("1.0", "0.0")

    new = load_spec(done.bundle / "audit.yaml")
    assert (new.explain.judgements, new.data.provenance.used_for_tuning) == (None, None)
    assert fine_tuning_recipe(new).augment == []
    sys.path.remove(str(project.folder))
    del sys.modules["shady_package"], sys.modules["shady_package.layers"]
    assert project.command("run", done.bundle / "audit.yaml", "--out", project.out).accuracy == 1


def test_what_cannot_be_retrained_is_refused(project):
    spec = write_spec(project, bias=False)
    audited(project)
    mitigate(project, "--epochs", "3").assert_refused("--layers all")
    mitigate(project).assert_refused("audit.yaml", "--layers all")

    keys = yaml.safe_load(spec.read_text(encoding="utf-8"))
    project.spec(**keys | {"data": {"audit": "held.csv"}})
    mitigate(project).assert_refused("data.train", "never trained on")
    project.spec(**keys)
    audited(project, classes=["ant", "wasp"])
    mitigate(project).assert_refused("other classes")
    audited(project, [make_finding(WITHHELD, "ant", withheld=True)])
    mitigate(project).assert_refused("gives no word")


def test_only_the_label_with_a_finding_is_retrained(project):
    keys = yaml.safe_load(write_spec(project).read_text(encoding="utf-8"))
    keys["model"] |= {"task": "multi-label", "outputs": "logits", "thresholds": {"ant": 0.3}}
    project.spec(**keys)
    audited(project)
    done = mitigate(project)

    assert figures(done)["balanced_accuracy of ant"] == ("0.5", "1.0")
    old, new = map(
        load_file, (project.folder / "old.safetensors", done.bundle / "model.safetensors")
    )
    assert (old["4.weight"] == new["4.weight"]).all(dim=1).tolist() == [False, True]
    assert {row["label"] for row in read(done.bundle / "groups.csv")} == {"ant", "no ant"}
