"""Model passes on a Dask cluster."""

import pickle
import threading
import time
import uuid
import warnings
from collections import Counter
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from dataclasses import replace
from itertools import islice
from typing import Any
from weakref import WeakKeyDictionary

from auditor.errors import InputError
from auditor.runtime import worker
from auditor.runtime.passes import Done, Job, Pass
from auditor.version import __version__

_JOBS_A_THREAD = 2
_RETRIES = 2
_POLL_SECONDS = 1.0
_RESUME = "Finished work is kept; run the command again to go on."


@contextmanager
def connect(address: str, device: str) -> Iterator["Cluster"]:
    """Yield the cluster once a worker has answered. Each worker chooses `device` for itself."""
    try:
        import dask.config
        import dask.utils
        import distributed
    except ImportError as error:
        raise InputError(
            "--scheduler needs the extra `dask`: in auditor's repository, run pip install '.[dask]'"
        ) from error
    patience = dask.utils.parse_timedelta(dask.config.get("distributed.comm.timeouts.connect"))
    try:
        if not isinstance(address, str) or not address.strip():
            raise ValueError("that is not an address")  # Dask would start a cluster of its own.
        client = _start(distributed.Client, address.strip(), patience)
    except (OSError, ValueError, TypeError, RuntimeError) as error:
        raise InputError(
            f"--scheduler {address!r}: no Dask scheduler answers there ({error}). Give the address "
            "that `dask scheduler` prints, such as tcp://HOST:8786."
        ) from error
    cluster = Cluster(client, address, device, patience)
    try:
        list(cluster.run([], [[]]))
        yield cluster
    finally:
        cluster.close()


def _start(client_type: Any, address: str, patience: float) -> Any:
    # Dask leaves a client that failed to connect for the garbage collector to close, and that
    # deadlocks if it happens while another client starts. Two steps keep hold of it.
    client = client_type.__new__(client_type)
    try:
        client.__init__(address, timeout=patience, set_as_default=False)
    except BaseException:
        with suppress(Exception):
            client.close(timeout=5)
        raise
    return client


