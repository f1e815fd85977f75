"""The end date of an accepted risk, as a reviewer types it."""

import calendar
import datetime
import re
import unicodedata

from auditor.errors import InputError

_YEAR_FIRST = re.compile(r"([1-9]\d{3})[-\u2010\u2013/. ]+(\d\d?)[-\u2010\u2013/. ]+(\d\d?)\.?")


def end_date(typed: str, today: datetime.date) -> datetime.date:
    """Only the year may come first, since 03/04 is another day in another country."""
    text = unicodedata.normalize("NFKC", typed).strip()
    form = f"as year-month-day, such as {today.year + 1}-06-30"
    if not text:
        raise InputError(f"Give the last day on which this risk is accepted, {form}.")
    if not (match := _YEAR_FIRST.fullmatch(text)):
        raise InputError(f"The last day “{text}” cannot be read. Write it {form}.")
    year, month, day = map(int, match.groups())
    if not 1 <= month <= 12:
        raise InputError(f"There is no month {month}. Write the last day {form}.")
    if not 1 <= day <= (length := calendar.monthrange(year, month)[1]):
        raise InputError(
            f"There is no day {day} in {calendar.month_name[month]} {year}. "
            f"That month has {length} days."
        )
    if (last := datetime.date(year, month, day)) < today:
        raise InputError(f"{last} has passed. Give today ({today} in UTC) or a later day.")
    return last
