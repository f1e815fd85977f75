"""Reading a bundle from disk."""

import csv
import gzip
import html
import io
import json
import os
import re
import stat
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from pydantic import ValidationError

from auditor.errors import InputError
from auditor.record.base import Verdict
from auditor.record.copying import has_litter_name, with_lf
from auditor.record.decisions import FindingName, names_in_force, read_entries
from auditor.record.evidence import Evidence
from auditor.record.schema import SCHEMA_VERSION, Record
from auditor.record.stand_ins import PrivateValues
from auditor.record.upgrade import upgraded
from auditor.spec.text import unguarded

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
CASES = f"{EVIDENCE}/cases.npz"
ANNEX = (REPORT_HTML, REPORT_PDF, EVIDENCE)
REPORTS = (REPORT_HTML, REPORT_PDF, RECORD_PDF)
LOCK = ".auditor.lock"
STAGED = ".staged"
_STAGED_NAME = re.compile(rf"\.[0-9a-f]{{32}}{re.escape(STAGED)}")


@dataclass(frozen=True)
class Bundle:
    """A folder that an audit wrote. `path`, `record`, `verdict` and `image_rows` are public."""

    path: Path
    record: Record = field(repr=False)

    @property
    def verdict(self) -> Verdict:
        return self.record.verdict

    @property
    def signed(self) -> bool:
        """Whether anyone has signed, trusted or not. A signed bundle is frozen."""
        return is_signed(self.path)

    def require_whole(self) -> None:
        if self.record.run.verdict_only:
            raise InputError(
                f"{self.path} was made with --verdict-only, so it has no pictures and no report "
                "for a person to judge. Run the audit again without that option."
            )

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

    @property
    def private_values(self) -> PrivateValues:
        """What the record's stand-ins stand for. Empty once the annex is gone."""
        return self.evidence.values if self.evidence else {}

    def names(self) -> dict[str, FindingName]:
        """Reviewers' names by finding id: those carried over, and over them this bundle's own."""
        file, previous = self.path / DECISIONS, self.record.previous
        own = read_entries(file) if file.exists() else []
        return names_in_force([*(previous.names if previous else []), *own])

    def image_csv(self) -> Iterator[bytes]:
        """In pieces, since with many classes it can take hundreds of megabytes."""
        file = self.path / IMAGE_ROWS
        if not (self.path / EVIDENCE_INDEX).is_file():
            raise InputError(
                f"{self.path} has no annex, which holds the images' names and results: it was "
                "erased, or left out of this copy. Run the audit again to get them."
            )
        if not file.is_file():
            raise InputError(
                f"{file} does not exist. An earlier release made this bundle, or the file was "
                "lost. Run the audit again to get each image's results."
            )
        try:
            whole = (
                sum(map(len, _pieces(file))) > 0
            )  # So that no part of a damaged table is written.
        except (gzip.BadGzipFile, EOFError, zlib.error):
            whole = False
        if not whole:
            raise InputError(
                f"{file} is damaged. Restore the bundle from a copy, or run the audit again."
            )
        return _pieces(file)

    def image_rows(self) -> list[dict[str, str | float | None]]:
        """Each image's results, as `pandas.DataFrame` takes them."""
        table = io.StringIO(b"".join(self.image_csv()).decode(), newline="")
        return [
            {column: _cell(column, text) for column, text in row.items()}
            for row in csv.DictReader(table)
        ]

    def _repr_html_(self) -> str:
        """For notebooks. The frame keeps the report's styles in, and lets no script run."""
        file = self.path / REPORT_HTML
        if not file.is_file():
            return f"<p>{html.escape(str(self.path))} has no {REPORT_HTML}. Open {RECORD_PDF}.</p>"
        # Without a base of its own, a link in the frame would open the notebook's address.
        page = file.read_text(encoding="utf-8", errors="replace")
        page = page.replace("<head>", '<head><base href="about:srcdoc">', 1)
        return (
            f'<iframe sandbox title="Audit report" srcdoc="{html.escape(page)}" '
            'style="width:100%;height:48rem;border:0"></iframe>'
        )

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


def _pieces(file: Path) -> Iterator[bytes]:
    with gzip.open(file) as table:
        while piece := table.read(2**20):
            yield piece


def _cell(column: str, text: str) -> str | float | None:
    if not text:
        return None
    return float(text) if column.startswith("score_") else unguarded(text)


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
        return Bundle(folder, upgraded(Record.model_validate(content)))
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
