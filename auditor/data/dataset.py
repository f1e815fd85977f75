"""The one type that folders and tables load into."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from auditor.arrays import Ints
from auditor.data.boxes.types import Objects
from auditor.data.images.files import AS_VIEWED, Reading
from auditor.record.evidence import LeftOut
from auditor.record.subject import DataSummary
from auditor.record.tables import TableReading

UNKNOWN = -1
Crop = tuple[int, int, int, int]
"""Left, top, right and bottom, in the pixels of the picture as it is read."""


@dataclass(frozen=True)
class Dataset:
    """Readable images only, in an order that follows from their content. Fields are row-aligned."""

    paths: list[Path]
    names: list[str]
    """As the user wrote them: relative to the table or the root folder. A name that identifies a
    patient is replaced by its alias."""
    digests: list[str]
    """SHA-256 of each file's bytes."""
    labels: Ints
    """Positions in the model's classes or, where an image has several, images by labels: 1, 0
    or `UNKNOWN`. With `objects`, how many of each class count. A problem's are always positions."""
    units: Ints
    """Equal for images that are not independent. They share `data.unit`, or are nearly the same."""
    attributes: dict[str, list[str | None]]
    reading: Reading = AS_VIEWED
    two_readings: list[int] = field(default_factory=list)
    """The rows in which a viewer shows other pixels than those stored."""
    metadata: dict[str, list[str | None]] = field(default_factory=dict)
    """Every column but the path and the label, then each file's own `FILE_FACTS`."""
    other_labels: tuple[str, ...] = ()
    """In one label's problem: the columns of `metadata` that hold the model's other labels."""
    objects: list[Objects] = field(default_factory=list)
    """For a detector: what is in each image."""
    boxes: list[Crop] = field(default_factory=list)
    """Where the rows are parts of images."""
    box_columns: tuple[str, ...] = ()
    """The columns of `metadata` that are about such a part, and not about its image."""
    bounds: list[tuple[float, ...]] = field(default_factory=list)
    """The true object or the model's box in each of those parts: left, top, width and height."""
    groups: dict[str, list[str]] = field(default_factory=dict)
    """Where the rows are parts of images: each attribute's groups in the whole audit. One that no
    row has must still be missed. A model's boxes lack the objects' own `attributes`."""
    places: list[int] = field(default_factory=list)
    """Where the folder or the table lists each image. No result may depend on it."""
    hidden: frozenset[str] = frozenset()
    """The digests of the files whose picture the bundle must not hold."""
    listed_names: dict[str, str] = field(default_factory=dict)
    """By alias, the user's own name for the file. It must not reach the bundle."""

    def __len__(self) -> int:
        return len(self.paths)

    @property
    def rows_as_listed(self) -> list[int]:
        """The rows in the user's own order, for files that the user reads."""
        return sorted(range(len(self)), key=self.places.__getitem__ if self.places else None)

    def take(self, rows: list[int]) -> "Dataset":
        two_readings = set(self.two_readings)
        return replace(
            self,
            paths=[self.paths[row] for row in rows],
            names=[self.names[row] for row in rows],
            digests=[self.digests[row] for row in rows],
            labels=self.labels[rows],
            units=self.units[rows],
            attributes={name: [cells[r] for r in rows] for name, cells in self.attributes.items()},
            two_readings=[new for new, row in enumerate(rows) if row in two_readings],
            metadata={name: [cells[r] for r in rows] for name, cells in self.metadata.items()},
            objects=self.objects and [self.objects[row] for row in rows],
            boxes=self.boxes and [self.boxes[row] for row in rows],
            bounds=self.bounds and [self.bounds[row] for row in rows],
            places=self.places and [self.places[row] for row in rows],
        )


class Lost(NamedTuple):
    """What the data says of a listed audit image that is not in the figures."""

    label: int | tuple[int, ...] | None
    groups: dict[str, str | None]
    overlapping: bool
    """Otherwise it was skipped."""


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
    lost: list[Lost] = field(default_factory=list)
    near_copies: dict[int, int] = field(default_factory=dict)
    """From an audit image's row to that of the training image that it nearly is, closest first."""
    tables: list[TableReading] = field(default_factory=list)

    @property
    def rows_without_near_copies(self) -> list[int]:
        return [row for row in range(len(self.audit)) if row not in self.near_copies]
