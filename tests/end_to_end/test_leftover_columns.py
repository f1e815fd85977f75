"""Columns as people keep them, where a wrong reading would give a pass."""

import pytest

from auditor.analyses.shared.column_kinds import Column
from tests.end_to_end.test_private_values import CLASSES, clinic  # noqa: F401
from tests.signoff.helpers import sign

ACCURACY = {"rules": [{"id": "accuracy", "check": "accuracy", "min": 0.8}]}
SEARCH = {
    "analyses": ["shortcuts"],
    "policy": {"rules": [{"id": "shortcuts", "check": "shortcuts", "max_effect": 0.9}]},
}


def audit(project, columns, *, size=40, wrong=lambda n: False, train=0, data=(), out=None, **keys):
    def table(name, rows):
        lines = [["path", "label", *columns]]
        for n in rows:
            if not (project.folder / f"{n}.png").exists():
                project.picture(f"{n}.png", (100, 100, 100))
            lines.append([f"{n}.png", CLASSES[n % 2], *(cell(n) for cell in columns.values())])
        return project.table(name, lines)

    scores = [["path", *CLASSES]]
    for n in range(size):
        bee = (0.8 if n % 2 and not wrong(n) else 0.1) + n * 37 % 101 / 1010
        scores.append([f"{n}.png", 1 - bee, bee])
    data = {"audit": table("audit.csv", range(size)), **dict(data)}
    if train:
        data["train"] = table("train.csv", range(size, size + train))
    model = {"kind": "predictions", "file": project.table("scores.csv", scores), "classes": CLASSES}
    return project.run(out, model=model, data=data, **{"analyses": [], "policy": ACCURACY} | keys)


