"""Whole searches: every image is tested, order changes nothing, and figures can be recounted."""

import copy

import numpy as np
import pytest

from benchmarks import recount
from tests.end_to_end.shady import write_spec
from tests.repeated_work import shorten_the_vocabulary

pytestmark = pytest.mark.usefixtures("stand_ins")
CLASSES = ["doctor", "nurse"]


def follow_ups(project, *, is_followed, backwards=False):
    """The last 30 of 180 rows are patients' second images, all from a portable machine."""
    step, rng = -1 if backwards else 1, np.random.default_rng(0)
    rows, scores = [], []
    for n in range(180):
        if not (project.folder / (path := f"images/{n}.png")).exists():
            project.picture(path, (100, 100, 100))
        label, is_later = n % 2, n >= 150
        rows.append([path, CLASSES[label], f"P{n % 150}", ("fixed", "portable")[is_later]][::step])
        nurse = rng.uniform(0.05, 0.4) + 0.55 * (label or (is_later and is_followed))
        scores.append([path, 1 - nurse, nurse])
    project.table("audit.csv", [["path", "label", "patient", "machine"][::step], *rows[::step]])
    project.table("scores.csv", [["path", *CLASSES], *scores[::step]])
    return project.run(
        out=f"bundle{step}",
        model={"kind": "predictions", "file": "scores.csv", "classes": CLASSES[::step]},
        data={"audit": "audit.csv", "unit": "patient", "quote": ["machine"]},
        analyses=["shortcuts"],
        policy={"rules": [{"id": "shortcuts", "check": "shortcuts", "max_effect": 0.6}]},
    )


def test_a_shortcut_in_patients_later_images_is_found_in_any_order(project):
    runs = [follow_ups(project, is_followed=True, backwards=way) for way in (False, True)]
    told = [
        [(f["concept"], f["class"], f["status"], f["effect"]) for f in run.record["findings"]]
        for run in runs
    ]
    assert told[0] == told[1]
    assert told[0][0][:3] == ("machine = fixed", "doctor", "confirmed")
    assert [(run.code, run.rule("shortcuts")["value"]) for run in runs] == [(3, 1.0)] * 2


def test_later_images_that_change_nothing_pass(project):
    assert follow_ups(project, is_followed=False).code == 0


def test_the_order_of_rows_columns_and_three_classes_changes_no_finding(project, monkeypatch):
    """Dark pictures are taken for cats. Two columns mark the same images, so they tie for it."""
    shorten_the_vocabulary(monkeypatch, step=1)  # Among fewer words, every p is tiny.
    rng, classes, rows, scores = np.random.default_rng(1), np.array(["bee", "cat", "ant"]), [], []
    for n in range(120):
        is_dark, is_east = rng.random(2) < 0.5
        project.picture(path := f"images/{n}.png", rng.integers(-20, 21, 3) + 170 - 100 * is_dark)
        rows.append([path, classes[n % 3], *[("west", "east")[int(is_east)]] * 2])
        odds = np.exp(rng.normal(size=3) + 2 * np.eye(3)[n % 3] + [0, 4 * is_dark, 0.8 * is_east])
        scores.append(odds / odds.sum())

    def findings(step, outputs):
        header, names = ["path", "label", "site", "ward"], classes[outputs].tolist()
        project.table("audit.csv", [row[::step] for row in (header, *rows[::step])])
        scored = ([row[0], *own[outputs]] for row, own in zip(rows, scores, strict=True))
        project.table("scores.csv", [["path", *names], *scored])
        return project.run(
            out=f"bundle{step}",
            model={"kind": "predictions", "file": "scores.csv", "classes": names},
            data={"audit": "audit.csv", "quote": ["site", "ward"]},
            analyses=["shortcuts"],
        ).record["findings"]

    found = findings(1, [0, 1, 2])
    assert {"metadata", "pixels"} <= {source for f in found for source in f["sources"]}
    assert len({f["p"] for f in found if f["p"]}) > 1, "no p-value depends on the draws"
    assert findings(-1, [2, 0, 1]) == found


