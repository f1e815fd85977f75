"""A column of patients that the spec forgot would narrow every interval and hide an overlap."""

import re

from auditor.data.attributes import without_blanks
from auditor.data.images.dicom.tags import is_placeholder, squeezed
from auditor.data.labels.second_labels import is_declared
from auditor.data.listing import Listing
from auditor.errors import InputError
from auditor.spec.schema import Spec
from auditor.spec.text import loose, quoted

_UNIT_NAMES = (
    r"patient|(patient|subject|person|participant)(id|no|nr|number)",
    r"(lesion|study|series)(id|instanceuid)",
)
"""People first, since each may have several of the others."""


def require_named_unit(spec: Spec, listings: list[Listing]) -> None:
    """Raise InputError if there is no unit, and images share a value in a column named as one."""
    for pattern in () if spec.data.unit else _UNIT_NAMES:
        for name in listings[0].columns:
            if is_declared(spec, name) or not re.fullmatch(pattern, squeezed(name)):
                continue
            own, *train = (_ids(listing.columns.get(name, [])) for listing in listings)
            if len(set(own)) < len(own) or any(set(own) & set(ids) for ids in train):
                raise InputError(
                    f"{listings[0].file_of(name)}: several images have the same {quoted(name)}, "
                    "and the spec names no unit. Taken for independent, they would narrow every "
                    f"interval and hide any overlap with training. Add data.unit: {name}. If they "
                    f"are independent, add data.ignore: [{name}]."
                )


def _ids(cells: list[str]) -> list[str]:
    given = (cell for cell in without_blanks(cells) if cell and not is_placeholder(cell))
    return [loose(cell).lstrip("0") for cell in given]
