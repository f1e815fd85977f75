"""A figure over the steps of a training run, as inline SVG with t* marked."""

from collections.abc import Callable
from itertools import pairwise

from markupsafe import Markup

from auditor.record.checkpoints import MarginHistory, MarginStep
from auditor.report.charts import GRID, INK, Scale

_CHOSEN = "#b45309"
_TEXT = 'font-size="10" font-family="Noto Sans,sans-serif"'
_LEFT, _RIGHT = 10, 96  # percent of the width
_TOP, _BELOW = 20, 28  # pixels
_MOST_DOTS, _MOST_LABELS = 80, 10


def margin_plot(history: MarginHistory) -> Markup:
    label = f"The margin at each of {len(history.steps)} steps. Step {history.t_star} is t*."
    return _plot(history, lambda step: step.margin, 120, label)


def error_plot(history: MarginHistory) -> Markup:
    label = f"The share of training images that is misclassified. Step {history.t_star} is t*."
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
        marks.append(_line(f"{_LEFT - 2}%", y(tick), f"{_RIGHT + 2}%", y(tick), GRID, 1))
        marks.append(_text(f"{_LEFT - 3}%", y(tick) + 3.5, f"{tick * 100:g}", "end"))
    for number in _labelled([step.step for step in steps]):
        marks.append(_text(x(number), y(0) + 16, str(number), "middle"))
    if history.t_star is not None:
        marks.append(_line(x(history.t_star), _TOP - 6, x(history.t_star), y(0), _CHOSEN, 1.2))
        marks.append(_text(x(history.t_star), 10, "t*", "middle", _CHOSEN))
    points = list(zip(steps, values, strict=True))
    for (left, start), (right, end) in pairwise(points):
        if start is not None and end is not None:
            marks.append(_line(x(left.step), y(start), x(right.step), y(end), INK, 1.4))
    for step, value in points:
        if value is not None:
            chosen = step.step == history.t_star
            colour = _CHOSEN if chosen else INK
            fill = colour if step.misclassified >= history.min_divisor else "#fff"
            radius = 4.2 if chosen else 3 if len(steps) <= _MOST_DOTS else 1.6
            paint = f'fill="{fill}" stroke="{colour}" stroke-width="{radius / 2.5:.1f}"'
            marks.append(f'<circle cx="{x(step.step)}" cy="{y(value)}" r="{radius}" {paint}/>')
    opening = Markup('<svg class="mark" width="100%" height="{}" role="img" aria-label="{}">')
    return opening.format(_TOP + height + _BELOW, label) + Markup(f"{''.join(marks)}</svg>")


def _labelled(numbers: list[int]) -> list[int]:
    """Return steps that lie far enough apart for their labels, on a phone too."""
    room = _MOST_LABELS * 3 // max(3, len(str(numbers[-1])) + 1)
    gap, kept = (numbers[-1] - numbers[0]) / room, [numbers[0]]
    for number in numbers[1:]:
        if number - kept[-1] >= gap:
            kept.append(number)
    return kept


def _line(x1: str, y1: float, x2: str, y2: float, colour: str, width: float) -> str:
    paint = f'stroke="{colour}" stroke-width="{width}"'
    return f'<line x1="{x1}" y1="{y1}" x2="{x2}" y2="{y2}" {paint}/>'


def _text(x: str, y: float, text: str, anchor: str, colour: str = "#55606e") -> str:
    return f'<text x="{x}" y="{y}" text-anchor="{anchor}" fill="{colour}" {_TEXT}>{text}</text>'


MARGIN_CHARTS = {"margin_plot": margin_plot, "error_plot": error_plot}
