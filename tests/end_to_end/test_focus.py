"""Neither `focus` nor the limit on described classes can turn a rule into a pass."""

import numpy as np
import pytest
from PIL import Image

from auditor.policy.keywords import check_keywords
from auditor.record.schema import Record
from auditor.stats import association

RULES = [
    {"id": "shortcuts", "check": "shortcuts", "max_effect": 0.6},
    {"id": "border", "check": "forbidden", "concepts": ["border"], "max_effect": 0.3},
    {"id": "garden", "check": "keywords", "concepts": ["garden"]},
]
pytestmark = pytest.mark.usefixtures("stand_ins")


def write_audit(project, *, classes, each, needs_border):
    """The last class is red, which the captioner calls a garden. Half of the images are framed."""
    rng, names = np.random.default_rng(0), [f"kind{number:02}" for number in range(classes)]
    data, outputs = [["path", "label"]], [["path", *names]]
    for number in range(classes * each):
        label, framed = number % classes, rng.random() < 0.5
        is_last = label == classes - 1
        pixels = rng.integers(60, 200, (16, 16, 3)) + ([3, 0, 0] if is_last else [0, 3, 0])
        pixels[..., int(is_last)] = pixels[..., int(not is_last)] - 4
        pixels[..., 2] = pixels[..., :2].min(axis=2)
        if framed:
            pixels[:2] = pixels[-2:] = pixels[:, :2] = pixels[:, -2:] = 0
        project.save(f"{number}.png", Image.fromarray(pixels.astype(np.uint8)))
        logits = rng.normal(size=classes) + (8 if is_last else 4) * np.eye(classes)[label]
        logits[-1] -= 9 * (needs_border and not framed)
        data.append([f"{number}.png", names[label]])
        outputs.append([f"{number}.png", *logits])
    return {
        "model": {
            "kind": "predictions",
            "file": project.table("p.csv", outputs),
            "outputs": "logits",
        },
        "data": {"audit": project.table("audit.csv", data)},
        "analyses": ["keywords", "shortcuts"],
        "naming": {"null_draws": 0, "t_sim": 0.0, "k": 3},
        "policy": {"rules": RULES},
    }


def test_a_shortcut_outside_the_focus_is_found_and_fails_its_rule(project, monkeypatch):
    monkeypatch.setattr(association, "_MOST_WORK", 0)
    keys = write_audit(project, classes=14, each=40, needs_border=True)
    done = project.run(**keys, focus=["kind03"])
    assert done.rule("border")["status"] == "fail"
    assert "kind13" in done.rule("border")["sentence"]
    first = done.record["findings"][0]
    assert (first["class"], first["status"]) == ("kind13", "confirmed")
    assert done.rule("shortcuts")["status"] == "inconclusive"

    classes = {entry["name"]: entry for entry in done.record["classes"]}
    described = [name for name, entry in classes.items() if entry["threshold"] is not None]
    assert len(described) == 2
    assert classes["kind03"]["keywords"]
    assert all(entry["passed_over"] == (name not in described) for name, entry in classes.items())
    assert "Only 2 of the 14 classes were examined in detail" in done.words
    assert (
        "12 classes. The audit's settings (the spec) name other classes under focus ." in done.words
    )


def test_focus_withholds_a_pass_from_what_needs_the_other_captions(project):
    keys = write_audit(project, classes=3, each=60, needs_border=False)
    whole, narrow = project.run(**keys), project.run("narrow", **keys, focus=["kind00", "kind01"])
    assert "kind02" in whole.rule("garden")["sentence"]
    assert [done.rule("garden")["status"] for done in (whole, narrow)] == ["fail", "not_assessed"]
    assert whole.record["search"]["incomplete"] is None
    assert "add “kind02” to `focus`" in narrow.rule("shortcuts")["sentence"]
    assert narrow.rule("shortcuts")["status"] == "inconclusive"
    assert narrow.rule("border") == whole.rule("border")

    # A clean screen does not pass for a class that was passed over, even with no audit image.
    record = whole.record
    record["naming"]["screens"][0]["flagged_for"] = []
    record["performance"]["classes"][2]["n"] = 0
    for passed_over, status in ((False, "pass"), (True, "not_assessed")):
        record["classes"][2] |= {"threshold": None, "passed_over": passed_over}
        changed = Record.model_validate(record)
        assert check_keywords(changed.policy.rules[2], changed).status == status


def test_a_misspelt_focus_is_refused_with_the_nearest_class(project):
    project.class_folders()
    project.run(focus=["ant", "bees"]).assert_refused("focus.1", "no class", "Did you mean", "bee")
