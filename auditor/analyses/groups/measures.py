"""How the model does for each group of each attribute. docs/groups.md defines the figures."""

from collections.abc import Collection, Iterable, Sized
from dataclasses import replace
from functools import partial
from itertools import compress
from typing import Any

import numpy as np

from auditor.analyses.groups.cover import choose_cover, thirds
from auditor.analyses.groups.grouping import Grouping, combinations, cross, with_no_value_group
from auditor.analyses.performance.answered import ONE_SIDED, Answered, estimates
from auditor.arrays import Bools, Ints
from auditor.policy.groups import crossed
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
from auditor.record.performance import Case
from auditor.record.phrases import amount, listing, plural_of, quoted
from auditor.spec.settings import GroupSettings
from auditor.stats.binomial import TAIL
from auditor.stats.correction import Labels
from auditor.stats.disparities import Disparity, lowest_rate, lowest_ratio, mean_gap, spread
from auditor.stats.group_rates import GroupRates
from auditor.stats.intervals import bounded, rate_interval, renumber
from auditor.stats.within_classes import are_many

_Further = dict[tuple[int, ...], CellMeasures]
"""By the positions of the class and the group."""
_Covered = set[tuple[str, str, str]]
"""The cells that cover a tiny one so far, by attribute, class and group."""


def measure_attributes(
    cases: Answered,
    groupings: list[Grouping],
    settings: GroupSettings,
    *,
    order: Ints | None = None,
    covered: Collection[tuple[str, str, str]] = (),
    in_full: Collection[str] = (),
) -> list[Attribute]:
    """Measure each grouping, then their intersections. No interval here resamples.

    With `order`, a secret rank for each image, tiny cells get their cover, and the cells in
    `covered` keep theirs. The attributes `in_full` get every measure, however many classes.
    """
    columns: list[Sized] = [cases.labels, cases.predictions, cases.units]
    columns += [grouping.values for grouping in groupings]
    if len(lengths := {len(column) for column in columns}) > 1:
        raise ValueError(f"the columns differ in length: {sorted(lengths)}")
    groupings = [
        with_no_value_group(g, units=cases.units, min_size=settings.min_size) for g in groupings
    ]
    measure = partial(_measure, cases, settings, order, set(covered), [*map(crossed, in_full)])
    return [measure(grouping, []) for grouping in groupings] + [
        measure(cross(parts), parts) for parts in combinations(groupings, settings)
    ]


