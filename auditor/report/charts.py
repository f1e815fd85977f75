"""Inline SVG marks. Labels stay in HTML, where they wrap, shape and read aloud in any script."""

import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from markupsafe import Markup

from auditor.record.base import Estimate
from auditor.record.naming import ClassNaming, Keyword

INK, GRID, MUTED, ALLOWED = "#1d3557", "#d9dee5", "#8793a3", "#d8eddf"
ACCENT, _LABELS = "#b45309", "#55606e"
_MARGIN = 4  # Percent of the width on each side, which keeps end marks whole.
_BINS = 40


@dataclass(frozen=True)
class Scale:
    """A horizontal axis. Positions are percentages, so a chart fits any width unscaled."""

    low: float = 0
    high: float = 1
    step: float = 0.25

    @classmethod
    def covering(
        cls, values: Iterable[float | None], at_least: float = 0.2, steps: int = 5
    ) -> "Scale":
        known = [0, at_least, *(value for value in values if value is not None)]
        span = max(known) - min(known)
        step = next((s for s in (0.01, 0.05, 0.1, 0.2, 0.25, 0.5) if span <= steps * s), span / 4)
        low, high = math.floor(min(known) / step + 1e-9), math.ceil(max(known) / step - 1e-9)
        return cls(low * step, high * step, step)

    @property
    def ticks(self) -> list[float]:
        steps = round((self.high - self.low) / self.step)
        return [round(self.low + i * self.step, 6) for i in range(steps + 1)]

    def x(self, value: float) -> float:
        share = min(max((value - self.low) / (self.high - self.low), 0), 1)
        return round(_MARGIN + share * (100 - 2 * _MARGIN), 2)


def svg(marks: list[str], size: int | str, label: str | None, kind: str = "mark") -> Markup:
    """`size` is a height at full width, or a view box's width and height."""
    box = f'width="100%" height="{size}"' if isinstance(size, int) else f'viewBox="0 0 {size}"'
    role = Markup('role="img" aria-label="{}"').format(label) if label else 'aria-hidden="true"'
    return Markup(f'<svg class="{kind}" {box} {role}>{"".join(marks)}</svg>')


def text(
    x: float | str, y: float, words: str, anchor: str, size: int = 9, colour: str = _LABELS
) -> str:
    style = f'font-size="{size}" font-weight="400" font-family="Noto Sans,sans-serif"'
    return f'<text x="{x}" y="{y}" text-anchor="{anchor}" fill="{colour}" {style}>{words}</text>'


def line(x1: str, y1: float, x2: str, y2: float, colour: str, width: float) -> str:
    paint = f'stroke="{colour}" stroke-width="{width}"'
    return f'<line x1="{x1}" y1="{y1}" x2="{x2}" y2="{y2}" {paint}/>'


def circle(
    x: float | str, y: float, radius: float, fill: str, stroke: str = "none", width: float = 1.4
) -> str:
    paint = f'fill="{fill}" stroke="{stroke}" stroke-width="{width:.1f}"'
    return f'<circle cx="{x}" cy="{y}" r="{radius}" {paint}/>'


def _box(scale: Scale, start: float, end: float, y: float, height: float, fill: str) -> str:
    left, right = sorted((scale.x(start), scale.x(end)))
    size = f'width="{right - left:.2f}%" height="{height:.1f}"'
    return f'<rect x="{left}%" y="{y:.1f}" {size} fill="{fill}"/>'


def _upright(scale: Scale, value: float, height: int, colour: str, width: float = 1) -> str:
    return line(f"{scale.x(value)}%", 0, f"{scale.x(value)}%", height, colour, width)


def _dot(scale: Scale, value: float, y: float, fill: str, stroke: str) -> str:
    return circle(f"{scale.x(value)}%", y, 3.4, fill, stroke)


def axis(scale: Scale, unit: str = "percent") -> Markup:
    factor = 1 if unit == "ratio" else 100
    labels = []
    for tick in scale.ticks:
        x, anchor = scale.x(tick), "middle"
        if tick in (scale.ticks[0], scale.ticks[-1]) and tick:  # Centred, these would be cut.
            x, anchor = (0, "start") if tick < 0 else (100, "end")
        labels.append(text(f"{x}%", 11, f"{tick * factor:g}", anchor, 10))
    return svg(labels, 14, None)


