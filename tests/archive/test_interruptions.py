"""A put that is killed, and several at once, in real processes."""

import itertools
import shutil
import subprocess
import sys
from unittest.mock import ANY

import pytest

from auditor.archive.folder import FolderStore
from auditor.signoff.manifest import read_manifest
from tests.signoff.helpers import days, trusting

# Runs a command, and stops for a line on standard input before it writes each of some names.
PAUSING = """
import sys
from auditor.archive.open_store import open_store
from auditor.cli import main

place, prefix, *arguments = sys.argv[1:]
kind = type(open_store(place))
create = kind.create

def pausing(store, name, *rest):
    if name.startswith(prefix):
        print("paused", flush=True)
        sys.stdin.readline()
    return create(store, name, *rest)

kind.create = pausing
main(["archive", *arguments, "--store", place])
"""


def paused_put(archive, prefix, bundle, key):
    arguments = (archive.place, prefix, "put", bundle, *trusting(key), "--retain-until", days(9))
    return subprocess.Popen(
        [sys.executable, "-c", PAUSING, *map(str, arguments)],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    )


def test_a_killed_put_loses_nothing(archive, made, tmp_path):
    _, head = archive.put(made.second, made.reviewer)
    id_ = archive.hold(made.draft)
    with paused_put(archive, "records/", made.first, made.reviewer) as process:
        for _ in range(4):
            assert process.stdout.readline() == "paused\n"
            print(file=process.stdin, flush=True)
        process.kill()
    assert "No entry lists" in archive("verify", "--head", head)
    archive("get", id_, "--pending", "--out", tmp_path / "draft")
    archive.put(made.first, made.reviewer)
    assert "Warning" not in archive("verify", "--head", head, *trusting(made.reviewer))
    archive("get", id_, "--out", tmp_path / "got")
    assert read_manifest(tmp_path / "got") == read_manifest(made.first)


def test_a_stop_before_each_write_leaves_an_archive_that_verifies(folder, made, tmp_path):
    _, head = folder.put(made.second, made.reviewer)
    folder.hold(made.draft)
    start = shutil.copytree(folder.place, tmp_path / "start")
    for allowed in itertools.count():
        shutil.rmtree(folder.place)
        shutil.copytree(start, folder.place)
        steps = iter(range(allowed))
        with pytest.MonkeyPatch.context() as patch:
            for name in ("create", "replace", "remove"):
                patch.setattr(FolderStore, name, stopping(getattr(FolderStore, name), steps))
            finished = "id=" in folder("put", made.first, *trusting(made.reviewer), code=ANY)
        folder("verify", "--head", head)
        assert "sorter 1.4" in folder("list")
        folder.put(made.first, made.reviewer)
        assert "Warning" not in folder("verify", "--head", head, *trusting(made.reviewer))
        assert not list(folder.place.glob("pending/*"))
        if finished:
            break
    assert allowed > 10


def stopping(method, steps):
    def step(*arguments):
        if next(steps, None) is None:
            raise KeyboardInterrupt
        return method(*arguments)

    return step


def test_puts_at_once_lose_nothing(archive, made):
    """All four ask for the same entry number, and two of them are rival copies of one audit."""
    jobs = [(bundle, made.reviewer) for bundle in (made.second, made.third, made.first)]
    processes = [paused_put(archive, "index/", *job) for job in (*jobs, (made.rival, made.owner))]
    for process in processes:
        assert process.stdout.readline() == "paused\n"
    for process in processes:
        process.stdin.close()
    outputs = [process.stdout.read() for process in processes]
    codes = [process.wait() for process in processes]
    assert codes in ([0, 0, 0, 2], [0, 0, 2, 0])
    for output in (output for output in outputs if "head=" in output):
        head = output.partition("head=")[2]
        report = archive("verify", "--head", head, *trusting(made.reviewer, made.owner))
        assert "Verified: 3 audits" in report
        assert "index.html" not in report
