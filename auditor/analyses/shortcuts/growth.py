"""What the model follows more than the earlier audit's model did.

Most images get the same answer from both, so a change is measured far more tightly than either.
"""

from collections.abc import Callable, Iterator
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
from auditor.arrays import Bools, Floats, Ints
from auditor.pairing.cases import renumbered
from auditor.pairing.pairs import Pairs
from auditor.policy.pull_request import POWER_SHARE
from auditor.record.pairing import Growth
from auditor.stats.influence import Sample, Statistic, largest_of
from auditor.stats.intervals import renumber
from auditor.stats.paired import rise
from auditor.stats.smoothing import smoothed
from auditor.stats.within_classes import centre, squares
from auditor.tasks.scores import are_graded

_FARTHEST = 1.5
"""In standard deviations. A thing on a third of the images lies just within it."""


@dataclass(frozen=True, eq=False)
class Since:
    describer: Describer
    earlier: Ints
    """The earlier model's answers, numbered as the search numbers its classes."""
    smoothed: Floats | None
    """The change in smoothed answers, as images by the same classes."""

    @classmethod
    def paired(cls, describer: Describer, pairs: Pairs) -> "Since":
        names, now = (pairs.now.classes, describer.classes), describer.outcomes.predictions
        earlier, every = renumbered(pairs.earlier_answers(), *names), np.arange(len(names[1]))
        sides = [side.answers.renumbered(*names) for side in pairs.sides]
        ranks = [
            one.ranks for one in sides if one.ranks is not None and are_graded(1.0 * one.ranks)
        ]
        if len(ranks) < len(sides):
            return cls(describer, earlier, None)
        old, new = (
            smoothed(side.said[:, None] == every, own, pairs.labels)
            for side, own in zip(sides, ranks, strict=True)
        )
        # An added image has no earlier score, so its answer counts as it is.
        change = 1.0 * (now[:, None] == every) - (earlier[:, None] == every)
        change[pairs.rows] = new - old
        return cls(describer, earlier, change)

    def growth(self, split: Split, classes: list[int]) -> Growth | None:
        """Of the largest effect that the shown side has on these classes."""
        outcomes = self.describer.outcomes
        measured, thin = list[tuple[Statistic, Statistic]](), list[tuple[Statistic, Statistic]]()
        for index, sides, fewest in self._comparisons(split, classes):
            old, new = (
                self._sample.effect(said == index, *sides, outcomes.labels)
                for said in (self.earlier, outcomes.predictions)
            )
            if old and new:
                (measured if fewest >= FEWEST_UNITS else thin).append((old, new))
        if not (measured or thin):
            return None
        before, after = map(largest_of, zip(*(measured or thin), strict=True))
        change = rise(before, after)
        return Growth(
            before=before.value,
            change=change,
            significant=(change.low or 0) > 0,
            smoothed=self._smoothed_growth(split, classes),
        )

    def _smoothed_growth(self, split: Split, classes: list[int]) -> float | None:
        """Comparisons that are too thin for a figure count too, since a shortcut shows in a class's
        few exceptions. They count for what is beyond two standard errors."""
        if self.smoothed is None:
            return None
        changes = []
        for index, sides, fewest in self._comparisons(split, classes):
            own = self.smoothed[:, index]
            if change := self._sample.effect(own, *sides, self.describer.outcomes.labels):
                error = own[sides[0] | sides[1]].std() / np.sqrt(fewest) * (fewest < FEWEST_UNITS)
                changes.append(change.value - 2 * float(error))
        return max(changes, default=None)

    def _comparisons(
        self, split: Split, classes: list[int]
    ) -> Iterator[tuple[int, tuple[Bools, Bools], int]]:
        """Among each class's own images and among the others, with the smaller side's units."""
        outcomes = self.describer.outcomes
        for index in classes:
            for rows in (outcomes.labels == index, outcomes.labels != index):
                sides = split.shown & rows, split.absent & rows
                yield index, sides, min(len(np.unique(outcomes.units[side])) for side in sides)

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
        outcomes, sought = self.describer.outcomes, POWER_SHARE * self.describer.tolerance
        for column, index in enumerate(outcomes.classes):
            table[:, column] = 1.0 * (outcomes.predictions == index) - (self.earlier == index)
        causes, smallest = self._search(scan, table, alpha, lambda _: True)
        if self.smoothed is not None and smallest is not None and smallest > sought:
            # Any retraining shifts the scores along something, so only a sizeable shift counts.
            table[:] = self.smoothed[:, outcomes.classes]
            more, finer = self._search(
                scan, table, alpha, lambda cause: self._largest_shift(cause) > sought / 2
            )
            causes, smallest = causes + more, finer and min(finer, smallest)
        found = list(found)
        for cause in causes:
            if (grown := self._grown(cause)) is None:
                continue
            same = (n for n, one in enumerate(found) if self._is_the_same(one, grown))
            if (place := next(same, None)) is None:
                found.append(grown)
            else:
                found[place] = found[place].with_fields({"growth": grown.finding.growth})
        return found, smallest

    def _search(
        self, scan: Scan, changes: Floats, alpha: float, is_wanted: Callable[[Cause], bool]
    ) -> tuple[list[Cause], float | None]:
        describer, outcomes = self.describer, self.describer.outcomes
        # Few answers change, so one far-out score among them would set the bar for all candidates.
        scores = centre(describer.candidates.scores, outcomes.labels)
        reach = _FARTHEST * np.sqrt(squares(scores) / len(scores))
        scan = scan.of(
            replace(describer.candidates, scores=scores.clip(-reach, reach, scores)), changes
        )
        smallest = smallest_detectable_growth(outcomes, changes, scan.critical(alpha))
        merged = merge(
            describer.candidates,
            outputs=changes,
            outcomes=outcomes,
            scan=scan,
            alpha=alpha,
            least=describer.least,
            tolerance=describer.tolerance,
            names_of=lambda _: [],
            scores=scores,
            is_wanted=is_wanted,
        )
        causes = [cause for cause in merged.causes if cause.p <= alpha]
        return causes, smallest if merged.complete else None

    def _largest_shift(self, cause: Cause) -> float:
        sides = cause.split, cause.split.reversed()
        return max(self._smoothed_growth(side, cause.classes.tolist()) or 0 for side in sides)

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
