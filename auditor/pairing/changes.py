"""How much worse each measure has become, with a paired interval."""

from collections.abc import Iterable
from itertools import permutations

import numpy as np

from auditor.arrays import Bools, Floats
from auditor.pairing.boxes import BY_IMAGE
from auditor.pairing.cases import NO_ANSWER
from auditor.pairing.pairs import Pairs, Side
from auditor.record.base import Estimate
from auditor.record.pairing import BETWEEN_GROUPS, OF_ALL_IMAGES, Change
from auditor.stats.influence import Statistic, bin_of, largest_of, ratio_of
from auditor.stats.paired import rise

_MOST_CELLS = 3e7
"""Figures by units, for the largest of many. Past that a measure is not paired."""
_Both = tuple[Statistic, Statistic]


def changes_of(pairs: Pairs, measure: str, attribute: str | None = None) -> list[Change]:
    """For each class that has the figure, for their mean, and for all images."""
    if pairs.boxes and measure in BY_IMAGE:
        return pairs.boxes.changes(measure, pairs.now.classes[-1], attribute)
    if measure in OF_ALL_IMAGES:
        whole = None if attribute else worsening(pairs, measure)
        return [Change(measure=measure, worsening=whole)] if whole else []
    classes, about = np.unique(pairs.labels).tolist(), {"measure": measure, "attribute": attribute}
    changes, is_plain = [], attribute is None and measure not in ("calibration", "robustness")
    total = [Statistic(np.zeros(1), np.zeros((1, 1)), 0)] * 2
    for label in classes:
        parts = _parts(pairs, measure, label, attribute)
        if parts and (estimate := _worst(pairs, parts)):
            changes.append(Change(**about, class_=pairs.now.classes[label], worsening=estimate))
            if is_plain:
                total = [a + b / len(classes) for a, b in zip(total, parts[0], strict=True)]
    if len(changes) < len(classes) or not pairs.has_every_class:
        return changes
    # Figures that are each the largest of several have no sum, so their margins add in full.
    ends = np.mean([_ends(change.worsening) for change in changes], 0)
    mean = _worst(pairs, [(total[0], total[1])]) if is_plain else None
    mean = mean or Estimate(value=ends[0], low=ends[1], high=ends[2])
    return [*changes, Change(**about, mean=True, worsening=mean)]


def worsening(
    pairs: Pairs, measure: str, label: int = 0, *, rows: Bools | None = None, trial: str = ""
) -> Estimate | None:
    return _worst(pairs, _in(pairs, measure, label, rows, trial))


def worsening_of_the_worst(pairs: Pairs, measure: str, attribute: str) -> Estimate | None:
    """Of a comparison of groups, in whichever class is the worst for each model."""
    classes, groups = np.unique(pairs.labels).tolist(), len({*pairs.now.groups[attribute]})
    if len(classes) * groups**2 * len(pairs.labels) > _MOST_CELLS:
        return None
    parts = [both for label in classes for both in _parts(pairs, measure, label, attribute) or ()]
    if len(parts) < len(classes):
        return None
    return _worst(pairs, [(largest_of([p[0] for p in parts]), largest_of([p[1] for p in parts]))])


def _ends(estimate: Estimate) -> Floats:
    return np.array([estimate.value, estimate.low, estimate.high], dtype=float)


def _worst(pairs: Pairs, parts: Iterable[_Both] | None) -> Estimate | None:
    """Each removed image could have moved the figure by a step, either way."""
    ends = []
    for before, after in parts or ():
        found, unseen = rise(before, after), pairs.removed * max(before.step, after.step)
        ends.append(_ends(found) + np.array([0, -unseen, unseen]))
    if not ends:
        return None
    value, low, high = np.clip(np.max(ends, axis=0), -1, 1).tolist()
    return Estimate(value=value, low=low, high=high)


