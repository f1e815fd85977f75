"""A figure over the steps of a training run, as inline SVG with t* marked."""

from collections.abc import Callable
from itertools import pairwise

from markupsafe import Markup

from auditor.record.checkpoints import MarginHistory, MarginStep
from auditor.report.charts import ACCENT, GRID, INK, Scale, circle, line, svg, text

_LEFT, _RIGHT = 10, 96  # percent of the width
_TOP, _BELOW = 20, 28  # pixels
_MOST_DOTS, _MOST_LABELS = 80, 10


def margin_plot(history: MarginHistory) -> Markup:
    label = f"The margin at each of {len(history.steps)} steps. Step {history.t_star} was chosen."
    return _plot(history, lambda step: step.margin, 120, label)


def error_plot(history: MarginHistory) -> Markup:
    label = f"The share of training images with a wrong answer. Step {history.t_star} was chosen."
    return _plot(history, lambda step: step.misclassified / step.n if step.n else None, 64, label)


def _plot(
    history: MarginHistory, figure: Callable[[MarginStep], float | None], height: int, label: str
) -> Markup:
    steps, values = history.steps, [figure(step) for step in history.steps]
    scale = Scale.covering(values, at_least=0.02, steps=height // 22)
    first, span = steps[0].step, steps[-1].step - steps[0].step

    def x(number: int) -> str:
        return f"{_LEFT + (_RIGHT - _LEFT) * ((number - first) / span if span else 0.5):.2f}%"

    def y(value: float) -> float:
        return round(_TOP + height * (1 - value / scale.high), 1)

    marks = []
    for tick in scale.ticks:
        marks.append(line(f"{_LEFT - 2}%", y(tick), f"{_RIGHT + 2}%", y(tick), GRID, 1))
        marks.append(text(f"{_LEFT - 3}%", y(tick) + 3.5, f"{tick * 100:g}", "end", 10))
    for number in _labelled([step.step for step in steps]):
        marks.append(text(x(number), y(0) + 16, str(number), "middle", 10))
    if history.t_star is not None:
        marks.append(line(x(history.t_star), _TOP - 6, x(history.t_star), y(0), ACCENT, 1.2))
        marks.append(text(x(history.t_star), 10, "t*", "middle", 10, ACCENT))
    points = list(zip(steps, values, strict=True))
    for (left, start), (right, end) in pairwise(points):
        if start is not None and end is not None:
            marks.append(line(x(left.step), y(start), x(right.step), y(end), INK, 1.4))
    for step, value in points:
        if value is not None:
            chosen = step.step == history.t_star
            colour = ACCENT if chosen else INK
            fill = colour if step.misclassified >= history.min_divisor else "#fff"
            radius = 4.2 if chosen else 3 if len(steps) <= _MOST_DOTS else 1.6
            marks.append(circle(x(step.step), y(value), radius, fill, colour, radius / 2.5))
    return svg(marks, _TOP + height + _BELOW, label)


def _labelled(numbers: list[int]) -> list[int]:
    """Return steps that lie far enough apart for their labels, on a phone too."""
    room = _MOST_LABELS * 3 // max(3, len(str(numbers[-1])) + 1)
    gap, kept = (numbers[-1] - numbers[0]) / room, [numbers[0]]
    for number in numbers[1:]:
        if number - kept[-1] >= gap:
            kept.append(number)
    return kept


MARGIN_CHARTS = {"margin_plot": margin_plot, "error_plot": error_plot}
