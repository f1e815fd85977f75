"""Text and file names as other programs and systems save them."""

import codecs
import difflib
import os
import re
import unicodedata
from collections.abc import Iterable
from pathlib import Path

from auditor.errors import InputError

_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF8, "utf-8"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
# Other code pages, read as Windows-1252, give runs of accents, or symbols and capitals in words.
_NOT_WESTERN = re.compile(
    r"[^\x00-\x7f]{4}|[a-z][À-ÖØ-ÞŠŽŒŸ]|[a-z][³¹¿±‡\u02c6][a-z]"
    r"|[\xa1-\xbf\xd7\xf7†‡‰\u201a\u02c6\u2039\u02dc\u203a]{2}|ƒ"
)


def check_file(path: Path, *, max_bytes: int, kind: str) -> None:
    """Raise InputError unless `path` is an ordinary file within the limit."""
    if not os.path.isfile(path):  # noqa: PTH113 - Path.is_file raises on an overlong name
        problem = "is not a file" if os.path.lexists(path) else "does not exist"
        raise InputError(f"{path} {problem}. Give the path of {kind}.")
    if (size := path.stat().st_size) > max_bytes:
        raise InputError(
            f"{path} has {size / 2**20:,.1f} MB, and the limit for {kind} is "
            f"{max_bytes // 2**20} MB. Check that it is the right file, or make it smaller."
        )


def decode(content: bytes, path: Path, *, encoding: str | None = None) -> tuple[str, str]:
    """Return the text, with `\\n` for line ends, and the name of its encoding."""
    marked = next((name for mark, name in _MARKS if content.startswith(mark)), None)
    known = marked or _unmarked_utf16(content) or encoding
    used = known or "utf-8"
    try:
        text = content.decode(used)
    except UnicodeDecodeError as error:
        western = None if known else _western(content)
        if western is None:
            line = content.count(b"\n", 0, error.start) + 1
            raise InputError(
                f"{path}, line {line}: this is not {used.upper()} text. Save the file as UTF-8."
            ) from None
        text, used = western, "windows-1252"
    if "\0" in text:
        raise InputError(f"{path} is not a text file. Save it as UTF-8 text.")
    # Files joined with `cat` have a mark in the middle, and DOS tools end a file with Ctrl-Z.
    text = text.replace("\ufeff", "").rstrip("\x1a")
    return re.sub(r"\r\r\n|\r\n?", "\n", text) if "\r" in text else text, used


def _unmarked_utf16(content: bytes) -> str | None:
    head = content[:200]
    even, odd = head[::2].count(0), head[1::2].count(0)
    if max(even, odd) > len(head) / 4 > 4 * min(even, odd):
        return "utf-16-be" if even > odd else "utf-16-le"
    return None


def _western(content: bytes) -> str | None:
    try:
        text = content.decode("cp1252")
    except UnicodeDecodeError:
        return None
    partly_utf8 = re.search(rb"[\xc2\xc3][\x80-\xbf]|\xe2\x80[\x90-\xbf]", content)
    return None if partly_utf8 or _NOT_WESTERN.search(text) else text


def loose(name: str) -> str:
    """Return what is left of a name without its case, spacing, hyphens and underscores."""
    folded = unicodedata.normalize("NFKC", name).casefold().strip()
    return re.sub(r"(?<=\w)[\s_-]+(?=\w)", " ", folded)


def nearest(name: str, choices: Iterable[str]) -> str | None:
    """Return the choice that `name` is most likely a slip for."""
    by_form = {loose(choice): choice for choice in choices}
    close = difflib.get_close_matches(loose(name[:200]), by_form, n=1, cutoff=0.6)
    return by_form[close[0]] if close else None


def did_you_mean(name: str, choices: Iterable[str]) -> str:
    close = nearest(name, choices)
    return f" Did you mean {quoted(close)}?" if close else ""


def quoted(text: str) -> str:
    """Return a user's text for a message: short, and with no control characters."""
    return repr(text if len(text) <= 80 else f"{text[:77]}...")


def listed(names: Iterable[str], limit: int = 30) -> str:
    every = list(names)
    more = f" and {len(every) - limit:,} more" if len(every) > limit else ""
    return (", ".join(map(quoted, every[:limit])) or "none") + more


def to_file_name(text: str) -> str:
    """Return the name that opens this file even where the locale is ASCII."""
    try:
        os.fsencode(text)
    except UnicodeEncodeError:
        return os.fsdecode(text.encode("utf-8", "replace"))
    return text


def from_file_name(name: str | Path) -> str:
    """Return a file's name as text that can be written as UTF-8."""
    return str(name).encode("utf-8", "surrogateescape").decode("utf-8", "backslashreplace")


def absolute_path(text: str, folder: Path) -> Path:
    """Return the path that a file in `folder` means by `text`."""
    name = os.path.expanduser(to_file_name(text))  # noqa: PTH111 - leaves an unknown ~name alone
    forward = name.replace("\\", "/")
    forms = (folder / form for form in (name, forward, unicodedata.normalize("NFD", forward)))
    path = next(filter(os.path.lexists, forms), folder / forward)
    if path.name == "..":
        return Path(os.path.realpath(path))
    # A link keeps its own name, because the suffix tells the format.
    return Path(os.path.realpath(path.parent)) / path.name
