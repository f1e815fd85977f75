"""A decision on a question covers the parts that were shown with it, and nothing else."""

import json

import pytest

from auditor.record.bundle import open_bundle
from auditor.record.decisions import latest
from auditor.report.render import render_html
from auditor.signoff.decisions import read_decisions
from auditor.signoff.review.flow import Review
from tests.bundles import make_bundle
from tests.factories import make_finding
from tests.signoff.helpers import clock_at, days, gate, on, review, sign
from tests.signoff.reviewing import DECISION, answer, ask, hidden, serving
from tests.signoff.test_previous import next_version
from tests.signoff.test_review_once import approved, run_trusting

GRASS = make_finding("grass", advice="follows the labels")
LAWN, FENCE = (make_finding(word, part_of=GRASS.id) for word in ("lawn", "fence"))
WITHDRAW = {"reviewer": "Example Reviewer", "withdraw": ""}


@pytest.fixture
def bundle(tmp_path):
    return make_bundle(tmp_path / "b", findings=[GRASS, LAWN, FENCE]).path


def standing(bundle):
    """In the order grass, lawn, fence. A star marks what was decided with its question."""
    made = latest(read_decisions(open_bundle(bundle)))
    each = (made.get(f"finding {finding.id}") for finding in (GRASS, LAWN, FENCE))
    return [one and one.decision + "*" * (one.question == GRASS.id) for one in each]


def waiting(bundle):
    return Review(open_bundle(bundle)).state().open_pages


def test_one_decision_settles_a_question_and_its_parts(bundle, reviewer):
    assert waiting(bundle) == ["finding/0"]
    said = review(bundle, on(GRASS.id, "accepted", until=days(9)))
    assert f"finding {FENCE.id}, related to {GRASS.id}" in said
    assert standing(bundle) == ["accepted", "accepted*", "accepted*"]
    sign(bundle, reviewer)
    gate(bundle, reviewer, code=0)
    with clock_at(days(10)):
        gate(bundle, reviewer, code=1)


def test_a_part_decides_neither_its_question_nor_another_part(bundle, reviewer):
    review(bundle, on(LAWN.id), {"finding": GRASS.id, "name": "Green", "reason": None})
    assert standing(bundle) == [None, "legitimate", None]
    sign(bundle, reviewer)
    gate(bundle, reviewer, code=3)


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("in_one_file", [True, False])
def test_a_question_never_overrules_a_parts_own_decision(bundle, order, in_one_file):
    decisions = [on(LAWN.id, "bias"), on(GRASS.id)][::order]
    for each in [decisions] if in_one_file else [[one] for one in decisions]:
        review(bundle, *each)
    assert "`auditor sign`: fail" in review(bundle, on(GRASS.id, reason="Seen again"))
    assert standing(bundle) == ["legitimate", "bias", "legitimate*"]


def test_parts_follow_a_change_and_a_withdrawal(bundle):
    review(bundle, on(GRASS.id), on(LAWN.id))
    with serving(bundle) as server:
        answer(server, "finding/0", DECISION | {"decision": "bias"})
        assert standing(bundle) == ["bias", "legitimate", "bias*"]
        answer(server, "finding/0", WITHDRAW)
    assert standing(bundle) == [None, "legitimate", None]
    assert waiting(bundle) == ["finding/0"]


def test_a_part_whose_decision_is_withdrawn_is_asked_by_itself(bundle, reviewer):
    review(bundle, on(GRASS.id))
    with serving(bundle) as server:
        assert "does not cover it" in answer(server, "finding/2", WITHDRAW)[1]
    review(bundle, on(GRASS.id, reason="Seen again"))
    assert standing(bundle) == ["legitimate", "legitimate*", None]
    assert waiting(bundle) == ["finding/2"]
    sign(bundle, reviewer)
    gate(bundle, reviewer, code=3)