class Cluster:
    def __init__(self, client: Any, address: str, device: str, patience: float) -> None:
        self._client, self._where, self._patience = client, f"--scheduler {address}", patience
        self._terms = worker.Terms(uuid.uuid4().hex, device, worker.comparable_versions())
        self._loaders: WeakKeyDictionary[Callable[[str], Any], Any] = WeakKeyDictionary()
        self._devices: dict[str, str] = {}
        self._threads = 0
        self._counted = 0.0
        self._idle_since: float | None = None

    def describe(self) -> str:
        """The workers that have returned results."""
        counts = Counter(self._devices.values())
        return ", ".join(f"{count} on {name}" for name, count in sorted(counts.items())) or "none"

    def run(
        self, passes: Sequence[Pass], jobs: Iterable[Job]
    ) -> Generator[tuple[int, Done], None, None]:
        """As `run_here`, but jobs finish in any order."""
        bare = [replace(work, model=None, load=None) for work in passes]
        waiting, flying = enumerate(jobs), dict[Any, int]()
        news = threading.Event()
        self._idle_since = None
        try:
            loaders = [self._loader(work) for work in passes]
            names = [loader.key for loader in loaders]
            while True:
                room = _JOBS_A_THREAD * max(self._count_threads(), 1) - len(flying)
                for position, job in islice(waiting, max(room, 0)):
                    request = pickle.dumps((self._terms, names, bare, job))
                    future = self._submit(_entry(), __version__, request, loaders)
                    future.add_done_callback(lambda _: news.set())
                    flying[future] = position
                if not flying:
                    return
                news.wait(_POLL_SECONDS)
                news.clear()
                for future in [future for future in flying if future.done()]:
                    if (done := self._result(future)) is not None:
                        yield flying.pop(future), done
                        future.release()
        finally:
            for future in flying:
                future.release()

    def close(self) -> None:
        # A cluster that has gone must not hide the error that says so.
        with suppress(Exception):
            self._client.run(worker.release, self._terms.run, on_error="ignore", callback_timeout=5)
        with suppress(Exception):
            self._client.close(timeout=5)

    def _loader(self, work: Pass) -> Any:
        """A task, not scattered data, so that the scheduler can make it again after any loss."""
        assert work.load is not None
        if work.load not in self._loaders:
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "Sending large graph")  # A live module's weights.
                self._loaders[work.load] = self._submit(bytes, pickle.dumps(work.load))
        return self._loaders[work.load]

    def _submit(self, function: Callable[..., Any], *arguments: Any) -> Any:
        key = f"auditor-{uuid.uuid4().hex}"
        try:
            return self._client.submit(function, *arguments, key=key, retries=_RETRIES)
        except Exception as error:  # Dask's error for a closed client is of no special type.
            if self._client.status == "running" and not isinstance(error, CancelledError):
                raise
            raise self._lost() from error

    def _result(self, future: Any) -> Done | None:
        """None if the result was lost with its worker, and is being computed again."""
        from distributed import KilledWorker

        try:
            address, problem, answer = future.result(timeout=self._patience)
        except TimeoutError:
            if future.status == "error":  # The task's own.
                raise
            return None
        except KilledWorker as error:
            raise InputError(
                f"{self._where}: several workers died on the same batch, most likely for lack of "
                f"memory. Read their logs, and give each more with --memory-limit. {_RESUME}"
            ) from error
        except (CancelledError, OSError) as error:
            if future.status == "error":
                raise
            raise self._lost() from error
        if problem:
            raise InputError(f"The worker {address}: {problem}")
        device, done = pickle.loads(answer)
        if done:
            self._devices[address] = device
        return list(done)

    def _count_threads(self) -> int:
        """Dask waits for ever for a worker, and for one that it has paused for lack of memory."""
        now = time.monotonic()
        if now - self._counted < _POLL_SECONDS:
            return self._threads
        self._counted = now
        if (scheduler := self._client.scheduler) is None:
            raise self._lost()
        try:
            about = self._client.sync(
                scheduler.identity, n_workers=-1, callback_timeout=self._patience
            )
        except (OSError, RuntimeError, CancelledError) as error:
            raise self._lost() from error
        workers = about["workers"].values()
        self._threads = sum(one["nthreads"] for one in workers if one["status"] == "running")
        if self._threads:
            self._idle_since = None
        elif self._idle_since is None:
            self._idle_since = now
        elif now - self._idle_since > self._patience:
            fix = (
                "Its workers are paused: give each more memory with --memory-limit."
                if workers
                else "Start one with `dask worker ADDRESS`."
            )
            raise InputError(
                f"{self._where}: the cluster has had no worker at work for {self._patience:g} s. "
                f"{fix} {_RESUME}"
            )
        return self._threads

    def _lost(self) -> InputError:
        return InputError(f"{self._where}: the scheduler no longer answers. {_RESUME}")


def _entry() -> Callable[..., tuple[str, str, bytes]]:
    """An inner function is pickled whole. So the scheduler needs no auditor, and a worker that
    has none, or another version, can say so."""

    def on_worker(version: str, request: bytes, loaders: list[bytes]) -> tuple[str, str, bytes]:
        from distributed import get_worker

        address, fix = get_worker().address, f"Install auditor {version} on every worker."
        try:
            import auditor

            if auditor.__version__ != version:
                return address, f"it has auditor {auditor.__version__}. {fix}", b""
            from auditor.runtime.worker import serve
        except (ImportError, AttributeError) as error:
            return address, f"it cannot import auditor ({error}). {fix}", b""
        try:
            return address, "", serve(request, loaders)
        except auditor.InputError as error:  # Returned, because a retry would not mend it.
            return address, str(error), b""

    return on_worker
