"""Drives the commands as a user would."""

import datetime
import os
import shutil
import struct
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest import mock

import yaml
from click.testing import CliRunner

from auditor.cli import main
from tests.factories import WEIGHTS
from tests.needs import tool

SHORT_REPORT = Path(__file__).parent / "short_report"
"""A one-line template. The real report takes seconds to render, so few tests use it."""
TODAY = datetime.datetime.now(datetime.UTC).date()
ACCURACY = {"id": "accuracy", "check": "accuracy", "min": 0.75}
SHORTCUTS = {"id": "shortcuts", "check": "shortcuts", "max_effect": 0.20}


def days(count):
    return TODAY + datetime.timedelta(days=count)


def run(*arguments, code=0, **options):
    result = CliRunner().invoke(main, list(map(str, arguments)), **options)
    assert result.exit_code == code, result.output
    return result.output


def sign(bundle, key, role="compliance", decision="approve", *more, **options):
    arguments = ("--key", f"{key}.key", "--role", role, "--decision", decision)
    return run("sign", bundle, *arguments, "--templates", SHORT_REPORT, *more, **options)


def trusting(*keys):
    return [part for key in keys for part in ("--trust", key if key.suffix else f"{key}.pub")]


def gate(bundle, *keys, code, more=()):
    """With keys, this gives the made-up record's weights unless `more` names others."""
    with TemporaryDirectory() as folder:
        weights = Path(folder, "model.safetensors")
        weights.write_bytes(WEIGHTS)
        model = ["--model", weights] if keys and "--model" not in more else []
        return run("gate", bundle, *trusting(*keys), *model, *more, code=code)


def verify(bundle, *keys, code=0):
    return run("verify", bundle, *trusting(*keys), code=code)


def erase(bundle, key, **options):
    return run("erase", bundle, "--key", f"{key}.key", "--reason", "Retention ended", **options)


def review(bundle, *decisions, code=0):
    file = bundle.with_name("decisions.yaml")
    entries = [{"reason": "Seen and weighed", **decision} for decision in decisions]
    content = {"reviewer": "Example Reviewer", "decisions": entries}
    file.write_text(yaml.safe_dump(content), encoding="utf-8")
    return run("review", bundle, "--decisions", file, code=code)


def on(finding, decision="legitimate", **more):
    return {"finding": finding, "decision": decision, **more}


def waive(rule, until=None):
    return {"rule": rule, "decision": "accepted", "until": until or days(30)}


SETTLED = (on("cat-grass"), on("coffee-table"))
"""Decisions that settle the made-up record's open findings."""


def trust_list(folder, *entries):
    """Each entry is a key and its limits."""
    keys = [{"name": f"Listed {key.name}", "key": f"{key}.pub", **more} for key, more in entries]
    file = folder / "trust.yaml"
    file.write_text(yaml.safe_dump({"keys": keys}), encoding="utf-8")
    return file


def clock_at(day):
    """Move the clock of everything that signs or gates."""
    moment = datetime.datetime.combine(day, datetime.time(12), datetime.UTC)

    class Moved(datetime.datetime):
        @classmethod
        def now(cls, tz=None):
            return moment

    return mock.patch(
        "auditor.signoff.decisions.datetime", mock.Mock(datetime=Moved, UTC=datetime.UTC)
    )


def snapshot(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


APPLE_DOUBLE = struct.pack(">II16sH", 0x00051607, 0x00020000, b"Mac OS X".ljust(16), 0)


def litter(root):
    """Leave what macOS and Windows leave on a drive that they have both seen."""
    for path in [root, *root.rglob("*")]:
        if path != root:
            path.with_name(f"._{path.name}").write_bytes(APPLE_DOUBLE.ljust(4096, b"\0"))
        if path.is_dir():
            (path / "desktop.ini").write_text("[.ShellClassInfo]\r\n", encoding="utf-16")
            for name in (".DS_Store", "Thumbs.db"):
                (path / name).write_bytes(b"x")
    return root


def through_git(folder, scratch, checkout="true"):
    """Commit a folder with `autocrlf`, as on Windows, and return it in a clone."""
    shutil.copytree(folder, scratch / "origin" / "kept")
    alone = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1", "EMAIL": "a@example.org"}

    def git(autocrlf, *arguments):
        command = [tool("git"), "-c", f"core.autocrlf={autocrlf}", "-c", "user.name=A", *arguments]
        subprocess.run(command, cwd=scratch / "origin", env=alone, check=True, capture_output=True)

    for arguments in (["init"], ["add", "."], ["commit", "-m", "Keep"]):
        git("true", *arguments)
    git(checkout, "clone", ".", "../clone")
    return scratch / "clone" / "kept"
