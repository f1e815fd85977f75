"""Keeps each case's answers for the next audit, and compares them with the earlier audit's."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from auditor.analyses.inputs import Inputs
from auditor.analyses.interface import Analysis, Result
from auditor.analyses.keywords.analysis import Named
from auditor.analyses.pairing.cases import answers_of
from auditor.analyses.performance.analysis import Performed
from auditor.analyses.robustness.analysis import Tried
from auditor.arrays import Ints
from auditor.pairing.cases import NAMES_ONLY, NO_ANSWER, Cases
from auditor.pairing.changes import changes_of
from auditor.pairing.pairs import ERASED, OTHER_BOXES, OTHER_IMAGES, Pairs
from auditor.policy.pull_request import measures_compared
from auditor.record.pairing import BETWEEN_GROUPS, Pairing
from auditor.record.schema import Results
from auditor.spec.schema import Spec


def run(
    spec: Spec,
    inputs: Inputs,
    cases: Cases,
    pairs: Pairs | None,
    performance: Performed,
    keywords: Named | None,
    robustness: Result | None,
) -> Result:
    apart, trials = np.flatnonzero(~cases.near_copies), dict[str, Ints]()  # Their rows.
    for name, said in robustness.trials.items() if isinstance(robustness, Tried) else ():
        trials[name] = np.full(len(cases.keys), NO_ANSWER, dtype=np.int32)
        trials[name][apart] = said
    captioned = apart[[row for row in keywords.captions if row < len(apart)] if keywords else []]
    cases = replace(
        cases,
        answers=cases.answers | {view: answers_of(own) for view, own in performance.views.items()},
        trials=trials,
        captioned=np.isin(np.arange(len(cases.keys)), captioned),
        words=keywords.pool if keywords else None,
    )
    if inputs.previous is None or inputs.earlier_answers is None:
        return Result(cases=cases)
    if pairs is None:
        earlier = inputs.earlier_answers
        why = ERASED if earlier.is_gone else NAMES_ONLY if earlier.by_name else OTHER_IMAGES
        why = OTHER_BOXES if earlier.problems and cases.case == "box" else why
        return Result(record={"unpaired": why}, cases=cases)
    pairs = replace(pairs, now=cases)
    wanted = measures_compared(spec.policy, inputs.previous, cases.case)
    recounts = [
        recount.model_copy(update={"pairing": _pairing(pairs.in_view(recount.view), wanted)})
        for recount in performance.record["recounts"]
    ]
    return Result(
        record={"pairing": _pairing(pairs, wanted), "recounts": recounts},
        evidence={"changed": pairs.changed()},
        cases=cases,
    )


def _pairing(pairs: Pairs, wanted: dict[str, bool]) -> Pairing:
    """`wanted` says of each measure whether it is wanted in each group too."""
    changes = [
        change
        for measure, by_group in wanted.items()
        for attribute in (None, *pairs.now.groups)
        if (by_group if attribute else measure not in BETWEEN_GROUPS)
        for change in changes_of(pairs, measure, attribute)
    ]
    return pairs.counted(changes)


def _sum_up(problems: Mapping[str, Results]) -> dict[str, str | None]:
    """Two detectors are expected to ship different boxes."""
    reasons = (own.unpaired for own in problems.values() if own.performance.case != "box")
    return {"unpaired": next(filter(None, reasons), None)}


ANALYSIS = Analysis(
    run,
    counts_near_copies=True,
    needs="a case",
    is_judged=lambda *_: True,
    sum_up=_sum_up,
)
