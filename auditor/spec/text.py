"""Text and file names as other programs and systems save them."""

import codecs
import difflib
import json
import logging
import os
import re
import unicodedata
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path

from bs4.dammit import UnicodeDammit

from auditor.errors import InputError

WESTERN = "windows-1252"
logging.getLogger("bs4").addHandler(logging.NullHandler())  # `decode` gives its own message.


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
    # A byte-order mark decides, then the first of these that fits. A statistical guess is never
    # taken: on short files it misreads even valid UTF-8.
    allowed = [encoding] if encoding else [json.detect_encoding(content), WESTERN]
    if encoding and not content.isascii():  # One key names the encoding of every table.
        allowed.insert(0, "utf-8")
    found = UnicodeDammit(content, user_encodings=allowed)
    text, used = found.unicode_markup or "", found.original_encoding or allowed[0]
    if marked := found.detector.sniffed_encoding:
        allowed = [marked]
    fits = codecs.lookup(used) in map(codecs.lookup, allowed)
    if text and (found.contains_replacement_characters or not fits):
        name = marked or encoding or allowed[0]
        line = content.decode(name, "replace").partition("\ufffd")[0].count("\n") + 1
        raise InputError(
            f"{path}, line {line}: this is not {name.upper()} text. Save the file as UTF-8."
        )
    if "\0" in text:
        raise InputError(f"{path} is not a text file. Save it as UTF-8 text.")
    # Files joined with `cat` have a mark in the middle, and DOS tools end a file with Ctrl-Z.
    text = text.replace("\ufeff", "").rstrip("\x1a")
    return re.sub(r"\r\r\n|\r\n?", "\n", text) if "\r" in text else text, used


def read_text(path: Path) -> str:
    text, used = decode(path.read_bytes(), path)
    if used == WESTERN:
        logging.getLogger("auditor").warning(
            "%s is not UTF-8 and was read as Windows-1252. If it is not in a Western European "
            "language, save it as UTF-8.",
            path.name,
        )
    return text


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


def curly(text: str) -> str:
    """As `quoted`, for a warning that a reviewer reads."""
    shown = "".join(c if c.isprintable() else repr(c)[1:-1] for c in text[:80])
    return f"“{shown}”" + " (shortened)" * (len(text) > 80)


def listed(
    items: Iterable[str], most: int = 30, *, each: Callable[[str], str] = quoted, last: str = ""
) -> str:
    """Join items, and count those past the first few. `last` is a word such as "or" for prose."""
    every = list(items)
    if len(every) > most + bool(last):  # In prose, "and 1 more" would save nothing.
        return f"{', '.join(map(each, every[:most]))} {last or 'and'} {len(every) - most:,} more"
    if last and every[1:]:
        return f"{', '.join(map(each, every[:-1]))} {last} {each(every[-1])}"
    return ", ".join(map(each, every)) or ("" if last else "none")


bare_list = partial(listed, most=12, each=str)
"""For names that need no quotation marks, such as those of layers."""


def unguarded(cell: str) -> str:
    """Undo the apostrophe that keeps a spreadsheet from running a cell as a formula."""
    return re.sub(r"^'(?='*[=+\-@\t\r])", "", cell)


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