def test_a_page_that_did_not_show_a_part_does_not_decide_it(bundle):
    review(bundle, on(LAWN.id, "bias"))
    with serving(bundle) as server:
        opened = hidden(server, "finding/0")
        answer(server, "finding/1", WITHDRAW)
        assert "Nothing was saved" in ask(server, "finding/0", opened | DECISION)[1]
    assert standing(bundle) == [None, None, None]


@pytest.mark.parametrize("change", [{"expected": True}, {"status": "cleared"}])
def test_what_needs_no_decision_covers_no_part(tmp_path, change):
    bundle = make_bundle(tmp_path / "b", findings=[GRASS.model_copy(update=change), LAWN]).path
    gate(bundle, code=3)
    assert "finding/1" in waiting(bundle)
    assert "`auditor sign`: undecided" in review(bundle, on(GRASS.id))
    assert standing(bundle) == ["legitimate", None, None]


@pytest.mark.parametrize("advice", ["shortcut", "unclear", "follows the labels"])
def test_advice_decides_nothing(tmp_path, advice):
    gate(make_bundle(tmp_path, findings=[make_finding(advice=advice)]).path, code=3)


@pytest.mark.parametrize("whole", ["gone", "cat-lawn"])
def test_a_part_of_no_question_is_one(tmp_path, whole):
    findings = [GRASS, LAWN, FENCE.model_copy(update={"part_of": whole})]
    assert waiting(make_bundle(tmp_path, findings=findings).path) == ["finding/0", "finding/2"]


def test_the_next_audit_inherits_only_the_parts_that_were_seen(tmp_path, reviewer):
    first = approved(tmp_path, reviewer, on(GRASS.id), findings=[GRASS, LAWN])
    run_trusting(first, reviewer, findings=[GRASS, LAWN], code=0)
    grown = make_finding("lawn", effect=0.7, part_of=GRASS.id)
    assert "decide again: cat-lawn" in run_trusting(
        first, reviewer, findings=[GRASS, grown], code=3
    )
    second = next_version(first, findings=[GRASS, LAWN, FENCE])
    assert waiting(second) == ["finding/2"]
    assert '<article class="finding" id="finding-1b">' in render_html(open_bundle(second))
    # The file of the first review, given again, knows nothing of the new part.
    assert "`auditor sign`: undecided" in review(second, on(GRASS.id))
    assert standing(second) == ["legitimate", "legitimate*", None]
    sign(second, reviewer)
    gate(second, reviewer, code=3)


def test_a_parts_own_decision_that_has_lapsed_is_asked_for_again(tmp_path, reviewer):
    decisions = on(GRASS.id), on(LAWN.id, "accepted", until=days(9))
    first = approved(tmp_path, reviewer, *decisions, findings=[GRASS, LAWN])
    grown = [make_finding("grass", effect=0.7), make_finding("lawn", effect=0.6, part_of=GRASS.id)]
    second = next_version(first, findings=grown)
    assert waiting(second) == ["finding/0", "finding/1"]
    assert "`auditor sign`: undecided" in review(second, on(GRASS.id))


def test_no_id_or_group_that_is_now_private_is_copied_with_a_part(tmp_path, reviewer):
    pattern = {"source": "metadata", "key": "ward = East"}
    ward = make_finding("ward = East", id="F-12345678", pattern=pattern)
    link = {"attribute": "ward", "group": "East", "share": 0.6, "others": 0.3}
    part = make_finding(part_of=ward.id, goes_with=[link | {"model_labelled": False}])
    first = approved(tmp_path, reviewer, on(ward.id), findings=[ward, part])
    previous = open_bundle(next_version(first, findings=[])).record.previous
    assert "East" not in previous.model_dump_json()
    assert previous.findings[1].part_of == previous.decisions[1].decision.question
    assert previous.findings[1].part_of == previous.findings[0].id


def test_a_file_cannot_mark_its_own_entries(bundle):
    review(bundle, on(LAWN.id, question=GRASS.id), code=2)
    assert json.loads((bundle / "decisions.json").read_bytes()) == []
