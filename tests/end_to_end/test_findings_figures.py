"""Whole searches: every image is tested, order changes nothing, and figures can be recounted."""

import copy

import numpy as np
import pytest

from benchmarks import recount
from tests.end_to_end.test_mitigation import write_spec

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
