"""When each check passes, fails or stays open."""

import datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from auditor.policy.evaluate import evaluate, verdict_of
from auditor.policy.limits import Figure, Limit
from auditor.record.base import Estimate
from auditor.record.decisions import ReviewDecision
from tests.factories import around, make_finding, make_policy, make_search
from tests.policy.helpers import BASE, CLASSES, GAP, SOUND, audit, lit, result


@pytest.mark.parametrize(
    ("floor", "status"), [(0.80, "pass"), (0.86, "inconclusive"), (0.92, "fail")]
)
def test_the_whole_interval_decides(floor, status):
    record = audit({"check": "accuracy", "min": floor}, *SOUND)
    assert (record.rules[0].status, record.rules[0].value) == (status, 0.875)
    assert record.verdict == status.replace("inconclusive", "undecided")


@given(st.lists(st.floats(0, 1), min_size=3, max_size=3), st.floats(0, 1))
def test_a_floor_and_a_ceiling_agree_on_where_an_interval_lies(ends, at):
    low, value, high = sorted(ends)
    statuses = [Limit(kind, at).status(Figure(value, low, high)) for kind in ("min", "max")]
    if at not in (low, high):
        inside = ["pass", "fail"] if at < low else ["fail", "pass"]
        assert statuses == (["inconclusive"] * 2 if low < at < high else inside)


def test_no_result_is_no_pass():
    assert verdict_of([]) == "undecided"


@pytest.mark.parametrize(
    ("rule", "cells"),
    [
        ({"check": "accuracy", "min": 0.85}, SOUND),
        ({"check": "accuracy", "min": 0.95}, [(0, None, 10, 10), (1, None, 10, 10)]),
        ({"check": "recall", "min": 0.87}, [(0, None, 90, 100), (1, None, 90, 100)]),
        (GAP, lit(0.9, 0.85, 100)),
    ],
)
def test_the_advised_number_of_images_is_about_right(rule, cells):
    images = sum(cell[-1] for cell in cells)
    times = 1 + result(rule, *cells).more_images / images

    def status(scale):
        return result(
            rule, *[(c, g, round(h * scale), round(n * scale)) for c, g, h, n in cells]
        ).status

    assert status(times * 0.5) == "inconclusive"
    assert status(times * 1.2) != "inconclusive"


def test_a_rare_class_is_not_averaged_away():
    cells, rule = [(0, None, 990, 1000), (1, None, 40, 100)], {"check": "recall", "min": 0.55}
    assert result(rule, *cells).status == "fail"
    assert "“dog”" in result(rule, *cells).sentence
    assert result(rule | {"over": "mean"}, *cells).status == "pass"
    assert result(rule | {"class": "cat"}, *cells).status == "pass"
    assert result(rule | {"class": "cow"}, *cells).status == "not_assessed"
    assert result({"check": "precision", "min": 0.97}, *cells).status == "fail"


@pytest.mark.parametrize("rule", [{"check": "recall", "min": 0.5}, GAP])
def test_a_class_without_images_is_never_passed_unasked(rule):
    def status(keys, **policy):
        policy = make_policy({"id": "rule", **rule, **keys}, **policy)
        return result(policy, *lit(0.9, 0.9), classes=[*CLASSES, "bee"]).status

    assert status({}) == status({"class": "bee"}, require_all_classes=False) == "not_assessed"
    assert status({"over": "mean"}) == status({}, require_all_classes=False) == "pass"


def test_precision_cannot_pass_for_a_class_that_is_never_given():
    cells = (0, None, 990, 990), (1, None, 0, 10)
    assert result({"check": "precision", "min": 0.5}, *cells).status == "not_assessed"


@pytest.mark.parametrize(
    ("rule", "unequal"),
    [
        (GAP, lit(0.95, 0.7)),
        (GAP | {"over": "mean"}, lit(0.95, 0.7)),
        (GAP | {"class": "dog"}, lit(0.95, 0.7)),
        ({"check": "worst_group", "min": 0.8}, lit(0.95, 0.7)),
        ({"check": "worst_group", "min": 0.8, "over": "mean"}, lit(0.95, 0.7)),
        (
            {"check": "equalized_odds", "max": 0.1, "class": "cat"},
            [*lit(0.9, 0.9)[:3], (1, "night", 200, 400)],
        ),
        ({"check": "demographic_parity", "max": 0.1}, [*lit(0.9, 0.9)[:3], (1, "night", 100, 400)]),
        ({"check": "four_fifths"}, [*lit(0.9, 0.9)[:3], (1, "night", 100, 400)]),
    ],
)
def test_each_group_check_passes_fails_and_waits_for_a_thin_group(rule, unequal):
    assert result(rule, *lit(0.9, 0.9)).status == "pass"
    assert result(rule, *unequal).status == "fail"
    thin = (0, "dusk", 3, 3), (1, "dusk", 3, 3)
    held = result(rule, *lit(0.9, 0.9), *thin)
    assert held.status == "inconclusive"
    assert "dusk" in held.sentence
    assert held.low < held.limit < held.high
    assert held.more_images
    assert result(rule, *unequal, *thin).status == "fail"
    absent = {"groups": ["day", "night", "dusk"]}
    assert result(rule, *lit(0.9, 0.9), probe=absent).status == "not_assessed"


