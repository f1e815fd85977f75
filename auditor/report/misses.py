"""Page one's counts: for each class that matters, its misses and its false alarms."""

from collections.abc import Sequence
from dataclasses import dataclass

from auditor.record.performance import Performance
from auditor.record.phrases import counted, quoted
from auditor.record.schema import Record
from auditor.record.tasks import problems_of

_MOST_CLASSES = 12


@dataclass(frozen=True)
class Misses:
    name: str
    missed: int
    images: int
    false_alarms: int
    others: int
    """The images of other classes."""

    @property
    def sentence(self) -> str:
        name = quoted(self.name)
        return (
            f"The model missed {self.missed:,} of the {counted(self.images, 'image')} of {name}, "
            f"and wrongly said {name} for {self.false_alarms:,} of the "
            f"{counted(self.others, 'other image')}."
        )


def positive_classes(record: Record) -> list[str]:
    """The stated one. Otherwise nothing says which is harmless, so it is each of a few classes."""
    if record.model.decision:
        return [record.model.decision.positive]
    used = [row.class_ for row in record.performance.classes if row.n or row.predicted]
    return used if len(used) <= _MOST_CLASSES else []


def count_misses(performance: Performance, positives: Sequence[str]) -> list[Misses]:
    hits = {cell.true: cell.n for cell in performance.confusion if cell.true == cell.predicted}
    return [
        Misses(
            name=row.class_,
            missed=row.n - hits.get(row.class_, 0),
            images=row.n,
            false_alarms=row.predicted - hits.get(row.class_, 0),
            others=performance.n - row.n,
        )
        for row in performance.classes
        if row.class_ in positives
    ]


def page_one_misses(record: Record) -> list[Misses]:
    """A one-sided problem has no other class, and so no false alarms."""
    each = [problem.measurements for problem in problems_of(record)]
    each = [own for own in each if own.performance.case == "image"]
    return [row for own in each for row in count_misses(own.performance, positive_classes(own))]
