import json
import re
import shutil

import numpy as np
import pytest
from PIL import Image, ImageFile

from tests.end_to_end.project import BLUE, COLOURS, GREEN, RED, colour_model

CRANES = colour_model(["crane", "cat", "crane"])


def test_the_model_and_the_thumbnails_get_what_a_viewer_shows(project, stand_ins):
    project.save("images/ant/cmyk.jpg", Image.new("RGB", (32, 32), "red").convert("CMYK"))
    clear = Image.new("RGBA", (32, 32), (0, 0, 255, 255))
    clear.paste((0, 255, 0, 0), (0, 0, 16, 32))
    project.save("images/cat/clear.png", clear)
    outcome = project.run(analyses=["heatmaps"])
    assert outcome.accuracy == 1
    classes = json.loads(outcome.read("evidence/index.json"))["classes"]
    red, half_white = (classes[name]["correct"][0] for name in ("ant", "cat"))
    # The logits are 5 times the mean colour: (1, 0, 0), and (0.5, 0.5, 1) over white.
    assert red["confidence"] == pytest.approx(1 / (1 + 2 * np.exp(-5)), abs=0.002)
    assert half_white["confidence"] == pytest.approx(1 / (1 + 2 * np.exp(-2.5)), abs=0.002)
    for picture, colour in ((red, (255, 0, 0)), (half_white, (255, 255, 255))):
        with Image.open(outcome.bundle / "evidence" / picture["file"]) as thumbnail:
            assert thumbnail.getpixel((4, 16)) == pytest.approx(colour, abs=6)


def test_damaged_files_are_counted_on_the_console_and_named_in_the_report(project, monkeypatch):
    project.class_folders({"ant": RED, "bee": GREEN}, each=10)
    (project.folder / "images/ant/a.jpg").touch()
    (project.folder / "images/ant/b.jpg").write_text("notes", encoding="utf-8")
    cut = project.picture("images/bee/0-cut.jpg", size=200)
    cut.write_bytes(cut.read_bytes()[: cut.stat().st_size // 2])
    # WeasyPrint sets this on import, so a second audit in one process meets it.
    monkeypatch.setattr(ImageFile, "LOAD_TRUNCATED_IMAGES", True)
    outcome = project.run(policy={"rules": [{"id": "a", "check": "accuracy", "min": 0.5}]})
    assert ImageFile.LOAD_TRUNCATED_IMAGES
    assert (outcome.record["performance"]["n"], outcome.accuracy) == (20, 1)
    assert outcome.record["data"]["skipped"] == 3
    assert outcome.code != 0
    assert "leave out 3 of the 23 audit images" in outcome.console
    for row in (
        "3 images that could not be read",
        "ant/a.jpg audit the file is empty",
        "ant/b.jpg audit the file is not an image",
        "bee/0-cut.jpg audit the file is cut short",
    ):
        assert row in outcome.words


def test_copies_with_different_labels_are_named_in_the_report(project):
    project.class_folders()
    shutil.copy(project.folder / "images/ant/0.png", project.folder / "images/bee/twin.png")
    outcome = project.run()
    assert outcome.record["performance"]["n"] == 13
    assert "2 audit images with an identical copy under another label" in outcome.console
    assert "ant/0.png its copy bee/twin.png has the label bee" in outcome.words
    assert "bee/twin.png its copy ant/0.png has the label ant" in outcome.words


def test_folders_with_no_readable_image(project):
    for name in ("ant", "bee"):
        project.picture(f"images/{name}/1.png").write_text("notes", encoding="utf-8")
    project.run().assert_refused(str(project.folder / "images"), "no image can be read")


def test_hidden_entries_are_neither_classes_nor_damaged_files(project):
    project.class_folders({"cat": RED, "dog": GREEN})
    project.picture("images/.ipynb_checkpoints/1.png")
    for name in (".DS_Store", "cat/._1.jpg"):
        (project.folder / "images" / name).write_bytes(b"\0\5\26\7")
    outcome = project.run(model=colour_model(["cat", "dog"]))
    assert (outcome.record["data"]["listed"], outcome.record["data"]["skipped"]) == (8, 0)
    assert not re.search("skipped|leave out|ignored", outcome.console)


def test_a_folder_for_a_class_that_the_model_has_twice(project):
    project.class_folders({"crane": RED, "cat": GREEN})
    project.run(model=CRANES).assert_refused("'crane'", "output 0", "output 2", "distinct")


def test_a_class_that_the_model_has_twice_stays_two_classes(project):
    for number, colour in enumerate([GREEN] * 5 + [RED, BLUE, BLUE]):
        project.picture(f"images/cat/{number}.png", colour)
    outcome = project.run(model=CRANES)
    given = {cell["predicted"]: cell["n"] for cell in outcome.record["performance"]["confusion"]}
    assert given == {"cat": 5, "crane (output 0)": 1, "crane (output 2)": 2}
    assert "crane (output 0), cat and crane (output 2)" in outcome.words


@pytest.mark.parametrize("folder", ["absent", "empty"])
def test_a_class_with_no_images_is_listed_and_not_averaged(project, folder):
    project.class_folders({"ant": RED, "cat": BLUE})
    if folder == "empty":
        (project.folder / "images/bee").mkdir()
    outcome = project.run()
    assert outcome.accuracy == outcome.record["performance"]["mean_recall"]["value"] == 1
    assert "No images: “bee”." in outcome.words


def test_a_folder_that_the_model_does_not_know(project):
    project.class_folders({"ant": RED, "cat": BLUE, "dog": GREEN})
    project.run().assert_refused("'dog'", *COLOURS)
