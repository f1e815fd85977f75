"""Reading and appending a bundle's decisions."""

import datetime
from collections.abc import Sequence

from auditor.errors import InputError
from auditor.policy.judgement import Judgement
from auditor.policy.questions import questions
from auditor.policy.waivable import why_no_margin
from auditor.record.bundle import DECISIONS, Bundle
from auditor.record.decisions import (
    ENTRIES,
    Entry,
    FindingName,
    ReviewDecision,
    Withdrawal,
    not_withdrawn,
    read_entries,
)
from auditor.record.digests import digest_file
from auditor.record.schema import Record
from auditor.record.writing import replace_file
from auditor.signoff.permanent_files import refuse_private_text
from auditor.signoff.writing import sole_writer

LONGEST_NAME = 80


class DecisionError(InputError):
    """A decision that cannot be recorded. `key` is the part of it that is wrong."""

    def __init__(self, key: str, message: str) -> None:
        super().__init__(message)
        self.key = key


def now() -> datetime.datetime:
    """The time, with this computer's offset from UTC."""
    return datetime.datetime.now().astimezone().replace(microsecond=0)


def today() -> datetime.date:
    return now().astimezone(datetime.UTC).date()


def read_decisions(bundle: Bundle) -> list[ReviewDecision]:
    """Return those not withdrawn, oldest first. They count only under a trusted signature."""
    return not_withdrawn(read_entries(bundle.path / DECISIONS))


def refuse_if_signed(bundle: Bundle) -> None:
    if bundle.signed:
        raise InputError(
            f"{bundle.path} is signed, so its decisions cannot change. Add a signature with "
            "`auditor sign`, or run the audit again to make new decisions."
        )


def check_decision(record: Record, decision: Entry) -> None:
    """Raise DecisionError unless the decision or name is complete and fits this audit."""
    if not decision.reviewer.strip():
        raise DecisionError("reviewer", "Give the reviewer's name.")
    if isinstance(decision, FindingName):
        _check_id("finding", decision.finding, [finding.id for finding in record.findings])
        if len(decision.name) > LONGEST_NAME:
            raise DecisionError(
                "name", f"Keep the name to {LONGEST_NAME} characters. Put the rest in your reason."
            )
        return
    if decision.rule is None:
        _check_id("finding", decision.finding, [finding.id for finding in record.findings])
    else:
        _check_id("rule", decision.rule, [rule.id for rule in record.rules])
    if isinstance(decision, Withdrawal):
        return
    if decision.rule is not None and decision.decision == "legitimate":
        raise DecisionError(
            "decision",
            "A rule cannot be called legitimate. Waive it with `accepted` and an end date.",
        )
    if not decision.reason.strip():
        raise DecisionError("reason", "Give a reason. It is printed in the signed report.")
    if decision.decision == "accepted" and decision.until is None:
        raise DecisionError("until", "An accepted risk needs an end date, such as 2030-06-30.")
    if decision.decision != "accepted" and decision.until is not None:
        raise DecisionError(
            "until", "Only an accepted risk has an end date. Remove it, or decide `accepted`."
        )
    if problem := _margin_problem(record, decision):
        raise DecisionError("margin", problem)


def _margin_problem(record: Record, decision: ReviewDecision) -> str | None:
    if decision.margin is None:
        return None
    if decision.rule is None:
        return "Only the waiver of a rule has a margin, and this is a finding. Remove it."
    if decision.decision != "accepted":
        return "Only a waiver has a margin. Remove it, or decide `accepted`."
    if why := why_margin_is_refused(Judgement(record), decision.rule):
        return f"This rule's waiver cannot cover pull requests, because {why}. Remove the margin."
    if not 0 < decision.margin < 1:
        return "A margin is above 0 and below 1. For 3 points, write 0.03 or 3%."
    return None


def why_margin_is_refused(judgement: Judgement, rule: str) -> str | None:
    """Open findings can hide that a rule is not assessed, so it is also taken without them."""
    results = (*judgement.record.rules, *judgement.once_reviewed)
    return next((why for r in results if r.id == rule and (why := why_no_margin(r))), None)


def _check_id(kind: str, given: str | None, known: list[str]) -> None:
    if given not in known:
        fix = f"Its {kind}s are: {', '.join(known)}." if known else f"It has no {kind}s."
        raise DecisionError(kind, f"This audit has no {kind} {given!r}. {fix}")


def append_decisions(
    bundle: Bundle, entries: Sequence[Entry], seen: str | None = None
) -> list[Entry]:
    """Append all of the entries or, if one is wrong, none. `seen`: the file's digest as read.

    Return them, with those that this makes for their questions' parts.
    """
    for entry in entries:
        check_decision(bundle.record, entry)
        if isinstance(entry, FindingName):
            refuse_private_text(bundle, entry.name, f"The name for finding {entry.finding}")
        elif isinstance(entry, ReviewDecision):
            refuse_private_text(bundle, entry.reason, f"The reason on {entry.subject}")
    with sole_writer(bundle.path):
        refuse_if_signed(bundle)
        file = bundle.path / DECISIONS
        if seen not in (None, digest_file(file)):
            raise InputError(
                "Your decision was not saved, because another was saved at the same moment. "
                "Save yours again."
            )
        before = read_entries(file)
        added = _with_parts(bundle.record, not_withdrawn(before), entries)
        replace_file(file, ENTRIES.dump_json([*before, *added], indent=1) + b"\n")
    return added


def _with_parts(record: Record, own: list[ReviewDecision], entries: Sequence[Entry]) -> list[Entry]:
    """Each part gets an entry, so that rules, the gate and later audits know only of findings."""
    parts = {q.finding.id: q.parts for q in questions(record, [*Judgement(record).carried, *own])}
    given = {entry.finding for entry in entries if not isinstance(entry, FindingName)}
    added: list[Entry] = []
    for entry in entries:
        added.append(entry)
        if entry.finding and not isinstance(entry, FindingName):
            added += [
                entry.model_copy(update={"finding": part.id, "question": entry.finding})
                for part in parts.get(entry.finding, [])
                if part.id not in given
            ]
    return added
