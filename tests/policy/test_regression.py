import functools

import numpy as np
import pytest
from pydantic import ValidationError
from statsmodels.stats.proportion import confint_proportions_2indep, proportion_confint

from auditor.analyses.performance.answered import Answered
from auditor.analyses.performance.measures import measure_performance
from auditor.policy.limits import Figure
from auditor.policy.regression import _among, difference
from auditor.record.previous import PreviousAudit
from auditor.report.render import render_html
from tests.bundles import make_bundle
from tests.factories import STARTED, around, make_attribute, make_policy, make_record

SIGNER = {"key": "0" * 64, "name": "Example", "role": "owner", "decision": "approve"}
BASE = make_record()


@functools.cache
def performance(*recalls, n=2000):
    """None stands for a class with no images."""
    labels = np.repeat([i for i, recall in enumerate(recalls) if recall is not None], n)
    hits = np.concatenate([np.arange(n) < r * n for r in recalls if r is not None])
    return measure_performance(
        Answered(
            labels=labels,
            predictions=np.where(hits, labels, 1 - labels),
            units=np.arange(len(labels)),
            classes=["cat", "coffee"],
        )
    )


def earlier(**changes):
    fields = {
        "system": BASE.system,
        "finished": STARTED,
        "record_digest": "1" * 64,
        "weights_digest": "2" * 64,
        "policy_digest": "3" * 64,
        "data_digest": BASE.data.digest,
        "signers": [SIGNER | {"time": STARTED}],
        "policy": BASE.policy,
        "expected": {},
        "performance": performance(0.9, 0.9),
        "attributes": [make_attribute()],
        "findings": [],
        "decisions": [],
    }
    return PreviousAudit.model_validate(fields | changes)


def judged(keys=None, *, previous=None, **now):
    policy = make_policy({"id": "r", "check": "regression", "max": 0.05, **(keys or {})})
    now = {"performance": performance(0.9, 0.9), "attributes": [make_attribute()]} | now
    return make_record(policy=policy, previous=previous or earlier(), **now)


def status(*arguments, **options):
    return judged(*arguments, **options).rules[0].status


@pytest.mark.parametrize("counts", [(56, 70, 48, 80), (9, 10, 3, 10), (10, 10, 0, 20)])
def test_the_interval_is_newcombes(counts):
    figures = [
        Figure(hits / n, *proportion_confint(hits, n, method="wilson"))
        for hits, n in (counts[:2], counts[2:])
    ]
    ours = difference(*figures)
    theirs = confint_proportions_2indep(*counts, method="newcomb")
    assert (ours.low, ours.high) == pytest.approx(theirs)


def test_at_the_limit_neither_a_pass_nor_a_failure_comes_too_often():
    """Twenty classes have each fallen by just the limit."""
    draws, n = np.random.default_rng(0), 200
    lows, highs = proportion_confint(np.arange(n + 1), n, method="beta")
    rates = [Figure(hits / n, lows[hits], highs[hits]) for hits in range(n + 1)]
    falls = [
        [_among(difference(rates[old], rates[new]), 20) for old, new in audit]
        for audit in draws.binomial(n, [0.9, 0.85], (1000, 20, 2))
    ]
    assert np.mean([any(fall.low > 0.05 for fall in audit) for audit in falls]) <= 0.025
    assert np.mean([fall.high <= 0.05 for audit in falls for fall in audit]) <= 0.025


@pytest.mark.parametrize(
    ("recall", "expected"), [(0.95, "pass"), (0.9, "pass"), (0.85, "inconclusive"), (0.8, "fail")]
)
def test_three_values(recall, expected):
    (rule,) = (r for r in judged(performance=performance(recall, recall)).rules if r.id == "r")
    assert (rule.status, rule.value) == (expected, pytest.approx(0.9 - recall))
    assert bool(rule.more_images) == (expected == "inconclusive")


def test_with_no_earlier_audit_it_is_not_assessed():
    record = make_record(policy=make_policy({"id": "r", "check": "regression", "max": 1}))
    assert (record.rules[0].status, record.verdict) == ("not_assessed", "undecided")


def test_one_class_cannot_hide_behind_another():
    now = {"performance": performance(0.99, 0.8)}
    assert status(**now) == status({"metric": "recall", "over": "mean"}, **now) == "pass"
    assert status({"metric": "recall", "class": "cat"}, **now) == "pass"
    assert status({"metric": "precision"}, **now) == "inconclusive"
    rule = judged({"metric": "recall"}, **now).rules[0]
    assert rule.status == "fail"
    assert "for “coffee” was 90%, and it is now 80%" in rule.sentence
    for over in ("worst", "mean"):
        keys = {"metric": "recall", "over": over}
        assert status(keys, performance=performance(0.9, None)) == "not_assessed"


def test_an_unfit_yardstick_can_fail_a_release_but_not_pass_it():
    other = earlier(data_digest="4" * 64)
    rejected = earlier(signers=[SIGNER | {"time": STARTED, "decision": "reject"}])
    for previous in (other, rejected):
        assert status(previous=previous) == "not_assessed"
        assert status(previous=previous, performance=performance(0.7, 0.7)) == "fail"
    assert status({"same_data": False}, previous=other) == "pass"


def test_the_same_weights_on_the_same_data_have_not_changed():
    same = earlier(weights_digest=BASE.model.weights_digest)
    assert status({"max": 0}) == "inconclusive"
    assert status({"max": 0}, previous=same) == "pass"
    assert status({"max": 0}, previous=same, performance=performance(0.8, 0.8)) == "fail"


@pytest.mark.parametrize("metric", ["gap", "worst_group"])
def test_groups(metric):
    keys = {"metric": metric, "max": 0.1}

    def now(night=(173, 0.86), **more):
        groups = {"day": (220, 0.92), "night": night}
        return {"attributes": [make_attribute(groups=groups, **more)]}

    assert status(keys, **now()) == status(keys | {"attribute": "lighting"}, **now()) == "pass"
    (wide,) = now((173, 0.6))["attributes"]
    rows = [row.model_copy(update={"gap": around(0.32, 0.08)}) for row in wide.classes]
    worse = {"attributes": [wide.model_copy(update={"classes": rows})]}
    assert status(keys, **worse) == "fail"
    assert status(keys, **now((3, 0.0))) == status(keys, attributes=[]) == "not_assessed"
    assert status(keys, previous=earlier(attributes=[])) == "not_assessed"
    assert status(keys, **now(source="model-labelled")) == "inconclusive"
    assert status(keys | {"evidence": "model-labelled"}, **now(source="model-labelled")) == "pass"


def test_a_key_that_would_do_nothing_is_refused():
    with pytest.raises(ValidationError, match="metric"):
        judged({"metric": "recall", "attribute": "lighting"})


def test_the_report_shows_an_improvement(tmp_path):
    bundle = make_bundle(tmp_path, judged(performance=performance(0.95, 0.95)))
    assert "was 90%, and it is now 95%" in render_html(bundle)
