"""The checks on specificity, negative predictive value, F1, AUC and calibration."""

import functools

import numpy as np
import pytest
from scipy.special import expit

from auditor.analyses.performance.answered import Answered
from auditor.analyses.performance.measures import measure_performance
from auditor.record.performance import MEASURES, Loss
from auditor.record.recounts import Recount
from tests.factories import make_policy, make_record
from tests.policy.test_regression import BASE, earlier

LIMITS = {
    "specificity": {"min": 0.85},
    "npv": {"min": 0.85},
    "f1": {"min": 0.8},
    "auc": {"min": 0.95},
    "calibration": {"max": 0.05},
}


@functools.cache
def screening(apart=3.0, *, claimed=3.0, prevalence=0.3, hard=False, n=3000):
    """The classes' scores lie `apart`, and the probabilities are true if that is `claimed`."""
    rng = np.random.default_rng(0)
    labels = (rng.random(n) < prevalence).astype(int)
    odds = claimed * (rng.normal(size=n) + apart * (labels - 0.5))
    odds += np.log(prevalence / (1 - prevalence))
    return measure_performance(
        Answered(
            labels=labels,
            predictions=(odds > 0).astype(int),
            units=np.arange(n),
            classes=["cat", "coffee"],
            log_probabilities=None if hard else np.log(expit(np.column_stack([-odds, odds]))),
        )
    )


def result(check, performance, keys=None, **parts):
    policy = make_policy({"id": "r", "check": check, **LIMITS.get(check, {}), **(keys or {})})
    return make_record(policy=policy, performance=performance, **parts).rules[0]


@pytest.mark.parametrize("scope", [{}, {"class": "coffee"}, {"over": "mean"}])
@pytest.mark.parametrize("check", LIMITS)
def test_a_good_model_passes_and_a_poor_one_fails(check, scope):
    assert result(check, screening(), scope).status == "pass"
    assert result(check, screening(0.3), scope).status == "fail"


@pytest.mark.parametrize("check", LIMITS)
def test_a_rule_must_also_pass_without_near_copies(check):
    again = Recount(view="without_near_copies", images=9, performance=screening(0.3), attributes=[])
    found = result(check, screening(), recounts=[again])
    assert (found.status, "near copies" in found.sentence) == ("inconclusive", True)


@pytest.mark.parametrize("check", LIMITS)
def test_skipped_images_that_could_turn_a_rule_hold_it(check):
    row, side = screening().classes[1], next(iter(LIMITS[check]))
    figure = getattr(row, check.replace("calibration", "calibration_error"))
    keys = {"class": "coffee", side: figure.low if side == "min" else figure.high}
    for skipped, status in ((1, "pass"), (90, "inconclusive")):
        losses = [Loss(class_="coffee", skipped=skipped, overlapping=0)]
        data = BASE.data.model_copy(update={"skipped": skipped, "losses": losses})
        assert result(check, screening(), keys, data=data).status == status


@pytest.mark.parametrize("scope", [{}, {"class": "coffee"}, {"over": "mean"}])
def test_hard_labels_leave_auc_and_calibration_not_assessed(scope):
    for check in LIMITS:
        found = result(check, screening(hard=True), scope)
        needs_scores = check in ("auc", "calibration")
        assert found.status == ("not_assessed" if needs_scores else "pass")
        assert ("hard labels" in found.sentence) == needs_scores


def test_a_rare_class_is_the_worst_and_its_prevalence_is_named():
    rare = screening(1.0, claimed=1.0, prevalence=0.02)
    assert result("specificity", rare).status == result("f1", rare).status == "fail"
    sentence = result("npv", rare, {"class": "coffee"}).sentence
    assert "how common “coffee” is, and 2" in sentence
    assert "never gives it would meet this limit" in sentence


@pytest.mark.parametrize("metric", LIMITS)
def test_regression_knows_which_way_is_worse(metric):
    def status(before, now):
        keys = {"metric": metric, "max": 0.05}
        return result("regression", now, keys, previous=earlier(performance=before)).status

    assert status(screening(), screening(0.3)) == "fail"
    assert status(screening(0.3), screening()) == "pass"
    stored = [row.model_copy(update=dict.fromkeys(MEASURES)) for row in screening().classes]
    assert status(screening().model_copy(update={"classes": stored}), screening()) == "not_assessed"
