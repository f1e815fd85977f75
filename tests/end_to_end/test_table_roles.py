"""Each column has one role and each label cell one meaning. What is left over stops the run."""

import gzip
import json

import numpy as np
import pytest

from tests.end_to_end.project import BLUE, GREEN, RED, colour_model

LABELS = ["Edema", "Effusion"]
PETS = ["cat", "dog"]
PATHS = [f"images/{number}.png" for number in range(8)]
TRUTH = [(number % 2, number // 2 % 2) for number in range(8)]
NAMES = ["none", "Edema", "Effusion", "Edema|Effusion"] * 2


@pytest.fixture
def audit(project):
    """Takes each table as its columns. The answers of the usual scores are all right."""
    for path in PATHS:
        project.picture(path)

    def save(name, columns):
        columns = {"path": PATHS} | columns
        return project.table(name, [list(columns), *zip(*columns.values(), strict=True)])

    def audit(columns, scores=None, /, *, classes=LABELS, command="check", **data):
        model = {"kind": "predictions", "file": "scores.csv", "classes": classes}
        if classes == LABELS:
            model["task"] = "multi-label"
            usual = {name: [0.1 + 0.8 * has[n] for has in TRUTH] for n, name in enumerate(LABELS)}
        else:
            usual = {"cat": [0.9, 0.1] * 4, "dog": [0.1, 0.9] * 4}
        save("scores.csv", scores or usual)
        data = {"audit": save("audit.csv", columns)} | data
        keys = {"model": model, "data": data, "analyses": []}
        if command == "run":
            return project.run(**keys)
        return project.command("check", project.spec(**keys))

    return audit


def flags(names, spelling="{}", words=(0, 1)):
    truth = TRUTH if names == LABELS else [(1, 0), (0, 1)] * 4
    return {spelling.format(name): [words[t[n]] for t in truth] for n, name in enumerate(names)}


def recalls(outcome):
    return {
        row["class"]: row["recall"]["value"] for row in outcome.record["performance"]["classes"]
    }


@pytest.mark.parametrize("classes", [LABELS, PETS])
@pytest.mark.parametrize(
    ("spelling", "words"),
    [
        ("{}_pred", (1, 0)),
        ("Model says {}", ("yes", "no")),
        ("{}Hat", (0.9, 0.1)),
        ("Vorhersage.{}", ("True", "False")),
    ],
)
def test_the_truth_is_never_read_as_the_answers(audit, classes, spelling, words):
    both = flags(classes) | flags(classes, spelling, words)
    outcome = audit(flags(classes), both, classes=classes)
    outcome.assert_refused(spelling.format(classes[0]), "data.columns: {scores:")


def test_the_line_that_the_message_gives_reads_the_answers(audit):
    both = flags(LABELS) | flags(LABELS, "{}_pred", (1, 0))
    line = json.loads(
        audit(both, both).console.rpartition("{scores: ")[2].rstrip().rstrip(".")[:-1]
    )
    outcome = audit(both, both, columns={"scores": line}, command="run")
    assert recalls(outcome) == {"Edema": 0, "Effusion": 0}


def test_answers_of_0_and_1_with_nothing_left_over_are_answers(audit):
    assert audit(flags(LABELS), flags(LABELS)).code == 0


def test_one_file_cannot_give_a_column_both_roles(audit):
    outcome = audit({}, flags(LABELS), audit="scores.csv")
    outcome.assert_refused("both the truth and the model's scores")


@pytest.mark.parametrize(
    ("columns", "classes", "line"),
    [
        ({"label": NAMES, "Effusion": [1] * 8}, LABELS, {"ignore": ["Effusion"]}),
        ({"label": NAMES, "Effusion": [*"1111111", "eh"]}, LABELS, {"ignore": ["Effusion"]}),
        ({"label": NAMES, "also": ["Edema", *[""] * 7]}, LABELS, {"ignore": ["also"]}),
        ({"label": PETS * 4, "dog": [1] * 8}, PETS, {"ignore": ["dog"]}),
        ({"label": PETS * 4, "checked": ["dog"] * 8}, PETS, {"columns": {"label": "label"}}),
    ],
)
def test_a_second_truth_that_differs_needs_a_line(audit, columns, classes, line):
    audit(columns, classes=classes).assert_refused(repr([*columns][1]), f"data.{min(line)}")
    assert audit(columns, classes=classes, **line).code == 0


@pytest.mark.parametrize(("labels", "classes"), [(NAMES, LABELS), (PETS * 4, PETS)])
def test_ordinary_columns_need_no_line(audit, labels, classes):
    others = {"age": range(30, 38), "smoker": [0, 1, 1, 1] * 2, "status": ["seen", "new"] * 4}
    others |= {"dose": [0.5, 0.25] * 4, "copy": labels, "prediction": labels[::-1]}
    columns = {"label": labels, classes[1]: flags(classes)[classes[1]]} | others
    assert audit(columns, classes=classes).code == 0


def test_check_and_the_report_show_roles_and_codes_and_no_private_value(audit, project):
    columns = {"y": [0, 1] * 4, "person": [f"id-{n}" for n in range(8)], "sex": [*"FFMM"] * 2}
    columns |= {"ward": ["Elm"] * 6 + ["Oak"] * 2, "doctor": ["Dr. Example"] * 8}
    data = {"unit": "person", "attributes": ["sex"], "values": {"y": dict(enumerate(PETS))}}
    data |= {"split": {"column": "ward", "audit": "Elm"}, "classes": PETS}
    console = audit(columns, **data).console
    assert "6 of 8 rows used, for 6 images" in console
    assert "Codes of 'y': '0' = cat (3), '1' = dog (3)" in console
    outcome = audit(columns, command="run", **data)
    roles = [{c["name"]: c["role"] for c in t["columns"]} for t in outcome.record["tables"]]
    assert roles == [
        {"path": "path", "y": "label", "person": "unit", "sex": "attribute"}
        | {"ward": "split", "doctor": "other"},
        {"path": "path", "cat": "score", "dog": "score"},
    ]
    assert "How the tables were read" in outcome.words
    assert "cat (3 rows)" in outcome.words
    for private in ("id-0", "Oak", "Dr. Example", "0.png", str(project.folder)):
        assert private not in outcome.read("audit.json")


def test_a_list_of_bare_names_takes_its_labels_from_a_table_of_all_images(audit, project):
    (project.folder / "test_list.txt").write_text("1.png\n2.png\n3.png\n4.png")
    names = [f"{number}.png" for number in range(8)]
    project.table("all.csv", [["Image Index", "Findings"], *zip(names, NAMES, strict=True)])
    data = {"audit": "test_list.txt", "join": ["all.csv"]}
    data |= {"columns": {"path": "Image Index", "label": "Findings"}}
    outcome = audit({}, command="run", **data)
    assert (outcome.record["data"]["n"], recalls(outcome)) == (4, {"Edema": 1, "Effusion": 1})
    project.picture("more/1.png")
    assert "Audit images: 3 (1 skipped" in audit({}, **data).console


def test_each_image_takes_the_labels_of_its_study(audit, project):
    rows = "study,Edema,Effusion\n" + "".join(f"{n}.0,{n % 2},{n // 2}\n" for n in range(4))
    (project.folder / "labels.csv.gz").write_bytes(gzip.compress(rows.encode()))
    images = {"study": [0, 1, 2, 3] * 2}
    audit(images, join=["labels.csv.gz"]).assert_refused("[{table: labels.csv.gz, on: study}]")
    outcome = audit(images, join=[{"table": "labels.csv.gz", "on": "study"}], command="run")
    assert (outcome.record["data"]["n"], outcome.accuracy) == (8, 1)


def test_the_test_pictures_of_an_npz_are_audited(project):
    def pictures(seed, colours):
        grain = np.random.default_rng(seed).integers(-20, 21, (len(colours), 16, 16, 3))
        return (grain + np.array(colours)[:, None, None]).astype(np.uint8)

    np.savez_compressed(
        project.folder / "pets.npz",
        train_images=pictures(0, [BLUE] * 2),
        train_labels=[[0], [1]],
        test_images=pictures(1, [RED, GREEN, RED, RED]),
        test_labels=[[0], [1], [0], [1]],
    )
    data = {"audit": "pets.npz", "values": {"label": dict(enumerate(PETS))}}
    outcome = project.run(model=colour_model(PETS), data=data, analyses=[])
    assert (outcome.record["data"]["n"], outcome.accuracy) == (4, 0.75)
