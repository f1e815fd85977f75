"""The test and its power, where cases are objects in images and only failures are explained."""

import numpy as np
import pytest
from scipy.special import ndtri

from auditor.analyses.shortcuts.candidates import Candidate, Candidates
from auditor.analyses.shortcuts.merge import merge
from auditor.analyses.shortcuts.power import smallest_detectable_effect
from auditor.analyses.shortcuts.presence import Split
from auditor.analyses.shortcuts.scan import Scan
from auditor.stats.covariate import Covariate
from auditor.tasks.outcomes import Outcomes

IMAGES = np.repeat(np.arange(150), np.tile([1, 1, 2, 3, 8], 30))
N, ONES = len(IMAGES), np.ones(len(IMAGES), int)


def outcomes_of(failed, units=IMAGES):
    return Outcomes(np.ones_like(units), 1 - failed, units, is_one_sided=True)


def failures(rates, rng, clustering=0.5):
    hidden = clustering**0.5 * rng.normal(size=N)[IMAGES]
    return hidden + (1 - clustering) ** 0.5 * rng.normal(size=N) < ndtri(rates)


def causes(scores, failed, sizes):
    """Return the columns that are causes, where size is the last, and the test."""
    small = sizes < np.median(sizes)
    items = [Candidate(str(n), "pixels") for n in range(scores.shape[1])]
    items += [Candidate("size", "metadata", exact=Split(small, ~small, np.inf), is_size=True)]
    table = np.c_[scores, small].astype(np.float32)
    candidates = Candidates(items, table, np.zeros((len(items), 2)), ONES, Covariate(sizes))
    given = {"outputs": failed[:, None].astype(np.float32), "outcomes": outcomes_of(failed)}
    scan = Scan(candidates=candidates, captioned=np.zeros(N, bool), seed=0, alpha=0.05, **given)
    merged = merge(
        candidates, scan=scan, alpha=0.05, least=0.05, tolerance=0.2, names_of=lambda _: [], **given
    )
    return [cause.column for cause in merged.causes], scan


def test_what_only_follows_size_is_no_cause_even_within_its_halves():
    rng = np.random.default_rng(0)
    sizes, real = rng.uniform(size=N), rng.random(N) < 0.3
    failed = failures(0.02 + 0.5 * (1 - sizes) ** 2 + 0.4 * real, rng, 0)
    echoes = np.c_[np.log(sizes), sizes < 0.2, sizes] + rng.normal(0, 0.1, (N, 3))
    assert causes(np.c_[echoes, real], failed, sizes)[0] == [4, 3]


def test_failures_that_cluster_by_image_are_not_put_down_to_its_scene():
    rng, alarms = np.random.default_rng(1), 0
    for rate in [0.03, 0.3] * 12:
        scenes = rng.exponential(size=(N, 40))[IMAGES] ** 2
        alarms += bool(causes(scenes, failures(np.full(N, rate), rng), rng.uniform(size=N))[0])
    assert alarms <= 3


def test_an_effect_of_the_stated_size_is_usually_found():
    rng, effect, found, stated = np.random.default_rng(2), 0.4, [], []
    for _ in range(12):
        has = (rng.random(N) < 1 / 3)[IMAGES]
        failed = failures(0.1 + effect * has, rng, 0.8)
        scenes = np.c_[has, rng.normal(size=(N, 20))[IMAGES]]
        columns, scan = causes(scenes, failed, rng.uniform(size=N))
        kind = {"critical": scan.critical(0.05)["pixels"], "graded": False, "reliability": 1}
        effect = smallest_detectable_effect(class_index=1, outcomes=outcomes_of(failed), **kind)
        found.append(0 in columns)
        stated.append(effect)
    assert np.mean(found) >= 0.8
    assert np.mean(stated) < 0.5


def test_objects_count_for_less_where_they_fail_together_and_rare_failures_hide_little():
    def smallest(failed, units):
        outcomes = outcomes_of(failed, units)
        kind = {"critical": 4, "graded": False, "reliability": 0.85}
        return smallest_detectable_effect(class_index=1, outcomes=outcomes, **kind)

    cases, units = np.arange(2000), np.arange(2000) // 10
    spread = np.random.default_rng(0).random(2000) < 0.3
    alone = smallest(units[::10] % 10 < 3, units[::10])
    assert smallest(spread, cases) <= smallest(spread, units) < alone / 2
    assert smallest(units % 10 < 3, units) == pytest.approx(alone, abs=0.02)
    # With no failure in 200 images, the rate is under 1 - 0.025 ** (1 / 200), or 1.83%.
    assert smallest(np.zeros(2000, bool), units) == 0.06
