"""The permanent files quote values only from declared columns, and decisions follow the value."""

import hashlib
import json

import pytest

from auditor.policy.carry_over import inherited
from auditor.record.bundle import open_bundle
from auditor.record.stand_ins import STAND_IN, column_quoted
from auditor.report.output_limits import RECORD
from auditor.report.render import render_html
from auditor.signoff.review.flow import Review
from auditor.signoff.review.pages import Pages
from tests.end_to_end.project import GREEN, RED, colour_model
from tests.signoff.helpers import erase, on, review, run

CLASSES = ["ant", "bee"]
DOCTORS = ("Dr. <Ida> Quill", "Dr. Otto Varnish")
POLICY = {"rules": [{"id": "shortcuts", "check": "shortcuts", "max_effect": 0.3}]}
PERMANENT = ("audit.json", "audit.yaml", "policy.yaml", "run.log", "decisions.json")


class Clinic:
    """The model takes most of the first doctor's bees for ants."""

    def __init__(self, project):
        self.project, self.key = project, project.folder / "key"
        for n in range(128):
            project.picture(f"images/{n}.png", (100, 100, 100))
        run("keygen", "--name", "Example", "--out", self.key, "--no-passphrase")

    def audit(self, out, cells=DOCTORS, rows=range(120), mended=False, data=(), **keys):
        audit, scores = [["path", "label", "Arzt"]], [["path", *CLASSES]]
        for n in rows:
            label, doctor = n % 2, n // 2 % 2
            bee = 0.9 if label and (doctor or n > 100 or mended) else 0.1
            cell = cells(n, doctor) if callable(cells) else cells[doctor]
            audit.append([f"images/{n}.png", CLASSES[label], cell])
            scores.append([f"images/{n}.png", 1 - bee, bee])
        model = {"kind": "predictions", "file": self.project.table("scores.csv", scores)}
        data = {"audit": self.project.table("audit.csv", audit), **dict(data)}
        keys = {"analyses": ["shortcuts"], "policy": POLICY} | keys
        return self.project.run(out, model=model | {"classes": CLASSES}, data=data, **keys)

    def decide(self, outcome, decision, **more):
        review(outcome.bundle, on(finding(outcome)["id"], decision, **more))
        signer = ("--key", f"{self.key}.key", "--role", "owner", "--decision", "approve")
        run("sign", outcome.bundle, *signer)


@pytest.fixture
def clinic(project, stand_ins):
    return Clinic(project)


def finding(outcome):
    (found,) = [f for f in outcome.record["findings"] if f["named_by"] == "metadata"]
    return found


def lasting(outcome):
    texts = [outcome.console, render_html(open_bundle(outcome.bundle), RECORD)]
    texts += [run("export", outcome.bundle, "--format", f) for f in ("markdown", "sarif", "junit")]
    return " ".join([*texts, *map(outcome.read, PERMANENT)])


def carried(outcome):
    return bool(inherited(open_bundle(outcome.bundle).record))


def test_the_record_gives_the_column_and_the_annex_the_value(clinic):
    outcome = clinic.audit("first")
    found = finding(outcome)
    assert "Arzt = " in found["concept"]
    assert not any(name in lasting(outcome) for name in ("Quill", "Varnish"))
    guess = f"{found['class']}\0Arzt = {DOCTORS[0]}".encode()
    assert hashlib.sha256(guess).hexdigest()[:8] not in lasting(outcome)
    page = Pages(Review(open_bundle(outcome.bundle)), root="/", nonce="n").show("finding/0").html
    for text in (outcome.read("report.html"), page):
        assert "Arzt = Dr. &lt;Ida&gt; Quill" in text
    assert not STAND_IN.search(outcome.read("report.html"))
    for name in ("Quill", "dr. otto varnish"):
        refusal = review(outcome.bundle, on(found["id"], reason=f"Ask {name} why."), code=2)
        assert "quotes a value" in refusal

    again = clinic.audit("reversed", rows=range(120)[::-1])
    assert finding(again)["id"] == found["id"]
    assert finding(clinic.audit("other images", rows=range(124)))["concept"] != found["concept"]


@pytest.mark.parametrize("key", ["quote", "attributes"])
def test_a_declared_column_is_quoted(clinic, key):
    assert DOCTORS[0] in finding(clinic.audit("first", data={key: ["Arzt"]}))["concept"]


def test_a_misspelt_column_to_quote_is_refused(clinic):
    clinic.audit("first", data={"quote": ["Artzt"]}).assert_refused("data.quote", "'Arzt'")


def test_a_cut_is_a_value_too(clinic):
    outcome = clinic.audit("first", lambda n, doctor: 73100 + 900 * doctor + n % 13)
    (cut,) = open_bundle(outcome.bundle).private_values["Arzt"].values()
    assert cut in outcome.words
    assert "and over" in cut
    assert cut not in lasting(outcome)


def test_expected_takes_the_value(clinic):
    expected = {name: [f"Arzt = {DOCTORS[0]}"] for name in CLASSES}
    assert finding(clinic.audit("first", expected=expected))["expected"]


