"""A detector under changed pictures, the examination of its data, and `auditor check`."""

import json
from collections import Counter

import numpy as np
import pytest
from PIL import Image

from auditor.analyses.robustness.changes import WAYS
from auditor.analyses.robustness.plan import Step, draw
from auditor.models.detectors.image_detector import ImageDetector
from tests.end_to_end.detectors import CLASSES, Scenes
from tests.end_to_end.test_detection import rules, statuses

pytestmark = pytest.mark.usefixtures("stand_ins")

# It finds patches of strong red and strong blue, wherever they are.
FINDER = """
import numpy as np
from scipy import ndimage

def build():
    def find(pictures):
        pixels = np.asarray(pictures[0]).astype(int)
        found = {"boxes": [], "scores": [], "labels": []}
        for label, channel in enumerate((0, 2)):
            own = (pixels[..., channel] > 130) & (pixels[..., channel] - pixels[..., 1] > 70)
            for rows, columns in ndimage.find_objects(ndimage.label(own)[0]):
                found["boxes"].append([columns.start, rows.start, columns.stop, rows.stop])
                found["scores"].append(0.9)
                found["labels"].append(label)
        return [found]
    return find
"""
OWN = """
def double(image, strength):
    return image.resize((2 * image.width, 3 * image.height))
"""


def test_objects_are_followed_through_each_change_of_the_whole_picture(project, monkeypatch):
    calls, find_in = [], ImageDetector.find_in
    monkeypatch.setattr(ImageDetector, "find_in", lambda *a: calls.append(1) or find_in(*a))
    scenes = Scenes(project, 30)
    (project.folder / "patches.py").write_text(FINDER, encoding="utf-8")
    (project.folder / "own.py").write_text(OWN, encoding="utf-8")
    model = {"kind": "python", "name": "patches:build", "file": None, "classes": [*CLASSES]}
    moving = ["rotation", "shift", "occlusion", "double"]
    checks = [{"check": "robustness", "max": 0.3, "changes": [c]} for c in (*moving, "brightness")]
    own = {"double": {"function": "own.py:double", "strengths": [1, 2, 3]}}
    keys = {
        "analyses": None,
        "robustness": {"own": own},
        "model": model | {"weights": "patches.py"},
    }
    outcome = scenes.audit([], "--verdict-only", policy=rules(*checks), **keys)
    assert statuses(outcome) == [*["pass"] * len(moving), "fail"], outcome.console
    assert "over half was covered or moved out of the image" in outcome.rule("1")["sentence"]
    assert "Not run" not in outcome.console
    summary = project.command("export", outcome.bundle, "--format", "markdown").console
    assert "security test.\n\n- **Brightness (darker).**" in summary

    labels = outcome.record["labels"]
    assert not labels["ant boxes"]["robustness"]
    trials = {(t["change"], t["strength"]): t for t in labels["ant"]["robustness"][0]["trials"]}
    assert trials["rotation", 20]["recall_after"] > 0.9
    assert trials["shift", 0.2]["out_of_sight"] == 60 - trials["shift", 0.2]["n"] > 0
    assert trials["occlusion", 0.4]["out_of_sight"] > 0
    # Each image has two classes and four objects. A few are tried before the audit starts.
    assert 0 <= len(calls) - 30 * (len(labels["ant"]["robustness"][0]["trials"]) + 1) < 10
    again = scenes.audit([], "--verdict-only", out="cached", policy=rules(checks[1]), **keys)
    assert again.rule("0")["high"] == outcome.rule("1")["high"]


@pytest.mark.parametrize("change", ["rotation", "shift"])
def test_a_moved_box_is_where_pillow_puts_its_pixels(change):
    for seed in range(6):
        image, step = (
            Image.new("RGB", (200, 140)),
            Step(change, WAYS[change][0], 0.1 + 19 * (change == "rotation"), True, seed),
        )
        image.paste("white", (110, 40, 150, 60))
        changed = step(image)
        (box,) = step.placement(image, changed).moved(np.array([[110.0, 40, 40, 20]]))
        drawn = changed.convert("L").point(lambda level: 255 * (level > 127)).getbbox()
        assert [*box[:2], *(box[:2] + box[2:])] == pytest.approx(drawn, abs=1.2)


def test_a_sample_of_objects_is_counted_in_pictures():
    digests, labels = [str(n // 7) for n in range(350)], np.ones(350, dtype=int)
    keys = {"groups": [], "per_class": 20, "min_size": 1, "seed": 0, "by_picture": True}
    rows = draw(digests=digests, labels=labels, **keys).rows
    assert [*Counter(digests[row] for row in rows).values()] == [7] * 20


def test_the_data_is_examined_once(project):
    scenes = Scenes(project, 40)
    scenes.objects = [o for o in scenes.objects if o["category_id"] == 1 or o["image_id"] % 2]
    keys = {"analyses": ["data_quality"], "data": {"attributes": ["site"]}}
    outcome = scenes.audit(scenes.boxes(), policy=rules({"check": "recall", "min": 0.5}), **keys)
    described = outcome.record["data_quality"]["audit"]
    assert described["classes"] == {
        "ant": {"images": 40, "units": 40},
        "bee": {"images": 20, "units": 20},
    }
    assert (described["images"], described["thin"]) == (40, {"bee": ["site = east"]})
    assert not any(own["data_quality"] for own in outcome.record["labels"].values())
    assert outcome.words.count("An image is counted under every class of object") == 1


def test_the_training_data_is_compared_by_what_its_images_have(project):
    scenes = Scenes(project, 80)
    scenes.objects = [o for o in scenes.objects if o["category_id"] == 1 or o["image_id"] < 44]
    keys = {"analyses": ["data_quality"], "policy": rules({"check": "recall", "min": 0.5})}
    boxes = [box for box in scenes.boxes() if box["image_id"] < 40]
    spec = scenes.spec(boxes, data={"train": "train.json", "join": []}, **keys)
    truth = json.loads((project.folder / "truth.json").read_text(encoding="utf-8"))
    for name, ids in (("truth.json", range(40)), ("train.json", range(40, 80))):
        part = {
            "images": [image for image in truth["images"] if image["id"] in ids],
            "annotations": [own for own in truth["annotations"] if own["image_id"] in ids],
        }
        (project.folder / name).write_text(json.dumps(truth | part), encoding="utf-8")
    outcome = project.command("run", spec, "--out", project.out)
    (found,) = outcome.record["data_quality"]["differences"]
    assert (found["concept"], found["audit"], found["train"]) == ("class = bee", 1, 0.1)
    assert "What is linked to a class in the training data" not in outcome.words


def test_check_foresees_what_the_images_can_settle(project):
    scenes = Scenes(project, 60)
    checks = [
        {"check": check, "min": 0.5} for check in ("recall", "precision", "average_precision")
    ]
    checks += [{"check": "f1", "min": 0.95}, {"check": "regression", "max": 0.02}]
    checks += [{"check": "auc", "min": 0.5}, {"check": "gap", "max": 0.1}]
    checks += [{"check": "shortcuts", "max_effect": 0.1}]
    keys = {"policy": rules(*checks), "analyses": None, "data": {"attributes": ["site"]}}
    said = project.command("check", scenes.spec(scenes.boxes(), **keys)).console
    assert "Enough images for: 0, 1, 2\n" in said, said
    # With no changed answer the margin is 3.7 / n, so 2 points need 185 images.
    assert "cannot settle 4. Add about 130 more images like these" in said
    assert "cannot settle 5. This check does not apply" in said
    assert all(f"cannot settle {rule}. " in said for rule in "367")
