"""How the terms of an audit differ from those of the earlier signed one."""

from collections.abc import Mapping

from auditor.record.phrases import names, quoted
from auditor.record.schema import Record
from auditor.spec.text import loose

_NO_TRAINING_DATA = "The spec no longer has `data.train`, so no overlap with it was looked for."


def changed_terms(record: Record) -> list[str]:
    """How the policy, `expected` and the spec's reading of the data differ from before."""
    if (previous := record.previous) is None:
        return []
    before = {rule.id: rule.model_dump() for rule in previous.policy.rules}
    after = {rule.id: rule.model_dump() for rule in record.policy.rules}
    changes = [f"The policy no longer has the rule “{id_}”." for id_ in before if id_ not in after]
    changes += [f"The policy has a new rule, “{id_}”." for id_ in after if id_ not in before]
    for id_ in (id_ for id_ in after if id_ in before):
        changes += _differences(f"the rule “{id_}”", before[id_], after[id_])
    policies = (policy.model_dump(exclude={"rules"}) for policy in (previous.policy, record.policy))
    changes += _differences("the policy", *policies)
    changes += _differences("the expected features", previous.expected, record.expected)
    ignored = ({"data.ignore": columns} for columns in (previous.ignore, record.data.ignore))
    changes += _differences("the spec", *ignored)
    return changes + _lost_checks(record)


def looser_terms(record: Record) -> list[str]:
    """Changes of the spec that keep something from being measured, or from holding a rule."""
    if (previous := record.previous) is None:
        return []
    excused = {finding.id for finding in previous.findings if finding.expected}
    changes = [
        f"`expected` has new words for {quoted(f.class_)}, and sets {quoted(f.concept)} aside."
        for f in record.findings
        if f.expected
        and f.status != "cleared"
        and f.id not in excused
        and set(record.expected.get(f.class_, [])) - set(previous.expected.get(f.class_, []))
    ]
    ignored = [column for column in record.data.ignore if column not in previous.ignore]
    if ignored and record.search:
        changes.append(f"`data.ignore` keeps {names(ignored)} from the search.")
    return changes + _lost_checks(record)


def _lost_checks(record: Record) -> list[str]:
    previous, data, lost = record.previous, record.data, []
    if previous and previous.train_digest and not data.train_digest:
        lost.append(_NO_TRAINING_DATA)
    if previous and previous.unit and loose(previous.unit) != loose(data.unit or ""):
        lost.append(
            f"The unit is no longer {quoted(previous.unit)}, so images that share one may count as "
            "independent, and their overlap with training may go unseen."
        )
    if previous and previous.key_digests is not None and previous.data_digest != data.digest:
        before, now = previous.key_digests, data.key_digests or {}
        lost += [
            f"`data.{key}` has changed, so images may have been dropped, relabelled or regrouped."
            for key in sorted({*before, *now})
            if before.get(key) != now.get(key)
        ]
    return lost


def _differences(
    place: str, before: Mapping[str, object], after: Mapping[str, object]
) -> list[str]:
    return [
        f"In {place}, “{key}” was {_shown(before.get(key))} and is now {_shown(after.get(key))}."
        for key in {**before, **after}
        if _unordered(before.get(key)) != _unordered(after.get(key))
    ]


def _unordered(value: object) -> object:
    return set(map(str, value)) if isinstance(value, list) else value


def _shown(value: object) -> str:
    if isinstance(value, list):
        return ", ".join(map(str, value)) or "empty"
    return "not set" if value is None else str(value)
