"""Groups: each class's images, parted by whether they show a concept."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from auditor.arrays import Bools, Floats, Ints
from auditor.stats.association import correlations
from auditor.stats.within_classes import centre, class_rows

FEWEST_IN_GROUP = 3
_MOST_REPEATED = 16
_CLEAR = 0.75
"""Of the way from the cut to the average audit image of a side."""
# Under the search's own bar, because here a few images against the bias carry the correlation.
_ALIKE = 0.5


@dataclass(frozen=True, eq=False)
class Labelling:
    name: str
    values: list[str]
    """Each image's group within its class. Empty where it is not known."""
    missing: list[str]
    """For each needed group that has next to no images, a sentence on what to collect."""
    against: list[str]
    """Each class, with its words."""
    keyword_scores: Floats | None = None
    """Images by classes: how well each class's keywords fit."""
    source: str = "model-labelled"
    asked_for: bool = False

    def groups(self, labels: Ints) -> Iterator[tuple[int, str, Bools]]:
        """Yield each class's groups that are large enough to train on."""
        values = np.array(self.values)
        for label in np.unique(labels).tolist():
            for value in sorted(set(values[labels == label].tolist()) - {""}):
                if (members := (labels == label) & (values == value)).sum() >= FEWEST_IN_GROUP:
                    yield label, value, members

    def parts_a_class(self, labels: Ints) -> bool:
        classes = [label for label, _, _ in self.groups(labels)]
        return len(classes) > len(set(classes))


def is_sure(above: Floats, labels: Ints, *, needed: Sequence[int]) -> Bools:
    """Leave out the unclear images of each class's rarer side. `above` is from `sort_alike`.

    With 5% against a bias, the scorer's mistakes are as many as those few, and lie near the cut.
    A class whose group is `needed` keeps its clearest in any case.
    """
    sure = np.ones(len(labels), dtype=bool)
    for label, rows in class_rows(labels).items():
        rare = min(rows[above[rows] > 0], rows[above[rows] <= 0], key=len)
        doubtful = rare[np.argsort(-np.abs(above[rare]))][FEWEST_IN_GROUP * (label in needed) :]
        sure[doubtful] = np.abs(above[doubtful]) >= _CLEAR
    return sure


def worth_training(
    labellings: Sequence[Labelling], labels: Ints, notes: list[str]
) -> list[Labelling]:
    """`labellings` come strongest first."""
    kept = list[Labelling]()
    for each in labellings:
        if not each.asked_for and (why := _why_a_distraction(each, kept, labels)):
            notes.append(
                f"“{each.name}” is left alone: {why}. If the next audit still finds it, call it a "
                "bias in the review."
            )
            continue
        notes += each.missing
        if each.parts_a_class(labels):
            kept.append(each)
        else:
            notes.append(f"“{each.name}” is left alone: it parts no class's training images.")
    return kept


def _why_a_distraction(one: Labelling, stronger: Sequence[Labelling], labels: Ints) -> str | None:
    """Such a finding's groups would draw the weight from the few images against a stronger one."""

    def skew(has: Floats) -> float:
        return float(np.ptp([has[labels == label].mean() for label in np.unique(labels)]))

    for other in stronger:
        own, others = (1.0 * (np.array(each.values) == "with") for each in (one, other))
        if abs(correlations(centre(own, labels), centre(others, labels))) >= _ALIKE:
            return f"it picks much the same training images as “{other.name}”"
        if skew(own) < skew(others) / 2:
            return f"it goes with the class in training under half as much as “{other.name}”"
    return None


def membership(labellings: Sequence[Labelling], labels: Ints) -> Bools:
    """Return images by groups. Each class starts as one, and each labelling parts those before.

    Groups that overlapped would take the weight from the few images against the first finding. For
    the same reason, one that is too small to part is listed twice, and so keeps its share.
    """
    by_class = {label: [labels == label] for label in np.unique(labels).tolist()}
    for labelling in labellings:
        found = [*labelling.groups(labels)]
        for label, groups in by_class.items():
            sides = [members for own, _, members in found if own == label]
            parts = [[g & s for s in sides if (g & s).sum() >= FEWEST_IN_GROUP] for g in groups]
            if any(len(each) > 1 for each in parts):
                times = 2 if len(groups) < _MOST_REPEATED else 1
                by_class[label] = [
                    part
                    for whole, each in zip(groups, parts, strict=True)
                    for part in (each if len(each) > 1 else [whole] * times)
                ]
    return np.column_stack([group for groups in by_class.values() for group in groups])
