"""What the evidence on a finding points to. It ranks and explains, and never clears anything."""

from collections.abc import Sequence

import numpy as np

from auditor.analyses.groups.grouping import Grouping
from auditor.analyses.shortcuts.findings import Found
from auditor.analyses.shortcuts.thresholds import NEGLIGIBLE, NOTABLE, SURE_EXCESS
from auditor.arrays import Bools, Ints
from auditor.record.base import Estimate
from auditor.record.findings import Advice, Amplification, ClassRates, GroupLink
from auditor.stats.amplification import excess
from auditor.stats.intervals import difference_interval
from auditor.tasks.outcomes import Outcomes, units_by_class


def with_advice(
    one: Found, outcomes: Outcomes, classes: list[str], groupings: Sequence[Grouping], fewest: int
) -> Found:
    """`fewest` is the number of units under which no figure may single people out."""
    update: dict[str, object] = {
        "rates": _class_rates(one, outcomes, classes, fewest),
        "goes_with": [link for g in groupings if (link := _link(one, g, outcomes, fewest))],
    }
    if outcomes.is_one_sided:  # Nothing can go with a label that every case has.
        return one.with_fields(update)
    shown, absent = one.sides_by_one_cut
    said, true = (each == one.class_index for each in (outcomes.predictions, outcomes.labels))
    rows, alike = shown | absent, np.zeros_like(outcomes.labels)
    beyond = labels = excess_within(one, outcomes, alike)
    if rows.any():
        labels = difference_interval(
            hits=true[rows], present=shown[rows], strata=alike[rows], units=outcomes.units[rows]
        )
    skew, kind = one.finding.skew, "degree" if one.split.halves else "thing"
    if one.is_vague or (one.is_uncommon and one.finding.named_by is None):
        kind = "chance"
    update |= {
        "excess": beyond,
        "advice": advise(beyond, labels, skew.difference if skew else None, kind),
    }
    if beyond.value is not None:
        update["amplification"] = Amplification(
            n_with=int(shown.sum()),
            n_without=int(absent.sum()),
            true_with=float(true[shown].mean()),
            true_without=float(true[absent].mean()),
            said_with=float(said[shown].mean()),
            said_without=float(said[absent].mean()),
        )
    return one.with_fields(update)


def excess_within(one: Found, outcomes: Outcomes, strata: Ints) -> Estimate:
    shown, absent = one.sides_by_one_cut
    if not (rows := shown | absent).any():
        return Estimate.undefined("There are no images.")
    said, true = (each[rows] == one.class_index for each in (outcomes.predictions, outcomes.labels))
    return excess(
        said=said, true=true, present=shown[rows], strata=strata[rows], units=outcomes.units[rows]
    )


def advise(
    beyond: Estimate, labels: Estimate, skew: Estimate | None, kind: str = "thing"
) -> Advice:
    """Sound models overdo a fair sign a little, so a significant excess alone is no shortcut.

    It must be most of what the answers do, or the training data must be more skewed than the audit.
    """
    if beyond.value is None or labels.value is None:
        return "unclear"
    assert beyond.low is not None
    assert labels.low is not None
    if beyond.low > 0 and beyond.value >= NOTABLE:
        is_known = skew is not None and skew.value is not None
        if skew and is_known and (skew.low or 0) > max(labels.value, 0) + NEGLIGIBLE:
            return "shortcut"
        # What training could not have taught is no surer than what chance picked.
        if beyond.low > SURE_EXCESS["chance" if is_known else kind] and beyond.value >= abs(
            labels.value
        ):
            return "shortcut"
    return "follows the labels" if labels.low > max(beyond.value, 0) else "unclear"


def _class_rates(
    one: Found, outcomes: Outcomes, classes: list[str], fewest: int
) -> list[ClassRates]:
    """For the other class that loses most images to the finding's class, then for that class."""
    labels, said, size = outcomes.labels, outcomes.predictions == one.class_index, len(classes)
    counts, hits = (
        np.array([np.bincount(labels, side & among, size) for side in one.sides])
        for among in (np.True_, said)
    )
    rates = hits / counts.clip(1)
    enough = (
        np.min([units_by_class(labels[s], outcomes.units[s], size) for s in one.sides], 0) >= fewest
    )
    lost = (rates[0] - rates[1]) * counts[0] * enough * (np.arange(size) != one.class_index)
    worst = max(range(size), key=lambda c: (lost[c], classes[c]))
    return [
        ClassRates(
            true_class=classes[c],
            n_with=counts[0, c],
            n_without=counts[1, c],
            rate_with=rates[0, c],
            rate_without=rates[1, c],
        )
        for c in [*([worst] if lost[worst] > 0 else []), one.class_index]
        if enough[c]
    ]


def _link(one: Found, grouping: Grouping, outcomes: Outcomes, fewest: int) -> GroupLink | None:
    """The group that most surely has it more often than the other groups, within classes."""
    if grouping.not_assessed:
        return None
    (shown, absent), groups, names = one.sides, grouping.labels().best, grouping.names()
    known, best, link = (shown | absent) & (groups >= 0), NEGLIGIBLE, None

    def is_large(rows: Bools) -> bool:
        return len(np.unique(outcomes.units[rows])) >= fewest

    for group, name in enumerate(names):
        own, rest = known & (groups == group), known & (groups != group)
        if not (is_large(own) and is_large(rest)):
            continue
        difference = difference_interval(
            hits=shown[known],
            present=own[known],
            strata=outcomes.labels[known],
            units=outcomes.units[known],
            level=1 - 0.05 / max(len(names) - 1, 1),
        )
        share, others = float(shown[own].mean()), float(shown[rest].mean())
        if (difference.low or 0) > best and share > others:
            best = difference.low or 0
            link = GroupLink(
                attribute=grouping.name,
                group=name,
                share=share,
                others=others,
                model_labelled=grouping.model_labelled,
            )
    return link
