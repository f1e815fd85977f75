"""The groups and the rates behind a figure that compares groups."""

import math
from collections.abc import Iterator

from auditor.policy.counting import Counting
from auditor.record.groups import Attribute, Metric
from auditor.record.phrases import amount, quoted


def rates_behind(
    metric: Metric, value: float, attribute: Attribute, class_: str, counting: Counting
) -> str | None:
    """A sentence, or None unless the rates that the record shows give exactly this figure."""
    label = "model-labelled " * (attribute.source != "labelled")
    for does, cases, rates in _rates(metric, attribute, class_, counting):
        if not rates:
            continue
        best, worst = max(rates, key=rates.__getitem__), min(rates, key=rates.__getitem__)
        high, low = rates[best], rates[worst]
        given = {"worst_group": low, "four_fifths": low / (high or 1)}.get(metric, high - low)
        if not math.isclose(given, value, abs_tol=1e-6):
            continue
        where = f"{label}group {quoted(best)} of {quoted(attribute.name)}"
        if best == worst:
            if len(rates) < 2:
                continue
            worst = next(name for name in rates if name != best)
        return (
            f"The model {does} {amount(high)} of the {cases} in the {where}, and "
            f"{amount(low)} in the group {quoted(worst)}."
        )
    return None


def _rates(
    metric: Metric, attribute: Attribute, class_: str, counting: Counting
) -> Iterator[tuple[str, str, dict[str, float]]]:
    """What the model does, to which cases, and how often in each group."""
    name = quoted(class_)
    cells = [c for c in attribute.cells if c.class_ == class_ and not (c.too_small or c.covers)]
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
