"""A detector's report, its pictures, its exports, and its way from review to erasure."""

import csv
import io
import json
import re
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image, ImageColor

from auditor.analyses.shared.gallery import Gallery
from auditor.instruments.images import ImageFile
from auditor.record.digests import digest_file
from auditor.record.evidence import MARK_STYLES, Mark
from auditor.tasks.interface import Scene
from tests.end_to_end import detectors
from tests.end_to_end.detectors import EMPTY_PLACE, SIDE, Scenes
from tests.end_to_end.project import words_of
from tests.signoff.helpers import on, review, run, sign, waive
from tests.signoff.reviewing import ask, serving

pytestmark = pytest.mark.usefixtures("stand_ins")

HOSTILE = "=<img src=x onerror=1>|{{ 7*7 }}"
RECALL = {"id": "found", "check": "recall", "min": 0.3}
SHORTCUTS = {"id": "causes", "check": "shortcuts", "max_effect": 0.2}
CLASSIFIERS_WORDS = re.compile(
    r"accuracy|confusion|sensitivity|specificity|predictive value|false alarms? on|truly:|says:"
    r"|with a probability of|images (of|that are given) (each class|“)|images recognised",
    re.IGNORECASE,
)


def with_every_error(scenes):
    """The first ant of images 0 to 4 gives a miss, then a false box of each kind."""
    boxes = scenes.boxes()
    missed, wrong, placed, twice, other = (boxes[4 * image] for image in range(5))
    boxes.remove(missed)
    wrong["category_id"] = 2
    left, top, side, _ = placed["bbox"]
    placed["bbox"] = [left + side / 2, top, side, side]
    return [*boxes, twice | {"score": 0.55}, other | {"bbox": EMPTY_PLACE}]


def table(text):
    return list(csv.DictReader(io.StringIO(text.lstrip("\N{BYTE ORDER MARK}"))))


def before_the_evidence_map(words):
    """The law's own texts speak of accuracy."""
    return words.rpartition("Appendix: Evidence map")[0]


def test_the_report_counts_and_draws_each_kind_of_error(project, monkeypatch):
    monkeypatch.setattr(detectors, "CLASSES", {HOSTILE: (200, 40, 40), "bee": (40, 40, 200)})
    scenes = Scenes(project, 40)
    keys = {"analyses": ["groups"], "data": {"attributes": ["site"]}}
    outcome = scenes.audit(with_every_error(scenes), policy={"rules": [RECALL]}, **keys)
    overview = "The model misses 3 of 160 objects, and 4 of its 161 boxes are false."
    assert overview in outcome.console
    page_one = outcome.words.partition("Contents")[0]
    for said in (overview, f"{HOSTILE} 80 96.2% (", "threshold of 0.5", "at least 50%"):
        assert said in page_one
    assert not CLASSIFIERS_WORDS.search(before_the_evidence_map(outcome.words))
    assert re.search(
        r"finds [\d.]+% of these objects in the group “\w+”, and [\d.]+% in", outcome.words
    )
    assert "<img src=x" not in outcome.read("report.html")
    assert "The best precision is 100% at a recall of 25%" in outcome.read("report.html")

    drawn = json.loads(outcome.read("evidence/index.json"))["scenes"]
    shown = {kind: sorted(image["name"] for image in own) for kind, own in drawn.items()}
    assert shown == {
        "worst": ["0.png", "1.png", "2.png", "3.png", "4.png"],
        "missed": ["0.png", "1.png", "2.png"],
        "wrong_class": ["1.png"],
        "badly_placed": ["2.png"],
        "duplicate": ["3.png"],
        "background": ["4.png"],
    }
    assert "The false box says “bee”, with a score of" in outcome.words
    assert f"At that place, the data has “{HOSTILE}”" in outcome.words
    missed = next(image for image in drawn["missed"] if image["name"] == "0.png")
    pixels = np.asarray(Image.open(outcome.bundle / "evidence" / missed["file"]), dtype=float)
    left, top, side, _ = (round(n * len(pixels) / SIDE) for n in scenes.objects[0]["bbox"])
    edge = pixels[top + side, left + 5 : left + side - 5].mean(axis=0)
    assert edge == pytest.approx(ImageColor.getrgb(MARK_STYLES["missed"].colour), abs=90)
    assert "0.png" not in outcome.read("audit.json")

    quick = scenes.audit(scenes.boxes(), "--verdict-only", out="quick", **keys)
    assert not list(quick.bundle.rglob("*.jpg"))


def test_a_hidden_picture_gives_neither_its_pixels_nor_its_boxes(project):
    path = project.picture("scan.png", size=64)
    mark = Mark(role="missed", class_="ant", bounds=(0.1, 0.1, 0.5, 0.5), score=None)
    gallery, file = Gallery(project.folder), ImageFile(path, digest_file(path), hidden=True)
    (drawn,) = gallery.scenes([Scene("worst", file, "scan", (mark,))])["worst"]
    assert drawn.marks == []
    assert drawn.file == gallery.thumbnail_of(file._replace(box=(8, 8, 32, 32)))
    assert np.ptp(np.asarray(Image.open(project.folder / drawn.file)).mean(axis=(0, 1))) < 10


