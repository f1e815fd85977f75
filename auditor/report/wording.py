"""Numbers, dates and lists as a reader expects them. Each function is a template filter too."""

import datetime
import re
from collections.abc import Iterable
from typing import Literal

from markupsafe import Markup, escape

from auditor.record.base import Estimate
from auditor.record.naming import WITHHELD, Keyword

Unit = Literal["percent", "points", "ratio"]
UNDEFINED = "not computable"
_SUFFIX = {"percent": "%", "points": " points", "ratio": ""}
_MONTHS = (  # noqa: SIM905  (strftime would follow the machine's locale)
    "January February March April May June July August September October November December"
).split()


def number(value: float, unit: Unit = "percent") -> str:
    """A fraction without its unit. Rounding never turns a figure into exactly none or all."""
    if unit == "ratio":
        return _signed(f"{value:.2f}")
    text = f"{value * 100:.1f}"
    if float(text) == 0:
        return "<0.1" if value > 1e-12 else "0.0"
    return ">99.9" if text == "100.0" and value < 1 - 1e-12 else _signed(text)


def _signed(text: str) -> str:
    return text.lstrip("-") if float(text) == 0 else text.replace("-", "\N{MINUS SIGN}")


def amount(value: float | None, unit: Unit = "percent") -> str:
    return UNDEFINED if value is None else number(value, unit) + _SUFFIX[unit]


def round_amount(value: float, unit: Unit = "percent") -> str:
    """A limit or a setting as its author typed it: 75%, not 75.0%."""
    return f"{value if unit == 'ratio' else value * 100:.6g}{_SUFFIX[unit]}"


def interval(estimate: Estimate, unit: Unit = "percent") -> str:
    if estimate.low is None or estimate.high is None:
        return ""
    return f"{number(estimate.low, unit)} to {number(estimate.high, unit)}"


def count(n: int, noun: str = "", plural: str = "") -> str:
    return f"{n:,} {noun if n == 1 else plural or (noun and noun + 's')}".rstrip()


def listing(words: Iterable[str], most: int = 12) -> str:
    items = list(words)
    if len(items) > most:
        items = [*items[:most], f"{len(items) - most:,} more"]
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def keyword(entry: Keyword) -> str:
    return WITHHELD if entry.withheld else entry.word


def quoted(text: str) -> str:
    return f"“{text}”"


def sentence(text: str) -> str:
    text = text.strip()
    return text[:1].upper() + text[1:] + ("" if text.endswith((".", "?", "!")) else ".")


def first_sentences(text: str, most: int) -> str:
    """As many whole sentences as fit in `most` characters. Only a long first one is cut."""
    if len(text) <= most:
        return text
    end = text.rfind(". ", 0, most)
    return f"{text[: end + 1]} …" if end > 0 else f"{text[:most]}…"


def prose(text: str) -> Markup:
    """The engine's own advice, with the keys that it puts in backticks set as code."""
    return Markup(re.sub(r"`([\w.: -]+)`", r"<code>\1</code>", str(escape(text))))


def day(date: datetime.date) -> str:
    if isinstance(date, datetime.datetime):
        date = utc(date)
    return f"{date.day} {_MONTHS[date.month - 1]} {date.year}"


def moment(time: datetime.datetime) -> str:
    return f"{day(time)}, {utc(time):%H:%M} UTC"


def utc(time: datetime.datetime) -> datetime.datetime:
    return time.astimezone(datetime.UTC) if time.tzinfo else time


FILTERS = {
    function.__name__: function
    for function in (amount, round_amount, interval, listing, quoted, sentence, day, moment)
} | {"counted": count, "keyword": keyword, "prose": prose, "first_sentences": first_sentences}
