"""A kill, a full disk or a second signer leaves the bundle as it was, or whole."""

import itertools
import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from auditor.signoff.inspection import compare_with_signatures
from auditor.signoff.keys import load_signing_key, public_pem
from tests import needs
from tests.bundles import make_bundle
from tests.factories import PASSING
from tests.signoff.faults import KILLED
from tests.signoff.helpers import SHORT_REPORT, gate, verify

ACCOUNTS = (60001, 60002)
"""They differ in home, temporary folder and umask, and where the tests run as root, in uid."""


def signing(bundle, key, role="compliance"):
    return ["sign", bundle, "--key", f"{key}.key", "--role", role, "--decision", "approve"]


def erasing(bundle, key):
    return ["erase", bundle, "--key", f"{key}.key", "--reason", "Retention ended"]


def contents(folder, *, hidden=True):
    files = (path for path in folder.rglob("*" if hidden else "[!.]*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def shared_copy(source, place):
    """A copy in which every account may write."""
    shutil.rmtree(place, ignore_errors=True)
    shutil.copytree(source, place)
    for path in (place, *place.rglob("*")):
        path.chmod(0o777 if path.is_dir() else 0o644)
    return place


@pytest.fixture(scope="module")
def drive(reviewer, owner):
    """A folder that other accounts can reach, with two keys and a draft that has few pictures."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        folder.chmod(0o777)
        for key, suffix in itertools.product((reviewer, owner), (".key", ".pub")):
            Path(shutil.copy(key.with_suffix(suffix), folder)).chmod(0o644)
        draft = make_bundle(folder / "draft", **PASSING).path
        for picture in sorted(draft.glob("evidence/*.jpg"))[2:]:
            picture.unlink()
        (draft / "evidence" / "index.json").write_bytes(b"{}")
        for report in ("report.html", "report.pdf", "record.pdf"):
            (draft / report).write_bytes(f"The draft's {report}".encode())
        yield folder


@pytest.fixture(scope="module")
def at_once(drive):
    """Start a process for each job, and return their exit codes. It also makes drive/signed."""
    needs.pango()
    signed = shutil.copytree(drive / "draft", drive / "signed")
    first = [*signing(signed, drive / "reviewer"), "--templates", SHORT_REPORT]
    warm_up = json.dumps([[first, ["erase", "--help"], ["verify", "--help"]], signed], default=str)
    with subprocess.Popen(
        [sys.executable, "-m", "tests.signoff.faults", warm_up],
        cwd=Path(__file__).parents[2],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    ) as process:

        def run(*jobs):
            print(json.dumps(jobs, default=str), file=process.stdin, flush=True)
            return json.loads(process.stdout.readline())

        assert run() == []
        yield run


CASES = {
    "first signature": ("draft", lambda bundle, drive: signing(bundle, drive / "reviewer"), 1, 0),
    "second": ("signed", lambda bundle, drive: signing(bundle, drive / "owner", "owner"), 2, 0),
    "erasure": ("signed", lambda bundle, drive: erasing(bundle, drive / "reviewer"), 1, 1),
}


@pytest.mark.parametrize("fault", ["kill", "full"])
@pytest.mark.parametrize("case", CASES)
def test_a_fault_at_each_file_operation(drive, at_once, case, fault, record_property):
    start, command, signatures, erasures = CASES[case]
    before, outcomes = contents(drive / start), []

    def assert_whole(bundle):
        assert "ignored" not in verify(bundle, drive / "reviewer")
        found = compare_with_signatures(bundle)
        assert (len(found.signatures), len(found.erasures)) == (signatures, erasures)
        assert found.erased == bool(erasures)
        assert not list(bundle.rglob(".*"))

    for step in itertools.count():
        bundle = shared_copy(drive / start, drive / "bundle")
        job = {"command": command(bundle, drive), "folder": bundle, "uid": ACCOUNTS[0]}
        (code,) = at_once(job | {"step": step, "fault": fault})
        if code == 0:
            break
        assert code == (KILLED if fault == "kill" else 2)
        # One copy is read as it is. In the other, a second account repeats the command.
        copy = shared_copy(bundle, drive / "copy")
        if contents(copy, hidden=fault == "full") == before:
            outcomes.append("as it was")
            gate(copy, code=0)
            assert contents(copy) == before
        else:
            outcomes.append("whole")
            assert_whole(copy)
        assert at_once(job | {"uid": ACCOUNTS[1]}) == [0]
        assert_whole(bundle)
    assert_whole(bundle)
    record_property("outcomes", {name: outcomes.count(name) for name in set(outcomes)})
    assert len(outcomes) >= 6
    assert set(outcomes) == ({"as it was", "whole"} if fault == "kill" else {"as it was"})


def test_two_accounts_sign_at_once(drive, at_once):
    bundle = shared_copy(drive / "draft", drive / "bundle")
    names = ("reviewer", "owner")
    jobs = [
        {
            "command": signing(bundle, drive / name, name),
            "folder": bundle,
            "uid": uid,
            "dawdle": 0.5,
        }
        for name, uid in zip(names, ACCOUNTS, strict=True)
    ]
    assert at_once(*jobs) == [0, 0]
    for name in names:
        gate(bundle, drive / name, code=0)
    envelopes = sorted(bundle.glob("signatures/*.json"))
    assert [file.name[:2] for file in envelopes] == ["01", "02"]
    if os.geteuid() == 0:
        assert {file.stat().st_uid for file in envelopes} == set(ACCOUNTS)


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as another account")
def test_an_account_that_may_not_delete_the_pictures_erases_nothing(drive, at_once):
    bundle = shared_copy(drive / "signed", drive / "bundle")
    (bundle / "evidence").chmod(0o755)
    job = {"command": erasing(bundle, drive / "reviewer"), "folder": bundle, "uid": ACCOUNTS[0]}
    assert at_once(job) == [2]
    assert contents(bundle) == contents(drive / "signed")


@pytest.mark.parametrize("fault", ["kill", "full"])
def test_a_fault_while_making_a_key(at_once, tmp_path, fault):
    for step in itertools.count():
        folder = tmp_path / str(step)
        command = ["keygen", "--name", "Example", "--out", folder / "me", "--no-passphrase"]
        (code,) = at_once({"command": command, "folder": folder, "step": step, "fault": fault})
        if fault == "full" and code:
            assert (code, contents(folder)) == (2, {})
        if not (folder / "me.key").exists():
            assert at_once({"command": command}) == [0]
            assert sorted(contents(folder)) == ["me.key", "me.pub"]
        key = load_signing_key(folder / "me.key", str).private
        assert public_pem(key.public_key()) in (folder / "me.pub").read_text("utf-8")
        if code == 0:
            break
    assert step >= 7
