"""Which of an earlier audit's decisions still hold. Whether they may count is the gate's job."""

from collections.abc import Mapping
from typing import Final

from auditor.record.decisions import ReviewDecision
from auditor.record.findings import Finding
from auditor.record.phrases import names
from auditor.record.previous import PreviousDecision
from auditor.record.schema import Record

GROWTH: Final = 15
"""In points, for a legitimate feature. Retraining a sound model moves an effect about this far."""
_STRICT = 5
"""In points. An accepted risk is a harm that was weighed at one size, so it may grow no further."""
_WIDENING = 5
"""In points. An interval widens as a rate nears one half, but fewer images must not hide growth."""


def inherited(record: Record) -> list[PreviousDecision]:
    """Earlier decisions on findings that are here again and have not grown.

    A waiver of a rule was given for other weights, and never carries over.
    """
    holding = {id_ for rule in record.rules for id_ in rule.findings}
    findings = {f.id: f for f in record.findings if f.status != "cleared" or f.id in holding}
    return [
        earlier
        for earlier in (record.previous.decisions if record.previous else [])
        if (finding := findings.get(earlier.decision.finding or ""))
        and not lapse(record, earlier, finding)
    ]


def lapse(record: Record, earlier: PreviousDecision, now: Finding) -> str | None:
    """Why an earlier decision on this finding no longer holds."""
    decision, before = earlier.decision, earlier.finding
    if record.previous is None or before is None or not same_system(record):
        return "it was made for a system with another name or purpose"
    if decision.decision == "bias":
        return None
    if not (before.recognisable and now.recognisable):
        return "with no name and no stored pattern, this may be another finding"
    if decision.has_run_out(record.run.finished.date()):
        return f"the risk was accepted only until {decision.until}"
    if more := [name for name in now.other_classes if name not in before.other_classes]:
        return f"it now goes with the answer {names(more)} too"
    return _growth(before, now, decision, record.previous.growth)


def _growth(before: Finding, now: Finding, decision: ReviewDecision, growth: int) -> str | None:
    most = growth if decision.decision == "legitimate" else _STRICT
    strict = most == _STRICT
    # Retraining alone moves a sound feature in and out of significance.
    if strict and now.status == "confirmed" and before.status != "confirmed":
        return "it has become confirmed"
    top = most if strict else most + _WIDENING
    for what, old, new, limit in (
        ("its effect", before.effect.value, now.effect.value, most),
        ("the top of its interval", before.effect.high, now.effect.high, top),
    ):
        if old is None and new is not None:
            return "the reviewer saw no figure for it, and now there is one"
        if old is not None and new is None:
            return "it can no longer be measured"
        if old is not None and new is not None and round(100 * (new - old), 7) > limit:
            return (
                f"{what} has grown from {100 * old:.1f} to {100 * new:.1f} points, "
                f"which is more than {limit}"
            )
    return None


def same_system(record: Record) -> bool:
    """What is legitimate for one purpose need not be for another."""
    return record.previous is not None and all(
        getattr(record.previous.system, key) == getattr(record.system, key)
        for key in ("name", "purpose")
    )


def changed_terms(record: Record) -> list[str]:
    """How the policy, `expected` and `data.ignore` differ from the earlier audit's."""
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
    return changes + _differences("the spec", *ignored)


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
