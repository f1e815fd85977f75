"""What a detector's rules say, and what keeps them from passing."""

import json
import re
import shutil
from dataclasses import replace
from pathlib import Path

import pytest

from auditor.analyses import inputs
from auditor.data.loading import load_data
from tests.end_to_end.detectors import CLASSES, EMPTY_PLACE, Scenes
from tests.end_to_end.test_detection import rules, statuses

pytestmark = pytest.mark.usefixtures("stand_ins")

RECALL, PRECISION = ({"check": check, "min": 0.8} for check in ("recall", "precision"))
MEAN_AP = {"check": "average_precision", "min": 0.6, "over": "mean"}


@pytest.fixture
def scenes(project):
    return Scenes(project, 80)


def judged(scenes, boxes, *checks, policy=None, **keys):
    shutil.rmtree(scenes.project.out, ignore_errors=True)
    return scenes.audit(boxes, "--verdict-only", policy=rules(*checks) | (policy or {}), **keys)


def damage(scenes, images):
    for n in images:
        (scenes.project.folder / f"images/{n}.png").write_bytes(b"damaged")


def night_from(scenes, start):
    rows = ([f"{n}.png", "night" if n >= start else "day"] for n in range(scenes.count))
    table = scenes.project.table("light.csv", [["path", "light"], *rows])
    return {"attributes": ["light"], "join": [table]}


def told(outcome):
    keys = "demand", "sentence", "next_step"
    return [" ".join(rule[key] or "" for key in keys) for rule in outcome.record["rules"]]


def test_rules_count_objects_and_boxes_and_ask_for_images(scenes):
    boxes = scenes.boxes(lambda own: own["image_id"] % 7 == 0, lambda own: own["image_id"] % 7 == 1)
    checks = RECALL, PRECISION, {"check": "gap", "max": 0.1}, {"check": "worst_group", "min": 0.8}
    outcome = judged(scenes, boxes, *checks, data={"attributes": ["site"]})
    said = told(outcome)
    assert "The model must find at least 80% of the objects of each class." in said[0]
    assert "At least 80% of the model's boxes of each class must be right." in said[1]
    assert not re.search("recognis|label|images of|prevalence|worst class", " ".join(said)), said
    (images,) = re.findall(r"add about (\d+) more images[^.]*to get more objects of", said[0])
    rule = outcome.rule("0")
    assert rule["more_images"] == int(images)
    # An interval narrows with the root of the images, whatever the number of objects in each.
    times = ((rule["value"] - rule["low"]) / (rule["value"] - 0.8)) ** 2
    assert int(images) == pytest.approx(outcome.record["data"]["n"] * (times - 1), rel=0.3)
    for attribute in outcome.record["labels"]["ant"]["attributes"]:
        assert attribute["partial"] == {}
        assert attribute["demographic_parity"]["value"] is None
        assert [cell["measures"] for cell in attribute["cells"]] == [None, None]


