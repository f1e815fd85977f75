"""A store in a folder. Files are read-only, which guards against slips and nothing more."""

import os
import shutil
import stat
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock

from auditor.archive.interface import Retention
from auditor.errors import InputError
from auditor.record.bundle import RECORD
from auditor.record.copying import is_litter, with_lf
from auditor.record.writing import flush_folder, write_through

_UNFINISHED = ".partial"
_WRITABLE = stat.S_IWUSR | stat.S_IWGRP | stat.S_IWOTH


class FolderStore:
    can_lock = False

    def __init__(self, place: str) -> None:
        self.place = place
        self.root = Path(place).expanduser().resolve()
        for folder in (self.root, *self.root.parents):
            if folder.is_file():
                raise InputError(f"{folder} is a file. Name a folder with --store.")
            if (folder / RECORD).is_file() and (folder / "decisions.json").is_file():
                raise InputError(f"{folder} is a bundle. Name a folder outside it with --store.")

    def names(self, prefix: str = "") -> list[str]:
        found = (
            (Path(folder) / file).relative_to(self.root).as_posix()
            for folder, _, files in os.walk(self.root / prefix, onerror=_unless_absent)
            for file in files
            if not is_litter(Path(folder, file))
        )
        return sorted(name for name in found if not name.startswith("."))

    def read(self, name: str) -> bytes | None:
        path = self.root / name
        with suppress(FileNotFoundError):
            if path.is_file():
                content = path.read_bytes()
                # The archive's own text is written with LF, which a copy through git can change.
                is_own_text = not (name.startswith("records/") or name.endswith(".zip"))
                return with_lf(content) if is_own_text else content
        return None

    read_latest = read

    def create(self, name: str, content: bytes, retention: Retention | None = None) -> bool:
        path = self.root / name
        if path.exists():
            return False
        with self._whole(name, content) as whole:
            try:
                os.link(whole, path)  # Unlike a rename, this fails if the name is taken.
            except FileExistsError:
                return False
            except OSError:  # Some shared drives have no links.
                with FileLock(self.root / _UNFINISHED / "lock"):
                    if path.exists():
                        return False
                    whole.rename(path)
        with suppress(OSError):
            path.chmod(path.stat().st_mode & ~_WRITABLE)
        return True

    def replace(self, name: str, content: bytes) -> None:
        with self._whole(name, content) as whole:
            whole.replace(self.root / name)

    @contextmanager
    def _whole(self, name: str, content: bytes) -> Iterator[Path]:
        """Yield a hidden file with the content on disk, for the caller to give its name."""
        path = self.root / name
        whole = self.root / _UNFINISHED / f"{name}.{uuid.uuid4().hex[:12]}"
        for folder in (path.parent, whole.parent):
            folder.mkdir(parents=True, exist_ok=True)
        try:
            write_through(whole, content)
            yield whole
        finally:
            whole.unlink(missing_ok=True)
        for folder in path.parents[: name.count("/") + 1]:
            flush_folder(folder)

    def remove(self, prefix: str) -> None:
        for folder in (self.root / prefix, self.root / _UNFINISHED / prefix):
            if os.name == "nt":  # Windows does not delete a read-only file.
                for file in folder.rglob("*"):
                    file.chmod(stat.S_IWRITE)
            shutil.rmtree(folder, onerror=lambda _call, _path, error: _unless_absent(error[1]))

    def extend(self, name: str, retention: Retention) -> None:
        """A folder has no locks. The index keeps the date."""

    def covered(self) -> list[str]:
        return []

    def check_fit(self, *, locking: bool, erasable: bool) -> None:
        """Any folder will do."""

    def check_exclusive(self, name: str, content: bytes) -> None:
        """The file system sees to it."""


def _unless_absent(error: BaseException) -> None:
    """A folder that cannot be read or deleted must not pass for an empty one."""
    skipped = isinstance(error, OSError) and str(error.filename).endswith("lost+found")
    if not (skipped or isinstance(error, FileNotFoundError)):
        raise error
