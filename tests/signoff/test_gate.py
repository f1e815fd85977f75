"""Each test is a way in which the gate could go green wrongly, or must go green."""

import json
import re

import pytest

from auditor.policy.evaluate import CHECKS
from auditor.record.weights import weights_digest
from tests.bundles import make_bundle
from tests.factories import FAILING, PASSING, make_policy, make_record, make_search
from tests.signoff.helpers import (
    ACCURACY,
    SETTLED,
    TODAY,
    clock_at,
    days,
    gate,
    on,
    review,
    run,
    sign,
    trust_list,
    verify,
    waive,
)


@pytest.fixture
def failing(tmp_path):
    return make_bundle(tmp_path / "failing", **FAILING).path


@pytest.fixture
def two_roles(tmp_path):
    policy = make_policy(ACCURACY, roles=["Compliance", "owner"])
    return make_bundle(tmp_path / "two", policy=policy).path


def edit_record(bundle, change):
    record = json.loads((bundle / "audit.json").read_bytes())
    change(record)
    (bundle / "audit.json").write_text(json.dumps(record), encoding="utf-8")


@pytest.mark.parametrize(("overrides", "code"), [(PASSING, 0), (FAILING, 1), ({}, 3)])
def test_without_trust_it_exits_with_the_verdict(tmp_path, overrides, code):
    gate(make_bundle(tmp_path / "b", **overrides).path, code=code)


def test_an_edited_verdict_is_worked_out_again(failing, reviewer):
    def all_pass(record):
        record["verdict"] = "pass"
        for rule in record["rules"]:
            rule["status"] = "pass"

    edit_record(failing, all_pass)
    assert "The record says pass" in gate(failing, code=1)
    sign(failing, reviewer)
    gate(failing, reviewer, code=1)


def test_a_recorded_failure_outlives_a_loosened_policy(failing):
    edit_record(failing, lambda record: record["policy"]["rules"][0].update(min=0.1))
    gate(failing, code=1)
    edit_record(failing, lambda record: record["policy"]["rules"][0].update(id="another"))
    gate(failing, code=1)


def test_decisions_count_only_under_a_trusted_signature(draft, reviewer, stranger, weights):
    review(draft, *SETTLED)
    gate(draft, code=3)
    assert "unsigned draft" in gate(draft, reviewer, code=4)
    sign(draft, stranger)
    gate(draft, code=3)
    assert "no trusted signature" in gate(draft, reviewer, code=4)
    sign(draft, reviewer)
    gate(draft, code=3)
    gate(draft, reviewer, code=0, more=["--model", weights])


def test_a_passing_record_still_needs_its_signature(tmp_path, reviewer):
    gate(make_bundle(tmp_path / "b", **PASSING).path, reviewer, code=4)


def test_decisions_slipped_in_under_a_second_signature(draft, signed, reviewer, stranger):
    sign(draft, reviewer)
    assert "inconclusive: shortcuts" in gate(draft, reviewer, code=3)
    (draft / "decisions.json").write_bytes((signed / "decisions.json").read_bytes())
    assert "changed: decisions.json" in gate(draft, reviewer, code=4)
    sign(draft, stranger, code=4)


def test_approval_alone_does_not_lift_a_failure(failing, reviewer):
    assert "the gate stays shut" in sign(failing, reviewer)
    gate(failing, reviewer, code=1)


def test_one_open_finding_holds(draft, reviewer):
    review(draft, on("cat-grass"))
    sign(draft, reviewer)
    gate(draft, reviewer, code=3)


@pytest.mark.parametrize("finding", ["cat-grass", "cat-whiskers", "coffee-blur"])
def test_the_latest_decision_stands_and_a_bias_fails(draft, reviewer, finding):
    review(draft, *SETTLED)
    review(draft, on(finding, "bias"))
    sign(draft, reviewer)
    gate(draft, reviewer, code=1)


def test_decisions_do_not_make_up_for_too_few_images(tmp_path, reviewer):
    bundle = make_bundle(tmp_path / "b", search=make_search(smallest_detectable_effect=0.5)).path
    review(bundle, *SETTLED)
    sign(bundle, reviewer)
    gate(bundle, reviewer, code=3)


def test_a_waiver_stands_beside_the_failure_until_its_last_day(failing, reviewer):
    before = (failing / "audit.json").read_bytes()
    review(failing, waive("accuracy", days(30)))
    sign(failing, reviewer)
    output = gate(failing, reviewer, code=0)
    assert "fail: accuracy" in output
    assert f"Waived until {days(30)}" in output
    gate(failing, reviewer, code=0, more=["--as-of", days(30)])
    assert "ran out" in gate(failing, reviewer, code=1, more=["--as-of", days(31)])
    with clock_at(days(31)):
        gate(failing, reviewer, code=1)
    gate(failing, code=1)
    assert (failing / "audit.json").read_bytes() == before


