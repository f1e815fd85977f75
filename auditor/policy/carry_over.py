"""Which of an earlier audit's decisions still hold. Whether they may count is the gate's job."""

from collections.abc import Mapping
from typing import Final

from auditor.record.base import Estimate
from auditor.record.decisions import ReviewDecision
from auditor.record.findings import Finding
from auditor.record.phrases import names, quoted
from auditor.record.previous import PreviousDecision
from auditor.record.schema import Measurements, Record
from auditor.record.tasks import problems_of
from auditor.spec.text import loose

GROWTH: Final = 15
"""In points, for a legitimate feature. Retraining a sound model moves an effect about this far."""
_STRICT = 5
"""In points. An accepted risk is a harm that was weighed at one size, so it may grow no further."""
_WIDENING = 5
"""In points. An interval widens as a rate nears one half, but fewer images must not hide growth."""
_NO_TRAINING_DATA = "The spec no longer has `data.train`, so no overlap with it was looked for."


def lost_findings(measurements: Measurements) -> list[Finding]:
    """The earlier findings that were not measured again. They stay, as open findings."""
    if (previous := measurements.previous) is None or not previous.follows_up:
        return []
    searches = [search for own in problems_of(measurements) if (search := own.measurements.search)]
    measured = {finding.id for finding in measurements.findings}
    measured |= {id_ for search in searches for id_ in search.cleared_again}
    return [
        _lost(finding, measurements)
        for finding in previous.to_measure_again()
        if finding.id not in measured
    ]


def _lost(finding: Finding, measurements: Measurements) -> Finding:
    classes = {name for own in problems_of(measurements) for name in own.measurements.model.classes}
    if measurements.search is None:
        why, step = "The search for shortcuts did not run.", "Run the `shortcuts` analysis."
    elif finding.class_ not in classes:
        why = f"The model has no class {quoted(finding.class_)}."
        step = "Give the class its earlier name."
    elif finding.pattern and finding.pattern.source == "metadata":
        why = "Its column is missing or ignored, or too few images have its value."
        step = "Restore the column with its earlier values, and keep it out of `data.ignore`."
    else:
        why = "Too few of these images show it, or what recognised it has changed."
        step = "Audit on images with and without it, and keep the earlier scorer and words."
    update: dict[str, object] = {
        "lost": True,
        "status": "inconclusive",
        "expected": False,
        "effect": Estimate.undefined("It could not be measured again."),
        "comparisons": [],
        **{key: [] for key in ("shares", "rates", "goes_with")},
        **dict.fromkeys(("p", "excess", "amplification", "skew", "advice", "part_of")),
        "sentence": f"An earlier audit found {finding.title}, and this one could not measure it "
        f"again. {why}",
        "collect": f"{step} If that cannot be done, a reviewer must decide the finding again.",
    }
    return finding.model_copy(update=update)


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
    if decision.decision == "bias" and record.previous and record.previous.follows_up:
        return None
    if record.previous is None or before is None or not same_system(record):
        return "it was made for a system with another name or purpose"
    if decision.decision == "bias":
        return None
    if not (before.recognisable and now.recognisable):
        return "with no name and no stored pattern, this may be another finding"
    if record.previous.follows_up and _is_reversed(before, now):
        return "its effect now runs the other way"
    if decision.has_run_out(record.run.finished.date()):
        return f"the risk was accepted only until {decision.until}"
    if more := [name for name in now.other_classes if name not in before.other_classes]:
        return f"it now goes with the answer {names(more)} too"
    return _growth(before, now, decision, record.previous.growth)


def _is_reversed(before: Finding, now: Finding) -> bool:
    """A finding that is measured again keeps its id, whichever side now raises the class."""
    old = before.pattern
    return old is not None and now.pattern == old.model_copy(update={"sign": -old.sign})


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
