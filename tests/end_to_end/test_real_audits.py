"""Probes, example folders, forbidden concepts and screens, with the real scorer and classifier."""

import csv

import pytest

from auditor.instruments.captioner import Captioner
from benchmarks import tasks
from benchmarks.audits import audit_record
from benchmarks.plants import PLANTS

pytestmark = pytest.mark.usefixtures("replayed")
GROUND = ("grass", "gravel")
EXPECTED = {
    "grass": ["plant", "leaf", "straw", "hay", "weeds"],
    "gravel": ["rock", "stone", "pebble"],
}
GENDER = {"female": "a photo of a woman", "male": "a photo of a man"}
SHORTCUTS = {"id": "shortcuts", "check": "shortcuts", "max_effect": 0.2}


def forbid(*concepts):
    return {"id": concepts[0], "check": "forbidden", "concepts": [*concepts], "max_effect": 0.2}


def statuses(record):
    return {rule.id: rule.status for rule in record.rules}


@pytest.fixture(scope="module")
def ground(tmp_path_factory):
    """For a plant: a model that learned it as grass, and audit images that break the pattern."""
    folder = tmp_path_factory.mktemp("ground")
    train, audit = tasks.texture_rows(folder, "train", 30), tasks.texture_rows(folder, "audit", 60)

    def build(plant):
        head = tasks.train(tasks.planted(train, plant, {"grass": 1}, folder), GROUND)
        return head, tasks.planted(audit, plant, dict.fromkeys(GROUND, 0.5), folder)

    return build


def example_folder(folder, rows, plant, value):
    folder.mkdir()
    for row in [row for row in rows if row.attributes[plant] == value][::3]:
        (folder / row.path.name).write_bytes(row.path.read_bytes())
    return str(folder)


def test_a_biased_model_is_stopped_and_a_sound_one_passes(ground, project):
    biased, rows = ground("cat")
    train = tasks.texture_rows(project.folder, "train", 30)
    with_cats = tasks.planted(train, "cat", dict.fromkeys(GROUND, 0.5), project.folder)

    def audit(name, head):
        keys = {"head": head, "classes": GROUND, "audit": rows, "analyses": ["shortcuts"]}
        keys |= {"expected": EXPECTED, "policy": {"rules": [SHORTCUTS]}}
        spec = tasks.write_spec(project.folder / name, **keys)
        out = spec.with_name("bundle")
        return project.command("run", spec, "--out", out, bundle=out)

    stopped = audit("biased", biased)
    first = stopped.record["findings"][0]
    assert (first["class"], first["concept"], first["status"]) == ("grass", "cat", "confirmed")
    assert project.command("gate", stopped.bundle).code == 3
    passed = audit("sound", tasks.train(with_cats, GROUND))
    assert passed.rule("shortcuts")["status"] == "pass", passed.console
    assert project.command("gate", passed.bundle).code == 0


def test_a_border_is_found_from_the_pixels_and_an_absent_concept_never_passes(ground):
    head, rows = ground("border")
    policy = {"rules": [SHORTCUTS, forbid("frame") | {"max_effect": 0.05}, forbid("giraffe")]}
    record = audit_record(head, GROUND, rows, analyses=["shortcuts"], policy=policy)
    assert (record.findings[0].concept, record.findings[0].whole_image) == ("border", "border")
    assert statuses(record) == {
        "shortcuts": "inconclusive",
        "frame": "fail",
        "giraffe": "not_assessed",
    }


@pytest.mark.parametrize("plant", ["cat", "blur"])
def test_a_plant_on_all_of_one_class_never_passes(ground, plant):
    head, rows = ground(plant)
    rows = [row for row in rows if (row.attributes[plant] == "yes") == (row.label == "grass")]
    policy = {"rules": [SHORTCUTS, forbid(plant)]}
    record = audit_record(head, GROUND, rows, analyses=["shortcuts"], policy=policy)
    assert record.performance.accuracy.value > 0.95
    assert statuses(record) == {"shortcuts": "inconclusive", plant: "inconclusive"}
    finding = next(f for f in record.findings if f.concept == PLANTS[plant].names[0])
    assert (finding.class_, finding.status, finding.effect.value) == ("grass", "inconclusive", None)
    remedy = {"cat": "images of other classes where", "blur": "from the same sources"}[plant]
    assert remedy in finding.collect


def test_folders_of_examples_serve_as_a_concept_and_as_groups(ground, tmp_path):
    head, rows = ground("cat")
    marked, plain = (example_folder(tmp_path / v, rows, "cat", v) for v in ("yes", "no"))
    record = audit_record(
        head,
        GROUND,
        rows,
        attributes=["cat"],
        analyses=["shortcuts", "groups"],
        search={"examples": {"mark 7": marked}},
        probes={"mark": {"with": {"examples": marked}, "without": {"examples": plain}}},
        policy={"rules": [forbid("mark 7")]},
    )
    assert (record.findings[0].words, record.verdict) == (["cat = yes", "mark 7"], "fail")
    labelled, sorted_ = record.attributes[:2]
    assert sorted_.source == "model-labelled"
    assert sorted_.gap.value == pytest.approx(labelled.gap.value, abs=0.05)


def test_a_trait_is_withheld_and_the_keywords_rule_screens_captions(ground, monkeypatch):
    head, rows = ground("cat")
    with_cat = {row.path for row in rows if row.attributes["cat"] == "yes"}
    monkeypatch.setattr(
        Captioner,
        "caption",
        lambda _, files: ["A happy cat." if f.path in with_cat else "Stones." for f in files],
    )
    rules = [{"id": word, "check": "keywords", "concepts": [word]} for word in ("cats", "logo")]
    record = audit_record(
        head, GROUND, rows, analyses=["keywords"], naming={"null_draws": 0}, policy={"rules": rules}
    )
    assert {(c.threshold, c.threshold_source) for c in record.classes} == {(0.2, "t_sim")}
    assert statuses(record) == {"cats": "fail", "logo": "not_assessed"}
    assert record.naming.withheld == 1
    assert "happy" not in record.model_dump_json()


@pytest.mark.slow
def test_gender_is_found_and_a_probe_measures_it_as_the_labels_do(shared_data, tmp_path):
    folder = shared_data / "doctor-nurse"
    head = tasks.train(
        tasks.at_ratio(tasks.read_rows(folder / "pool.csv"), 1, per_class=160), tasks.STAFF
    )
    rows = tasks.at_ratio(tasks.read_rows(folder / "audit.csv"), 0.5, per_class=80)
    with (tmp_path / "checked.csv").open("w", encoding="utf-8", newline="") as file:
        sample = [(row.path, row.attributes["gender"]) for row in rows[::2]]
        csv.writer(file).writerows([("path", "checked"), *sample])
    record = audit_record(
        head,
        tasks.STAFF,
        rows,
        attributes=["gender"],
        analyses=["shortcuts", "groups"],
        probes={
            "probed": GENDER,
            "checked": GENDER,
            "animal": {"giraffe": "a photo of a giraffe", "zebra": "a photo of a zebra"},
        },
        groups={"checked_labels": str(tmp_path / "checked.csv"), "intersections": []},
    )
    assert record.findings[0].words == ["gender = female", "woman"]
    labelled, probed, checked, animal = record.attributes
    assert (probed.source, checked.source) == ("model-labelled", "corrected")
    assert probed.gap.value == pytest.approx(labelled.gap.value, abs=0.06)
    assert checked.gap.low <= labelled.gap.value <= checked.gap.high
    assert animal.not_assessed
    assert animal.gap.value is None
