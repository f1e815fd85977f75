"""A problem's groups: those of the labelled attributes, and the probes' model-labelled ones."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from auditor.analyses.groups.cover import digest_ranks
from auditor.analyses.groups.grouping import Grouping, labelled_groupings
from auditor.analyses.groups.measures import measure_attributes
from auditor.analyses.groups.probes import example_scores, why_not_told_apart
from auditor.analyses.inputs import Inputs
from auditor.analyses.performance.answered import Answered
from auditor.analyses.shared.appearance import Appearance
from auditor.arrays import Floats
from auditor.record.groups import Attribute
from auditor.spec.schema import Spec
from auditor.tasks.interface import Problem


@dataclass(eq=False)
class Groupings:
    problem: Problem
    spec: Spec
    inputs: Inputs
    appearance: Appearance
    with_near_copies: "Groupings | None"
    """Where the problem is without them."""

    @cached_property
    def every(self) -> list[Grouping]:
        return [*labelled_groupings(self.problem.data), *map(self._sort, self.spec.probes)]

    def measure(self, cases: Answered) -> list[Attribute]:
        settings = self.spec.groups
        if any(rule.check == "four_fifths" for rule in self.spec.policy.rules):
            settings = settings.model_copy(update={"four_fifths": True})
        covered = []
        # What the first count withholds, a recount must not give back.
        if first := self.with_near_copies:
            counted = first.measure(replace(Answered.of(first.problem), log_probabilities=None))
            covered = [(a.name, c.class_, c.group) for a in counted for c in a.cells if c.covers]
        order = digest_ranks(self.problem.cases.digests)
        named = self.spec.policy.measured_by_group
        return measure_attributes(
            cases, self.every, settings, order=order, covered=covered, in_full=named
        )

    def _sort(self, probe: str) -> Grouping:
        groups = list(self.spec.probes[probe])
        scores = self._scores(probe)
        values: list[str | None] = [None] * len(self.problem.cases)
        reason: str | None = "The groups' example pictures look too much alike to tell apart."
        if scores is not None:
            values = [groups[position] for position in scores.argmax(axis=1)]
            reason = why_not_told_apart(
                scores=scores,
                labels=self.problem.answers.labels,
                groups=groups,
                classes=self.problem.classes,
            )
        return Grouping(
            probe,
            values,
            model_labelled=True,
            checked=self.problem.by_case(self.inputs.checked_labels.get(probe, {})),
            not_assessed=reason,
            groups=groups,
        )

    def _scores(self, probe: str) -> Floats | None:
        given, files = self.spec.probes[probe], self.inputs.probe_examples
        if all((probe, group) in files for group in given):
            examples = [
                self.appearance.instruments.scorer.embed_images(files[probe, group])
                for group in given
            ]
            return example_scores(embeddings=self.appearance.embeddings, examples=examples)
        directions = [
            self.appearance.reader.sentences([text])[0]
            if isinstance(text, str)
            else self.appearance.reader.examples(files[probe, group])
            for group, text in given.items()
        ]
        return np.asarray(self.appearance.embeddings @ np.stack(directions).T)
