"""run.log. It outlives the annex, so nothing that is logged may name an image or a folder."""

import logging
import platform
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager
from importlib.metadata import version
from logging.handlers import BufferingHandler
from pathlib import Path

from auditor.spec.places import without_folders
from auditor.version import __version__

log = logging.getLogger("auditor")
_LIBRARIES = (
    "kmedoids",
    "numpy",
    "pillow",
    "scipy",
    "sentence-transformers",
    "timm",
    "torch",
    "torchvision",
    "transformers",
)


def library_versions() -> dict[str, str]:
    ours = {"auditor": __version__, "python": platform.python_version()}
    return ours | {name: version(name) for name in _LIBRARIES}


@contextmanager
def stage(name: str) -> Iterator[None]:
    """Log how long a part of the audit took."""
    started = time.perf_counter()
    yield
    log.info("Stage %s: %.2f s", name, time.perf_counter() - started)


class _LogFile(logging.FileHandler):
    def format(self, record: logging.LogRecord) -> str:
        return without_folders(super().format(record))

    def handleError(self, record: logging.LogRecord) -> None:
        raise  # The default goes on, and a log with lines missing would then be signed.


@contextmanager
def held_lines() -> Iterator[list[logging.LogRecord]]:
    """Keep what is logged before the bundle has a folder."""
    held = BufferingHandler(capacity=sys.maxsize)
    with _handled_by(held):
        lines: list[logging.LogRecord] = []
        yield lines
        lines += held.buffer


@contextmanager
def journal(file: Path, earlier: Iterable[logging.LogRecord] = ()) -> Iterator[None]:
    """Log to a file, and show warnings on standard error too."""
    to_file = _LogFile(file, encoding="utf-8", errors="backslashreplace")
    stamped = logging.Formatter("%(asctime)s %(levelname)s %(message)s", "%Y-%m-%dT%H:%M:%SZ")
    stamped.converter = time.gmtime
    to_file.setFormatter(stamped)
    to_console = logging.StreamHandler()
    to_console.setLevel(logging.WARNING)
    to_console.setFormatter(logging.Formatter("Warning: %(message)s"))
    with _handled_by(to_file, to_console):
        for line in earlier:
            log.handle(line)
        yield


@contextmanager
def _handled_by(*handlers: logging.Handler) -> Iterator[None]:
    with ExitStack() as undo:
        undo.callback(log.setLevel, log.level)
        undo.callback(setattr, log, "propagate", log.propagate)
        log.setLevel(logging.INFO)
        log.propagate = False
        for handler in handlers:
            log.addHandler(undo.enter_context(closing(handler)))
            undo.callback(log.removeHandler, handler)
        yield
