"""Numbers and lists as a reviewer reads them."""

import math
from collections.abc import Iterable
from typing import Literal

from auditor.spec.text import listed

Unit = Literal["percent", "points", "ratio"]
UNDEFINED = "not computable"
BURNED_IN_TEXT = (
    "The pictures come from DICOM files, and text burned into a picture can identify a patient. "
    "Look at the report's pictures before you archive or share them."
)
SAME_SOURCES = (
    "Collect images of every class from the same sources, made and saved in the same way."
)
UNSETTLED = "With these images, the true difference could be small or large."
FAILED = {"object": "missed", "box": "false"}
"""What a case is, where the model fails on it."""
_MOST_DIGITS = 6
"""One image in a hundred million. Anything finer is the noise of arithmetic."""


def number(fraction: float, unit: Unit = "percent", *, beside: float | None = None) -> str:
    """Write a fraction in hundredths, with enough digits to tell it from the limit beside it.

    Rounding never turns a few into none, or nearly all into all.
    """
    if unit == "ratio":
        return f"{fraction:z.2f}"
    digits = 1
    while beside is not None and digits < 4 and fraction != beside:
        if round(100 * fraction, digits) != round(100 * beside, digits):
            break
        digits += 1
    if round(100 * abs(fraction), _MOST_DIGITS) not in (0, 100):
        while round(100 * abs(fraction), digits) in (0, 100):
            digits += 1
    return f"{100 * fraction:z.{digits}f}".rstrip("0").rstrip(".")


def amount(fraction: float | None, unit: Unit = "percent", *, beside: float | None = None) -> str:
    return (
        UNDEFINED if fraction is None else _with_unit(number(fraction, unit, beside=beside), unit)
    )


def percent(rate: float) -> str:
    """Whole numbers, unless that would turn a few into none or nearly all into all."""
    return amount(round(rate, 2) if 0.01 <= rate <= 0.99 else rate)


def limit_text(limit: float, unit: Unit = "percent") -> str:
    """A limit or a setting, with every digit that its author typed."""
    return _with_unit(f"{limit if unit == 'ratio' else 100 * limit:g}", unit)


def _with_unit(text: str, unit: Unit) -> str:
    return (
        text + {"percent": "%", "points": " point" if text == "1" else " points", "ratio": ""}[unit]
    )


def quoted(name: str) -> str:
    return f"\N{LEFT DOUBLE QUOTATION MARK}{name}\N{RIGHT DOUBLE QUOTATION MARK}"


def listing(items: Iterable[str], most: int = 4, *, last: str = "and") -> str:
    return listed(items, most, each=str, last=last)


def names(items: Iterable[str], *, most: int = 4, last: str = "and") -> str:
    return listed(items, most, each=quoted, last=last)


def both_rates(
    images: str,
    class_: str,
    classes: Iterable[str],
    among: Literal["own", "others"],
    when: str,
    having: str,
    lacking: str,
) -> str:
    """How often the model answers `class_` with a thing and without it. `images` is a plural."""
    if among == "own":
        which, does = f"that are truly {quoted(class_)}", f"gets {having} right"
    else:
        others = [name for name in classes if name != class_]
        which = "of other classes" if others[1:] else f"that are truly {names(others)}"
        does = f"wrongly calls {having} {quoted(class_)}"
    return f"Of the {images} {which}, the model {does} when {when}, and {lacking} otherwise."


def led_by(opening: str, sentences: list[str]) -> list[str]:
    """Put words such as "As the figures stand:" before the first sentence."""
    return [f"{opening} {first}" for first in sentences[:1]] + sentences[1:]


def plural_of(noun: str) -> str:
    return noun and noun + ("es" if noun.endswith("x") else "s")


def counted(count: int, noun: str = "", plural: str = "") -> str:
    return f"{count:,} {noun if count == 1 else plural or plural_of(noun)}".rstrip()


def roughly(count: float) -> int:
    """Round up to two significant digits."""
    whole = max(math.ceil(count), 1)
    step = int(10 ** max(len(str(whole)) - 2, 0))
    return -(-whole // step) * step
