"""Multi-label models, from a user's table to the gate."""

import csv
import io

import numpy as np
import pytest
import torch
from PIL import Image

from auditor.models.loading import load_model
from auditor.policy.evaluate import evaluate
from auditor.record.bundle import open_bundle
from auditor.spec.loading import load_spec
from auditor.spec.rules import Policy
from auditor.tasks.interface import task_of
from tests.end_to_end.project import ANIMALS, colour_model, colour_network
from tests.signoff.helpers import on, review, run, sign

MULTI = {"task": "multi-label"}


def tables(project, truths, scores, **columns):
    """Return the spec's `model` and `data`. Both arguments are by label, then by image."""
    paths = [f"images/{n}.png" for n in range(len(next(iter(truths.values()))))]
    for path in paths:
        project.picture(path, (120, 120, 120))
    for name, cells in (("audit.csv", truths | columns), ("scores.csv", scores)):
        project.table(name, [["path", *cells], *zip(paths, *cells.values(), strict=True)])
    model = {"kind": "predictions", "file": "scores.csv", **MULTI}
    return {"model": model, "data": {"audit": "audit.csv", "attributes": [*columns]}}


def judged(record, **rule):
    policy = Policy.model_validate({"rules": [{"id": "r", **rule}]})
    return evaluate(record.model_copy(update={"policy": policy}))[0]


def test_one_label_gives_the_figures_of_two_classes(project, stand_ins):
    rng = np.random.default_rng(0)
    truth, site = rng.integers(2, size=(2, 120))
    score = 1 / (1 + np.exp(-(3 * truth + 3 * site - 3 + rng.normal(size=120))))
    label = np.where(truth, "ant", "no ant")
    keys = tables(project, {"label": label}, {"ant": score}, site=np.where(site, "east", "west"))
    keys["analyses"] = ["shortcuts", "groups"]
    keys["model"]["thresholds"] = {"ant": 0.4}
    multi = project.run("multi", **keys).record
    decision = {"classes": ["no ant", "ant"], "decision": {"positive": "ant", "threshold": 0.4}}
    keys["model"] = {"kind": "predictions", "file": "scores.csv", **decision}
    two = project.run("two", **keys).record

    for part in ("performance", "attributes", "search"):
        assert multi["labels"]["ant"][part] == two[part]
    assert multi["findings"] == two["findings"] != []
    assert multi["performance"]["classes"] == two["performance"]["classes"][1:]
    assert multi["performance"]["accuracy"] == two["performance"]["accuracy"]
    assert multi["verdict"] == two["verdict"]


def test_a_rare_label_and_unknown_cells_never_pass_unseen(project):
    common, rare = np.arange(300) % 2, (np.arange(300) < 9).astype(int)
    truths = {"common": common, "rare": rare, "vague": np.where(np.arange(300) < 60, "", common)}
    outcome = project.run(
        **tables(project, truths, {"common": common, "rare": 0 * rare, "vague": common})
    )
    record = open_bundle(outcome.bundle).record

    assert record.labels["rare"].performance.accuracy.value == 0.97
    for rule in ({"check": "accuracy", "min": 0.9}, {"check": "not_constant"}):
        assert judged(record, **rule).status == "fail"
        assert judged(record, **rule).sentence.startswith("For “rare”")
    for rule in ({"check": "npv", "min": 0.9}, {"check": "specificity", "min": 0.9}):
        assert judged(record, **rule, **{"class": "rare"}).status == "inconclusive"
    mean = judged(record, check="recall", min=0.8, over="mean")
    assert (mean.status, mean.value) == ("fail", pytest.approx(2 / 3))
    assert "absence, such as “no common”" in judged(record, check="recall", min=0.9).demand
    assert judged(record, check="recall", min=0.9, **{"class": "common"}).status == "pass"
    assert judged(record, check="recall", min=0.9, **{"class": "vague"}).status == "inconclusive"
    assert [own.data.unknown for own in record.labels.values()] == [0, 0, 60]
    assert record.labels["vague"].performance.n == 240
    assert outcome.rule("data.audit")["status"] == "inconclusive"
    assert "rare 9 of 9 0 of 291" in outcome.words
    listed = judged(record, check="recall", min=0.9).breakdown.entries
    assert [(entry.title, entry.status) for entry in listed] == [
        ("“rare”", "fail"),
        ("“vague”", "inconclusive"),
        ("“common”", "pass"),
    ]


