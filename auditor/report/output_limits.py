"""The three files of a report, and how much of a large audit each one shows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Generic, TypeVar

T = TypeVar("T")


@dataclass(frozen=True)
class OutputLimits:
    paged: bool
    rows: int
    """The most rows in one table."""
    findings: int
    """Questions that get a card. Their parts are on it."""
    classes: int
    """Classes that get a keyword chart."""
    pictures: int
    """The most pictures in one set, such as one side of a finding."""
    exemplars: int
    """The most pictures that a class shows of its right answers, and of its mistakes."""
    scenes: int = 6
    """The most whole images with boxes in one set."""
    annex: bool = True
    """Whether it may show pictures, captions and image names."""


HTML = OutputLimits(paged=False, rows=1000, findings=60, classes=24, pictures=20, exemplars=20)
PDF = OutputLimits(paged=True, rows=40, findings=4, classes=12, pictures=4, exemplars=2, scenes=3)
RECORD = replace(PDF, findings=12, annex=False)


@dataclass(frozen=True)
class Excerpt(Generic[T]):
    """The start of a list, and how many entries are left off, so that the report can say so."""

    shown: list[T]
    more: int


def excerpt(entries: Sequence[T], most: int) -> Excerpt[T]:
    return Excerpt(list(entries[:most]), max(len(entries) - most, 0))
