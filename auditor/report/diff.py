"""What changed between two audits, from their records alone."""

from collections.abc import Iterator, Mapping

from auditor.policy.limits import Figure
from auditor.policy.regression import difference
from auditor.record.base import Estimate
from auditor.record.findings import Finding
from auditor.record.phrases import Unit, amount, listing, number, quoted
from auditor.record.schema import Record
from auditor.record.tasks import task_words
from auditor.report.states import word

Changes = dict[str, list[str]]
"""Lines by heading. A heading with nothing to say is left out."""


def compare(old: Record, new: Record) -> Changes:
    verdict = f"{word(old.verdict)} -> {word(new.verdict)}, before any reviewer's decision"
    sections = {
        "Verdict": [verdict] if old.verdict != new.verdict else [],
        "Rules": _rules(old, new),
        "Findings": _findings(old, new),
        "Performance": _figures(_performance(old), _performance(new)),
        "Groups": _figures(_groups(old), _groups(new)),
        "Flagged keywords": _keywords(old, new),
    }
    before, now = _inputs(old), _inputs(new)
    sections |= {heading: [*_changed(before[heading], now[heading])] for heading in before}
    if old.data.digest != new.data.digest:
        sections["Data"].append("The data differs, so a figure may have moved for that reason.")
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


_Figures = dict[str, tuple[Estimate, Unit]]


def _performance(record: Record) -> _Figures:
    accuracy = task_words(record.model).accuracy
    figures: _Figures = {accuracy: (record.performance.accuracy, "percent")}
    if confidence := record.performance.confidence_error:
        figures["calibration error of the chosen class"] = confidence, "points"
    for row in (row for row in record.performance.classes if row.n):
        figures[f"recall of {quoted(row.class_)}"] = row.recall, "percent"
        figures[f"precision of {quoted(row.class_)}"] = row.precision, "percent"
        for name, estimate, unit in row.measured():
            figures[f"{name} of {quoted(row.class_)}"] = estimate, unit
    return figures


def _groups(record: Record) -> _Figures:
    figures: _Figures = {}
    for attribute in record.attributes:
        name = f"{quoted(attribute.name)} ({attribute.source})"
        figures[f"{name}, mean gap"] = attribute.gap, "points"
        figures[f"{name}, largest gap"] = attribute.worst_gap, "points"
        figures[f"{name}, lowest recall"] = attribute.worst_group, "percent"
        for group in (group for group in attribute.groups if not group.too_small):
            figures[f"{name}, accuracy for {quoted(group.name)}"] = group.accuracy, "percent"
    return figures


def _figures(before: _Figures, now: _Figures) -> list[str]:
    lines = []
    for name in _both(before, now):
        pair = before.get(name), now.get(name)
        values = [entry and (entry[0].value,) for entry in pair]
        if values[0] == values[1]:
            continue
        was, is_ = (amount(entry[0].value, entry[1]) if entry else "absent" for entry in pair)
        line = f"{name}: {was} -> {is_}"
        old, new = (Figure.of(entry[0]) if entry else None for entry in pair)
        if old and new:
            change = difference(new, old)
            line += (
                f" (change {amount(change.value, 'points')}, "
                f"95% interval {number(change.low)} to {number(change.high)})"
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
        yield f"{place}: {was} -> {is_}" if was != is_ else f"{place}: changed further on"


def _shown(value: object) -> str:
    if isinstance(value, Mapping):
        pairs = (f"{key}: {_shown(item)}" for key, item in value.items() if item is not None)
        return f"{{{', '.join(pairs)}}}"
    if isinstance(value, list):
        return f"[{', '.join(map(str, value[:30]))}{', ...' * (len(value) > 30)}]"
    if isinstance(value, bool):
        return str(value).lower()
    return "absent" if value is None else str(value)
