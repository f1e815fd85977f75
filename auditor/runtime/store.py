"""The cache's file: values by key in SQLite, of which the least recently used go first."""

import logging
import os
import re
import sqlite3
import time
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple, TypeVar

from platformdirs import user_cache_path
from pydantic import ByteSize, TypeAdapter

from auditor.errors import InputError
from auditor.runtime.batches import batched

Result = TypeVar("Result")
DEFAULT_LIMIT = "10GB"
_LEAST_LIMIT = 10**6
_KEPT_SHARE = 0.9  # Trimming to just under the limit would trim again after every batch.
_KEYS_A_QUERY = 900
# Use is noted in a table of its own, so that reading a value does not write it again.
_TABLES = (
    "results (key BLOB PRIMARY KEY, value BLOB, checksum INTEGER)",
    "usage (key BLOB PRIMARY KEY, kind TEXT, size INTEGER, used REAL) WITHOUT ROWID",
)
# The statements are fixed, so a plain error means that a table's definition is damaged.
_DAMAGED = (
    sqlite3.SQLITE_CORRUPT,
    sqlite3.SQLITE_NOTADB,
    sqlite3.SQLITE_ERROR,
    sqlite3.SQLITE_CONSTRAINT,
    sqlite3.SQLITE_MISMATCH,
)
_log = logging.getLogger(__name__)


class Holding(NamedTuple):
    kind: str
    entries: int
    size: int


def cache_folder() -> Path:
    return (
        Path(os.environ.get("AUDITOR_CACHE") or user_cache_path("auditor")).expanduser().resolve()
    )


def cache_limit() -> int:
    text = os.environ.get("AUDITOR_CACHE_LIMIT", "").strip() or DEFAULT_LIMIT
    # pydantic alone would pass over the end of `1,5GB`, and read `5` as five bytes.
    if match := re.fullmatch(r"(\d{1,15}(?:\.\d+)?) *([kmgt]i?)b?", text, re.IGNORECASE | re.ASCII):
        limit = int(TypeAdapter(ByteSize).validate_python(f"{match[1]}{match[2]}B"))
        if limit >= _LEAST_LIMIT:
            return limit
    raise InputError(
        f"AUDITOR_CACHE_LIMIT is {text!r}. Set it to a size of 1MB or more, with its unit, such "
        f"as 500MB or 2.5GB. Without it, the limit is {DEFAULT_LIMIT}."
    )


def in_words(size: int) -> str:
    return ByteSize(size).human_readable(decimal=True, separator=" ")