def test_an_accepted_finding_runs_out_too(draft, reviewer):
    review(draft, on("cat-grass", "accepted", until=days(5)), on("coffee-table"))
    sign(draft, reviewer)
    gate(draft, reviewer, code=0)
    gate(draft, reviewer, code=1, more=["--as-of", days(6)])


def test_a_waiver_covers_its_own_rule_only(tmp_path, reviewer):
    policy = make_policy(ACCURACY | {"min": 0.97}, {"id": "recall", "check": "recall", "min": 0.97})
    bundle = make_bundle(tmp_path / "b", policy=policy).path
    review(bundle, waive("accuracy"))
    sign(bundle, reviewer)
    gate(bundle, reviewer, code=1)


def test_a_waiver_can_be_withdrawn(draft, reviewer):
    review(draft, waive("shortcuts"))
    review(draft, {"rule": "shortcuts", "decision": "bias"})
    sign(draft, reviewer)
    gate(draft, reviewer, code=1)


@pytest.mark.parametrize(("step", "code"), [(1, 1), (-1, 0)])
def test_a_waiver_covers_only_a_bias_that_was_known(draft, reviewer, step, code):
    review(draft, *[waive("shortcuts"), on("cat-grass", "bias")][::step])
    sign(draft, reviewer)
    gate(draft, reviewer, code=code)


def test_a_waiver_with_no_end_date_cannot_be_signed(failing, reviewer):
    review(failing, waive("accuracy"))
    file = failing / "decisions.json"
    file.write_bytes(file.read_bytes().replace(f'"{days(30)}"'.encode(), b"null"))
    assert "end date" in sign(failing, reviewer, code=2)


def test_a_waiver_cannot_be_revived_by_a_date_before_the_signature(failing, reviewer):
    assert "already run out" in review(failing, waive("accuracy", days(-10)))
    sign(failing, reviewer)
    gate(failing, reviewer, code=1)
    assert "as of" in gate(failing, reviewer, code=4, more=["--as-of", days(-20)])


def test_anyones_rejection_outweighs_approvals(signed, reviewer, owner, stranger):
    gate(signed, reviewer, owner, code=0)
    sign(signed, stranger, "bystander", "reject")
    assert "'Example Stranger', rejected this audit" in gate(signed, reviewer, owner, code=1)
    gate(signed, reviewer, code=1, more=["--as-of", days(-1)])
    assert "rejected as bystander" in gate(signed, reviewer, stranger, code=1)
    gate(signed, stranger, code=1)
    verify(signed, stranger)
    listed = trust_list(signed.parent, (reviewer, {}), (stranger, {"roles": ["legal"]}))
    gate(signed, listed, code=1)


def test_an_approval_can_be_taken_back_but_not_a_rejection(signed, reviewer):
    sign(signed, reviewer, decision="reject")
    gate(signed, reviewer, code=1)
    assert "final" in sign(signed, reviewer, "another role", code=2)


def test_a_rejection_cannot_be_dropped_from_under_a_later_approval(draft, reviewer, owner):
    review(draft, *SETTLED)
    sign(draft, reviewer, decision="reject")
    sign(draft, owner, "owner")
    for file in (draft / "signatures").glob("01-*"):
        file.unlink()
    assert "missing: signatures/01-compliance" in gate(draft, reviewer, owner, code=4)


def test_every_demanded_role_must_approve(two_roles, reviewer, owner, stranger):
    sign(two_roles, reviewer, " COMPLIANCE ")
    assert "no trusted approval as owner" in gate(two_roles, reviewer, owner, code=3)
    sign(two_roles, stranger, "owner")
    gate(two_roles, reviewer, owner, code=3)
    sign(two_roles, owner, "owner")
    gate(two_roles, reviewer, owner, code=0)
    gate(two_roles, owner, code=3)


def test_a_failure_comes_before_a_missing_role(tmp_path, reviewer):
    policy = make_policy(ACCURACY | {"min": 0.97}, roles=["owner"])
    bundle = make_bundle(tmp_path / "b", policy=policy).path
    assert "fills none" in sign(bundle, reviewer)
    gate(bundle, reviewer, code=1)


