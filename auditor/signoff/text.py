"""Names and reasons that other people typed."""

import re
import unicodedata

from auditor.errors import InputError
from auditor.spec.text import from_file_name

LONGEST_REASON = 300


def printable(text: object) -> str:
    """One line with no control characters, so that it cannot pose as other output."""
    hidden = {"Cc", "Cs", "Zl", "Zp"}
    return "".join(" " if unicodedata.category(c) in hidden else c for c in str(text))


def tidy(text: str) -> str:
    return " ".join(printable(text).split())


def one_line(text: str, what: str) -> str:
    """Tidy what was typed in a form or, perhaps in an ASCII locale, as an argument."""
    if not (line := tidy(from_file_name(text))):
        raise InputError(f"Give {what}.")
    return line


def signers_reason(text: str) -> str | None:
    """It is optional, and short enough for page one."""
    reason = tidy(from_file_name(text))
    if len(reason) > LONGEST_REASON:
        raise InputError(
            f"The reason has {len(reason):,} characters, but the report has room for "
            f"{LONGEST_REASON}. Shorten it."
        )
    return reason or None


def slug(text: str) -> str:
    """A part of a file name that is the same on every file system. It may be empty."""
    letters = unicodedata.normalize("NFKD", text).encode("ascii", "ignore").decode()
    return re.sub("[^a-z0-9]+", "-", letters.lower())[:32].strip("-")


def role_key(role: str) -> str:
    """Roles match whatever their case and spacing."""
    return " ".join(unicodedata.normalize("NFC", role).casefold().split())


def person_key(name: str) -> str:
    """Names match whatever their case, accents, punctuation and order: "Roe, Zoë" is "zoe roe"."""
    letters = unicodedata.normalize("NFKD", name.casefold())
    plain = re.sub("[\u0300-\u036f]", "", letters)
    spaced = "".join(" " if unicodedata.category(c)[0] in "PZC" else c for c in plain)
    return " ".join(sorted(spaced.split()))
