"""Which of an earlier audit's decisions still hold. Whether they may count is the gate's job."""

from typing import Final

from auditor.policy.steps import ASK
from auditor.record.base import Estimate
from auditor.record.decisions import ReviewDecision
from auditor.record.findings import Finding
from auditor.record.phrases import names, quoted
from auditor.record.previous import PreviousAudit, PreviousDecision
from auditor.record.schema import Measurements, Record
from auditor.record.tasks import problems_of

GROWTH: Final = 15
"""In points, for a legitimate feature. Retraining a sound model moves an effect about this far."""
_STRICT = 5
"""In points. An accepted risk is a harm that was weighed at one size, so it may grow no further."""
_WIDENING = 5
"""In points. An interval widens as a rate nears one half, but fewer images must not hide growth."""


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
        why, step = "The search for shortcuts did not run.", "run the `shortcuts` analysis."
    elif finding.class_ not in classes:
        why = f"The model has no class {quoted(finding.class_)}."
        step = "give the class its earlier name."
    elif finding.pattern and finding.pattern.source == "metadata":
        why = "Its column is missing or ignored, or too few images have its value."
        step = "restore the column with its earlier values, and keep it out of `data.ignore`."
    else:
        why = "Too few of these images show it, or the means of recognising it has changed."
        step = "use images with and without it, and keep the earlier image-text model and words."
    update: dict[str, object] = {
        "lost": True,
        "status": "inconclusive",
        "expected": False,
        "effect": Estimate.undefined("It could not be measured again."),
        "at_same_size": None,
        "comparisons": [],
        **{key: [] for key in ("shares", "rates", "goes_with")},
        **dict.fromkeys(("p", "excess", "amplification", "skew", "advice", "part_of", "growth")),
        "sentence": f"An earlier audit had a finding on {quoted(finding.concept)} and "
        f"{quoted(finding.class_)}. This audit could not measure it again. {why}",
        "collect": f"{ASK} {step} If that cannot be done, a reviewer must decide on it again.",
    }
    return finding.model_copy(update=update)


def inherited(record: Record, *, pull_request: bool = False) -> list[PreviousDecision]:
    """Earlier decisions on findings that are here again and have not grown.

    A waiver of a rule was given for other weights, and is not among them. See pull_request.py.
    """
    holding = {id_ for rule in record.rules for id_ in rule.findings}
    findings = {f.id: f for f in record.findings if f.status != "cleared" or f.id in holding}
    return [
        earlier
        for earlier in (record.previous.decisions if record.previous else [])
        if (finding := findings.get(earlier.decision.finding or ""))
        and not lapse(record, earlier, finding, pull_request=pull_request)
    ]


def lapse(
    record: Record, earlier: PreviousDecision, now: Finding, *, pull_request: bool = False
) -> str | None:
    """Why an earlier decision on this finding no longer holds. A pull request is forgiven a change
    that is within noise, and the reviewer is asked about it at the next signing."""
    decision, before = earlier.decision, earlier.finding
    if decision.decision == "bias" and record.previous and record.previous.follows_up:
        return None
    if record.previous is None or before is None or not same_system(record):
        return "it was made for a system with another name or purpose"
    if decision.decision == "bias":
        return None
    if not (before.recognisable and now.recognisable):
        return "with no name and no stored pattern, this may be another finding"
    hidden = _hidden(record, now)
    may_forgive = pull_request and decision.decision == "legitimate"
    is_noise = may_forgive and not hidden and _is_noise(record.previous, before, now)
    if record.previous.follows_up and _is_reversed(before, now) and not is_noise:
        return "its effect now runs the other way"
    if decision.has_run_out(record.run.finished.date()):
        return f"the risk was accepted only until {decision.until}"
    if more := [name for name in now.other_classes if name not in before.other_classes]:
        return f"it is now linked to the answer {names(more)} too"
    return None if is_noise else _growth(before, now, decision, record.previous.growth, hidden)


def _is_noise(previous: PreviousAudit, seen: Finding, now: Finding) -> bool:
    """Growth between the decision and the last signing counts, or small steps would add up."""
    grown = 0.0
    for signed in (finding for finding in previous.findings if finding.id == seen.id):
        start = 0 if _is_reversed(seen, signed) else seen.effect.value or 0
        grown = max((signed.effect.value or 0) - start, 0)
    return now.is_within_noise(previous.growth / 100 - grown)


def _is_reversed(before: Finding, now: Finding) -> bool:
    """A finding that is measured again keeps its id, whichever side now raises the class."""
    old = before.pattern
    return old is not None and now.pattern == old.model_copy(update={"sign": -old.sign})


def _hidden(record: Record, finding: Finding) -> float:
    """The most of a finding's effect that the earlier audit's removed images could hide."""
    sides = [n for each in finding.comparisons for n in (each.n_with, each.n_without) if n]
    for own in (problem.measurements for problem in problems_of(record)):
        if sides and own.pairing and finding.class_ in own.model.classes:
            return own.pairing.removed / min(sides)
    return 0


def _growth(
    before: Finding, now: Finding, decision: ReviewDecision, growth: int, hidden: float
) -> str | None:
    most = growth if decision.decision == "legitimate" else _STRICT
    strict = most == _STRICT
    # Retraining alone moves a sound feature in and out of significance.
    if strict and now.status == "confirmed" and before.status != "confirmed":
        return "it is now unlikely to be chance"
    seen, top = before.effect.value, most if strict else most + _WIDENING
    compared = [("its effect", seen, now.effect.value, most)]
    # An interval can widen for reasons of its own. In pairs, the change itself is bounded.
    paired = now.growth
    if (
        seen is None
        or paired is None
        or paired.before - seen + (paired.change.high or 0) > top / 100
    ):
        compared.append(("the top of its interval", before.effect.high, now.effect.high, top))
    if hidden and now.effect.value is not None:
        at_worst = "with the worst that the removed images could hide, its effect"
        compared.append((at_worst, seen, min(now.effect.value + hidden, 1), most))
    for what, old, new, limit in compared:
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
