"""SaMyNa's equations on cases worked by hand."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from sklearn.linear_model import Ridge
from sklearn.metrics.pairwise import cosine_similarity

from auditor.analyses.keywords.null import _ridge_smoother, null_maxima
from auditor.analyses.keywords.ranking import (
    Captions,
    class_embedding,
    keyword_pool,
    learned_embeddings,
    score_keywords,
    similarities,
)
from auditor.analyses.shared.exemplars import Exemplars, medoids, select_exemplars
from auditor.tasks.scores import decision_scores, margins

seeds = st.integers(0, 2**32 - 1)


def exemplars(correct, misclassified):
    return Exemplars(np.array(correct, dtype=int), np.array(misclassified, dtype=int))


def test_equation_1_is_zero_when_right_and_the_lost_margin_when_wrong():
    scores = np.log([[0.7, 0.2, 0.1], [0.7, 0.2, 0.1], [0.1, 0.3, 0.6]])
    assert margins(scores=scores, labels=np.array([0, 1, 0])) == pytest.approx([0, 0.5, 0.5])


def test_equation_3_worked_by_hand():
    # Pairs: (1,0)+(0,4) and (3,0)+(0,4). Their sum (4,8), over 2 * 2 * 1.
    found = class_embedding(
        correct=np.array([[1.0, 0], [3, 0]]), misclassified=np.array([[0.0, 4]])
    )
    assert found == pytest.approx([1, 2])


@given(seeds, st.integers(1, 6), st.integers(1, 6))
def test_equation_3_equals_the_papers_double_sum(seed, n_correct, n_wrong):
    rng = np.random.default_rng(seed)
    correct, wrong = rng.normal(size=(n_correct, 5)), rng.normal(size=(n_wrong, 5))
    printed = sum(a + b for a in correct for b in wrong) / (2 * n_correct * n_wrong)
    assert class_embedding(correct=correct, misclassified=wrong) == pytest.approx(printed)


def test_equation_3_uses_correct_images_alone_when_none_is_misclassified():
    found = class_embedding(correct=np.array([[1.0, 0], [3, 2]]), misclassified=np.zeros((0, 2)))
    assert found == pytest.approx([2, 1])


def test_equations_4_and_5_worked_by_hand():
    vectors = np.array([[3.0, 0, 5], [0, 3, 5], [0, 0, 5]])
    learned = learned_embeddings(exemplars=[exemplars([i], []) for i in range(3)], vectors=vectors)
    assert learned == pytest.approx(np.array([[2, -1, 0], [-1, 2, 0], [-1, -1, 0]]))
    scores = similarities(vectors=np.array([[7.0, 0, 0], [0, 0, 1]]), learned=learned)
    assert scores[0] == pytest.approx([2 / 5**0.5, -1 / 5**0.5, -(0.5**0.5)])
    assert scores[1] == pytest.approx([0, 0, 0]), "what every class shares scores nothing"


@given(seeds)
def test_equation_5_equals_scikit_learns_cosine(seed):
    words, learned = np.random.default_rng(seed).normal(size=(2, 4, 6))
    assert similarities(vectors=words, learned=learned) == pytest.approx(
        cosine_similarity(words, learned)
    )


@given(seeds)
def test_with_two_classes_each_score_is_the_others_negative(seed):
    rng = np.random.default_rng(seed)
    captions = Captions(
        words=[frozenset(rng.choice(list("abcdef"), 3).tolist()) for _ in range(8)],
        vectors=rng.normal(size=(8, 5)),
        word_vectors={word: rng.normal(size=5) for word in "abcdef"},
    )
    chosen = [exemplars([0, 1, 2], [3]), exemplars([4, 5], [6, 7])]
    pool, scores = score_keywords(exemplars=chosen, captions=captions, f_min=0.15)
    assert pool
    assert scores[:, 0] == pytest.approx(-scores[:, 1])


def test_the_pool_keeps_a_word_that_reaches_f_min_in_any_one_class():
    first = [frozenset({"lake", "boat"})] * 2 + [frozenset({"lake"})] + [frozenset()] * 17
    second = [frozenset({"road"}), frozenset()]
    assert keyword_pool(words_by_class=[first, second], f_min=0.15) == ["lake", "road"]


def test_exemplars_are_the_most_confident_mistakes_for_the_class():
    chosen = select_exemplars(
        classes=[0],
        latents=np.arange(6.0)[:, None],
        labels=np.array([0, 1, 1, 1, 0, 1]),
        scores=np.outer([0.1, 0.2, 0.9, 0.5, -0.99, -0.1], [1, 0]),
        k=2,
        seed=0,
    )[0]
    assert chosen.correct.tolist() == [0]
    assert chosen.misclassified.tolist() == [2, 3]


def test_medoids_match_an_exhaustive_search():
    rng = np.random.default_rng(0)
    points = np.concatenate([rng.normal(centre, 1, (5, 2)) for centre in (0, 10, 20)])
    distances = cdist(points, points)
    best = min(itertools.combinations(range(15), 3), key=lambda m: distances[:, m].min(1).sum())
    assert medoids(points=points, k=3, seed=0).tolist() == list(best)


@given(st.lists(st.integers(0, 4), max_size=12), st.integers(1, 6))
def test_medoids_survive_repeated_points_and_a_large_k(values, k):
    points = np.array(values, dtype=float).reshape(-1, 1)
    found = points[medoids(points=points, k=k, seed=0), 0]
    assert len(set(found)) == len(found) == min(k, len(set(values)))


@pytest.mark.parametrize(
    ("probabilities", "threshold", "decision"),
    [
        ([0.55, 0.45], 0.4, 1),
        ([0.6, 0.4], 0.4, 1),
        ([0.61, 0.39], 0.4, 0),
        ([0.3, 0.7], 0.8, 0),
        ([0.1, 0.6, 0.3], 0.7, 2),
        ([0.5, 0.2, 0.3], 0.2, 1),
        ([0.31, 0.4, 0.3], 0.4, 1),
        ([76 / 256, 179 / 256], 0.7, 0),
        ([0.999, 0.001], 0.0, 1),
        ([0.001, 0.999], 1.0, 0),
    ],
)
def test_the_decision_threshold_decides(probabilities, threshold, decision):
    logs = np.log(np.array([probabilities], dtype=np.float32))
    scores = decision_scores(log_probabilities=logs, positive=1, threshold=threshold)
    assert scores.argmax() == decision


@pytest.mark.parametrize("width", [8, 50])
def test_the_nulls_heads_are_ridge_regressions(width):
    rng = np.random.default_rng(0)
    features, targets = rng.normal(size=(30, width)), rng.normal(size=30)
    targets -= targets.mean()
    penalty = features.var(axis=0).sum()
    expected = Ridge(alpha=penalty).fit(features, targets).predict(features[:5])
    assert _ridge_smoother(features, 5) @ targets == pytest.approx(expected)


def test_a_word_that_follows_the_class_beats_the_null_and_one_that_does_not_falls_short():
    rng = np.random.default_rng(0)
    labels = np.repeat([0, 1], 100)
    captioned = np.arange(0, 200, 3)
    words = {word: np.eye(40)[i] for i, word in enumerate(["lake", "road", "sky"])}
    used = [frozenset({"sky", "road" if labels[row] else "lake"}) for row in captioned]
    vectors = np.array([sum(words[w] for w in u) for u in used]) + rng.normal(0, 0.4, (67, 40))
    captions = Captions(used, vectors, words)
    arguments = {"latents": rng.normal(size=(200, 16)), "labels": labels, "captioned": captioned}
    arguments |= {"captions": captions, "classes": [0, 1], "k": 10, "f_min": 0.15, "draws": 50}
    maxima = null_maxima(**arguments, seed=0)
    chosen = [exemplars(range(10), []), exemplars(range(50, 60), [])]
    pool, scores = score_keywords(exemplars=chosen, captions=captions, f_min=0.15)
    assert [len(draws) for draws in maxima] == [50, 50]
    assert scores[pool.index("lake"), 0] > max(maxima[0])
    assert abs(scores[pool.index("sky"), 0]) < np.median(maxima[0])
    assert maxima == null_maxima(**arguments, seed=0) != null_maxima(**arguments, seed=1)