def test_a_group_that_lacks_a_class_never_passes_and_can_still_fail():
    assert result(GAP, *lit(0.9, 0.9)[:3]).status == "not_assessed"
    assert result(GAP | {"over": "mean"}, *lit(0.9, 0.9)[:3]).status == "not_assessed"
    assert result(GAP | {"class": "cat"}, *lit(0.9, 0.9)[:3]).status == "pass"
    assert result(GAP, *lit(0.9, 0.5)[:3]).status == "fail"


def test_equalized_odds_of_one_class_needs_the_others_images_too():
    rule = {"check": "equalized_odds", "max": 0.1, "class": "cat"}
    thin = (0, "dusk", 360, 400), (1, "dusk", 0, 4)
    assert result(rule, *lit(0.9, 0.9), *thin).status == "inconclusive"


def test_one_group_is_nothing_to_compare():
    assert result(GAP, *lit(0.9, 0.9)[::2]).status == "not_assessed"


def test_model_labelled_groups_pass_only_where_the_rule_allows():
    probe, allowed = {"model_labelled": True}, GAP | {"evidence": "model-labelled"}
    assert result(GAP, *lit(0.9, 0.9), probe=probe).status == "inconclusive"
    assert result(GAP, *lit(0.9, 0.6), probe=probe).status == "fail"
    passed = result(allowed, *lit(0.9, 0.9), probe=probe)
    assert (passed.status, passed.model_labelled) == ("pass", True)
    blind = probe | {"not_assessed": "It sees neither group."}
    assert result(allowed, *lit(0.9, 0.9), probe=blind).status == "not_assessed"
    checked = {row: ("day", "night")[row // 400 % 2] for row in range(0, 1600, 2)}
    assert result(GAP, *lit(0.9, 0.9), probe=probe | {"checked": checked}).status == "pass"


def test_intersections_are_judged_when_asked_for():
    fine, poor = (audit(GAP, *lit(0.9, night)).attributes[0] for night in (0.9, 0.5))
    name = "light \N{MULTIPLICATION SIGN} age"
    both = [fine, poor.model_copy(update={"name": name, "crosses": ["light", "age"]})]
    rule = {"check": "gap", "max": 0.1}
    assert result(rule, attributes=both).status == "pass"
    assert result(rule | {"intersections": True}, attributes=both).status == "fail"
    assert result(rule | {"attribute": "age x light"}, attributes=both).status == "fail"


SHORTCUTS = {"check": "shortcuts", "max_effect": 0.2}


@pytest.mark.parametrize(
    ("parts", "status"),
    [
        ({}, "pass"),
        ({"findings": [make_finding(effect=0.42)]}, "inconclusive"),
        ({"findings": [make_finding(effect=0.15)]}, "inconclusive"),
        ({"findings": [make_finding(effect=0.10)]}, "pass"),
        ({"findings": [make_finding(expected=True)]}, "pass"),
        ({"findings": [make_finding(status="cleared", effect=0.02)]}, "pass"),
        ({"findings": [make_finding(status="inconclusive", effect=None)]}, "inconclusive"),
        ({"findings": [make_finding(status="inconclusive", effect=0.02)]}, "inconclusive"),
        ({"search": make_search(smallest_detectable_effect=0.21)}, "inconclusive"),
        ({"search": make_search(smallest_detectable_effect=None)}, "inconclusive"),
        ({"search": make_search(incomplete="No captions were made")}, "inconclusive"),
        ({"search": make_search(tolerance=0.3)}, "inconclusive"),
        ({"search": None}, "not_assessed"),
    ],
)
def test_shortcuts(parts, status):
    found = result(SHORTCUTS, **parts)
    assert found.status == status
    assert (found.next_step is None) == (status == "pass")


@pytest.mark.parametrize(
    ("choices", "status"),
    [
        ([], "inconclusive"),
        (["legitimate"], "pass"),
        (["accepted"], "pass"),
        (["legitimate", "bias"], "fail"),
        (["bias", "legitimate"], "pass"),
    ],
)
def test_the_last_decision_on_a_finding_counts(choices, status):
    record = audit(SHORTCUTS, *SOUND, findings=[make_finding()])
    signed = {"reason": "Seen.", "reviewer": "Example Reviewer"}
    signed["time"] = datetime.datetime(2026, 1, 1, tzinfo=datetime.UTC)
    decisions = [ReviewDecision(finding="cat-grass", decision=c, **signed) for c in choices]
    decisions.append(ReviewDecision(finding="another", decision="bias", **signed))
    (found,) = evaluate(record, decisions)
    assert (found.status, found.findings) == (status, [] if status == "pass" else ["cat-grass"])


def concept(name, effect, **keys):
    estimate = Estimate.undefined("It never varies.") if effect is None else around(effect)
    fields = {"concept": name, "class": "cat", "effect": estimate, "sentence": "Tested."}
    return fields | {"not_assessed": None} | keys


@pytest.mark.parametrize(
    ("tests", "status"),
    [
        ([concept("Hat", 0.05)], "pass"),
        ([concept("hat", 0.09)], "inconclusive"),
        ([concept("hat", None)], "inconclusive"),
        ([concept("hat", 0.05, collect="Add cats in hats.")], "inconclusive"),
        ([concept("hat", 0.30, collect="Add cats in hats.")], "fail"),
        ([concept("hat", 0.05, not_assessed="No image shows it.")], "not_assessed"),
        ([], "not_assessed"),
    ],
)
def test_forbidden(tests, status):
    rule = {"check": "forbidden", "concepts": ["rug", "hat"], "max_effect": 0.1}
    search = make_search(forbidden=[concept("rug", 0.04), concept("unlisted", 0.5), *tests])
    assert result(rule, search=search).status == status


@pytest.mark.parametrize(
    ("mentions", "flagged", "status"),
    [(4, [], "pass"), (4, ["cat"], "fail"), (0, [], "not_assessed")],
)
def test_keywords(mentions, flagged, status):
    screen = {"concept": "logo", "mentions": mentions, "flagged_for": flagged}
    screen["score"] = 0.2 if mentions else None
    naming = type(BASE.naming).model_validate(dict(BASE.naming) | {"screens": [screen]})
    rule = {"check": "keywords", "concepts": ["logo"]}
    assert result(rule, naming=naming).status == status
    assert result(rule, naming=None).status == "not_assessed"


def test_keywords_cannot_pass_while_a_class_has_none():
    screen = {"concept": "logo", "mentions": 3, "flagged_for": [], "score": 0.1}
    naming = type(BASE.naming).model_validate(dict(BASE.naming) | {"screens": [screen]})
    rule = {"check": "keywords", "concepts": ["logo"]}
    record = audit(rule, *SOUND, naming=naming)
    seen = record.performance.classes[0].class_
    classes = [BASE.classes[0].model_copy(update={"name": seen, "threshold": None})]
    assert record.rules[0].status == "pass"
    assert evaluate(record.model_copy(update={"classes": classes}))[0].status == "not_assessed"


def test_a_rules_figure_and_its_interval_are_of_one_thing():
    first = make_finding(effect=0.23)
    wide = make_finding("sky", status="inconclusive", effect=0.1)
    wide = wide.model_copy(update={"effect": Estimate(value=0.1, low=0.0, high=1.0)})
    unmeasured = make_finding("sea", status="inconclusive", effect=None)
    found = result(SHORTCUTS, findings=[wide, first, unmeasured])
    assert (found.value, found.low, found.high) == pytest.approx((0.23, 0.16, 0.3))

    rule = {"check": "forbidden", "concepts": ["rug", "hat"], "max_effect": 0.1}
    tests = [concept("rug", 0.3), concept("hat", 0.05, collect="Add cats in hats.")]
    found, own = result(rule, search=make_search(forbidden=tests)), tests[0]["effect"]
    assert (found.value, found.low, found.high) == (own.value, own.low, own.high)


def test_shortcuts_cannot_pass_while_a_class_has_no_images():
    rule, rows = {"check": "shortcuts", "max_effect": 0.9}, BASE.performance.classes
    performance = BASE.performance.model_copy(
        update={"classes": [*rows, rows[0].model_copy(update={"class_": "bee", "n": 0})]}
    )
    assert result(rule, findings=[]).status == "pass"
    assert result(rule, findings=[], performance=performance).status == "not_assessed"


def test_a_figure_is_not_rounded_onto_its_limit():
    sentence = result({"check": "accuracy", "min": 0.8417}, *SOUND).sentence
    assert "84.17%" in sentence
    assert Limit("max", 0.1).describe(Figure(0.05, 0, 0.10004)).endswith("to 10.004%)")


@pytest.mark.parametrize(
    ("check", "said"),
    [
        ("gap", "recognises 95% of the images of “dog” in the group “day” of “light”, and 70% in"),
        ("equalized_odds", "wrongly answers “cat” for 30% of the images of “dog” in"),
        ("demographic_parity", "56% of the images in the group “night” of “light”, and 47.5% in"),
    ],
)
def test_a_gap_names_the_class_the_groups_and_both_rates(check, said):
    cells = (0, "day", 90, 100), (0, "night", 82, 100), (1, "day", 95, 100), (1, "night", 70, 100)
    scope = {} if check == "gap" else {"class": "cat"}
    first = result(GAP | {"check": check} | scope, *cells).sentences[0]
    assert (said in first, len(first) <= 250) == (True, True)


def test_a_next_step_gives_one_number_of_images_and_no_tiny_groups_rate():
    cells = (0, "day", 90, 100), (0, "night", 78, 100), (0, "dusk", 1, 4)
    held = result(GAP | {"max": 0.2, "class": "cat"}, *cells, (1, "day", 95, 100))
    assert held.next_step.count("more images") == 1
    assert "25%" not in held.sentence
