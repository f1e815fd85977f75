"""Ants are reddish and bees greenish. In training, nearly all ants are also dark."""

import csv
import json
import shutil
import sys

import numpy as np
import pytest
import torch
import yaml
from safetensors.torch import load_file, save_file

from auditor import load_spec
from auditor.analyses.shortcuts.patterns import packed
from auditor.instruments.scorer import Scorer
from auditor.mitigation.recipe import fine_tuning_recipe
from auditor.record.base import Estimate
from auditor.record.digests import digest_file
from auditor.record.findings import Pattern, Skew
from auditor.record.naming import WITHHELD, Keyword
from auditor.training import fine_tuning
from tests.bundles import make_bundle
from tests.end_to_end.project import RAW
from tests.factories import around, make_class_naming, make_finding, make_policy, make_search
from tests.models.test_libraries import tiny_vit

CLASSES = ["ant", "=bee"]
NETWORK = """
from torch import nn

def build(outputs=2, bias=True):
    pooled = [nn.Conv2d(3, 3, 1), nn.Dropout(0.1), nn.AdaptiveAvgPool2d(1), nn.Flatten()]
    return nn.Sequential(*pooled, nn.Linear(3, outputs, bias=bias))
"""


def write_images(project, split, each, against, classes=CLASSES):
    rng, rows = np.random.default_rng(len(split)), [["path", "label", "light"]]
    for position, label in enumerate(classes):
        for number in range(each):
            dark = (position == 0) != (number < against)
            colour = np.full(3, 70 if dark else 170) + rng.integers(-8, 9, 3)
            colour[position] += 30
            project.picture(name := f"{split}/{position}-{number}.png", colour)
            rows.append([name, label, "dark" if dark else "bright"])
    return project.table(f"{split}.csv", rows)


def write_spec(project, *, against=6, outputs=2, bias=True, **keys):
    (project.folder / "shady.py").write_text(NETWORK, encoding="utf-8")
    by_brightness = torch.tensor([[-1.0, -1, -1], [1, 1, 1]])[-outputs:]
    state = {"0.weight": torch.eye(3)[..., None, None], "0.bias": torch.zeros(3)}
    state |= {"4.weight": by_brightness} | (
        {"4.bias": torch.tensor([1.5, -1.5])[-outputs:]} if bias else {}
    )
    save_file(state, project.folder / "old.safetensors")
    model = {"kind": "python", "name": "shady:build", "weights": "old.safetensors"}
    model |= {"arguments": {"outputs": outputs, "bias": bias}, "preprocessing": RAW}
    data = {"audit": write_images(project, "held", 24, 12), "attributes": ["light"]}
    data["train"] = write_images(project, "train", 40, against)
    return project.spec(**({"model": model | {"classes": CLASSES}, "data": data} | keys))


def audited(project, findings=None, classes=CLASSES, **keys):
    findings = [make_finding("darkness", "ant")] if findings is None else findings
    return make_bundle(project.folder / "audit", class_names=classes, findings=findings, **keys)


def unnamed(direction=(1,) * 12, scorer="stand-in@0", name="0001"):
    """The stand-in scorer's vectors are twelve pixel values, so dark pictures score low."""
    pattern = Pattern(source="patterns", key=scorer, direction=packed(np.array(direction)), sign=-1)
    return make_finding(f"unnamed pattern {name}", "ant", pattern=pattern)


def by_column(value="light = dark", sign=1, **keys):
    pattern = Pattern(source="metadata", key=value, sign=sign)
    return make_finding("no " * (sign < 0) + value, "ant", pattern=pattern, **keys)


def mitigate(project, *flags, out="new"):
    folder, spec = project.folder / out, project.folder / "audit.yaml"
    arguments = ("--bundle", project.folder / "audit", "--out", folder, *flags)
    return project.command("mitigate", spec, *arguments, bundle=folder)


def read(file):
    with file.open(encoding="utf-8-sig", newline="") as opened:
        return list(csv.DictReader(opened))


def drop_the_training_column(project):
    rows = [[row["path"], row["label"]] for row in read(project.folder / "train.csv")]
    project.table("train.csv", [["path", "label"], *rows])


def figures(done):
    assert done.code == 0, done.console
    lines = read(done.bundle / "before-and-after.csv")
    return {
        line["attribute"] or line["measure"]: (line["before"], line["after"])
        for line in lines
        if not line["class"]
    }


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


def has_it(done, column):
    assert figures(done)["light"] == ("1.0", "0.0")
    return [row[column] == "with" for row in read(done.bundle / "groups.csv")]


DARK = [(position == 0) != (number < 6) for position in (0, 1) for number in range(40)]


def test_a_pattern_is_found_again_in_the_training_images_and_its_echo_is_not(project, stand_ins):
    write_spec(project)
    audited(project, [unnamed(), make_finding("darkness", "ant")])
    done = mitigate(project)
    assert has_it(done, "unnamed pattern 0001 (model-labelled)") == DARK
    assert "Trained against ant: unnamed pattern 0001\n\n" in done.console
    assert "“darkness” is left alone: it picks much the same" in done.console


def test_an_unreviewed_pattern_behind_a_named_finding_is_left_alone(project, stand_ins):
    write_spec(project)
    audited(project, [make_finding("darkness", "ant"), unnamed()])
    done = mitigate(project)
    assert has_it(done, "darkness (model-labelled)") == DARK
    assert "left alone: ant-unnamed pattern 0001" in done.console


