"""The YAML file of `auditor review --decisions`."""

import datetime
from pathlib import Path

from pydantic import Field

from auditor.record.bundle import Bundle
from auditor.record.decisions import Choice, FindingName, ReviewDecision
from auditor.signoff.decisions import DecisionError, check_decision, now
from auditor.signoff.text import tidy
from auditor.spec.base import Section
from auditor.spec.yaml_reader import Reading
from auditor.spec.yaml_tree import read_tree


class _Entry(Section):
    finding: str | None = None
    rule: str | None = None
    name: str | None = None
    decision: Choice | None = None
    reason: str | None = None
    until: datetime.date | None = None
    margin: float | None = None


class _DecisionsFile(Section):
    reviewer: str = Field(min_length=1)
    decisions: list[_Entry]


def read_decisions_file(file: Path, bundle: Bundle) -> list[FindingName | ReviewDecision]:
    """Return the file's names and decisions, or raise InputError with each problem and its line."""
    tree, repeats = read_tree(file)
    reading = Reading(tree, _DecisionsFile, repeats)
    content = reading.result()
    reviewer, time = content.reviewer.strip(), now().astimezone(datetime.UTC)
    entries: dict[str, FindingName | ReviewDecision] = {}
    for position, entry in enumerate(content.decisions):
        place = ("decisions", position)
        if problem := _problem(entry):
            reading.complain(place, problem)
            continue
        for act, made in _acts(entry, reviewer, time).items():
            if act in entries:
                reading.complain(place, f"{act} a second time. Keep one.")
            entries[act] = made
            try:
                check_decision(bundle.record, made)
            except DecisionError as error:
                keys = ("reviewer",) if error.key == "reviewer" else (*place, error.key)
                reading.complain(keys, str(error))
    reading.result()
    return list(entries.values())


def _problem(entry: _Entry) -> str | None:
    if (entry.finding is None) == (entry.rule is None):
        return "needs either `finding` or `rule`, and not both."
    if entry.name is not None and entry.finding is None:
        return "names a rule. Only a finding can have a `name`."
    decides = entry.reason or entry.until or entry.margin is not None
    if entry.decision is None and (entry.name is None or decides):
        return "needs a `decision`: bias, legitimate or accepted. Only a `name` can stand alone."
    return None


def _acts(
    entry: _Entry, reviewer: str, time: datetime.datetime
) -> dict[str, FindingName | ReviewDecision]:
    acts: dict[str, FindingName | ReviewDecision] = {}
    if entry.name is not None and entry.finding is not None:
        acts[f"names finding {entry.finding}"] = FindingName(
            finding=entry.finding, name=tidy(entry.name), reviewer=reviewer, time=time
        )
    if entry.decision is not None:
        fields = entry.model_dump(exclude={"name"}) | {"reason": (entry.reason or "").strip()}
        decision = ReviewDecision(**fields, reviewer=reviewer, time=time)
        acts[f"decides {decision.subject}"] = decision
    return acts