def test_a_recount_agrees_with_the_report_and_catches_each_wrong_figure(project):
    done = project.command("run", write_spec(project, analyses=["shortcuts"]), "--out", project.out)
    table = project.command("export", project.out, "--format", "images").console
    report = done.read("report.html")

    def differences(record=done.record, report=report):
        found = recount.figures(record, report, table)
        return [figure.what.split(": ")[1] for figure in found if figure.differs]

    assert differences() == []
    for keys, what in (
        (("comparisons", 0, "n_with"), "images with it, own"),
        (("comparisons", 1, "rate_without"), "rate without it, others"),
        (("shares", 0, "audit"), "share of ant"),
        (("effect", "value"), "effect"),
    ):
        record = copy.deepcopy(done.record)
        part = record["findings"][0]
        for key in keys[:-1]:
            part = part[key]
        part[keys[-1]] += 0.01
        assert differences(record) == [what]
    altered = report.replace('"count">100% <span', '"count">98% <span')
    assert set(differences(report=altered)) == {"rate in the report"}


def test_a_recount_expects_no_rates_where_they_are_withheld(project):
    """Seven doctors and sixty nurses work at night, when the model says nurse."""
    rng, rows, scores = np.random.default_rng(2), [], []
    for n in range(240):
        label, is_night = n % 2, n < (14, 120)[n % 2]
        project.picture(path := f"images/{n}.png", (100, 100, 100))
        rows.append([path, CLASSES[label], ("day", "night")[is_night]])
        nurse = rng.uniform(0.05, 0.4) + 0.55 * ((is_night and n > 0) or n % 4 == 1)
        scores.append([path, 1 - nurse, nurse])
    project.table("audit.csv", [["path", "label", "shift"], *rows])
    project.table("scores.csv", [["path", *CLASSES], *scores])
    done = project.run(
        model={"kind": "predictions", "file": "scores.csv", "classes": CLASSES},
        data={"audit": "audit.csv", "attributes": ["shift"]},
        analyses=["shortcuts"],
    )
    (finding,) = done.record["findings"]
    assert sum(each["rate_with"] is None for each in finding["comparisons"]) == 1
    (shown,) = (each["difference"] for each in finding["comparisons"] if each["rate_with"])
    assert (finding["effect"]["value"], finding["effect"]["high"]) == (shown["value"], 1)
    assert not any(map(str.isdigit, finding["sentence"]))
    assert done.rule("shortcuts")["status"] == "inconclusive"
    table = project.command("export", project.out, "--format", "images").console
    counted = recount.figures(done.record, done.read("report.html"), table)
    assert [figure for figure in counted if figure.differs] == []


@pytest.mark.parametrize("at_night", [(3, 60), (40, 30, 4)], ids=["tie", "third class"])
def test_a_findings_totals_do_not_give_a_tiny_group_back(project, at_night):
    """Of each class's sixty images, so many are from the night, when the model says nurse."""
    rng, classes, rows, scores = np.random.default_rng(3), [*CLASSES, "porter"], [], []
    classes = classes[: len(at_night)]
    for label, nights in enumerate(at_night):
        for n in range(60):
            project.picture(path := f"images/{label}-{n}.png", (100, 100, 100))
            rows.append([path, classes[label], ("day", "night")[n < nights]])
            odds = rng.uniform(1, 2, len(classes))
            is_led = n % 4 and nights > 3 and (n < nights or label == 1)
            odds[int(n < nights) if is_led else label] = 5
            scores.append([path, *odds / odds.sum()])
    project.table("audit.csv", [["path", "label", "shift"], *rows])
    project.table("scores.csv", [["path", *classes], *scores])
    done = project.run(
        model={"kind": "predictions", "file": "scores.csv", "classes": classes},
        data={"audit": "audit.csv", "attributes": ["shift"]},
        analyses=["shortcuts"],
    )
    (finding,) = (f for f in done.record["findings"] if "shift = " in f["concept"])
    assert (finding["amplification"], finding["rates"]) == (None, [])
    assert finding["excess"]["value"] is None
    assert "could not show a link between it and any" not in done.read("report.html")