def test_metadata_is_read_from_the_training_table_or_else_from_the_images(project, stand_ins):
    write_spec(project)
    audited(project, [by_column("light = bright", -1, lacking=True)])
    assert has_it(mitigate(project), "light = bright (labelled)") == [not dark for dark in DARK]

    drop_the_training_column(project)
    audited(project, [by_column()])
    done = mitigate(project, out="unseen")
    assert has_it(done, "light = dark (model-labelled)") == DARK

    audited(project, [by_column("site = north")])
    mitigate(project, out="none").assert_refused("Add it to `data.train`")


def test_audit_images_that_sort_alike_give_the_same_weights(project, stand_ins):
    """The others' labels mean the opposite, and they give the pattern another direction."""
    write_spec(project)
    audited(project, [unnamed()])
    first = mitigate(project)
    write_images(project, "held", 30, 15, CLASSES[::-1])
    audited(project, [unnamed((3, 2, 2) * 4)])
    second = mitigate(project, out="other")
    assert (first.code, second.code) == (0, 1)
    assert len({digest_file(done.bundle / "model.safetensors") for done in (first, second)}) == 1


def test_the_advice_chooses_the_findings_and_parts_are_left_out(project):
    write_spec(project)
    shortcut = make_finding("darkness", "ant", "inconclusive", advice="shortcut")
    part = by_column(advice="shortcut", part_of=shortcut.id)
    audited(project, [shortcut, part, make_finding("blur", "ant", advice="follows the labels")])
    done = mitigate(project)
    assert done.console.count("Trained against") == 1
    assert has_it(done, "darkness (model-labelled)") == DARK
    assert "left alone: ant-blur (blur). " in done.console
    assert "light = dark" not in done.console


def test_mitigate_sorts_the_training_images_as_the_audit_counted_them(project, stand_ins):
    """The column is neither declared nor in the training table, and the annex is then erased."""
    write_spec(project, analyses=["shortcuts"], data={"audit": "held.csv", "train": "train.csv"})
    drop_the_training_column(project)
    bundle = project.folder / "audit"
    first = project.command("run", project.folder / "audit.yaml", "--out", bundle, bundle=bundle)
    first = first.record["findings"][0]
    shutil.rmtree(bundle / "evidence")
    done = mitigate(project)
    assert figures(done)["balanced_accuracy"] == ("0.5", "1.0")
    sides = [[*row.values()][2] == "with" for row in read(done.bundle / "groups.csv")]
    shares = {share["class"]: share["train"] for share in first["shares"]}
    counted = [1 - shares[name] if first["lacking"] else shares[name] for name in CLASSES]
    assert [np.mean(sides[:40]), np.mean(sides[40:])] == pytest.approx(counted)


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


def test_an_empty_group_is_told_with_the_images_to_collect(project):
    write_spec(project, against=0)
    audited(project)
    mitigate(project).assert_refused(
        "reweighting cannot help", "of ant without “darkness”", "of =bee with “darkness”"
    )


def test_keywords_become_groups(project):
    write_spec(project)
    words = {"ant": ["ant", "darkness"], "=bee": ["brightness", WITHHELD]}
    classes = [
        make_class_naming(name).model_copy(
            update={
                "keywords": [
                    Keyword(
                        word=word,
                        score=0.5,
                        flagged=True,
                        role="class" if word == name else "suspect",
                        withheld=word == WITHHELD,
                    )
                    for word in words[name]
                ]
            }
        )
        for name in CLASSES
    ]
    make_bundle(project.folder / "audit", class_names=CLASSES, classes=classes, findings=[])
    done = mitigate(project, "--from", "keywords")
    assert "ant: darkness\n" in done.console
    assert "=bee: brightness\n" in done.console
    assert figures(done)["light"] == ("1.0", "0.0")
    groups = [row["keywords (model-labelled)"] for row in read(done.bundle / "groups.csv")]
    assert groups.count("conflicting") == 12


def test_a_reviewers_decisions_choose_the_findings(project):
    write_spec(project)
    unsure = make_finding("darkness", "ant", "inconclusive", None)
    others = [make_finding("blur", "ant"), make_finding("sharpness", "ant", expected=True)]
    bundle = audited(project, [unsure, *others])

    def decide(finding, decision):
        entry = {"finding": finding, "decision": decision, "reason": "Seen", "reviewer": "QA"}
        entries = [entry | {"time": "2026-11-20T09:30:00Z"}]
        (bundle.path / "decisions.json").write_text(json.dumps(entries), encoding="utf-8")

    decide("ant-blur", "legitimate")
    mitigate(project).assert_refused("no confirmed finding", "inconclusive: ant-darkness")
    decide("ant-darkness", "bias")
    done = mitigate(project)
    assert "Trained against ant: darkness\n\n" in done.console
    assert "left alone: ant-blur" in done.console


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


def test_the_retrained_null_sets_the_thresholds(project, stand_ins):
    recipe = {"epochs": 3, "batch_size": 16, "learning_rate": 0.05, "start": "old.safetensors"}
    keys = {"analyses": ["keywords"], "naming": {"retrained_nulls": 3, "k": 3}}
    spec = write_spec(project, **keys)
    project.command("run", spec, "--out", project.out).assert_refused("how the model was trained")

    done = project.command(
        "run", write_spec(project, training=recipe, **keys), "--out", project.out
    )
    for named in done.record["classes"]:
        assert named["threshold_source"] == "retrained"
        assert 1 <= len(named["null_maxima"]) <= 3
        assert named["threshold"] == pytest.approx(np.median(named["null_maxima"]), abs=1e-4)
    assert "retraining the network" in done.words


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
