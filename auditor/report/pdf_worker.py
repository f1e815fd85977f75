"""Lays out one PDF in a second process while the caller lays out another.

WeasyPrint is Python, so threads would take turns. `multiprocessing` would either fork a process
that has threads, or run the user's main script again.
"""

import gc
import os
import pickle
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from auditor.report.pdf import missing_library

# Characters. A shorter page is laid out before a second process has started.
_WORTH_A_PROCESS = 20_000
_waiting: list[subprocess.Popen[bytes]] = []


def start_early() -> None:
    """Let a worker import WeasyPrint on an idle core. Unused, it ends when its input closes."""
    if worker := _start():
        _waiting.append(worker)


@contextmanager
def meanwhile(
    to_pdf: Callable[..., bytes], html: str, *, undrawable: set[str]
) -> Iterator[Callable[[], bytes]]:
    """Start `to_pdf`, and yield a function that waits for it.

    If the work cannot be sent or the process fails, that function does it here, and so raises
    its errors.
    """
    worker, job = None, b""
    if len(html) >= _WORTH_A_PROCESS:
        with suppress(pickle.PicklingError, AttributeError):
            job = pickle.dumps((to_pdf, html))
            worker = _waiting.pop() if _waiting else _start()

    def finish() -> bytes:
        if worker and worker.stdout:
            answer = worker.stdout.read()
            if worker.wait() == 0:
                with suppress(pickle.UnpicklingError, EOFError, ValueError):
                    content, spelt = pickle.loads(answer)
                    undrawable.update(spelt)
                    return bytes(content)
        return to_pdf(html, undrawable=undrawable)

    try:
        if worker and worker.stdin:
            with suppress(OSError), worker.stdin:
                worker.stdin.write(job)
        yield finish
    finally:
        if worker:
            with worker:
                worker.kill()


def _start() -> subprocess.Popen[bytes] | None:
    if not sys.executable or getattr(sys, "frozen", False) or (os.cpu_count() or 1) < 2:
        return None
    try:
        return subprocess.Popen(
            # The same modules as here, and none from a working folder that others may have filled.
            [sys.executable, "-P", "-m", __name__],
            env=os.environ | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
        )
    except OSError:
        return None


def _serve() -> None:
    gc.disable()
    if missing_library():
        return
    to_pdf, html = pickle.load(sys.stdin.buffer)
    undrawable: set[str] = set()
    content = to_pdf(html, undrawable=undrawable)
    pickle.dump((content, undrawable), sys.stdout.buffer)
    sys.stdout.buffer.flush()
    os._exit(0)  # Freeing a layout's objects one by one would keep the caller waiting.


if __name__ == "__main__":
    _serve()
