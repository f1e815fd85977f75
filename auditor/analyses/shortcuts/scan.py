"""Test: every candidate against every class, with one bound on any false alarm."""

from itertools import product
from typing import Any, NamedTuple

import numpy as np

from auditor.analyses.shortcuts.candidates import Candidates
from auditor.analyses.shortcuts.thresholds import FEWEST_UNITS, MANY_REPEATS
from auditor.arrays import Bools, Floats
from auditor.record.findings import Source
from auditor.stats.association import Association, Null
from auditor.stats.within_classes import regress_out
from auditor.tasks.outcomes import Outcomes


class _Part(NamedTuple):
    columns: Bools
    rows: Bools
    pooled: bool


class _Block(NamedTuple):
    source: Source
    part: _Part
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
        given = {"captioned": captioned, "seed": seed, "alpha": alpha}
        self._given: dict[str, Any] = given | {"outcomes": outcomes, "restated": restated}
        # Where many images share units, flips see more of what varies inside a unit.
        repeats = 1 - outcomes.unit_count / len(outputs)
        ways = (True, False) if repeats > MANY_REPEATS else (True,)
        self._blocks: list[_Block] = []
        plain = rest = candidates.scores, outputs
        self._noise, sizes = None, candidates.sizes
        if size := candidates.size:
            self._noise, ways = size.noise(outcomes.predictions == 0), (True, False)
            scores, left = (regress_out(table, size.basis, outcomes.labels) for table in plain)
            rest = scores, left
        sources = dict.fromkeys(item.source for item in candidates.items)
        kinds = [(source, candidates.of(source) & ~sizes, rest) for source in sources]
        kinds = [kind for kind in (*kinds, ("metadata", sizes, plain)) if kind[1].any()]
        for (source, columns, tables), pooled in product(kinds, ways):
            rows = ~(captioned & (source == "captions"))
            if rows.sum() >= FEWEST_UNITS:
                part = _Part(columns, rows, pooled)
                null = self._associate(*tables, part).null(
                    seed=seed, alpha=alpha / len(kinds) / len(ways)
                )
                # A sum of a few failures is far from normal. Flips still hold under Bonferroni.
                if not (outcomes.is_one_sided and pooled and null.maxima is None):
                    self._blocks.append(_Block(source, part, null))

    def of(self, candidates: Candidates, outputs: Floats) -> "Scan":
        """The same test, of other scores and outputs."""
        return Scan(candidates=candidates, outputs=outputs, **self._given)

    def test(
        self, *, scores: Floats, outputs: Floats, spent: int = 0, wanted: Bools | None = None
    ) -> tuple[Floats, Floats]:
        """Return z and the adjusted p, each as candidates by classes.

        Each kind of candidate has an equal share of the bound, so that a few patterns or columns
        are not swamped by a thousand words. Candidates that are not `wanted` get a p of 1, and the
        others' bound stays as strict.
        """
        shape = (scores.shape[1], outputs.shape[1])
        z, p = np.zeros(shape), np.ones(shape)
        for _, part, null in self._blocks:
            own = part.columns if wanted is None else part.columns & wanted
            if not own.any():
                continue
            more = {"spent": spent, "family": int(part.columns.sum())}
            found = self._associate(
                scores, outputs, part._replace(columns=own), **more
            ).statistics()
            p[own] = np.minimum(p[own], null.p(found) * len(self._blocks))
            z[own] = found if part.pooled else np.where(abs(found) > abs(z[own]), found, z[own])
        if self._restated is not None:
            z[self._restated], p[self._restated] = 0, 1
        return z, p

    def critical(self, alpha: float) -> dict[Source, float]:
        """The z that each kind needs, as though it were tested on every unit."""
        units, is_one_sided = self._outcomes.units, self._outcomes.is_one_sided
        return {
            source: null.critical(alpha / len(self._blocks))
            * np.sqrt(self._outcomes.unit_count / len(np.unique(units[part.rows])))
            # Reversed, so that of a source's two blocks it is that of the other columns.
            for source, part, null in self._blocks[:: -1 if is_one_sided else 1]
            if part.pooled != is_one_sided
        }

    @property
    def permutations(self) -> int:
        """0 when the audit is so large that Bonferroni's bound is used."""
        maxima = [block.null.maxima for block in self._blocks]
        return min((0 if drawn is None else len(drawn) for drawn in maxima), default=0)

    def _associate(
        self, scores: Floats, outputs: Floats, part: _Part, spent: int = 0, family: int = 0
    ) -> Association:
        return Association(
            scores=scores,
            outputs=outputs,
            classes=self._outcomes.classes,
            labels=self._outcomes.labels,
            units=self._outcomes.units,
            spent=spent,
            family=family,
            noise=self._noise,
            **part._asdict(),
        )
