"""For each change: up to which strength recall stays within the tolerance, and its curve."""

from collections import defaultdict
from dataclasses import dataclass
from itertools import chain

from markupsafe import Markup

from auditor.policy.limits import Limit
from auditor.policy.robustness import ClassTrial, fragile_group, largest, largest_fall, unaltered
from auditor.record.phrases import amount, counted, names, quoted
from auditor.record.robustness import GroupFall, Trial, pictures_key
from auditor.record.schema import Record
from auditor.report.charts import ACCENT, ALLOWED, GRID, INK, Scale, circle, svg, text
from auditor.spec.robustness import USUAL_TOLERANCE

_MOST_FALLS = 4  # Classes whose large falls are written out, for each change.
_LINES = (INK, ACCENT, "#2a7f62", "#8e44ad")
_WIDTH, _HEIGHT, _LEFT, _TOP, _BOTTOM = 240, 130, 30, 8, 18


@dataclass(frozen=True)
class Series:
    """One change, made in one way."""

    title: str
    pictures: str
    """Its key among the gallery's changes."""
    tolerance: float
    sentence: str
    """The text for the instructions for use."""
    largest_fall: float
    steps: list[list[ClassTrial]]
    """From the mildest to the strongest: the classes that fall most. Empty if nothing changed."""
    more_classes: int
    groups: list[tuple[str, Trial, GroupFall]]
    """Each class and group at the strength at which it falls most, the largest fall first."""


def robustness_series(record: Record) -> list[Series]:
    found: dict[tuple[str, str], dict[float, list[ClassTrial]]] = defaultdict(dict)
    for row in record.robustness:
        for trial in row.trials:
            step = found[trial.change, trial.way].setdefault(trial.strength, [])
            step.append(ClassTrial(row, trial))
    return [_series(record, list(steps.values())) for steps in found.values()]


def _series(record: Record, steps: list[list[ClassTrial]]) -> Series:
    first, every = steps[0][0].trial, list(chain(*steps))
    rules = [r for r in record.policy.on_robustness if not r.changes or first.change in r.changes]
    tolerance = min((rule.max for rule in rules if rule.class_ is None), default=USUAL_TOLERANCE)
    # A lenient policy must not keep a large fall out of the instructions for use.
    large = {
        row.class_: min(
            [USUAL_TOLERANCE, *(r.max for r in rules if r.class_ in (None, row.class_))]
        )
        for row, _ in every
    }
    key = pictures_key(first.change, first.way)
    if not any(trial.altered for _, trial in every):
        why = "the images are grey" if first.change == "colour" else "it altered no image"
        said = f"This change was not tested, because {why}."
        return Series(first.title, key, tolerance, said, 0, [], 0, [])

    tested = [one for one in every if one.trial.altered]
    ranked = sorted(tested, key=lambda one: (-(one.trial.fall.value or 0), one.row.class_))
    classes = list(dict.fromkeys(row.class_ for row, _ in ranked))
    groups: dict[tuple[str, ...], tuple[str, Trial, GroupFall]] = {}
    cells = [(row.class_, trial, group) for row, trial in every for group in trial.groups]
    for name, trial, group in sorted(cells, key=lambda cell: cell[2].fall.value or 0)[::-1]:
        groups.setdefault((name, group.attribute, group.group), (name, trial, group))
    shown = classes[: len(_LINES)]
    cases = "objects" if any(row.boxes for row in record.performance.classes) else "images"
    return Series(
        title=first.title,
        pictures=key,
        tolerance=tolerance,
        sentence=_sentence(steps, Limit("max", tolerance, "points"), large, cases),
        largest_fall=ranked[0].trial.fall.value or 0,
        steps=[[one for one in step if one.row.class_ in shown] for step in steps],
        more_classes=len(classes) - len(shown),
        groups=list(groups.values()),
    )


def _sentence(
    steps: list[list[ClassTrial]], limit: Limit, large: dict[str, float], cases: str
) -> str:
    """It speaks only of the classes, and the pictures, that the change altered."""
    tested = [kept for step in steps if (kept := [one for one in step if one.trial.altered])]
    said, subject = [], "class"
    if spared := sorted(row.class_ for row, _ in unaltered(chain(*steps))):
        said.append(
            f"This change was not tested for {names(spared)}, because even at its strongest it "
            f"altered none of those {cases}."
        )
        subject = "other class"
    said.append(_by_strength(tested, limit, large, subject))
    altered = sum(trial.altered for _, trial in tested[-1])
    if altered < (sampled := sum(trial.sampled or 0 for _, trial in steps[-1])):
        hid = any(trial.out_of_sight for _, trial in steps[-1])
        verb = "altered and left in sight" if hid else "altered"
        said.append(
            f"At its strongest, the change {verb} {altered:,} of the {sampled:,} {cases}. "
            "The figures count only those."
        )
    return " ".join(said)


