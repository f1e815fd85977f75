"""Reading a bundle from disk."""

import json
import os
import re
import stat
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from pydantic import ValidationError

from auditor.errors import InputError
from auditor.record.base import Verdict
from auditor.record.copying import has_litter_name, with_lf
from auditor.record.decisions import FindingName, names_in_force, read_entries
from auditor.record.evidence import Evidence
from auditor.record.schema import SCHEMA_VERSION, Record

RECORD = "audit.json"
RECORD_PDF = "record.pdf"
SPEC = "audit.yaml"
POLICY = "policy.yaml"
LOG = "run.log"
DECISIONS = "decisions.json"
SIGNATURES = "signatures"
REPORT_HTML = "report.html"
REPORT_PDF = "report.pdf"
EVIDENCE = "evidence"
EVIDENCE_INDEX = f"{EVIDENCE}/index.json"
IMAGE_ROWS = f"{EVIDENCE}/images.csv.gz"
ANNEX = (REPORT_HTML, REPORT_PDF, EVIDENCE)
REPORTS = (REPORT_HTML, REPORT_PDF, RECORD_PDF)
LOCK = ".auditor.lock"
STAGED = ".staged"
_STAGED_NAME = re.compile(rf"\.[0-9a-f]{{32}}{re.escape(STAGED)}")


@dataclass(frozen=True)
class Bundle:
    """A folder that an audit wrote. `path`, `record` and `verdict` are public."""

    path: Path
    record: Record

    @property
    def verdict(self) -> Verdict:
        return self.record.verdict

    @property
    def signed(self) -> bool:
        """Whether anyone has signed, trusted or not. A signed bundle is frozen."""
        return is_signed(self.path)

    @property
    def record_bytes(self) -> bytes:
        """audit.json as the run wrote it, so that every copy gives the same digest."""
        return with_lf((self.path / RECORD).read_bytes())

    @cached_property
    def evidence(self) -> Evidence | None:
        """The annex's index, or None once the annex is gone."""
        index = self.path / EVIDENCE_INDEX
        if not index.is_file():
            return None
        try:
            return Evidence.model_validate_json(index.read_bytes())
        except ValidationError as error:
            raise _damaged(index, error) from error

    def names(self) -> dict[str, FindingName]:
        """Reviewers' names by finding id: those carried over, and over them this bundle's own."""
        file, previous = self.path / DECISIONS, self.record.previous
        own = read_entries(file) if file.exists() else []
        return names_in_force([*(previous.names if previous else []), *own])

    def picture(self, file: str) -> bytes:
        folder = (self.path / EVIDENCE).resolve()
        path = (folder / file).resolve()
        # No signature covers litter, so it must never be shown as evidence.
        if path.parent != folder or not path.is_file() or has_litter_name(path):
            raise InputError(
                f"{self.path / EVIDENCE_INDEX} lists {file!r}, which is not in that folder. "
                "Restore the bundle from a copy, or run the audit again."
            )
        return path.read_bytes()


def is_signed(folder: Path) -> bool:
    files = (folder / SIGNATURES).glob("[!.]*")
    return not all(map(has_litter_name, files))


def is_work_file(path: Path) -> bool:
    """Whether a command that changes the bundle keeps this in its folder while it runs."""
    if path.name != LOCK and not _STAGED_NAME.fullmatch(path.name):
        return False
    try:
        found = path.lstat()
    except FileNotFoundError:
        return True
    return stat.S_ISREG(found.st_mode) and not (path.name == LOCK and found.st_size)


def require_bundle(folder: Path) -> None:
    """A signed bundle that has lost its record is a damaged bundle, and not a wrong folder."""
    if not (folder / RECORD).exists() and not (folder / SIGNATURES).exists():
        raise _no_bundle(folder)


def _no_bundle(folder: Path) -> InputError:
    return InputError(
        f"{folder} is not a bundle: it has no {RECORD}. "
        "Name the folder that `auditor run --out` wrote."
    )


def open_bundle(path: str | os.PathLike[str]) -> Bundle:
    """Read the bundle in a folder. This checks its form, not its signatures."""
    folder = Path(path)
    file = folder / RECORD
    if not file.is_file():
        raise _no_bundle(folder)
    try:
        content = json.loads(file.read_bytes())
        version = content.get("schema") if isinstance(content, dict) else None
        if isinstance(version, int) and version > SCHEMA_VERSION:
            raise InputError(
                f"{file} has format version {version}, and this auditor reads up to "
                f"{SCHEMA_VERSION}. Upgrade auditor."
            )
        return Bundle(folder, Record.model_validate(content))
    except (ValueError, RecursionError) as error:
        raise _damaged(file, error) from error


def _damaged(file: Path, error: Exception) -> InputError:
    cause = str(error)
    if isinstance(error, ValidationError):
        first = error.errors()[0]
        cause = f"{'.'.join(map(str, first['loc']))}: {first['msg']}"
        if first["type"] == "extra_forbidden":
            return InputError(
                f"{file} has a key that this auditor does not know ({cause}). If a newer release "
                "wrote it, upgrade auditor. Otherwise restore the bundle from a copy."
            )
    return InputError(
        f"{file} is damaged ({cause}). Restore the bundle from a copy, or run the audit again."
    )
