"""A measure in each group, and the advice where an estimate is beyond its limit."""

import numpy as np
import pytest
from pydantic import ValidationError

from auditor.analyses.groups.grouping import Grouping
from auditor.analyses.groups.measures import measure_attributes
from auditor.analyses.performance.answered import Answered
from auditor.analyses.performance.measures import measure_performance
from auditor.policy.evaluate import evaluate
from auditor.record.performance import Loss
from auditor.record.recounts import Recount
from auditor.spec.settings import GroupSettings
from auditor.spec.writing import to_yaml
from tests.factories import make_policy
from tests.policy.helpers import BASE, GAP, audit, lit, result

FLOORS = ("accuracy", "recall", "precision", "specificity", "npv", "f1", "auc")
RULES = [{"check": check, "min": 0.8} for check in FLOORS] + [{"check": "calibration", "max": 0.15}]
each_measure = pytest.mark.parametrize(
    "rule", [rule | {"attribute": "light"} for rule in RULES], ids=lambda rule: rule["check"]
)
GOOD = lit(0.97, 0.97, 150)


def status(rule, *cells, **keys):
    return result(rule, *cells, sure=0.97, **keys).status


def again(record, **changes):
    return evaluate(record.model_copy(update=changes))[0]


@each_measure
def test_one_bad_group_fails_what_passes_over_all_images(rule):
    cells = [
        (c, g, hits, n) for c in (0, 1) for g, hits, n in (("day", 970, 1000), ("night", 8, 60))
    ]
    assert status(rule, *GOOD) == status(rule | {"attribute": None}, *cells) == "pass"
    assert status(rule, *cells) == "fail"


@each_measure
def test_a_group_that_is_small_absent_or_guessed_never_passes(rule):
    assert status(rule, *GOOD, (0, "dusk", 4, 4), (1, "dusk", 4, 4)) == "inconclusive"
    assert status(rule, *GOOD, probe={"groups": ["day", "night", "dusk"]}) == "not_assessed"
    assert status(rule, *GOOD, attributes=[]) == "not_assessed"
    guessed = {"model_labelled": True}
    assert status(rule, *GOOD, probe=guessed) == "inconclusive"
    assert status(rule | {"evidence": "model-labelled"}, *GOOD, probe=guessed) == "pass"


@each_measure
def test_images_with_no_value_are_judged_unless_they_are_few(rule):
    assert status(rule, *GOOD, (0, None, 0, 2), (1, None, 0, 2)) == "pass"
    assert status(rule, *GOOD, (0, None, 5, 100), (1, None, 1, 2)) != "pass"


@each_measure
def test_withheld_figures_lost_images_and_recounts_hold_a_pass(rule):
    record = audit(rule, *GOOD, sure=0.97)
    labels = np.repeat([0, 1, 0, 1], [150, 150, 150, 4])
    scores = np.log(np.where(np.eye(2)[labels], 0.99, 0.01))
    cases = Answered(
        labels=labels,
        predictions=labels,
        units=np.arange(454),
        classes=["cat", "dog"],
        log_probabilities=scores,
    )
    light = Grouping("light", ["day"] * 300 + ["night"] * 154)
    covered = measure_attributes(cases, [light], GroupSettings(), order=np.arange(454))
    held = again(record, attributes=covered)
    assert (held.status, "withheld" in held.sentence) == ("inconclusive", True)

    lost = Loss(class_="cat", skipped=30, overlapping=0)
    data = record.data.model_copy(update={"skipped": 30, "losses": [lost]})
    attribute = record.attributes[0].model_copy(
        update={"losses": [lost.model_copy(update={"group": "night"})]}
    )
    assert "“night”" in again(record, data=data, attributes=[attribute]).sentences[1]

    worse = audit(rule, *lit(0.97, 0.2, 150), sure=0.97)
    recount = Recount(
        view="without_near_copies",
        images=5,
        performance=record.performance,
        attributes=worse.attributes,
    )
    assert again(record, recounts=[recount]).status == "inconclusive"


@pytest.mark.parametrize("check", FLOORS)
def test_a_few_skipped_images_weigh_more_in_a_small_group(check):
    rule = {"check": check, "min": 0.8, "attribute": "light"}
    cells = [(c, g, n, n) for c in (0, 1) for g, n in (("day", 1000), ("night", 25))]
    record = audit(rule, *cells, sure=0.97)
    losses = [Loss(class_="cat", skipped=20, overlapping=0)]  # Their group is not known.
    data = record.data.model_copy(update={"skipped": 20, "losses": losses})
    assert [record.rules[0].status, again(record, data=data).status] == ["pass", "inconclusive"]


def test_many_classes_share_out_no_group_s_timidity():
    labels, night = np.arange(1200) % 15, np.arange(1200) >= 600
    sure = np.where(night, 0.55, 0.99)[:, None]
    scores = np.log(np.where(np.eye(15)[labels], sure, (1 - sure) / 14))
    cases = Answered(
        labels=labels,
        predictions=labels,
        units=np.arange(1200),
        classes=[*"abcdefghijklmno"],
        log_probabilities=scores,
    )
    light = Grouping("light", np.where(night, "night", "day").tolist())
    measured = {
        "performance": measure_performance(cases),
        "attributes": measure_attributes(cases, [light], GroupSettings(), in_full=["light"]),
    }

    def judged(**rule):
        return again(
            BASE, policy=make_policy({"id": "r", "attribute": "light", **rule}), **measured
        )

    assert judged(check="auc", min=0.8).status == "pass"
    for scope in ({}, {"class": "a"}):
        timid = judged(check="calibration", max=0.1, **scope)
        assert (timid.status, timid.value) == ("fail", pytest.approx(0.45))


def test_a_policy_without_the_keys_is_written_as_before():
    assert "attribute" not in (text := to_yaml(make_policy({"id": "r", **RULES[1]})))
    assert "evidence" not in text
    with pytest.raises(ValidationError, match="Name one"):
        make_policy({"id": "r", **RULES[0], "evidence": "labelled"})


@pytest.mark.parametrize(
    ("rule", "cells", "movable"),
    [
        ({"check": "accuracy", "min": 0.85}, lit(0.8, 0.8, 10), True),
        ({"check": "recall", "min": 0.85}, lit(0.8, 0.8, 20), True),
        ({"check": "recall", "min": 0.85, "attribute": "light"}, lit(1, 0.8, 30), True),
        ({"check": "worst_group", "min": 0.85}, [*lit(1, 0.8, 30), (0, "dusk", 2, 2)], True),
        (GAP, lit(0.9, 0.75, 60), False),
    ],
)
def test_beyond_the_limit_the_advice_is_not_more_images(rule, cells, movable):
    found = result(rule, *cells, sure=0.9)
    assert (found.status in ("inconclusive", "not_assessed"), found.more_images) == (True, None)
    assert found.next_step.startswith("Ask the engineer to improve the model")
    assert ("threshold" in found.next_step) == movable
    assert "threshold" not in result(rule, *cells).next_step  # Hard labels have none.
