"""Test: every candidate against every class, with one bound on any false alarm."""

from dataclasses import dataclass

import numpy as np

from auditor.analyses.shortcuts.candidates import Candidates
from auditor.analyses.shortcuts.thresholds import FEWEST_EXCEPTIONS, FEWEST_UNITS
from auditor.arrays import Bools, Floats
from auditor.record.findings import Source
from auditor.stats.association import Association, Null
from auditor.tasks.outcomes import Outcomes


@dataclass(frozen=True)
class _Block:
    columns: Bools
    rows: Bools
    null: Null


class Scan:
    def __init__(
        self,
        *,
        candidates: Candidates,
        outputs: Floats,
        outcomes: Outcomes,
        captioned: Bools,
        seed: int,
        restated: Bools | None = None,
        alpha: float = 0.05,
    ) -> None:
        """`outputs` are normal scores, a column for each of `outcomes.classes`.

        Exemplars were captioned because of their outputs, so a word that only their captions
        suggested is tested on the other images. `restated`, as candidates by classes, marks words
        that only restate the class and are not held against it.
        """
        self._outcomes, self._restated = outcomes, restated
        rows = np.ones(len(outputs), dtype=bool)
        firsts = np.unique(outcomes.units, return_index=True)[1]
        # Flipping units' signs is weak for a rare concept, so a few copies are left out instead.
        if len(firsts) >= (1 - 2 * FEWEST_EXCEPTIONS) * len(outputs):
            rows = np.isin(np.arange(len(outputs)), firsts)
        self._blocks: dict[Source, _Block] = {}
        sources = dict.fromkeys(item.source for item in candidates.items)
        for source in sources:
            columns, tested = candidates.of(source), rows & ~(captioned & (source == "captions"))
            if tested.sum() >= FEWEST_UNITS:
                null = self._associate(candidates.scores, outputs, columns, tested, 0).null(
                    seed=seed, alpha=alpha / len(sources)
                )
                self._blocks[source] = _Block(columns, tested, null)

    def test(self, *, scores: Floats, outputs: Floats, spent: int = 0) -> tuple[Floats, Floats]:
        """Return z and the adjusted p, each as candidates by classes.

        Each kind of candidate has an equal share of the bound, so that a few patterns or columns
        are not swamped by a thousand words.
        """
        shape = (scores.shape[1], outputs.shape[1])
        z, p = np.zeros(shape), np.ones(shape)
        for block in self._blocks.values():
            found = self._associate(scores, outputs, block.columns, block.rows, spent).statistics()
            z[block.columns] = found
            p[block.columns] = np.minimum(1, block.null.p(found) * len(self._blocks))
        if self._restated is not None:
            z[self._restated], p[self._restated] = 0, 1
        return z, p

    def critical(self, alpha: float) -> dict[Source, float]:
        """The z that each kind needs, as though it were tested on every unit."""
        units = self._outcomes.units
        return {
            source: block.null.critical(alpha / len(self._blocks))
            * np.sqrt(self._outcomes.unit_count / len(np.unique(units[block.rows])))
            for source, block in self._blocks.items()
        }

    @property
    def permutations(self) -> int:
        """0 when the audit is so large that Bonferroni's bound is used."""
        maxima = [block.null.maxima for block in self._blocks.values()]
        return min((0 if drawn is None else len(drawn) for drawn in maxima), default=0)

    def _associate(
        self, scores: Floats, outputs: Floats, columns: Bools, rows: Bools, spent: int
    ) -> Association:
        return Association(
            scores=scores,
            outputs=outputs,
            classes=self._outcomes.classes,
            labels=self._outcomes.labels,
            units=self._outcomes.units,
            rows=rows,
            columns=columns,
            spent=spent,
        )
