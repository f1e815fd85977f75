"""Results of model calls, kept by content so that no call is made twice."""

import hashlib
import io
import json
import logging
import os
import sqlite3
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray
from platformdirs import user_cache_path

from auditor.errors import InputError
from auditor.runtime.progress import progress

Item = TypeVar("Item")
Result = TypeVar("Result")
# The statements are fixed, so a plain error means that the table's definition is damaged.
_DAMAGED = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR)
_log = logging.getLogger(__name__)


def cache_folder() -> Path:
    return (
        Path(os.environ.get("AUDITOR_CACHE") or user_cache_path("auditor")).expanduser().resolve()
    )


class Cache:
    """One SQLite file. Each batch is committed as it ends, so an interrupted run resumes."""

    def __init__(self, folder: Path | None = None) -> None:
        self.file = (folder or cache_folder()) / "results.sqlite"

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
        """Return an array for each item, computing only those that are not stored.

        `keys` stand for the items' content, and `scope` for all else that the result depends
        on. With no scope, nothing is read or stored.
        """
        stored_keys = _scoped(keys, scope or ())
        found = self._read(stored_keys) if scope else {}
        missing = {k: item for k, item in zip(stored_keys, items, strict=True) if k not in found}
        _log.info("%s: %d cached, %d to compute", description, len(found), len(missing))
        with progress(description, total=len(missing)) as advance:
            for batch in batched(list(missing), batch_size):
                arrays = compute([missing[key] for key in batch])
                fresh = dict(zip(batch, map(np.asarray, arrays), strict=True))
                if scope:
                    self._write(fresh)
                found.update(fresh)
                advance(len(batch))
        return [found[key] for key in stored_keys]

    def count_missing(self, *, keys: Sequence[str], scope: Sequence[object] | None) -> int:
        return len(set(keys)) - (len(self._read(_scoped(keys, scope))) if scope else 0)

    def _read(self, keys: Sequence[bytes]) -> dict[bytes, NDArray[Any]]:
        def select(database: sqlite3.Connection) -> dict[bytes, NDArray[Any]]:
            found = {}
            for key in keys:
                query = "SELECT CAST(value AS BLOB), checksum FROM results WHERE key = ?"
                row = database.execute(query, (key,)).fetchone()
                if row and row[0] and zlib.crc32(key + row[0]) == row[1]:
                    found[key] = np.load(io.BytesIO(row[0]), allow_pickle=False)
                elif row:
                    _log.info("A damaged cache entry is computed again.")
            return found

        return self._transact(select)

    def _write(self, arrays: dict[bytes, NDArray[Any]]) -> None:
        rows = []
        for key, array in arrays.items():
            buffer = io.BytesIO()
            np.save(buffer, array, allow_pickle=False)
            rows.append((key, buffer.getvalue(), zlib.crc32(key + buffer.getvalue())))
        self._transact(lambda db: db.executemany("REPLACE INTO results VALUES (?, ?, ?)", rows))

    def _transact(
        self, work: Callable[[sqlite3.Connection], Result], *, may_reset: bool = True
    ) -> Result:
        try:
            self.file.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
            with closing(sqlite3.connect(self.file, timeout=120)) as database, database:
                database.execute(
                    "CREATE TABLE IF NOT EXISTS results "
                    "(key BLOB PRIMARY KEY, value BLOB, checksum INTEGER)"
                )
                return work(database)
        except (sqlite3.Error, OSError, UnicodeDecodeError) as error:
            code = getattr(error, "sqlite_errorcode", 0) & 0xFF
            if may_reset and (code in _DAMAGED or isinstance(error, UnicodeDecodeError)):
                _log.warning("The cache %s was damaged and starts afresh.", self.file)
                self.file.unlink(missing_ok=True)
                return self._transact(work, may_reset=False)
            raise InputError(
                f"The cache {self.file} cannot be used ({error}). Free some space on its disk, "
                "or set AUDITOR_CACHE to a folder that can be written."
            ) from error


def _scoped(keys: Sequence[str], scope: Sequence[object]) -> list[bytes]:
    prefix = json.dumps(list(scope))
    return [hashlib.sha256((prefix + json.dumps(key)).encode()).digest() for key in keys]


def batched(items: Sequence[Item], size: int) -> Iterator[list[Item]]:
    for start in range(0, len(items), size):
        yield list(items[start : start + size])
