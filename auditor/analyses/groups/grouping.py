"""Ways to sort the audit's images into groups, and their intersections."""

import itertools
import math
from dataclasses import dataclass, field, replace

import numpy as np

from auditor.arrays import Ints
from auditor.data.dataset import AuditData
from auditor.errors import InputError
from auditor.record.groups import CROSS, NO_VALUE
from auditor.record.phrases import quoted
from auditor.spec.settings import GroupSettings
from auditor.stats.correction import Labels

MOST_COMBINATIONS = 1000
_NO_OBJECT = "This attribute describes true objects, and a false box belongs to no object."


@dataclass(frozen=True)
class Grouping:
    """An attribute's or a probe's group for each image, or None where it has none."""

    name: str
    values: list[str | None]
    model_labelled: bool = False
    checked: dict[int, str] = field(default_factory=dict)
    """A person's labels for a random sample of the rows."""
    not_assessed: str | None = None
    groups: list[str] | None = None
    """The groups that were declared, which show even when no image has them."""
    lost: list[str | None] = field(default_factory=list)
    """The group of each listed image that is not in the figures. A probe has none."""
    of_objects: bool = False
    """As `Attribute.of_objects`."""

    def names(self) -> list[str]:
        found = {value for value in (*self.values, *self.checked.values(), *self.lost) if value}
        return list(dict.fromkeys([*(self.groups or []), *sorted(found)]))

    def labels(self) -> Labels:
        number = {name: index for index, name in enumerate(self.names())}
        given = np.array([-1 if v is None else number[v] for v in self.values], np.int64)
        best, checked = given.copy(), np.zeros(len(given), bool)
        if self.model_labelled:
            for row, value in self.checked.items():
                best[row], checked[row] = number[value], True
        return Labels(given=given, best=best, checked=checked, count=len(number))


def labelled_groupings(data: AuditData) -> list[Grouping]:
    """A lost image's objects are not known one by one, so they have no group of their own."""
    cases = data.audit
    return [
        Grouping(
            name,
            cases.attributes[name],
            groups=cases.groups.get(name),
            lost=[image.groups[name] for image in data.lost if name in image.groups],
        )
        if name in cases.attributes
        else Grouping(name, [None] * len(cases), not_assessed=_NO_OBJECT, of_objects=True)
        for name in cases.attributes | cases.groups
    ]


def with_no_value_group(grouping: Grouping, *, units: Ints, min_size: int) -> Grouping:
    """Images with no value may be the very ones that the model fails on. Enough form a group."""
    blank = {int(unit) for unit, value in zip(units, grouping.values, strict=True) if value is None}
    is_few = len(blank) + grouping.lost.count(None) < min_size
    if grouping.model_labelled or grouping.not_assessed or is_few:
        return grouping
    return replace(
        grouping,
        values=[value or NO_VALUE for value in grouping.values],
        lost=[value or NO_VALUE for value in grouping.lost],
        groups=[*grouping.names(), NO_VALUE],
    )


def combinations(groupings: list[Grouping], settings: GroupSettings) -> list[list[Grouping]]:
    """Return the sets of groupings to cross: those that the settings list, or every pair."""
    if settings.intersections is None:
        return [list(pair) for pair in itertools.combinations(groupings, 2)]
    by_name = {grouping.name: grouping for grouping in groupings}
    if unknown := [n for names in settings.intersections for n in names if n not in by_name]:
        raise InputError(
            f"groups.intersections names {unknown[0]!r}, which is not an attribute or a probe. "
            f"Use these: {', '.join(by_name)}."
        )
    return [[by_name[name] for name in names] for names in settings.intersections]


def cross(parts: list[Grouping]) -> Grouping:
    """Return the intersection. It is only as trustworthy as its least trustworthy part."""
    name, rows = CROSS.join(part.name for part in parts), len(parts[0].values)
    probes = [part for part in parts if part.model_labelled]
    groups = [part.names() for part in parts]
    count = math.prod(map(len, groups))
    reason = next(
        (
            f"This combination needs {quoted(p.name)}, which was not assessed."
            for p in parts
            if p.not_assessed
        ),
        None,
    )
    if reason is None and count > min(rows, MOST_COMBINATIONS):
        reason = f"There are {count:,} combinations of these groups, which is too many to judge."
    if reason:
        of_objects = any(part.of_objects for part in parts)
        return Grouping(
            name, [None] * rows, bool(probes), not_assessed=reason, of_objects=of_objects
        )

    def joined(values: tuple[str | None, ...]) -> str | None:
        return None if None in values else CROSS.join(map(str, values))

    sample = set.intersection(*(set(probe.checked) for probe in probes)) if probes else set()
    checked = {
        row: joined(tuple(p.checked[row] if p.model_labelled else p.values[row] for p in parts))
        for row in sorted(sample)
    }
    return Grouping(
        name,
        [joined(values) for values in zip(*(part.values for part in parts), strict=True)],
        bool(probes),
        {row: value for row, value in checked.items() if value is not None},
        groups=[CROSS.join(names) for names in itertools.product(*groups)],
        lost=[joined(values) for values in zip(*(part.lost for part in parts), strict=False)],
    )
