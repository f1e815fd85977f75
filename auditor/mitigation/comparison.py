"""The old model beside the new, on the audit images. Nothing here reaches the training."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from auditor.arrays import Bools, Ints
from auditor.data.dataset import Dataset
from auditor.mitigation.groups import Labelling
from auditor.record.base import Estimate
from auditor.stats.influence import Sample, Statistic
from auditor.stats.paired import rise

COLUMNS = ("measure", "images", "before", "after", "class", "attribute", "source", "group")
_FEWEST_FOR_A_GAP = 10


class Line(NamedTuple):
    measure: str
    images: int
    before: float | None
    after: float | None
    class_name: str = ""
    attribute: str = ""
    source: str = ""
    group: str = ""


def compare(
    *,
    images: Dataset,
    classes: Sequence[str],
    before: Ints,
    after: Ints,
    labellings: Sequence[Labelling],
) -> list[Line]:
    hits = np.column_stack([before == images.labels, after == images.labels])
    by_class = {classes[label]: images.labels == label for label in np.unique(images.labels)}
    recalls = np.array([hits[members].mean(axis=0) for members in by_class.values()])
    groupings: list[tuple[str, str, Sequence[str | None]]] = [
        *((each.name, each.source, each.values) for each in labellings),
        *((name, "labelled", values) for name, values in images.attributes.items()),
    ]
    gaps = [
        [
            line._replace(attribute=name, source=source)
            for line in _gap(np.array([value or "" for value in values]), hits, by_class)
        ]
        for name, source, values in groupings
    ]
    cells = [
        (line.before, line.after)
        for _, *details in gaps[: len(labellings)]
        for line in details
        if line.images >= _FEWEST_FOR_A_GAP
    ]
    return [
        Line("accuracy", len(hits), *hits.mean(axis=0).tolist()),
        Line("balanced_accuracy", len(hits), *recalls.mean(axis=0).tolist()),
        Line("worst_recall", len(hits), *recalls.min(axis=0).tolist()),
        Line("worst_group", len(hits), *np.array([*recalls, *cells]).min(axis=0).tolist()),
        *(_recall(name, hits, members) for name, members in by_class.items()),
        *(line for lines in gaps for line in lines),
    ]


def loss_of_balanced_accuracy(*, images: Dataset, before: Ints, after: Ints) -> Estimate:
    """With the paired interval, in which a unit's images count together."""
    sample = Sample(np.unique(images.units, return_inverse=True)[1])

    def balanced_accuracy(said: Ints) -> Statistic:
        rates = (sample.rate(said == n, images.labels == n) for n in np.unique(images.labels))
        first, *others = filter(None, rates)
        return sum(others, first) / (1 + len(others))

    return rise(-balanced_accuracy(before), -balanced_accuracy(after))


def _recall(class_name: str, hits: Bools, members: Bools, group: str = "") -> Line:
    before, after = hits[members].mean(axis=0).tolist()
    return Line("recall", int(members.sum()), before, after, class_name, group=group)


def _gap(values: np.ndarray, hits: Bools, by_class: Mapping[str, Bools]) -> list[Line]:
    """The largest difference in recall between a class's groups, as a mean over classes."""
    details, gaps, images = [], [], 0
    for class_name, members in by_class.items():
        cells = [
            _recall(class_name, hits, members & (values == value), value)
            for value in sorted(set(values[members].tolist()) - {""})
        ]
        details += cells
        large = [cell for cell in cells if cell.images >= _FEWEST_FOR_A_GAP]
        if len(large) > 1:
            gaps.append(np.ptp(np.array([(cell.before, cell.after) for cell in large]), axis=0))
            images += sum(cell.images for cell in large)
    before, after = np.mean(gaps, axis=0).tolist() if gaps else (None, None)
    return [Line("gap", images, before, after), *details]
