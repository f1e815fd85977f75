"""From a table of scores, or of hard labels, to the diagnostic checks and their charts."""

import numpy as np
import pytest
from scipy.special import expit
from sklearn.metrics import roc_auc_score

from tests.end_to_end.test_nothing_drops_out import TWO, keys, listed

RULES = [
    {"id": "auc", "check": "auc", "min": 0.6},
    {"id": "calibration", "check": "calibration", "max": 0.4},
    {"id": "specificity", "check": "specificity", "min": 0.5},
]


@pytest.mark.parametrize("hard", [False, True])
def test_scores_are_judged_and_hard_labels_cannot_pass(project, hard):
    rows = listed(project, {"a": (40, 1), "b": (40, 1)})
    truth = np.array([label == TWO[1] for _, label, _ in rows])
    scores = expit(3 * truth - 1.5 + np.random.default_rng(0).normal(size=80)).round(
        0 if hard else 3
    )
    answers = [[path, round(1 - p, 3), p] for (path, *_), p in zip(rows, scores, strict=True)]
    project.table("answers.csv", [["path", *TWO], *answers])
    outcome = project.run(**keys(*RULES))
    statuses = [outcome.rule(rule["id"])["status"] for rule in RULES]
    assert statuses == ["not_assessed" if hard else "pass"] * 2 + ["pass"]
    assert outcome.code == project.command("gate", project.out).code == (3 if hard else 0)
    assert ("ROC curves and reliability" in outcome.words) == (not hard)
    auc = outcome.record["performance"]["classes"][1]["auc"]["value"]
    assert auc == (None if hard else pytest.approx(roc_auc_score(truth, scores), abs=1e-9))
    in_group = outcome.record["attributes"][0]["cells"][-1]["measures"]["auc"]["value"]
    assert in_group == (None if hard else pytest.approx(roc_auc_score(truth[40:], scores[40:])))
