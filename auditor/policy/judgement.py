"""Where a record's rules stand. A command makes one `Judgement`, and hands it on."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

from auditor.policy.carry_over import inherited
from auditor.policy.evaluate import evaluate, recounted
from auditor.policy.scope import rules_for
from auditor.record.decisions import ReviewDecision
from auditor.record.recounts import Recount
from auditor.record.rules import RuleResult
from auditor.record.schema import Record
from auditor.record.tasks import problems_of


@dataclass(frozen=True, eq=False)
class Judgement:
    record: Record
    _results: dict[object, list[RuleResult]] = field(default_factory=dict, repr=False)

    def rules(self, decisions: Sequence[ReviewDecision] = ()) -> list[RuleResult]:
        """As `evaluate` gives them. It runs once for each set of decisions on findings."""
        key = frozenset({d.finding: d.decision for d in decisions if d.finding}.items())
        if key not in self._results:
            self._results[key] = evaluate(self.record, decisions)
        return list(self._results[key])

    @cached_property
    def carried(self) -> list[ReviewDecision]:
        """The earlier audit's decisions that still hold. They go first, so that new ones win."""
        return [earlier.decision for earlier in inherited(self.record)]

    @cached_property
    def once_reviewed(self) -> list[RuleResult]:
        """The rules as they would stand with every finding decided: what no review can settle."""
        if not self.record.findings:
            return self.rules()
        return evaluate(self.record.model_copy(update={"findings": []}))

    @cached_property
    def recounts(self) -> list[tuple[Recount, list[RuleResult]]]:
        return [(recount, recounted(self.record, recount)) for recount in self.record.recounts]

    @cached_property
    def problems(self) -> dict[str, "Judgement"]:
        """By name: each problem as a record of its own, with the rules as they stand for it."""
        each = {}
        for problem in problems_of(self.record):
            own = problem.measurements
            if own is not self.record:
                rules = rules_for(problem, self.record)
                own = own.model_copy(
                    update={"policy": own.policy.model_copy(update={"rules": rules})}
                )
                own = own.model_copy(update={"rules": evaluate(own)})
            each[problem.name] = self if own is self.record else Judgement(own)
        return each
