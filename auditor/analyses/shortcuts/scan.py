"""One test of every concept against every class, with one bound on any false alarm."""

from dataclasses import dataclass

import numpy as np

from auditor.analyses.shortcuts.concepts import Concepts
from auditor.arrays import Bools, Floats
from auditor.stats.association import Association, Null
from auditor.tasks.outcomes import Outcomes

_FEWEST_IMAGES = 4
_MOSTLY_SINGLE = 0.8


@dataclass(frozen=True)
class _Block:
    columns: Bools
    rows: Bools
    share: float
    """Of alpha. The shares sum to 1, so the blocks together keep the bound."""
    null: Null


class Scan:
    def __init__(
        self,
        *,
        concepts: Concepts,
        outputs: Floats,
        outcomes: Outcomes,
        captioned: Bools,
        seed: int,
        restated: Bools | None = None,
    ) -> None:
        """`outputs` are normal scores, a column for each of `outcomes.classes`.

        Exemplars were captioned because of their outputs, so a word that only their captions
        suggested is tested on the other images. `restated`, as concepts by classes, marks words
        that only restate the class and are not held against it.
        """
        self._outcomes, self._restated = outcomes, restated
        suggested = np.array([item.sources == ("captions",) for item in concepts.items])
        everything = np.ones(len(outputs), dtype=bool)
        firsts = np.unique(outcomes.units, return_index=True)[1]
        # Flipping units' signs is weak for a rare concept, so a few copies are left out instead.
        if len(firsts) >= _MOSTLY_SINGLE * len(outputs):
            everything = np.isin(np.arange(len(outputs)), firsts)
        plan = [
            (~suggested & ~concepts.from_pixels, everything, 0.6),
            (concepts.from_pixels, everything, 0.2),
            (suggested, everything & ~captioned, 0.2),
        ]
        self._blocks = [
            _Block(
                columns,
                rows,
                share,
                self._associate(concepts.scores, outputs, columns, rows, 0).null(seed=seed),
            )
            for columns, rows, share in plan
            if columns.any() and rows.sum() >= _FEWEST_IMAGES
        ]

    def test(self, *, scores: Floats, outputs: Floats, spent: int = 0) -> tuple[Floats, Floats]:
        """Return z and the adjusted p, each as concepts by classes."""
        shape = (scores.shape[1], outputs.shape[1])
        z, p = np.zeros(shape), np.ones(shape)
        for block in self._blocks:
            found = self._associate(scores, outputs, block.columns, block.rows, spent).statistics()
            z[block.columns] = found
            p[block.columns] = np.minimum(1, block.null.p(found) / block.share)
        if self._restated is not None:
            z[self._restated], p[self._restated] = 0, 1
        return z, p

    def restates(self, column: int, class_index: int) -> bool:
        position = self._outcomes.classes.searchsorted(class_index)
        return self._restated is not None and bool(self._restated[column, position])

    def critical(self, alpha: float) -> float:
        """The z that a concept needs, in the block that asks the most."""
        return max((b.null.critical(alpha * b.share) for b in self._blocks), default=np.inf)

    @property
    def permutations(self) -> int:
        """0 when the audit is so large that Bonferroni's bound is used."""
        return min(
            (0 if b.null.maxima is None else len(b.null.maxima) for b in self._blocks), default=0
        )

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
