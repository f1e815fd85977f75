"""What must hold for every whole audit, however its inputs are written down."""

import itertools
import json
import re
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import HealthCheck, Phase, example, given, settings
from hypothesis import strategies as st

from auditor.record.bundle import ANNEX
from auditor.report import pdf
from tests.end_to_end.project import Project, words_of
from tests.end_to_end.worlds import AUDIT, World, save, worlds
from tests.signoff.helpers import on, review, run, sign


def examples(count):
    """Each example is a few whole audits, so there are few, and none is shrunk."""
    return settings(
        max_examples=count,
        phases=[Phase.explicit, Phase.generate],
        suppress_health_check=[HealthCheck.function_scoped_fixture],
    )


@pytest.fixture
def new_project(project, stand_ins, monkeypatch):
    """Gives each example a folder. A PDF holds the HTML that it would be made from."""
    monkeypatch.setattr(pdf, "to_pdf", lambda page, *_, **__: page.encode())
    monkeypatch.setattr("auditor.signoff.sign.sign_pdf", lambda content, *_, **__: content)
    numbers = itertools.count()

    def make():
        folder = project.folder / str(next(numbers))
        folder.mkdir()
        return Project(folder)

    return make


def statuses(outcome):
    record = outcome.record
    rules = {rule["id"]: rule["status"] for rule in record["rules"]}
    return rules, sorted(finding["status"] for finding in record["findings"])


def shuffled(items, rng):
    return [items[n] for n in rng.permutation(len(items))]


def with_columns_shuffled(rows, rng):
    order = shuffled(list(rows[0]), rng)
    return [{name: row[name] for name in order} for row in rows]


@examples(2)
@example(World(), 0)
@given(worlds, st.integers(0, 99))
def test_order_and_names_change_no_status(new_project, world, seed):
    project, tables, rng = new_project(), world.tables(), np.random.default_rng(seed)
    save(project, tables)
    first = project.run(**world.spec())

    tables = {k: with_columns_shuffled(shuffled(rows, rng), rng) for k, rows in tables.items()}
    names = rng.permutation(1000)
    save(project, tables, lambda n: f"scans/{names[n] % 3}/img_{names[n]}.png")
    again = project.run("again", **world.spec())
    assert statuses(again) == statuses(first)
    # A figure that moved would change a status under some other limit.
    for rule, other in zip(first.record["rules"], again.record["rules"], strict=True):
        for end in ("value", "low", "high"):
            assert other[end] == pytest.approx(rule[end]), rule["id"]

    classes = first.record["model"]["classes"]
    turned = project.run("turned", **world.spec(classes[1:] + classes[:1]))
    assert statuses(turned) == statuses(first)


def lose(tables, column, how, rng):
    """Take a column, or some of its cells, out of the audit's table."""
    rows, scores = tables["audit.csv"], tables["scores.csv"]
    if how == "column":
        return tables | {"audit.csv": [{k: r[k] for k in r if k != column} for r in rows]}
    sureness = [
        min(abs(s[k] - (k not in r["label"])) for k in s if k != "path")
        for r, s in zip(rows, scores, strict=False)
    ]
    worst_first = np.argsort(sureness)
    gone = {
        "every cell": range(AUDIT),
        "a few mistakes": worst_first[:3],
        "many mistakes": worst_first[:40],
        "one value": [n for n, row in enumerate(rows) if row[column] == rows[-1][column]],
        "any third": rng.permutation(AUDIT)[: AUDIT // 3],
    }[how]
    return tables | {
        "audit.csv": [r | {column: ""} if n in gone else r for n, r in enumerate(rows)]
    }


LOSSES = ("column", "every cell", "a few mistakes", "many mistakes", "one value", "any third")


def assert_nothing_new_passes(before, after):
    if after.code != 2:
        passed = {rule["id"] for rule in after.record["rules"] if rule["status"] == "pass"}
        assert passed <= {r["id"] for r in before.record["rules"] if r["status"] == "pass"}
    assert after.code != 0 or before.code == 0


@examples(5)
@example(World(shortcut=0, site_gap=1.5), "site", "many mistakes")
@example(World(shortcut=0, site_gap=1.5), "label", "many mistakes")
@given(worlds, st.sampled_from(["site", "patient", "label"]), st.sampled_from(LOSSES))
def test_losing_what_the_spec_names_passes_no_rule(new_project, world, column, how):
    project, tables = new_project(), world.tables()
    keys = world.spec() | {"analyses": ["groups"]}
    save(project, tables)
    before = project.run(**keys)
    save(project, lose(tables, column, how, np.random.default_rng(world.seed)))
    assert_nothing_new_passes(before, project.run("after", **keys))


@examples(2)
@example(World(), "ignored", True)
@example(World(), "column", False)
@given(worlds, st.sampled_from(["ignored", "column", "every cell", "one value"]), st.booleans())
def test_losing_an_earlier_findings_column_passes_nothing(new_project, world, how, is_a_bias):
    world = replace(world, shortcut=6, site_gap=0, follow_ups=60)
    project, tables, keys = new_project(), world.tables(), world.spec()
    keys["policy"] = {"rules": [{"id": "shortcuts", "check": "shortcuts", "max_effect": 0.9}]}
    save(project, tables)
    signed, key = project.run("signed", **keys), project.folder / "reviewer"
    about = [f["id"] for f in signed.record["findings"] if "metadata" in f["sources"]]
    assert about
    if is_a_bias:
        review(signed.bundle, *(on(finding, "bias") for finding in about))
    run("keygen", "--name", "Example Reviewer", "--out", key, "--no-passphrase")
    sign(signed.bundle, key)

    def gated(out):
        spec, out = project.spec(**keys, previous="signed"), project.folder / out
        return project.command("run", spec, "--out", out, "--trust", f"{key}.pub", bundle=out)

    before = gated("before")
    assert before.code in (1, 3)
    if how == "ignored":
        keys["data"]["ignore"] = ["machine"]
    else:
        save(project, lose(tables, "machine", how, np.random.default_rng(0)))
    assert_nothing_new_passes(before, gated("after"))


# No word of the report has these letters in a row, so a match is a leak.
secrets = st.tuples(*(st.text("qzxjŽ山Я", min_size=6, max_size=9) for _ in "ab")).filter(
    lambda pair: pair[0].casefold() != pair[1].casefold()
)


@examples(2)
@example(World(), ("Dr. Qzxj Musterfrau", "Dr. Jxzq Mustermann"), "Arzt")
@given(worlds, secrets, st.sampled_from(["ward", "pt_name", "患者氏名", "passport_no"]))
def test_no_text_of_an_undeclared_column_is_kept_for_good(new_project, world, values, column):
    project, world = new_project(), replace(world, machines=values, shortcut=6)
    tables = {
        name: [{column if k == "machine" else k: cell for k, cell in row.items()} for row in rows]
        for name, rows in world.tables().items()
    }
    save(project, tables)
    outcome = project.run(**world.spec())
    assert any(column in finding["concept"] for finding in outcome.record["findings"])
    assert any(value in outcome.words for value in values), "a reviewer must see the value"

    kept = [file for file in outcome.bundle.iterdir() if file.name not in ANNEX]
    assert {"audit.json", "record.pdf", "run.log", "audit.yaml"} <= {file.name for file in kept}
    texts = [file.read_text(encoding="utf-8") for file in kept if file.is_file()]
    texts += [json.dumps(outcome.record, ensure_ascii=False), words_of(outcome.read("record.pdf"))]
    words = {word for value in values for word in re.findall(r"\w{4,}", value.casefold())}
    assert not {word for word in words for text in texts if word in text.casefold()}
