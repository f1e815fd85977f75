"""The groups that a figure leaves out, as empty or too small. They keep a rule from passing."""

from collections import Counter

from auditor.policy.counting import Counting
from auditor.policy.limits import MATERIAL_SHARE, Obstacle
from auditor.policy.steps import ASK
from auditor.record.groups import Attribute, Cell, has_no_value
from auditor.record.phrases import counted, listing, quoted, roughly
from auditor.record.schema import Measurements
from auditor.spec.rules import AnyGroupRule

_BY_CELL = ("gap", "worst_group", "equalized_odds")
"""These need images of each class in each group; the others only need each group."""


def part_title(group: str, class_: str | None = None) -> str:
    """Follows "images of"."""
    return ("" if class_ is None else f"{quoted(class_)} in ") + f"the group {quoted(group)}"


def thin_groups(
    rule: AnyGroupRule, attribute: Attribute, measurements: Measurements
) -> list[Obstacle]:
    named = [group for group in attribute.groups if not has_no_value(group.name)]
    whole = {group.name: group.units for group in named if group.too_small}
    thin = [(part_title(name), units) for name, units in whole.items()]
    counts = list(whole.values())
    if rule.check in _BY_CELL:
        cells = [cell for cell in thin_cells(attribute) if rule.class_ in (None, cell.class_)]
        counts = [cell.units for cell in cells] or counts
        thin += [
            (part_title(cell.group, cell.class_), cell.units)
            for cell in cells
            if cell.group not in whole
        ]
    if rule.check == "equalized_odds" and rule.class_ is not None:
        # Giving a class wrongly is measured on the images of the other classes.
        for group, units in _units_outside(rule.class_, attribute).items():
            if group not in whole and not has_no_value(group) and units < attribute.min_size:
                thin.append((f"the other classes in {part_title(group)}", units))
                counts.append(units)
    return too_thin(thin, counts, attribute, measurements, by_class=rule.check in _BY_CELL)


def too_thin(
    thin: list[tuple[str, int]],
    counts: list[int],
    attribute: Attribute,
    measurements: Measurements,
    *,
    by_class: bool,
) -> list[Obstacle]:
    """`thin` names each part, with its units. `counts` has those of each part to be filled."""
    if not thin:
        return []
    data, counting = measurements.data, Counting.of(measurements)
    short = sum(max(attribute.min_size - units, 1) for units in counts)
    more = roughly(short * data.n / max(data.units, 1))
    need = counting.in_units(attribute.min_size)
    if data.unit:
        need = f"{counting.nouns} of {attribute.min_size} different values of {quoted(data.unit)}"
    sentences = []
    if empty := [name for name, units in thin if not units]:
        sentences.append(f"There is no {counting.noun} of {listing(empty, last='or')}.")
    if small := [name for name, units in thin if units]:
        sentences.append(
            f"There are too few {counting.nouns} to judge {listing(small, last='or')}."
        )
    return [
        Obstacle(
            "not_assessed" if empty else "inconclusive",
            [*sentences, "The rule cannot pass while a group is left out."],
            f"{ASK} add images until each group has {need}{' in each class' * by_class}.",
            counting.images(more),
            f"That takes at least {counted(more, f'more {counting.noun}')}.",
        )
    ]


def thin_cells(attribute: Attribute) -> list[Cell]:
    """A few images with no value hold nothing back, unless they are much of their class."""
    images = Counter[str]()
    for cell in attribute.cells:
        images[cell.class_] += cell.n
    return [
        cell
        for cell in attribute.cells
        if cell.too_small
        and (not has_no_value(cell.group) or cell.n > MATERIAL_SHARE * images[cell.class_])
    ]


def _units_outside(class_: str, attribute: Attribute) -> dict[str, int]:
    """Return the fewest units that each group can have in the other classes."""
    own = {cell.group: cell.units for cell in attribute.cells if cell.class_ == class_}
    fewest = {group.name: group.units - own.get(group.name, 0) for group in attribute.groups}
    for cell in attribute.cells:
        if cell.class_ != class_:
            fewest[cell.group] = max(fewest[cell.group], cell.units)
    return fewest