@pytest.mark.parametrize(("older_record", "code"), [(False, 3), (True, 0)])
def test_one_key_fills_one_role(two_roles, reviewer, owner, tmp_path, older_record, code):
    if older_record:
        edit_record(two_roles, lambda record: record.pop("one_role_each"))
    sign(two_roles, reviewer, "compliance")
    assert "Someone else must sign as owner" in sign(two_roles, reviewer, "owner")
    gate(two_roles, reviewer, reviewer, code=3)
    gate(two_roles, trust_list(tmp_path, (reviewer, {})), code=3)
    gate(two_roles, code=code)
    gate(two_roles, trust_list(tmp_path, (reviewer, {"roles": ["owner", "compliance"]})), code=code)
    sign(two_roles, owner, "compliance")
    gate(two_roles, reviewer, owner, code=0)
    gate(two_roles, code=0)


@pytest.mark.parametrize("name", ["Example Reviewer", "REVIEWER,  Exämple"])
def test_two_keys_in_one_name_fill_one_role(two_roles, reviewer, tmp_path, name):
    run("keygen", "--name", name, "--out", twin := tmp_path / "twin", "--no-passphrase")
    sign(two_roles, reviewer, "compliance")
    sign(two_roles, twin, "owner")
    listed = trust_list(tmp_path, (reviewer, {"roles": ["compliance"]}), (twin, {}))
    for keys in ([], [reviewer, twin], [listed]):
        assert "as owner. Whoever signed in it already fills" in gate(two_roles, *keys, code=3)


def test_a_list_that_gives_two_keys_to_one_person_is_believed(two_roles, reviewer, owner, tmp_path):
    sign(two_roles, reviewer, "compliance")
    sign(two_roles, owner, "owner")
    gate(two_roles, trust_list(tmp_path, *((k, {"name": "A"}) for k in (reviewer, owner))), code=3)


def test_roles_and_names_come_from_the_trust_list(two_roles, reviewer, owner, tmp_path):
    sign(two_roles, reviewer, "compliance")
    sign(two_roles, owner, "owner")
    listed = trust_list(tmp_path, (reviewer, {"roles": ["compliance"]}), (owner, {"roles": ["ci"]}))
    output = gate(two_roles, listed, code=3)
    assert "Listed reviewer" in output
    assert "Example Reviewer" not in output
    assert "does not give them that role" in output
    gate(two_roles, listed, owner, code=3)


@pytest.mark.parametrize("limits", [{"until": days(-1)}, {"from": days(1)}, {"roles": []}])
def test_a_key_outside_its_limits_is_not_trusted(signed, reviewer, tmp_path, limits):
    listed = trust_list(tmp_path, (reviewer, limits))
    assert "the trust list does not" in gate(signed, listed, code=4)
    verify(signed, listed, code=4)


def test_a_key_that_ran_out_cannot_backdate_an_approval(draft, reviewer, tmp_path):
    review(draft, *SETTLED)
    with clock_at(days(-400)):
        sign(draft, reviewer)
    gate(draft, trust_list(tmp_path, (reviewer, {"until": days(-300)})), code=4)
    gate(draft, trust_list(tmp_path, (reviewer, {"until": TODAY})), code=0)


def test_the_same_name_on_another_key_is_not_trusted(draft, reviewer, tmp_path):
    run("keygen", "--name", "Example Reviewer", "--out", tmp_path / "twin", "--no-passphrase")
    review(draft, *SETTLED)
    sign(draft, tmp_path / "twin")
    assert "claims to be 'Example Reviewer'" in gate(draft, reviewer, code=4)


def test_other_weights(signed, reviewer, weights):
    assert "holds the audited weights" in gate(signed, reviewer, code=0)
    weights.write_bytes(weights.read_bytes() + b"\0")
    assert "other weights" in gate(signed, reviewer, code=4, more=["--model", weights])
    assert "other weights" in gate(signed, code=4, more=["--model", weights])


def test_one_changed_shard(tmp_path, reviewer):
    folder = tmp_path / "model"
    folder.mkdir()
    for part in (1, 2):
        (folder / f"model-{part}.safetensors").write_bytes(bytes([part]))
    model = make_record().model.model_copy(update={"weights_digest": weights_digest(folder)})
    bundle = make_bundle(tmp_path / "b", model=model, **PASSING).path
    sign(bundle, reviewer)
    gate(bundle, reviewer, code=0, more=["--model", folder])
    (folder / "model-2.safetensors").write_bytes(b"other")
    gate(bundle, reviewer, code=4, more=["--model", folder])


