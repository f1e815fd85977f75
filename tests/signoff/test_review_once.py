"""What carries over to the next audit, what `run --trust` makes of it, and reviewers' names."""

import json
import os
import subprocess
from pathlib import Path
from unittest import mock

import pytest
import yaml

from auditor.record.base import Estimate
from auditor.record.bundle import open_bundle
from auditor.record.digests import digest_file
from auditor.report.render import render_html
from auditor.signoff.previous import load_previous
from tests.bundles import make_bundle
from tests.end_to_end.project import words_of
from tests.factories import make_finding, make_policy, make_record
from tests.needs import tool
from tests.signoff.helpers import (
    SETTLED,
    SHORTCUTS,
    clock_at,
    days,
    erase,
    gate,
    on,
    review,
    run,
    sign,
    trust_list,
    trusting,
)
from tests.signoff.test_previous import CLEARED, asked, next_version, spec_naming

EXPORTS = ("markdown", "junit", "sarif", "cyclonedx")
IGNORING = make_record().data.model_copy(update={"ignore": ["view"]})
CHANGES = {
    "policy": make_policy(SHORTCUTS),
    "expected": {"cat": ["whiskers", "fur"]},
    "data": IGNORING,
}


def unnamed(effect=0.42, status="confirmed", **keys):
    pattern = {"source": "patterns", "key": "scorer", "direction": "AQID"}
    keys = {"id": "F-1", "pattern": pattern} | keys
    return make_finding("unnamed pattern 1", "cat", status, effect, **keys)


def approved(folder, key, *decisions, **overrides):
    bundle = make_bundle(folder / "first", **overrides).path
    review(bundle, *decisions)
    sign(bundle, key)
    return bundle


def run_trusting(earlier, *keys, code, **overrides):
    """`auditor run --trust`, with a made-up record in place of the measurements."""

    def audit(spec, out, **_):
        return make_bundle(out, previous=load_previous(spec), **overrides)

    spec_naming(earlier.parent, earlier.name)
    arguments = (earlier.with_name("audit.yaml"), "--out", earlier.with_name("next"))
    with (
        mock.patch("auditor.tasks.early_checks.check_without_model"),
        mock.patch("auditor.engine.run_audit", audit),
    ):
        return run("run", *arguments, *trusting(*keys), code=code)


def with_interval(value, high):
    return unnamed().model_copy(update={"effect": Estimate(value=value, low=0.0, high=high)})


@pytest.mark.parametrize(
    ("before", "now", "why"),
    [
        (unnamed(), unnamed(0.57), None),
        (unnamed(), unnamed(0.58), "its effect has grown from 42.0 to 58.0 points"),
        (unnamed(), with_interval(0.56, 0.66), None),
        (unnamed(), with_interval(0.42, 0.74), "the top of its interval has grown"),
        (unnamed(0.2, "inconclusive"), unnamed(0.33), None),
        (unnamed(None, "inconclusive"), unnamed(None, "inconclusive"), None),
        (unnamed(None, "inconclusive"), unnamed(0.3), "the reviewer saw no figure"),
        (unnamed(), unnamed(None, "inconclusive"), "no longer be measured"),
        (unnamed(), unnamed(other_classes=["coffee"]), "linked to the answer “coffee” too"),
        (unnamed(withheld=True), unnamed(withheld=True), None),
        (unnamed(pattern=None), unnamed(), "no stored pattern"),
    ],
)
def test_a_legitimate_feature_holds_again_only_if_it_grew(tmp_path, reviewer, before, now, why):
    first = approved(tmp_path, reviewer, on("F-1"), findings=[before])
    erase(first, reviewer)
    said = run_trusting(first, reviewer, findings=[now], code=3 if why else 0)
    assert (why or "carried over: F-1") in said
    assert asked(tmp_path / "next") == (["F-1"] if why else [])


@pytest.mark.parametrize(("effect", "code"), [(0.47, 0), (0.48, 3)])
def test_an_accepted_risk_may_grow_by_five_points(tmp_path, reviewer, effect, code):
    first = approved(tmp_path, reviewer, on("F-1", "accepted", until=days(9)), findings=[unnamed()])
    run_trusting(first, reviewer, findings=[unnamed(effect)], code=code)
    with clock_at(days(10)):
        run_trusting(first, reviewer, findings=[unnamed()], code=1)


