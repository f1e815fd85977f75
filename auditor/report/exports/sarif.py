"""SARIF 2.1.0, within what GitHub's code scanning takes."""

import json
from pathlib import Path
from typing import Any
from urllib.parse import quote

from auditor.policy.judgement import Judgement
from auditor.policy.limits import Outcome
from auditor.record.digests import digest_bytes
from auditor.record.rules import RuleResult
from auditor.record.schema import Record
from auditor.report.exports import phrases
from auditor.report.wording import DISCLAIMER
from auditor.spec.yaml_tree import Node, read_tree
from auditor.version import __version__

_SCHEMA = "https://json.schemastore.org/sarif-2.1.0.json"
_LONGEST_DESCRIPTION = 1024
"""GitHub's limit on a rule's two descriptions. It sets none on the help text."""
_TOO_LONG = "This rule's text is too long to show here. Its help text has it in full."


def to_sarif(record: Record, policy_file: Path, names: phrases.Names, rejected: str = "") -> str:
    """Each rule that did not pass is a result, placed on its line of a policy or a spec."""
    lines, fallback = _rule_lines(policy_file)
    judgement, uri = Judgement(record), _uri(policy_file)
    rules = [*record.rules, *([_rejection(rejected)] if rejected else [])]
    results = [
        {
            "ruleId": rule.id,
            "ruleIndex": index,
            "level": "error" if rule.status == "fail" else "warning",
            "message": {"text": _literal(phrases.account(judgement, rule))},
            "locations": [_location(uri, lines.get(rule.id, fallback))],
            "partialFingerprints": {"primaryLocationLineHash": _fingerprint(record, rule)},
            "properties": rule.model_dump(include={"status", "value", "low", "high", "limit"}),
        }
        for index, rule in enumerate(rules)
        if rule.status != "pass"
    ]
    driver = {"name": "auditor", "version": __version__, "rules": list(map(_rule, rules))}
    run = {
        "tool": {"driver": driver},
        "results": results,
        "properties": {
            "system": record.system.title,
            "verdict": record.verdict,
            **({"outcome": "rejected"} if rejected else {}),
            "weightsDigest": record.model.weights_digest,
            "review": phrases.reviewed(judgement, names),
            "limits": phrases.limits(record),
            "disclaimer": DISCLAIMER,
        },
    }
    log = {"$schema": _SCHEMA, "version": "2.1.0", "runs": [run]}
    return json.dumps(log, indent=1, ensure_ascii=False) + "\n"


def _rejection(sentence: str) -> RuleResult:
    demand = "Nobody may have rejected the audit."
    return Outcome("fail", f"Signed and {sentence}").result(phrases.SIGN_OFF, demand=demand)


def _rule(rule: RuleResult) -> dict[str, Any]:
    demand = _literal(rule.demand)
    description = {"text": demand if len(demand) <= _LONGEST_DESCRIPTION else _TOO_LONG}
    return {
        "id": rule.id,
        "shortDescription": description,
        "fullDescription": description,
        "help": {"text": f"{demand} The audit's report has the evidence."},
    }


def _literal(text: str) -> str:
    """In a SARIF message, square brackets make a link and braces a placeholder."""
    return text.translate(str.maketrans({"[": r"\[", "]": r"\]", "{": "{{", "}": "}}"}))


def _fingerprint(record: Record, rule: RuleResult) -> str:
    """The same from run to run, so that an alert stays one alert as its figures move."""
    return digest_bytes(json.dumps([record.system.name, rule.id]).encode())[:16] + ":1"


def _location(uri: str, line: int) -> dict[str, Any]:
    region = {"startLine": line, "startColumn": 1, "endLine": line}
    return {"physicalLocation": {"artifactLocation": {"uri": uri}, "region": region}}


def _uri(file: Path) -> str:
    """Relative to the repository that holds the file, or else to the working folder."""
    file = file.parent.resolve() / file.name
    roots = [*(folder for folder in file.parents if (folder / ".git").exists()), Path.cwd()]
    relative = file.relative_to(roots[0]) if file.is_relative_to(roots[0]) else Path(file.name)
    return quote(relative.as_posix(), errors="surrogateescape")


def _rule_lines(file: Path) -> tuple[dict[str, int], int]:
    """The line of each rule that the file spells out, and for all others that of `extends`."""
    root, _ = read_tree(file)
    policy = _child(root, "policy") or root
    rules = _child(policy, "rules")
    listed = rules.value if rules and isinstance(rules.value, list) else []
    ids = (_child(rule, "id") for rule in listed)
    lines = {id_.value: id_.line for id_ in ids if id_ and isinstance(id_.value, str)}
    return lines, (_child(policy, "extends") or policy).line


def _child(node: Node, key: str) -> Node | None:
    return node.value.get(key) if isinstance(node.value, dict) else None
