"""Gives each value of an undeclared column a stand-in, before a sentence or an id is made of it."""

import json
from collections.abc import Collection, Sequence

from auditor.data.dataset import Dataset
from auditor.data.tables.reader import parse_number
from auditor.record.digests import digest_bytes
from auditor.record.stand_ins import STAND_IN, PrivateValues, reveal, stand_in
from auditor.spec.text import loose


def value_form(value: str) -> str:
    """The same for all spellings of a value."""
    return loose(value) if (number := parse_number(value)) is None else repr(number)


class StandIns:
    """A value keeps the stand-in that `earlier` gave it, so that decisions follow the value.

    A new one is a digest of the value, salted with the whole column and each image's own digest.
    The record holds neither, so no guess can be checked against it. The same data gives the same
    stand-ins in any order, and other data never gives one of them to another value.
    """

    def __init__(
        self, sets: Sequence[Dataset], quotable: Collection[str], earlier: PrivateValues
    ) -> None:
        self._sets, self._quotable = sets, set(map(loose, quotable))
        self._values = {column: dict(own) for column, own in earlier.items()}
        self._given = {
            (loose(column), value_form(value)): given
            for column, own in earlier.items()
            for given, value in own.items()
        }
        self._salts: dict[str, str] = {}

    def of(self, column: str, value: str) -> str:
        """What the record may say for a value."""
        if loose(column) in self._quotable:
            return value
        key = loose(column), value_form(value)
        if key not in self._given:
            self._given[key] = stand_in(json.dumps([self._salt(column), *key]))
            self._values.setdefault(column, {})[self._given[key]] = value
        return self._given[key]

    def reveal(self, text: str) -> str:
        return reveal(text, self._values)

    def for_annex(self, record: str) -> PrivateValues:
        """The values of each column that has a stand-in in the record's text."""
        used = set(STAND_IN.findall(record))
        kept = {name: own for name, own in self._values.items() if not used.isdisjoint(own)}
        for column in kept:
            # Of two values only one is tried, and its absence means the other.
            if len(both := set(self._cells(column)[1]) - {None}) == 2:
                for value in filter(None, both):
                    self.of(column, value)
        return {column: dict(sorted(own.items())) for column, own in sorted(kept.items())}

    def _cells(self, column: str) -> tuple[list[str], list[str | None]]:
        """With the images' digests, from the first set that has the column."""
        for images in self._sets:
            if any(images.metadata.get(column, ())):
                return images.digests, images.metadata[column]
            of_objects = [
                (digest, cell)
                for digest, own in zip(images.digests, images.objects, strict=False)
                for cell in own.metadata.get(column, ())
            ]
            if any(cell for _, cell in of_objects):
                return [digest for digest, _ in of_objects], [cell for _, cell in of_objects]
        # A renamed column. Its salt must still rest on what the record does not hold.
        return self._sets[0].digests, [None] * len(self._sets[0])

    def _salt(self, column: str) -> str:
        if column not in self._salts:
            digests, cells = self._cells(column)
            forms = {cell: value_form(cell) if cell else "" for cell in set(cells)}
            rows = sorted(zip(digests, map(forms.__getitem__, cells), strict=True))
            self._salts[column] = digest_bytes(json.dumps(rows).encode())
        return self._salts[column]
