"""A rule's result: a list where it has several parts, and a word where it has two intervals."""

import re

import pytest

from auditor.policy.breakdown import breakdown_of
from auditor.policy.evaluate import judge
from auditor.record.performance import Loss
from auditor.record.rules import Subresult
from auditor.report.render import render_html
from auditor.report.summary import worse_off
from tests.bundles import make_bundle
from tests.factories import around
from tests.policy.helpers import GAP, SOUND, audit, lit

EVERY_GAP = {"check": "gap", "max": 0.1}
ANOTHER_INTERVAL = "its interval can differ from the one in a table"


def three_attributes():
    record = audit(EVERY_GAP, *lit(0.9, 0.9))
    attributes = [
        audit(GAP, *lit(0.9, night)).attributes[0].model_copy(update={"name": name})
        for name, night in (("fair", 0.9), ("near", 0.8), ("wide", 0.5))
    ]
    return judge(record.model_copy(update={"attributes": attributes}))


def test_each_attribute_is_an_item_with_the_worst_first(tmp_path):
    page = render_html(make_bundle(tmp_path, three_attributes()))
    listed = re.search(r'<ul class="entries">(.*?)</ul>', page, re.S)[1]
    wide, near, fair = re.findall(r"<li>(.*?)</li>", listed, re.S)
    assert re.match("<b>Groups of “wide”: fail.</b> .*90%.*50%.* is 40 points", wide)
    assert re.match("<b>Groups of “near”: inconclusive.</b> .* is 10 points", near)
    assert fair.strip() == "<b>Groups of “fair”: pass.</b>"


@pytest.mark.parametrize(("unmet", "is_said"), [(6, False), (7, True)])
def test_a_list_says_when_an_unmet_entry_has_no_reason(unmet, is_said):
    entries = [Subresult(title=str(n), status="fail", sentences=["Why."]) for n in range(unmet)]
    assert ("only the first 6" in " ".join(breakdown_of("each label", entries).after)) == is_said


@pytest.mark.parametrize(("second", "which"), [(0.9, "one of the classes"), (0.95, "the class")])
def test_a_tie_is_not_called_the_worst_class(second, which):
    record = audit({"check": "recall", "min": 0.5}, *lit(0.9, 0.9))
    rows = [
        row.model_copy(update={"recall": around(recall)})
        for row, recall in zip(record.performance.classes, (0.9, second), strict=True)
    ]
    performance = record.performance.model_copy(update={"classes": rows})
    rule = judge(record.model_copy(update={"performance": performance})).rules[0]
    assert f", {which} with the worst result" in rule.sentence


def test_what_holds_back_a_pass_comes_before_the_list():
    record = three_attributes()
    lost = Loss(class_="cat", skipped=600, overlapping=0)
    data = record.data.model_copy(update={"skipped": 600, "listed": 2200, "losses": [lost]})
    fair = record.attributes[0]
    twins = [fair, fair.model_copy(update={"name": "twin"})]
    rule = judge(record.model_copy(update={"attributes": twins, "data": data})).rules[0]
    assert rule.status == "inconclusive"
    assert [entry.status for entry in rule.breakdown.entries] == ["pass", "pass"]
    assert "600" in rule.breakdown.before[0]


def test_a_later_sentence_follows_the_list_and_a_new_text_replaces_it():
    rule = three_attributes().rules[0]
    assert rule.then("A reviewer refused it.").breakdown.after == ["A reviewer refused it."]
    assert rule.saying(["Something else."]).breakdown is None


def test_a_long_list_gathers_those_that_came_out_alike():
    statuses = ["fail"] * 8 + ["pass"] * 70
    entries = [
        Subresult(title=str(n), status=s, sentences=["Why."]) for n, s in enumerate(statuses)
    ]
    *told, failed, passed = breakdown_of("each class", entries).entries
    assert told == entries[:6]
    assert (failed.title, failed.status, failed.sentences) == ("6 and 7", "fail", [])
    assert (passed.title.endswith("more"), passed.status) == (True, "pass")


@pytest.mark.parametrize("scope", [{}, {"class": "dog"}])
def test_a_rule_says_so_where_its_interval_is_not_the_tables(tmp_path, read, scope):
    record = audit({"check": "recall", "min": 0.7} | scope, *SOUND)
    rule, own = record.rules[0], record.performance.classes[1].recall
    assert rule.value == own.value
    differs = (rule.low, rule.high) != pytest.approx((own.low, own.high))
    assert differs == (not scope)
    assert (ANOTHER_INTERVAL in read(make_bundle(tmp_path, record), "rule-1")) == differs


def test_a_rule_says_why_its_interval_runs_to_the_worst(tmp_path, read):
    record = audit(GAP, *lit(0.9, 0.9), (0, "dusk", 3, 3))
    assert record.rules[0].high == 1
    assert "runs to the worst possible figure" in read(make_bundle(tmp_path, record), "rule-1")


def test_page_one_weighs_chance_by_the_interval_that_allows_for_the_worst_class():
    record = audit(GAP, (0, "day", 90, 100), (0, "night", 78, 100), *lit(0.9, 0.9, 100)[2:])
    (attribute,) = record.attributes
    assert attribute.worst_gap.low == 0 < attribute.classes[0].gap.low
    assert "Chance alone could explain this gap" in worse_off(record)


def test_another_classs_gap_does_not_make_the_largest_one_sure(tmp_path):
    few, many = [(0, "day", 9, 10), (0, "night", 6, 10)], [(1, "day", 800, 1000)]
    record = audit(GAP, *few, *many, (1, "night", 950, 1000))
    (attribute,) = record.attributes
    assert attribute.classes[0].gap.low == 0 < attribute.worst_gap.low
    assert "Chance alone could explain this gap" in worse_off(record)
    assert "could explain this class's gap" in render_html(make_bundle(tmp_path, record))


def test_a_gap_is_not_called_the_worst_of_a_class_that_was_not_judged():
    record = audit(GAP, *lit(0.9, 0.8)[:2], (1, "day", 90, 100), (1, "night", 3, 3))
    assert "the worst of any class that could be judged" in record.rules[0].sentences[0]
