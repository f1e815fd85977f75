"""Whole audits: the chosen class's confidence, the order of classes, and DICOM's two readings."""

import numpy as np
import pytest

from auditor.policy.evaluate import evaluate
from auditor.record.bundle import open_bundle
from tests.dicom_files import save_dicom
from tests.end_to_end.project import RAW

ACCURACY = {"rules": [{"id": "accuracy", "check": "accuracy", "min": 0.6}]}


def statuses(outcome):
    return {rule["id"]: rule["status"] for rule in outcome.record["rules"]}


def table_model(project, classes, scores, columns=None):
    rows = [[f"images/shot-{n}.png", *row] for n, row in enumerate(scores.tolist())]
    file = project.table("scores.csv", [["path", *(columns or classes)], *rows])
    return {"kind": "predictions", "file": file, "classes": list(classes)}


def listed(project, labels):
    return project.grouped(
        [(name, (99, 99, 99), "xy"[n // 7 % 2]) for n, name in enumerate(labels)]
    )


def test_predictions_are_matched_by_the_column_that_the_spec_names(project):
    """Each row also names its neighbour's picture, under a usual name for the path."""
    paths = [str(project.picture(f"images/{n}.png").relative_to(project.folder)) for n in range(8)]
    project.table(
        "audit.csv", [["crop", "label"], *((p, "ab"[n % 2]) for n, p in enumerate(paths))]
    )
    rows = [[paths[n ^ 1], p, 1 - n % 2, n % 2] for n, p in enumerate(paths)]
    file = project.table("scores.csv", [["image", "crop", "a", "b"], *rows])
    model = {"kind": "predictions", "file": file, "classes": ["a", "b"]}
    data = {"audit": "audit.csv", "columns": {"path": "crop"}}
    assert project.run(model=model, data=data, analyses=[]).accuracy == 1


def test_a_timid_model_of_many_classes_fails_calibration(project):
    classes, labels = list("abcdefgh"), np.arange(320) % 8
    data = listed(project, np.array(classes)[labels].tolist())
    rule = {"check": "calibration", "max": 0.2}
    rules = [rule | {"id": "all"}, rule | {"id": "mean", "over": "mean"}]
    rules.append(rule | {"id": "one", "class": "c"})

    def run(out, sure):
        scores = np.where(np.eye(8)[labels], sure, (1 - sure) / 7)
        model = table_model(project, classes, scores)
        return project.run(out, model=model, data=data, analyses=[], policy={"rules": rules})

    timid = run("timid", 0.55)
    assert set(statuses(timid).values()) == {"fail"}
    assert timid.rule("all")["value"] == pytest.approx(0.45)
    assert "45 points" in timid.words.split("Calibration error of the chosen class")[1][:300]
    assert run("sure", 0.99).code == 0

    # A record that lacks the figure is judged on its classes alone.
    record, lack = open_bundle(timid.bundle).record, {"confidence_error": None}
    rows = [row.model_copy(update=lack) for row in record.performance.classes]
    performance = record.performance.model_copy(update=lack | {"classes": rows})
    results = evaluate(record.model_copy(update={"performance": performance}))
    assert {result.status for result in results} == {"pass"}


@pytest.mark.parametrize("columns", ["abc", "b"])
def test_the_order_of_classes_changes_no_result(project, columns):
    classes, random = list("abc" if len(columns) > 1 else "ab"), np.random.default_rng(0)
    labels = np.arange(90) % len(classes)
    data = listed(project, np.array(classes)[labels].tolist())
    shares = np.array([random.dirichlet(1 + 2 * row) for row in np.eye(len(classes))[labels]])
    scores = shares if len(columns) > 1 else shares[:, 1:].round(1)  # Some are 0.5.
    floors = ["accuracy", "recall", "precision", "specificity", "npv", "f1", "auc", "worst_group"]
    rules = [{"id": check, "check": check, "min": 0.6} for check in [*floors, "four_fifths"]]
    ceilings = ["calibration", "gap", "equalized_odds", "demographic_parity"]
    rules += [{"id": check, "check": check, "max": 0.3} for check in ceilings]
    first, second = (
        project.run(
            "".join(order),
            model=table_model(project, order, scores, list(columns)),
            data=data,
            policy={"rules": rules},
        )
        for order in (classes, classes[1:] + classes[:1])
    )
    assert statuses(first) == statuses(second)
    for ours, theirs in zip(first.record["rules"], second.record["rules"], strict=True):
        for end in ("value", "low", "high"):
            assert ours[end] == pytest.approx(theirs[end], abs=1e-6), ours["id"]


def scans(project, *, inverted=False, **tags):
    """Dark and bright as a viewer shows them, and a model that tells the two apart."""
    random = np.random.default_rng(0)
    for number in range(24):
        name, level = [("dark", 1000), ("bright", 3000)][number % 2]
        shown = random.integers(level - 900, level + 900, (16, 16), dtype=np.uint16)
        path = project.folder / f"images/{name}/{number}.dcm"
        stored = 4095 - shown if inverted else shown
        save_dicom(path, stored, inverted=inverted, PatientID=f"id-{number}", **tags)
    (project.folder / "grey.py").write_text(
        "import numpy as np\n"
        "def build():\n"
        "    return lambda x: np.outer(x.mean((1, 2, 3)) - 0.5, [-9, 9])\n"
    )
    model = {"kind": "python", "name": "grey:build", "weights": "grey.py", "preprocessing": RAW}
    return {"model": model | {"classes": ["dark", "bright"]}, "policy": ACCURACY, "analyses": []}


def test_a_model_that_may_get_negatives_is_held_until_the_spec_says(project):
    keys = scans(project, inverted=True)
    unsaid = project.run("unsaid", **keys)
    assert statuses(unsaid) == {"accuracy": "inconclusive", "data.decoding": "inconclusive"}
    assert "stored as a negative" in unsaid.words
    for decoding, code, accuracy in (("viewer", 0, 1), ("stored", 1, 0)):
        said = project.run(decoding, data={"audit": "images", "decoding": decoding}, **keys)
        assert (said.code, said.accuracy) == (code, accuracy)
    files = sorted(project.folder.glob("images/*/*"))
    rows = [[file, float(file.parent.name == "bright")] for file in files]
    table = project.table("scores.csv", [["path", "bright"], *rows])
    keys["model"] = {"kind": "predictions", "file": table, "classes": ["dark", "bright"]}
    assert project.run("table", **keys).code == 0


@pytest.mark.parametrize("tags", [{}, {"bits": 16, "WindowCenter": 2000, "WindowWidth": 3000}])
def test_scans_that_read_alike_both_ways_are_not_held(project, tags):
    assert project.run(**scans(project, **tags)).code == 0


@pytest.mark.parametrize("order", ["ab", "ba"])
def test_no_rule_passes_on_how_a_tables_ties_fell(project, order):
    labels = np.arange(120) % 2
    data = listed(project, np.array(["a", "b"])[labels].tolist())
    scores = np.where(np.eye(2)[labels], 0.9, 0.1)
    scores[:60:2] = 0.5
    rules = [{"id": f"over {limit}", "check": "accuracy", "min": limit} for limit in (0.6, 0.75)]
    keys = {"data": data, "analyses": [], "policy": {"rules": rules}}
    tied = project.run("tied", model=table_model(project, order, scores, ["a", "b"]), **keys)
    assert statuses(tied) == {"over 0.6": "pass", "over 0.75": "inconclusive"}
    if order == "ab":
        assert tied.accuracy == 1
        assert "`prediction` column" in tied.rule("over 0.75")["next_step"]
        assert "Counted against the model" in tied.words

    answers = np.c_[scores, np.array(["a", "b"])[labels]]
    model = table_model(project, order, answers, ["a", "b", "prediction"])
    assert project.run("settled", model=model, **keys).code == 0