def test_a_mean_over_labels_says_that_it_counts_an_estimate(project):
    truths = {"cat": np.arange(200) % 2, "dog": np.arange(200) // 2 % 2}
    site = ["east"] * 110 + ["west"] * 84 + ["tiny"] * 6
    record = open_bundle(project.run(**tables(project, truths, truths, site=site)).bundle).record
    assert "only estimated" in judged(record, check="worst_group", min=0.5, over="mean").sentence
    assert "only estimated" not in judged(record, check="recall", min=0.5, over="mean").sentence


def test_a_mean_does_not_pass_on_what_is_left_of_a_label_below_the_limit(project):
    rows = np.arange(600)
    truths = {"good": rows % 2, "poor": np.where(rows < 150, "", rows % 2)}
    scores = {"good": rows % 2, "poor": rows % 2 * (rows % 5 < 3)}
    record = open_bundle(project.run(**tables(project, truths, scores)).bundle).record
    mean = judged(record, check="recall", min=0.7, over="mean")
    assert (mean.status, mean.low > 0.7) == ("inconclusive", True)
    assert "150 skipped or unlabelled images" in mean.sentence


@pytest.mark.parametrize("task", ["multi-label", "single-label"])
def test_a_class_whose_images_were_all_skipped_is_not_excused(project, task):
    label = np.array([*["ant", "bee"] * 99, "moth", "moth"])
    marks = {name: (label == name).astype(int) for name in ("ant", "bee", "moth")}
    keys = tables(project, marks if task == "multi-label" else {"label": label}, marks)
    keys["model"]["task"] = task
    for n in (198, 199):
        (project.folder / f"images/{n}.png").write_bytes(b"damaged")
    rules = [
        {"id": over, "check": "recall", "min": 0.5, "over": over} for over in ("worst", "mean")
    ]
    outcome = project.run(**keys, policy={"rules": rules, "require_all_classes": False})
    for rule in rules:
        assert outcome.rule(rule["id"])["status"] == "inconclusive"
        assert "left out: 2 of 2 for “moth”" in outcome.rule(rule["id"])["sentence"]


@pytest.mark.parametrize("task", ["multi-label", "single-label"])
@pytest.mark.parametrize("scope", [{"class": "ant"}, {"over": "mean"}])
def test_a_classifiers_regression_by_class_needs_a_metric(project, task, scope):
    keys = tables(project, {"label": ["ant", "bee"]}, {"ant": [1, 0], "bee": [0, 1]})
    keys["model"]["task"] = task
    rule = {"id": "r", "check": "regression", "max": 0.1} | scope
    outcome = project.run(**keys, policy={"rules": [rule]})
    assert outcome.code == 2
    assert "For classes, add `metric: recall`" in " ".join(outcome.console.split())


def test_answers_that_follow_another_label_are_one_finding_for_a_person(project, stand_ins):
    rng = np.random.default_rng(0)
    edema, effusion = rng.integers(2, size=(2, 200))
    logits = {"edema": 2 * edema + 3 * effusion - 2.5, "effusion": 6 * effusion - 3}
    scores = {name: 1 / (1 + np.exp(-z - rng.normal(size=200))) for name, z in logits.items()}
    keys = tables(project, {"edema": edema, "effusion": effusion}, scores)
    keys["data"]["ignore"] = ["effusion"]
    rules = [{"id": "shortcuts", "check": "shortcuts", "max_effect": 0.4}]
    outcome = project.run(**keys, analyses=["shortcuts"], policy={"rules": rules})

    (finding,) = outcome.record["findings"]
    assert (finding["class"], finding["concept"]) == ("edema", "effusion = yes")
    assert outcome.rule("shortcuts")["findings"] == [finding["id"]]
    assert [own["search"]["alpha"] for own in outcome.record["labels"].values()] == [0.025] * 2
    assert outcome.record["search"]["alpha"] == 0.05
    exported = project.command("export", outcome.bundle, "--format", "images").console
    rows = list(csv.DictReader(io.StringIO(exported)))
    assert [row[finding["id"]] == "yes" for row in rows] == effusion.astype(bool).tolist()
    assert [float(row["score_edema"]) for row in rows] == pytest.approx(scores["edema"], abs=1e-7)

    key, signed = project.folder / "reviewer", project.out.rename(project.folder / "signed")
    run("keygen", "--name", "Example Reviewer", "--out", key, "--no-passphrase")
    review(signed, on(finding["id"]))
    sign(signed, key)
    weights = project.folder / "scores.csv"
    gate = project.command("gate", signed, "--model", weights, "--trust", f"{key}.pub")
    assert gate.code == 0, gate.console

    keys = tables(project, {"edema": edema, "effusion": effusion}, scores | {"effusion": 0 * edema})
    rules = [{"id": "kept", "check": "regression", "max": 0.2, "same_data": False}]
    worse = project.run(**keys, previous="signed", policy={"rules": rules}).rule("kept")
    assert (worse["status"], worse["sentence"][:14]) == ("fail", "For “effusion”")


def test_a_network_goes_through_every_analysis_by_label(project, stand_ins):
    marks = np.random.default_rng(0).integers(2, size=(48, 3))
    rows = [["path", "label", "site"]]
    for n, own in enumerate(marks):
        project.picture(f"{n}.png", 25 + 180 * own)
        rows.append([f"{n}.png", "|".join(np.array(ANIMALS)[own == 1]) or "none", "ab"[n % 2]])
    thresholds = {"ant": 0.75, "bee": 0.9, "cat": 0.75}
    model = colour_model() | MULTI | {"outputs": "logits", "thresholds": thresholds}
    data = {"audit": project.table("audit.csv", rows), "attributes": ["site"]}
    rules = [{"id": "dark", "check": "robustness", "changes": ["brightness"], "max": 0.1}]
    keys = {"naming": {"k": 2, "null_draws": 2}, "policy": {"rules": rules}}
    outcome = project.run(model=model, data=data, analyses=None, **keys)

    record = outcome.record
    assert [row["n"] for row in record["performance"]["classes"]] == marks.sum(axis=0).tolist()
    assert outcome.accuracy == 1
    assert [c["name"] for c in record["classes"]] == [x for a in ANIMALS for x in (f"no {a}", a)]
    assert all(own["gradcam"]["maps"] for own in record["labels"].values())
    assert [own["robustness"][1]["class"] for own in record["labels"].values()] == ANIMALS
    # Halving a picture's light takes its own labels from 0.98 to 0.88.
    trials = [own["robustness"][1]["trials"] for own in record["labels"].values()]
    assert [max(trial["fall"]["value"] for trial in own) for own in trials] == [0, 1, 0]
    for kind in ("markdown", "cyclonedx", "junit", "sarif"):
        assert project.command("export", outcome.bundle, "--format", kind).code == 0
    summary = project.command("export", outcome.bundle, "--format", "markdown").console
    assert "security test.\n\n- **Brightness (darker), for the label “bee”.**" in summary


def test_each_label_has_its_own_logit_and_a_sigmoid_needs_no_key(project):
    project.class_folders(each=1)
    spec = load_spec(project.spec())
    network, pictures = colour_network(), [Image.new("RGB", (16, 16), (10, 90, 200))]
    model = load_model(spec, torch.nn.Sequential(network, torch.nn.Sigmoid()))
    assert model.info.thresholds == dict.fromkeys(ANIMALS, 0.5)
    pixels = model.prepare(pictures)
    for position, readout in enumerate(task_of(model.info).readouts):
        given = model.logits(pixels)[0, [readout.column(0), readout.column(1)]].softmax(dim=0)[1]
        assert given.item() == pytest.approx(network(pixels).sigmoid()[0, position].item())


@pytest.mark.parametrize("columns", [True, False])
def test_init_recognises_several_labels(project, columns):
    ant, bee = np.arange(8) % 2, np.arange(8) // 2 % 2
    joined = [["none", "ant", "bee", "ant|bee"][n % 4] for n in range(8)]
    truths = {"ant": ant, "bee": bee} if columns else {"label": joined}
    tables(project, truths, {"ant": 0.1 + 0.8 * ant, "bee": 0.1 + 0.8 * bee})
    scores, data, spec = (project.folder / n for n in ("scores.csv", "audit.csv", "first.yaml"))
    outcome = project.command("init", "--model", scores, "--data", data, "--out", spec)
    assert "gives 8 of the 8 labels" in outcome.console
    assert load_spec(spec).model.task == "multi-label"
