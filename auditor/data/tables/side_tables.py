"""Tables that say more about a dataset's images, such as checked labels."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import TypeVar

from auditor.data.dataset import Dataset
from auditor.data.tables.image_paths import tidy_name
from auditor.data.tables.reader import read_table
from auditor.errors import InputError
from auditor.spec.text import listed, loose, quoted, unguarded

T = TypeVar("T")


def read_answers(
    file: Path | None,
    data: Dataset,
    choices: Mapping[str, Mapping[str, T]],
    *,
    about: str,
    where: str,
    fix: str = "",
) -> dict[str, dict[int, T]]:
    """Return a person's answers by column, then by row. Before a review there may be no file.

    `choices` has what each column's answers mean. `about` says what the columns are named after.
    """
    if file is None or not file.exists():
        return {}
    table = read_image_table(file, data)
    # As on the review page, which writes these tables: the exact name, or else a like one.
    alike = {loose(name): cells for name, cells in reversed(table.items())}
    if not any(loose(name) in alike for name in choices):
        raise InputError(
            f"{file} has no column named after {about} "
            f"({listed(list(choices)) if choices else 'there is none'}). "
            f"Rename a column, or remove {where}."
        )
    answers: dict[str, dict[int, T]] = {name: {} for name in choices}
    for name, own in choices.items():
        meanings = {text.casefold(): meaning for text, meaning in own.items()}
        for row, value in table.get(name, alike.get(loose(name), {})).items():
            if value.casefold() not in meanings:
                raise InputError(
                    f"{file}, column {name}: {data.names[row]} has {quoted(value)}. "
                    f"Write {fix or 'one of ' + ', '.join(own)}, or leave it empty."
                )
            answers[name][row] = meanings[value.casefold()]
    return answers


def read_image_table(path: Path, dataset: Dataset) -> dict[str, dict[int, str]]:
    """Return each column's values that are not empty, by row of the dataset.

    A row about an image that the dataset lacks is an error, unless its file exists: that image
    was left out of the audit.
    """
    table = read_table(path)
    path_column = table.path_column()
    by_name: dict[str, list[int]] = {}
    by_file: dict[str, list[int]] = {}
    for index, (name, file) in enumerate(zip(dataset.names, dataset.paths, strict=True)):
        for known in {name, dataset.listed_names.get(name, name)}:
            by_name.setdefault(tidy_name(known), []).append(index)
        by_file.setdefault(os.path.realpath(file), []).append(index)
    columns = {
        table.column(name): unguarded(name)
        for position, name in enumerate(table.columns)
        if name and position != path_column
    }
    values: dict[str, dict[int, str]] = {name: {} for name in columns.values()}
    matched = False
    for row in table.rows:
        name = unguarded(row.cells[path_column])
        indices = by_name.get(tidy_name(name))
        if indices is None:
            file = table.image_path(name)
            if not os.path.isfile(file):  # noqa: PTH113
                raise InputError(
                    f"{table.where(row)}: {quoted(name)} is not one of the audit's images. Write "
                    f"it as the data does, such as {quoted(dataset.names[0])}, or delete the row."
                )
            indices = by_file.get(os.path.realpath(file), [])
        matched = matched or bool(indices)
        for position, column in columns.items():
            value = unguarded(row.cells[position])
            for index in indices if value else []:
                if values[column].setdefault(index, value) != value:
                    raise InputError(
                        f"{table.where(row, position)}: {quoted(name)} is {quoted(value)} here "
                        f"and {quoted(values[column][index])} above. Keep one."
                    )
    if not matched:
        raise InputError(
            f"{path} names none of the audit's images. Check that it is for this data."
        )
    return values
