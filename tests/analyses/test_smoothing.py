import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import norm, rankdata

from auditor.stats.smoothing import smoothed


def smooth(scores):
    ranks = rankdata(scores, method="dense")[:, None]
    return smoothed(scores[:, None] > 0, ranks, np.zeros(len(scores), dtype=int))[:, 0]


@pytest.mark.parametrize("mean", [-1, 0, 0.7])
def test_a_shift_is_as_large_as_in_the_answers_of_a_normal_model_with_less_noise(mean):
    old, noise = np.random.default_rng(0).normal([[mean], [0]], [[1], [0.2]], (2, 200_000))
    has = np.arange(len(old)) % 3 == 0
    new = old + noise + 0.4 * has
    change, hard = smooth(new) - smooth(old), 1.0 * (new > 0) - (old > 0)
    true = np.diff(norm.cdf(np.array([mean, mean + 0.4]) / np.hypot(1, 0.2)))[0]
    assert change[has].mean() - change[~has].mean() == pytest.approx(true, abs=0.005)
    assert change[~has].std() < 0.5 * hard[~has].std()


@given(st.lists(st.integers(-50, 50), min_size=2, max_size=40))
def test_the_order_is_kept_and_a_class_with_one_answer_stays_level(values):
    scores = np.array(values, dtype=float)
    assert (np.diff(smooth(scores)[scores.argsort()]) >= 0).all()
    assert np.ptp(smooth(np.abs(scores) + 1)) == 0 == smooth(-np.abs(scores)).max()


def test_answers_go_before_scores_that_disagree_with_them():
    said, ranks = np.array([[True], [False], [False]]), np.array([[0], [1], [2]])
    assert smoothed(said, ranks, np.zeros(3, dtype=int)).argmax() == 0