def interval(
    estimate: Estimate,
    scale: Scale,
    label: str,
    allowed: tuple[float, float] | None = None,
    hollow: bool = False,
) -> Markup:
    """A dot on its interval, over the range that a rule allows."""
    if estimate.value is None:
        return Markup()
    marks = [_box(scale, *allowed, 0, 18, ALLOWED)] if allowed else []
    marks += [_upright(scale, tick, 18, GRID) for tick in scale.ticks]
    if estimate.low is not None and estimate.high is not None:
        marks.append(_box(scale, estimate.low, estimate.high, 8, 2, INK))
    marks.append(_dot(scale, estimate.value, 9, "#fff" if hollow else INK, INK))
    return svg(marks, 18, label)


def keyword_scale(naming: ClassNaming) -> Scale:
    scores = [keyword.score for keyword in naming.keywords]
    return Scale.covering([naming.threshold, *naming.null_maxima, *scores], steps=8)


def _keyword_colour(keyword: Keyword) -> str:
    if not keyword.flagged:
        return "#b4bdc9"
    return ACCENT if keyword.role == "suspect" else "#4a6b96"


def keyword_bar(keyword: Keyword, threshold: float, scale: Scale) -> Markup:
    marks = [
        _box(scale, 0, keyword.score, 3, 10, _keyword_colour(keyword)),
        _upright(scale, threshold, 16, INK, 1.5),
    ]
    return svg(marks, 16, f"Score {keyword.score:.2f}, against a threshold of {threshold:.2f}")


def null_plot(naming: ClassNaming, threshold: float, scale: Scale) -> Markup:
    """A histogram of the best score under each random labelling, above the real scores."""
    width = (scale.high - scale.low) / _BINS
    bins = Counter(min(int((best - scale.low) / width), _BINS - 1) for best in naming.null_maxima)
    marks = [_box(scale, scale.low, scale.high, 46, 1, MUTED)]
    for index, draws in sorted(bins.items()):
        start, height = scale.low + index * width, 42 * draws / max(bins.values())
        marks.append(_box(scale, start, start + width * 0.88, 46 - height, height, MUTED))
    marks.append(_upright(scale, threshold, 62, INK, 1.5))
    marks += [
        _dot(scale, keyword.score, 55, _keyword_colour(keyword), "none")
        for keyword in reversed(naming.keywords[:40])
    ]
    flagged = sum(keyword.flagged for keyword in naming.keywords)
    label = (
        f"With random labels the best word scores from {min(naming.null_maxima):.2f} to "
        f"{max(naming.null_maxima):.2f}. The threshold is {threshold:.2f}, and {flagged} of "
        f"{len(naming.keywords)} words reach it."
    )
    return svg(marks, 62, label)


def colour_scale(label: str) -> Markup:
    """The maps' colours, from blue through white to red. Steps keep the file free of ids."""
    marks = []
    for step in range(21):
        heat = step / 10 - 1
        colour = _tint((0xB2, 0x18, 0x2B) if heat > 0 else (0x21, 0x66, 0xAC), abs(heat))
        marks.append(f'<rect x="{step / 0.21:.2f}%" width="5%" height="10" fill="{colour}"/>')
    marks.append(f'<rect width="100%" height="10" fill="none" stroke="{MUTED}"/>')
    return svg(marks, 10, label)


def shade(share: float, right: bool) -> str:
    """A confusion cell's colour, light enough for dark text. Rare mistakes stay visible."""
    return _tint((0x7F, 0xAE, 0xE0) if right else (0xF0, 0x91, 0x40), math.sqrt(share))


def _tint(colour: tuple[int, int, int], strength: float) -> str:
    return "#" + "".join(f"{round(255 + strength * (channel - 255)):02x}" for channel in colour)


CHARTS = {
    "rates": Scale(),
    "shade": shade,
    "covering": Scale.covering,
    **{
        function.__name__: function
        for function in (axis, interval, keyword_scale, keyword_bar, null_plot, colour_scale)
    },
}
