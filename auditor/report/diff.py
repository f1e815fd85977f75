"""What changed between two audits."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from auditor.pairing.between_bundles import Paired
from auditor.policy.limits import Figure
from auditor.policy.performance import CLASS_FIGURES
from auditor.policy.regression import difference
from auditor.record.base import Estimate
from auditor.record.findings import Finding
from auditor.record.pairing import Pairing
from auditor.record.performance import NAMES
from auditor.record.phrases import Unit, amount, led_by, listing, number, quoted
from auditor.record.robustness import trial_key
from auditor.record.schema import Record
from auditor.record.tasks import Problem, problems_of, task_words
from auditor.report.boxes import detector_of
from auditor.report.states import word

Changes = dict[str, list[str]]
"""Lines by heading. A heading with nothing to say is left out."""
_NO_PAIRS = Paired(Pairing(paired=0, added=0, removed=0, classes=[], changes=[]))
_UNPAIRED = (
    "The two audits are compared as independent samples, so the intervals are wider. To compare "
    "them image by image, both must still have their annexes, and mostly the same images."
)


def compare(old: Record, new: Record, paired: Mapping[str, Paired]) -> Changes:
    """`paired` is by problem."""
    verdict = f"{word(old.verdict)} -> {word(new.verdict)}, before any reviewer's decision"
    sections = {
        "Verdict": [verdict] if old.verdict != new.verdict else [],
        "Rules": _rules(old, new),
        "Findings": _findings(old, new),
        "Images": _images(new, paired),
        **{
            heading: _figures(read(old, {}), read(new, paired))
            for heading, read in (
                ("Performance", _performance),
                ("Groups", _groups),
                ("Robustness", _robustness),
            )
        },
        "Flagged keywords": _keywords(old, new),
    }
    before, now = _inputs(old), _inputs(new)
    sections |= {heading: [*_changed(before[heading], now[heading])] for heading in before}
    if old.data.digest != new.data.digest:
        sections["Data"].append("The data differs, so a figure may have moved for that reason.")
    if not any(sections[heading] for heading in ("Performance", "Groups", "Robustness")):
        changed = (row.broken for own in paired.values() for row in own.counted.classes)
        sections["Images"] *= any(changed)
    return {heading: lines for heading, lines in sections.items() if lines}


def _both(old: Mapping[str, object], new: Mapping[str, object]) -> list[str]:
    return list(dict.fromkeys([*new, *old]))


def _rules(old: Record, new: Record) -> list[str]:
    before, now = ({r.id: word(r.status) for r in x.rules} for x in (old, new))
    sentences = {rule.id: f" {rule.sentence}" for rule in new.rules if rule.status != "pass"}
    return [
        f"{id_}: {before.get(id_, 'absent')} -> {now.get(id_, 'absent')}.{sentences.get(id_, '')}"
        for id_ in _both(before, now)
        if before.get(id_) != now.get(id_)
    ]


def _findings(old: Record, new: Record) -> list[str]:
    before, now = ({finding.id: finding for finding in x.findings} for x in (old, new))
    # No search is not the same as a search that found nothing.
    absent = ["not listed" if record.search else "not searched for" for record in (old, new)]
    lines = []
    for id_ in _both(before, now):
        was, is_ = _state(before.get(id_)) or absent[0], _state(now.get(id_)) or absent[1]
        finding = now.get(id_) or before[id_]
        if was != is_:
            lines.append(f"{finding.title} ({id_}): {was} -> {is_}")
    return lines


def _state(finding: Finding | None) -> str | None:
    if finding is None:
        return None
    status = word(finding.status) + ", expected" * finding.expected
    return f"{status}, {amount(finding.effect.value, 'points')}"


def _with_a_truth(record: Record) -> list[Problem[Record]]:
    """Two detectors ship different boxes, and their figures are with the objects'."""
    return [own for own in problems_of(record) if own.measurements.performance.case != "box"]


def _images(new: Record, paired: Mapping[str, Paired]) -> list[str]:
    lines = []
    for name in (own.name for own in _with_a_truth(new) if own.measurements.performance.n):
        said = paired[name].counted.summary if name in paired else [_UNPAIRED]
        lines.append(" ".join(led_by(f"{quoted(name)}:", said) if name else said))
    return lines if paired else [_UNPAIRED]


class _Entry(NamedTuple):
    estimate: Estimate
    unit: Unit
    """More points are worse, and a higher percentage is better."""
    worsening: Estimate | None
    """Since the older audit, in pairs."""
    title: str = ""
    """Shown in place of its key, where two releases may word the same figure differently."""


_Figures = dict[str, _Entry]


def _performance(record: Record, paired: Mapping[str, Paired]) -> _Figures:
    def entry(estimate: Estimate, measure: str, class_: str | None = None) -> _Entry:
        own = paired.get("", paired.get(class_ or "", _NO_PAIRS))  # A label is a problem.
        unit: Unit = "points" if measure in ("calibration", "confidence") else "percent"
        return _Entry(estimate, unit, own.of(measure, class_))

    figures = {task_words(record.model).accuracy: entry(record.performance.accuracy, "accuracy")}
    if confidence := record.performance.confidence_error:
        figures["calibration error of the chosen class"] = entry(confidence, "confidence")
    if detector := detector_of(record):
        figures["mean average precision"] = _Entry(detector.mean_ap, "percent", None)
    for row in record.performance.classes:
        for measure, (field, *_) in CLASS_FIGURES.items():
            if row.has_cases_for(measure) and (estimate := getattr(row, field)):
                name = f"{NAMES.get(field, field.replace('_', ' '))} of {quoted(row.class_)}"
                figures[name] = entry(estimate, measure, row.class_)
    return figures