def _measure(
    cases: Answered,
    settings: GroupSettings,
    order: Ints | None,
    covered: _Covered,
    in_full: list[set[str]],
    grouping: Grouping,
    parts: list[Grouping],
) -> Attribute:
    members, names = grouping.labels(), grouping.names()
    sample = members.checked
    source = "model-labelled" if grouping.model_labelled else "labelled"
    no_value = np.array([has_no_value(name) for name in names], dtype=bool)
    about: dict[str, Any] = {
        "name": grouping.name,
        "source": "corrected" if sample.any() else source,
        "of_objects": grouping.of_objects,
        "crosses": [part.name for part in parts],
        "missing": int(
            np.sum((members.best < 0) | np.isin(members.best, np.flatnonzero(no_value)))
        ),
        "losses": cases.losses(grouping.lost),
        "checked": int(sample.sum()),
        "min_size": settings.min_size,
    }
    if sample.any():
        agrees = (members.given == members.best)[sample]
        about["agreement"] = rate_interval(hits=agrees, units=cases.units[sample])
    if grouping.not_assessed or np.all(members.best < 0):
        reason = grouping.not_assessed or f"No {cases.case} has a group."
        return _not_assessed(about, reason, settings)

    seen = np.unique(cases.labels)
    classes = [cases.classes[index] for index in seen]
    true, given, everyone = cases.labels, cases.predictions, np.ones(len(cases.labels), bool)
    accuracy = GroupRates.measure([(given == true, everyone)], members, cases.units)
    recall, false_alarms, selection = GroupRates.by_class(
        true=true, given=given, classes=seen, labels=members, units=cases.units
    )
    sizeable = accuracy.rates.units[0] >= settings.min_size
    needed = sizeable & ~no_value
    large = recall.rates.units >= settings.min_size
    tiny = ~large & (recall.rates.n > 0) & ~no_value & (order is not None)
    cover = _cover(covered, grouping, parts, classes, recall.rates.n, tiny, large)
    # A figure over a group's classes, less its shown cells, would leave its tiny one.
    mixed = tiny.any(axis=0) & sizeable
    covering = cover.any(axis=0) | mixed
    if covering.any():
        assert order is not None
        most = max(2 * settings.min_size, recall.rates.n[tiny].max(initial=0))
        own_class = _blurred(cases, order, members, seen, np.where(cover, 0, -1), most)
        draws = np.select([large & mixed, cover], [2, 0], -1)
        across = _blurred(cases, order, members, seen, draws, most) if mixed.any() else own_class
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
            _lack(
                compress(names, empty & needed),
                enough.sum(),
                fewest,
                images.format(quoted(name)),
                cases.case,
            )
            for name, empty, enough in rows
        ]

    own, anyone = lacks(recall, " of {}"), lacks(selection, "")
    others = lacks(false_alarms, " of any class but {}")
    two = len(cases.classes) == len(seen) == 2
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
    lowest = {metric: disparity.worst() for metric, (disparity, _) in measures.items()}
    # With no case of another class, these would only repeat the gap under a false name.
    for metric in measures.keys() - {"gap", "worst_group"} if cases.case != "image" else ():
        measures[metric] = measures[metric][0], [ONE_SIDED]
        by_class[metric], lowest[metric] = [None], None
    reasons = {metric: next(filter(None, why), None) for metric, (_, why) in measures.items()}
    worst = _figures({metric: (lowest[metric], reasons[metric]) for metric in measures})
    worst["worst_gap"] = worst.pop("gap")
    if reasons["gap"]:
        gap = Estimate.undefined(reasons["gap"])
    else:
        gap = mean_gap(*judged(recall), overlap=_overlap(cases, members.best))
    further, is_full = {}, crossed(grouping.name) in in_full and not sample.any()
    if is_full or not (sample.any() or are_many(len(seen))):
        # Either side of a class gives the other's result away, so both must be large enough.
        shown = large & judged(false_alarms)[1] & ~covering
        further = _further(cases, members.best, seen, shown, settings.min_size if is_full else None)
    cells = _cells(recall, classes, names, settings.min_size, further, cover, cases.case)
    groups = _summaries(accuracy, names, sizeable, covering, cases.case)
    for index in np.flatnonzero(sizeable & ~covering & is_full):
        error = cases.among(members.best == index).confidence_error()
        groups[index] = groups[index].model_copy(update={"confidence_error": error})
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
        notes=_notes(groups, cells, reasons["gap"], worst["partial"].get("gap"), cases.case),
    )