def test_measures_in_groups_of_images_and_of_objects(scenes):
    for n, own in enumerate(scenes.objects):
        own["age"] = ("child", "adult")[n // 2 % 2]
    boxes = scenes.boxes(false=lambda own: own["image_id"] % 2)
    checks = [
        check | {"attribute": name} for check in (RECALL, PRECISION) for name in ("site", "age")
    ]
    checks += [PRECISION | {"attribute": "site", "class": "bee", "min": 0.3}]
    checks += [
        {"check": check, "min": 0.1, "attribute": "site"} for check in ("f1", "average_precision")
    ]
    keys = {"data": {"attributes": ["site", "age"]}, "groups": {"intersections": [["site", "age"]]}}
    outcome = judged(scenes, boxes, *checks, **keys)
    assert statuses(outcome) == [
        "pass",
        "pass",
        "fail",
        "not_assessed",
        "pass",
        *["not_assessed"] * 2,
    ]
    assert outcome.rule("2")["value"] == pytest.approx(0.5)
    assert "a false box belongs to no object" in told(outcome)[3]
    assert "is not measured in each group" in told(outcome)[5]
    assert outcome.record["attributes"][0]["worst_group"]["value"] == 1


def test_a_group_without_boxes_or_without_objects_of_a_class_passes_nothing(scenes):
    by_site = {"data": {"attributes": ["site"]}, "policy": {"require_all_classes": False}}
    precision, worst = PRECISION | {"attribute": "site"}, {"check": "worst_group", "min": 0.5}
    for gone in (lambda own: own["image_id"] % 2, lambda own: own["category_id"] == 2):
        outcome = judged(scenes, scenes.boxes(missed=gone), precision, **by_site)
        assert statuses(outcome) == ["not_assessed"], outcome.console
    scenes.objects = [o for o in scenes.objects if o["category_id"] == 1 or o["image_id"] % 2]
    outcome = judged(scenes, scenes.boxes(), worst, worst | {"class": "ant"}, **by_site)
    assert statuses(outcome) == ["not_assessed", "pass"]
    assert "There is no object of the group “east”" in told(outcome)[0]


def test_skipped_images_may_hold_misses_and_false_boxes(scenes):
    # The skipped images hold no bee, and yet they could hold false boxes of one.
    scenes.objects = [o for o in scenes.objects if o["category_id"] == 1 or o["image_id"] >= 7]
    damage(scenes, range(7))
    checks = [
        {"check": check, "min": 0.93, "class": name}
        for name in ("ant", "bee")
        for check in ("recall", "precision", "average_precision")
    ]
    checks += [MEAN_AP | {"min": 0.9}, MEAN_AP]
    outcome = judged(scenes, scenes.boxes(), *checks, policy={"max_skipped": 0.2})
    held, passed = "inconclusive", "pass"
    checked = [held, held, held, passed, held, held, held, passed]
    assert statuses(outcome)[:-1] == checked, outcome.console
    assert "The 7 skipped images could put the figure beyond the limit" in told(outcome)[4]


def test_a_group_or_a_class_whose_images_were_all_skipped_holds_its_rules(scenes, monkeypatch):
    scenes.objects = [own for own in scenes.objects if own["image_id"] < 79]
    boxes, by_light = scenes.boxes(), {"min": 0.5, "attribute": "light", "class": "ant"}
    monkeypatch.setitem(CLASSES, "moth", None)
    scenes.objects.append({"image_id": 79, "category_id": 3, "bbox": EMPTY_PLACE})
    damage(scenes, [79])
    checks = PRECISION | by_light, RECALL | by_light, RECALL, MEAN_AP, RECALL | {"class": "ant"}
    keys = {"data": night_from(scenes, 79), "policy": {"require_all_classes": False}}
    outcome = judged(scenes, boxes, *checks, **keys)
    assert statuses(outcome)[:-1] == [*["not_assessed"] * 2, *["inconclusive"] * 2, "pass"]
    assert "There is no box of the group “night”" in told(outcome)[0]
    assert "Too many objects were left out: 1 of 1 for “moth”" in told(outcome)[2]


@pytest.mark.parametrize(("start", "status"), [(74, "not_assessed"), (40, "inconclusive")])
def test_precision_in_a_group_with_all_or_many_of_its_images_in_training(scenes, start, status):
    scenes.spec(scenes.boxes())
    train = json.loads((scenes.project.folder / "truth.json").read_text())
    train["images"] = train["images"][74:]
    train["annotations"] = [own for own in train["annotations"] if own["image_id"] >= 74]
    (scenes.project.folder / "train.json").write_text(json.dumps(train))
    keys = {"data": night_from(scenes, start) | {"train": "train.json"}}
    rule = PRECISION | {"min": 0.5, "attribute": "light"}
    outcome = judged(scenes, scenes.boxes(), rule, rule | {"over": "mean"}, **keys)
    assert statuses(outcome)[:2] == [status] * 2, outcome.console
    assert "“night”" in told(outcome)[0]


def test_false_boxes_do_not_make_a_rare_class_large_enough(project):
    scenes = Scenes(project, 20)
    boxes = scenes.boxes(lambda own: own["image_id"] >= 17, lambda own: own["image_id"] >= 17)
    scenes.objects = [own for own in scenes.objects if own["image_id"] < 17]
    rule = PRECISION | {"min": 0.3, "attribute": "site"}
    checks = rule | {"class": "ant"}, rule, rule | {"over": "mean"}
    outcome = judged(scenes, boxes, *checks, data={"attributes": ["site"]}, groups={"min_size": 5})
    assert statuses(outcome) == ["inconclusive"] * 3, outcome.console
    assert "has only 17 independent images of" in told(outcome)[0]


def test_near_copies_cannot_carry_a_class_or_the_mean(scenes, monkeypatch):
    def with_copies(*arguments, **keys):
        data = load_data(*arguments, **keys)
        rows = [row for row, name in enumerate(data.audit.names) if int(Path(name).stem) < 50]
        summary = data.summary.model_copy(update={"near_copies": len(rows)})
        return replace(data, train=data.audit, near_copies=dict.fromkeys(rows, 0), summary=summary)

    monkeypatch.setattr(inputs, "load_data", with_copies)
    # The model finds bees only in the copies, and every object of the class ant.
    boxes = scenes.boxes(missed=lambda own: own["category_id"] == 2 and own["image_id"] >= 50)
    checks = [RECALL | {"min": 0.4}, RECALL | {"min": 0.65, "over": "mean"}, MEAN_AP]
    outcome = judged(scenes, boxes, *checks, RECALL | {"class": "ant"})
    assert statuses(outcome) == [*["inconclusive"] * 3, "pass"], outcome.console
    assert all("without the likely near copies" in said for said in told(outcome)[:3])
    scenes.objects = [o for o in scenes.objects if o["category_id"] == 1 or o["image_id"] < 50]
    keys = {"data": {"attributes": ["site"]}}
    outcome = judged(
        scenes, scenes.boxes(), RECALL, PRECISION, {"check": "gap", "max": 0.5}, **keys
    )
    assert statuses(outcome) == ["inconclusive"] * 3, outcome.console


def test_the_images_of_one_unit_count_once(scenes):
    rows = ([f"{n}.png", f"video {n // 8}"] for n in range(scenes.count))
    table = scenes.project.table("videos.csv", [["path", "video"], *rows])
    outcome = judged(
        scenes, scenes.boxes(), RECALL | {"min": 0.5}, data={"join": [table], "unit": "video"}
    )
    assert "has only 10 independent images of" in told(outcome)[0]
    assert (statuses(outcome), outcome.rule("0")["more_images"]) == (["inconclusive"], 80)


def test_rare_and_absent_classes_are_told_together_and_can_still_fail(scenes, monkeypatch):
    more = [f"moth {n}" for n in range(12)]
    for name in more:
        monkeypatch.setitem(CLASSES, name, None)
    for own in scenes.objects:  # Ten of them get six images each.
        if own["category_id"] == 2 and own["image_id"] < 60:
            own["category_id"] = 3 + own["image_id"] % 10
    floor, lax = RECALL | {"min": 0.5}, {"require_all_classes": False}
    outcome = judged(scenes, scenes.boxes(), floor)
    assert statuses(outcome) == ["not_assessed"]
    assert "no object of “moth 10” or “moth 11”" in told(outcome)[0]
    outcome = judged(scenes, scenes.boxes(), floor, policy=lax)
    assert (statuses(outcome), outcome.rule("0")["low"]) == (["inconclusive"], 0)
    assert re.search(
        "too few to pass this rule: .*“moth 3” and 6 more", outcome.rule("0")["sentences"][0]
    )
    assert len(outcome.rule("0")["sentence"]) < 500
    boxes = scenes.boxes(missed=lambda own: own["category_id"] == 9)
    assert statuses(judged(scenes, boxes, floor, policy=lax)) == ["fail"]


def test_a_mean_allows_for_the_worst_in_a_rare_class(scenes):
    scenes.objects = [o for o in scenes.objects if o["category_id"] == 1 or o["image_id"] < 15]
    outcome = judged(scenes, scenes.boxes(), MEAN_AP, MEAN_AP | {"min": 0.4})
    assert statuses(outcome) == ["inconclusive", "pass"]
    assert outcome.rule("0")["value"] == pytest.approx(1)
    assert "of “bee”, so the interval assumes the worst" in told(outcome)[1]