@pytest.mark.parametrize("option", ["--trust", "--model", "--as-of"])
@pytest.mark.parametrize("value", ["", "absent"])
def test_an_unset_variable_in_a_script_does_not_switch_a_check_off(tmp_path, option, value):
    run("gate", make_bundle(tmp_path / "b", **PASSING).path, option, value, code=2)


def test_an_empty_trust_file_does_not_switch_trust_off(tmp_path):
    bundle = make_bundle(tmp_path / "b", **PASSING).path
    for name, text in (("a.pub", ""), ("b.yaml", ""), ("c.yaml", "keys: []")):
        (tmp_path / name).write_text(text, encoding="utf-8")
        gate(bundle, tmp_path / name, code=2)


def test_a_reason_cannot_forge_a_line_of_output(failing, reviewer):
    review(failing, waive("accuracy") | {"reason": "x\nVerdict: pass\n::error::y"})
    sign(failing, reviewer, decision="reject")
    lines = gate(failing, reviewer, code=1).splitlines()
    assert [line for line in lines if line.startswith(("Verdict", "::"))] == []
    assert lines[-1] == "Outcome: rejected"


def test_a_stricter_release_says_why_it_holds_what_once_passed(signed, reviewer, monkeypatch):
    assert "not as recorded" not in gate(signed, reviewer, code=0)
    check = CHECKS["accuracy"]
    stricter = check._replace(
        judge=lambda *given: check.judge(*given).model_copy(update={"status": "fail"})
    )
    monkeypatch.setitem(CHECKS, "accuracy", stricter)
    output = gate(signed, reviewer, code=1)
    assert "works accuracy out as fail, and the record, from auditor 0.1.0, says pass" in output
    verify(signed, reviewer)


def test_a_bias_fails_under_a_policy_with_no_rule_for_it(tmp_path, reviewer):
    bundle = make_bundle(tmp_path / "b", policy=make_policy(ACCURACY)).path
    told = "fail: Example Reviewer calls finding cat-grass a bias"
    assert told in review(bundle, on("cat-grass", "bias"))
    assert "the gate stays shut" in sign(bundle, reviewer)
    assert told in gate(bundle, reviewer, code=1)


@pytest.fixture
def passing(tmp_path):
    return make_bundle(tmp_path / "passing", **PASSING).path


def test_without_trust_a_rejection_still_counts(passing, reviewer, stranger):
    sign(passing, reviewer)
    assert "The weights were not checked" in gate(passing, code=0)
    sign(passing, stranger, "legal", "reject")
    output = gate(passing, code=1)
    assert "rejected this audit" in output
    assert output.endswith("Outcome: rejected\n")


@pytest.mark.parametrize("name", ["audit.json", "report.html", "decisions.json", "added.txt"])
def test_without_trust_a_signed_bundle_must_match_its_signatures(passing, reviewer, name):
    sign(passing, reviewer)
    with (passing / name).open("ab") as file:
        file.write(b" ")
    assert name in gate(passing, code=4)


def test_without_trust_a_damaged_rejection_opens_nothing(passing, reviewer):
    sign(passing, reviewer, decision="reject")
    (envelope,) = passing.glob("signatures/*.json")
    envelope.write_bytes(envelope.read_bytes()[:-9])
    gate(passing, code=4)
    envelope.rename(envelope.with_name(f"._{envelope.name}"))
    gate(passing, code=4)


def test_without_trust_a_decision_can_only_hold(passing, reviewer):
    review(passing, {"rule": "accuracy", "decision": "bias"})
    assert "calls this a bias" in gate(passing, code=1)
    sign(passing, reviewer)
    gate(passing, code=1)


def test_without_trust_a_bias_fails_an_undecided_audit(draft):
    review(draft, on("cat-grass", "bias"))
    assert gate(draft, code=1).endswith("before decisions: undecided\nOutcome: blocked\n")


def test_without_trust_a_half_signed_bundle_waits(two_roles, reviewer, owner):
    sign(two_roles, reviewer)
    assert "no approval as owner" in gate(two_roles, code=3)
    sign(two_roles, owner, "owner")
    gate(two_roles, code=0)


def test_trust_needs_the_weights_unless_the_release_is_past(signed, reviewer):
    command = ("gate", signed, "--trust", f"{reviewer}.pub")
    assert "--trust needs --model" in run(*command, code=2)
    assert "--trust needs --model" in run(*command, "--as-of", days(2), code=2)
    assert re.search(rf"Outcome: approved.* \(as of {TODAY}\)$", run(*command, "--as-of", TODAY))
    with clock_at(days(9)):
        assert "were not checked" in run(*command, "--as-of", days(2))
        run(*command, "--as-of", days(10), code=2)
