"""The columns whose values the permanent record may hold."""

from collections.abc import Collection

from auditor.data.images.dicom.tags import ACQUISITION
from auditor.data.images.file_facts import FILE_FACTS
from auditor.record.subject import DataSummary, ModelInfo
from auditor.spec.schema import Spec

IN_THE_FILE = " in the file"
"""Ends a file fact's name where a table has a column of that name, which is no file fact."""


def quotable_columns(
    spec: Spec, columns: Collection[str], data: DataSummary, model: ModelInfo
) -> list[str]:
    facts = [moved if (moved := name + IN_THE_FILE) in columns else name for name in FILE_FACTS]
    labels = model.classes if model.task == "multi-label" else []
    declared = [*spec.data.attributes, *spec.data.quote]
    return [*declared, *facts, *(ACQUISITION if data.dicom else ()), *labels]
