"""Paired intervals, against statsmodels, scikit-learn and a bootstrap."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics
from statsmodels.stats.rates import confint_poisson_2indep

from auditor.pairing.cases import AS_MEASURED, Answers
from auditor.pairing.pairs import Pairs
from auditor.stats.influence import Sample
from auditor.stats.paired import rise
from benchmarks.paired import MEASURES, change_of, coverage, drawn


def fall(broken, mended, n=300, copies=1):
    kinds = np.repeat(np.repeat([0, 1, 2], [broken, mended, n - broken - mended]), copies)
    sample = Sample(np.repeat(np.arange(n), copies))
    return rise(*(-sample.rate(kinds != wrong, kinds >= 0) for wrong in (1, 0)))


@given(st.integers(0, 40), st.integers(0, 40))
def test_rare_changes_are_bounded_as_two_poisson_counts(broken, mended):
    n, found = 10_000, fall(broken, mended, n=10_000)
    ends = confint_poisson_2indep(broken, n, mended, n, "mover", "diff", method_mover="exact-c")
    assert (n * found.low, n * found.high) == pytest.approx(n * np.array(ends), abs=0.12)


def test_no_changed_answer_leaves_a_margin_and_copies_do_not_narrow_it():
    assert fall(0, 0).high == pytest.approx(3.7 / 300, rel=0.02)
    assert fall(6, 2, copies=5).model_dump() == pytest.approx(fall(6, 2).model_dump())
    assert fall(0, 4).high < 0.005


def calibration(truth, p):
    return abs(np.bincount(np.ceil(10 * p).astype(int), truth - p)).sum() / len(p)


def recalls(truth, said, west):
    return [said[(truth == 1) & (west == side)].mean() for side in (0, 1)]


HARMS = {
    "accuracy": lambda t, s, p, w: -metrics.accuracy_score(t, s),
    "recall": lambda t, s, p, w: -s[t == 1].mean(),
    "precision": lambda t, s, p, w: -t[s == 1].mean(),
    "specificity": lambda t, s, p, w: s[t == 0].mean() - 1,
    "npv": lambda t, s, p, w: t[s == 0].mean() - 1,
    "f1": lambda t, s, p, w: -metrics.f1_score(t, s),
    "auc": lambda t, s, p, w: -metrics.roc_auc_score(t, p),
    "calibration": lambda t, s, p, w: calibration(t, p),
    "gap": lambda t, s, p, w: np.ptp(recalls(t, s, w)),
    "worst_group": lambda t, s, p, w: -min(recalls(t, s, w)),
}


@pytest.mark.parametrize("measure", MEASURES)
def test_the_change_and_its_margin_agree_with_a_bootstrap_of_patients(measure):
    pairs, rng = drawn(0, 1500, 2, 0.8), np.random.default_rng(0)
    west = np.array(pairs.now.groups["site"]) == "west"

    def change(rows):
        old, new = (
            HARMS[measure](pairs.labels[rows], a.said[rows], a.probabilities[rows, 1], west[rows])
            for a in (side.answers for side in pairs.sides)
        )
        return new - old

    found = change_of(pairs, measure)
    assert found.value == pytest.approx(change(np.arange(3000)), abs=1e-6)
    draws = [change((2 * rng.integers(1500, size=(1500, 1)) + [0, 1]).ravel()) for _ in range(80)]
    # The largest of several figures has a wider margin, since any of them could be the largest.
    widest = 2.5 if measure in ("calibration", "gap", "worst_group") else 1.5
    assert 0.85 <= (found.high - found.low) / (3.92 * np.std(draws)) <= widest


@pytest.mark.parametrize(("measure", "images"), [("recall", 1), ("precision", 4), ("gap", 4)])
def test_the_interval_covers_the_true_change(measure, images):
    assert coverage(measure, 100, images, 0.8, draws=150) >= 0.94


def test_an_effect_is_the_pooled_risk_difference():
    rng = np.random.default_rng(0)
    strata, shown = rng.integers(3, size=200), rng.random(200) < 0.4
    hits = rng.random(200) < 0.2 + 0.3 * shown + 0.1 * strata
    tables = np.histogramdd(np.c_[~shown, ~hits, strata], (2, 2, 3))[0]
    sizes = tables.sum(axis=1)
    weights, risks = sizes.prod(axis=0) / sizes.sum(axis=0), tables[:, 0] / sizes
    found = Sample(np.arange(200)).effect(hits, shown, ~shown, strata)
    assert found.value == pytest.approx(np.average(risks[0] - risks[1], weights=weights))


def test_a_gap_that_closes_has_not_risen():
    pairs = drawn(0, 2000, 1, 0)
    west, own = np.array(pairs.now.groups["site"]) == "west", pairs.now.answers[AS_MEASURED]
    biased = Answers(own.said * ~(west & (np.arange(2000) % 3 == 0)))
    closed = replace(pairs, earlier=replace(pairs.earlier, answers={AS_MEASURED: biased}))
    assert change_of(closed, "gap").high < 0


def test_cases_are_paired_by_content_label_and_group_in_any_order_of_rows_and_classes():
    pairs, back = drawn(0, 60, 1, 0.8), slice(None, None, -1)
    old, said = pairs.earlier, pairs.earlier.answers[AS_MEASURED]
    turned = replace(
        old,
        classes=old.classes[back],
        keys=old.keys[back],
        labels=1 - old.labels[back],
        groups={"site": old.groups["site"][back]},
        answers={
            AS_MEASURED: Answers(
                1 - said.said[back], said.probabilities[back, back], said.ranks[back, back]
            )
        },
    )
    for measure in ("precision", "auc"):
        assert change_of(Pairs.of(turned, pairs.now), measure) == change_of(pairs, measure)
    regrouped = {"site": ["north", *old.groups["site"][1:]]}
    assert Pairs.of(replace(old, groups=regrouped), pairs.now).removed == 1
    assert Pairs.of(replace(old, labels=1 - old.labels), pairs.now) is None
