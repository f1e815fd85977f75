"""What the data layer asks of a task: which images there are, and what is true of each."""

from abc import ABC, abstractmethod
from pathlib import Path
from typing import Self

from auditor.data.listing import Listing, SourceColumn, Truth
from auditor.spec.schema import Spec


class TruthReader(ABC):
    def __init__(self, spec: Spec, classes: list[str] | None) -> None:
        """`classes` are the model's, or None before it is loaded."""
        self.spec, self.classes = spec, classes

    @classmethod
    def before_model(cls, spec: Spec) -> Self | None:
        """Return a reader for the checks that need no model, or None if nothing can be read yet."""
        return cls(spec, None)

    def has_own_split(self, source: Path) -> bool:
        """Whether it says itself which of its images are for training."""
        return False

    @abstractmethod
    def listings(self, sources: dict[str, Path]) -> list[Listing]:
        """Return one entry for each image of the source `audit`, and then of any `train`."""

    def truths(self, listing: Listing, problems: list[str], notes: list[str]) -> list[Truth | None]:
        """Return one for each entry, or None for an image with no label. Add what is wrong to
        `problems`, so that the user sees it together with the other columns' faults."""
        return [entry.truth for entry in listing.entries]

    def holds_labels(self, listing: Listing, column: SourceColumn) -> bool:
        return column.key in listing.meanings

    def meanings(self, listing: Listing, column: SourceColumn, cell: str) -> dict[str, str]:
        """For the record: what each part of a cell was read as, in a column that holds labels."""
        value = column.decode(cell)
        parts = listing.meanings[column.key].get(value, {})
        return {cell: parts[value]} if value in parts else parts
