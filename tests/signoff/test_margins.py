"""Giving and showing a waiver that also covers pull requests."""

import json

import pytest

from auditor.errors import InputError
from auditor.policy.waivable import why_no_margin
from auditor.record.bundle import open_bundle
from auditor.report.render import render_html
from auditor.report.signoff_block import SignOff
from auditor.signoff.decisions import read_decisions
from auditor.signoff.review.margins import as_typed, typed_margin
from tests.bundles import make_bundle
from tests.end_to_end.project import words_of
from tests.factories import make_performance, make_policy, make_record
from tests.signoff.helpers import ACCURACY, SHORTCUTS, days, gate, on, review, run, sign, waive
from tests.signoff.on_the_page import decide, press, says
from tests.signoff.reviewing import ask, serving
from tests.signoff.test_previous import next_version

POLICY = make_policy(
    ACCURACY | {"min": 0.99},
    SHORTCUTS,
    {"id": "no-worse", "check": "regression", "max": 0.05},
    {"id": "absent", "check": "forbidden", "concepts": ["untested"], "max_effect": 0.1},
)
COVERS = "covers pull requests whose figure is at most 3 points worse for every class and group"
NO_FINDING = "only a lack of images, never a finding"


@pytest.fixture
def failing(tmp_path):
    return make_bundle(tmp_path / "failing", policy=POLICY).path


def margins(bundle):
    return [made.margin for made in read_decisions(open_bundle(bundle))]


def test_a_margin_is_kept_and_shown_wherever_its_waiver_is(failing, reviewer):
    given = (waive("accuracy") | {"margin": "3%"}, waive("shortcuts") | {"margin": 0.025})
    said = review(failing, *given, waive("no-worse"), waive("absent"))
    assert margins(failing) == [0.03, 0.025, None, None]
    bundle = open_bundle(failing)
    report = words_of(render_html(bundle, signoff=SignOff(read_decisions(bundle))))
    assert report.count(COVERS) == 2, "under the rule, and among the decisions"
    assert "in each class and group, at most 3 points worse on" in report
    signing = sign(failing, reviewer)
    later = next_version(failing, policy=POLICY)
    exports = [run("export", later, "--format", kind) for kind in ("markdown", "junit")]
    for text in (said, signing, report, gate(failing, reviewer, code=0), *exports):
        assert COVERS in text
        assert text.count(NO_FINDING) == text.count("whose figure is at most 2.5 points") > 0


def test_a_decision_without_a_margin_is_written_without_the_key(failing):
    assert "pull request" not in review(failing, waive("accuracy"))
    (entry,) = json.loads((failing / "decisions.json").read_bytes())
    assert " ".join(entry) == "finding rule question decision reason until reviewer time"


def test_a_margin_that_could_never_count_saves_nothing(failing):
    refused = [
        *((waive("accuracy"), margin, "write 0.03 or 3%") for margin in (0, -0.1, 1, 3)),
        (waive("accuracy"), "nan", "is not a number"),
        (on("cat-grass", "accepted", until=days(9)), 0.03, "this is a finding"),
        ({"rule": "accuracy", "decision": "bias"}, 0.03, "Only a waiver"),
        ({"finding": "cat-grass", "name": "Lawn", "reason": None}, 0.03, "needs a `decision`"),
        (waive("no-worse"), 0.03, "is itself the limit"),
        (waive("max_skipped"), 0.03, "about the audit's data"),
        (waive("absent"), 0.03, "was not assessed"),
    ]
    for entry, margin, why in refused:
        said = review(failing, entry | {"margin": margin}, code=2)
        assert why in said
        assert "decisions.yaml, line" in said
    assert margins(failing) == []


def test_open_findings_do_not_hide_that_a_rule_is_not_assessed(tmp_path):
    performance = make_performance(empty=make_record().model.classes[-1:])
    bundle = make_bundle(tmp_path / "b", policy=make_policy(SHORTCUTS), performance=performance)
    assert bundle.record.rules[0].status == "inconclusive"
    assert "not assessed" in review(bundle.path, waive("shortcuts") | {"margin": 0.03}, code=2)


def test_the_checks_that_never_take_one():
    result = make_record().rules[0].model_copy(update={"status": "fail"})
    never = ["regression", "not_constant", "keywords", "max_skipped"]
    never += ["data.train", "data.decoding", "data.audit"]
    others = ["accuracy", "gap", "four_fifths", "forbidden", "shortcuts", "robustness"]
    assert [
        c for c in never + others if why_no_margin(result.model_copy(update={"check": c}))
    ] == never


def test_the_page_takes_points():
    read = {" 3 ": 0.03, "2,5": 0.025, "7 %": 0.07, "1 point": 0.01, ".5": 0.005, "": None}
    assert {text: typed_margin(text) for text in read} == read
    assert [as_typed(m) for m in (0.07, 0.1, 0.00125, None)] == ["7", "10", "0.125", ""]
    for text in ("0", "100", "-3", "three", "3-5", "nan"):
        with pytest.raises(InputError, match="such as 3"):
            typed_margin(text)


def test_the_page_offers_a_margin_only_where_it_can_count(failing):
    with serving(failing) as server:
        pages = [ask(server, page)[1] for page in (*(f"rule/{n}" for n in range(4)), "finding/0")]
    assert ['name="margin"' in html for html in pages] == [True, True, False, False, False]
    assert [NO_FINDING in html for html in pages[:2]] == [False, True]


def test_a_reviewer_gives_a_margin_on_the_page(page, failing):
    field = page.get_by_label("Margin for pull requests")
    with serving(failing) as server:
        page.goto(f"{server.url}rule/0")
        field.fill("a little")
        page.evaluate("keeping")
        page.reload()
        decide(page, "Do not accept")
        says(page, "Nothing was saved", "only a waiver has one")
        decide(page, "Waive", until=days(30))
        says(page, "“a little”, cannot be read")
        assert margins(failing) == []
        field.fill("3")
        press(page, "Waive")
        page.goto(f"{server.url}sign")
        says(page, COVERS)
        assert page.locator("#unsent").count() == 0
        page.goto(f"{server.url}rule/0")
        assert field.input_value() == "3"
        field.fill("")
        press(page, "Waive")
    assert margins(failing) == [0.03, None]
