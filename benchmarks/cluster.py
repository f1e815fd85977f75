"""Sizes a Dask worker, and shows that killing one of two changes no result.

    python -m benchmarks.cluster [--only sizing|kill]

Both use the real models, one core for each worker, and empty caches. Exits 1 if the audits differ.
"""

import argparse
import logging
import math
import os
import shutil
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple
from unittest import mock

import dask.config
import psutil
from distributed import Client, LocalCluster
from PIL import Image

from auditor import load_spec, run_audit
from auditor.demo.build import build_demo
from auditor.instruments import vocabulary
from auditor.instruments.images import ImageFile
from auditor.instruments.instruments import Instruments
from auditor.instruments.pixels import PIXEL_PASS
from auditor.models.loading import load_model
from auditor.record.digests import digest_file
from auditor.record.schema import Record
from auditor.runtime.batches import keep_freed_memory
from auditor.runtime.cache import Cache
from auditor.runtime.cluster import connect
from auditor.runtime.passes import Pass
from auditor.runtime.store import Store
from auditor.spec.schema import Spec
from auditor.spec.settings import NamingSettings
from auditor.tasks.classifying import model_pass

TOLERANCE = 1e-3
PHOTO_SIZE = (500, 375)  # A usual ImageNet picture.
CAPTIONS_A_WORKER = 8


class Timing(NamedTuple):
    per_second: float
    processor_seconds: float
    """For one image."""
    peak_bytes: int


@contextmanager
def local_cluster(workers: int) -> Iterator[LocalCluster]:
    # Dask's own profiling wakes every few milliseconds, which a busy machine pays for dearly.
    quiet = {"distributed.worker.profile.enabled": False, "distributed.admin.tick.interval": "1s"}
    # Dask leaves OMP_NUM_THREADS=1 in this process, which would hold later commands to one core.
    with mock.patch.dict(os.environ):
        with dask.config.set(quiet):
            cluster = LocalCluster(
                host="127.0.0.1",
                processes=True,
                n_workers=workers,
                threads_per_worker=1,
                memory_limit=0,
                dashboard_address="127.0.0.1:0",
                scheduler_kwargs={"dashboard": False},
                silence_logs=logging.CRITICAL,
            )
        with cluster:
            yield cluster


def differences(first: Record, second: Record) -> tuple[float, list[str]]:
    """Return the largest difference in a figure, and the places where anything else differs."""
    gaps, unequal = [0.0], []

    def compare(a: Any, b: Any, place: str) -> None:
        if isinstance(a, dict) and isinstance(b, dict) and a.keys() == b.keys():
            for key in a:
                compare(a[key], b[key], f"{place}.{key}".lstrip("."))
        elif isinstance(a, list) and isinstance(b, list) and len(a) == len(b):
            for position, pair in enumerate(zip(a, b, strict=True)):
                compare(*pair, f"{place}[{position}]")
        elif isinstance(a, float) and isinstance(b, float) and math.isfinite(a - b):
            gaps.append(abs(a - b))
        elif a != b:
            unequal.append(place)

    compare(*(record.model_dump(mode="json", exclude={"run"}) for record in (first, second)), "")
    return max(gaps), unequal


def small_demo(folder: Path) -> Spec:
    """A third of the demo's audit images, with fewer and shorter captions."""
    file = build_demo(folder, plant=True)
    for number, path in enumerate(sorted(folder.glob("audit/*/*.jpg"))):
        if number % 3:
            path.unlink()
    shutil.rmtree(folder / "train")
    text = file.read_text(encoding="utf-8").replace("  train: train\n", "")
    text += "naming: {k: 2, caption_tokens: 24}\nsearch: {vocabulary: [cat]}\n"
    text += "analyses: [keywords, shortcuts, heatmaps]\n"
    file.write_text(text, encoding="utf-8")
    return load_spec(file)


@contextmanager
def a_tenth_of_the_vocabulary() -> Iterator[None]:
    """Encoding all of it would take most of each audit."""
    terms = vocabulary.built_in_terms()[::10]
    vocabulary.built_in_terms.cache_clear()
    with mock.patch.object(vocabulary, "parse_terms", return_value=terms):
        vocabulary.built_in_terms()
    try:
        yield
    finally:
        vocabulary.built_in_terms.cache_clear()


def worker_processes(client: Client) -> list[psutil.Process]:
    return [psutil.Process(pid) for pid in client.run(os.getpid).values()]


@contextmanager
def watching_memory(processes: list[psutil.Process]) -> Iterator[list[int]]:
    peaks, stop = [0], threading.Event()

    def watch() -> None:
        while not stop.wait(0.1):
            peaks[0] = max(peaks[0], *(process.memory_info().rss for process in processes))

    thread = threading.Thread(target=watch)
    thread.start()
    try:
        yield peaks
    finally:
        stop.set()
        thread.join()


