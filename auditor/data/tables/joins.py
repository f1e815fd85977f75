"""A data table with the rows of other tables beside its own, as a left join in SQL gives them."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from auditor.data.cells import plain_number
from auditor.data.tables.formats import check_size
from auditor.data.tables.image_paths import tidy_name
from auditor.data.tables.reader import PATH_COLUMNS, Row, Table, read_table
from auditor.errors import InputError
from auditor.record.phrases import counted
from auditor.spec.schema import Join, Spec
from auditor.spec.text import curly, did_you_mean, listed, loose, quoted

Joined = tuple[Row | None, ...]
"""A row of each table. None where a joined table has no row for the image."""


class Column(NamedTuple):
    table: int
    position: int

    def cell(self, rows: Joined) -> str | None:
        row = rows[self.table]
        return row and row.cells[self.position]


@dataclass
class JoinedTables:
    tables: list[Table]
    keys: list[Column]
    """For each table, the column that says what a row is about. The first is the image's path."""
    rows: list[Joined]

    def name(self, column: Column) -> str:
        return self.tables[column.table].columns[column.position]

    def columns(self) -> list[Column]:
        """Every named column that is no key."""
        every = (
            Column(number, position)
            for number, table in enumerate(self.tables)
            for position, name in enumerate(table.columns)
            if name
        )
        return [column for column in every if column not in self.keys]

    def header(self) -> list[str]:
        return list(dict.fromkeys(name for table in self.tables for name in table.columns))

    def find(self, name: str) -> list[Column]:
        """The column of this name in each table that has one."""
        found = ((number, table.find(name)) for number, table in enumerate(self.tables))
        columns = [Column(number, position) for number, position in found if position is not None]
        return [column for column in columns if column not in self.keys[1:]]

    def cells(
        self, columns: list[Column], decode: Callable[[str], str]
    ) -> Callable[[Joined], str | None]:
        """Return what gives the one value of these columns, which have one name."""
        if not any(rows[column.table] for column in columns for rows in self.rows):
            other, key = self.tables[columns[0].table], self.keys[columns[0].table]
            raise InputError(
                f"{other.path} and {self.tables[0].path} have no {quoted(self.name(key))} in "
                "common. Write it the same way in both, or join on another column, as in "
                f"data.join: [{{table: {other.path.name}, on: COLUMN}}]."
            )

        def value(rows: Joined) -> str | None:
            given = [(c, decode(cell)) for c in columns if (cell := c.cell(rows)) is not None]
            if len(given) < 2:
                return given[0][1] if given else None
            first, *others = [pair for pair in given if pair[0].cell(rows)] or given
            for other in others:
                if loose(plain_number(other[1])) != loose(plain_number(first[1])):
                    raise InputError(
                        f"{self.where(rows, first[0])} has {quoted(first[1])}, and "
                        f"{self.where(rows, other[0])} has {quoted(other[1])} for the same image. "
                        "Correct one, or rename the column that the audit must not use."
                    )
            return first[1]

        return value

    def unmatched(self, taken: list[Joined]) -> list[str]:
        """A note for each joined table that lacks some of these rows."""
        return [
            f"{self.tables[key.table].path.name} gives no values for {counted(len(lines), 'row')} "
            f"of {self.tables[0].path.name}, from {self.tables[0].row_name} {min(lines)} on, "
            f"because it has no matching {curly(self.name(key))}. A match needs the same spelling "
            "and case."
            for key in self.keys[1:]
            if (lines := {rows[0].line for rows in taken if rows[0] and not rows[key.table]})
        ]

    def where(self, rows: Joined, column: Column) -> str:
        row = rows[column.table]
        assert row
        return self.tables[column.table].where(row, column.position)


def join_tables(spec: Spec, first: Table, path: int) -> JoinedTables:
    joined = JoinedTables([first], [Column(0, path)], [(row,) for row in first.rows])
    for number, join in enumerate(spec.data.join):
        on = join.on if isinstance(join, Join) else None
        names = [on] if on else path_names(spec)
        file = join.table if isinstance(join, Join) else join
        table = read_table(file, expect=names, encoding=spec.data.encoding)
        ours = next(iter(joined.find(on)), None) if on else joined.keys[0]
        theirs = table.find(on) if on else path_column(spec, table)
        if ours is None and spec.data.train == first.path != spec.data.audit:
            continue  # The join is for the audit's table alone.
        if ours is None or theirs is None:
            lacking, header = (table, table.columns) if ours else (first, joined.header())
            raise InputError(
                f"{spec.where('data', 'join', number)}: {lacking.path} has no column "
                f"{quoted(names[0])}.{did_you_mean(names[0], header)} Its columns are "
                f"{listed(header)}. {_advice(joined, table)}"
            )
        _add(joined, table, ours, theirs)
    return joined


def path_names(spec: Spec) -> list[str]:
    return [*filter(None, [spec.data.columns.path]), *PATH_COLUMNS]


def path_column(spec: Spec, table: Table) -> int | None:
    """The one that the spec names, or else the one with a usual name."""
    found = table.find(spec.data.columns.path) if spec.data.columns.path else None
    return table.find_any(PATH_COLUMNS) if found is None else found


def _add(joined: JoinedTables, table: Table, ours: Column, theirs: int) -> None:
    def key(cell: str | None) -> str:
        return plain_number(tidy_name(cell or ""))

    table.require_known_encoding(theirs)
    joined.tables[ours.table].require_known_encoding(ours.position)
    by_key: dict[str, list[Row | None]] = defaultdict(list)
    for row in table.rows:
        by_key[key(row.cells[theirs])].append(row)
    by_key.pop("", None)
    matches = [by_key.get(key(ours.cell(rows)), [None]) for rows in joined.rows]
    check_size(table.path, rows=sum(map(len, matches)))
    pairs = zip(joined.rows, matches, strict=True)
    joined.rows = [(*rows, row) for rows, found in pairs for row in found]
    joined.keys.append(Column(len(joined.tables), theirs))
    joined.tables.append(table)


def _advice(joined: JoinedTables, table: Table) -> str:
    shared = [name for name in table.columns if name and joined.find(name)]
    if not shared:
        return "Give both tables a column of the same name to join on."
    # The column that tells most rows apart is the likely key.
    key = max(shared, key=lambda name: len(set(table.values(table.column(name)))))
    return (
        f"To join on a column of both, write data.join: [{{table: {table.path.name}, on: {key}}}]."
    )
