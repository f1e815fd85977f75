"""A detector is audited, judged, signed and gated like any other model."""

import pytest

from tests.end_to_end.detectors import CLASSES, Scenes

pytestmark = pytest.mark.usefixtures("stand_ins")

POLICIES = ("default", "strict", "people", "high-risk")
MEASURED = {"analyses": ["groups"], "data": {"attributes": ["site"]}}


@pytest.fixture
def scenes(project):
    return Scenes(project)


def rules(*checks):
    return {"rules": [{"id": str(n)} | check for n, check in enumerate(checks)]}


def statuses(outcome):
    return [rule["status"] for rule in outcome.record["rules"]]


def test_a_good_detector_passes_the_default_policy(scenes):
    outcome = scenes.audit(scenes.boxes(), "--verdict-only", analyses=None)
    assert outcome.code == 0, outcome.console


@pytest.mark.parametrize("policy", POLICIES)
def test_no_box_and_boxes_everywhere_fail_every_built_in_policy(scenes, policy):
    grid = [
        {"image_id": n, "category_id": c, "bbox": [x, y, 20, 20], "score": 0.55}
        for n in range(scenes.count)
        for c in (1, 2)
        for x in (0, 36, 72)
        for y in (0, 36, 72)
    ]
    for boxes in ([], scenes.boxes() + grid):
        outcome = scenes.audit(boxes, "--verdict-only", policy=policy, **MEASURED)
        assert outcome.code == 1, outcome.console


def test_a_group_that_is_missed_only_because_it_is_small_fails_gap(scenes):
    for own in scenes.objects:
        own["age"] = "child" if own["bbox"][2] < 18 else "adult"
    outcome = scenes.audit(
        scenes.boxes(missed=lambda own: own["bbox"][2] < 15),
        "--verdict-only",
        analyses=["groups"],
        data={"attributes": ["age"]},
        policy=rules({"check": "gap", "max": 0.2}, {"check": "worst_group", "min": 0.7}),
    )
    assert statuses(outcome) == ["fail", "fail"], outcome.console


def test_the_measures_are_judged_and_a_check_that_does_not_apply_is_not_assessed(scenes):
    boxes = scenes.boxes(false=lambda own: own["image_id"] % 2)
    floors = [{"check": check, "min": 0.9} for check in ("recall", "precision", "f1")]
    floors += [{"check": "average_precision", "min": 0.6}]
    unfit = [{"check": check, "min": 0.1} for check in ("accuracy", "auc", "specificity", "npv")]
    unfit += [{"check": "not_constant"}, {"check": "equalized_odds", "max": 0.9}]
    outcome = scenes.audit(boxes, "--verdict-only", policy=rules(*floors, *unfit), **MEASURED)
    assert statuses(outcome) == ["pass", "fail", "fail", "pass", *["not_assessed"] * len(unfit)]
    rows = outcome.record["performance"]["classes"]
    assert [row["class"] for row in rows] == [*CLASSES]
    assert rows[0]["precision"]["value"] == pytest.approx(2 / 3)
    assert rows[0]["boxes"]["errors"]["background"]["per_image"]["value"] == pytest.approx(1)


def test_a_class_with_few_objects_or_none_never_passes_and_its_false_boxes_count(scenes):
    boxes, lax = scenes.boxes(), {"require_all_classes": False}
    low = rules({"check": "recall", "min": 0.1}, {"check": "precision", "min": 0.1})
    scenes.objects = [o for o in scenes.objects if o["category_id"] == 1 or o["image_id"] < 10]
    few = scenes.audit(scenes.boxes(), "--verdict-only", policy=low | lax, **MEASURED)
    assert statuses(few) == ["inconclusive"] * 2, few.console
    scenes.objects = [own for own in scenes.objects if own["category_id"] == 1]
    none = scenes.audit(scenes.boxes(), "--verdict-only", policy=low, **MEASURED)
    assert statuses(none) == ["not_assessed"] * 2, none.console
    false = scenes.audit(boxes, "--verdict-only", policy=low | lax, **MEASURED)
    assert statuses(false) == ["pass", "fail"], false.console
