"""What an upgrade must leave as it is: the keys of stored files, and how records are judged."""

import json

from pydantic import TypeAdapter

from auditor.archive.entry import Entry
from auditor.policy.evaluate import judge
from auditor.record.decisions import ReviewDecision
from auditor.record.evidence import Evidence
from auditor.record.schema import Measurements, Record
from auditor.signoff.statement import Statement
from tests.factories import make_record


def outline():
    """For each stored class: its keys, those that a file must have, and their fixed choices."""
    stored = TypeAdapter(tuple[Record, Evidence, ReviewDecision, Statement, Entry])
    return {
        name: {
            "keys": sorted(part["properties"]),
            "required": sorted(part.get("required", [])),
            "choices": sorted(
                f"{key}={choice}"
                for key, field in part["properties"].items()
                for form in field.get("anyOf", [field])
                for choice in form.get("enum", [form["const"]] if "const" in form else [])
            ),
        }
        for name, part in sorted(stored.json_schema()["$defs"].items())
    }


def with_every_check():
    """The made-up record under a policy with each check, at limits on both sides of its figures."""
    content = make_record().model_dump(mode="json")
    del content["verdict"], content["rules"]
    rules = [{"check": "not_constant"}]
    rules += [{"check": "keywords", "concepts": [word]} for word in ("grass", "logo", "snow")]
    for limit in (0.02, 0.1, 0.2, 0.5):
        rules += [
            {"check": check, "min": round(1 - limit, 2)}
            for check in ("accuracy", "recall", "precision", "specificity", "npv", "f1", "auc")
        ]
        rules += [{"check": "calibration", "max": limit}]
        for attribute in ("lighting", "camera", "setting"):
            rules += [
                {"check": check, "attribute": attribute, "max": limit}
                for check in ("gap", "equalized_odds", "demographic_parity")
            ] + [
                {"check": check, "attribute": attribute, "min": round(1 - limit, 2)}
                for check in ("worst_group", "four_fifths")
            ]
        rules += [
            {"check": "regression", "metric": metric, "max": limit}
            for metric in ("accuracy", "recall", "gap")
        ]
        rules += [
            {"check": "shortcuts", "max_effect": limit},
            {"check": "forbidden", "concepts": ["logo"], "max_effect": limit},
        ]
    content["policy"]["rules"] = [{"id": f"r{n}"} | rule for n, rule in enumerate(rules)]
    effect = {"value": 0.1, "low": 0.05, "high": 0.15}
    content["search"]["forbidden"] = [
        {"concept": "logo", "not_assessed": None, "class": "cat", "effect": effect, "sentence": ""}
    ]
    content["naming"]["screens"] = [
        {"concept": "grass", "mentions": 9, "score": 0.4, "flagged_for": ["cat"]},
        {"concept": "logo", "mentions": 3, "score": 0.1, "flagged_for": []},
    ]
    return judge(Measurements.model_validate(content))


def write_stored_formats(fixture):
    (fixture / "keys.json").write_bytes(json.dumps(outline(), indent=1).encode() + b"\n")
    folder = fixture / "records" / "every-check"
    folder.mkdir(parents=True)
    record = with_every_check()
    (folder / "audit.json").write_bytes(record.model_dump_json().encode() + b"\n")