class Store:
    """Each call connects anew, so that it follows a file that another run has replaced."""

    def __init__(self, folder: Path | None = None) -> None:
        self.file = (folder or cache_folder()) / "results.sqlite"
        self.limit = cache_limit()
        self._started = time.time()
        self._has_warned = False

    def read(self, keys: Sequence[bytes], kind: str) -> Iterator[tuple[bytes, bytes]]:
        """Yield each of these distinct keys that has a sound value, and note that it was used."""
        sizes = {}
        for some in batched(keys, _KEYS_A_QUERY):
            for key, value in self._transact(partial(_select, keys=some)).items():
                sizes[key] = len(value)
                yield key, value
        if sizes:
            with suppress(InputError):  # A cache that cannot be written can still be read.
                self._transact(lambda database: _note_use(database, sizes, kind))
                self._trim()

    def write(self, values: Mapping[bytes, bytes], kind: str) -> None:
        def insert(database: sqlite3.Connection) -> None:
            rows = ((key, value, _checksum(key, value)) for key, value in values.items())
            database.executemany("REPLACE INTO results VALUES (?, ?, ?)", rows)
            _note_use(database, {key: len(value) for key, value in values.items()}, kind)

        self._transact(insert)
        self._trim()

    def size(self) -> int:
        try:
            return self.file.stat().st_size
        except (FileNotFoundError, NotADirectoryError):
            return 0

    def holdings(self) -> list[Holding]:
        if not self.size():
            return []
        query = "SELECT kind, COUNT(*), TOTAL(size) FROM usage GROUP BY kind"
        rows = self._transact(lambda database: database.execute(query).fetchall())
        return [Holding(str(kind), entries, int(size)) for kind, entries, size in rows]

    def clear(self) -> None:
        """Empty the file under its lock, which unlike deleting it is safe while others run."""
        if self.size():
            self._transact(_empty)

    def _trim(self) -> None:
        if self.size() <= self.limit:
            return
        newest = self._transact(partial(_evict, target=int(self.limit * _KEPT_SHARE)))
        if newest >= self._started and not self._has_warned:
            self._has_warned = True
            _log.warning(
                "This run needs more than the cache's limit of %s, so the next will compute some "
                "results again. Raise AUDITOR_CACHE_LIMIT to keep them all.",
                in_words(self.limit),
            )

    def _transact(
        self, work: Callable[[sqlite3.Connection], Result], *, may_reset: bool = True
    ) -> Result:
        try:
            self.file.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
            with closing(sqlite3.connect(self.file, timeout=120)) as database, database:
                # A killed process loses nothing by this. What a power cut damages is found by
                # the checksums.
                database.execute("PRAGMA synchronous = OFF")
                if not self.size():
                    database.execute("PRAGMA auto_vacuum = FULL")
                for table in _TABLES:
                    database.execute(f"CREATE TABLE IF NOT EXISTS {table}")
                return work(database)
        except (sqlite3.Error, OSError, UnicodeDecodeError) as error:
            code = getattr(error, "sqlite_errorcode", 0) & 0xFF
            undecodable = isinstance(error, UnicodeDecodeError) or "UTF-8" in str(error)
            if may_reset and (code in _DAMAGED or undecodable):
                _log.warning("The cache %s was damaged and starts afresh.", self.file)
                self.file.unlink(missing_ok=True)
                return self._transact(work, may_reset=False)
            # Another run found damage, and took the file away from under this one.
            if may_reset and code == sqlite3.SQLITE_READONLY:
                return self._transact(work, may_reset=False)
            raise InputError(
                f"The cache {self.file} cannot be used ({error}). Free some space on its disk, "
                "or set AUDITOR_CACHE to a folder that can be written."
            ) from error


def _checksum(key: bytes, value: bytes) -> int:
    return zlib.crc32(value, zlib.crc32(key))


def _select(database: sqlite3.Connection, keys: list[bytes]) -> dict[bytes, bytes]:
    query = (
        "SELECT CAST(key AS BLOB), CAST(value AS BLOB), checksum FROM results "
        f"WHERE key IN ({','.join('?' * len(keys))})"
    )
    wanted, found = set(keys), {}
    for key, value, checksum in database.execute(query, keys):
        if key in wanted and value and _checksum(key, value) == checksum:
            found[key] = value
        else:
            _log.info("A damaged cache entry is computed again.")
    return found


def _note_use(database: sqlite3.Connection, sizes: Mapping[bytes, int], kind: str) -> None:
    now = time.time()
    rows = ((key, kind, sizes[key], now) for key in sorted(sizes))
    database.executemany("REPLACE INTO usage VALUES (?, ?, ?, ?)", rows)


def _evict(database: sqlite3.Connection, target: int) -> float:
    """Remove the oldest values until the file fits. Return when the last of them was used."""

    def pragma(name: str) -> int:
        return int(database.execute(f"PRAGMA {name}").fetchone()[0])

    def excess() -> int:
        return (pragma("page_count") - pragma("freelist_count")) * pragma("page_size") - target

    database.execute("BEGIN IMMEDIATE")
    newest = 0.0
    query = "SELECT key, MAX(0, CAST(size AS INTEGER)), CAST(used AS REAL) FROM usage ORDER BY used"
    while (to_free := excess()) > 0:
        oldest = []
        with closing(database.execute(query)) as rows:
            for key, size, used in rows:
                oldest.append((key,))
                newest = used or newest
                if (to_free := to_free - (size or 0) - 3 * 40) <= 0:  # The key is held thrice.
                    break
        database.executemany("DELETE FROM results WHERE key = ?", oldest)
        if database.executemany("DELETE FROM usage WHERE key = ?", oldest).rowcount <= 0:
            _empty(database)  # What is left is not accounted for.
            break
    database.commit()
    if pragma("freelist_count"):
        database.execute("VACUUM")
    return newest


def _empty(database: sqlite3.Connection) -> None:
    database.execute("DELETE FROM results")
    database.execute("DELETE FROM usage")
    database.commit()
    database.execute("PRAGMA auto_vacuum = FULL")
    database.execute("VACUUM")
