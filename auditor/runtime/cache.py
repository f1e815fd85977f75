"""Results of model calls, kept by content so that no call is made twice."""

import hashlib
import json
import logging
from collections.abc import Callable, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import PIL
from numpy.typing import NDArray

from auditor.runtime.batches import Batches
from auditor.runtime.cluster import Cluster
from auditor.runtime.packing import pack, unpack
from auditor.runtime.passes import Pass, Row, Task, plan_jobs, run_here
from auditor.runtime.progress import progress
from auditor.runtime.store import Store
from auditor.version import __version__

Item = TypeVar("Item")
# A new release of either may decode or measure differently, so it starts afresh.
_VERSIONS = (__version__, PIL.__version__)
_log = logging.getLogger(__name__)


class Cache:
    """Each batch is stored as it ends, so an interrupted run resumes."""

    def __init__(self, folder: Path | None = None, *, cluster: Cluster | None = None) -> None:
        self._store = Store(folder)
        self.file = self._store.file
        self.cluster = cluster
        self._planned: dict[Pass, _Table] = {}

    def map(
        self,
        compute: Callable[[list[Item]], Sequence[NDArray[Any]] | NDArray[Any]],
        items: Sequence[Item],
        *,
        keys: Sequence[str],
        scope: Sequence[object] | None,
        batch_size: int,
        description: str,
    ) -> list[NDArray[Any]]:
        """Return an array for each item, computing here only those that are not stored.

        `keys` stand for the items' content, and `scope` for all else that the result depends
        on. Its first part is the kind that `auditor cache` shows. With no scope, nothing is read
        or stored.
        """
        if len(keys) != len(items):
            raise ValueError(f"{len(items)} items need as many keys, not {len(keys)}")
        found: dict[int, NDArray[Any]] = {}

        def keep(place: int, row: Row) -> None:
            found[place] = row[0].copy()

        def run(places: list[int]) -> tuple[list[int], list[Row]]:
            return places, [[np.asarray(a)] for a in compute([items[p] for p in places])]

        order = _Order(self._store, keys, scope, description, keep)
        with progress(description, total=len(order.missing)) as advance:
            for places, rows in Batches(batch_size, description).map(run, order.missing):
                order.finish(places, rows)
                advance(len(places))
        return [found[place] for place in order.first_places]

    def run(self, work: Pass, items: Sequence[Any], *, keys: Sequence[str]) -> list[NDArray[Any]]:
        """Return each of the pass's columns as one array, with a row for each item.

        This streams: beyond those arrays, it holds a few batches.
        """
        if work in self._planned and self._planned[work].keys == keys:
            table = self._planned.pop(work)
        else:
            table = _Table(self._store, work, keys)
        along = [t for t in self._planned.values() if t.work.read is work.read and t.keys == keys]
        if tables := [t for t in (*along, table) if t.order.missing]:
            self._compute(tables, items)
        return table.columns()

    def plan(self, work: Pass, *, keys: Sequence[str]) -> None:
        """Have the next `run` over these keys do this pass too, so that items are opened once.

        The results wait in memory for this pass's own `run`.
        """
        self._planned[work] = _Table(self._store, work, keys)

    def _compute(self, tables: "list[_Table]", items: Sequence[Any]) -> None:
        passes = [table.work for table in tables]
        jobs = list(plan_jobs(passes, items, [set(table.order.missing) for table in tables]))
        tasks = ([Task(items[place], lacks) for place, lacks in job.items()] for job in jobs)
        workers_can_load = all(work.load for work in passes)
        run_jobs = self.cluster.run if self.cluster and workers_can_load else run_here
        description = " + ".join(work.description for work in passes)
        with (
            progress(description, total=sum(map(len, jobs))) as advance,
            closing(run_jobs(passes, tasks)) as finished,
        ):
            for position, done in finished:
                job = jobs[position]
                for i, (table, rows) in enumerate(zip(tables, done, strict=True)):
                    table.order.finish([place for place, lacks in job.items() if i in lacks], rows)
                advance(len(job))
        for table in tables:
            table.order.missing = []


class _Order:
    """Results that are wanted. Each goes to `keep` once, with the first place of its key."""

    def __init__(
        self,
        store: Store,
        keys: Sequence[str],
        scope: Sequence[object] | None,
        description: str,
        keep: Callable[[int, Row], None],
    ) -> None:
        self._store, self._keep = store, keep
        self._kind = str(scope[0]) if scope else None
        prefix = json.dumps([*_VERSIONS, *(scope or ())])
        self._keys = [hashlib.sha256((prefix + json.dumps(key)).encode()).digest() for key in keys]
        places: dict[bytes, int] = {}
        self.first_places = [places.setdefault(key, p) for p, key in enumerate(self._keys)]
        distinct = len(places)
        if self._kind:
            for key, value in store.read(list(places), self._kind):
                keep(places.pop(key), unpack(value))
        self.missing = list(places.values())
        _log.info("%s: %d cached, %d to compute", description, distinct - len(places), len(places))

    def finish(self, places: list[int], rows: list[Row]) -> None:
        fresh = dict(zip(places, rows, strict=True))
        if self._kind and fresh:
            self._store.write({self._keys[p]: pack(row) for p, row in fresh.items()}, self._kind)
        for place, row in fresh.items():
            self._keep(place, row)


class _Table:
    """A pass's results, written straight into the arrays that its caller gets."""

    def __init__(self, store: Store, work: Pass, keys: Sequence[str]) -> None:
        self.work, self.keys = work, keys
        count = len(keys)
        columns: list[NDArray[Any]] = []

        # It does not refer to `self`: a cycle would hold these arrays until the next collection.
        def keep(place: int, row: Row) -> None:
            if not columns and work.is_ragged:
                columns.extend(np.empty(count, object) for _ in row)
            elif not columns:
                types = (object if part.dtype.kind == "U" else part.dtype for part in row)
                shapes = ((count, *part.shape) for part in row)
                columns.extend(map(np.empty, shapes, types))
            for column, part in zip(columns, row, strict=True):
                column[place] = part[()]

        self._columns = columns
        self.order = _Order(store, keys, work.scope, work.description, keep)

    def columns(self) -> list[NDArray[Any]]:
        first = np.array(self.order.first_places, dtype=int)
        repeats = np.flatnonzero(first != np.arange(len(first)))
        for column in self._columns:
            column[repeats] = column[first[repeats]]
        return self._columns or [np.empty(0)]
