"""An earlier record may quote values that today's spec does not declare. A new one copies none."""

from collections.abc import Collection
from typing import Any

from auditor.record.base import Estimate, rewritten
from auditor.record.decisions import FindingName, ReviewDecision
from auditor.record.digests import digest_bytes
from auditor.record.findings import Finding
from auditor.record.groups import Attribute
from auditor.record.previous import PreviousAudit
from auditor.record.stand_ins import STAND_IN, PrivateValues, column_quoted, reveal, stand_in
from auditor.spec.text import loose

_SEE_THERE = "Its wording quotes a value that this record may not hold. See the earlier audit."
_UNDECLARED = "The spec no longer declares it, so its groups are not copied from the earlier audit."


class Unquoter:
    def __init__(
        self, previous: PreviousAudit, quotable: Collection[str], annex: PrivateValues
    ) -> None:
        """`annex` is what the earlier audit's own stand-ins stand for, if that is still known."""
        self._previous, self._quotable = previous, set(map(loose, quotable))
        self._declared = {c: own for c, own in annex.items() if self._may_quote(c)}
        self.values = {c: dict(own) for c, own in annex.items() if not self._may_quote(c)}
        """What the stand-ins in the result stand for."""
        known = [*previous.findings, *(d.finding for d in previous.decisions if d.finding)]
        # An id is a digest of the name, so it would confirm a guess.
        self._ids = {f.id: new.id for f in known if (new := self._finding(f)).id != f.id}

    def previous(self, expected: dict[str, list[str]]) -> PreviousAudit:
        """What is still `expected` is in the spec, as the user typed it."""
        before = {
            name: [w if w in expected.get(name, ()) else self._name(w) for w in words]
            for name, words in self._previous.expected.items()
        }
        result: PreviousAudit = rewritten(self._previous, self._part)
        return result.model_copy(update={"expected": before})

    def _may_quote(self, column: str) -> bool:
        return loose(column) in self._quotable

    def _part(self, part: Any) -> Any:
        match part:
            case Finding():
                links = [link for link in part.goes_with if self._may_quote(link.attribute)]
                update = {"part_of": self._id(part.part_of), "goes_with": links}
                return rewritten(self._finding(part).model_copy(update=update), self._revealed)
            case ReviewDecision():
                part = part.model_copy(update={"question": self._id(part.question)})
                return self._typed(part, "reason", part.reason, _SEE_THERE)
            case FindingName():
                return self._typed(part, "name", part.name, "")
            case Attribute() if not all(map(self._may_quote, part.crosses or [part.name])):
                return _without_groups(part)
        return part

    def _revealed(self, part: Any) -> Any:
        return reveal(part, self._declared) if isinstance(part, str) else part

    def _typed(self, entry: ReviewDecision | FindingName, key: str, text: str, instead: str) -> Any:
        kept = instead if column_quoted(text, self.values) else text
        return entry.model_copy(update={"finding": self._id(entry.finding), key: kept})

    def _id(self, old: str | None) -> str | None:
        return self._ids.get(old or "", old)

    def _finding(self, finding: Finding) -> Finding:
        pattern = finding.pattern
        if pattern and pattern.source == "metadata":
            pattern = pattern.model_copy(update={"key": self._name(pattern.key, negated=False)})
        concept = self._name(finding.concept, negated=finding.lacking)
        words = [concept if w == finding.concept else self._name(w) for w in finding.words]
        if (pattern, concept, words) == (finding.pattern, finding.concept, finding.words):
            return finding
        # As the search makes it, since the oldest records know a finding by its id alone.
        identity = concept if concept != finding.concept else repr((pattern, words))
        id_ = digest_bytes(f"{finding.class_}\0{identity}".encode())[:8]
        update = {"id": f"F-{id_}{finding.id[10:]}", "concept": concept, "words": words}
        if finding.absence_of:
            update["absence_of"] = self._name(finding.absence_of, negated=False)
        return finding.model_copy(
            update=update | {"pattern": pattern, "sentence": _SEE_THERE, "collect": None}
        )

    def _name(self, name: str, *, negated: bool = True) -> str:
        """`COLUMN = VALUE` or, if it may be `negated`, `no COLUMN = VALUE`. A word stays."""
        start, _, value = name.partition(" = ")
        column = start.removeprefix("no ") if negated else start
        if not value or STAND_IN.search(value) or any(map(self._may_quote, (start, column))):
            return name
        own = self.values.setdefault(column, {})
        given = next((given for given, text in own.items() if text == value), None)
        given = given or stand_in(f"{self._previous.record_digest} {column} {len(own)}")
        own[given] = value
        return f"{start} = {given}"


def _without_groups(attribute: Attribute) -> Attribute:
    """Any reason or note may name a group."""
    figures = {k: Estimate.undefined(_UNDECLARED) for k, v in attribute if isinstance(v, Estimate)}
    parts = {key: type(value)() for key, value in attribute if isinstance(value, list | dict)}
    kept = {"crosses": attribute.crosses, "not_assessed": _UNDECLARED}
    return attribute.model_copy(update={**figures, **parts, **kept})
