"""A problem's cases, as the annex keeps them."""

import numpy as np

from auditor.analyses.groups.grouping import Grouping, combinations, cross, with_no_value_group
from auditor.analyses.groups.groupings import Groupings
from auditor.analyses.performance.answered import Answered
from auditor.data.dataset import Dataset
from auditor.pairing.cases import AS_MEASURED, Answers, Cases
from auditor.record.digests import digest_bytes
from auditor.spec.schema import Spec
from auditor.tasks.interface import Problem
from auditor.tasks.scores import ranking_scores

_MOST_SCORES = 2_000_000


def cases_of(problem: Problem, spec: Spec, groupings: Groupings, whole: Dataset) -> Cases:
    """`whole` has all the audit's images."""
    data, every, fewest = problem.cases, np.arange(len(problem.cases)), spec.groups.min_size
    plain = groupings.every if spec.wants("groups") else []
    plain = [with_no_value_group(one, units=data.units, min_size=fewest) for one in plain]
    crossed = [cross(parts) for parts in combinations(plain, spec.groups)] if plain else []
    # Two objects can share a crop, so their own boxes tell them apart.
    places = (np.round(data.bounds, 2) + 0.0).tolist() or [None] * len(data)
    keys = [digest_bytes(f"{d}{at}".encode()) for d, at in zip(data.digests, places, strict=True)]
    images, boxes = problem.boxes() if problem.boxes else (None, None)
    of_images = whole.attributes if boxes and plain else {}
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
        case=problem.readout.case,
        images=images,
        boxes=boxes,
        image_groups={k: Grouping(k, own).labels().best for k, own in of_images.items()},
        # A corrected probe's figures rest on more than each image's group.
        groups={g.name: g.values for g in (*plain, *crossed) if not (g.not_assessed or g.checked)},
    )


def answers_of(cases: Answered) -> Answers:
    if (scores := cases.log_probabilities) is None or scores.size > _MOST_SCORES:
        return Answers(cases.predictions)
    orders = (ranking_scores(log_probabilities=scores, class_index=c) for c in range(len(scores.T)))
    ranks = np.column_stack([np.unique(order, return_inverse=True)[1] for order in orders])
    return Answers(cases.predictions, np.exp(scores).astype(np.float32), ranks.astype(np.int32))
