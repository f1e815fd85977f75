"""Labels that a table gives as a column of 0 and 1 for each class."""

from auditor.data.cells import decode_value
from auditor.data.tables.data_table import Cells
from auditor.data.tables.joins import Column, Joined
from auditor.data.tables.reader import Row, Table, parse_number
from auditor.errors import InputError
from auditor.spec.text import listed, loose
from auditor.tasks.truth.class_names import ClassMatcher

_WORDS = {"true": 1, "false": 0, "": 0}
_NO_CLASS = {"unlabeled", "unlabelled"}


def multi_label_message(place: str, labels: str) -> str:
    return (
        f"{place}: one image has the labels {labels}. That is multi-label data. If the model "
        "scores each label on its own, set `model.task: multi-label`. If not, give each image one."
    )


def one_hot_labels(
    tables: list[Table], number: int, classes: list[str] | None, codes: dict[str, str]
) -> tuple[Cells, list[Column]] | None:
    """Return what gives a row's label, and its columns in the table of this number, if any.

    Without the model's `classes`, a row's first 1 is taken for its label.
    """
    table, classes = tables[number], classes and [*classes, *codes]
    marked = {
        column: {row.line for row in table.rows if _value(row.cells[column]) == 1}
        for column, name in enumerate(table.columns)
        if name and loose(name) not in _NO_CLASS and _is_mostly_flags(table.values(column))
    }
    matcher = ClassMatcher(classes or [])
    known = [c for c in marked if classes is None or matcher.find(table.columns[c]) is not None]
    labelled = set().union(*(marked[column] for column in known))
    # A column that marks only the other rows is a class too, and its name must not be passed over.
    columns = [c for c in marked if c in known or (marked[c] and marked[c].isdisjoint(labelled))]

    def label(row: Row) -> str:
        if odd := [column for column in known if _value(row.cells[column]) not in (0, 1)]:
            return f"{table.columns[odd[0]]} = {row.cells[odd[0]]}"  # No class, so it is refused.
        names = [table.columns[column] for column in columns if row.line in marked[column]]
        if len(names) > 1 and classes is not None:
            raise InputError(multi_label_message(table.where(row), listed(names)))
        return names[0] if names else ""

    def decoded(rows: Joined) -> str:
        return decode_value(label(row), codes) if (row := rows[number]) else ""

    return (decoded, [Column(number, n) for n in columns]) if known and len(columns) > 1 else None


def _value(cell: str) -> float | None:
    return _WORDS.get(cell.lower(), parse_number(cell))


def _is_mostly_flags(cells: list[str]) -> bool:
    return any(cells) and sum(_value(cell) in (0, 1) for cell in cells) > len(cells) / 2
