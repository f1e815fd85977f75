"""The reviewer's commands run with only the libraries that their package asks for."""

import json
import subprocess
import sys
import tomllib
from importlib.metadata import packages_distributions, requires
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from auditor.record.digests import digest_file
from tests import needs
from tests.signoff.helpers import SHORT_REPORT

PROJECT = Path(__file__).parents[2] / "packaging" / "reviewer" / "pyproject.toml"
SCRIPT = """
import json, sys
hidden, commands = json.load(sys.stdin)
sys.modules.update({name: None for name in hidden if name not in sys.modules})
assert sys.modules["boto3"] is None
import auditor.signoff.review.server
from click.testing import CliRunner
from auditor.cli import main
for *command, code, text in commands:
    result = CliRunner().invoke(main, command)
    assert (result.exit_code, text in result.output) == (code, True), (command, result.output)
"""


def installed_with(lines):
    found, waiting = set(), [Requirement(line) for line in lines]
    while waiting:
        wanted = waiting.pop()
        for extra in ("", *wanted.extras):
            if (key := (canonicalize_name(wanted.name), extra)) not in found:
                found.add(key)
                needs = map(Requirement, requires(wanted.name) or [])
                waiting += [n for n in needs if not n.marker or n.marker.evaluate({"extra": extra})]
    return {name for name, _ in found}


def test_every_command_that_reads_a_bundle(draft, reviewer, weights, tmp_path):
    needs.pango()
    project = tomllib.loads(PROJECT.read_text(encoding="utf-8"))["project"]
    present = installed_with(project["dependencies"]) | {"auditor"}
    hidden = [
        module
        for module, packages in packages_distributions().items()
        if not present & set(map(canonicalize_name, packages))
    ]
    assert {"torch", "scipy", "boto3"} <= set(hidden)
    assert "boto3" in installed_with(project["optional-dependencies"]["s3"])
    bundle, id_ = str(draft), digest_file(draft / "audit.json")[:16]
    key, trust = ("--key", f"{reviewer}.key"), ("--trust", f"{reviewer}.pub")
    store, short = ("--store", str(tmp_path / "archive")), ("--templates", str(SHORT_REPORT))
    formats = ("junit", "sarif", "cyclonedx", "markdown")
    commands = [
        ["--help", 0, "archive"],
        ["sign", bundle, *key, "--role", "owner", "--decision", "approve", *short, 0, "approved"],
        ["gate", bundle, *trust, "--model", str(weights), 3, "undecided"],
        ["archive", "put", bundle, *store, *trust, 0, id_],
        ["archive", "get", id_, *store, "--out", str(tmp_path / "got"), 0, id_],
        ["archive", "erase", id_, *store, *trust, *key, "--reason", "Ended", 0, "Erased"],
        ["archive", "verify", *store, 0, "Verified"],
        ["archive", "list", "--store", "s3://example/audits", 2, "`s3` extra"],
        ["diff", bundle, bundle, 0, "No differences"],
        *(["export", bundle, "--format", name, 0, "shortcuts"] for name in formats),
    ]
    given = json.dumps([hidden, commands]).encode()
    result = subprocess.run([sys.executable, "-c", SCRIPT], input=given, capture_output=True)
    assert result.returncode == 0, result.stderr.decode()
