"""The excess, the advice that follows from it, and which findings become parts."""

import numpy as np
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st

from auditor.analyses.shortcuts.advice import advise
from auditor.analyses.shortcuts.effects import measure_effect
from auditor.analyses.shortcuts.findings import Found
from auditor.analyses.shortcuts.presence import Split
from auditor.analyses.shortcuts.questions import with_parts
from auditor.record.base import Estimate
from auditor.stats.amplification import excess
from auditor.tasks.outcomes import Outcomes
from tests.factories import make_finding


def drawn(seed, copies, lean=0.2):
    """Each unit's images are all alike. The true excess is `lean` / 2."""
    rng, units = np.random.default_rng(seed), np.repeat(np.arange(200), copies)
    present, true, flips = (rng.random((3, 200)) < [[0.4], [0.5], [lean]])[:, units]
    return {"said": true | (present & flips), "true": true, "present": present, "units": units}


@given(st.integers(0, 999), st.integers(1, 3), st.integers(1, 3))
def test_the_excess_is_a_slope_with_errors_clustered_by_unit(seed, copies, strata):
    data = drawn(seed, copies)
    found = excess(**data, strata=data["units"] % strata)
    design = np.c_[data["present"], np.eye(strata)[data["units"] % strata]]
    fit = sm.OLS(data["said"] * 1.0 - data["true"], design).fit(
        cov_type="cluster", cov_kwds={"groups": data["units"]}
    )
    low, high = fit.conf_int()[0]
    assert found.value == pytest.approx(fit.params[0])
    assert 0.98 * (high - low) <= found.high - found.low <= high - low + 0.06


@pytest.mark.parametrize("copies", [1, 4])
def test_its_interval_covers_the_truth(copies):
    zeros = np.zeros(200 * copies, dtype=int)
    found = [excess(**drawn(seed, copies), strata=zeros) for seed in range(400)]
    assert np.mean([each.low <= 0.1 <= each.high for each in found]) >= 0.92


def around(value, margin=0.1):
    return Estimate(value=value, low=value - margin, high=value + margin)


@pytest.mark.parametrize(
    ("beyond", "labels", "skew", "advice"),
    [
        (0.34, 0.02, None, "shortcut"),
        (0.12, 0, around(0.5), "shortcut"),
        (0.12, 0, None, "unclear"),
        (0.25, 0, around(0), "unclear"),
        (0.25, -0.41, None, "unclear"),
        (0.13, 0.45, around(0.45), "follows the labels"),
        (0, 0.9, around(0.9), "follows the labels"),
    ],
)
def test_advice(beyond, labels, skew, advice):
    assert advise(around(beyond), around(labels), skew) == advice


@pytest.mark.parametrize(("own_effect", "is_part"), [(0, True), (0.4, False)])
def test_an_echo_is_a_part_and_a_shortcut_of_its_own_is_not(own_effect, is_part):
    rng, labels = np.random.default_rng(0), np.arange(800) % 2
    cause = rng.random(800) < 0.5
    echo = cause ^ (rng.random(800) < 0.15)
    said = labels | (rng.random(800) < 0.55 * cause + own_effect * echo)
    outcomes = Outcomes(labels, said, np.arange(800))

    def found(name, shown):
        split = Split(shown, ~shown, 5.0)
        effect = measure_effect(split=split, class_index=1, outcomes=outcomes).estimate
        finding = make_finding(name).model_copy(update={"id": name, "effect": effect})
        return Found(finding, 1, split, 1.0 * shown, [])

    first, second = with_parts([found("cause", cause), found("echo", echo)], outcomes, None, [])
    assert (first.finding.part_of, second.finding.part_of) == (None, "cause" if is_part else None)
