"""Numbers and lists as a reviewer reads them."""

import math
from collections.abc import Sequence
from typing import Literal

Scale = Literal["%", " points"]
_MOST_DIGITS = 6
"""One image in a hundred million. Anything finer is the noise of arithmetic."""


def amount(fraction: float, scale: Scale = "%", *, beside: float | None = None) -> str:
    """Write a fraction in hundredths, with enough digits to tell it from the limit beside it.

    Rounding never turns a few into none, or nearly all into all.
    """
    digits = 1
    while beside is not None and digits < 4 and fraction != beside:
        if round(100 * fraction, digits) != round(100 * beside, digits):
            break
        digits += 1
    if round(100 * abs(fraction), _MOST_DIGITS) not in (0, 100):
        while round(100 * abs(fraction), digits) in (0, 100):
            digits += 1
    text = f"{100 * fraction:.{digits}f}".rstrip("0").rstrip(".")
    return "1 point" if (text, scale) == ("1", " points") else text + scale


def limit_text(limit: float, scale: Scale = "%") -> str:
    return "1 point" if (limit, scale) == (0.01, " points") else f"{100 * limit:g}{scale}"


def quoted(name: str) -> str:
    return f"\N{LEFT DOUBLE QUOTATION MARK}{name}\N{RIGHT DOUBLE QUOTATION MARK}"


def listed(items: Sequence[str], *, most: int = 4, last: str = "and") -> str:
    """Join items in words, and count those past the first few."""
    shown = [*items[:most], f"{len(items) - most:,} more"] if len(items) > most + 1 else list(items)
    return f"{', '.join(shown[:-1])} {last} {shown[-1]}" if len(shown) > 1 else "".join(shown)


def names(items: Sequence[str], *, most: int = 4, last: str = "and") -> str:
    return listed([quoted(item) for item in items], most=most, last=last)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def roughly(count: float) -> int:
    """Round up to two significant digits."""
    whole = max(math.ceil(count), 1)
    step = int(10 ** max(len(str(whole)) - 2, 0))
    return -(-whole // step) * step
