"""Counts the listed images that are not in the figures."""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from auditor.record.losses import Loss


class LostImage(NamedTuple):
    class_: str | None
    overlapping: bool


def count_losses(lost: Iterable[tuple[LostImage, str | None]]) -> list[Loss]:
    """Each image comes with its group, or with None for a count by class alone."""
    counts = Counter((image.class_, group, image.overlapping) for image, group in lost)
    return [
        Loss(
            class_=class_,
            group=group,
            skipped=counts[class_, group, False],
            overlapping=counts[class_, group, True],
        )
        for class_, group in sorted({key[:2] for key in counts}, key=str)
    ]
