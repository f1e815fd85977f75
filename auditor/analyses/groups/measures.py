"""How the model does for each group of each attribute. docs/groups.md defines the figures."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from auditor.analyses.groups.cover import choose_cover, thirds
from auditor.analyses.groups.grouping import Grouping, combinations, cross, with_no_value_group
from auditor.analyses.performance.against_rest import AgainstRest, estimates
from auditor.analyses.performance.measures import LostImage, count_losses
from auditor.arrays import Bools, Floats, Ints
from auditor.record.base import Estimate
from auditor.record.groups import (
    COVERS,
    Attribute,
    Cell,
    CellMeasures,
    ClassGroups,
    GroupSummary,
    Metric,
    has_no_value,
)
from auditor.record.phrases import amount, listing, quoted
from auditor.spec.settings import GroupSettings
from auditor.stats.binomial import TAIL
from auditor.stats.correction import Labels
from auditor.stats.disparities import Disparity, lowest_rate, lowest_ratio, mean_gap, spread
from auditor.stats.group_rates import GroupRates
from auditor.stats.intervals import bounded, rate_interval, renumber
from auditor.stats.within_classes import are_many

__all__ = ["Grouping", "measure_attributes"]

_Further = dict[tuple[int, ...], CellMeasures]
"""By the positions of the class and the group."""


@dataclass(frozen=True)
class _Audit:
    labels: Ints
    predictions: Ints
    units: Ints
    classes: list[str]
    settings: GroupSettings
    lost: Sequence[LostImage]
    log_probabilities: Floats | None
    order: Ints | None
    covered: set[tuple[str, str, str]]
    """The cells that cover a tiny one so far, by attribute, class and group."""


def measure_attributes(
    *,
    groupings: list[Grouping],
    labels: Ints,
    predictions: Ints,
    units: Ints,
    classes: list[str],
    settings: GroupSettings,
    seed: int,
    lost: Sequence[LostImage] = (),
    log_probabilities: Floats | None = None,
    order: Ints | None = None,
    covered: Collection[tuple[str, str, str]] = (),
) -> list[Attribute]:
    """Measure each grouping, then their intersections. Labels and predictions index `classes`.

    No interval here resamples, so the result is the same for every seed. With `order`, a secret
    rank for each image, tiny cells get their cover, and the cells in `covered` keep theirs.
    """
    lengths = {len(labels), len(predictions), len(units), *(len(g.values) for g in groupings)}
    if len(lengths) > 1:
        raise ValueError(f"the columns differ in length: {sorted(lengths)}")
    units = renumber(units)
    audit = _Audit(
        np.asarray(labels),
        np.asarray(predictions),
        units,
        classes,
        settings,
        lost,
        log_probabilities,
        order,
        set(covered),
    )
    groupings = [with_no_value_group(g, units=units, min_size=settings.min_size) for g in groupings]
    return [_measure(grouping, [], audit) for grouping in groupings] + [
        _measure(cross(parts), parts, audit) for parts in combinations(groupings, settings)
    ]


def _measure(grouping: Grouping, parts: list[Grouping], audit: _Audit) -> Attribute:
    members, names, settings = grouping.labels(), grouping.names(), audit.settings
    sample = members.checked
    source = "model-labelled" if grouping.model_labelled else "labelled"
    no_value = np.array([has_no_value(name) for name in names], dtype=bool)
    lost = zip(audit.lost, grouping.lost, strict=False)
    about: dict[str, Any] = {
        "name": grouping.name,
        "source": "corrected" if sample.any() else source,
        "crosses": [part.name for part in parts],
        "missing": int(
            np.sum((members.best < 0) | np.isin(members.best, np.flatnonzero(no_value)))
        ),
        "losses": count_losses((image, group) for image, group in lost if group),
        "checked": int(sample.sum()),
        "min_size": settings.min_size,
    }
    if sample.any():
        agrees = (members.given == members.best)[sample]
        about["agreement"] = rate_interval(hits=agrees, units=audit.units[sample])
    if grouping.not_assessed or np.all(members.best < 0):
        return _not_assessed(about, grouping.not_assessed or "No image has a group.", settings)

    seen = np.unique(audit.labels)
    classes = [audit.classes[index] for index in seen]
    true, given, everyone = audit.labels, audit.predictions, np.ones(len(audit.labels), bool)
    accuracy = GroupRates.measure([(given == true, everyone)], members, audit.units)
    recall, false_alarms, selection = GroupRates.by_class(
        true=true, given=given, classes=seen, labels=members, units=audit.units
    )
    sizeable = accuracy.rates.units[0] >= settings.min_size
    needed = sizeable & ~no_value
    large = recall.rates.units >= settings.min_size
    tiny = ~large & (recall.rates.n > 0) & ~no_value & (audit.order is not None)
    cover = _cover(audit, grouping, parts, classes, recall.rates.n, tiny, large)
    # A figure over a group's classes, less its shown cells, would leave its tiny one.
    mixed = tiny.any(axis=0) & sizeable
    covering = cover.any(axis=0) | mixed
    if covering.any():
        most = max(2 * settings.min_size, recall.rates.n[tiny].max(initial=0))
        own_class = _blurred(audit, members, seen, np.where(cover, 0, -1), most)
        draws = np.select([large & mixed, cover], [2, 0], -1)
        across = _blurred(audit, members, seen, draws, most) if mixed.any() else own_class
        tables = own_class[0], (own_class if len(seen) == 2 else across)[1], across[2]
        recall, false_alarms, selection = (
            replace(table, rates=replace(table.rates, units=exact.rates.units))
            for table, exact in zip(tables, (recall, false_alarms, selection), strict=True)
        )

    def judged(table: GroupRates) -> tuple[GroupRates, Bools]:
        return table, table.rates.units >= settings.min_size

    def lacks(table: GroupRates, images: str, fewest: int = 2) -> list[str | None]:
        """Say for each class why its figure cannot be computed, if it cannot."""
        rows = zip(classes, table.rates.n == 0, judged(table)[1], strict=True)
        return [
            _lack(_pick(names, empty & needed), enough.sum(), fewest, images.format(quoted(name)))
            for name, empty, enough in rows
        ]

    own, anyone = lacks(recall, " of {}"), lacks(selection, "")
    others = lacks(false_alarms, " of any class but {}")
    two = len(audit.classes) == len(seen) == 2
    measures: dict[Metric, tuple[Disparity, list[str | None]]] = {
        "gap": (spread([judged(recall)]), own),
        "worst_group": (lowest_rate(*judged(recall)), lacks(recall, " of {}", fewest=1)),
        "equalized_odds": (
            spread([judged(recall), judged(false_alarms)], mirrored=two),
            [first or second for first, second in zip(own, others, strict=True)],
        ),
        "demographic_parity": (spread([judged(selection)], mirrored=two), anyone),
    }
    if settings.four_fifths:
        ratio = lowest_ratio(*judged(selection))
        measures["four_fifths"] = (
            ratio,
            [
                reason or (None if count else f"The model gave {quoted(name)} to no group.")
                for name, reason, count in zip(classes, anyone, ratio.comparisons, strict=True)
            ],
        )

    by_class = {metric: disparity.by_class() for metric, (disparity, _) in measures.items()}
    reasons = {metric: next(filter(None, why), None) for metric, (_, why) in measures.items()}
    worst = _figures({m: (disparity.worst(), reasons[m]) for m, (disparity, _) in measures.items()})
    worst["worst_gap"] = worst.pop("gap")
    if reasons["gap"]:
        gap = Estimate.undefined(reasons["gap"])
    else:
        gap = mean_gap(*judged(recall), overlap=_overlap(audit, members.best))
    further = {}
    if not sample.any() and not are_many(len(seen)):
        # Either side of a class gives the other's result away, so both must be large enough.
        further = _further(audit, members.best, seen, large & judged(false_alarms)[1] & ~covering)
    cells = _cells(recall, classes, names, settings.min_size, further, cover)
    groups = _summaries(accuracy, names, sizeable, covering)
    return Attribute(
        **about,
        **worst,
        gap=gap,
        means={
            metric: Estimate.undefined(why) if (why := reasons[metric]) else disparity.mean()
            for metric, (disparity, _) in measures.items()
            if metric != "gap"
        },
        groups=groups,
        classes=[
            ClassGroups(
                class_=name,
                **_figures({m: (by_class[m][row], why[row]) for m, (_, why) in measures.items()}),
            )
            for row, name in enumerate(classes)
        ],
        cells=cells,
        notes=_notes(groups, cells, reasons["gap"], worst["partial"].get("gap")),
    )


def _cover(
    audit: _Audit,
    grouping: Grouping,
    parts: list[Grouping],
    classes: list[str],
    sizes: Ints,
    tiny: Bools,
    large: Bools,
) -> Bools:
    """Classes by groups. An intersection's cells would add up to a withheld cell of its parts."""
    names, axes = grouping.names(), [(part.name, part.names()) for part in parts or [grouping]]
    shape, cover = [len(groups) for _, groups in axes], np.zeros_like(tiny)
    for row, name in enumerate(classes):
        given = np.reshape([(grouping.name, name, g) in audit.covered for g in names], shape)
        for axis, (part, groups) in enumerate(axes):
            np.moveaxis(given, axis, 0)[[(part, name, g) in audit.covered for g in groups]] = True
        own = [table[row].reshape(shape) for table in (sizes, tiny, large)]
        cover[row] = choose_cover(sizes=own[0], tiny=own[1], judged=own[2], given=given).ravel()
    audit.covered.update((grouping.name, classes[c], names[g]) for c, g in np.argwhere(cover))
    return cover