def test_a_column_of_patients_must_be_named_or_ignored(project):
    audit(project, {"patient_id": lambda n: n // 4}).assert_refused("data.unit: patient_id")
    audit(project, {"PatientID": lambda n: n % 42}, train=4).assert_refused("data.unit: PatientID")
    assert audit(project, {"patient_id": lambda n: n}, train=4, out="own").code == 0
    assert audit(project, {"patient": lambda n: n // 4}, data={"ignore": ["patient"]}).code == 0


def test_a_units_spelling_hides_no_overlap(project):
    columns = {"person": lambda n: f"P-{n}" if n < 40 else f"p_{n - 40}"}
    assert audit(project, columns, train=4, data={"unit": "person"}).record["data"]["n"] == 36


@pytest.mark.parametrize(
    ("column", "trained", "held_out"),
    [("split", "train_val", "test"), ("is_valid", "false", "true"), ("is_train", "1", "0")],
)
def test_training_rows_are_noticed(project, column, trained, held_out):
    columns = {column: lambda n: (held_out if n < 10 else trained).title()}
    line = f"{{column: {column}, audit: {held_out}, train: {trained}}}"
    audit(project, columns).assert_refused(line)
    split = {"column": column, "audit": held_out, "train": trained}
    assert audit(project, columns, data={"split": split}).record["data"]["n"] == 10


def test_an_overlap_that_the_table_shows_needs_no_training_key(project):
    data = {"unit": "person", "split": {"column": "split", "audit": "test"}}
    columns = {"split": lambda n: "test" if n < 36 else "train", "person": lambda n: n % 38}
    audit(project, columns, data=data).assert_refused("line 40", "`train: train`")
    assert audit(project, columns | {"person": lambda n: n}, data=data).code == 0


def test_a_second_truth_may_have_an_unsure_cell(project):
    columns = {"ground_truth": lambda n: "unsure" if n == 5 else CLASSES[n // 2 % 2]}
    audit(project, columns).assert_refused("both hold classes")


def marked(n):
    return n // 2 % 12 in (2, 3, 8, 9)


@pytest.mark.parametrize(
    ("column", "cell"),
    [
        ("ruler", lambda n: "x" * marked(n)),
        ("artifact", lambda n: ("ruler", "ink")[n // 24 % 2] * marked(n)),
        ("site", lambda n: n // 2 % 12),
        ("clinical_probability", lambda n: "low" if marked(n) else "high"),
    ],
)
def test_a_shortcut_in_the_column_is_found(project, stand_ins, column, cell):
    outcome = audit(project, {column: cell}, size=240, wrong=marked, **SEARCH)
    found = [f["status"] for f in outcome.record["findings"] if f"{column} = " in f["concept"]]
    assert "confirmed" in found, outcome.code


def test_expected_excuses_only_the_value_that_it_names(project, stand_ins):
    keys = {"size": 120, "wrong": marked, "data": {"quote": ["site"]}, **SEARCH}
    for entry, code in (("site = 7", 3), ("Site=2", 0)):
        expected = {name: [entry] for name in CLASSES}
        outcome = audit(project, {"site": lambda n: 2 + marked(n)}, expected=expected, **keys)
        assert outcome.code == code
        outcome.bundle.rename(project.folder / str(code))


def test_a_rare_class_makes_no_column_restate_the_label():
    labels = [int(n < 40) for n in range(1000)]
    unrelated = ["scratch" if n % 3 else "none" for n in range(1000)]
    assert Column("defect", unrelated, labels, CLASSES).why_not_tried() is None
    assert "restates" in Column("defect", list(map(str, labels)), labels, CLASSES).why_not_tried()


def test_a_run_without_the_signed_unit_is_held(clinic):  # noqa: F811
    project, columns = clinic.project, {"farm": lambda n: n // 2 % 3}
    first = audit(project, columns, data={"unit": "farm"}, out="first")
    assert first.code == 3
    sign(first.bundle, clinic.key)
    assert audit(project, columns, previous="first", out="plain").code == 0
    trust = ("--trust", f"{clinic.key}.pub")
    held = project.command("run", project.folder / "audit.yaml", "--out", project.out, *trust)
    assert (held.code, "The unit is no longer “farm”" in held.console) == (3, True)


def test_a_remark_among_the_labels_stays_out_of_the_record(project):
    remarks = {3: "same as Maria Quill", 4: "ant|per Dr Varnish", 5: "bee? ask Ida"}
    rows, scores = [["path", "label"]], [["path", *CLASSES]]
    for n in range(40):
        project.picture(f"{n}.png")
        rows.append([f"{n}.png", remarks.get(n, ("ant|wasp", "bee")[n % 2])])
        scores.append([f"{n}.png", 0.9 - n % 2 * 0.8, 0.1 + n % 2 * 0.8])
    model = {"kind": "predictions", "file": project.table("scores.csv", scores)}
    outcome = project.run(
        model=model | {"classes": CLASSES, "task": "multi-label"},
        data={"audit": project.table("audit.csv", rows)},
        analyses=[],
    )
    lasting = outcome.read("audit.json") + outcome.read("run.log") + outcome.console
    assert not any(name in lasting for name in ("Quill", "Varnish", "Ida"))
    assert "no output for them: “wasp”" in lasting
    assert "lines 5, 6, 7" in lasting


@pytest.mark.parametrize(("column", "value"), [("split", "train"), ("is_train", "1")])
def test_a_table_of_training_rows_alone_must_be_called_held_out(project, column, value):
    columns = {column: lambda n: value}
    audit(project, columns).assert_refused(f"data.split: {{column: {column}, audit: {value}}}")
    assert audit(project, columns, data={"split": {"column": column, "audit": value}}).code == 0


def test_a_spec_that_drops_the_failures_is_held(clinic):  # noqa: F811
    project, split = clinic.project, {"column": "part", "audit": ["a", "b"]}
    keys = {"columns": {"part": lambda n: "ab"[n < 20]}, "size": 80}
    sign(audit(project, data={"split": split}, out="first", **keys).bundle, clinic.key)
    cases = [
        ({"split": split | {"audit": ["a"]}}, 80, lambda n: n < 20, "`data.split` has changed"),
        ({"split": split, "repeated": "any"}, 80, lambda n: False, None),  # The same data.
        ({"split": split}, 90, lambda n: False, None),  # More images, read in the same way.
    ]
    for n, (data, size, wrong, why) in enumerate(cases):
        keys |= {"data": data, "size": size, "wrong": wrong}
        assert audit(project, previous="first", out=f"plain{n}", **keys).code == 0
        trust = ("--out", project.folder / f"trusting{n}", "--trust", f"{clinic.key}.pub")
        run = project.command("run", project.folder / "audit.yaml", *trust)
        assert run.code == (3 if why else 0), run.console
        assert (why or "") in run.console
