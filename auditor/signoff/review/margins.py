"""The margin of a waiver, as a reviewer types it: in points."""

import re
import unicodedata
from decimal import Decimal

from auditor.errors import InputError

_POINTS = re.compile(r"(\d+(?:[.,]\d+)?|[.,]\d+) ?(?:%|points?)?", re.IGNORECASE)


def typed_margin(typed: str) -> float | None:
    """Return it as a fraction. An empty field gives none."""
    if not (text := unicodedata.normalize("NFKC", typed).strip()):
        return None
    fix = "Write a number of points, such as 3, or leave it empty."
    if not (match := _POINTS.fullmatch(text)):
        raise InputError(f"The margin for pull requests, “{text}”, cannot be read. {fix}")
    if not 0 < (points := Decimal(match[1].replace(",", "."))) < 100:
        raise InputError(f"The margin for pull requests must be above 0 and below 100. {fix}")
    return float(points / 100)


def as_typed(margin: float | None) -> str:
    return "" if margin is None else f"{Decimal(str(margin)).scaleb(2):f}"
