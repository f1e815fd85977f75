"""Whole policies: the built-in ones, and what holds for every one."""

import pytest
from pydantic import ValidationError

from auditor.policy.evaluate import judge
from auditor.spec.loading import built_in_policies
from tests.factories import make_policy, make_search
from tests.policy.helpers import GAP, SOUND, audit, built_in, lit, result


@pytest.mark.parametrize(
    ("left_out", "statuses"),
    [
        ({}, []),
        ({"skipped": 2}, ["pass"]),
        ({"skipped": 2, "overlapping": 1}, ["fail"]),
    ],
)
def test_every_policy_limits_the_images_left_out(left_out, statuses):
    cells = (0, None, 49, 49), (1, None, 49, 49)
    record = audit({"check": "accuracy", "min": 0.5}, *cells, left_out=left_out)
    assert [rule.status for rule in record.rules] == ["pass", *statuses]


@pytest.mark.parametrize("keys", [{"id": "max_skipped"}, {"class": "cat", "over": "mean"}])
def test_rules_that_would_be_misread_are_refused(keys):
    with pytest.raises(ValidationError):
        make_policy({"id": "rule", "check": "recall", "min": 0.5} | keys)


def test_two_rules_cannot_share_an_id():
    with pytest.raises(ValidationError, match="2 rules have the id 'gap'"):
        make_policy({"id": "gap", **GAP}, {"id": "gap", **GAP, "max": 0.3})


@pytest.mark.parametrize("name", built_in_policies())
def test_built_in_policies_give_reasons_and_can_be_met(name):
    policy = built_in(name)
    assert all(rule.reason and rule.check != "keywords" for rule in policy.rules)
    search = make_search(tolerance=0.1, smallest_detectable_effect=0.08)
    assert audit(policy, *lit(0.95, 0.95), search=search, sure=0.98).verdict == "pass"
    assert audit(policy, *lit(0.99, 0.70), search=search).verdict == "fail"


@pytest.mark.parametrize("name", built_in_policies())
@pytest.mark.parametrize(("common", "rare"), [(1, 1), (999, 1), (200, 200)])
def test_a_model_that_always_gives_one_class_fails(name, common, rare):
    assert audit(built_in(name), (0, None, common, common), (1, None, 0, rare)).verdict == "fail"


def test_the_default_passes_without_groups_and_says_what_it_did_not_apply():
    record = audit(built_in("default"), *SOUND)
    assert record.verdict == "pass"
    assert "declared-groups" not in [rule.id for rule in record.rules]
    assert ["declared-groups" in warning for warning in record.warnings] == [True]
    assert judge(record) == record


def test_groups_that_are_declared_or_demanded_must_be_measured():
    assert audit(built_in("default"), *SOUND, declared_attributes=["age"]).verdict == "undecided"
    assert result({"check": "gap", "max": 0.2}).status == "not_assessed"
    assert result({"check": "gap", "max": 0.2, "if_declared": True}).status == "not_assessed"


def test_too_few_images_of_a_sound_model_is_undecided():
    assert audit(built_in("default"), (0, None, 2, 2), (1, None, 2, 2)).verdict == "undecided"