def _blurred(
    audit: _Audit, members: Labels, seen: Ints, draws: Ints, most: int
) -> list[GroupRates]:
    """`draws` says for each cell which of its thirds gives way to the next, or is -1."""
    assert audit.order is not None
    rows = np.arange(len(audit.labels))
    for row, group in np.argwhere(draws >= 0).tolist():
        cell = np.flatnonzero((audit.labels == seen[row]) & (members.best == group))
        sets, draw = thirds(cell, order=audit.order, most=most), draws[row, group]
        rows[sets[draw]] = sets[(draw + 1) % 3]
    return GroupRates.by_class(
        true=audit.labels,
        given=audit.predictions[rows],
        classes=seen,
        labels=replace(members, given=members.given[rows], checked=members.checked[rows]),
        units=audit.units[rows],
    )


def _figures(found: dict[Metric, tuple[Estimate | None, str | None]]) -> dict[str, Any]:
    """Return record fields. A figure that lacks a group is null, and what is known is partial."""
    fields: dict[str, Any] = {"four_fifths": None, "partial": {}}
    for metric, (estimate, reason) in found.items():
        fields[metric] = Estimate.undefined(reason) if reason else estimate
        if reason and estimate:
            fields["partial"][metric] = estimate
    return fields


def _lack(empty: list[str], judged: int, fewest: int, images: str) -> str | None:
    if empty:
        return f"There is no image{images} in {listing(empty, last='or')}."
    if judged < fewest:
        return f"{'No group has' if fewest == 1 else 'No two groups have'} enough images{images}."
    return None


