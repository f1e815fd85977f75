import errno
import logging
import os
import re
import signal
import sqlite3
import sys
import time
from contextlib import closing
from pathlib import Path

import pytest
import torch

from auditor.cli import main
from auditor.runtime import cache
from auditor.runtime.store import Store
from tests.end_to_end.project import ANIMALS, COLOUR_NETWORK, RAW, colour_network, leftovers
from tests.forks import forked

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")


def run_and_pause(spec, out, console):
    """Stop once the first batch is in the cache."""
    signal.signal(signal.SIGINT, signal.default_int_handler)
    sys.stdout = sys.stderr = open(console, "w", encoding="utf-8")  # noqa: PTH123, SIM115
    write = Store.write

    def write_and_wait(store, values, kind):
        write(store, values, kind)
        if kind == "outputs":
            print("paused", flush=True)
            time.sleep(600)

    Store.write = write_and_wait
    main(["run", str(spec), "--out", str(out)])


@pytest.fixture
def model(project):
    """A model whose outputs are cached, and 48 images, which are two batches."""
    project.class_folders(each=16)
    example = (torch.zeros(1, 3, 16, 16),)
    torch.onnx.export(colour_network(), example, project.folder / "m.onnx", dynamo=False)
    return {"kind": "onnx", "file": "m.onnx", "classes": ANIMALS, "preprocessing": RAW}


@pytest.fixture
def paused(project, model):
    """The process, and the rest of its console."""
    reading, writing = os.pipe()
    with (
        open(reading, encoding="utf-8") as console,  # noqa: PTH123
        forked(run_and_pause, project.spec(model=model), project.out, writing) as process,
    ):
        os.close(writing)
        assert "paused\n" in iter(console.readline, "")
        yield process, console


def cached(outcome):
    assert outcome.accuracy == 1
    return int(re.search(r"audit images: (\d+) cached", outcome.read("run.log"))[1])


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def disk_full(*_):
    raise OSError(errno.ENOSPC, "No space left on device")


def test_ctrl_c_leaves_nothing_and_the_next_run_goes_on(project, model, paused):
    process, console = paused
    os.kill(process.pid, signal.SIGINT)
    process.join(600)
    assert (process.exitcode, console.read()[:11]) == (130, "Interrupted")
    assert not project.out.exists()
    assert not leftovers(project.out)
    assert cached(project.run(model=model)) == 32


def test_a_live_run_is_left_alone_and_a_killed_one_is_cleared_up(project, model, paused):
    staged = contents(project.folder / ".bundle.partial")
    assert staged
    second = project.run(model=model)
    assert second.code == 2
    assert f"Another run is writing to {project.out}" in second.console
    assert cached(project.run(out="elsewhere", model=model)) == 32
    assert contents(project.folder / ".bundle.partial") == staged

    process, _ = paused
    process.kill()
    process.join()
    assert not project.out.exists()
    assert leftovers(project.out)
    assert cached(project.run(model=model)) == 48
    assert not leftovers(project.out)


def test_a_kill_between_the_two_renames_loses_no_bundle(project, model, monkeypatch):
    project.run(model=model)
    earlier = contents(project.out)
    project.out.rename(project.folder / ".bundle.replaced")
    monkeypatch.setattr(Path, "write_bytes", disk_full)
    assert project.run(model=model).code == 2
    assert contents(project.out) == earlier


@pytest.mark.parametrize("file", ["audit.yaml", "run.log", "audit.json", "record.pdf"])
def test_a_full_disk_keeps_the_earlier_bundle(project, model, monkeypatch, file):
    project.run(model=model)
    earlier, write = contents(project.out), Path.write_bytes
    monkeypatch.setattr(
        Path, "write_bytes", lambda p, content: (disk_full if file in p.name else write)(p, content)
    )
    if file == "run.log":
        monkeypatch.setattr(logging.FileHandler, "flush", disk_full)
    if file == "record.pdf":  # Reports are flushed to the disk, which is where it shows.
        monkeypatch.setattr("os.fsync", disk_full)
    outcome = project.run(model=model)
    monkeypatch.undo()
    assert outcome.code == 2
    assert re.fullmatch(r"Error: The bundle .* No space left .*", outcome.console.splitlines()[-1])
    assert "Traceback" not in outcome.console
    assert contents(project.out) == earlier
    assert not leftovers(project.out)


def test_a_full_cache_disk_is_named(project, model, monkeypatch):
    connect = sqlite3.connect

    def with_no_room(*arguments, **options):
        database = connect(*arguments, **options)
        database.execute("PRAGMA max_page_count = 3")
        return database

    with monkeypatch.context() as patch:
        patch.setattr(sqlite3, "connect", with_no_room)
        project.run(model=model).assert_refused("results.sqlite", "disk is full", "AUDITOR_CACHE")
    assert project.run(model=model).accuracy == 1


def test_damage_to_the_cache_changes_no_figure(project, model):
    figures = project.run(model=model).record["performance"]
    file = cache.Cache().file
    with closing(sqlite3.connect(file)) as database, database:
        # A valid array, but that of an image of another class.
        query = "SELECT results.rowid FROM results JOIN usage USING (key) WHERE kind = 'outputs'"
        rows = [row for (row,) in database.execute(query)]
        last = f"SELECT value FROM results WHERE rowid = {max(rows)}"
        database.execute(f"UPDATE results SET value = ({last}) WHERE rowid = {min(rows)}")
    outcome = project.run(model=model)
    assert (cached(outcome), outcome.record["performance"]) == (47, figures)

    file.write_bytes(file.read_bytes()[:5000])
    outcome = project.run(model=model)
    assert "was damaged and starts afresh" in outcome.console
    assert (cached(outcome), outcome.record["performance"]) == (0, figures)
    assert cached(project.run(model=model)) == 48


def test_nan_from_the_model_names_the_image(project):
    project.class_folders()
    odd = project.picture("images/bee/odd.png", (235, 235, 20))
    code = """
class Fragile(nn.Module):
    def forward(self, pixels):
        yellow = (pixels[:, :2].amin(dim=(1, 2, 3)) > 0.8) & (pixels[:, 2].amax(dim=(1, 2)) < 0.2)
        return pixels.masked_fill(yellow[:, None, None, None], torch.nan)

sound = build
build = lambda outputs: nn.Sequential(Fragile(), sound(outputs))
"""
    (project.folder / "net.py").write_text(COLOUR_NETWORK + code, encoding="utf-8")
    project.run().assert_refused("NaN", str(odd))


def test_a_mount_point_is_refused_before_the_audit(project, monkeypatch):
    project.class_folders(each=1)
    monkeypatch.setattr("os.path.ismount", lambda path: path == project.out.resolve())
    project.run().assert_refused("mount point", str(project.out / "bundle"))


def test_an_image_that_changes_during_a_run_never_reaches_the_cache(project, monkeypatch):
    from auditor import engine

    project.class_folders()
    file = project.folder / "images/ant/0.png"
    original, fetch = file.read_bytes(), engine.write_spec
    monkeypatch.setattr(
        engine, "write_spec", lambda *_: project.picture("images/ant/0.png", (20, 20, 200))
    )
    project.run().assert_refused("0.png is not the file that this run checked")
    monkeypatch.setattr(engine, "write_spec", fetch)
    file.write_bytes(original)
    assert project.run().accuracy == 1
