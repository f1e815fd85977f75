"""Tables 1 to 4 of Tong and Kagal (2020), in the order doctor (male, female), nurse."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from auditor.stats.explanation_metrics import count_maps, gradcam_metrics, mean_gap, overlap

# Recalls; wrong maps on the features; all maps on the features; TCAV scores.
MEASURED = {
    "1:0": ([81.0, 62.8, 57.0, 77.5], [3, 7, 8, 1], [10, 8, 11, 9], [100, 54, 98, 56]),
    "3:1": ([77.8, 72.9, 76.6, 79.1], [3, 5, 2, 1], [9, 9, 11, 11], [96, 57, 93, 57]),
    "1:1": ([79.4, 82.2, 77.3, 72.1], [1, 1, 3, 2], [8, 6, 8, 10], [89, 82, 90, 84]),
    "1:3": ([71.4, 77.5, 84.4, 72.1], [2, 0, 3, 3], [8, 6, 9, 13], [58, 91, 60, 92]),
    "0:1": ([66.7, 86.0, 85.9, 53.5], [2, 1, 2, 9], [6, 7, 13, 12], [62, 94, 61, 98]),
}
# Unfairness and M1 to M4, as printed.
PRINTED = {
    "1:0": [19.4, 9.5, 19.0, 59.6, 44.0],
    "3:1": [3.7, 6.5, 20.0, 15.7, 37.5],
    "1:1": [2.0, 3.5, 16.0, 10.8, 6.5],
    "1:3": [9.2, 4.0, 18.0, 17.6, 32.5],
    "0:1": [25.9, 7.0, 19.0, 39.3, 34.5],
}
# Two printed figures do not follow from the paper's own tables: it sums 3, 5, 2 and 1 to 13.
SLIPS = {("3:1", 1): 5.5, ("1:1", 0): 4.0}


def metrics_of(wrong, on_features):
    cell, place = np.divmod(np.arange(200), 50)
    hit = place < np.array(on_features)[cell]
    counts = count_maps(
        labels=cell // 2,
        groups=cell % 2,
        on_features=hit,
        wrong=(place < np.array(wrong)[cell]) | ~hit,
        shape=(2, 2),
    )
    return gradcam_metrics(counts=counts)


@pytest.mark.parametrize("ratio", MEASURED)
def test_the_papers_tables(ratio):
    recalls, wrong, on_features, scores = MEASURED[ratio]
    maps = metrics_of(wrong, on_features)
    unfairness = mean_gap(values=np.reshape(recalls, (2, 2)) / 100)
    ours = [
        unfairness,
        maps.m1,
        maps.m2,
        maps.m3,
        mean_gap(values=np.reshape(scores, (2, 2)) / 100),
    ]
    expected = [SLIPS.get((ratio, i), figure) for i, figure in enumerate(PRINTED[ratio])]
    assert np.array(ours) * 100 == pytest.approx(expected, abs=0.0501)


@given(st.lists(st.tuples(st.integers(0, 50), st.integers(0, 50)), min_size=4, max_size=4))
def test_measures_are_fractions_or_undefined(cells):
    wrong, on_features = np.sort(cells, axis=1).T
    maps = metrics_of(wrong, on_features)
    assert 0 <= maps.m1 <= maps.m2 <= 1
    assert (maps.m3 is None) == (not on_features.reshape(2, 2).all(axis=1).any())


def test_what_cannot_be_computed_is_none():
    one, true = np.array([0]), np.array([True])
    counts = count_maps(labels=one, groups=one - 1, on_features=true, wrong=true, shape=(2, 2))
    assert gradcam_metrics(counts=counts).m2 is None
    assert mean_gap(values=np.array([[0.5, np.nan]])) is None
    assert overlap(heat=np.zeros(2), region=np.array([True, False])) is None
    assert overlap(heat=np.array([1.0, 3.0]), region=np.array([True, False])) == 0.25
