"""A bundle's files in memory, in a ZIP file and in a folder."""

import io
import shutil
import uuid
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from auditor.archive.entry import plain_name
from auditor.errors import InputError, VerificationError
from auditor.record.copying import as_digested
from auditor.signoff.manifest import NOT_A_FILE

Files = dict[str, bytes]


def read_files(folder: Path, digests: Mapping[str, str]) -> Files:
    """Return the very bytes that were checked."""
    files = {}
    for name, digest in digests.items():
        try:
            plain_name(name).encode()
            if digest == NOT_A_FILE:
                raise ValueError(digest)
        except ValueError as error:
            raise InputError(
                f"{folder / name} is not a plain file with a plain name, so it cannot be archived."
            ) from error
        if (content := as_digested((folder / name).read_bytes(), digest)) is None:
            raise VerificationError(f"{folder / name} changed while it was read. Try again.")
        files[name] = content
    return files


def pack(files: Files) -> bytes:
    """The same files always give the same bytes: no times, and no compression."""
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as packed:
        for name in sorted(files):
            info = zipfile.ZipInfo(name)
            info.create_system, info.external_attr = 3, 0o100644 << 16
            packed.writestr(info, files[name])
    return content.getvalue()


def unpack(content: bytes, where: str) -> Files:
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as packed:
            if sum(info.file_size for info in packed.infolist()) > len(content):
                raise ValueError("it is compressed")
            return {plain_name(name): packed.read(name) for name in packed.namelist()}
    except (zipfile.BadZipFile, ValueError, RuntimeError, EOFError) as error:
        raise VerificationError(f"{where} is not as auditor wrote it ({error}).") from error


@contextmanager
def in_scratch(files: Files) -> Iterator[Path]:
    with TemporaryDirectory(prefix="auditor-") as name:
        _write(Path(name), files)
        yield Path(name)


def check_new_folder(out: Path) -> None:
    blocked = any(place.is_file() for place in (out, *out.parents))
    if blocked or (out.is_dir() and any(out.iterdir())) or out.resolve() == Path.cwd():
        raise InputError(f"{out} is in use, and nothing is overwritten. Name a new folder.")


def write_folder(out: Path, files: Files) -> None:
    """The folder appears whole or not at all."""
    check_new_folder(out)
    out = out.resolve()
    staging = out.with_name(f".{out.name}.{uuid.uuid4().hex[:8]}.partial")
    try:
        _write(staging, files)
        if out.exists():
            out.rmdir()
        staging.rename(out)
    finally:
        shutil.rmtree(staging, ignore_errors=True)


def _write(folder: Path, files: Files) -> None:
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
