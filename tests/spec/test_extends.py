"""A policy that starts from another."""

import json
import runpy
from pathlib import Path

import jsonschema
import pytest

from auditor.errors import InputError
from auditor.report.exports.sarif import to_sarif
from auditor.spec.loading import load_policy, load_spec
from auditor.spec.writing import spec_yaml, to_yaml
from tests.factories import make_record

ACCURACY = "{id: accuracy, check: accuracy, min: 99%}"
AUC = "{id: ranking, check: auc, min: 0.9}"
OWN = f"extends: default\nrules:\n  - {AUC}\n  - {ACCURACY}\n"


def ids(policy):
    return [rule.id for rule in policy.rules]


def test_a_rule_replaces_its_namesake_in_place_and_others_are_added(write):
    policy, default = load_policy(write(OWN, "default.yaml")), load_policy("default")
    assert ids(policy) == [*ids(default), "ranking"]
    assert (policy.rules[1].min, policy.rules[1].reason) == (0.99, None)
    assert policy.rules[2:-1] == default.rules[2:]


@pytest.mark.parametrize("rest", ["", "rules:", "rules: []", "max_skipped:"])
def test_what_is_absent_or_empty_is_the_bases(write, rest):
    policy = load_policy(write(f"extends: strict\n{rest}", "own.yaml"))
    assert policy == load_policy("strict").model_copy(update={"name": None})


def test_a_chain_is_read_from_each_files_folder_and_credits_no_base(write, minimal):
    write(f"name: A\nauthor: B\ndate: 2026-01-02\nroles: [x, y]\n{OWN}", "shared/company.yaml")
    write("extends: company.yaml\nauthor: C\nroles: [z]\nmax_skipped: 1%", "shared/team.yaml")
    spec = load_spec(write(minimal + "policy: {extends: shared/team.yaml, name: Ours}"))
    policy = spec.policy
    assert (policy.name, policy.author, policy.date) == ("Ours", None, None)
    assert (policy.roles, policy.max_skipped, ids(policy)[-1]) == (["z"], 0.01, "ranking")
    assert "extends" not in spec_yaml(spec)
    assert load_policy(write(to_yaml(policy), "copy.yaml")) == policy


def test_a_spec_in_python_extends_from_the_working_folder(write, tmp_path, monkeypatch):
    own = write(OWN, "own.yaml")
    monkeypatch.chdir(tmp_path)
    spec = {"version": 1, "system": {"name": "A"}, "model": {"kind": "timm", "name": "resnet18"}}
    spec |= {"data": {"audit": "images"}, "policy": {"extends": "own.yaml"}}
    assert load_spec(spec).policy == load_policy(own)


@pytest.mark.parametrize(
    ("own", "base", "place", "fix"),
    [
        ("extends: own.yaml", "", "own.yaml, line 1", "circle. Name another"),
        ("extends: base.yaml", "\nextends: ./own.yaml", "base.yaml, line 2", "circle"),
        ("\nextends: stict", "", "own.yaml, line 2", "Did you mean 'strict'?"),
        ("extends: base.yaml", "extends: gone.yaml", "base.yaml, line 1", "nor a file in"),
        (f"extends:\nrules: [{AUC}]", "", "own.yaml, line 1", "takes one built-in name"),
        ("extends: [default, strict]", "", "own.yaml, line 1", "takes one built-in name"),
        ("extend: default", "", "own.yaml, line 1", "Did you mean 'extends'?"),
        ("extends: base.yaml", f"- {AUC}", "own.yaml, line 1", "is not a policy"),
        (f"{OWN}  - {ACCURACY}", "", "own.yaml, line 5", "Give each its own"),
        ("extends: base.yaml", f"rules:\n- {AUC}\n- {AUC}", "base.yaml, line 3", "its own"),
        ("extends: base.yaml", "rules:\n- {id: a, check: auc}", "base.yaml, line 2", "required"),
        (f"extends: base.yaml\nrules: [{AUC}]", f"rules: {AUC}", "base.yaml, line 1", "a list"),
        (f"extends: default\nrules: {AUC}", "", "own.yaml, line 2", "a list"),
        ("extends: default\nrules: [{check: auc, min: 1}]", "", "own.yaml, line 2", "required"),
    ],
)
def test_a_mistake_is_told_with_its_file_line_and_fix(write, minimal, own, base, place, fix):
    write(base, "base.yaml")
    file, spec = write(own, "own.yaml"), write(minimal + "policy: own.yaml")
    for load, given in ((load_policy, file), (load_spec, spec)):
        with pytest.raises(InputError) as refused:
            load(given)
        assert place in str(refused.value)
        assert fix in str(refused.value)


def test_a_missing_base_hides_no_other_problem_of_the_spec(write, minimal):
    with pytest.raises(InputError, match=r"(?s)2 problems.*line 5 \(extends\).*line 6 \(sede\)"):
        load_spec(write(minimal + "policy: {extends: gone}\nsede: 1"))


def test_the_schemas_allow_it():
    generate = runpy.run_path(str(Path(__file__).resolve().parents[2] / "docs/schemas/generate.py"))
    spec = generate["spec_schema"]()
    for schema in (generate["policy_schema"](), {"$defs": spec["$defs"], "$ref": "#/$defs/Policy"}):
        valid = jsonschema.Draft202012Validator(schema).is_valid
        assert valid({"extends": "default"})
        assert valid({"extends": "default", "rules": []})
        assert not any(map(valid, ({}, {"rules": []}, {"extends": ["a"]})))


def test_sarif_points_at_extends_for_an_inherited_rule(write):
    file = write(f"name: Ours\n{OWN}", "own.yaml")
    results = json.loads(to_sarif(make_record(policy=load_policy(file)), file, {}))["runs"][0]
    lines = {
        result["ruleId"]: result["locations"][0]["physicalLocation"]["region"]["startLine"]
        for result in results["results"]
    }
    assert (lines["accuracy"], lines["shortcuts"]) == (5, 2)
