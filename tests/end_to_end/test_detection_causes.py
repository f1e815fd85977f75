"""The search explains a detector's missed objects and false boxes."""

import json
import re
from functools import partial

import numpy as np
import pytest
from PIL import Image

from auditor import engine
from auditor.report.render import write_reports
from tests.end_to_end.detectors import Scenes
from tests.signoff.helpers import SHORT_REPORT, on, review, run, sign

pytestmark = pytest.mark.usefixtures("stand_ins")

SHORTCUTS = {"id": "causes", "check": "shortcuts", "max_effect": 0.2}


@pytest.fixture
def scenes(project, monkeypatch):
    """Only ants are annotated. A third of them are painted blue."""
    monkeypatch.setattr(engine, "write_reports", partial(write_reports, templates=SHORT_REPORT))
    scenes = Scenes(project, 80)
    scenes.objects = [own for own in scenes.objects if own["category_id"] == 1]
    for own in filter(is_blue, scenes.objects):
        left, top, side, _ = own["bbox"]
        image = Image.open(file := project.folder / f"images/{own['image_id']}.png").copy()
        image.paste((0, 0, 255), (left, top, left + side, top + side))
        image.save(file)
    return scenes


def audit(scenes, boxes, *flags, rules=(SHORTCUTS,), **keys):
    policy = {"rules": [*rules], "require_all_classes": False}
    return scenes.audit(boxes, *flags, **{"analyses": ["shortcuts"], "policy": policy} | keys)


def is_blue(own):
    return sum(own["bbox"]) % 3 == 0


def is_dark(own):
    return own["image_id"] % 2 == 1


def sometimes(chance, seed=0):
    """The same object always gets the same draw."""
    return lambda own: (
        np.random.default_rng([seed, own["image_id"], *own["bbox"]]).random() < chance(own)
    )


def open_findings(outcome):
    return [f for f in outcome.record["findings"] if f["status"] != "cleared"]


def test_a_cause_in_the_scene_is_told_with_plain_rates_and_measured_again(scenes):
    missed = sometimes(lambda own: 0.1 + 0.7 * is_dark(own))
    data = {"ignore": ["site"]}
    first = audit(scenes, scenes.boxes(missed), out="signed", data=data)
    finding = next(f for f in open_findings(first) if f["pattern"]["view"] == "scene")
    rates = [
        np.mean([missed(own) for own in scenes.objects if is_dark(own) == side])
        for side in (True, False)
    ]
    # At one exposure, the noise of the dark pictures is more colourful too.
    assert finding["sentence"] in (
        f"The model misses {rates[0]:.0%} of the “ant” objects in {which}, and "
        f"{rates[1]:.0%} of the other “ant” objects."
        for which in ("darker images", "images that are more colourful")
    )
    assert (finding["class"], finding["advice"], finding["excess"]) == ("missed ant", None, None)
    assert finding["effect"]["value"] == pytest.approx(rates[0] - rates[1])
    assert not any(each["tie"] for each in first.record["findings"])
    assert first.record["labels"]["ant"]["search"]["gaps"] == []

    key = scenes.project.folder / "reviewer"
    run("keygen", "--name", "Example Reviewer", "--out", key, "--no-passphrase")
    review(first.bundle, *(on(each["id"]) for each in first.record["findings"]))
    sign(first.bundle, key)
    again = partial(audit, scenes, previous="signed", data=data)
    # One miss is too few to find anything, so only the stored pattern can bring the finding back.
    mended = again(scenes.boxes(lambda own: own is scenes.objects[0]), "--verdict-only")
    assert finding["id"] in mended.record["labels"]["ant"]["search"]["cleared_again"]
    assert not open_findings(mended)


def test_size_is_a_finding_and_a_cause_in_the_object_is_found_beside_it(scenes):
    for own in scenes.objects:
        own["keeper"] = "Ada" if own["bbox"][2] < 15 else "Bo"
    missed = sometimes(lambda own: 0.6 * (own["bbox"][2] < 15) + 0.7 * is_blue(own))
    outcome = audit(
        scenes,
        scenes.boxes(missed),
        analyses=["keywords", "heatmaps", "shortcuts", "gradcam"],
        expected={"missed ant": ["small"]},
    )
    size, cause, *rest = sorted(open_findings(outcome), key=lambda f: f["concept"] != "small")
    assert re.search(r"the “ant” objects that are small \(under [\d.]+% of the", size["sentence"])
    assert size["expected"]
    assert (cause["concept"], cause["pattern"]["view"]) == ("cooler in colour", "own")
    assert cause["at_same_size"]["low"] > 0.2
    assert not any("keeper" in each["concept"] for each in rest)
    assert "keeper" in outcome.record["search"]["columns_tried"]

    ran = {each["name"]: each["reason"] for each in outcome.record["labels"]["ant"]["analyses"]}
    assert (ran["keywords"], ran["heatmaps"]) == (None, None)
    assert "does not apply to a detector" in ran["gradcam"]
    assert outcome.record["labels"]["ant boxes"]["naming"] is None
    evidence = json.loads((outcome.bundle / "evidence/index.json").read_text(encoding="utf-8"))
    shown = evidence["classes"]["missed ant"]["misclassified"]
    assert shown
    assert all(each["predicted"] == "missed ant" and each["maps"] for each in shown)

    spec, out = (scenes.project.folder / name for name in ("audit.yaml", "new"))
    refused = scenes.project.command("mitigate", spec, "--bundle", outcome.bundle, "--out", out)
    assert (refused.code, "does not apply to a detector" in refused.console) == (2, True)


def test_a_column_explains_false_boxes_and_forbidden_concepts_count_in_either_view(scenes):
    false = [own | {"bbox": [32, 32, *own["bbox"][2:]]} for own in scenes.boxes() if is_dark(own)]
    boxes = scenes.boxes(missed=is_blue) + false
    rules = [
        {"id": concept, "check": "forbidden", "concepts": [concept], "max_effect": 0.2}
        for concept in ("cool tint", "darkness")
    ]
    outcome = audit(scenes, boxes, "--verdict-only", rules=rules, data={"quote": ["site"]})
    said = [each["sentence"] for each in open_findings(outcome)]
    assert any(s.startswith("Of the model's “ant” boxes where “site” is “west”, ") for s in said)
    tint, darkness = outcome.record["rules"]
    assert (tint["status"], darkness["status"]) == ("fail", "fail")
    assert re.search("misses .* “ant” objects that are cooler in colour", tint["sentence"])
    assert re.search(r"“ant” boxes in darker images, \S+ are false", darkness["sentence"])


def test_a_class_in_few_images_is_not_searched_and_holds_the_rule(scenes):
    scenes.objects += [own | {"category_id": 2} for own in scenes.objects[:10]]
    outcome = audit(scenes, scenes.boxes(), "--verdict-only")
    search, (rule,) = outcome.record["search"], outcome.record["rules"]
    assert rule["status"] == "inconclusive"
    assert rule["sentences"][0].endswith("too few to pass this rule: “bee”.")
    assert (search["alpha"], search["thin_classes"]) == (0.05, ["bee", "bee boxes"])
    assert "images have “bee”, so those were not searched" in search["incomplete"]
