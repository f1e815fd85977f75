"""A detector's boxes give no small group away, and `forbidden` takes its findings' names."""

import pytest

from tests.end_to_end.detectors import Scenes
from tests.end_to_end.test_detection import statuses
from tests.end_to_end.test_detection_rules import judged, rules

pytestmark = pytest.mark.usefixtures("stand_ins")


def forbidden(*names):
    return [{"check": "forbidden", "concepts": [name], "max_effect": 0.1} for name in names]


def false_in_the_west(scenes):
    """One in each image, with the size of a true ant."""
    return [own | {"bbox": [32, 32, *own["bbox"][2:]]} for own in scenes.boxes()[4::8]]


def test_boxes_do_not_give_a_withheld_recall_back(project):
    scenes = Scenes(project, 88)
    sites = ([f"{n}.png", "tiny" if n >= 80 else ("east", "west")[n % 2]] for n in range(88))
    data = {"attributes": ["site"], "join": [project.table("g.csv", [["path", "site"], *sites])]}
    boxes = scenes.boxes(lambda own: own["image_id"] > 82) + false_in_the_west(scenes)
    by_site = {"check": "precision", "min": 0.1, "attribute": "site"}
    policy = rules(by_site, *forbidden("site = west"), {"check": "shortcuts", "max_effect": 0.2})
    outcome = scenes.audit(boxes, data=data, policy=policy, analyses=["groups", "shortcuts"])

    labels = outcome.record["labels"]
    (objects,), (shipped,) = (labels[name]["attributes"] for name in ("ant", "ant boxes"))
    assert [cell["recall"] is None for cell in objects["cells"]] == [True, True, False]
    assert (shipped["cells"], shipped["groups"], shipped["classes"]) == ([], [], [])
    assert shipped["not_assessed"]
    assert shipped["boxes_withheld"]
    on_site = [f for f in outcome.record["findings"] if f["concept"] == "site = west"]
    assert [(f["status"], f["comparisons"], f["effect"]["value"]) for f in on_site] == [
        ("inconclusive", [], None)
    ]
    assert not any(f["goes_with"] for f in outcome.record["findings"] if "box" in f["class"])
    assert all(test["effect"]["value"] is None for test in outcome.record["search"]["forbidden"])
    assert statuses(outcome)[:2] == ["not_assessed"] * 2
    assert statuses(outcome)[2] != "pass"
    assert '<td class="undefined">withheld</td>' * 2 in (project.out / "report.html").read_text()


def test_forbidden_measures_what_a_findings_name_stands_for(project):
    scenes = Scenes(project, 80)
    boxes = scenes.boxes(lambda own: own["bbox"][2] < 15) + false_in_the_west(scenes)
    said = {
        "small": "that are small (under",
        "darker (whole image)": "“ant” boxes in darker images, ",
        "not darker (whole image)": "“ant” boxes in darker images, ",
        "site = west": "“ant” boxes where “site” is “west”, ",
        "site = north": "was not tested",
    }
    outcome = judged(
        scenes, boxes, *forbidden(*said), data={"quote": ["site"]}, analyses=["shortcuts"]
    )
    assert statuses(outcome)[:5] == ["fail"] * 4 + ["not_assessed"]
    for words, rule in zip(said.values(), outcome.record["rules"], strict=False):
        assert words in rule["sentence"]