def _by_strength(
    steps: list[list[ClassTrial]], limit: Limit, large: dict[str, float], subject: str
) -> str:
    statuses = [limit.status(largest_fall([trial for _, trial in step])) for step in steps]
    held = next((i for i, status in enumerate(statuses) if status != "pass"), len(steps))
    failed = next((i for i, status in enumerate(statuses) if status == "fail"), None)
    said, stated = [], None
    if held:
        # Another label's classes may do worse, and this text is quoted without its heading.
        classes = [quoted(row.class_) for row, _ in steps[held - 1]]
        loses = {
            1: f"The class {classes[0]} loses no more",
            2: f"Neither {' nor '.join(classes)} loses more",
        }.get(len(classes), f"No {subject} loses more")
        said.append(
            f"{loses} than {limit} of recall when images are "
            f"{steps[held - 1][0].trial.done}{', or at the milder strengths tried' * (held > 1)}."
        )
        if held == len(steps):
            said.append("No stronger change was tried.")
        said += fragile_group(chain(*steps[:held]), limit.at)
    if held not in (len(steps), failed):
        unsettled = [row.class_ for row, t in steps[held] if largest_fall([t]).high > limit.at]
        # Its own interval can be past the limit, where the bound for many falls is not.
        likely = [row.class_ for row, t in steps[held] if (t.fall.low or 0) > limit.at]
        when = f"When images are {steps[held][0].trial.done},"
        said.append(
            f"{when} the recall of {names(likely)} probably falls by more than {limit}. Among the "
            "many falls that were measured, that could still be chance."
            if likely
            else f"{when} the sample is too small to show whether the recall of "
            f"{names(unsettled, last='or')} falls by more than {limit}."
        )
    if failed is not None:
        row, trial = stated = max(steps[failed], key=lambda one: one.trial.at_least)
        said.append(
            f"The model gets clearly worse when images are {trial.done}"
            f"{', which is the mildest change tried' * (not failed)}. The recall of "
            f"{quoted(row.class_)} then falls from {amount(trial.recall_before)} to "
            f"{amount(trial.recall_after)}, a loss of {amount(trial.fall.value, 'points')}."
        )
    return " ".join(said + _large_falls(steps, held, large, stated))


def _large_falls(
    steps: list[list[ClassTrial]], held: int, large: dict[str, float], stated: ClassTrial | None
) -> list[str]:
    """Each class's largest fall, and its fall at the first strength not shown to be tolerated.

    They are stated whatever the intervals allow, unless small or already `stated`.
    """
    by_class: dict[str, list[ClassTrial]] = defaultdict(list)
    for one in chain(*steps):
        if (one.trial.fall.value or 0) > large[one.row.class_]:
            by_class[one.row.class_].append(one)
    worst = sorted(
        map(largest, by_class.values()), key=lambda o: (-(o.trial.fall.value or 0), o.row.class_)
    )
    first_open = steps[held] if held < len(steps) else []
    said = [
        f"In the sample, the recall of {quoted(one.row.class_)} falls from "
        f"{amount(one.trial.recall_before)} to {amount(one.trial.recall_after)} when images are "
        f"{one.trial.done}."
        for top in worst[:_MOST_FALLS]
        for one in by_class[top.row.class_]
        if one is not stated and (one is top or any(one is other for other in first_open))
    ]
    if rest := worst[_MOST_FALLS:]:
        said.append(
            f"Recall also falls for {counted(len(rest), 'more class', 'more classes')}, by up to "
            f"{amount(rest[0].trial.fall.value, 'points')}: {names(o.row.class_ for o in rest)}."
        )
    return said


def line_colour(position: int) -> str:
    return _LINES[position]


def curve(series: Series) -> Markup:
    """Each class's fall by strength, with its intervals, over the range that is tolerated."""
    falls = [trial.fall for step in series.steps for _, trial in step]
    ends = [end for fall in falls for end in (fall.low, fall.value, fall.high)]
    scale = Scale.covering([*ends, series.tolerance], steps=4)

    def x(step: int) -> float:
        return round(_LEFT + 8 + step * (_WIDTH - _LEFT - 26) / len(series.steps), 1)

    def y(fall: float | None) -> float:
        share = ((fall or 0) - scale.low) / (scale.high - scale.low)
        return round(_TOP + share * (_HEIGHT - _TOP - _BOTTOM), 1)

    size = f'width="{_WIDTH - _LEFT}" height="{y(series.tolerance) - _TOP:.1f}"'
    marks = [f'<rect x="{_LEFT}" y="{_TOP}" {size} fill="{ALLOWED}"/>']
    for tick in scale.ticks:
        marks.append(f'<path d="M{_LEFT} {y(tick)}H{_WIDTH}" stroke="{GRID}"/>')
        marks.append(text(_LEFT - 4, y(tick) + 3, f"{100 * tick:g}", "end"))
    labels = ["none", *(f"{step[0].trial.strength:g}" for step in series.steps)]
    marks += [text(x(i), _HEIGHT - 4, label, "middle") for i, label in enumerate(labels)]
    for position, line in enumerate(zip(*series.steps, strict=True)):
        colour, aside = _LINES[position], 4 * position - 2 * (len(series.steps[0]) - 1)
        path = f"M{x(0)} {y(0)}"
        for step, (_, trial) in enumerate(line, 1):
            at, fall = x(step) + aside, trial.fall
            if fall.value is None:
                continue
            path += f"L{at} {y(fall.value)}"
            marks.append(f'<path d="M{at} {y(fall.low)}V{y(fall.high)}" stroke="{colour}"/>')
            marks.append(circle(at, y(fall.value), 2.4, colour))
        marks.append(f'<path d="{path}" fill="none" stroke="{colour}" stroke-width="1.5"/>')
    label = f"The fall in recall under {series.title}. {series.sentence}"
    return svg(marks, f"{_WIDTH} {_HEIGHT}", label)


ROBUSTNESS_CHARTS = {"robustness": robustness_series, "curve": curve, "line_colour": line_colour}
