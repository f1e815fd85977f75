"""The one type that folders and tables load into."""

from dataclasses import dataclass, field
from pathlib import Path

from auditor.arrays import Ints
from auditor.record.evidence import LeftOut
from auditor.record.subject import DataSummary


@dataclass(frozen=True)
class Dataset:
    """Readable images only, in the order of the folder or table. All fields are row-aligned."""

    paths: list[Path]
    names: list[str]
    """As the user wrote them: relative to the table or the root folder."""
    digests: list[str]
    """SHA-256 of each file's bytes."""
    labels: Ints
    """Positions in the model's classes."""
    units: Ints
    """Equal for images that are not independent. They share `data.unit`, or are copies."""
    attributes: dict[str, list[str | None]]

    def __len__(self) -> int:
        return len(self.paths)


@dataclass(frozen=True)
class AuditData:
    audit: Dataset
    train: Dataset | None
    summary: DataSummary
    left_out: list[LeftOut]
    warnings: list[str] = field(default_factory=list)
    """What the reader assumed or passed over. They name no image, so the record can hold them."""
    conflicts: list[LeftOut] = field(default_factory=list)
    """Audit images whose copy has another label. They stay in the figures."""
