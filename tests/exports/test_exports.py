import json
import shutil

import junitparser
import pytest
from cyclonedx.schema import SchemaVersion
from cyclonedx.validation.json import JsonStrictValidator
from hypothesis import given
from hypothesis import strategies as st
from jsonschema import Draft4Validator, FormatChecker
from markdown_it import MarkdownIt

from auditor.report.exports.markdown import escape, to_markdown
from auditor.report.render import render_html
from auditor.report.wording import DISCLAIMER
from tests.bundles import CAPTION, make_bundle
from tests.factories import (
    PASSING,
    PERFORMANCE_ONLY,
    make_attribute,
    make_finding,
    make_performance,
    make_policy,
    make_record,
)
from tests.needs import TOOLS, lacking
from tests.signoff.helpers import run

SARIF_SCHEMA = TOOLS / "share" / "sarif-2.1.0.json"
FORMATS = ("junit", "sarif", "cyclonedx", "markdown")
ODD = "<b>a|b</b> [x](y) ]]> & *é猫* \x07\n# {0}"
MIXED = make_policy(
    {"id": "passes", "check": "accuracy", "min": 0.75},
    {"id": "fails", "check": "accuracy", "min": 0.97},
    {"id": "open", "check": "shortcuts", "max_effect": 0.2},
    {"id": "unknown", "check": "regression", "max": 0.05},
)
CASES = {
    "mixed": {"policy": MIXED},
    "passing": PASSING,
    "bare": PERFORMANCE_ONLY | {"system": {"name": "Sorter"}},
    "holes": {
        "performance": make_performance(empty=["coffee"]),
        "attributes": [make_attribute(not_assessed="The groups look alike")],
    },
    "odd": {
        "class_names": (ODD, "coffee"),
        "system": {"name": ODD, "version": "v" * 2000, "purpose": ODD},
        "policy": make_policy({"id": ODD, "check": "recall", "class": ODD, "min": 0.99}),
    },
}
MARKDOWN = MarkdownIt("commonmark").enable(["table", "strikethrough"])


@pytest.fixture(scope="module")
def bundles(tmp_path_factory):
    return {n: make_bundle(tmp_path_factory.mktemp(n), **case) for n, case in CASES.items()}


def export(bundle, kind, *more, **options):
    return run("export", bundle.path, "--format", kind, *more, **options)


@pytest.mark.parametrize("case", CASES)
def test_sarif_fits_its_schema(bundles, case):
    if not SARIF_SCHEMA.is_file():
        lacking("the SARIF schema")
    schema = json.loads(SARIF_SCHEMA.read_bytes())
    validator = Draft4Validator(schema, format_checker=FormatChecker())
    log = json.loads(export(bundles[case], "sarif"))
    validator.validate(log)
    assert bool(log["runs"][0]["results"]) == (bundles[case].verdict != "pass")
    del log["runs"][0]["tool"]["driver"]["name"]
    assert not validator.is_valid(log)


def test_sarif_points_at_the_rules_in_the_repository(bundles, tmp_path):
    (tmp_path / ".git").mkdir()
    (spec := tmp_path / "my model" / "audit.yaml").parent.mkdir()
    text = (
        "version: 1\npolicy:\n  rules:\n    - {id: open}\n    - check: accuracy\n      id: fails\n"
    )
    spec.write_text(text, encoding="utf-8")
    results = json.loads(export(bundles["mixed"], "sarif", "--policy", spec))["runs"][0]["results"]
    places = [result["locations"][0]["physicalLocation"] for result in results]
    assert [(r["ruleId"], r["level"]) for r in results] == [
        ("fails", "error"),
        ("open", "warning"),
        ("unknown", "warning"),
    ]
    assert [place["region"]["startLine"] for place in places] == [6, 4, 2]
    assert {place["artifactLocation"]["uri"] for place in places} == {"my%20model/audit.yaml"}
    assert len({r["partialFingerprints"]["primaryLocationLineHash"] for r in results}) == 3


@pytest.mark.parametrize("case", CASES)
def test_cyclonedx_fits_its_schema(bundles, case):
    validator, text = JsonStrictValidator(SchemaVersion.V1_6), export(bundles[case], "cyclonedx")
    assert validator.validate_str(text) is None
    assert validator.validate_str(text.replace("lowerBound", "lowest")) is not None