def _not_assessed(about: dict[str, Any], reason: str, settings: GroupSettings) -> Attribute:
    unknown = Estimate.undefined(reason)
    figures = ("gap", "worst_gap", "worst_group", "equalized_odds", "demographic_parity")
    return Attribute(
        **about,
        **dict.fromkeys(figures, unknown),
        four_fifths=unknown if settings.four_fifths else None,
        not_assessed=reason,
        groups=[],
        classes=[],
        cells=[],
    )


def _overlap(audit: _Audit, groups: Ints) -> float:
    """Return how much units that span classes could raise the variance of a mean over classes."""
    rows = groups >= 0
    labels, units = audit.labels[rows].astype(np.int64), audit.units[rows]
    shares = 1 / np.bincount(labels)[labels]
    apart = np.bincount(renumber(labels * len(audit.units) + units), shares)
    return float(np.sum(np.bincount(units, shares) ** 2) / np.sum(apart**2))


def _summaries(
    accuracy: GroupRates, names: list[str], sizeable: Bools, covering: Bools
) -> list[GroupSummary]:
    rates, (low, high) = accuracy.rates, accuracy.bounds(TAIL)
    return [
        GroupSummary(
            name=name,
            n=int(rates.n[0, index]),
            units=int(rates.units[0, index]),
            accuracy=Estimate.undefined(COVERS)
            if covering[index]
            else bounded(rates.value[0, index], low[0, index], high[0, index])
            if rates.n[0, index]
            else Estimate.undefined("There is no image of this group."),
            too_small=not sizeable[index],
            covers=bool(covering[index]),
        )
        for index, name in enumerate(names)
    ]


