"""Real Dask workers on loopback. The audited network notes where it is built and run."""

import os
import pickle
import socket
from collections import Counter
from multiprocessing import forkserver

import dask.config
import numpy as np
import pytest
import torch
from distributed import Client

from auditor import InputError, load_spec, run_audit
from auditor.analyses.audit import Audit
from auditor.analyses.inputs import read_inputs
from auditor.analyses.shared.gallery import Gallery
from auditor.demo.pictures import photo
from auditor.instruments.images import ImageFile
from auditor.instruments.instruments import Instruments
from auditor.record.digests import digest_file
from auditor.runtime import cluster as clusters
from auditor.runtime import worker
from auditor.runtime.cache import Cache
from auditor.runtime.device import choose_device
from auditor.runtime.passes import Pass, Task
from benchmarks.cluster import differences, local_cluster
from tests.end_to_end.project import Project

NETWORK = """
import os, signal, torch
from pathlib import Path

HERE = Path(__file__).parent

def note(name):
    with (HERE / name).open("a") as file:
        print(os.getpid(), file=file)
    return len((HERE / name).read_text().split())

def build(client, on_workers):
    network = torch.load(HERE / "network.pt", weights_only=False)
    if os.getpid() == client:
        return network
    note("built")

    def watch(_, given):
        if len(given[0]) > 2 and note("ran") == 2 and on_workers == "die once":
            os.kill(os.getpid(), signal.SIGKILL)
        if on_workers == "other code":
            return given[0].flip(1)

    network.register_forward_pre_hook(watch)
    if on_workers == "other weights":
        network[-1].weight.data += 1e-6
    return network.double() if on_workers == "other precision" else network
"""


@pytest.fixture(scope="module")
def address():
    """The workers are forks of one new interpreter, so that torch is imported once."""
    forkserver.set_forkserver_preload(["distributed", "auditor.engine", "torch._dynamo"])
    forkserver.ensure_running()
    with (
        dask.config.set({"distributed.worker.multiprocessing-method": "forkserver"}),
        local_cluster(2) as cluster,
    ):
        yield cluster.scheduler_address
    forkserver._forkserver._stop()  # It would outlive the tests.


@pytest.fixture
def impatient():
    with dask.config.set({"distributed.comm.timeouts.connect": "0.5s"}):
        yield


@pytest.fixture
def no_client_left_open(monkeypatch):
    """Dask can deadlock when the garbage collector closes one client while another starts."""
    started, start = [], Client.start

    def note_and_start(client, **keys):
        started.append(client)
        return start(client, **keys)

    monkeypatch.setattr(Client, "start", note_and_start)
    yield
    assert {client.status for client in started} == {"closed"}


def watched(world, on_workers, **keys):
    (world.folder / "watched.py").write_text(NETWORK, encoding="utf-8")
    torch.save(world.network(), world.folder / "network.pt")
    model = {
        "kind": "python",
        "name": "watched:build",
        "arguments": {"client": os.getpid(), "on_workers": on_workers},
        "classes": ["apple", "pear"],
        "preprocessing": {"resize": [48, 48], "size": 48, "mean": 0, "std": 1},
    }
    return world.spec(**{"model": model} | keys)


def test_a_killed_worker_changes_nothing(world, address, monkeypatch):
    spec = watched(world, "die once", analyses=["groups", "shortcuts"])
    local = run_audit(spec, world.folder / "local").record
    monkeypatch.setenv("AUDITOR_CACHE", str(world.folder / "another cache"))
    spread = run_audit(spec, world.folder / "spread", scheduler=address).record

    assert any(finding.status == "confirmed" for finding in local.findings)
    largest, unequal = differences(local, spread)
    assert (unequal, largest <= 1e-3) == ([], True)
    built, ran = ((world.folder / name).read_text().split() for name in ("built", "ran"))
    assert ran[1] not in ran[2:], "the worker that ran the second batch is dead"
    assert len(ran) >= 5, "four batches, and the lost one again"
    assert set(Counter(built).values()) == {1}
    assert "on cpu" in spread.run.devices["workers"]
    # The workers' results are in this run's cache.
    run_audit(spec, world.folder / "again")
    assert "Measuring pixels: 120 cached" in (world.folder / "again" / "run.log").read_text()


def test_the_comparison_sees_a_changed_figure_and_a_changed_verdict(world):
    record = world.run(analyses=[]).record
    accuracy = record.performance.accuracy.model_copy(update={"low": 0.25})
    performance = record.performance.model_copy(update={"accuracy": accuracy})
    changed = record.model_copy(update={"verdict": "fail", "performance": performance})
    largest, unequal = differences(record, changed)
    assert (largest, unequal) == (abs(record.performance.accuracy.low - 0.25), ["verdict"])


@pytest.mark.parametrize(
    ("on_workers", "phrase"),
    [
        ("other weights", "has the weights digest"),
        ("other precision", "has the precision float64"),
        ("other code", "gives other scores"),
    ],
)
def test_a_worker_with_another_model_is_refused(world, address, on_workers, phrase):
    with pytest.raises(InputError, match=rf"The worker tcp://127.* \(model\): .*{phrase}"):
        run_audit(watched(world, on_workers, analyses=[]), world.folder / "b", scheduler=address)


