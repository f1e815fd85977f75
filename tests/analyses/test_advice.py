"""The excess, the advice that follows from it, and which findings become parts."""

from types import SimpleNamespace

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
from auditor.record.findings import GroupLink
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


def test_a_vague_word_needs_a_larger_excess_than_a_plain_thing():
    figures = around(0.25), around(0), None
    assert [advise(*figures, kind) for kind in ("thing", "chance")] == ["shortcut", "unclear"]


LABELS = np.arange(800) % 2


def asked(said, forbidden=(), **things):
    """By name, the question that each thing belongs to. One is its sides, or those and fields."""
    outcomes, ranked = Outcomes(LABELS, said, np.arange(800)), []
    for column, (name, thing) in enumerate(things.items()):
        shown, fields = thing if isinstance(thing, tuple) else (thing, {})
        split = Split(shown, ~shown, 5.0, fields.get("halves", False))
        measured = measure_effect(split=split, class_index=1, outcomes=outcomes)
        effect, fields = measured.estimate, fields | {"comparisons": measured.comparisons}
        status = "confirmed" if (effect.low or 0) > 0.05 and shown.sum() > 20 else "inconclusive"
        usual = {"id": name, "effect": effect, "status": status, "named_by": None, "unnamed": True}
        finding = make_finding(name).model_copy(update=usual | fields)
        ranked.append(Found(finding, 1, split, 1.0 * shown, [column]))
    namer = SimpleNamespace(passing=lambda *_: [])
    found = with_parts(
        ranked, outcomes, {"own": (namer, [[*things].index(n) for n in forbidden])}, 0.2
    )
    return {one.finding.id: one.finding.part_of or one.finding.id for one in found}


def cause_and_echo(own_effect=0):
    rng = np.random.default_rng(0)
    cause = rng.random(800) < 0.5
    echo = cause ^ (rng.random(800) < 0.15)
    return LABELS | (rng.random(800) < 0.55 * cause + own_effect * echo), cause, echo


@pytest.mark.parametrize(("own_effect", "question"), [(0, "cause"), (0.4, "echo")])
def test_an_echo_is_a_part_and_a_shortcut_of_its_own_is_not(own_effect, question):
    said, cause, echo = cause_and_echo(own_effect)
    assert asked(said, cause=cause, echo=echo) == {"cause": "cause", "echo": question}


def test_an_echo_that_changes_no_answer_is_a_part_though_it_goes_with_the_other_class():
    rows = np.arange(800)
    cause = np.where(LABELS == 1, rows >= 160, rows < 160)
    echo = (LABELS == 0) & (rows < 320)
    assert asked(1 * cause, cause=cause, echo=echo) == {"cause": "cause", "echo": "cause"}


def test_a_forbidden_concept_and_a_declared_group_stay_questions():
    said, cause, echo = cause_and_echo()
    assert asked(said, ["echo"], cause=cause, echo=echo)["echo"] == "echo"
    link = GroupLink(attribute="sex", group="F", share=0.9, others=0.1, model_labelled=False)
    assert asked(said, cause=cause, echo=(echo, {"goes_with": [link]}))["echo"] == "echo"


def test_matters_of_degree_are_one_question_which_an_unnamed_tie_leads():
    first, second = np.random.default_rng(1).random((2, 800)) < 0.5
    said = LABELS | (first & second)
    graded = {"halves": True, "advice": "follows the labels"}
    things = {"first": (first, graded), "second": (second, graded)}
    assert set(asked(said, **things).values()) == {"first"}
    assert set(asked(said, **things, look=(LABELS == 1, {"tie": "AA=="})).values()) == {"look"}
    things["second"] = second, graded | {"named_by": "word", "unnamed": False}
    assert asked(said, **things)["second"] == "second"


def test_unsettled_findings_are_one_question_but_each_rare_large_one_stays():
    rare = {f"rare {n}": np.arange(800) // 12 == n for n in range(4)}
    said = LABELS | rare["rare 2"] | rare["rare 3"] | np.isin(np.arange(800), [0, 12])
    questions = asked(said, **rare)
    assert [*questions] == ["rare 2", "rare 0", "rare 1", "rare 3"]
    assert [*questions.values()] == ["rare 2", "rare 2", "rare 2", "rare 3"]


def test_a_common_thing_with_no_figure_is_not_taken_to_be_within_the_tolerance():
    rows = np.arange(800)
    rare, exceptions = rows // 12 == 5, np.isin(rows, [0, 2, 4, 6])
    stamp = (LABELS == 1) & (rows < 600) | exceptions
    said = LABELS | exceptions | (rows == 60)
    assert asked(said, rare=rare, stamp=stamp) == {"rare": "rare", "stamp": "stamp"}