def test_small_classes_are_named_once_and_get_no_section_or_warning(project, monkeypatch):
    rare = [f"rare {n}" for n in range(30)]
    monkeypatch.setattr(detectors, "CLASSES", detectors.CLASSES | dict.fromkeys(rare))
    scenes = Scenes(project, 25)
    for n, own in enumerate(scenes.objects[::4]):
        own["category_id"] = 3 + n
    keys = {"analyses": ["groups", "shortcuts"], "data": {"attributes": ["site"]}}
    outcome = scenes.audit(scenes.boxes(), policy={"rules": [RECALL]}, **keys)
    page_one = outcome.words.partition("Contents")[0]
    assert "25 of the model's 32 classes have objects in fewer than 20" in page_one
    assert "5 of the model's 32 classes have no object in these images" in page_one
    assert not [warning for warning in outcome.record["warnings"] if "rare" in warning]
    assert all(f"{name}* 1 100%" in outcome.words for name in rare[:25])
    assert outcome.words.count("rare 24") <= 3
    assert 'class="label"' not in outcome.read("report.html")


def test_a_detector_is_reviewed_signed_exported_archived_and_erased(project):
    scenes, key, store = Scenes(project), project.folder / "reviewer", project.folder / "store"
    run("keygen", "--name", "Example Reviewer", "--out", key, "--no-passphrase")
    boxes = scenes.boxes(
        missed=lambda own: own["category_id"] == 1 and own["bbox"][2] < 17,
        false=lambda own: own["category_id"] == 2 and own["image_id"] % 2,
    )
    keys = {"data": {"attributes": ["site"]}, "policy": {"rules": [RECALL, SHORTCUTS]}}
    outcome = scenes.audit(boxes, analyses=["groups", "shortcuts"], **keys)
    bundle, findings = outcome.bundle, outcome.record["findings"]
    assert outcome.code == 3, outcome.console
    assert not CLASSIFIERS_WORDS.search(before_the_evidence_map(outcome.words))
    for said in ("missed “ant” objects", "false “bee” boxes", "false bee box", "found ant"):
        assert said in outcome.words
    small = next(f for f in findings if f["concept"] == "small" and f["class"] == "missed ant")
    with serving(bundle) as server:
        start, page = (
            words_of(ask(server, p)[1]) for p in ("", f"finding/{findings.index(small)}")
        )
    assert "of 480 objects" in start
    assert "if “ant” objects that are small are missed more often than others?" in page
    assert not CLASSIFIERS_WORDS.search(start + page)

    def export(kind):
        run("export", bundle, "--format", kind, "--out", file := project.folder / "export")
        return file.read_text(encoding="utf-8")

    texts = {kind: export(kind) for kind in ("junit", "sarif", "cyclonedx", "markdown")}
    assert not [kind for kind, text in texts.items() if CLASSIFIERS_WORDS.search(text)]
    assert ElementTree.fromstring(texts["junit"]).get("errors") == "1"
    assert "| bee | 240 | 0.5 | 100% (" in texts["markdown"]
    card = json.loads(texts["cyclonedx"])["components"][0]["modelCard"]
    metrics = {
        (m["type"], m["slice"]): m for m in card["quantitativeAnalysis"]["performanceMetrics"]
    }
    assert card["modelParameters"]["task"] == "object-detection"
    assert float(metrics["false boxes an image", "class=bee"]["value"]) == 1
    points = [row for row in table(export("thresholds")) if row["class"] == "bee"]
    assert [row["threshold"] for row in points] == ["0.5", "0.7", "0.8", "0.9"]
    for row in points:
        ships = [
            b for b in boxes if b["category_id"] == 2 and b["score"] >= float(row["threshold"])
        ]
        right = sum(box["bbox"] != EMPTY_PLACE for box in ships)
        figures = [float(row[name]) for name in ("recall", "precision", "false_boxes_per_image")]
        expected = right / 240, right / len(ships), (len(ships) - right) / 120
        assert figures == pytest.approx(expected, abs=1e-5)
    cut = float(re.search(r"= ([\d.]+)", small["pattern"]["key"])[1])
    for row in table(export("images")):
        ants = scenes.objects[4 * int(row["path"].removesuffix(".png")) :][:4:2]
        sides = sum(round(100 * own["bbox"][2] / SIDE, 1) < cut for own in ants)
        assert row[small["id"]] == ("no", "some", "yes")[sides]

    review(bundle, *(on(finding["id"]) for finding in findings), waive("causes"))
    sign(bundle, key)
    trust = "--trust", f"{key}.pub"
    run("gate", bundle, *trust, "--model", project.folder / "boxes.json")
    better = scenes.audit(
        scenes.boxes(), out="next", analyses=["groups"], previous="bundle", **keys
    )
    missed = 480 + 120 - len(boxes)
    assert f"finds {missed} that the earlier model missed, and misses 0 that" in better.words
    assert "bee 240 0 0 120 0" in better.words
    changes = run("diff", bundle, better.bundle)
    assert "precision of “bee”: 66.7% -> 100%" in changes
    assert not CLASSIFIERS_WORDS.search(changes)

    run("archive", "put", bundle, "--store", store, *trust)
    run("archive", "verify", "--store", store, *trust)
    run("erase", bundle, "--reason", "Asked for", "--key", f"{key}.key")
    assert not list(bundle.rglob("*.jpg"))
    run("report", bundle, "--out", copy := project.folder / "copy", *trust)
    page = (copy / "report.html").read_text(encoding="utf-8")
    assert "Precision against recall" in page
    assert "<img" not in page