def test_a_text_over_a_formats_limit_moves_whole_to_a_field_without_one(bundles, tmp_path):
    (model,) = json.loads(export(bundles["odd"], "cyclonedx"))["components"]
    assert "version" not in model
    assert model["properties"] == [{"name": "auditor:version", "value": "v" * 2000}]

    long = make_policy({"id": "long", "check": "recall", "class": "c" * 1100, "min": 0.5})
    bundle = make_bundle(tmp_path, policy=long)
    rule = json.loads(export(bundle, "sarif"))["runs"][0]["tool"]["driver"]["rules"][0]
    assert rule["fullDescription"]["text"].endswith("Its help text has it in full.")
    assert bundle.record.rules[0].demand in rule["help"]["text"]


def test_the_model_card_has_the_figures_but_no_tiny_group(bundles):
    record, text = bundles["mixed"].record, export(bundles["mixed"], "cyclonedx")
    (model,) = json.loads(text)["components"]
    metrics = model["modelCard"]["quantitativeAnalysis"]["performanceMetrics"]
    assert model["hashes"][0]["content"] == record.model.weights_digest
    low = float(metrics[0]["confidenceInterval"]["lowerBound"])
    assert low == pytest.approx(record.performance.accuracy.low, abs=1e-6)
    slices = {metric["slice"] for metric in metrics}
    assert {"class=cat, camera=phone", "class=cat, setting (model-labelled)=indoors"} < slices
    assert not [name for name in slices if "film" in name]


@pytest.mark.parametrize("case", CASES)
def test_junit_is_green_only_where_a_rule_passes(bundles, case):
    (suite,) = junitparser.JUnitXml.fromstring(export(bundles[case], "junit").encode())
    kinds = {"pass": [], "fail": [junitparser.Failure]}
    expected = [kinds.get(rule.status, [junitparser.Error]) for rule in bundles[case].record.rules]
    assert [[type(result) for result in test.result] for test in suite] == expected
    assert suite.failures + suite.errors == sum(map(len, expected))
    assert len({test.name for test in suite}) == suite.tests


def test_markdown_shows_names_as_text(bundles):
    html = MARKDOWN.render(export(bundles["odd"], "markdown"))
    assert "<td>&lt;b&gt;a|b&lt;/b&gt; [x](y) ]]&gt; &amp; *é猫* # {0}</td>\n<td>fail</td>" in html
    assert html.count("<h1>") == 1
    assert "Draft" in html
    assert "not legal advice" in html


@given(st.text("a1. \\`*_[]()<>|~&#;!-+=:\n", min_size=1, max_size=12).filter(str.strip))
def test_any_text_stays_text_in_a_list_and_a_table(text):
    for source in (f"- {escape(text)}", f"| {escape(text)} |\n| --- |"):
        (inline,) = (token for token in MARKDOWN.parse(source) if token.type == "inline")
        assert [(t.type, t.content) for t in inline.children] == [("text", " ".join(text.split()))]


def test_the_disclaimer_is_the_reports(bundles):
    assert DISCLAIMER in render_html(bundles["bare"])


def test_a_huge_audit_fits_a_job_summary():
    findings = [make_finding(f"{'猫' * 2000}{number}") for number in range(400)]
    text = to_markdown(make_record(findings=findings), {}, signed=False)
    assert len(text.encode()) < 2**20
    section = text.partition("## Open findings")[2].partition("\n## ")[0]
    shown = sum("猫" * 2000 in line for line in section.splitlines())
    assert 0 < shown < 30
    assert f"leaves out {400 - shown} more" in section
    assert "\N{HORIZONTAL ELLIPSIS}" not in text


@pytest.mark.parametrize("kind", FORMATS)
def test_no_export_uses_the_annex(tmp_path, kind):
    bundle = make_bundle(tmp_path / "bundle")
    text = export(bundle, kind)
    assert not [mark for mark in ("IMG_0", "broken_", CAPTION[:40], "base64") if mark in text]
    shutil.rmtree(bundle.path / "evidence")
    assert export(bundle, kind, "--out", tmp_path / "new" / "file") == ""
    assert (tmp_path / "new" / "file").read_text(encoding="utf-8") == text


def test_an_export_stays_out_of_the_bundle(bundles):
    inside = bundles["mixed"].path / "audit.json"
    assert "is a bundle" in export(bundles["mixed"], "junit", "--out", inside, code=2)
