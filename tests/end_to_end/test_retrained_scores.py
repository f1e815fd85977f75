"""A retraining changes many answers at the threshold. The scores tell that from a real growth."""

from datetime import date
from functools import partial

import numpy as np
import pytest

from auditor.policy import carry_over
from auditor.record.bundle import open_bundle
from tests.end_to_end.releases import LABELS, SHORTCUTS, WEST, N

pytestmark = pytest.mark.usefixtures("stand_ins")

SIGNED, RETRAINING = np.random.default_rng(1).normal([[-0.6], [0]], [[1], [0.35]], (2, N))
AT_WEST = np.where(LABELS == WEST, 0.5, -0.5)


def test_scores_give_the_comparison_the_power_that_the_answers_lack(versions):
    versions.signed(SIGNED, [SHORTCUTS])
    assert np.mean((SIGNED > 0) != (SIGNED + RETRAINING > 0)) > 0.08
    graded = versions.audit(SIGNED + RETRAINING, [SHORTCUTS])
    assert graded.code == 0, graded.console
    assert graded.record["search"]["smallest_detectable_growth"] <= 0.15
    hard = versions.audit(np.where(SIGNED + RETRAINING > 0, 9.0, -9.0), [SHORTCUTS])
    assert hard.record["search"]["smallest_detectable_growth"] > 0.15


def test_a_growth_of_15_points_under_a_retraining_is_held(versions):
    versions.signed(SIGNED + 0.15 * AT_WEST, [SHORTCUTS], findings=None)
    grown = versions.audit(SIGNED + RETRAINING + 0.6 * AT_WEST, [SHORTCUTS])
    assert (grown.code, "grown: " in grown.console) == (3, True), grown.console


def test_a_decision_outlasts_a_jump_only_where_the_scores_show_it_to_be_noise(versions):
    versions.signed(SIGNED + AT_WEST, [SHORTCUTS])
    record = open_bundle(versions.audit(SIGNED + AT_WEST, [SHORTCUTS]).bundle).record
    earlier = record.previous.decisions[0]
    (same,) = (f for f in record.findings if f.id == earlier.finding.id)

    def like(part, **update):
        return part.model_copy(update=update)

    def jumped(by, **growth):
        effect = like(same.effect, value=same.effect.value + by)
        return like(same, **unsure, effect=effect, growth=like(same.growth, **growth))

    unsure = {"status": "inconclusive", "advice": "unclear"}
    noisy, lapse = jumped(0.2, smoothed=0.07), partial(carry_over.lapse, pull_request=True)
    assert lapse(record, earlier, noisy) is None
    assert "has grown" in carry_over.lapse(record, earlier, noisy)
    for finding in (
        jumped(0.2, smoothed=0.08),
        jumped(0.2, smoothed=None),
        jumped(0.2, significant=True),
        jumped(0.2, change=like(same.growth.change, value=0.25)),
        like(noisy, status="confirmed"),
        like(noisy, advice="shortcut"),
    ):
        assert "has grown" in lapse(record, earlier, finding)
    risk = like(earlier, decision=like(earlier.decision, decision="accepted", until=date.max))
    assert "has grown" in lapse(record, risk, noisy)
    grown_since_the_decision = like(record.previous, findings=[jumped(0.1)])
    assert "has grown" in lapse(like(record, previous=grown_since_the_decision), earlier, noisy)
    lost_images = like(record, pairing=like(record.pairing, removed=1))
    assert "has grown" in lapse(lost_images, earlier, noisy)
