"""The folder that a mitigation writes. Nothing in it is ever overwritten once it is finished."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from auditor.errors import InputError

WEIGHTS = "model.safetensors"
SPEC = "audit.yaml"
GROUPS = "groups.csv"
COMPARISON = "before-and-after.csv"
NOT_BETTER = "NOT-BETTER.txt"
CHECKPOINT = ".checkpoint"
_UNFINISHED = ".unfinished"
_LOCK = ".lock"
_IGNORED = {_LOCK, ".DS_Store", "Thumbs.db"}


def check_destination(out: Path) -> None:
    blocker = next((p for p in (out, *out.parents) if p.exists() and not p.is_dir()), None)
    if blocker:
        raise InputError(f"{blocker} is a file. Name a new folder with --out.")
    names = {path.name for path in out.iterdir()} - _IGNORED if out.exists() else set()
    if names and _UNFINISHED not in names:
        raise InputError(
            f"{out} holds files, and no weights are ever overwritten. Name a new or empty folder "
            "with --out."
        )


@contextmanager
def unfinished(out: Path, job: str) -> Iterator[None]:
    """Hold the folder for a job, which is a digest of all that the training depends on."""
    lock = FileLock(out / _LOCK, blocking=False)
    try:
        out.mkdir(parents=True, exist_ok=True)
        with lock:
            check_destination(out)
            marker, stamp = out / _UNFINISHED, job.encode()
            if (out / CHECKPOINT).exists() and marker.read_bytes() != stamp:
                raise InputError(
                    f"{out} holds an unfinished training with other weights, images, groups or "
                    "settings. Run that command again to finish it, or name a new folder."
                )
            marker.write_bytes(stamp)
            try:
                yield
            except InputError:
                if {path.name for path in out.iterdir()} <= {GROUPS, _UNFINISHED, _LOCK}:
                    _discard(out)
                raise
            for name in (CHECKPOINT, _UNFINISHED):
                (out / name).unlink(missing_ok=True)
        with suppress(OSError):
            (out / _LOCK).unlink()
    except Timeout:
        raise InputError(f"Another run is writing to {out}. Wait, or name a new folder.") from None
    except OSError as error:
        raise InputError(
            f"{out} was not finished ({error}). Check the folder's permissions and free space, and "
            "run the command again. Finished work is kept."
        ) from error


def _discard(out: Path) -> None:
    """Nothing was trained, so leave nothing behind."""
    with suppress(OSError):
        for name in (GROUPS, _UNFINISHED, _LOCK):
            (out / name).unlink(missing_ok=True)
        out.rmdir()
