"""The pictures and columns that a case is seen by. Each view has a search of its own.

An image has one. A box has two: the whole image around it, and itself. In one search they would
hide each other, since what a scene does to a model shows in its boxes too.
"""

from dataclasses import dataclass, replace

import numpy as np

from auditor.analyses.shared.appearance import Appearance
from auditor.analyses.shortcuts.failures import FailureWords
from auditor.arrays import Ints
from auditor.data.boxes.traits import SIZE
from auditor.record.findings import ViewName
from auditor.stats.covariate import Covariate
from auditor.tasks.interface import Problem


@dataclass(frozen=True, eq=False)
class View:
    """The defaults are those of a case that is an image."""

    name: ViewName = "own"
    share: float = 1.0
    """Of the problem's bound on false alarms."""
    size: Covariate | None = None
    words: FailureWords | None = None
    """Where every case is of one class, and only the model's failures are explained."""
    pictures: Ints | None = None
    """Where cases share pictures: each one's, numbered from zero."""


ONLY_VIEW = View()


def views_of(problem: Problem, appearance: Appearance) -> list[tuple[View, Problem, Appearance]]:
    """Each has the problem with only its own pictures and columns."""
    if not (cases := problem.cases).boxes:
        return [(ONLY_VIEW, problem, appearance)]
    size, views = Covariate(np.array(cases.metadata[SIZE], dtype=float)), []
    for name in ("scene", "own"):
        is_own = name == "own"
        columns = {k: v for k, v in cases.metadata.items() if (k in cases.box_columns) == is_own}
        seen = replace(cases, metadata=columns, boxes=cases.boxes if is_own else [])
        words = FailureWords(problem.readout.case, problem.readout.class_, name)
        pictures = None if is_own else np.unique(cases.digests, return_inverse=True)[1]
        views.append(
            (
                View(name, 1 / 2, size, words, pictures),
                replace(problem, data=replace(problem.data, audit=seen)),
                appearance if is_own else replace(appearance, images=seen),
            )
        )
    return views