def _groups(record: Record, paired: Mapping[str, Paired]) -> _Figures:
    figures: _Figures = {}
    for problem in _with_a_truth(record):
        own = paired.get(problem.name, _NO_PAIRS)
        rate = "recall" if problem.measurements.is_one_sided else "accuracy"
        for attribute in problem.measurements.attributes:
            by, name = attribute.name, f"{quoted(attribute.name)} ({attribute.source})"
            name = f"{quoted(problem.name)}, {name}" if problem.name else name
            mean = own.of("gap", None, by, mean=True)
            gap, lowest = (own.of_worst_class(m, by) for m in ("gap", "worst_group"))
            figures[f"{name}, mean gap"] = _Entry(attribute.gap, "points", mean)
            figures[f"{name}, largest gap"] = _Entry(attribute.worst_gap, "points", gap)
            figures[f"{name}, lowest recall"] = _Entry(attribute.worst_group, "percent", lowest)
            for group in (group for group in attribute.groups if not group.too_small):
                figures[f"{name}, {rate} for {quoted(group.name)}"] = _Entry(
                    group.accuracy, "percent", own.of_group(by, group.name)
                )
    return figures


def _robustness(record: Record, paired: Mapping[str, Paired]) -> _Figures:
    return {
        f"{key} for {row.class_}": _Entry(
            trial.fall,
            "points",
            own.of_trial(key, row.class_),
            f"fall in the recall of {quoted(row.class_)} when images are {trial.done}",
        )
        for problem in problems_of(record)
        for own in [paired.get(problem.name, _NO_PAIRS)]
        for row in problem.measurements.robustness
        for trial in row.trials
        for key in [trial_key(trial.change, trial.way, trial.strength)]
    }


def _figures(before: _Figures, now: _Figures) -> list[str]:
    lines, has_pairs = [], any(entry.worsening for entry in now.values())
    for name in _both(before, now):
        pair = before.get(name), now.get(name)
        values = [entry and (entry.estimate.value,) for entry in pair]
        if values[0] == values[1]:
            continue
        was, is_ = (
            amount(entry.estimate.value, entry.unit) if entry else "absent" for entry in pair
        )
        line = f"{(now.get(name) or before[name]).title or name}: {was} -> {is_}"
        old, new = (Figure.of(entry.estimate) if entry else None for entry in pair)
        if old and new:
            change, how = difference(new, old), ", not paired" * has_pairs
            if worse := Figure.of(now[name].worsening):
                better = Figure(-worse.value, -worse.high, -worse.low)
                change, how = worse if now[name].unit == "points" else better, ""
            line += (
                f" (change {amount(change.value, 'points')}, "
                f"95% interval {number(change.low)} to {number(change.high)}{how})"
            )
        lines.append(line)
    return lines


def _keywords(old: Record, new: Record) -> list[str]:
    before, now = (
        {c.name: [k.word for k in c.keywords if k.flagged and not k.withheld] for c in x.classes}
        for x in (old, new)
    )
    lines = []
    for name in (name for name in now if name in before):
        for label, these, others in (("new", now, before), ("no longer", before, now)):
            if words := [one for one in these[name] if one not in others[name]]:
                lines.append(f"{quoted(name)}, {label}: {listing(words, 12)}")
    return lines


def _inputs(record: Record) -> dict[str, dict[str, object]]:
    policy = record.policy.model_dump(mode="json")
    rules = policy.pop("rules")
    search = record.search
    return {
        "System": record.system.model_dump(mode="json"),
        "Model": record.model.model_dump(mode="json"),
        "Data": record.data.model_dump(mode="json"),
        "Policy": policy | {f"rule {rule.pop('id')}": rule for rule in rules},
        "Expected features": dict(record.expected),
        "Method": {
            "analyses": [analysis.name for analysis in record.analyses if analysis.ran],
            "seed": record.run.seed,
            "instruments": {i.role: f"{i.name} at {i.revision}" for i in record.run.instruments},
            "versions": record.run.versions,
            "smallest detectable effect": search
            and amount(search.smallest_detectable_effect, "points"),
        },
    }


def _changed(before: object, now: object, place: str = "") -> Iterator[str]:
    if isinstance(before, Mapping) and isinstance(now, Mapping):
        for key in _both(before, now):
            yield from _changed(before.get(key), now.get(key), f"{place}, {key}" if place else key)
    elif before != now:
        was, is_ = _shown(before), _shown(now)
        yield (
            f"{place}: {was} -> {is_}"
            if was != is_
            else f"{place}: changed in a part that is not shown"
        )


def _shown(value: object) -> str:
    if isinstance(value, Mapping):
        pairs = (f"{key}: {_shown(item)}" for key, item in value.items() if item is not None)
        return f"{{{', '.join(pairs)}}}"
    if isinstance(value, list):
        more = f", and {len(value) - 30:,} more" * (len(value) > 30)
        return f"[{', '.join(map(str, value[:30]))}{more}]"
    if isinstance(value, bool):
        return str(value).lower()
    return "absent" if value is None else str(value)
