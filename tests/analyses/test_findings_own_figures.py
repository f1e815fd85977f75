"""Each figure and sentence of a finding is about that finding's images."""

import numpy as np
import pytest

from auditor.analyses.shortcuts.effects import measure_effect, raised_by
from auditor.analyses.shortcuts.presence import Split
from auditor.tasks.outcomes import Outcomes
from tests.analyses.made_up_search import LABELS, N, search, sound_model, word


def test_a_candidate_is_left_out_only_if_its_interval_is_under_the_tolerance():
    """On 24 of 1,200 images. It moves all their outputs, and few of their answers."""
    rng, labels = np.random.default_rng(4), np.arange(1200) % 2
    rare = np.arange(1200) < 24
    leaning = sound_model(rng, labels)
    leaning[rare] = np.where(labels[rare], 3.0, -0.01)
    leaning[[0, 2]] = 0.01
    given = {"labels": labels, "values": {"ward = 7": rare}}
    (finding,) = search({}, leaning, **given).findings
    assert (finding.concept, finding.status) == ("ward = 7", "inconclusive")
    assert finding.effect.low < 0 < 0.2 < finding.effect.high
    assert search({}, leaning, tolerance=0.9, **given).findings == []


@pytest.mark.parametrize(("shift", "findings"), [(2, 0), (6.5, 1)])
def test_a_kind_of_image_in_one_class_is_a_finding_only_if_answers_change(shift, findings):
    rng = np.random.default_rng(0)
    kind = (LABELS == 1) & (rng.random(N) < 0.3)
    leaning = 12 * (LABELS - 0.5) + rng.normal(size=N) - shift * kind
    assert len(search({"_kind": word(kind, rng)}, leaning).findings) == findings


def test_a_large_difference_on_too_few_images_is_not_given_as_no_effect():
    """Four of class 1 have it, and one of those is answered rightly, against 80% without it."""
    shown = np.where(LABELS == 1, np.arange(N) >= N - 4, np.arange(N) % 2 == 0)
    said = LABELS * np.where(shown, np.arange(N) == N - 1, np.arange(N) % 5 > 0)
    split, outcomes = Split(shown, ~shown, 5.0), Outcomes(LABELS, said, np.arange(N))
    assert measure_effect(split=split, class_index=1, outcomes=outcomes).estimate.value is None
    raised = raised_by(split, outcomes.classes, outcomes, 0.05)
    assert (raised.class_index, raised.lacking, raised.effect.high) == (0, False, 1)
    assert raised.effect.size == pytest.approx(0.55, abs=0.01)


def test_a_column_does_not_name_images_that_only_resemble_its_own():
    rng = np.random.default_rng(1)
    thing = rng.random(N) < 0.5
    column = thing ^ (np.arange(N) % 40 == 0)
    leaning = sound_model(rng) + 3 * (thing - 0.5)
    (found,) = search({"_thing": word(thing, rng)}, leaning, values={"size = 9": column}).found
    assert found.finding.concept == "size = 9"
    assert (found.sides[0] == column).all()


def test_a_matter_of_degree_is_marked_as_cut_in_half():
    rng = np.random.default_rng(2)
    degree, thing = rng.normal(size=N), rng.random(N) < 0.5
    for scores, halves in ((degree, True), (word(thing, rng), False)):
        found = search({"_it": scores}, sound_model(rng) + scores - scores.mean())
        assert found.findings[0].halves is halves


def test_what_is_also_tied_to_a_class_is_never_said_to_be_within_the_tolerance():
    rng, labels = np.random.default_rng(3), np.repeat([0, 1], 2000)
    degree = rng.normal(size=len(labels))
    leaning = sound_model(rng, labels) + 0.2 * degree
    (alone,) = search({"_it": degree}, leaning, labels=labels, tolerance=0.3).findings
    assert "within the limit" in alone.sentence
    (tied,) = search({"_it": degree + 6 * labels}, leaning, labels=labels, tolerance=0.3).findings
    assert (tied.status, tied.effect.high, bool(tied.comparisons)) == ("inconclusive", 1, True)
    assert "within the limit" not in tied.sentence


def test_a_column_that_mostly_goes_with_the_class_is_measured_though_it_is_not_significant():
    """Its 8 exceptions a class are too few to test, and too many for a tie."""
    rng, labels = np.random.default_rng(0), np.arange(120) % 2
    column = (labels == 1) ^ (np.arange(120) < 16)
    leaning = sound_model(rng, labels) + 0.4 * (column - 0.5)
    finding = search({}, leaning, labels=labels, values={"view = AP": column}).named["view = AP"]
    assert (finding.concept, finding.status, finding.p > 0.05) == (
        "view = AP",
        "inconclusive",
        True,
    )
