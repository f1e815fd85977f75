"""Dates as people type them, where they can be read in only one way."""

import re

MONTHS = (  # noqa: SIM905  (`calendar` would follow the machine's locale)
    "January February March April May June July August September October November December"
).split()
_NAME, _DAY, _YEAR = r"(?P<name>[a-z]{3,9})\.?", r"(?P<day>\d\d?)(st|nd|rd|th)?", r"(?P<year>\d{4})"
# Not here: 02/11/2026, whose order depends on the country, and bare numbers.
_FORMS = (
    rf"{_YEAR}[-/.](?P<month>\d\d?)[-/.]{_DAY}(?P<time>[t ].+)?",
    rf"{_DAY}\.(?P<month>\d\d?)\.{_YEAR}",
    rf"{_DAY}[ -]{_NAME},?[ -]{_YEAR}",
    rf"{_NAME} {_DAY},? {_YEAR}",
)


def iso_date(text: str) -> str | None:
    """Return the date as year-month-day, with its time if it has one, or None."""
    for form in _FORMS:
        if match := re.fullmatch(form, text.strip(), re.IGNORECASE):
            parts = match.groupdict()
            if month := parts.get("month") or _month(parts["name"].lower()):
                return f"{parts['year']}-{month:0>2}-{parts['day']:0>2}{parts.get('time') or ''}"
    return None


def _month(name: str) -> int | None:
    return next((n for n, month in enumerate(MONTHS, 1) if month.lower().startswith(name)), None)
