"""From the answers before and after each change to the record's falls."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from auditor.analyses.groups.grouping import Grouping
from auditor.analyses.robustness.answers import Answers
from auditor.analyses.robustness.plan import Sample, Step
from auditor.arrays import Ints
from auditor.record.base import Estimate
from auditor.record.robustness import ClassRobustness, GroupFall, SmallGroup, Trial
from auditor.stats.binomial import TAIL
from auditor.stats.intervals import bounded
from auditor.stats.rates import Cells, Falls
from auditor.tasks.outcomes import Outcomes

_UNALTERED = Estimate.undefined("The change altered none of these images.")


class _Parts:
    """Sampled rows, sorted into the parts that get a figure: classes, or classes and groups."""

    def __init__(self, rows: Ints, by: Ints, outcomes: Outcomes, sampled: Ints) -> None:
        self.keys, self._part = np.unique(by[rows], axis=0, return_inverse=True)
        self._cells = Cells(cells=self._part, units=outcomes.units[rows], count=len(self.keys))
        self._labels, self._before = outcomes.labels[rows], outcomes.predictions[rows]
        self._at = np.searchsorted(sampled, rows)
        self.sampled = self._cells.rates(self._before == self._labels)

    def falls(self, answers: Answers) -> Falls:
        """A picture that stayed as it was cannot lose its answer, so it would thin out the fall."""
        was, now = self._before == self._labels, answers.predictions[self._at] == self._labels
        return Falls.of(self._cells, before=was, after=now, rows=answers.altered[self._at])

    def out_of_sight(self, answers: Answers) -> Ints:
        gone = (
            np.zeros_like(answers.altered) if answers.out_of_sight is None else answers.out_of_sight
        )
        return np.bincount(self._part[gone[self._at]], minlength=len(self.keys))

    def figures(self, answers: Answers) -> list[dict[str, Any]]:
        """The fields of a `Fall` for each part."""
        after, falls = answers.predictions[self._at], self.falls(answers)
        value, (low, high) = falls.value, falls.bounds()
        recall, then, changed = (
            self._cells.rates(hits, answers.altered[self._at])
            for hits in (self._before == self._labels, after == self._labels, after != self._before)
        )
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
            if recall.n[part]
            else self._untested(part)
            for part in range(len(self.keys))
        ]

    def _untested(self, part: int) -> dict[str, Any]:
        counts = {"n": self.sampled.n[part], "units": self.sampled.units[part]}
        recalls = dict.fromkeys(("recall_before", "recall_after"), self.sampled.value[part])
        return counts | recalls | {"fall": _UNALTERED, "changed": _UNALTERED}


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
            if parts.sampled.units[part] >= min_size:
                judged[-1].append((part, label, names[group]))
            else:
                small = {"group": names[group], "n": parts.sampled.n[part]}
                too_small[label].append(SmallGroup(attribute=grouping.name, **small))

    trials: dict[int, list[Trial]] = defaultdict(list)
    for step, answers in tried:
        groups: dict[int, list[GroupFall]] = defaultdict(list)
        for (grouping, parts), shown in zip(split, judged, strict=True):
            falls, units = parts.figures(answers), parts.falls(answers).lost.units
            about: dict[str, Any] = {
                "attribute": grouping.name,
                "model_labelled": grouping.model_labelled,
            }
            for part, label, name in shown:
                if units[part] >= max(min_size, 1):
                    groups[label].append(GroupFall(group=name, **about, **falls[part]))
        least, _ = whole.falls(answers).bounds(TAIL / (len(tried) * len(whole.keys)))
        falls, altered = whole.figures(answers), whole.falls(answers).lost.n
        gone = whole.out_of_sight(answers)
        for part, label in enumerate(whole.keys):
            trial = Trial(
                change=step.change,
                way=step.way.name,
                strength=step.strength,
                done=step.way.done(step.strength),
                standard=step.standard,
                altered=altered[part],
                sampled=whole.sampled.n[part],
                out_of_sight=gone[part],
                at_least=least[part] if altered[part] else -1,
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
