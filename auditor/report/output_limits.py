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
    """Findings that get a card. Their related findings are on it."""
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
class Room:
    """How much page one shows. What is left off is named or counted there."""

    size: str = ""
    """A class in print.css."""
    pictures: bool = True
    rows: int = 3
    """Rules, and findings, that are spelled out."""
    characters: int = 700
    """For all those rules. Each keeps its first sentence."""


ROOMS = (
    Room(),
    Room("tight"),
    Room("tight", pictures=False),
    Room("tight", pictures=False, rows=2, characters=470),
    Room("tightest", pictures=False, rows=2, characters=0),
    Room("tightest", pictures=False, rows=1, characters=0),
)
"""A PDF takes the first with which page one fits on one sheet."""


@dataclass(frozen=True)
class Excerpt(Generic[T]):
    """The start of a list, and how many entries are left off, so that the report can say so."""

    shown: list[T]
    more: int


def excerpt(entries: Sequence[T], most: int) -> Excerpt[T]:
    return Excerpt(list(entries[:most]), max(len(entries) - most, 0))