def test_a_live_module_travels(world, address):
    spec, network = world.spec(analyses=[]), world.network()
    spread = run_audit(spec, world.folder / "spread", model=network, scheduler=address).record
    assert spread.performance == world.run(analyses=[]).record.performance
    assert "on cpu" in spread.run.devices["workers"]
    with socket.socket() as network.connection, pytest.raises(InputError, match="cannot be sent"):
        run_audit(spec, world.folder / "other", model=network, scheduler=address)


@pytest.mark.parametrize(("change", "phrase"), [("remove", "cannot be read"), ("swap", "is not")])
def test_a_worker_that_sees_other_images_says_so(world, address, change, phrase):
    spec = world.spec(analyses=["groups"])
    audit = Audit(spec, read_inputs(spec, world.network()), Gallery(world.folder))
    first, second = audit.data.audit.paths[:2]
    first.unlink() if change == "remove" else first.write_bytes(second.read_bytes())
    with (
        clusters.connect(address, "cpu") as audit.cache.cluster,
        pytest.raises(InputError, match=f"{first.name} {phrase}.*the same paths"),
    ):
        _ = audit.outputs


def test_work_in_flight_is_bounded(address):
    handed = []

    def jobs():
        for number in range(30):
            handed.append(number)
            yield [Task(str(number), (0,))]

    work = Pass(
        description="Joining",
        scope=None,
        batch_size=1,
        load=choose_device,
        run=np.char.add,
    )
    with clusters.connect(address, "cpu") as cluster:
        ahead = [len(handed) - done for done, _ in enumerate(cluster.run([work], jobs()))]
    assert (len(ahead), max(ahead) <= 4) == (30, True)


def test_a_small_batch_does_not_shrink_a_later_pass_of_the_same_name():
    def batch_lengths(_, items):
        return [len(items)] * len(items)

    for size in (1, 3):
        work = Pass(description="Same", scope=None, batch_size=size, run=batch_lengths)
        job, loaders = [Task(0, (0,))] * 3, [("model", pickle.dumps(str))]
        assert worker._work("a run", "cpu", loaders, [work], job) == [[[size]] * 3]
    worker.release("a run")


def test_other_versions_are_refused(address, monkeypatch):
    older = worker.comparable_versions() | {"pillow": "9.0"}
    monkeypatch.setattr(worker, "comparable_versions", lambda: older)
    with pytest.raises(InputError, match=r"this run has 9\.0"), clusters.connect(address, "cpu"):
        pass
    monkeypatch.setattr(clusters, "__version__", "0.0")
    with pytest.raises(InputError, match=r"Install auditor 0\.0"), clusters.connect(address, "cpu"):
        pass


@pytest.mark.usefixtures("impatient", "no_client_left_open")
def test_no_scheduler_and_no_workers(tmp_path):
    project = Project(tmp_path)
    project.class_folders(each=1)

    def run(address):
        return project.command("run", project.spec(), "--out", project.out, "--scheduler", address)

    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        for wrong in (f"127.0.0.1:{silent.getsockname()[1]}", "", "127.0.0.1", "x://127.0.0.1:1"):
            run(wrong).assert_refused("no Dask scheduler answers", "tcp://HOST:8786")
    with local_cluster(0) as empty:
        run(empty.scheduler_address).assert_refused("no worker", "dask worker")


@pytest.mark.usefixtures("no_client_left_open")
def test_a_scheduler_that_goes_away(monkeypatch):
    submit = clusters.Cluster._submit

    def submit_and_close(*arguments):
        future = submit(*arguments)
        cluster.close()
        return future

    monkeypatch.setattr(clusters.Cluster, "_submit", submit_and_close)
    with (
        local_cluster(0) as cluster,
        dask.config.set({"distributed.comm.timeouts.connect": "2s"}),
        pytest.raises(InputError, match=r"no longer answers.*Finished work is kept"),
        clusters.connect(cluster.scheduler_address, "cpu"),
    ):
        pass


@pytest.mark.real_models
@pytest.mark.slow
def test_the_real_scorer_gives_the_same_vectors_on_a_worker(address, tmp_path):
    spec, files = Project(tmp_path), []
    spec.class_folders(each=1)
    spec = load_spec(spec.spec())
    for name in ("chelsea", "coffee"):
        photo(name).save(path := tmp_path / f"{name}.png")
        files.append(ImageFile(path, digest_file(path)))
    with clusters.connect(address, "cpu") as cluster:
        spread = Instruments(spec, Cache(tmp_path / "cold", cluster=cluster)).scorer.embed_images(
            files
        )
        assert cluster.describe() == "1 on cpu"
    local = Instruments(spec, Cache(tmp_path / "also cold")).scorer.embed_images(files)
    assert (spread * local).sum(axis=1) == pytest.approx(1, abs=1e-3)
    assert spread[0] @ local[1] < 0.9
