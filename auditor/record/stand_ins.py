"""What the permanent record says in place of a value that it may not quote.

A finding on an undeclared column is named `ward = [private value 3fa91c02d7]`. Only the annex says
what that stands for.
"""

import re
from collections import Counter
from collections.abc import Callable

from auditor.record.digests import digest_bytes

PrivateValues = dict[str, dict[str, str]]
"""By column, then by stand-in."""

STAND_IN = re.compile(r"\[private value [0-9a-f]{10}\]")
_SHORTEST_VALUE, _SHORTEST_WORD = 3, 4
_ANSWERS = ("yes", "no", "true", "false", "none")
_SPACED = r"[^\W\u0e00-\u0eff\u2e80-\ud7ff]"
"""A letter or digit of a script that puts spaces between its words."""


def stand_in(seed: str) -> str:
    return f"[private value {digest_bytes(seed.encode(errors='backslashreplace'))[:10]}]"


def reveal(text: str, values: PrivateValues, escape: Callable[[str], str] = str) -> str:
    """A stand-in whose value is not known stays."""

    def value(found: re.Match[str]) -> str:
        known = (own[found[0]] for own in values.values() if found[0] in own)
        return next(map(escape, known), found[0])

    return STAND_IN.sub(value, text)


def column_quoted(text: str, values: PrivateValues) -> str | None:
    """The column whose value a person's own words give away, if any."""
    text = STAND_IN.sub("", text)
    for column, own in values.items():
        words = {value: set(re.findall(r"\w+", value)) for value in own.values()}
        holders = Counter(word for each in words.values() for word in each)
        for value, each in words.items():
            whole = r"\s+".join(map(re.escape, value.split()))
            # `B` or `yes` is in many a sentence, and says something only beside its column.
            if value.lower() in _ANSWERS or (len(value) < _SHORTEST_VALUE and value < "\u2e80"):
                whole = rf"{re.escape(column)}(?:\W+is)?\W+{whole}"
            # People quote a surname more often than the whole name.
            names = [
                word
                for word in each - {value}
                if word[0].isupper() and len(word) >= _SHORTEST_WORD and holders[word] == 1
                if word.casefold() not in column.casefold()
            ]
            if re.search(
                rf"(?<!{_SPACED})(?:{'|'.join([f'(?i:{whole})', *names])})(?!{_SPACED})", text
            ):
                return column
    return None
