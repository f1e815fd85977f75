"""What the model follows more than the earlier audit's model did.

Most images get the same answer from both, so a change is measured far more tightly than either.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from auditor.analyses.shortcuts.effects import raised_by
from auditor.analyses.shortcuts.findings import Describer, Found
from auditor.analyses.shortcuts.merge import Cause, merge, same_images
from auditor.analyses.shortcuts.power import smallest_detectable_growth
from auditor.analyses.shortcuts.presence import Split
from auditor.analyses.shortcuts.scan import Scan
from auditor.analyses.shortcuts.thresholds import FEWEST_UNITS
from auditor.arrays import Floats, Ints
from auditor.record.pairing import Growth
from auditor.stats.influence import Sample, Statistic, largest_of
from auditor.stats.intervals import renumber
from auditor.stats.paired import rise
from auditor.stats.within_classes import centre, squares

_FARTHEST = 1.5
"""In standard deviations. A thing on a third of the images lies just within it."""


@dataclass(frozen=True, eq=False)
class Since:
    describer: Describer
    earlier: Ints
    """The earlier model's answers, numbered as the search numbers its classes."""

    def growth(self, split: Split, classes: list[int]) -> Growth | None:
        """Of the largest effect that the shown side has on these classes."""
        outcomes = self.describer.outcomes
        measured, thin = list[tuple[Statistic, Statistic]](), list[tuple[Statistic, Statistic]]()
        for index in classes:
            for rows in (outcomes.labels == index, outcomes.labels != index):
                sides = split.shown & rows, split.absent & rows
                old, new = (
                    self._sample.effect(said == index, *sides, outcomes.labels)
                    for said in (self.earlier, outcomes.predictions)
                )
                if old and new:
                    fewest = min(len(np.unique(outcomes.units[side])) for side in sides)
                    (measured if fewest >= FEWEST_UNITS else thin).append((old, new))
        if not (measured or thin):
            return None
        before, after = map(largest_of, zip(*(measured or thin), strict=True))
        change = rise(before, after)
        return Growth(before=before.value, change=change, significant=(change.low or 0) > 0)

    def of(self, one: Found) -> Found:
        """With its growth. What the search of the change found stays significant."""
        finding, names = one.finding, self.describer.classes
        classes = [names.index(name) for name in (finding.class_, *finding.other_classes)]
        growth = self.growth(Split(*one.sides, 0.0), classes) if finding.comparisons else None
        if growth and finding.growth and finding.growth.significant:
            growth = growth.model_copy(update={"significant": True})
        return one.with_fields({"growth": growth})

    def search(
        self, found: list[Found], scan: Scan, table: Floats, alpha: float
    ) -> tuple[list[Found], float | None]:
        """Test every candidate on the change in the answers. `table` is room for that change.

        Return the findings with those that have grown, and the smallest growth that it could find.
        """
        describer, outcomes = self.describer, self.describer.outcomes
        for column, index in enumerate(outcomes.classes):
            table[:, column] = 1.0 * (outcomes.predictions == index) - (self.earlier == index)
        # Few answers change, so one far-out score among them would set the bar for all candidates.
        scores = centre(describer.candidates.scores, outcomes.labels)
        reach = _FARTHEST * np.sqrt(squares(scores) / len(scores))
        scan = scan.of(
            replace(describer.candidates, scores=scores.clip(-reach, reach, scores)), table
        )
        smallest = smallest_detectable_growth(outcomes, self.earlier, scan.critical(alpha))
        merged = merge(
            describer.candidates,
            outputs=table,
            outcomes=outcomes,
            scan=scan,
            alpha=alpha,
            least=describer.least,
            tolerance=describer.tolerance,
            names_of=lambda _: [],
            scores=scores,
        )
        found = list(found)
        for cause in (cause for cause in merged.causes if cause.p <= alpha):
            if (grown := self._grown(cause)) is None:
                continue
            same = (n for n, one in enumerate(found) if self._is_the_same(one, grown))
            if (place := next(same, None)) is None:
                found.append(grown)
            else:
                found[place] = found[place].with_fields({"growth": grown.finding.growth})
        return found, smallest if merged.complete else None

    def _grown(self, cause: Cause) -> Found | None:
        """Told for the class whose effect has grown most. None where all have only shrunk."""
        describer, best, most = self.describer, None, 0.0
        each = [np.array([c]) for c in cause.classes] if len(describer.classes) > 2 else []
        for classes in (cause.classes, *each):
            raised = raised_by(cause.split, classes, describer.outcomes, describer.least)
            side = cause.split.reversed() if raised.lacking else cause.split
            growth = self.growth(side, [raised.class_index])
            if growth and (growth.change.value or 0) > most:
                best, most = (classes, growth), growth.change.value or 0
        if best is None:
            return None
        one = describer.cause(replace(cause, classes=best[0]))
        update = {"growth": best[1].model_copy(update={"significant": True})}
        return one.with_fields(update)

    def _is_the_same(self, one: Found, grown: Found) -> bool:
        is_of_class = one.class_index == grown.class_index or len(self.describer.classes) == 2
        labels = self.describer.outcomes.labels
        return (
            is_of_class
            and bool(one.finding.comparisons)
            and same_images(one.split, grown.split, labels)
        )

    @cached_property
    def _sample(self) -> Sample:
        return Sample(renumber(self.describer.outcomes.units))
