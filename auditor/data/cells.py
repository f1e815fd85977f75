"""What the text of a cell says: no value, a number, yes or no, or one of the spec's codes."""

import re
from collections.abc import Sequence

from auditor.data.dataset import UNKNOWN
from auditor.spec.schema import Spec
from auditor.spec.text import loose

_NO_VALUE = {"", "nan", "n/a", "#n/a", "<na>", "null", "na", "\\n", "?", "--"}
_NO_VALUE |= {"#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!"}
_DASHES = {"-", "\N{EN DASH}", "\N{EM DASH}"}
_UNSURE = ("-1", "u", "unknown", "uncertain", "unsure", "unlabeled", "unlabelled", "tbd")
_MARKS = {
    **dict.fromkeys(("1", "true", "t", "yes", "y", "present", "positive"), 1),
    **dict.fromkeys(("0", "false", "f", "no", "n", "absent", "negative"), 0),
    **dict.fromkeys(_UNSURE, UNKNOWN),
}
_NOTHING = re.compile(r"no[ _](findings?|labels?)|none|normal|clear|healthy|absent|negative", re.I)
MEANINGS = {1: "present", 0: "absent", UNKNOWN: "unknown"}
NO_LABEL = "no label"


def without_blanks(cells: Sequence[str]) -> list[str | None]:
    """Return None for each way in which spreadsheets, pandas, R and databases write no value."""
    distinct = set(cells)
    blanks = {cell for cell in distinct if cell.lower() in _NO_VALUE or cell in _DASHES}
    others = distinct - blanks
    if others and all(re.fullmatch(r"[A-Z]{2,5}", cell) for cell in others):
        blanks.discard("NA")  # Beside EU and APAC, or ZA and BW, it is a place.
    if "+" in others:
        blanks.discard("-")
    values = {cell: None if cell in blanks else plain_number(cell) for cell in distinct}
    return [values[cell] for cell in cells]


def plain_number(text: str) -> str:
    """Return `1` for `1.0`, which is what pandas makes of a column with an empty cell, and
    for NumPy's `1.000e+00`."""
    return re.sub(r"^(-?\d+)[.,](?:0{1,2}|0+[eE]\+00)$", r"\1", text)


def mark_of(cell: str) -> int | None:
    """Return 1, 0 or `UNKNOWN` for a word that says so."""
    return _MARKS.get(plain_number(cell).lower())


def says_no_label(name: str) -> bool:
    return bool(_NOTHING.fullmatch(name))


def codes_for(spec: Spec, *columns: str) -> dict[str, str]:
    """Return what `data.values` says of a column, under any of these names."""
    names = set(map(loose, columns))
    return {
        code: meaning
        for column, codes in spec.data.values.items()
        if loose(column) in names
        for code, meaning in codes.items()
    }


def label_codes(spec: Spec) -> dict[str, str]:
    return codes_for(spec, "label", spec.data.columns.label or "label")


def decode_value(cell: str, codes: dict[str, str]) -> str:
    forms = (cell, plain_number(cell), cell.lower(), cell.upper(), cell.capitalize())
    return next((codes[form] for form in forms if form in codes), cell)
