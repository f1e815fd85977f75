"""How the terms of an audit differ from those of the earlier signed one."""

import operator
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from auditor.policy.unmeasured import no_longer_measured
from auditor.record.phrases import counted, names, quoted
from auditor.record.previous import PreviousAudit
from auditor.record.schema import Record
from auditor.spec.text import loose

_NO_TRAINING_DATA = "The spec no longer has `data.train`, so no overlap with it was looked for."


class _Change(NamedTuple):
    sentence: str
    harmless: bool = False


def _more(was: list[str], now: list[str]) -> bool:
    return set(was) <= set(now)


def _only_words(was: object, now: object) -> bool:
    return True


_Allowed = dict[str, Callable[[Any, Any], bool]]
"""By key: whether a change from the first value to the second is harmless. No other is."""
_IN_A_RULE: _Allowed = {
    "min": operator.lt,
    "max": operator.gt,
    "max_effect": operator.gt,
    "concepts": _more,
    "reason": _only_words,
}
_IN_THE_POLICY: _Allowed = {
    "max_skipped": operator.gt,
    "require_all_classes": operator.lt,
    **dict.fromkeys(("name", "author", "date"), _only_words),
}


def changed_terms(record: Record) -> list[str]:
    """How the policy, `expected` and the spec's reading of the data differ from before."""
    return [change.sentence for change in _changes(record)]


def changes_needing_review(record: Record) -> list[str]:
    """All of those but the ones that are known to ask no less than the signed terms did."""
    return [change.sentence for change in _changes(record) if not change.harmless]


def _changes(record: Record) -> list[_Change]:
    if (previous := record.previous) is None:
        return []
    before = {rule.id: rule.model_dump() for rule in previous.policy.rules}
    after = {rule.id: rule.model_dump() for rule in record.policy.rules}
    gone, new = ([id_ for id_ in a if id_ not in b] for a, b in ((before, after), (after, before)))
    changes = [_Change(f"The policy no longer has the rule “{id_}”.") for id_ in gone]
    changes += [_Change(f"The policy has a new rule, “{id_}”.", harmless=True) for id_ in new]
    for id_ in (id_ for id_ in after if id_ in before):
        same_check = before[id_]["check"] == after[id_]["check"]
        allowed = _IN_A_RULE if same_check else {}
        changes += _differences(f"the rule “{id_}”", before[id_], after[id_], allowed)
    was, now = (policy.model_dump(exclude={"rules"}) for policy in (previous.policy, record.policy))
    allowed = _IN_THE_POLICY | ({} if _other_roles_decided(previous) else {"roles": _more})
    changes += _differences("the policy", was, now, allowed)
    changes += _differences("the expected features", previous.expected, record.expected, {})
    was, now = ({"data.ignore": columns} for columns in (previous.ignore, record.data.ignore))
    changes += _differences("the spec", was, now, {})
    return changes + [_Change(sentence) for sentence in _lost_checks(record)]


def _other_roles_decided(previous: PreviousAudit) -> bool:
    """Whether an older audit's decision was signed in a role that the signed policy lacks.

    An approval in any one role vouches for it, so a further role could make it count.
    """
    roles = {role.casefold() for role in previous.policy.roles}
    return bool(roles) and any(
        signer.role.casefold() not in roles
        for earlier in previous.decisions
        if earlier.signers != previous.signers
        for signer in earlier.signers
    )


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
    return lost + _lost_objects(record) + no_longer_measured(record)


def _lost_objects(record: Record) -> list[str]:
    """A detector's errors vanish if its true boxes are edited, with no image gone."""
    previous, data = record.previous, record.data
    if previous is None or previous.iou is None:
        return []
    lost = []
    if previous.iou != data.iou:
        lost.append(f"`data.iou` was {previous.iou:g} and is now {_shown(data.iou)}.")
    if previous.data_digest == data.digest:
        return lost
    paired = [o.pairing.images for o in record.labels.values() if o.pairing and o.pairing.images]
    risk = "so objects may have been removed, moved, or marked as a crowd or as difficult."
    if not paired:
        lost.append(f"The data has changed and cannot be compared image by image, {risk}")
    elif changed := paired[0].relabelled:
        lost.append(f"The true boxes of {counted(changed, 'image')} have changed, {risk}")
    return lost


def _differences(
    place: str, before: Mapping[str, object], after: Mapping[str, object], allowed: _Allowed
) -> list[_Change]:
    pairs = {key: (before.get(key), after.get(key)) for key in {**before, **after}}
    return [
        _Change(
            f"In {place}, “{key}” was {_shown(was)} and is now {_shown(now)}.",
            harmless=key in allowed and allowed[key](was, now),
        )
        for key, (was, now) in pairs.items()
        if _unordered(was) != _unordered(now)
    ]


def _unordered(value: object) -> object:
    return set(map(str, value)) if isinstance(value, list) else value


def _shown(value: object) -> str:
    if isinstance(value, list):
        return ", ".join(map(str, value)) or "empty"
    return "not set" if value is None else str(value)
