"""Made-up answers, measured and judged as in an audit."""

import numpy as np
import yaml

from auditor.analyses.groups.grouping import Grouping
from auditor.analyses.groups.measures import measure_attributes
from auditor.analyses.performance.answered import Answered
from auditor.analyses.performance.measures import measure_performance
from auditor.analyses.robustness.answers import Answers
from auditor.analyses.robustness.measures import measure_robustness
from auditor.analyses.robustness.plan import Sample, plan_steps
from auditor.policy.evaluate import judge
from auditor.spec.loading import POLICIES
from auditor.spec.robustness import RobustnessSettings
from auditor.spec.rules import Policy
from auditor.spec.settings import GroupSettings
from auditor.tasks.outcomes import Outcomes
from tests.factories import make_policy, make_record

BASE = make_record(findings=[], attributes=[])
CLASSES = ["cat", "dog"]


def built_in(name):
    return Policy.model_validate(yaml.safe_load((POLICIES / f"{name}.yaml").read_bytes()))


def audit(policy, *cells, classes=CLASSES, probe=None, left_out=None, sure=None, **parts):
    """Judge real measurements. Each cell is a class, a group, its hits and its images.

    With `sure`, the model gives right answers that probability, and no change moves an answer.
    """
    policy = policy if isinstance(policy, Policy) else make_policy({"id": "rule", **policy})
    rows = [(c, g, c if i < hits else 1 - c) for c, g, hits, n in cells for i in range(n)]
    labels, groups, predictions = zip(*rows, strict=True)
    data = {"labels": np.array(labels), "predictions": np.array(predictions)}
    data |= {"units": np.arange(len(rows)), "classes": classes}
    if sure:
        noise = np.random.default_rng(0).normal(0, 0.003, (len(rows), 1))
        given = np.where(data["labels"] == data["predictions"], sure, 0.6)[:, None] + noise
        data["log_probabilities"] = np.log(np.where(np.eye(2)[list(predictions)], given, 1 - given))
        parts["robustness"] = unmoved(policy, data)
    groupings = [Grouping("light", list(groups), **(probe or {}))] if any(groups) else []
    counts = {"n": len(rows), "units": len(rows), "skipped": 0} | (left_out or {})
    counts["listed"] = len(rows) + sum((left_out or {}).values())
    measured = {
        "policy": policy,
        "data": BASE.data.model_copy(update=counts),
        "performance": measure_performance(Answered(**data)),
        "attributes": measure_attributes(
            Answered(**data), groupings, GroupSettings(four_fifths=True)
        ),
    }
    return judge(BASE.model_copy(update=measured | parts))


def unmoved(policy, data):
    rules = [rule for rule in policy.rules if rule.check == "robustness"]
    answers = Answers(data["predictions"], np.ones(len(data["units"]), bool))
    return measure_robustness(
        tried=[
            (s, answers) for steps in plan_steps(RobustnessSettings(), rules, {}, 0) for s in steps
        ],
        sample=Sample(data["units"], []),
        outcomes=Outcomes(data["labels"], data["predictions"], data["units"]),
        classes=data["classes"],
        groupings=[],
        min_size=10,
    )


def result(rule, *cells, **keys):
    return audit(rule, *(cells or SOUND), **keys).rules[0]


def lit(day, night, n=400):
    return [(c, g, round(r * n), n) for c in (0, 1) for g, r in (("day", day), ("night", night))]


SOUND = [(0, None, 180, 200), (1, None, 170, 200)]
GAP = {"check": "gap", "attribute": "light", "max": 0.10}
