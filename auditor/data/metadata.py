"""All that the tables and the files say about each image, beside its path and label."""

from auditor.data.attributes import read_groups
from auditor.data.images.file_facts import FILE_FACTS
from auditor.data.listed_image import ListedImage
from auditor.data.listing import Listing
from auditor.data.quotable import IN_THE_FILE
from auditor.spec.schema import Spec
from auditor.spec.text import did_you_mean, listed, loose, quoted
from auditor.spec.yaml_reader import raise_problems

Metadata = dict[str, list[str | None]]


def read_metadata(listings: list[Listing], splits: list[list[ListedImage]]) -> list[Metadata]:
    """For the chosen images of each listing. A column has one name, and a value one spelling."""
    found: list[Metadata] = [{} for _ in listings]
    for name in _column_names(listings):
        if name in splits[0][0].groups:
            for columns, images in zip(found, splits, strict=True):
                if name in images[0].groups:
                    columns[name] = [image.groups[name] for image in images]
            continue
        # The reader's notes quote cells, and those of such a column must not reach the record.
        read = read_groups(listings, name, edges=None, notes=[])
        for columns, images, cells in zip(found, splits, read, strict=True):
            if cells:
                columns[name] = [cells[image.row] for image in images]
    for position, name in enumerate(_fact_names(listings)):
        for columns, images in zip(found, splits, strict=True):
            columns[name] = [image.file.facts[position] for image in images]
    return found


def check_ignored(spec: Spec, listings: list[Listing]) -> None:
    known = [*_column_names(listings), *_fact_names(listings)]
    forms = {loose(name) for name in known} | {loose(n) for each in listings for n in each.header}
    raise_problems(
        [
            f"{spec.where('data', key, index)}: the data has no column or tag "
            f"{quoted(name)}.{did_you_mean(name, known)} The search can try {listed(known)}."
            for key in ("ignore", "quote")
            for index, name in enumerate(getattr(spec.data, key))
            if loose(name) not in forms
        ]
    )


def _column_names(listings: list[Listing]) -> list[str]:
    names = (name for each in listings for name in each.columns if name not in each.identifying)
    return list(dict.fromkeys(names))


def _fact_names(listings: list[Listing]) -> list[str]:
    taken = set(map(loose, _column_names(listings)))
    return [name + IN_THE_FILE if name in taken else name for name in FILE_FACTS]