def test_a_finding_that_comes_back_is_held_to_what_the_reviewer_saw(tmp_path, reviewer):
    first = approved(tmp_path, reviewer, on("F-1", name="Tilted"), findings=[unnamed()])
    sign(second := next_version(first, findings=[unnamed(0.52)]), reviewer)
    sign(third := next_version(second, findings=[]), reviewer)
    run_trusting(third, reviewer, findings=[unnamed(0.55)], code=0)
    said = run_trusting(third, reviewer, findings=[unnamed(0.62)], code=3)
    assert "decide again: F-1" in said
    assert "“Tilted”, named by Example Reviewer" in said


@pytest.mark.parametrize(
    ("before", "now", "code"),
    [
        (make_finding(), make_finding(effect=0.47), 0),
        (make_finding(), make_finding(effect=0.48), 3),
        (make_finding(status="inconclusive"), make_finding(), 3),
    ],
)
def test_a_record_from_before_the_allowance_keeps_five_points(
    tmp_path, reviewer, before, now, code
):
    first = approved(tmp_path, reviewer, on("cat-grass"), findings=[before])
    file = next_version(first, findings=[now]) / "audit.json"
    content = json.loads(file.read_bytes())
    for key in ("growth", "names", "ignore"):
        del content["previous"][key]
    file.write_text(json.dumps(content), encoding="utf-8")
    sign(file.parent, reviewer)
    gate(file.parent, reviewer, code=code)


def test_a_green_run_releases_nothing_and_nothing_contradicts_it(signed, reviewer, tmp_path):
    run_trusting(signed, code=3)
    said = run_trusting(signed, reviewer, code=0)
    assert "Verdict: pass (under the earlier review; before any decision: undecided)" in said
    bundle = open_bundle(tmp_path / "next")
    assert bundle.verdict == "undecided"
    gate(bundle.path, code=3)
    gate(bundle.path, reviewer, code=4)
    texts = [run("export", bundle.path, "--format", kind) for kind in EXPORTS]
    for text in (*texts, words_of(render_html(bundle))):
        assert "With them, the rule on what the model relies on passes." in text
        assert "Needs a decision" not in text
    assert not [text for text in texts if "must decide whether each open" in text]


def test_a_new_finding_holds_the_run(signed, reviewer):
    said = run_trusting(signed, reviewer, findings=[make_finding(), unnamed()], code=3)
    assert "carried over: cat-grass" in said
    assert "new: F-1" in said


@pytest.mark.parametrize("key", CHANGES)
def test_changed_terms_carry_nothing_but_a_bias(signed, reviewer, tmp_path, key):
    change = {key: CHANGES[key]}
    assert "not counted: cat-grass" in run_trusting(signed, reviewer, **change, code=3)
    assert "nothing is settled" in run("export", tmp_path / "next", "--format", "markdown")
    first = approved(tmp_path, reviewer, on("cat-whiskers", "bias"))
    run_trusting(first, reviewer, **change, code=1)


def test_a_bias_counts_whoever_signed_it(tmp_path, reviewer, stranger):
    first = approved(tmp_path, stranger, on("cat-whiskers", "bias"))
    expected = [make_finding("whiskers", expected=True)]
    run_trusting(first, findings=expected, code=1)
    run_trusting(first, reviewer, findings=expected, code=1)


def test_the_earlier_audit_must_be_approved_as_the_gate_demands(
    tmp_path, reviewer, owner, stranger
):
    policy = {"policy": make_policy(SHORTCUTS, roles=["compliance", "owner"])}
    first = approved(tmp_path, reviewer, *SETTLED, **policy)

    def held(why, *keys):
        said = run_trusting(first, *keys, **policy, code=3)
        assert why in said.splitlines()[0]

    held("no trusted approval as owner", reviewer, owner)
    sign(first, owner, "owner")
    run_trusting(first, reviewer, owner, **policy, code=0)
    held("no trusted signature", stranger)
    held("as owner", trust_list(tmp_path, (reviewer, {}), (owner, {"roles": ["ci"]})))
    with clock_at(days(2)):
        held("as owner", trust_list(tmp_path, (reviewer, {}), (owner, {"until": days(1)})))
    erase(first, stranger)
    held("no trusted erasure", reviewer, owner)


def test_a_rejection_by_any_key_carries_nothing(signed, reviewer, stranger):
    sign(signed, stranger, "owner", "reject")
    assert "rejected" in run_trusting(signed, reviewer, code=3)
    run_trusting(signed, reviewer, findings=CLEARED, code=0)


