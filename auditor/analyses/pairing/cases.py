"""A problem's cases, as the annex keeps them."""

import numpy as np

from auditor.analyses.groups.grouping import combinations, cross, with_no_value_group
from auditor.analyses.groups.groupings import Groupings
from auditor.analyses.performance.answered import Answered
from auditor.pairing.cases import AS_MEASURED, Answers, Cases
from auditor.record.digests import digest_bytes
from auditor.spec.schema import Spec
from auditor.tasks.interface import Problem
from auditor.tasks.scores import ranking_scores

_MOST_SCORES = 2_000_000


def cases_of(problem: Problem, spec: Spec, groupings: Groupings) -> Cases:
    data, every, fewest = problem.cases, np.arange(len(problem.cases)), spec.groups.min_size
    plain = groupings.every if spec.wants("groups") else []
    plain = [with_no_value_group(one, units=data.units, min_size=fewest) for one in plain]
    crossed = [cross(parts) for parts in combinations(plain, spec.groups)] if plain else []
    keys = [digest_bytes(f"{file.digest}{file.box}".encode()) for file in problem.answers.files]
    return Cases(
        classes=problem.classes,
        keys=np.array(keys, dtype="S32"),
        names=data.names,
        labels=data.labels,
        units=data.units,
        near_copies=np.isin(every, [*problem.data.near_copies]),
        captioned=np.zeros(len(every), dtype=bool),
        answers={AS_MEASURED: answers_of(Answered.of(problem))},
        min_size=fewest,
        is_one_sided=problem.is_one_sided,
        # A corrected probe's figures rest on more than each image's group.
        groups={g.name: g.values for g in (*plain, *crossed) if not (g.not_assessed or g.checked)},
    )


def answers_of(cases: Answered) -> Answers:
    if (scores := cases.log_probabilities) is None or scores.size > _MOST_SCORES:
        return Answers(cases.predictions)
    orders = (ranking_scores(log_probabilities=scores, class_index=c) for c in range(len(scores.T)))
    ranks = np.column_stack([np.unique(order, return_inverse=True)[1] for order in orders])
    return Answers(cases.predictions, np.exp(scores).astype(np.float32), ranks.astype(np.int32))
