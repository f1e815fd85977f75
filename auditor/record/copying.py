"""What ordinary copying does to a bundle: it adds litter, and it changes line ends."""

import re
from pathlib import Path

from auditor.record.digests import digest_bytes

_LITTER = re.compile(r"\._.*|\.DS_Store|(?i:Thumbs\.db|desktop\.ini)")
_APPLE_DOUBLE = b"\x00\x05\x16\x07"
_DOCUMENT = re.compile(
    rb"%PDF-|<(?:!doctype html|html|head|body|script|style|meta|svg|img|iframe|div|h1|p>)", re.I
)
_READ = 2**20


def has_litter_name(path: Path) -> bool:
    return _LITTER.fullmatch(path.name) is not None


def is_litter(path: Path) -> bool:
    """Whether a file manager left this. A document that only borrows such a name is not litter."""
    if not has_litter_name(path) or path.is_symlink() or not path.is_file():
        return False
    try:
        with path.open("rb") as file:
            start, more = file.read(_READ), file.read(1)
    except (PermissionError, FileNotFoundError):  # Another account's, or gone: nobody reads it.
        return True
    # Only these names can end in .html or .pdf, and so open as if they were a report.
    if path.name.startswith("._") and (more or start[:4] not in (_APPLE_DOUBLE, b"")):
        return False
    return _DOCUMENT.search(start) is None


def with_lf(text: bytes) -> bytes:
    """auditor ends its lines with LF, which git's `autocrlf` turns into CR LF."""
    return text.replace(b"\r\n", b"\n")


def as_digested(content: bytes, digest: str) -> bytes | None:
    """Return the bytes that have this digest: these, or the same text with other line ends."""
    if digest_bytes(content) == digest:
        return content
    if b"\0" in content or content.startswith(b"%PDF-"):
        return None
    forms = with_lf(content), with_lf(content).replace(b"\n", b"\r\n")
    return next((form for form in forms if digest_bytes(form) == digest), None)
