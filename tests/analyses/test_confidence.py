"""The calibration of the chosen class, and the order of scores that round to 1."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import log_softmax
from sklearn.metrics import roc_auc_score
from torchmetrics.functional.classification import multiclass_calibration_error

from auditor.analyses.performance.answered import Answered
from auditor.analyses.performance.measures import measure_performance
from auditor.models.outputs.reading import log_of_logits, log_of_probabilities
from auditor.tasks.scores import are_hard


def measured(scores, labels):
    return measure_performance(
        Answered(
            labels=labels,
            predictions=scores.argmax(axis=1),
            units=np.arange(len(labels)),
            classes=list(map(str, range(scores.shape[1]))),
            log_probabilities=scores,
        )
    )


@given(st.integers(0, 1000), st.integers(3, 6), st.floats(0.3, 2))
def test_the_confidence_error_is_that_of_torchmetrics(seed, classes, sharpness):
    random = np.random.default_rng(seed)
    labels = random.integers(classes, size=80)
    logits = random.normal(size=(80, classes)) + 2 * np.eye(classes)[labels]
    scores = log_softmax(sharpness * logits, axis=1)
    found, said = measured(scores, labels), scores.argmax(axis=1)
    for name, rows in ((None, said >= 0), (str(said[0]), said == said[0])):
        theirs = multiclass_calibration_error(
            torch.tensor(np.exp(scores[rows])), torch.tensor(labels[rows]), classes, n_bins=10
        )
        assert found.confidence_error_of(name).value == pytest.approx(float(theirs), abs=1e-5)


@pytest.mark.parametrize("centre", [-2000, -99, 0, 40, 2000])
@pytest.mark.parametrize("precision", [np.float32, np.float64])
def test_auc_is_that_of_the_logits_however_large(centre, precision):
    labels = np.arange(60) % 2
    logit = np.random.default_rng(0).normal(centre + labels, 1)
    wanted = pytest.approx(roc_auc_score(labels, logit), abs=1e-3)
    one = log_of_logits(logit[:, None], paired=True).astype(precision)
    three = log_of_logits(np.outer(logit, [0, 1, 0]), paired=False).astype(precision)
    assert [row.auc.value for row in measured(one, labels).classes] == [wanted] * 2
    assert measured(three, labels).classes[1].auc.value == wanted
    assert not are_hard(one)


def test_equal_rounded_probabilities_stay_tied():
    random = np.random.default_rng(0)
    shares, labels = random.dirichlet([0.2] * 4, 300).round(1), random.integers(4, size=300)
    shares = shares[(shares < 1).all(axis=1)]
    labels = labels[: len(shares)]
    found = measured(log_of_probabilities(shares), labels).classes[2].auc.value
    assert found == pytest.approx(roc_auc_score(labels == 2, shares[:, 2]))


@pytest.mark.parametrize(("yes", "hard"), [(1.0, True), (0.9, False), (0.999, False), (0.5, False)])
def test_only_zeros_and_ones_are_hard_labels(yes, hard):
    assert are_hard(log_of_probabilities(np.array([[yes], [1 - yes]]), paired=True)) == hard
