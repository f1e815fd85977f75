"""The groups and the rates behind a figure that compares groups."""

import math
from collections.abc import Iterable, Iterator, Mapping

from auditor.policy.counting import Counting
from auditor.record.base import Estimate
from auditor.record.groups import Attribute, Cell, Metric
from auditor.record.phrases import amount, quoted


def rates_behind(
    metric: Metric, value: float, attribute: Attribute, class_: str, counting: Counting
) -> str | None:
    """A sentence, or None unless the rates that the record shows give exactly this figure."""
    label = "model-labelled " * (attribute.source != "labelled")
    for does, cases, rates in _rates(metric, attribute, class_, counting):
        if not (ends := _ends(rates, metric, value)):
            continue
        worst, best = ends
        where = f"{label}group {quoted(best)} of {quoted(attribute.name)}"
        return (
            f"The model {does} {amount(rates[best])} of the {cases} in the {where}, and "
            f"{amount(rates[worst])} in the group {quoted(worst)}."
        )
    return None


def gap_ends(cells: Iterable[Cell], gap: Estimate) -> tuple[Cell, Cell] | None:
    """Of one class's cells: the worst and the best, if their shown recalls give this gap."""
    shown = {cell.group: cell for cell in _shown(cells)}
    rates = {group: cell.recall for group, cell in shown.items() if cell.recall is not None}
    ends = None if gap.value is None else _ends(rates, "gap", gap.value)
    return ends and (shown[ends[0]], shown[ends[1]])


def _ends(rates: Mapping[str, float], metric: Metric, value: float) -> tuple[str, str] | None:
    """The groups with the lowest and the highest rate, if those rates give this figure.

    They may not, because a withheld group can be at one end.
    """
    if len(rates) < 2:
        return None
    best = max(rates, key=rates.__getitem__)
    worst = min((group for group in rates if group != best), key=rates.__getitem__)
    high, low = rates[best], rates[worst]
    given = {"worst_group": low, "four_fifths": low / (high or 1)}.get(metric, high - low)
    return (worst, best) if math.isclose(given, value, abs_tol=1e-6) else None


def _shown(cells: Iterable[Cell]) -> list[Cell]:
    return [cell for cell in cells if not (cell.too_small or cell.covers)]


def _rates(
    metric: Metric, attribute: Attribute, class_: str, counting: Counting
) -> Iterator[tuple[str, str, dict[str, float]]]:
    """What the model does, to which cases, and how often in each group."""
    name = quoted(class_)
    cells = _shown(cell for cell in attribute.cells if cell.class_ == class_)
    measures = {cell.group: cell.measures for cell in cells if cell.measures}
    if metric in ("demographic_parity", "four_fifths"):
        sizes = {group.name: group.n for group in attribute.groups}
        given = {g: m.predicted / sizes[g] for g, m in measures.items() if m.predicted is not None}
        yield f"answers {name} for", "images", given
        return
    found = {cell.group: cell.recall for cell in cells if cell.recall is not None}
    yield counting.fill("{find}s"), f"{counting.nouns} of {name}", found
    if metric == "equalized_odds":
        wrong = {
            group: 1 - own.specificity.value
            for group, own in measures.items()
            if own.specificity and own.specificity.value is not None
        }
        other, *more = {cell.class_ for cell in attribute.cells} - {class_} or {""}
        whose = "other classes" if more or not other else quoted(other)
        yield f"wrongly answers {name} for", f"images of {whose}", wrong