def _further(audit: _Audit, groups: Ints, seen: Ints, judged: Bools) -> _Further:
    found: _Further = {}
    for group in np.flatnonzero(judged.any(axis=0)).tolist():
        rows, scores = groups == group, audit.log_probabilities
        images = AgainstRest(
            labels=audit.labels[rows],
            predictions=audit.predictions[rows],
            units=audit.units[rows],
            log_probabilities=None if scores is None else scores[rows],
        )
        for row in np.flatnonzero(judged[:, group]).tolist():
            figures = estimates(images.measure(seen[row]))
            found[row, group] = CellMeasures(precision=images.precision(seen[row]), **figures)
    return found


def _cells(
    recall: GroupRates,
    classes: list[str],
    names: list[str],
    min_size: int,
    further: _Further,
    cover: Bools,
) -> list[Cell]:
    rates, (low, high) = recall.rates, recall.bounds(TAIL)
    shown = (rates.n > 0) & ~cover

    def reason(at: tuple[int, ...]) -> str | None:
        if cover[at]:
            return f"{COVERS} The comparisons use an estimate of {amount(rates.value[at])}."
        return None if shown[at] else "This group has no image of this class."

    return [
        Cell(
            class_=classes[at[0]],
            group=names[at[1]],
            n=int(n),
            units=int(rates.units[at]),
            recall=float(rates.value[at]) if shown[at] else None,
            low=float(low[at]) if shown[at] else None,
            high=float(high[at]) if shown[at] else None,
            too_small=bool(rates.units[at] < min_size),
            reason=reason(at),
            covers=bool(cover[at]),
            measures=further.get(at),
        )
        for at, n in np.ndenumerate(rates.n)
    ]


def _notes(
    groups: list[GroupSummary], cells: list[Cell], undefined: str | None, partial: Estimate | None
) -> list[str]:
    notes, thin = [], {group.name for group in groups if group.too_small}
    if empty := [quoted(group.name) for group in groups if not group.n]:
        notes.append(
            f"There is no image of {listing(empty, last='or')}, so the gap leaves that out."
        )
    small = [quoted(group.name) for group in groups if group.too_small and group.n]
    small += [
        f"{quoted(cell.group)} in {quoted(cell.class_)}"
        for cell in cells
        if cell.too_small and cell.n and cell.group not in thin
    ]
    if small:
        verb = "is" if len(small) == 1 else "are"
        notes.append(f"The gap leaves out {listing(small)}, which {verb} too small to judge.")
    if covering := [quoted(group.name) for group in groups if group.covers]:
        notes.append(
            f"So that no very small group's result follows from the totals, some figures of "
            f"{listing(covering)} are withheld, and the comparisons use a random resample of those "
            "images. The intervals allow for that."
        )
    if undefined:
        notes.append(f"The gap over all classes cannot be computed. {undefined}")
    if partial and partial.value is not None:
        notes.append(f"The largest gap that can be computed is {100 * partial.value:.1f} points.")
    return notes


def _pick(names: list[str], which: Bools) -> list[str]:
    return [quoted(names[index]) for index in np.flatnonzero(which)]