def _parts(pairs: Pairs, measure: str, label: int, attribute: str | None) -> list[_Both] | None:
    """None unless every part has the figure."""
    groups = [None] if attribute is None else pairs.groups(attribute, label)
    if groups is None or (measure == "robustness" and not _has_every_trial(pairs, label)):
        return None
    if measure in BETWEEN_GROUPS:
        old, new = (_between(pairs, side, measure, label, groups) for side in pairs.sides)
        return [(old, new)] if old and new else None
    trials = [*pairs.sides[1].trials] if measure == "robustness" else [""]
    found = [_in(pairs, measure, label, rows, trial) for rows in groups for trial in trials]
    if measure != "robustness" and None in found:  # A change may alter none of a class's pictures.
        return None
    return [both for parts in found for both in parts or ()]


def _has_every_trial(pairs: Pairs, label: int) -> bool:
    """Whether each change that was now made to pictures of this class was made to some before."""
    own, (old, new) = pairs.labels == label, (side.trials for side in pairs.sides)
    return all(
        name in old and (own & (old[name] != NO_ANSWER) & (new[name] != NO_ANSWER)).any()
        for name, said in pairs.now.trials.items()
        if (said[pairs.now.labels == label] != NO_ANSWER).any()
    )


def _in(
    pairs: Pairs, measure: str, label: int, rows: Bools | None, trial: str
) -> list[_Both] | None:
    rows = np.ones(len(pairs.labels), dtype=bool) if rows is None else rows
    old, new = (_harm(pairs, side, measure, label, rows, trial) for side in pairs.sides)
    return [(old, new)] if old and new else None


def _harm(
    pairs: Pairs, side: Side, measure: str, label: int, rows: Bools, trial: str = ""
) -> Statistic | None:
    """The measure, negated where more of it is better."""
    sample, answers = pairs.sample, side.answers
    truth, said = pairs.labels == label, answers.said == label
    match measure:
        case _ if pairs.now.is_one_sided and measure not in ("accuracy", "recall", "robustness"):
            return None
        case "accuracy":
            found = sample.rate(answers.said == pairs.labels, rows)
        case "recall" | "specificity" | "precision" | "npv":
            among = {"recall": truth, "specificity": ~truth, "precision": said, "npv": ~said}
            found = sample.rate(truth == said, rows & among[measure])
        case "f1":
            found = sample.f1(truth, said, rows)
        case "robustness":
            made = np.logical_and(*(each.trials[trial] != NO_ANSWER for each in pairs.sides))
            return sample.rate(1.0 * said - (side.trials[trial] == label), rows & truth & made)
        case "auc" if answers.ranks is not None:
            found = sample.auc(truth, answers.ranks[:, label], rows)
        case "calibration" | "confidence":
            return _miscalibration(pairs, side, label if measure == "calibration" else None, rows)
        case _:
            return None
    return found and -found


def _miscalibration(pairs: Pairs, side: Side, label: int | None, rows: Bools) -> Statistic | None:
    """Of a class's probability or, without one, of the chosen class's."""
    every, given = np.arange(len(rows)), []
    for each in pairs.sides:
        if (table := each.answers.probabilities) is None:
            return None
        given.append(table[every, each.answers.said if label is None else label].astype(float))
    bins = np.unique(bin_of(np.concatenate([own[rows] for own in given])))
    if 2 ** len(bins) * len(rows) > _MOST_CELLS:
        return None
    truth = pairs.labels == (side.answers.said if label is None else label)
    return pairs.sample.calibration(truth, given[side is pairs.sides[1]], rows, bins)


def _between(
    pairs: Pairs, side: Side, measure: str, label: int, groups: list[Bools] | list[None]
) -> Statistic | None:
    truth, said = pairs.labels == label, side.answers.said == label
    among = {"gap": [truth], "worst_group": [truth], "equalized_odds": [truth, ~truth]}
    if len(groups) ** 2 * len(truth) > _MOST_CELLS:
        return None
    figures = []
    for rows in among.get(measure, [truth | ~truth]):
        rates = [
            rate for g in groups if g is not None and (rate := pairs.sample.rate(said, rows & g))
        ]
        if len(rates) < len(groups) or (
            measure == "four_fifths" and not all(r.value for r in rates)
        ):
            return None
        if measure == "worst_group":
            figures += [-rate for rate in rates]
        else:
            both = permutations(rates, 2)
            figures += [-ratio_of(a, b) if measure == "four_fifths" else a - b for a, b in both]
    return largest_of(figures) if figures else None
