"""A model's work on many items, described so that this process or another machine can do it."""

import os
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import partial
from itertools import groupby, islice
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from auditor.runtime.batches import Batches, batched, by_pixels, return_freed_memory

Row = list[NDArray[Any]]
"""One item's results."""
Read = Callable[[Any], AbstractContextManager[Any]]

_MOST_THREADS = 8
_ITEMS_A_THREAD = 8
_JOBS_AHEAD = 2


@dataclass(frozen=True, eq=False, kw_only=True)
class Pass:
    """With `load`, every field but `model` is pickled, so functions must be importable."""

    description: str
    scope: Sequence[object] | None
    """As in `Cache.map`."""
    batch_size: int
    model: Any = None
    load: Callable[[str], Any] | None = None
    """Gives a worker, on this device, a model equal to `model`. None: it runs only here."""
    read: Read = nullcontext
    """Opens an item. Passes that run together share what it gives, and must not change it."""
    read_elsewhere: Read = nullcontext
    """The same on a worker, whose files may not be ours."""
    prepare: Callable[[Any, Any], Any] | None = None
    """From the model and an opened item to an input. Several threads call it at once."""
    pixels: Callable[[Any, Any], int] | None = None
    """From the model and an unopened item to the size of that input. None: it is always small."""
    run: Callable[[Any, list[Any]], Any]
    """From the model and a batch of inputs to a result for each, or a tuple of such columns."""
    is_ragged: bool = False
    """Results differ in shape from item to item, so each column is an array of arrays."""


class Task(NamedTuple):
    item: Any
    passes: tuple[int, ...]
    """The positions of the passes that lack it."""


Job = Sequence[Task]
Done = list[list[Row]]
"""By pass, then by the job's tasks that name that pass."""


def plan_jobs(
    passes: Sequence[Pass], items: Sequence[Any], lacking: Sequence[set[int]]
) -> Iterator[dict[int, tuple[int, ...]]]:
    """Yield each job's places in `items`, with the positions of the passes that lack them.

    The jobs are the same wherever they run, since the last digits of a result depend on them.
    """

    def pixels(wanted: tuple[int, int]) -> int:
        work = passes[wanted[1]]
        return work.pixels(work.model, items[wanted[0]]) if work.pixels else 0

    for places in batched(sorted(set().union(*lacking)), max(w.batch_size for w in passes)):
        wanted = [(p, i) for p in places for i, lacks in enumerate(lacking) if p in lacks]
        for job in by_pixels(wanted, pixels):
            yield {p: tuple(i for _, i in own) for p, own in groupby(job, itemgetter(0))}


def run_here(
    passes: Sequence[Pass], jobs: Iterable[Job]
) -> Generator[tuple[int, Done], None, None]:
    """Yield each job's position and results. Threads prepare the next jobs while models run."""
    sizes = [Batches(work.batch_size, work.description) for work in passes]
    prepare = partial(prepare_tasks, passes, read=passes[0].read)
    pool = ThreadPoolExecutor(min(_MOST_THREADS, _usable_cores()), "auditor-read")

    def start(job: Job) -> list[Future[list[dict[int, Any]]]]:
        return [pool.submit(prepare, tasks) for tasks in batched(job, _ITEMS_A_THREAD)]

    try:
        waiting = iter(jobs)
        ahead = deque(map(start, islice(waiting, _JOBS_AHEAD)))
        position = 0
        while ahead:
            prepared = [inputs for part in ahead.popleft() for inputs in part.result()]
            ahead.extend(map(start, islice(waiting, 1)))
            yield position, run_prepared(passes, prepared, sizes)
            position += 1
    finally:
        pool.shutdown(cancel_futures=True)
        return_freed_memory()


def prepare_tasks(passes: Sequence[Pass], tasks: Job, *, read: Read) -> list[dict[int, Any]]:
    """Open each item once, and return its input for each pass that lacks it."""

    def for_pass(work: Pass, opened: Any) -> Any:
        return work.prepare(work.model, opened) if work.prepare else opened

    def for_task(task: Task) -> dict[int, Any]:
        with read(task.item) as opened:
            return {position: for_pass(passes[position], opened) for position in task.passes}

    return [for_task(task) for task in tasks]


def run_prepared(
    passes: Sequence[Pass], prepared: list[dict[int, Any]], sizes: Sequence[Batches]
) -> Done:
    done: Done = []
    for position, (work, batches) in enumerate(zip(passes, sizes, strict=True)):
        inputs = [by_pass[position] for by_pass in prepared if position in by_pass]
        done.append([])
        for result in batches.map(partial(work.run, work.model), inputs):
            columns = result if isinstance(result, tuple) else (result,)
            done[-1] += [list(map(np.asarray, row)) for row in zip(*columns, strict=True)]
    return done


def _usable_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1
