"""The columns whose values the permanent record may hold."""

from collections.abc import Collection

from auditor.data.boxes.traits import TRAITS
from auditor.data.images.dicom.tags import ACQUISITION
from auditor.data.images.file_facts import FILE_FACTS
from auditor.record.subject import DataSummary
from auditor.spec.schema import Spec

IN_THE_FILE = " in the file"
"""Ends a file fact's name where a table has a column of that name, which is no file fact."""


def quotable_columns(
    spec: Spec, columns: Collection[str], data: DataSummary, labels: Collection[str]
) -> list[str]:
    """`labels` are the names of the problems. Each is a column in the other problems."""
    facts = [moved if (moved := name + IN_THE_FILE) in columns else name for name in FILE_FACTS]
    declared = [*spec.data.attributes, *spec.data.quote]
    facts += [] if data.iou is None else TRAITS
    return [*declared, *facts, *(ACQUISITION if data.dicom else ()), *labels]