def _cover(
    covered: _Covered,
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
        given = np.reshape([(grouping.name, name, g) in covered for g in names], shape)
        for axis, (part, groups) in enumerate(axes):
            np.moveaxis(given, axis, 0)[[(part, name, g) in covered for g in groups]] = True
        own = [table[row].reshape(shape) for table in (sizes, tiny, large)]
        cover[row] = choose_cover(sizes=own[0], tiny=own[1], judged=own[2], given=given).ravel()
    covered.update((grouping.name, classes[c], names[g]) for c, g in np.argwhere(cover))
    return cover


def _blurred(
    cases: Answered, order: Ints, members: Labels, seen: Ints, draws: Ints, most: int
) -> list[GroupRates]:
    """`draws` says for each cell which of its thirds gives way to the next, or is -1."""
    rows = np.arange(len(cases.labels))
    for row, group in np.argwhere(draws >= 0).tolist():
        cell = np.flatnonzero((cases.labels == seen[row]) & (members.best == group))
        sets, draw = thirds(cell, order=order, most=most), draws[row, group]
        rows[sets[draw]] = sets[(draw + 1) % 3]
    return GroupRates.by_class(
        true=cases.labels,
        given=cases.predictions[rows],
        classes=seen,
        labels=replace(members, given=members.given[rows], checked=members.checked[rows]),
        units=cases.units[rows],
    )


def _figures(found: dict[Metric, tuple[Estimate | None, str | None]]) -> dict[str, Any]:
    """Return record fields. A figure that lacks a group is null, and what is known is partial."""
    fields: dict[str, Any] = {"four_fifths": None, "partial": {}}
    for metric, (estimate, reason) in found.items():
        fields[metric] = Estimate.undefined(reason) if reason else estimate
        if reason and estimate:
            fields["partial"][metric] = estimate
    return fields


def _lack(without: Iterable[str], judged: int, fewest: int, images: str, case: Case) -> str | None:
    if empty := [*map(quoted, without)]:
        return f"There is no {case}{images} in {listing(empty, last='or')}."
    if judged < fewest:
        none = "No group has" if fewest == 1 else "No two groups have"
        return f"{none} enough {plural_of(case)}{images}."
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


def _overlap(cases: Answered, groups: Ints) -> float:
    """Return how much units that span classes could raise the variance of a mean over classes."""
    rows = groups >= 0
    labels, units = cases.labels[rows], cases.units[rows]
    shares = 1 / np.bincount(labels)[labels]
    apart = np.bincount(renumber(labels * len(cases.units) + units), shares)
    return float(np.sum(np.bincount(units, shares) ** 2) / np.sum(apart**2))


def _summaries(
    accuracy: GroupRates, names: list[str], sizeable: Bools, covering: Bools, case: Case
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
            else Estimate.undefined(f"There is no {case} of this group."),
            too_small=not sizeable[index],
            covers=bool(covering[index]),
        )
        for index, name in enumerate(names)
    ]


def _further(
    cases: Answered, groups: Ints, seen: Ints, judged: Bools, fewest: int | None
) -> _Further:
    """With `fewest`, an answer that so many units were given gets its confidence error too."""
    found: _Further = {}
    for group in np.flatnonzero(judged.any(axis=0)).tolist():
        images = cases.among(groups == group)
        for row in np.flatnonzero(judged[:, group]).tolist():
            given = images.units[images.predictions == seen[row]]
            is_enough = fewest is not None and len(np.unique(given)) >= fewest
            found[row, group] = CellMeasures(
                precision=images.precision(seen[row]),
                predicted=len(given),
                confidence_error=images.confidence_error(seen[row]) if is_enough else None,
                **estimates(images.measure(seen[row])),
            )
    return found


def _cells(
    recall: GroupRates,
    classes: list[str],
    names: list[str],
    min_size: int,
    further: _Further,
    cover: Bools,
    case: Case,
) -> list[Cell]:
    rates, (low, high) = recall.rates, recall.bounds(TAIL)
    shown = (rates.n > 0) & ~cover

    def reason(at: tuple[int, ...]) -> str | None:
        if cover[at]:
            return f"{COVERS} The comparisons use an estimate of {amount(rates.value[at])}."
        return None if shown[at] else f"This group has no {case} of this class."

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
    groups: list[GroupSummary],
    cells: list[Cell],
    undefined: str | None,
    known: Estimate | None,
    case: Case,
) -> list[str]:
    notes, thin = [], {group.name for group in groups if group.too_small}
    if empty := [quoted(group.name) for group in groups if not group.n]:
        notes.append(
            f"There is no {case} of {listing(empty, last='or')}. The gap leaves out empty groups."
        )
    small = [quoted(group.name) for group in groups if group.too_small and group.n]
    small += [
        f"{quoted(cell.group)} in the class {quoted(cell.class_)}"
        for cell in cells
        if cell.too_small and cell.n and cell.group not in thin
    ]
    if small:
        verb = "is" if len(small) == 1 else "are"
        notes.append(f"The gap leaves out {listing(small)}, which {verb} too small to judge.")
    if covering := [quoted(group.name) for group in groups if group.covers]:
        notes.append(
            f"Some figures of {listing(covering)} are withheld, so that nobody can work out a very "
            "small group's result from the totals. For the same reason, the comparisons use an "
            f"estimate from a random selection of those {plural_of(case)}. The intervals allow for "
            "that."
        )
    if undefined:
        notes.append(f"The gap over all classes cannot be computed. {undefined}")
    if known and known.value is not None:
        notes.append(f"The largest gap that can be computed is {100 * known.value:.1f} points.")
    return notes
