"""Which findings a reviewer decides together. A rule still needs a decision on each of them."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from auditor.record.decisions import ReviewDecision
from auditor.record.findings import Finding
from auditor.record.schema import Measurements


class Question(NamedTuple):
    finding: Finding
    parts: list[Finding]
    """Shown with it, and covered by a decision on it."""


def questions(
    measurements: Measurements,
    decisions: Sequence[ReviewDecision] = (),
    among: Collection[str] | None = None,
) -> list[Question]:
    """Every finding once, in the record's order, which is that of `Finding.rank`.

    `decisions` are those carried over, then this audit's. With `among`, only the findings with
    those ids are kept, and the first that is left of each question stands for it.
    """
    findings, previous = measurements.findings, measurements.previous
    earlier = [made.decision for made in previous.decisions] if previous else []
    last = {made.finding: made for made in (*earlier, *decisions)}
    decided = {made.finding for made in decisions}
    parts: dict[str, list[Finding]] = {f.id: [] for f in findings if f.is_open and not f.part_of}
    leading = []
    for finding in findings:
        whole, made = finding.part_of or "", last.get(finding.id)
        was_decided_alone = made is not None and made.question != whole
        # Whoever decided the question did not see this part, or has taken its decision back.
        was_left_out = whole in decided and finding.id not in decided
        if whole in parts and finding.is_open and not (was_decided_alone or was_left_out):
            parts[whole].append(finding)
        else:
            leading.append(finding)
    gathered = (
        [f for f in (first, *parts.get(first.id, ())) if among is None or f.id in among]
        for first in leading
    )
    return [Question(kept[0], kept[1:]) for kept in gathered if kept]


def open_questions(
    measurements: Measurements, decisions: Sequence[ReviewDecision] = ()
) -> list[Question]:
    """Those that are neither cleared nor expected, whether or not they are decided."""
    return [each for each in questions(measurements, decisions) if each.finding.is_open]