def time_pass(work: Pass, files: list[ImageFile], cache: Cache, client: Client) -> Timing:
    processes = worker_processes(client)

    def used() -> float:
        return sum(sum(process.cpu_times()[:2]) for process in processes)

    with watching_memory(processes) as peak:
        started, before = time.perf_counter(), used()
        cache.run(work, files, keys=[str(place) for place in range(len(files))])
        seconds = time.perf_counter() - started
        return Timing(len(files) / seconds, (used() - before) / len(files), peak[0])


def load_everywhere(work: Pass, file: ImageFile, cache: Cache) -> None:
    """Loading takes so long that each of two workers gets one of these jobs."""
    cache.run(replace(work, batch_size=1), [file] * 2, keys=["0", "1"])


def sizing(spec: Spec, folder: Path) -> None:
    files = []
    for number, path in enumerate(sorted(spec.data.audit.glob("*/*.jpg"))[::5]):
        with Image.open(path) as image:
            image.resize(PHOTO_SIZE).save(photo := folder / f"{number}.jpg", quality=92)
        files.append(ImageFile(photo, digest_file(photo)))
    files *= 20
    with (
        local_cluster(2) as workers,
        Client(workers, set_as_default=False) as client,
        connect(workers.scheduler_address, "cpu") as cluster,
    ):
        cache = Cache(folder / "unused", cluster=cluster)
        usual = Instruments(spec.model_copy(update={"naming": NamingSettings()}), cache)
        captions = replace(usual.captioner.image_pass, batch_size=CAPTIONS_A_WORKER)
        passes = [
            (replace(work, scope=None, description=name), count)
            for name, work, count in (
                ("Pixel measures", PIXEL_PASS, 256),
                ("ResNet-18", model_pass(load_model(spec), ""), 128),
                ("SigLIP, images", usual.scorer.image_pass, 48),
                ("SmolVLM, captions", captions, CAPTIONS_A_WORKER),
            )
        ]
        with_two = []
        for work, count in passes:
            load_everywhere(work, files[0], cache)
            with_two.append(time_pass(work, files[: 2 * count], cache, client))
        workers.scale(1)
        while len(client.nthreads()) > 1:
            time.sleep(0.1)
        with_one = [time_pass(work, files[:count], cache, client) for work, count in passes]
    print(
        "| Pass | Images a second, 1 worker | 2 workers | Processor seconds an image "
        "| Peak memory of a worker |\n| --- | --- | --- | --- | --- |"
    )
    for (work, _), one, two in zip(passes, with_one, with_two, strict=True):
        print(
            f"| {work.description} | {one.per_second:.3g} | {two.per_second:.3g} "
            f"| {one.processor_seconds:.3g} | {two.peak_bytes / 1e9:.1f} GB |"
        )
    print("A worker's memory includes the models of the rows above.\n", flush=True)


@contextmanager
def killing_a_busy_worker(client: Client, cache: Path) -> Iterator[list[str]]:
    """Once the first image vectors have arrived, send SIGKILL to a worker that has work."""
    killed: list[str] = []
    stop, pids = threading.Event(), client.run(os.getpid)

    def watch() -> None:
        while not killed and not stop.wait(0.5):
            if any(holding.kind == "scorer" for holding in Store(cache).holdings()):
                for address in [address for address, keys in client.processing().items() if keys]:
                    with suppress(psutil.NoSuchProcess):
                        psutil.Process(pids[address]).kill()
                        killed.append(address)
                        break

    thread = threading.Thread(target=watch)
    thread.start()
    try:
        yield killed
    finally:
        stop.set()
        thread.join()


def kill(spec: Spec, folder: Path) -> bool:
    os.environ["AUDITOR_CACHE"] = str(folder / "cluster cache")
    with (
        local_cluster(2) as workers,
        Client(workers, set_as_default=False) as client,
        killing_a_busy_worker(client, folder / "cluster cache") as killed,
    ):
        address = workers.scheduler_address
        spread = run_audit(spec, folder / "spread", device="cpu", scheduler=address).record
    os.environ["AUDITOR_CACHE"] = str(folder / "local cache")
    local = run_audit(spec, folder / "local", device="cpu").record
    largest, unequal = differences(local, spread)
    for name, record in (("Local", local), ("Cluster", spread)):
        confirmed = [f.concept for f in record.findings if f.status == "confirmed"]
        print(
            f"{name}: {record.verdict}, {record.performance.n} images, "
            f"{len(record.findings)} findings, confirmed {confirmed}"
        )
    print(f"Workers killed at work: {len(killed)}. With results: {spread.run.devices['workers']}")
    print(f"Largest difference in a figure: {largest:.2g} (target {TOLERANCE:g})")
    print(f"Other differences in the record: {unequal or 'none'}")
    return bool(killed) and not unequal and largest <= TOLERANCE


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=["sizing", "kill"])
    only = parser.parse_args().only
    keep_freed_memory()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        spec = small_demo(folder / "demo")
        if only != "kill":
            sizing(spec, folder)
        if only == "sizing":
            return 0
        with a_tenth_of_the_vocabulary():
            return int(not kill(spec, folder))


if __name__ == "__main__":
    sys.exit(main())
