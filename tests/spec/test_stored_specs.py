"""A record opens even where today's spec would refuse what it repeats."""

import json

import pytest
from pydantic import ValidationError

from auditor import InputError, open_bundle
from auditor.policy.evaluate import evaluate
from auditor.spec.rules import Policy
from auditor.spec.schema import System
from tests.factories import make_record

REFUSED_TODAY = [
    {"id": "data.train", "check": "accuracy", "min": 0.5},
    {"id": "both", "check": "recall", "min": 0.5, "class": "cat", "over": "mean"},
    {"id": "wide", "check": "gap", "max": 1.5},
    {"id": "", "check": "not_constant"},
]


def stored(folder, rule):
    content = make_record().model_dump(mode="json")
    content["system"]["name"] = ""
    content["policy"]["rules"] = [rule]
    (folder / "audit.json").write_text(json.dumps(content))
    return content


@pytest.mark.parametrize("rule", REFUSED_TODAY)
def test_what_a_spec_refuses_still_opens_and_is_judged(tmp_path, rule):
    content = stored(tmp_path, rule)
    for kind, key in ((Policy, "policy"), (System, "system")):
        with pytest.raises(ValidationError):
            kind.model_validate(content[key])
    record = open_bundle(tmp_path).record
    written = record.model_dump(mode="json")
    assert written["system"] == content["system"]
    assert rule.items() <= written["policy"]["rules"][0].items()
    assert evaluate(record)[0].id == rule["id"]


@pytest.mark.parametrize(
    ("keys", "cause"),
    [({"min": "high"}, "damaged .*min"), ({}, "damaged .*min"), ({"min": 1, "x": 1}, "not know")],
)
def test_a_damaged_rule_is_still_refused(tmp_path, keys, cause):
    stored(tmp_path, {"id": "a", "check": "accuracy", **keys})
    with pytest.raises(InputError, match=cause):
        open_bundle(tmp_path)
