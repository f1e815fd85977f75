"""Where the audit images that are not in the figures belonged."""

from pydantic import Field

from auditor.record.base import Part


class Loss(Part):
    class_: str | None = Field(alias="class")
    """Null for images with no label."""
    group: str | None = None
    skipped: int
    overlapping: int
