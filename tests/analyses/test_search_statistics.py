"""The search's test, power, effects and patterns, against outside references."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from sklearn.metrics import roc_auc_score
from threadpoolctl import threadpool_limits

from auditor.analyses.shortcuts.effects import measure_effect
from auditor.analyses.shortcuts.patterns import find_patterns, packed, unpacked
from auditor.analyses.shortcuts.power import smallest_detectable_effect
from auditor.analyses.shortcuts.presence import Split, class_separation, split_images
from auditor.analyses.shortcuts.thresholds import PREVALENCE
from auditor.stats.association import Association
from auditor.stats.within_classes import normal_scores
from auditor.tasks.outcomes import Outcomes
from tests.analyses.made_up_search import LABELS, N

seeds = st.integers(0, 2**32 - 1)


def test_z_is_pearsons_correlation_within_a_class():
    rng = np.random.default_rng(0)
    scores, outputs = rng.normal(size=(2, 50, 1))
    zeros = np.zeros(50, int)
    z = Association(
        scores=scores, outputs=outputs, classes=zeros[:1], labels=zeros, units=np.arange(50)
    )
    expected = stats.pearsonr(scores[:, 0], outputs[:, 0]).statistic * 7
    assert z.statistics()[0, 0] == pytest.approx(expected, abs=1e-4)
    exact = stats.pearsonr(scores[:, 0], outputs[:, 0]).pvalue
    assert z.null(seed=0).p(z.statistics())[0, 0] == pytest.approx(exact, abs=0.03)


def alarm_rate(*, images_per_unit, declared, runs=150, pooled=False):
    rng, alarms = np.random.default_rng(0), 0
    units = np.arange(40 * images_per_unit) // images_per_unit
    labels = units % 2

    def draw(columns):
        return rng.normal(size=(40, columns))[units] + rng.normal(size=(len(units), columns))

    for run in range(runs):
        association = Association(
            scores=draw(12),
            outputs=normal_scores(draw(2), labels),
            classes=np.arange(2),
            labels=labels,
            units=units if declared else np.arange(len(units)),
            pooled=pooled,
        )
        alarms += association.null(seed=run).p(association.statistics()).min() <= 0.05
    return alarms / runs


def test_false_alarms_stay_bounded_with_and_without_units():
    limit = stats.binom.ppf(0.99, 150, 0.05) / 150
    assert 0 < alarm_rate(images_per_unit=1, declared=True) <= limit
    assert alarm_rate(images_per_unit=10, declared=True) <= limit
    assert alarm_rate(images_per_unit=3, declared=True, pooled=True) <= limit
    assert alarm_rate(images_per_unit=10, declared=False, runs=10) > 0.5


def test_an_effect_of_the_stated_size_is_found_about_80_percent_of_the_time():
    rng, reliability = np.random.default_rng(0), 0.85
    outcomes = Outcomes(LABELS, np.where(np.arange(N) % 5, LABELS, 1 - LABELS), np.arange(N))
    effect = smallest_detectable_effect(
        class_index=1, outcomes=outcomes, critical=4.2, graded=True, reliability=reliability
    )
    shift = stats.norm.ppf(0.2 + (1 - PREVALENCE) * effect) - stats.norm.ppf(
        0.2 - PREVALENCE * effect
    )
    found = 0
    for _ in range(300):
        present = rng.random(N) < PREVALENCE
        scores = reliability * stats.zscore(present) + (1 - reliability**2) ** 0.5 * rng.normal(
            size=N
        )
        outputs = normal_scores((shift * present + rng.normal(size=N))[:, None], LABELS)
        z = Association(
            scores=scores[:, None],
            outputs=outputs,
            classes=np.array([1]),
            labels=LABELS,
            units=np.arange(N),
        ).statistics()
        found += z[0, 0] > 4.2
    assert 0.75 <= found / 300 <= 0.95


def test_power_counts_units_and_not_images():
    by_image = Outcomes(LABELS, LABELS, np.arange(N))
    by_unit = Outcomes(LABELS, LABELS, np.arange(N) // 20)
    assert (
        smallest_detectable_effect(
            class_index=1, outcomes=by_image, critical=4, graded=True, reliability=0.85
        )
        < 0.2
    )
    assert (
        smallest_detectable_effect(
            class_index=1, outcomes=by_unit, critical=4, graded=True, reliability=0.85
        )
        is None
    )


def test_the_effect_is_the_larger_of_own_and_others():
    shown = np.tile(np.arange(100) < 50, 2)
    said = np.concatenate(
        [np.arange(100) % 50 < np.where(shown[:100], 45, 40), np.arange(100) < 20]
    )
    outcomes = Outcomes(np.repeat([1, 0], 100), said.astype(int), np.arange(200))
    effect = measure_effect(split=Split(shown, ~shown, 5.0), class_index=1, outcomes=outcomes)
    rates = [(c.rate_with, c.rate_without) for c in effect.comparisons]
    assert np.array(rates) == pytest.approx(np.array([[0.9, 0.8], [0.4, 0.0]]))
    assert effect.estimate.value == pytest.approx(0.4)


@settings(max_examples=30)
@given(
    seeds,
    st.integers(1, 60),
    st.integers(1, 4),
    st.sampled_from([0.0, 1.0]),
    st.sampled_from([0, 6]),
)
def test_any_split_gives_an_ordered_effect_or_a_reason(seed, n, classes, spread, gap):
    rng = np.random.default_rng(seed)
    labels, predictions = rng.integers(classes, size=(2, n))
    scores = rng.normal(0, spread, n) + gap * (rng.random(n) < 0.3)
    split = split_images(scores=scores, labels=labels)
    assert not (split.shown & split.absent).any()
    outcomes = Outcomes(labels, predictions, rng.integers(n, size=n))
    estimate = measure_effect(split=split, class_index=labels[0], outcomes=outcomes).estimate
    assert (
        estimate.reason
        if estimate.value is None
        else estimate.low <= estimate.value <= estimate.high
    )


@given(seeds)
def test_class_separation_is_the_area_under_the_roc_curve(seed):
    rng = np.random.default_rng(seed)
    scores, members = rng.integers(5, size=30).astype(float), np.arange(30) < 9
    assert class_separation(scores=scores, members=members) == pytest.approx(
        roc_auc_score(members, scores)
    )


def test_patterns_unmix_two_things_whatever_the_order_of_the_rows():
    rng = np.random.default_rng(0)
    things = rng.random((N, 2)) < (0.5, 0.2)
    vectors = (
        np.column_stack([things, LABELS]) @ rng.normal(size=(3, 40)) + rng.normal(size=(N, 40)) / 2
    )
    patterns = find_patterns(vectors, LABELS)
    for thing in things.T:
        assert max(abs(roc_auc_score(thing, vectors @ p) - 0.5) for p in patterns) > 0.49
    order = rng.permutation(N)
    assert find_patterns(vectors[order], LABELS[order]) == pytest.approx(patterns, abs=1e-3)


@given(seeds, st.integers(1, 40), st.integers(1, 40), st.sampled_from([0.0, 1.0]))
def test_any_vectors_give_finite_patterns_that_survive_packing(seed, n, classes, spread):
    rng = np.random.default_rng(seed)
    for pattern in find_patterns(rng.normal(0, spread, (n, 6)), rng.integers(classes, size=n)):
        assert unpacked(packed(pattern)) == pytest.approx(pattern / abs(pattern).max(), abs=0.004)


def test_the_number_of_threads_changes_no_pattern():
    vectors, labels = np.random.default_rng(0).normal(size=(440, 768)), np.arange(440) % 2
    found = []
    for threads in (1, 2):
        with threadpool_limits(threads):
            found.append(find_patterns(vectors, labels))
    assert np.array_equal(*found)
