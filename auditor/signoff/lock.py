"""One writer at a time, whatever account or machine each runs on."""

import os
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from auditor.errors import InputError

_UMASK = threading.Lock()


class BusyError(InputError):
    pass


@contextmanager
def locked(file: Path, *, patience: float = 600) -> Iterator[None]:
    """Hold a lock file, and delete it afterwards. One that a killed process left holds nobody."""
    deadline = time.monotonic() + patience
    with ExitStack() as held:
        while not _try_lock(file, held):
            if time.monotonic() > deadline:
                raise BusyError(
                    f"Another command is writing in {file.parent}. Run this again once it ends."
                )
            time.sleep(0.05)
        yield


if sys.platform == "win32":
    from filelock import FileLock, Timeout

    def _try_lock(file: Path, held: ExitStack) -> bool:
        with suppress(Timeout):
            held.enter_context(FileLock(file, blocking=False))
            return True
        return False

else:
    import fcntl

    # filelock sets a file's mode after making it, so a kill in between shuts other accounts out.
    def _try_lock(file: Path, held: ExitStack) -> bool:
        with ExitStack() as attempt:
            descriptor = _open_for_everyone(file)
            attempt.callback(os.close, descriptor)
            with suppress(BlockingIOError, FileNotFoundError):
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
                # The last holder may have deleted the file since it was opened here.
                if os.path.samestat(os.fstat(descriptor), file.lstat()):
                    attempt.callback(_delete, file)
                    held.push(attempt.pop_all())
                    return True
        return False

    def _open_for_everyone(file: Path) -> int:
        with _UMASK:
            umask = os.umask(0)
            try:
                return os.open(file, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o666)
            except PermissionError:
                if not os.path.lexists(file):
                    raise
                return os.open(file, os.O_RDONLY | os.O_NOFOLLOW)  # A copy has other permissions.
            finally:
                os.umask(umask)

    def _delete(file: Path) -> None:
        with suppress(OSError):
            file.unlink()
