"""Labels that a table gives as a column of 0 and 1 for each class."""

from collections.abc import Callable

from auditor.data.labels import ClassMatcher, plain_number
from auditor.data.listing import multi_label_message
from auditor.data.tables import Row, Table
from auditor.errors import InputError
from auditor.spec.text import listed, loose

_FLAGS = {"1": True, "true": True, "0": False, "false": False, "": False}
_NO_CLASS = {"unlabeled", "unlabelled"}


def one_hot_labels(table: Table, classes: list[str] | None) -> Callable[[Row], str] | None:
    """Return what gives a row's label, or None if the table has no such columns.

    Without the model's `classes`, a row's first 1 is taken for its label.
    """

    def flag(cell: str) -> bool | None:
        return _FLAGS.get(plain_number(cell).lower())

    marked = {
        column: {row.line for row in table.rows if flag(row.cells[column])}
        for column, name in enumerate(table.columns)
        if name
        and loose(name) not in _NO_CLASS
        and any(cells := table.values(column))
        and all(flag(cell) is not None for cell in set(cells))
    }
    matcher = ClassMatcher(classes or [])
    known = [c for c in marked if classes is None or matcher.find(table.columns[c]) is not None]
    if len(marked) < 2 or not known:
        return None
    labelled = set().union(*(marked[column] for column in known))
    # A column that marks only the other rows is a class too, and its name must not be passed over.
    columns = [c for c in marked if c in known or marked[c].isdisjoint(labelled)]

    def label(row: Row) -> str:
        names = [table.columns[column] for column in columns if row.line in marked[column]]
        if len(names) > 1 and classes is not None:
            raise InputError(multi_label_message(table.where(row), listed(names)))
        return names[0] if names else ""

    return label if len(columns) > 1 else None
