import numpy as np
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binom
from statsmodels.stats.proportion import confint_proportions_2indep, proportion_confint

from auditor.stats.binomial import mid_p_low
from auditor.stats.intervals import difference_interval, rate_interval


def difference(*tables, units=None):
    """Each table is a stratum: hits and images with the concept, then the same without."""
    hits, present, strata = [], [], []
    for stratum, (first, shown, second, absent) in enumerate(tables):
        hits += [i < first for i in range(shown)] + [i < second for i in range(absent)]
        present += [True] * shown + [False] * absent
        strata += [stratum] * (shown + absent)
    return difference_interval(
        hits=np.array(hits),
        present=np.array(present),
        strata=np.array(strata),
        units=np.arange(len(hits)) if units is None else units,
    )


@pytest.mark.parametrize("level", [0.95, 0.999])
@pytest.mark.parametrize(("hits", "n"), [(0, 1), (0, 20), (7, 20), (20, 20), (811, 1000)])
def test_independent_images_get_the_clopper_pearson_interval(hits, n, level):
    found = rate_interval(hits=np.arange(n) < hits, units=np.arange(n), level=level)
    expected = proportion_confint(hits, n, alpha=1 - level, method="beta")
    assert (found.value, found.low, found.high) == pytest.approx((hits / n, *expected))


@pytest.mark.parametrize("right", [0, 14, 20])
def test_copies_of_an_image_add_nothing(right):
    hits, units = np.arange(20) < right, np.arange(20) * 7 - 30
    once = rate_interval(hits=hits, units=units)
    copied = rate_interval(hits=np.repeat(hits, 10), units=np.repeat(units, 10))
    assert (copied.low, copied.high) == pytest.approx((once.low, once.high))


def test_many_units_agree_with_a_cluster_robust_interval():
    rng = np.random.default_rng(0)
    units = np.repeat(np.arange(1500), rng.integers(1, 9, 1500))
    present = rng.random(len(units)) < 0.4
    hits = rng.random(len(units)) < 0.8 * rng.beta(1, 1, 1500)[units] + 0.1 * present
    robust = {"cov_type": "cluster", "cov_kwds": {"groups": units}}
    rate = sm.OLS(hits * 1.0, np.ones(len(units))).fit(**robust).conf_int()[0]
    slope = sm.OLS(hits * 1.0, sm.add_constant(present * 1.0)).fit(**robust).conf_int()[1]
    found = rate_interval(hits=hits, units=units)
    assert (found.low, found.high) == pytest.approx(rate, abs=5e-4)
    found = difference_interval(hits=hits, present=present, strata=units * 0, units=units)
    assert (found.low, found.high) == pytest.approx(slope, abs=1e-3)


@pytest.mark.parametrize(("hits", "n"), [(1, 3), (5, 20), (10, 10)])
def test_mid_p_bound_solves_its_equation(hits, n):
    low = mid_p_low(hits / n, n, 0.025)
    assert binom.sf(hits, n, low) + binom.pmf(hits, n, low) / 2 == pytest.approx(0.025, abs=1e-4)


def test_one_stratum_is_close_to_the_wider_of_newcombes_and_walds_bounds():
    found = difference((56, 70, 48, 80))
    known = [confint_proportions_2indep(56, 70, 48, 80, method=m) for m in ("newcomb", "wald")]
    expected = np.min(known), np.max(known)
    assert (found.value, found.low, found.high) == pytest.approx((0.2, *expected), abs=0.005)


def test_strata_are_pooled_with_mantel_haenszel_weights():
    found = difference((8, 10, 10, 40), (3, 30, 0, 30), (5, 5, 0, 0))
    assert found.value == pytest.approx((8 * 0.55 + 15 * 0.1) / 23)


def test_a_concept_that_only_goes_with_the_class_has_no_effect():
    found = difference((81, 90, 9, 10), (1, 10, 9, 90))
    assert found.value == pytest.approx(0)
    assert found.low < 0 < found.high


def test_what_cannot_be_computed_is_undefined():
    assert difference((5, 5, 0, 0), (0, 0, 2, 9)).value is None
    none = np.array([], int)
    assert rate_interval(hits=none > 0, units=none).reason
    assert difference_interval(hits=none > 0, present=none > 0, strata=none, units=none).reason


def test_three_images_without_a_hit_rule_out_little():
    assert difference((0, 3, 0, 300)).high > 0.6


@pytest.mark.parametrize(("shown", "absent"), [(3, 30), (12, 12)])
def test_exact_coverage_of_a_difference(shown, absent):
    found = [
        [difference((a, shown, b, absent)) for b in range(absent + 1)] for a in range(shown + 1)
    ]
    low, high = (
        np.array([[getattr(e, end) for e in row] for row in found]) for end in ("low", "high")
    )
    for first in np.linspace(0, 1, 21):
        for second in np.linspace(0, 1, 21):
            chance = np.outer(
                binom.pmf(range(shown + 1), shown, first),
                binom.pmf(range(absent + 1), absent, second),
            )
            assert chance[(low <= first - second) & (first - second <= high)].sum() >= 0.93


@given(
    st.lists(
        st.tuples(st.booleans(), st.booleans(), st.integers(0, 2), st.integers(0, 9)), min_size=1
    )
)
def test_swapping_the_sides_mirrors_a_difference(rows):
    hits, present, strata, units = map(np.array, zip(*rows, strict=True))
    found, swapped = (
        difference_interval(hits=hits, present=side, strata=strata, units=units)
        for side in (present, ~present)
    )
    if found.value is None:
        assert swapped.value is None
    else:
        assert -1 <= found.low <= found.value <= found.high <= 1
        assert found.low < found.high
        assert (found.low, found.high) == pytest.approx((-swapped.high, -swapped.low))


def test_arrays_of_different_lengths_are_refused():
    with pytest.raises(ValueError, match="differ in length"):
        rate_interval(hits=np.ones(3, bool), units=np.arange(4))
