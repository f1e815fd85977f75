"""Which changes of policy keep the earlier decisions on findings."""

import json
import os
import subprocess
from pathlib import Path

import pytest
import yaml

from auditor.policy.terms import changed_terms, changes_needing_review
from auditor.record.bundle import open_bundle
from auditor.signoff.previous import changes_since, load_previous
from auditor.spec.rules import Policy
from tests.bundles import make_bundle
from tests.factories import CLASSES, around, make_attribute, make_performance, make_policy
from tests.needs import tool
from tests.signoff.helpers import SETTLED, SHORTCUTS, review, run, sign
from tests.signoff.test_previous import next_version, spec_naming
from tests.signoff.test_review_once import run_trusting

EXAMPLE = Path(__file__).resolve().parents[2] / "examples/ci/github-pull-request.yml"
RULES = {
    "recall": {"check": "recall", "min": 0.7},
    "gap": {"check": "gap", "max": 0.25},
    "cues": {"check": "forbidden", "concepts": ["a", "b"], "max_effect": 0.1},
}
KEYS = {"roles": ["owner"], "max_skipped": 0.02, "require_all_classes": False}


def policy(keys=None, **edits):
    """An edit of None removes the rule."""
    rules = [
        {"id": id_} | RULES.get(id_, {}) | edits.get(id_, {})
        for id_ in RULES | edits
        if edits.get(id_, {}) is not None
    ]
    return Policy.model_validate(KEYS | (keys or {}) | {"rules": rules})


HARMLESS = [
    policy(new={"check": "not_constant"}),
    policy(recall={"min": 0.8, "reason": "Other words"}),
    policy(gap={"max": 0.2}),
    policy(cues={"max_effect": 0.05, "concepts": ["c", "b", "a"]}),
    policy({"roles": ["legal", "owner"], "max_skipped": 0, "require_all_classes": True}),
    policy({"name": "N", "author": "A", "date": "2026-01-02"}),
]
OTHERS = [
    policy(gap=None),
    policy(gap=None, renamed=RULES["gap"]),
    policy(recall={"min": 0.6}),
    policy(recall={"min": 0.9, "check": "specificity"}),
    policy(recall={"min": 0.9, "class": "cat"}),
    policy(recall={"over": "mean"}),
    policy(gap={"max": 0.3}),
    policy(gap={"if_declared": True}),
    policy(gap={"evidence": "model-labelled"}),
    policy(cues={"max_effect": 0.2}),
    policy(cues={"concepts": ["a", "c", "d"]}),
    policy({"roles": ["legal", "ci"]}),
    policy({"max_skipped": 0.03}, new={"check": "not_constant"}),
]


@pytest.fixture
def changed(signed, tmp_path):
    record = open_bundle(signed).record
    previous = load_previous(spec_naming(tmp_path, "signed"))

    def changed(was, now):
        earlier = previous.model_copy(update={"policy": was})
        return record.model_copy(update={"policy": now, "previous": earlier})

    return changed


def test_only_a_known_tightening_needs_no_review_and_the_reviewer_sees_all(changed):
    for now in (*HARMLESS, *OTHERS):
        record = changed(policy(), now)
        assert bool(changes_needing_review(record)) == (now in OTHERS), changed_terms(record)
        assert changes_since(record) == changed_terms(record) != []
    assert changes_needing_review(changed(policy({"require_all_classes": True}), policy()))


def test_the_order_of_rules_is_no_change(changed):
    reordered = policy().model_copy(update={"rules": policy().rules[::-1]})
    assert changed_terms(changed(policy(), reordered)) == []


def test_the_pull_request_example_agrees(changed, tmp_path):
    steps = yaml.safe_load(EXAMPLE.read_bytes())["jobs"]["audit"]["steps"]
    script = next(step["run"] for step in steps if "jq" in step.get("run", ""))
    tool("jq")
    (tmp_path / "bundle").mkdir()
    for now in (*HARMLESS, *OTHERS):
        record = changed(policy(), now)
        (tmp_path / "bundle/audit.json").write_text(record.model_dump_json(), encoding="utf-8")
        pinned = os.environ | {"AUDITOR_PREVIOUS": record.previous.record_digest}
        done = subprocess.run(["bash", "-ec", script], cwd=tmp_path, env=pinned, check=False)
        assert done.returncode == (3 if now in OTHERS else 0), changed_terms(record)


@pytest.mark.parametrize(("role", "needs_review"), [("ci", True), ("compliance", False)])
def test_a_further_role_cannot_make_an_older_decision_count(
    tmp_path, reviewer, owner, role, needs_review
):
    one, two = (make_policy(SHORTCUTS, roles=r) for r in (["compliance"], ["compliance", "ci"]))
    first = make_bundle(tmp_path / "first", policy=one).path
    review(first, *SETTLED)
    sign(first, owner, role)
    sign(second := next_version(first, policy=one), reviewer)
    third = open_bundle(next_version(second, policy=two)).record
    assert bool(changes_needing_review(third)) == needs_review


def test_an_export_does_not_call_a_tightened_policy_unsettled(signed):
    content = json.loads(make_policy().model_dump_json())
    content["rules"].append({"id": "new", "check": "not_constant"})
    summary = run("export", next_version(signed, policy=content), "--format", "markdown")
    assert "nothing is settled" not in summary
    assert "An automatic check counts those decisions" in summary


def trials(*changes):
    figures = {"recall_before": 1, "recall_after": 1, "fall": around(0.04), "changed": around(0.04)}
    figures |= {"n": 400, "units": 400, "altered": 400, "at_least": 0, "groups": []}
    each = [
        {"change": name, "way": "", "strength": 1, "done": "changed", "standard": True} | figures
        for name in changes
    ]
    return [{"class": c, "available": 400, "trials": each, "too_small": []} for c in CLASSES]


def test_a_run_is_held_for_what_it_no_longer_measures(tmp_path, reviewer):
    robust = {"id": "robust", "check": "robustness", "max": 0.1}
    gap = {"id": "gap", "evidence": "model-labelled"} | RULES["gap"]
    groups = dict.fromkeys(("day", "dusk", "night"), (200, 0.9))
    same = {
        "policy": make_policy(robust, gap, require_all_classes=False),
        "robustness": trials("blur", "glare"),
        "attributes": [make_attribute(groups=groups, source="model-labelled")],
        "findings": [],
    }
    sign(first := make_bundle(tmp_path / "first", **same).path, reviewer)
    run_trusting(first, reviewer, code=0, **same | {"robustness": trials("blur", "glare", "fog")})
    narrower = make_policy(robust | {"changes": ["blur"]}, gap, require_all_classes=False)
    for edits, said in (
        ({"robustness": trials("blur")}, "“glare” at strength 1"),
        ({"robustness": trials("blur"), "policy": narrower}, "“glare” at strength 1"),
        ({"attributes": [make_attribute(source="model-labelled")]}, "the group “dusk”"),
        ({"performance": make_performance(empty=["cat"])}, "no longer covers “cat”"),
    ):
        assert said in run_trusting(first, reviewer, code=3, **same | edits)