def test_a_decision_follows_its_value_and_no_other(clinic):
    first = clinic.audit("first")
    clinic.decide(first, "legitimate")
    renamed = ("Dr. Ada Other", DOCTORS[1])
    more = clinic.audit("more", rows=range(128)[::-1], previous="first")
    assert carried(more)
    assert "Quill" in more.words
    assert not carried(clinic.audit("renamed", renamed, previous="first"))
    assert not carried(clinic.audit("swapped", DOCTORS[::-1], previous="first"))
    assert (
        DOCTORS[0]
        in finding(quoted := clinic.audit("q", previous="first", data={"quote": ["Arzt"]}))[
            "concept"
        ]
    )
    assert carried(quoted)

    erase(first.bundle, clinic.key)
    assert carried(clinic.audit("same", rows=range(120)[::-1], previous="first"))
    assert not carried(clinic.audit("renamed", renamed, previous="first"))


def test_a_bias_whose_value_cannot_be_told_is_not_cleared(clinic):
    first = clinic.audit("first")
    clinic.decide(first, "bias")
    erase(first.bundle, clinic.key)
    keys = {"mended": True, "previous": "first"}
    same, more = clinic.audit("same", **keys), clinic.audit("more", rows=range(128), **keys)
    assert same.record["search"]["cleared_again"] == [finding(first)["id"]]
    assert not more.record["search"]["cleared_again"]
    assert finding(first)["id"] in more.rule("shortcuts")["findings"]


def test_no_undeclared_value_is_copied_from_an_earlier_record(clinic):
    expected = {"ant": [f"Arzt = {DOCTORS[1]} Junior"]}
    keys = {"analyses": ["shortcuts", "groups"], "expected": expected}
    first = clinic.audit("first", data={"attributes": ["Arzt"]}, **keys)
    clinic.decide(first, "bias", reason="Quill has the old camera.")
    erase(first.bundle, clinic.key)
    second = clinic.audit("second", previous="first")
    assert carried(second)
    for secret in ("Quill", "Varnish", finding(first)["id"]):
        assert secret not in lasting(second)


def test_data_quality_quotes_no_undeclared_value(project):
    tables = {"audit": [], "train": []}
    for n in range(160):
        label = int(n % 2 or n >= 130)
        project.picture(f"images/{n}.png", (RED, GREEN)[label])
        cells = ["山田花子" if n >= 130 else "ab"[n // 2 % 2]] * 3
        tables["audit" if n < 60 else "train"].append([f"images/{n}.png", CLASSES[label], *cells])
    header = ["path", "label", "患者", "camera", "Manufacturer"]
    data = {key: project.table(f"{key}.csv", [header, *rows]) for key, rows in tables.items()}
    outcome = project.run(model=colour_model(CLASSES), data=data, analyses=["data_quality"])
    assert len(outcome.record["data_quality"]["links"]) >= 3
    assert "山田花子" not in json.dumps(outcome.record, ensure_ascii=False) + lasting(outcome)
    assert "患者 = 山田花子" in outcome.words


@pytest.mark.parametrize(("missed", "status"), [(0, "inconclusive"), (40, "fail")])
def test_two_lone_people_are_covered_and_the_gap_is_still_judged(project, missed, status):
    rows = [("ant", RED, "day")] * 60 + [("ant", GREEN, "dusk"), ("ant", GREEN, "dawn")]
    rows += [("ant", GREEN if n < missed else RED, "night") for n in range(50)]
    policy = {"rules": [{"id": "gap", "check": "gap", "max": 0.2}], "require_all_classes": False}
    outcome = project.run(data=project.grouped(rows), policy=policy)
    (attribute,) = outcome.record["attributes"]
    assert [c["group"] for c in attribute["cells"] if c["recall"] is not None] == ["night"]
    assert [g["name"] for g in attribute["groups"] if g["accuracy"]["value"]] == ["night"]
    assert outcome.rule("gap")["status"] == status
    assert "are withheld" in outcome.words


@pytest.mark.parametrize("groups", [[], ["groups"]])
def test_no_finding_gives_away_a_group_that_is_tiny_in_one_class(clinic, groups):
    def cells(n, doctor):
        return "Dr. Third" if n == 119 or (n % 2 == 0 and n < 30) else DOCTORS[doctor]

    keys = {"data": {"attributes": ["Arzt"]}, "analyses": ["shortcuts", *groups]}
    outcome = clinic.audit("first", cells, **keys)
    on_bees = {
        f["concept"]: c
        for f in outcome.record["findings"]
        for c in f["comparisons"]
        if f["named_by"] == "metadata" and (f["class"] == "bee") == (c["among"] == "own")
    }
    lone = on_bees.pop("Arzt = Dr. Third")
    assert (lone["n_with"], lone["rate_with"], lone["rate_without"]) == (1, None, None)
    # Nor do another finding's sides add up to all the bees but that one.
    (other,) = on_bees.values()
    assert other["rate_with"] is not None
    assert other["n_with"] + other["n_without"] < 55
    assert len(outcome.rule("shortcuts")["findings"]) >= 2


@pytest.mark.parametrize(
    ("text", "column"),
    [
        ("A site must not matter, and no ruler either.", None),
        ("The hospital [private value 0123456789] differs.", None),
        ("Only Hospital staff saw it.", None),
        ("It is site A again.", "site"),
        ("Leeds has an old scanner.", "place"),
        ("これは山田花子さんです", "患者"),
        ("Patients of 50 and  over.", "age"),
    ],
)
def test_what_quotes_a_value(text, column):
    values = {"site": ["A"], "ruler": ["no"], "患者": ["山田花子"], "age": ["50 and over"]}
    values["place"] = ["Leeds Hospital", "Bath Hospital"]
    assert column_quoted(text, {k: dict(enumerate(v)) for k, v in values.items()}) == column
