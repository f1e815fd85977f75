import re

import numpy as np
import pytest

from tests import needs
from tests.end_to_end.project import GREEN, RED, colour_model

TWO = colour_model(["ant", "bee"])
GAP = {"rules": [{"id": "gap", "check": "gap", "attribute": "lighting", "max": 0.5}]}


def right(group, count):
    return ([("ant", RED, group), ("bee", GREEN, group)] * count)[:count]


def test_a_few_empty_cells_count_overall_and_in_no_group(project):
    data = project.grouped(right("day", 45) + right("night", 46) + [("ant", GREEN, "")] * 9)
    outcome = project.run(model=TWO, data=data)
    (lighting,) = outcome.record["attributes"]
    assert (outcome.record["performance"]["n"], outcome.accuracy) == (100, 0.91)
    assert {group["name"]: group["n"] for group in lighting["groups"]} == {"day": 45, "night": 46}
    assert lighting["gap"]["value"] == 0
    assert "The group is not known for 9 images" in outcome.words
    assert not re.search(r"\bnan\b", outcome.words, re.IGNORECASE)


def test_a_column_with_no_values(project):
    project.run(data=project.grouped(right("", 10))).assert_refused("'lighting'", "no values")


def test_a_column_of_unique_numbers(project):
    data = project.grouped([("ant", RED, 20 + n / 7) for n in range(100)], "age")
    project.run(data=data).assert_refused("'age'", "unique", "ranges")


def test_a_lone_image_is_shown_and_left_out_of_the_gap(project):
    data = project.grouped([*right("day", 50), *right("night", 50), ("ant", GREEN, "dusk")])
    outcome = project.run(model=TWO, data=data)
    assert outcome.record["attributes"][0]["worst_gap"]["value"] == 0
    assert "dusk 1 Too small to judge" in outcome.words
    assert "gaps leave them out: “dusk”" in outcome.words


def test_a_group_that_lacks_a_class_never_passes(project):
    data = project.grouped(right("day", 50) + [("ant", RED, "night")] * 50)
    outcome = project.run(model=TWO, data=data, policy=GAP)
    (lighting,) = outcome.record["attributes"]
    cell = next(c for c in lighting["cells"] if (c["class"], c["group"]) == ("bee", "night"))
    assert cell["recall"] is lighting["worst_gap"]["value"] is lighting["gap"]["value"] is None
    assert "Not computable. This group has no image of this class." in outcome.words
    assert (outcome.code, outcome.rule("gap")["status"]) == (3, "not_assessed")


@pytest.mark.parametrize("count", [1_000, pytest.param(50_000, marks=pytest.mark.slow)])
def test_many_predictions_make_a_small_report(project, stand_ins, count):
    random = np.random.default_rng(0)
    rows = [(f"{number}.ppm", number % 2, number % 20 < 2) for number in range(count)]
    for path, _, _ in rows:
        (project.folder / path).write_bytes(b"P6 8 8 255\n" + random.bytes(8 * 8 * 3))
    labels = [[path, ("ant", "bee")[label], "ab"[wrong]] for path, label, wrong in rows]
    scores = [[path, 0.1 + 0.8 * (label != wrong)] for path, label, wrong in rows]
    project.table("audit.csv", [["path", "label", "site"], *labels])
    project.table("scores.csv", [["path", "bee"], *scores])
    outcome = project.run(
        model={"kind": "predictions", "file": "scores.csv", "classes": ["ant", "bee"]},
        data={"audit": "audit.csv", "attributes": ["site"]},
        analyses=["groups", "heatmaps"],
    )
    assert outcome.record["performance"]["n"] == count
    assert outcome.accuracy == pytest.approx(0.9)
    assert (outcome.bundle / "report.html").stat().st_size < 10_000_000
    shown = outcome.read("report.html").count('class="exemplar"')
    assert 0 < shown <= 40
    assert f"The audit covers {count:,} images." in outcome.words
    assert f"This file shows at least {shown} example pictures" in outcome.words


def test_names_in_other_scripts_survive_an_ascii_locale(project):
    needs.pango()
    needs.every_script()
    rows = [(*pair, group) for pair in (("猫", RED), ("犬", GREEN)) for group in ("야간", "day")]
    data = project.grouped(rows * 10)
    project.picture("images/写真.png")
    with (project.folder / "audit.csv").open("a", encoding="utf-8") as table:
        table.write("images/写真.png,猫,야간\nimages/なし.png,猫,야간\n")
    spec = project.spec(model=colour_model(["猫", "犬"]), data=data)
    process = project.start("run", spec, "--out", project.out, LC_ALL="C", PYTHONUTF8="0")
    outcome = project.finish(process)
    assert (outcome.record["performance"]["n"], outcome.accuracy) == (41, 1)
    assert "font" not in outcome.console
    assert "images/なし.png" in outcome.words
    # A chart's labels are the cells of its row.
    rows = re.findall(r"<tr.*?</tr>", outcome.read("report.html"), re.S)
    charted = "".join(row for row in rows if "<svg" in row)
    for text in (charted, outcome.pdf("report.pdf"), outcome.pdf("record.pdf")):
        assert all(name in text for name in ("猫", "犬", "야간"))
