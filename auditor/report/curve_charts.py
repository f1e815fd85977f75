"""Square charts with both axes from 0 to 100%, and the key to the boxes in pictures."""

from markupsafe import Markup

from auditor.record.evidence import MARK_STYLES, Role
from auditor.record.performance import ClassCurves, ClassPerformance
from auditor.record.phrases import amount
from auditor.report.charts import ACCENT, GRID, INK, MUTED, circle, svg, text

_LEFT, _TOP, _SIDE = 42, 8, 180


def roc_chart(curves: ClassCurves, row: ClassPerformance, clinical: bool = True) -> Markup:
    found = "sensitivity" if clinical else "recall"
    marks = [_path(curves.roc, INK, 1.6)]
    label = "ROC curve"
    if row.specificity and row.specificity.value is not None and row.recall.value is not None:
        across, up = 1 - row.specificity.value, row.recall.value
        marks.append(circle(_x(across), _y(up), 4, ACCENT))
        label += f". As set up for use: {found} {amount(up)}, false alarms {amount(across)}"
    alarms = "False alarms" + " (100 \N{MINUS SIGN} specificity)" * clinical
    return _square(marks, f"{alarms}, %", f"{found.capitalize()}, %", label)


def reliability_chart(curves: ClassCurves) -> Markup:
    marks, told = [], []
    for part in curves.reliability:
        at, seen = part.probability, part.observed
        if at is not None and seen and seen.value is not None:
            marks.append(_path([(at, seen.low or 0), (at, seen.high or 0)], INK, 1.2))
            marks.append(circle(_x(at), _y(seen.value), 2.6, INK))
            told.append(f"{amount(seen.value)} at a probability of {amount(at)}")
    label = f"Reliability diagram. Truly of the class: {', '.join(told) or 'too few to show'}"
    return _square(
        marks, "The model's probability, %", "Images that truly are of the class, %", label
    )


def precision_recall_chart(row: ClassPerformance) -> Markup:
    assert row.boxes
    curve = row.boxes.curve
    marks = [_path(curve, INK, 1.6)]
    told = ", ".join(f"{amount(up)} at a recall of {amount(at)}" for at, up in curve[5::5])
    if row.recall.value is not None and row.precision.value is not None:
        marks.append(circle(_x(row.recall.value), _y(row.precision.value), 4, ACCENT))
    label = f"Precision against recall. The best precision is {told}"
    return _square(marks, "Recall, %", "Precision, %", label, diagonal=False)


def box_key(role: Role) -> Markup:
    style = MARK_STYLES[role]
    dashes = ' stroke-dasharray="5 3"' * style.dashed
    marks = [
        f'<rect width="30" height="20" fill="{INK}"/>',
        f'<rect x="3" y="3" width="24" height="14" fill="none" stroke="{style.colour}" '
        f'stroke-width="2"{dashes}/>',
        text(15, 13.5, style.letter, "middle", 10, "#fff"),
    ]
    return svg(marks, "30 20", None, "swatch")


def _x(share: float) -> float:
    return round(_LEFT + share * _SIDE, 1)


def _y(share: float) -> float:
    return round(_TOP + (1 - share) * _SIDE, 1)


def _path(points: list[tuple[float, float]], colour: str, width: float) -> str:
    corners = " ".join(f"{_x(across)},{_y(up)}" for across, up in points)
    return f'<polyline points="{corners}" fill="none" stroke="{colour}" stroke-width="{width}"/>'


def _square(marks: list[str], across: str, up: str, label: str, diagonal: bool = True) -> Markup:
    frame = []
    for tick in (0, 0.25, 0.5, 0.75, 1):
        frame += [
            _path([(tick, 0), (tick, 1)], GRID, 0.7),
            _path([(0, tick), (1, tick)], GRID, 0.7),
            text(_x(tick), _y(0) + 13, f"{100 * tick:g}", "middle"),
            text(_x(0) - 6, _y(tick) + 3, f"{100 * tick:g}", "end"),
        ]
    frame += [
        _path([(0, 0), (1, 1)], MUTED, 0.7) * diagonal,
        text(_x(0.5), _y(0) + 27, across, "middle"),
        f'<g transform="rotate(-90)">{text(-_y(0.5), 11, up, "middle")}</g>',
    ]
    return svg(frame + marks, "234 222", label, "square")


CURVE_CHARTS = {
    "roc": roc_chart,
    "reliability": reliability_chart,
    "precision_recall": precision_recall_chart,
    "box_key": box_key,
}
