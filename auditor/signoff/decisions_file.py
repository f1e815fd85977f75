"""The YAML file of `auditor review --decisions`."""

import datetime
from pathlib import Path

from pydantic import Field

from auditor.record.bundle import Bundle
from auditor.record.decisions import Choice, ReviewDecision
from auditor.signoff.decisions import DecisionError, check_decision, now
from auditor.spec.base import Section
from auditor.spec.yaml_reader import Reading
from auditor.spec.yaml_tree import read_tree


class _Entry(Section):
    finding: str | None = None
    rule: str | None = None
    decision: Choice
    reason: str
    until: datetime.date | None = None


class _DecisionsFile(Section):
    reviewer: str = Field(min_length=1)
    decisions: list[_Entry]


def read_decisions_file(file: Path, bundle: Bundle) -> list[ReviewDecision]:
    """Return the file's decisions, or raise InputError with every problem and its line."""
    tree, repeats = read_tree(file)
    reading = Reading(tree, _DecisionsFile, repeats)
    content = reading.result()
    time = now().astimezone(datetime.UTC)
    decisions: dict[str, ReviewDecision] = {}
    for position, entry in enumerate(content.decisions):
        place = ("decisions", position)
        if (entry.finding is None) == (entry.rule is None):
            reading.complain(place, "needs either `finding` or `rule`, and not both.")
            continue
        fields = entry.model_dump() | {"reason": entry.reason.strip()}
        decision = ReviewDecision(**fields, reviewer=content.reviewer.strip(), time=time)
        if decision.subject in decisions:
            reading.complain(place, f"decides {decision.subject} a second time. Keep one.")
        decisions[decision.subject] = decision
        try:
            check_decision(bundle.record, decision)
        except DecisionError as error:
            keys = ("reviewer",) if error.key == "reviewer" else (*place, error.key)
            reading.complain(keys, str(error))
    reading.result()
    return list(decisions.values())
