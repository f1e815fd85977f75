"""From the answers before and after each change to the record's falls."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from auditor.analyses.groups.grouping import Grouping
from auditor.analyses.robustness.answers import Answers
from auditor.analyses.robustness.plan import Sample, Step
from auditor.arrays import Ints
from auditor.record.robustness import ClassRobustness, GroupFall, SmallGroup, Trial
from auditor.stats.binomial import TAIL
from auditor.stats.intervals import bounded
from auditor.stats.paired import Falls
from auditor.stats.rates import Cells
from auditor.tasks.outcomes import Outcomes


class _Parts:
    """Sampled rows, sorted into the parts that get a figure: classes, or classes and groups."""

    def __init__(self, rows: Ints, by: Ints, outcomes: Outcomes, sampled: Ints) -> None:
        self.keys, self._part = np.unique(by[rows], axis=0, return_inverse=True)
        self._cells = Cells(cells=self._part, units=outcomes.units[rows], count=len(self.keys))
        self._labels, self._before = outcomes.labels[rows], outcomes.predictions[rows]
        self._at = np.searchsorted(sampled, rows)
        self.recall = self._cells.rates(self._before == self._labels)

    def altered(self, answers: Answers) -> Ints:
        return np.bincount(self._part[answers.altered[self._at]], minlength=len(self.keys))

    def falls(self, answers: Answers) -> Falls:
        right = answers.predictions[self._at] == self._labels
        return Falls.of(self._cells, before=self._before == self._labels, after=right)

    def figures(self, answers: Answers) -> list[dict[str, Any]]:
        """The fields of a `Fall` for each part."""
        after, recall, falls = answers.predictions[self._at], self.recall, self.falls(answers)
        value, (low, high) = falls.value, falls.bounds()
        changed, then = map(self._cells.rates, (after != self._before, after == self._labels))
        shares = np.column_stack([changed.value, changed.low(), changed.high()])
        return [
            {
                "n": recall.n[part],
                "units": recall.units[part],
                "recall_before": recall.value[part],
                "recall_after": then.value[part],
                "fall": bounded(value[part], low[part], high[part], floor=-1),
                "changed": bounded(*shares[part]),
            }
            for part in range(len(self.keys))
        ]


def measure_robustness(
    *,
    tried: Sequence[tuple[Step, Answers]],
    sample: Sample,
    outcomes: Outcomes,
    classes: Sequence[str],
    groupings: Sequence[Grouping],
    min_size: int,
) -> list[ClassRobustness]:
    """Each `Answers` is in the order of `sample.rows`."""
    labels, sampled = outcomes.labels, sample.rows
    whole = _Parts(sample.of_classes, labels, outcomes, sampled)
    split = [
        (grouping, _Parts(rows, np.c_[labels, grouping.labels().best], outcomes, sampled))
        for grouping, rows in zip(groupings, sample.of_groups, strict=True)
        if len(rows)
    ]
    too_small: dict[int, list[SmallGroup]] = defaultdict(list)
    judged: list[list[tuple[int, int, str]]] = []
    for grouping, parts in split:
        names = grouping.names()
        judged.append([])
        for part, (label, group) in enumerate(parts.keys):
            if parts.recall.units[part] >= min_size:
                judged[-1].append((part, label, names[group]))
            else:
                small = {"group": names[group], "n": parts.recall.n[part]}
                too_small[label].append(SmallGroup(attribute=grouping.name, **small))

    trials: dict[int, list[Trial]] = defaultdict(list)
    for step, answers in tried:
        groups: dict[int, list[GroupFall]] = defaultdict(list)
        for (grouping, parts), shown in zip(split, judged, strict=True):
            falls = parts.figures(answers)
            about: dict[str, Any] = {
                "attribute": grouping.name,
                "model_labelled": grouping.model_labelled,
            }
            for part, label, name in shown:
                groups[label].append(GroupFall(group=name, **about, **falls[part]))
        least, _ = whole.falls(answers).bounds(TAIL / (len(tried) * len(whole.keys)))
        falls, altered = whole.figures(answers), whole.altered(answers)
        for part, label in enumerate(whole.keys):
            trial = Trial(
                change=step.change,
                way=step.way.name,
                strength=step.strength,
                done=step.way.done(step.strength),
                standard=step.standard,
                altered=altered[part],
                at_least=least[part],
                groups=groups[label],
                **falls[part],
            )
            trials[label].append(trial)
    counts = np.bincount(labels)
    return [
        ClassRobustness(
            class_=classes[label], available=counts[label], trials=own, too_small=too_small[label]
        )
        for label, own in trials.items()
    ]