def test_a_strangers_decision_is_not_laundered(draft, reviewer, stranger):
    review(draft, *SETTLED)
    sign(draft, stranger)
    sign(second := next_version(draft), reviewer)
    assert "no trusted key approved it" in run_trusting(second, reviewer, code=3)
    run_trusting(second, reviewer, stranger, code=0)


def test_a_regression_rule_needs_an_approved_audit_to_beat(signed, reviewer, stranger):
    policy = make_policy({"id": "no-worse", "check": "regression", "max": 0.05})
    run_trusting(signed, reviewer, policy=policy, findings=CLEARED, code=0)
    said = run_trusting(signed, stranger, policy=policy, findings=CLEARED, code=3)
    assert "not counted: the pass of no-worse" in said


def test_a_bad_key_stops_the_run_before_the_audit(signed, reviewer, tmp_path):
    (tmp_path / "bad.pub").write_text("not a key", encoding="utf-8")
    for key in (tmp_path / "bad.pub", tmp_path / "absent.pub", reviewer.with_suffix(".key")):
        assert key.name in run_trusting(signed, key, code=2)
    assert not (tmp_path / "next").exists()


def test_a_name_is_shown_as_the_reviewers_and_changes_no_rule(draft, reviewer):
    def name(text):
        review(draft, {"finding": "cat-grass", "name": text, "reason": None})

    name("lawn")
    name("whiskers")
    assert asked(draft) == ["cat-grass", "coffee-table"]
    sign(draft, reviewer)
    gate(draft, reviewer, code=3)
    for bundle in (draft, next_version(draft)):
        texts = [run("export", bundle, "--format", kind) for kind in EXPORTS]
        for text in (*texts, words_of(render_html(open_bundle(bundle)))):
            assert "“whiskers”, named by Example Reviewer" in text
            assert "“lawn”, named" not in text


def test_a_name_stays_text_and_can_be_taken_back(draft):
    review(draft, on("cat-grass", name="<b>x</b>\n| [a](b)"))
    assert "&lt;b&gt;x&lt;/b&gt; | [a](b)" in render_html(open_bundle(draft))
    assert r"\<b\>x\</b\> \| \[a\](b)" in run("export", draft, "--format", "markdown")
    review(draft, on("cat-grass", name=""))
    assert "named by" not in render_html(open_bundle(draft))


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        (on("cat-grass", name="like IMG_0041.jpg"), "names the image"),
        (on("cat-grass", name="x" * 81), "80 characters"),
        ({"rule": "accuracy", "decision": "bias", "name": "x"}, "Only a finding"),
        ({"finding": "cat-grass", "name": "x"}, "needs a `decision`"),
        ({"finding": "cat-grass", "reason": None}, "needs a `decision`"),
        ({"finding": "nope", "name": "x", "reason": None}, "no finding 'nope'"),
        (on("cat-grass", reason=None), "Give a reason"),
    ],
)
def test_a_bad_entry_saves_nothing(draft, entry, message):
    assert message in review(draft, on("coffee-table", name="fine"), entry, code=2)
    assert (draft / "decisions.json").read_bytes() == b"[]\n"


def test_a_review_from_a_file_shows_what_the_engineer_excused(draft):
    assert "expected: the spec lets “cat” rely on whiskers" in review(draft, *SETTLED)


def test_the_pull_request_example_holds_to_what_was_reviewed(signed, tmp_path):
    example = Path(__file__).resolve().parents[2] / "examples/ci/github-pull-request.yml"
    steps = yaml.safe_load(example.read_bytes())["jobs"]["audit"]["steps"]
    script = next(step["run"] for step in steps if "jq" in step.get("run", ""))
    tool("jq")
    previous = load_previous(spec_naming(tmp_path, "signed"))
    pinned = os.environ | {"AUDITOR_PREVIOUS": digest_file(signed / "audit.json")}

    def code(**overrides):
        make_bundle(tmp_path / "bundle", **{"previous": previous} | overrides)
        command = ["bash", "-eo", "pipefail", "-c", script]
        return subprocess.run(command, cwd=tmp_path, env=pinned, check=False).returncode

    assert code() == 0
    other = previous.model_copy(update={"record_digest": "0" * 64})
    edits = [*CHANGES.items(), ("previous", None), ("previous", other), ("system", {"name": "B"})]
    assert [code(**{key: value}) for key, value in edits] == [3] * len(edits)
